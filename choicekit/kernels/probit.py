"""The multinomial probit. An alternative is chosen if each rival's error, less its own, is below its lead."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.kernels import ghk
from choicekit.kernels.base import Kernel, Terms, outer_product_terms
from choicekit.kernels.draws import keyed_digits, normal_points, sobol_digits
from choicekit.kernels.slopes import Slopes

_PREDICTION_DRAWS, _ROUGH_DRAWS = 256, 32


class Contests(NamedTuple):
    """Events "this slot beats the other slots of its case", one to a row."""

    slots: Array
    cases: Array
    rivals: Array
    """(contest, rival): slots, with the empty ones last"""
    is_real: Array
    """(contest, rival)"""
    contrasts: Array
    """(contest, rival, alternative): the rival's error less the winner's"""
    shifts: Array | None = None
    """(contest, rival): in estimation, each case's own scrambling of the draws"""


@dataclass(frozen=True)
class Probit(Kernel[Contests]):
    """After the weights, `theta` has the Cholesky factor of the errors' differences from the base, less its first 1."""

    draws: int
    seed: int
    originals: tuple[int, ...] = ()
    """For each alternative that a scenario added, the code of the one that it is like."""
    prediction_draws: int = _PREDICTION_DRAWS
    anchor: Array = field(default_factory=lambda: np.empty(0))
    """The weights by which estimation takes the strongest rivals first. That makes the simulation much more exact."""

    def rough(self) -> Self:
        return replace(self, prediction_draws=_ROUGH_DRAWS)

    @property
    def prediction_cost(self) -> int:
        return 3 * self.prediction_draws * self.utility.alternatives

    @property
    def noise(self) -> float:
        return 1e-3

    @property
    def paths(self) -> int:
        return self._alternatives

    @property
    def _alternatives(self) -> int:
        return self.utility.alternatives + len(self.originals)

    def factor(self, theta: Array) -> Array:
        """F such that the errors are Fz for standard normal z, with a row for each alternative."""
        size = self.utility.alternatives - 1
        factor = np.zeros((size + 1, size))
        factor[1:][np.tril_indices(size)] = np.append(1, theta[self.utility.size :])
        for original in self.originals:
            factor = _with_copy(factor, original)
        return factor

    def _contests(self, block: Block, winners: Array, strengths: Array | float = 0.0) -> Contests:
        slots, cases = np.nonzero(winners)
        contests = np.arange(len(slots))[:, None]
        is_rival = block.present.T[cases]  # (contest, slot)
        is_rival[contests, slots[:, None]] = False
        ranks = np.where(is_rival, -np.broadcast_to(strengths, winners.shape).T[cases], np.inf)
        rivals = np.argsort(ranks, axis=1, kind="stable")[:, : max(is_rival.sum(axis=1).max(initial=0), 1)]
        is_real = is_rival[contests, rivals]
        alts, identity = np.broadcast_to(block.alts, winners.shape).T[cases], np.eye(self._alternatives)
        contrasts = identity[alts[contests, rivals]] - identity[alts[contests, slots[:, None]]]
        return Contests(slots, cases, rivals, is_real, contrasts * is_real[..., None])

    def prepare(self, block: Block) -> Contests:
        assert block.keys is not None
        strengths = self.utility.values(self.anchor, block) if len(self.anchor) else 0.0
        contests = self._contests(block, block.chosen > 0, strengths)
        return contests._replace(shifts=keyed_digits(block.keys[contests.cases], contests.rivals.shape[1], self.seed))

    def _simulate(self, theta: Array, block: Block, contests: Contests, draws: int) -> tuple[ghk.Simulation, Array]:
        """The simulation, and the loadings (contest, rival, dimension) of the error differences."""
        values, cases = self.utility.values(theta, block), contests.cases[:, None]
        leads = values[contests.slots[:, None], cases] - values[contests.rivals, cases]
        loadings = contests.contrasts @ self.factor(theta)
        # An empty slot gets a variance of 1; the small ridge keeps a factor on the boundary usable.
        ridge = np.where(contests.is_real, 1e-10 * (1 + np.square(loadings).sum(axis=2)), 1)
        covariance = loadings @ loadings.mT + ridge[..., None] * np.eye(leads.shape[1])
        digits = sobol_digits(max(self._alternatives - 2, 1), draws, self.seed)
        margins = np.where(contests.is_real, leads, ghk.CERTAIN)
        return ghk.Simulation.run(margins, covariance, digits, contests.shifts), loadings

    def _scores(self, block: Block, contests: Contests, simulation: ghk.Simulation, loadings: Array) -> Array:
        mass = _mass_of(contests, block)[:, None]
        by_margin, by_covariance = simulation.gradients()
        by_margin = by_margin * contests.is_real * mass
        by_utility = np.zeros(block.shape)
        np.add.at(by_utility, (contests.rivals, contests.cases[:, None]), -by_margin)
        np.add.at(by_utility, (contests.slots, contests.cases), by_margin.sum(axis=1))

        by_factor = contests.contrasts.mT @ by_covariance @ loadings  # (contest, alternative, dimension)
        rows, columns = (places[1:] for places in np.tril_indices(self.utility.alternatives - 1))
        scores = self.utility.case_sums(by_utility, block, self.utility.size + len(rows))
        np.add.at(scores[self.utility.size :].T, contests.cases, by_factor[:, rows + 1, columns] * mass)
        return scores

    def evaluate(self, theta: Array, block: Block, prepared: Contests, order: int) -> Terms:
        simulation, loadings = self._simulate(theta, block, prepared, self.draws)
        value = float(_mass_of(prepared, block) @ np.log(simulation.probabilities))
        if order == 0:
            return Terms(value)
        scores = self._scores(block, prepared, simulation, loadings)
        return Terms(value, scores.sum(axis=1)) if order == 1 else outer_product_terms(value, scores, block)

    def scores(self, theta: Array, block: Block, prepared: Contests) -> Array:
        return self._scores(block, prepared, *self._simulate(theta, block, prepared, self.draws))

    def _each_winner(self, theta: Array, block: Block) -> Iterator[tuple[int, Contests, ghk.Simulation]]:
        """All cases share their draws here, so that a prediction depends on nothing but the case's variables."""
        present = block.present
        for slot in np.flatnonzero(present.any(axis=1)).tolist():
            contests = self._contests(block, present & (np.arange(len(present)) == slot)[:, None])
            yield slot, contests, self._simulate(theta, block, contests, self.prediction_draws)[0]

    def probabilities(self, theta: Array, block: Block) -> Array:
        shares = np.zeros(block.shape)
        for slot, contests, simulation in self._each_winner(theta, block):
            shares[slot, contests.cases] = simulation.probabilities
        return shares / shares.sum(axis=0)

    def slopes(self, theta: Array, block: Block, tangent: Block) -> Slopes:
        slots = block.shape[0]
        shares, by_utility = np.zeros(block.shape), np.zeros((*block.shape, slots))  # (winner, case, moved slot)
        for slot, contests, simulation in self._each_winner(theta, block):
            shares[slot, contests.cases] = simulation.probabilities
            by_lead = simulation.margin_gradients() * contests.is_real * shares[slot, contests.cases, None]
            by_utility[slot, contests.cases[:, None], contests.rivals] = -by_lead
            by_utility[slot, contests.cases, slot] = by_lead.sum(axis=1)
        # Simulated probabilities are scaled to sum to 1, so their derivatives follow the quotient rule.
        total = shares.sum(axis=0)
        shares /= total
        by_utility = (by_utility - shares[..., None] * by_utility.sum(axis=0)) / total[:, None]
        return Slopes.of_derivatives(shares, by_utility * self.utility.values(theta, tangent).T, np.arange(slots))

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        factor = self.factor(theta)
        errors = factor @ normal_points(factor.shape[1], 4 * _PREDICTION_DRAWS, self.seed)  # (alternative, draw)
        utilities = self.utility.values(theta, block)[..., None] + errors[block.alts]
        return utilities.max(axis=0).mean(axis=1) / -theta[price]


def _mass_of(contests: Contests, block: Block) -> Array:
    return block.chosen[contests.slots, contests.cases] * block.mass[contests.cases]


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
