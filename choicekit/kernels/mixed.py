"""The mixed logit, by importance sampling with draws centred on each person's posterior.

The estimation code runs unchanged on NumPy and on CuPy arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.kernels import piece_products
from choicekit.kernels.base import NOT_COMPUTED, Kernel, Posterior, Terms, log_sum_exp
from choicekit.kernels.devices import Device, device_module, free_numbers, module_of, to_host
from choicekit.kernels.draws import normal_points
from choicekit.kernels.importance import Proposal, draw, nearer_the_mean, propose
from choicekit.kernels.panels import Panel, posterior_modes
from choicekit.kernels.slopes import Kinds, Slopes, normalised_exp
from choicekit.kernels.tastes import Drawn, Tastes

_CHUNK_NUMBERS = 120_000
"""How many (slot, case, draw) cells a CPU works on at once, so that they stay in its cache."""
_TASKS_AT_ONCE = 16


class People(NamedTuple):
    panel: Panel
    proposal: Proposal


class _Integral(NamedTuple):
    log_likelihoods: Array
    """(person,)"""
    chances: Array
    """(person, draw): each draw's posterior probability"""
    rival_shares: Array
    """(person, row, draw)"""
    drawn: Drawn


@dataclass(frozen=True)
class Mixed(Kernel[People]):
    tastes: Tastes
    draws: int
    seed: int
    anchor: Array = field(default_factory=lambda: np.empty(0))
    """The parameters at which the draws are centred. With it, a prepared block depends on nothing else."""
    device: Device = "cpu"
    is_rough: bool = False

    def rough(self) -> Self:
        return replace(self, is_rough=True)

    @property
    def prediction_cost(self) -> int:
        """The number of draws in a prediction."""
        return 256 if len(self.tastes.random) < 3 or self.is_rough else 1024

    @property
    def paths(self) -> int:
        return self.prediction_cost

    def prepare(self, block: Block) -> People:
        assert block.keys is not None
        panel = Panel.of(block, self.utility, device_module(self.device))
        mode, curvature = posterior_modes(panel, self.tastes, self.anchor)
        at_modes = People(panel, propose(mode, curvature, block.keys, self.seed))
        pilot = replace(self, draws=int(np.clip(self.draws // 4, 16, 512)), seed=self.seed + 2**34)
        centres = module_of(mode).concatenate(list(map(pilot._centres, pilot._chunks(at_modes))))
        return People(panel, at_modes.proposal._replace(centre=centres))

    def _centres(self, people: People) -> Array:
        integral = self._integrate(self.anchor, people)
        return nearer_the_mean(people.proposal, integral.drawn.draws, integral.chances)

    def _numbers_for_a_person(self, panel: Panel) -> int:
        """At most how many floats are held at once, which is while the Hessian is worked out."""
        (_, rows, size), pieces = panel.differences.shape, len(self.tastes.pieces.columns)
        factor_pairs = len(self.tastes.pieces.recipes) ** 2
        by_draw = rows + 4 * pieces + factor_pairs + 2 * size**2 + (_TASKS_AT_ONCE + 8) * (size + 1)
        return by_draw * self.draws + factor_pairs * size**2 // 2 + rows * (size**2 + factor_pairs + pieces)

    def _chunks(self, people: People) -> Iterator[People]:
        count, rows, _ = people.panel.differences.shape
        if self.device == "gpu":  # Half is left for the gaps in CuPy's pool.
            step = max(free_numbers() // 2 // self._numbers_for_a_person(people.panel), 1)
        else:
            step = max(_CHUNK_NUMBERS // (max(rows, 2 * self.tastes.size) * self.draws), 1)
        for start in range(0, count, step):
            some = slice(start, start + step)
            yield People(people.panel.of_people(some), Proposal(*(values[some] for values in people.proposal)))

    def _integrate(self, theta: Array, people: People) -> _Integral:
        draws, log_importance = draw(people.proposal, self.draws, self.seed)
        xp, drawn = module_of(draws), self.tastes.at(theta, draws, people.panel.personal)
        logs, rival_shares = people.panel.log_likelihoods(drawn.weights)
        logs += log_importance
        top = logs.max(axis=1)
        chances = xp.exp(logs - top[:, None])
        total = chances.sum(axis=1)
        return _Integral(top + xp.log(total / self.draws), chances / total[:, None], rival_shares, drawn)

    def _derivatives(self, theta: Array, people: People, order: int) -> tuple[float, Array, Array]:
        """The weighted log-likelihood, the weighted scores (person, parameter) and the information."""
        panel, integral = people.panel, self._integrate(theta, people)
        value = integral.log_likelihoods @ panel.mass
        if order == 0:
            return value, NOT_COMPUTED, NOT_COMPUTED
        xp, pieces = module_of(panel.mass), self.tastes.pieces
        moved, factor_of, owner = map(xp.asarray, (pieces.columns, pieces.factors, pieces.owner))

        # The chain rule: each draw's score for the weights, times their Jacobian, averaged over the posterior.
        by_weight = -panel.differences.transpose(0, 2, 1) @ integral.rival_shares  # (person, weight, draw)
        factors = self.tastes.factors(integral.drawn)  # (person, factor, draw)
        by_pair = by_weight @ (factors * integral.chances[:, None]).transpose(0, 2, 1)  # (person, weight, factor)
        scores = by_pair[:, moved, factor_of] @ owner  # (person, parameter)
        weighted = scores * panel.mass[:, None]
        if order == 1:
            return value, weighted, NOT_COMPUTED

        # Louis's identity: the information if the draws were known, less the posterior variance of their scores.
        # With the root of each draw's mass in the factors, every sum over draws is a plain matrix product.
        root_mass = xp.sqrt(integral.chances * panel.mass[:, None])[:, None]  # (person, 1, draw)
        factors *= root_mass
        # The logit's own is a mean of products less each task's product of means. The scores' products go with those.
        terms = chain(self._task_means(panel, integral.rival_shares), [by_weight[:, None]])
        by_piece = piece_products.over_rows(pieces, panel.differences, integral.rival_shares, factors)
        by_piece -= piece_products.over_terms(pieces, terms, panel.tasks + 1, factors)
        information = owner.T @ by_piece @ owner + weighted.T @ scores
        if not self.tastes.is_linear:
            piece_scores = by_weight[:, moved] * (factors * root_mass)[:, factor_of]
            information -= self.tastes.curvature(owner.T @ piece_scores, integral.drawn)
        return value, weighted, information

    def _task_means(self, panel: Panel, rival_shares: Array) -> Iterator[Array]:
        """Of the variables under the shares, as (person, task, weight, draw), for a few tasks at a time."""
        count, size = len(rival_shares), self.tastes.size
        variables = panel.differences.reshape(count, -1, panel.tasks, size).transpose(0, 2, 3, 1)
        shares = rival_shares.reshape(count, -1, panel.tasks, self.draws).transpose(0, 2, 1, 3)
        for start in range(0, panel.tasks, _TASKS_AT_ONCE):
            yield variables[:, start : start + _TASKS_AT_ONCE] @ shares[:, start : start + _TASKS_AT_ONCE]

    def evaluate(self, theta: Array, block: Block, prepared: People, order: int) -> Terms:
        chunks = (self._derivatives(theta, people, order) for people in self._chunks(prepared))
        values, scores, information = zip(*chunks, strict=True)
        return Terms(
            float(sum(values)),
            to_host(module_of(scores[0]).concatenate(scores).sum(axis=0)) if order > 0 else NOT_COMPUTED,
            to_host(sum(information[1:], information[0])) if order > 1 else NOT_COMPUTED,
        )

    def scores(self, theta: Array, block: Block, prepared: People) -> Array:
        scores = [self._derivatives(theta, people, order=1)[1] for people in self._chunks(prepared)]
        return to_host(module_of(scores[0]).concatenate(scores)).T

    def without_scale(self) -> Self:
        return replace(self, scale_count=0, anchor=self.anchor[: len(self.tastes.places[0])])

    def scale_anchor(self) -> Array:
        return self.anchor[-self.scale_count :] if len(self.anchor) else np.zeros(self.scale_count)

    def stretch(self, prepared: People, block: Block, factors: Array) -> People:
        """The draws stay where they are."""
        differences = prepared.panel.differences
        by_task = module_of(differences).asarray(factors.reshape(-1, 1, block.tasks, 1))
        stretched = differences.reshape(len(differences), -1, block.tasks, differences.shape[2]) * by_task
        return prepared._replace(panel=prepared.panel._replace(differences=stretched.reshape(differences.shape)))

    def scale_scores(self, theta: Array, block: Block, prepared: People) -> Array:
        def of_chunk(people: People) -> Array:
            panel, integral = people.panel, self._integrate(theta, people)
            weights = integral.drawn.weights * integral.chances[:, None]  # (person, weight, draw)
            by_row = ((integral.rival_shares @ weights.transpose(0, 2, 1)) * panel.differences).sum(axis=2)
            return to_host(-by_row.reshape(len(by_row), -1, panel.tasks).sum(axis=1) * panel.mass[:, None])

        return np.concatenate(list(map(of_chunk, self._chunks(prepared)))).ravel()

    def prior(self, theta: Array, personal: Array) -> Posterior:
        """Everyone has the same draws, so that predictions ignore ids."""
        draws = normal_points(len(self.tastes.random), self.prediction_cost, self.seed)
        chances = np.broadcast_to(1 / draws.shape[1], (len(personal), draws.shape[1]))
        return Posterior(personal, np.broadcast_to(draws, (len(personal), *draws.shape)), chances)

    def posterior(self, theta: Array, block: Block, prepared: People) -> Posterior:
        def of_chunk(people: People) -> Posterior:
            integral = self._integrate(theta, people)
            return Posterior(*map(to_host, (people.panel.personal, integral.drawn.draws, integral.chances)))

        return Posterior.joined(map(of_chunk, self._chunks(prepared)))

    def _weights(
        self, theta: Array, block: Block, posterior: Posterior, person: Array, step: int
    ) -> Iterator[tuple[slice, Array, Array]]:
        """For `step` cases at a time: weights (case or 1, weight, draw) and chances (case or 1, draw)."""
        # Unless chooser variables shift them, weights are worked out once for each person and not for each case.
        by_person = None if len(block.personal) else self.tastes.at(theta, posterior.draws, posterior.personal).weights
        for start in range(0, len(person), step):
            some = slice(start, start + step)
            who = person[some] if len(posterior.chances) > 1 else slice(1)
            if by_person is None:
                weights = self.tastes.at(theta, posterior.draws[who], block.personal.T[some]).weights
            else:
                weights = by_person[who]
            yield some, weights, posterior.chances[who]

    def _utilities(
        self, theta: Array, block: Block, posterior: Posterior, person: Array
    ) -> Iterator[tuple[slice, Array, Array, Array]]:
        """For a few cases at a time: utilities (slot, case, draw), with their weights and chances."""
        variables = self.utility.dense(block)
        step = max(_CHUNK_NUMBERS // (block.shape[0] * posterior.chances.shape[1]), 1)
        for some, weights, chances in self._weights(theta, block, posterior, person, step):
            offset = None if block.offset is None else block.offset[:, some]
            yield some, _values(variables[..., some], weights, offset), weights, chances

    def probabilities_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array:
        shares = np.empty(block.shape)
        for some, values, _, chances in self._utilities(theta, block, posterior, person):
            shares[:, some] = np.vecdot(normalised_exp(values), chances)
        return shares

    def surplus_given(self, theta: Array, block: Block, posterior: Posterior, person: Array, price: int) -> Array:
        surplus = np.empty(len(person))
        for some, values, weights, chances in self._utilities(theta, block, posterior, person):
            surplus[some] = np.vecdot(log_sum_exp(values) / -weights[:, price], chances)
        return surplus

    def kinds_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Kinds:
        _, weights, chances = next(self._weights(theta, block, posterior, person, step=len(person)))
        return Kinds(chances, lambda cases: _values(self.utility.dense(cases), weights, cases.offset))

    def _strangers(self, theta: Array, block: Block) -> tuple[Posterior, Array]:
        return self.prior(theta, block.personal.T[:1]), np.zeros(len(block.cases), int)

    def probabilities(self, theta: Array, block: Block) -> Array:
        return self.probabilities_given(theta, block, *self._strangers(theta, block))

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        return self.surplus_given(theta, block, *self._strangers(theta, block), price)

    def kinds(self, theta: Array, block: Block) -> Kinds:
        return self.kinds_given(theta, block, *self._strangers(theta, block))

    def slopes(self, theta: Array, block: Block, tangent: Block) -> Slopes:
        return self.kinds(theta, block).logit_slopes(block, tangent)


def _values(variables: Array, weights: Array, offset: Array | None) -> Array:
    """(slot, case, draw), from variables (weight, slot, case) and weights (case or 1, weight, draw)."""
    values = np.empty((*variables.shape[1:], weights.shape[2]))
    np.matmul(np.ascontiguousarray(variables.T), weights, out=values.transpose(1, 0, 2))
    if offset is not None:
        values += offset[..., None]
    return values
