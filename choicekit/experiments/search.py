"""The search for designs with a low D-error, on many at once.

Each concept in turn is exchanged for one of its neighbours, or for a random profile, and then two concepts of the task
may swap a level. Early sweeps sometimes take a worse move (simulated annealing), and the last take the best.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from choicekit.aliases import Array
from choicekit.experiments.balance import even_out_levels, even_out_places
from choicekit.experiments.coding import Coding
from choicekit.experiments.efficiency import normal_draws
from choicekit.experiments.rules import Dominance
from choicekit.progress import count_pass, set_stage

_RANDOM_CANDIDATES, _SWAPS = 6, 12
_REPEAT_PENALTY, _DOMINANCE_PENALTY = 1e8, 1e4
_RIDGE = 1e-3
"""A trace of information about every weight, so that a version that is too short to estimate all can be improved."""
_HEAT = 0.12
_WORK = 1.2e9
"""Sweeps are cut to keep the multiplications near this, which takes a few seconds."""
_MOST_EXCHANGES = 1200
_CHUNK_NUMBERS = 2_000_000


def _moments(variables: Array, weights: Array) -> tuple[Array, Array, Array]:
    """For (design, alternative, weight) at (design, draw, weight), as (design, draw, ...).

    They are the log-sum, the mean variables, and deviations D from those for which D′D is the information.
    """
    utilities = weights @ variables.mT
    top = utilities.max(axis=2, keepdims=True)
    shares = np.exp(utilities - top)
    total = shares.sum(axis=2, keepdims=True)
    shares /= total
    means = (shares @ variables)[:, :, None]
    return top + np.log(total), means, np.sqrt(shares)[..., None] * (variables[:, None] - means)


def _information(variables: Array, weights: Array) -> Array:
    deviations = _moments(variables, weights)[2]
    return deviations.mT @ deviations


def gains(covariance: Array, others: Array, candidates: Array, weights: Array) -> Array:
    """(design, draw, candidate): what a task of the others and one candidate adds to the log determinant.

    `covariance` is the inverse of the other tasks' information. With the candidate's share p and its gap z from the
    others' mean, the task adds (1 − p)·D′D + p(1 − p)·zz′, so the determinant lemma needs no new factorisation.
    """
    log_sums, means, deviations = _moments(others, weights)
    spread = deviations @ covariance
    roots, axes = np.linalg.eigh(spread @ deviations.mT)
    gaps = candidates[:, None] - means  # (design, draw, candidate, weight)
    rest = expit(log_sums - weights @ candidates.mT)  # 1 − p
    stretches = 1 + rest[:, :, None] * roots[..., None]  # (design, draw, other, candidate)
    shared = (np.square(axes.mT @ spread @ gaps.mT) / stretches).sum(axis=2)
    own = np.einsum("drck,drck->drc", gaps @ covariance, gaps) - rest * shared
    return np.log(stretches.prod(axis=2) * (1 + rest * (1 - rest) * np.maximum(own, 0)))


def _gains_of_tasks(covariance: Array, tasks: Array, weights: Array) -> Array:
    """As `gains`, for whole tasks, given as (design, candidate, alternative, weight)."""
    count, candidates, slots, size = tasks.shape
    deviations = _moments(tasks.reshape(-1, slots, size), weights.repeat(candidates, axis=0))[2]
    deviations = deviations.reshape(count, candidates, -1, slots, size).swapaxes(1, 2)
    spread = (deviations.reshape(count, -1, candidates * slots, size) @ covariance).reshape(deviations.shape)
    return np.linalg.slogdet(np.eye(slots) + spread @ deviations.mT)[1]


def _score(log_determinants: Array, size: int) -> Array:
    """Minus k times the log of the D-error, which is a mean over the second axis, of draws."""
    if log_determinants.shape[1] == 1:
        return log_determinants[:, 0]
    return -size * np.log(np.exp(-log_determinants / size).mean(axis=1))


@dataclass(frozen=True)
class Search:
    coding: Coding
    dominance: Dominance
    allowed: Array
    """(profile, attribute): all that are not prohibited, or a large sample of them"""
    weights: Array
    uncertainty: Array
    rng: np.random.Generator

    def designs(self, versions: int, tasks: int, concepts: int) -> Array:
        """(version, task, concept, attribute). With few versions, each is the best of several starts."""
        size, candidates = len(self.weights), sum(self.coding.profiles.sizes) + _RANDOM_CANDIDATES
        draws = int(2 ** np.clip(7 - np.ceil(np.log2(versions)), 3, 6)) if self.uncertainty.any() else 1
        starts = max(8 // (versions * draws), 1)
        points = normal_draws(self.weights, self.uncertainty, versions, draws, int(self.rng.integers(2**31)))
        points = points.repeat(starts, axis=0)
        work = len(points) * draws * tasks * concepts * candidates * size * (8 + size / 4)
        sweeps = int(np.clip(_WORK / work, 4, np.clip(_MOST_EXCHANGES / (tasks * concepts), 12, 40)))
        chunks = np.array_split(points, min(points.size * max(size, candidates) // _CHUNK_NUMBERS + 1, len(points)))
        found, scores = zip(*(self._anneal(each, tasks, concepts, sweeps) for each in chunks), strict=True)
        best = np.concatenate(scores).reshape(versions, starts).argmax(axis=1) + starts * np.arange(versions)
        designs = np.concatenate(found)[best]
        if self._levels_are_alike:
            even_out_levels(designs, self.coding.profiles.sizes, self.rng)
        even_out_places(designs, self.coding.profiles.sizes)
        return designs

    @property
    def _levels_are_alike(self) -> bool:
        """Whether renaming them would leave a design as good as it is."""
        has_rules = self.coding.profiles.prohibited or self.dominance.has_order or self.dominance.apart is not None
        return not (has_rules or self.coding.straight or self.weights.any() or self.uncertainty.any())

    def _random(self, *shape: int) -> Array:
        return self.allowed[self.rng.integers(len(self.allowed), size=shape)]

    def _candidates(self, current: Array) -> Array:
        """(design, candidate, attribute): the current profiles, each change of one attribute, and random ones."""
        sizes = np.array(self.coding.profiles.sizes)
        changed = np.repeat(np.arange(len(sizes)), sizes - 1)
        steps = np.zeros((1 + len(changed), len(sizes)), current.dtype)
        steps[1 + np.arange(len(changed)), changed] = np.concatenate([np.arange(1, size) for size in sizes])
        return np.concatenate([(current[:, None] + steps) % sizes, self._random(len(current), _RANDOM_CANDIDATES)], 1)

    def _swaps(self, tasks: Array) -> Array:
        """(design, candidate, concept, attribute): the tasks as they are, and with two concepts' level swapped."""
        (_, concepts, attributes), each = tasks.shape, np.arange(1, _SWAPS + 1)
        one, attribute = self.rng.integers([[concepts], [attributes]], size=(2, _SWAPS))
        other = (one + self.rng.integers(1, concepts, _SWAPS)) % concepts
        swapped = tasks[:, None].repeat(_SWAPS + 1, axis=1)
        swapped[:, each, one, attribute] = tasks[:, other, attribute]
        swapped[:, each, other, attribute] = tasks[:, one, attribute]
        return swapped

    def _penalties(self, concepts: Array, others: Array) -> Array:
        """(design, candidate), for pairs given as (design, candidate, pair, attribute)."""
        repeats, dominated = self.dominance.between(concepts, others)
        return _REPEAT_PENALTY * repeats.sum(axis=2) + _DOMINANCE_PENALTY * dominated.sum(axis=2)

    def _improve(self, task: Array, rest: Array, weights: Array, heat: float) -> None:
        """Change each design's (concept, attribute) in place. `rest` is the information of its other tasks."""
        coding, (count, concepts, attributes) = self.coding, task.shape
        covariance, before = np.linalg.inv(rest), np.linalg.slogdet(rest)[1][..., None]

        def picked(candidates: Array, gains: Array, penalties: Array, is_allowed: Array) -> Array:
            scores = _score(before + gains, rest.shape[2]) + heat * self.rng.gumbel(size=penalties.shape) - penalties
            return candidates[np.arange(count), np.where(is_allowed, scores, -np.inf).argmax(axis=1)]

        for concept in range(concepts):
            candidates, others = self._candidates(task[:, concept]), np.delete(task, concept, axis=1)
            found = gains(covariance, coding.of_tasks(others), coding.variables(candidates), weights)
            penalties = self._penalties(candidates[:, :, None], others[:, None])
            task[:, concept] = picked(candidates, found, penalties, coding.profiles.is_allowed(candidates))
        if attributes > 1:
            swaps, (left, right) = self._swaps(task), np.triu_indices(concepts, 1)
            found = _gains_of_tasks(covariance, coding.of_tasks(swaps), weights)
            penalties = self._penalties(swaps[:, :, left], swaps[:, :, right])
            task[:] = picked(swaps, found, penalties, np.asarray(coding.profiles.is_allowed(swaps).all(axis=2)))

    def _anneal(self, weights: Array, tasks: int, concepts: int, sweeps: int) -> tuple[Array, Array]:
        """A design for each of (design, draw, weight), and its score."""
        coding, (count, _, size) = self.coding, weights.shape
        designs = self._random(count, tasks, concepts)
        ridge = _RIDGE * np.diag(np.ptp(coding.of_tasks(self.allowed[:, None]), axis=(0, 1)) ** 2)
        total = ridge + sum(_information(coding.of_tasks(designs[:, task]), weights) for task in range(tasks))
        # One concept's part in the log determinant sets the scale of the noise.
        heats = _HEAT * size / (tasks * concepts) * np.linspace(1, 0, sweeps - 1) ** 2
        for sweep, heat in enumerate([*heats, 0]):
            set_stage(f"sweep {sweep + 1} of {sweeps}")
            for task in designs.swapaxes(0, 1):
                total -= _information(coding.of_tasks(task), weights)
                self._improve(task, total, weights, heat)
                total += _information(coding.of_tasks(task), weights)
                count_pass()
        faults = np.array([self.dominance.faulty_tasks(design) for design in designs])
        return designs, _score(np.linalg.slogdet(total)[1], size) - faults @ [_REPEAT_PENALTY, _DOMINANCE_PENALTY]
