"""The mixed logit, by importance sampling with draws centred on each person's posterior.

The estimation code runs unchanged on NumPy and on CuPy arrays.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import ABSENT, Block
from choicekit.kernels.base import Kernel, Posterior, Terms, softmax
from choicekit.kernels.devices import array_module, to_host
from choicekit.kernels.draws import normal_points
from choicekit.kernels.importance import Proposal, draw, propose
from choicekit.kernels.tastes import Tastes

CHUNK_NUMBERS = {"cpu": 120_000, "gpu": 50_000_000}
"""How many (slot, case, draw) cells are worked on at once."""
_CENTRING_STEPS = 5
_STEP_LENGTHS = [1.0, 0.5, 0.2, 0.05, 0.0]


class _People(NamedTuple):
    """A block by person. A rival is a slot that was not chosen; rows run (rival, task)."""

    differences: Any
    """(person, row, weight): the rival's variables less the chosen slot's."""
    offset: Any
    """(person, row, 1), or None"""
    personal: Any
    weight: Any
    proposal: Any = None

    def some(self, people: slice) -> "_People":
        arrays = (None if values is None else values[people] for values in self[:-1])
        return _People(*arrays, Proposal(*(values[people] for values in self.proposal)))  # type: ignore[call-arg]


@dataclass(frozen=True)
class Mixed(Kernel):
    tastes: Tastes
    draws: int
    seed: int
    anchor: Array = field(default_factory=lambda: np.empty(0))
    """The parameters at which the draws are centred. With it, a prepared block depends on nothing else."""
    device: str = "cpu"

    @property
    def xp(self) -> ModuleType:
        return array_module(self.device)

    @property
    def prediction_cost(self) -> int:
        """The number of draws in a prediction."""
        return 256 if len(self.tastes.random) < 3 else 1024

    def prepare(self, block: Block) -> _People:
        assert block.keys is not None
        slots, cases = block.rows.shape
        chosen, columns = block.outcome.argmax(axis=0), np.arange(cases)
        rivals = np.arange(slots - 1)[:, None]
        rivals = rivals + (rivals >= chosen)

        def by_person(values: Array) -> Any:
            grouped = values.reshape(len(values), slots - 1, cases // block.tasks, block.tasks).transpose(2, 1, 3, 0)
            return self.xp.asarray(np.ascontiguousarray(grouped).reshape(len(grouped), -1, len(values)))

        dense, empty = self.utility.dense(block), block.rows[rivals, columns] < 0
        people = _People(
            by_person(dense[:, rivals, columns] - dense[:, chosen, columns][:, None]),
            by_person(ABSENT * empty[None]) if empty.any() else None,
            self.xp.asarray(block.personal.T[:: block.tasks]),
            self.xp.asarray(block.mass[:: block.tasks]),
        )
        return people._replace(proposal=propose(*self._modes(people, block.tasks), block.keys, self.seed, self.device))

    def _weights(self, theta: Array, draws: Any, people: _People) -> tuple[Any, Any, Any]:
        drivers = self.tastes.drivers(draws, people.personal, self.device)
        tastes = self.tastes.values(theta, drivers, self.device)
        return drivers, tastes, self.tastes.weights(tastes)

    def _choices(self, weights: Any, people: _People, tasks: int) -> tuple[Any, Any]:
        """The log-probability of all of a person's choices (person, draw), and the rivals' (person, row, draw)."""
        xp = self.xp
        odds = people.differences @ weights
        if people.offset is not None:
            odds += people.offset
        xp.exp(xp.minimum(odds, 600, out=odds), out=odds)
        by_task = odds.reshape(len(odds), odds.shape[1] // tasks, tasks, odds.shape[2])
        total = by_task.sum(axis=1)
        total += 1
        by_task *= 1 / total[:, None]
        return -xp.log(total, out=total).sum(axis=1), odds

    def _modes(self, people: _People, tasks: int) -> tuple[Any, Any]:
        """Each person's posterior mode among the normal draws and the curvature there, by Gauss–Newton steps.

        The number of steps is fixed, so that nobody's draws depend on who shares their block.
        """
        xp, count, dimensions = self.xp, len(people.weight), len(self.tastes.random)
        mode, identity, lengths = xp.zeros((count, dimensions, 1)), xp.eye(dimensions), xp.asarray(_STEP_LENGTHS)
        probes = xp.concatenate([xp.zeros((dimensions, 1)), 1e-5 * identity], axis=1)
        for step in range(_CENTRING_STEPS + 1):
            weights = self._weights(self.anchor, mode + probes, people)[2]
            slopes = people.differences @ ((weights[:, :, 1:] - weights[:, :, :1]) / 1e-5)
            weighted = slopes * self._choices(weights[:, :, :1], people, tasks)[1]
            means = weighted.reshape(count, slopes.shape[1] // tasks, tasks, dimensions).sum(axis=1)
            curvature = slopes.transpose(0, 2, 1) @ weighted - means.transpose(0, 2, 1) @ means
            curvature = identity + curvature + identity * 1e-10 * (slopes * weighted).sum(axis=(1, 2))[:, None, None]
            if step < _CENTRING_STEPS:
                trials = mode - xp.linalg.solve(curvature, means.sum(axis=1)[:, :, None] + mode) * lengths
                heights = self._choices(self._weights(self.anchor, trials, people)[2], people, tasks)[0]
                # The slight tilt towards long steps keeps rounding from deciding between equal heights.
                best = (heights - (trials * trials).sum(axis=1) / 2 + 1e-9 * lengths).argmax(axis=1)
                mode = trials[xp.arange(count), :, best][:, :, None]
        return mode, curvature

    def _chunks(self, people: _People) -> Iterator[_People]:
        cells = max(people.differences.shape[1], 2 * self.tastes.size) * self.draws
        step = max(CHUNK_NUMBERS[self.device] // cells, 1)
        for start in range(0, len(people.weight), step):
            yield people.some(slice(start, start + step))

    def _integrate(self, theta: Array, people: _People, tasks: int) -> tuple[Any, Any, Any, tuple[Any, ...]]:
        """Each person's log-likelihood, the posterior chance of each draw, the rivals' probabilities and the tastes."""
        xp = self.xp
        draws, log_weights = draw(people.proposal, self.draws, self.seed, self.device)
        made = self._weights(theta, draws, people)
        logs, rivals = self._choices(made[2], people, tasks)
        logs += log_weights
        top = logs.max(axis=1)
        chances = xp.exp(logs - top[:, None])
        total = chances.sum(axis=1)
        return top + xp.log(total / chances.shape[1]), chances / total[:, None], rivals, (draws, *made)

    def _derivatives(self, theta: Array, people: _People, tasks: int, order: int) -> tuple[Any, Any, Any]:
        """The weighted log-likelihood, the scores (person, parameter) and the information."""
        logs, chances, rivals, (_, drivers, tastes, weights) = self._integrate(theta, people, tasks)
        if order == 0:
            return logs @ people.weight, None, None
        xp, pieces = self.xp, self.tastes.pieces
        columns, rows, owner = map(xp.asarray, pieces[:3])
        factors = self.tastes.factors(drivers, tastes, weights)
        by_weight = -people.differences.transpose(0, 2, 1) @ rivals
        scores = (by_weight @ (factors * chances[:, None]).transpose(0, 2, 1))[:, columns, rows] @ owner
        weighted = scores * people.weight[:, None]
        if order == 1:
            return logs @ people.weight, weighted, None

        # Louis's identity: the information if the draws were known, less the posterior variance of their scores.
        count, _, size = people.differences.shape
        root = xp.sqrt(chances * people.weight[:, None])[:, None]
        factors *= root
        spread_out = factors[:, rows]
        by_draw = owner.T @ (by_weight[:, columns] * spread_out)
        factor_pairs = (factors[:, :, None] * factors[:, None]).reshape(count, -1, self.draws)
        flat = people.differences.reshape(-1, size)
        by_row = (rivals @ factor_pairs.transpose(0, 2, 1)).reshape(len(flat), factor_pairs.shape[1])
        squares = ((flat[:, :, None] * flat[:, None]).reshape(len(flat), size * size).T @ by_row).reshape(
            size, size, len(pieces.recipes), -1
        )
        by_task = people.differences[:, :, columns].reshape(count, -1, tasks, len(columns)).transpose(0, 2, 3, 1)
        means = by_task @ rivals.reshape(count, -1, tasks, self.draws).transpose(0, 2, 1, 3)
        means *= spread_out[:, None]
        known = squares[columns[:, None], columns, rows[:, None], rows] - (means @ means.transpose(0, 1, 3, 2)).sum(
            axis=(0, 1)
        )
        information = owner.T @ known @ owner - (by_draw @ by_draw.transpose(0, 2, 1)).sum(axis=0) + weighted.T @ scores
        return (
            logs @ people.weight,
            weighted,
            information - self.tastes.curvature(by_draw * root, drivers, tastes, self.device),
        )

    def evaluate(self, theta: Array, block: Block, prepared: _People, order: int) -> Terms:
        chunks = (self._derivatives(theta, people, block.tasks, order) for people in self._chunks(prepared))
        values, scores, information = zip(*chunks, strict=True)
        return Terms(
            float(sum(values)),
            to_host(self.xp.concatenate(scores).sum(axis=0)) if order > 0 else None,
            to_host(sum(information)) if order > 1 else None,
        )

    def scores(self, theta: Array, block: Block, prepared: _People) -> Array:
        scores = [self._derivatives(theta, people, block.tasks, 1)[1] for people in self._chunks(prepared)]
        return to_host(self.xp.concatenate(scores)).T

    def prior(self, theta: Array, personal: Array) -> Posterior:
        """Everyone has the same draws, so that predictions ignore ids."""
        draws = normal_points(len(self.tastes.random), self.prediction_cost, self.seed)
        chances = np.broadcast_to(1 / draws.shape[1], (len(personal), draws.shape[1]))
        return Posterior(personal, np.broadcast_to(draws, (len(personal), *draws.shape)), chances)

    def posterior(self, theta: Array, block: Block, prepared: _People) -> Posterior:
        def of_chunk(people: _People) -> Posterior:
            _, chances, _, (draws, *_) = self._integrate(theta, people, block.tasks)
            return Posterior(*map(to_host, (people.personal, draws, chances)))

        return Posterior.joined(map(of_chunk, self._chunks(prepared)))

    def _utilities(
        self, theta: Array, block: Block, posterior: Posterior, person: Array
    ) -> Iterator[tuple[slice, Array, Array, Array]]:
        """For a few cases at a time: utilities (slot, case, draw), weights (case or 1, weight, draw) and chances."""
        dense = self.utility.dense(block).transpose(2, 1, 0)  # (case, slot, weight)
        slots, cases = block.rows.shape

        def weights_of(draws: Array, personal: Array) -> Array:
            return self.tastes.weights(self.tastes.values(theta, self.tastes.drivers(draws, personal)))

        # Unless chooser variables shift them, weights are worked out once for each person and not for each case.
        by_person = None if len(block.personal) else weights_of(posterior.draws, posterior.personal)
        step = max(CHUNK_NUMBERS["cpu"] // (slots * posterior.chances.shape[1]), 1)
        for start in range(0, cases, step):
            some = slice(start, start + step)
            who = person[some] if len(posterior.chances) > 1 else slice(1)
            weights = weights_of(posterior.draws[who], block.personal.T[some]) if by_person is None else by_person[who]
            values = (dense[some] @ weights).transpose(1, 0, 2)
            if block.offset is not None:
                values += block.offset[:, some, None]
            yield some, values, weights, posterior.chances[who]

    def probabilities_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array:
        shares = np.empty(block.rows.shape)
        for some, values, _, chances in self._utilities(theta, block, posterior, person):
            shares[:, some] = np.vecdot(softmax(values)[0], chances)
        return shares

    def surplus_given(self, theta: Array, block: Block, posterior: Posterior, person: Array, price: int) -> Array:
        surplus = np.empty(len(person))
        for some, values, weights, chances in self._utilities(theta, block, posterior, person):
            surplus[some] = np.vecdot(softmax(values)[1] / -weights[:, price], chances)
        return surplus

    def _strangers(self, theta: Array, block: Block) -> tuple[Posterior, Array]:
        return self.prior(theta, block.personal.T[:1]), np.zeros(len(block.cases), int)

    def probabilities(self, theta: Array, block: Block) -> Array:
        return self.probabilities_given(theta, block, *self._strangers(theta, block))

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        return self.surplus_given(theta, block, *self._strangers(theta, block), price)
