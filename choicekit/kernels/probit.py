"""The multinomial probit, by the GHK simulator with its gradient worked backwards through the recursion."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.kernels.base import Kernel, Terms
from choicekit.kernels.draws import keyed_digits, normal_points, sobol_digits, uniform

_CERTAIN = 30.0
"""A threshold beyond which the normal distribution has nothing left."""
_PREDICTION_DRAWS = 256


class _Contests(NamedTuple):
    """Events "this slot beats the other slots of its case", one to a row."""

    slots: Array
    cases: Array
    rivals: Array
    """(contest, rival): slots, with the empty ones last."""
    real: Array
    contrasts: Array
    """(contest, rival, alternative): rival's error less the winner's."""


@dataclass(frozen=True)
class Probit(Kernel):
    """After the weights, `theta` has the Cholesky factor of the errors' differences from the base, less its first 1."""

    draws: int
    seed: int
    originals: tuple[int, ...] = ()
    """For each alternative that a scenario added, the code of the one that it is like."""

    @property
    def prediction_cost(self) -> int:
        return 5 * _PREDICTION_DRAWS * self.utility.alternatives

    def factor(self, theta: Array) -> Array:
        """F such that the errors are Fz for standard normal z, with a row for each alternative."""
        size = self.utility.alternatives - 1
        factor = np.zeros((size + 1, size))
        factor[1:][np.tril_indices(size)] = np.append(1, theta[self.utility.size :])
        for original in self.originals:
            factor = _with_copy(factor, original)
        return factor

    def _contests(self, block: Block, winners: Array) -> _Contests:
        slots, cases = np.nonzero(winners)
        present, alts = block.present.T[cases], np.broadcast_to(block.alts, winners.shape).T[cases]
        contests = np.arange(len(slots))[:, None]
        present[contests, slots[:, None]] = False
        rivals = np.argsort(~present, axis=1, kind="stable")[:, : max(present.sum(axis=1).max(initial=0), 1)]
        real, identity = present[contests, rivals], np.eye(self.utility.alternatives + len(self.originals))
        contrasts = (identity[alts[contests, rivals]] - identity[alts[contests, slots[:, None]]]) * real[..., None]
        return _Contests(slots, cases, rivals, real, contrasts)

    def prepare(self, block: Block) -> tuple[_Contests, Array]:
        assert block.keys is not None
        contests = self._contests(block, block.outcome > 0)
        return contests, keyed_digits(block.keys[contests.cases], contests.rivals.shape[1], self.seed)

    def _simulate(
        self, theta: Array, block: Block, contests: _Contests, shifts: Array | None, derivatives: bool
    ) -> tuple[Array, Any]:
        """Each contest's probability and, if asked, the derivatives of its log by utility and by the factor."""
        values = self.utility.values(theta, block)
        size, cases = contests.rivals.shape[1], contests.cases[:, None]
        margins = np.where(
            contests.real, values[contests.slots[:, None], cases] - values[contests.rivals, cases], _CERTAIN
        )
        loadings = contests.contrasts @ self.factor(theta)
        # An empty slot gets a variance of 1; the small ridge keeps a factor on the boundary usable.
        ridge = np.where(contests.real, 1e-10 * (1 + np.square(loadings).sum(axis=2)), 1)
        root = np.linalg.cholesky(loadings @ loadings.mT + ridge[..., None] * np.eye(size))
        diagonal = np.diagonal(root, axis1=1, axis2=2)
        slopes, margins = root / diagonal[..., None], margins / diagonal
        count = _PREDICTION_DRAWS if shifts is None else self.draws
        digits = sobol_digits(max(self.utility.alternatives + len(self.originals) - 2, 1), count, self.seed)
        errors = np.empty((len(margins), size - 1, count))
        steps, product = [], np.ones((len(margins), 1))
        for k in range(size):
            limit = margins[:, k, None] - (slopes[:, k, None, :k] @ errors[:, :k])[:, 0] if k else margins[:, :1]
            limit = np.clip(limit, -_CERTAIN, _CERTAIN)
            chance, point = ndtr(limit), None
            product = product * chance
            if k < size - 1:
                point = uniform(digits[k] if shifts is None else digits[k] ^ shifts[:, k, None])
                errors[:, k] = ndtri(point * chance)
            steps.append((limit, chance, point))
        product += 1e-300
        probability = product.mean(axis=1)
        if not derivatives:
            return probability, None

        share = product / product.sum(axis=1, keepdims=True)
        by_limit, by_root = np.empty((len(margins), size, share.shape[1])), np.zeros_like(root)
        for k in reversed(range(size)):
            limit, chance, point = steps[k]
            by_limit[:, k] = share * (np.exp(-0.5 * limit * limit) / (np.sqrt(2 * np.pi) * chance))
            if point is not None:
                by_error = (slopes[:, None, k + 1 :, k] @ by_limit[:, k + 1 :])[:, 0]
                by_limit[:, k] -= by_error * point * np.exp(0.5 * (np.square(errors[:, k]) - limit * limit))
            by_root[:, k, k] = -(by_limit[:, k] * limit).sum(axis=1)
        if size > 1:
            by_root[:, :, :-1] -= np.tril(by_limit @ errors.mT, -1)
        by_root /= diagonal[..., None]
        inverse, halved = np.linalg.inv(root), np.tril(root.mT @ by_root) * (1 - np.eye(size) / 2)
        by_covariance = inverse.mT @ (halved + halved.mT) @ inverse
        by_margin = by_limit.sum(axis=2) / diagonal * contests.real
        return probability, (by_margin, contests.contrasts.mT @ by_covariance @ loadings)

    def _value_and_scores(self, theta: Array, block: Block, prepared: Any, derivatives: bool) -> tuple[float, Any]:
        contests, shifts = prepared
        weight = block.outcome[contests.slots, contests.cases] * block.mass[contests.cases]
        probability, slopes = self._simulate(theta, block, contests, shifts, derivatives)
        if not derivatives:
            return float(weight @ np.log(probability)), None
        by_margin, by_utility = slopes[0] * weight[:, None], np.zeros(block.rows.shape)
        np.add.at(by_utility, (contests.rivals, contests.cases[:, None]), -by_margin)
        np.add.at(by_utility, (contests.slots, contests.cases), by_margin.sum(axis=1))
        scores = self.utility.case_sums(by_utility, block, len(theta))
        rows, columns = np.tril_indices(self.utility.alternatives - 1)
        np.add.at(
            scores[self.utility.size :].T, contests.cases, slopes[1][:, rows[1:] + 1, columns[1:]] * weight[:, None]
        )
        return float(weight @ np.log(probability)), scores

    def evaluate(self, theta: Array, block: Block, prepared: Any, order: int) -> Terms:
        """The information here is the outer product of the scores, which only guides the search."""
        value, scores = self._value_and_scores(theta, block, prepared, order > 0)
        if order == 0:
            return Terms(value)
        outer = (scores / np.where(block.mass > 0, block.mass, 1)) @ scores.T if order > 1 else None
        return Terms(value, scores.sum(axis=1), outer)

    def scores(self, theta: Array, block: Block, prepared: Any) -> Array:
        return self._value_and_scores(theta, block, prepared, True)[1]

    def probabilities(self, theta: Array, block: Block) -> Array:
        """All cases share their draws here, so that a prediction depends on nothing but the case's variables."""
        shares, present = np.zeros(block.rows.shape), block.present
        for slot in np.flatnonzero(present.any(axis=1)):
            contests = self._contests(block, present & (np.arange(len(present)) == slot)[:, None])
            shares[slot, contests.cases] = self._simulate(theta, block, contests, None, False)[0]
        return shares / shares.sum(axis=0)

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        factor = self.factor(theta)
        errors = factor @ normal_points(factor.shape[1], 4 * _PREDICTION_DRAWS, self.seed)
        return (self.utility.values(theta, block)[..., None] + errors[block.alts]).max(axis=0).mean(axis=1) / -theta[
            price
        ]


def _with_copy(factor: Array, original: int) -> Array:
    """Add an error that stands to the others as the original's does, and as far from it as its nearest rival is."""
    gaps = np.delete(factor, original, axis=0) - factor[original]
    # The part of the original's error that the other alternatives do not share.
    others = (gaps[1:] - gaps[0]).T
    own = others @ np.linalg.lstsq(others, gaps[0])[0] - gaps[0]
    variance = max(own @ own, 1e-12)
    correlation = max(1 - np.square(gaps).sum(axis=1).min() / (2 * variance), -0.99)
    row = np.append(factor[original] - (1 - correlation) * own, np.sqrt((1 - correlation**2) * variance))
    return np.vstack([np.pad(factor, ((0, 0), (0, 1))), row])
