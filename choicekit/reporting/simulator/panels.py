"""The anonymous buyers that a page adds up. A buyer is one kind of person in one case.

One large panel gives the figures. A small one, repeated at several values of the parameters, gives their intervals.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from choicekit.aliases import Array, Label
from choicekit.design.block import Block
from choicekit.estimation.uncertainty import Draws, Uncertainty, critical_value
from choicekit.kernels.nested import Nested
from choicekit.kernels.scale import Scaled
from choicekit.market import sampling
from choicekit.market.demand import ESTIMATE, Demand
from choicekit.progress import count_pass
from choicekit.reporting.simulator.controls import Stage

_NUMBERS, _REPLICATE_NUMBERS = 1_200_000, 760_000
"""At two bytes and one, in base 64, these make 4.2 MB."""
_MOST_BUYERS, _MOST_REPLICATED_BUYERS = 80_000, 48_000
"""With 20 products, these take about 30 ms in a browser."""
_FEWEST_KINDS, _FEWEST_REPLICATES, _MOST_REPLICATES = 8, 24, 48
_REACH = 0.2
"""How far a replicate lies from the estimate, in standard errors. It is near enough for answers to be linear."""


class Tables(NamedTuple):
    """What depends on the parameters."""

    utilities: Array
    """(row, case, kind)"""
    chances: Array
    """(case, kind)"""
    lambdas: Array
    """(nest,)"""
    log_allocations: Array
    """(leaf,)"""


class Panel(NamedTuple):
    demand: Demand
    tables: list[Tables]
    """One for each replicate."""
    reach: float = 0.0
    """A 95% interval reaches this many times the root of the replicates' summed squared deviations."""


class Graph(NamedTuple):
    """Nests come before their parents, and the root last. A leaf is an alternative in one of its nests."""

    parents: list[int]
    leaf_nests: list[int]
    leaf_codes: list[int]
    lambdas: Array
    log_allocations: Array


def graph_of(stage: Stage, theta: Array) -> Graph:
    specification = stage.nested.specification
    kernel = specification.kernel.inner if isinstance(specification.kernel, Scaled) else specification.kernel
    if not isinstance(kernel, Nested):
        count = len(specification.design.labels) + 1
        return Graph([-1], [0] * count, list(range(count)), np.ones(1), np.zeros(count))
    parents = {child: place for place, nest in enumerate(kernel.nests) for child in nest.children}
    nests, codes = np.nonzero([nest.members for nest in kernel.nests])
    return Graph(
        [parents.get(at, -1) for at in range(len(kernel.nests))],
        nests.tolist(),
        codes.tolist(),
        *kernel.shape_at(theta),
    )


def _fewer_kinds(utilities: Array, chances: Array, picks: Array) -> tuple[Array, Array]:
    """The picked (case, kind), moved and stretched so that each case keeps its mean utilities and their variance."""
    count = picks.shape[1]
    if chances.shape[1] <= count:
        padding = (0, count - chances.shape[1])
        return np.pad(utilities, ((0, 0), (0, 0), padding)), np.pad(chances, ((0, 0), padding))
    means, picked = np.vecdot(utilities, chances)[..., None], np.take_along_axis(utilities, picks[None], axis=2)
    picked -= picked.mean(axis=2, keepdims=True)
    variances = np.vecdot(np.square(utilities - means).sum(axis=0), chances)
    stretches = np.sqrt(variances / np.maximum(np.square(picked).sum(axis=0).mean(axis=1), 1e-12))
    return means + picked * np.minimum(stretches, 2)[:, None], np.full(picks.shape, 1 / count)


def _picks(chances: Array, count: int, rng: np.random.Generator) -> Array:
    """(case, pick): at even steps of each case's chances."""
    steps = (np.arange(count) + rng.random((len(chances), 1))) / count
    picks = [np.searchsorted(reached, own) for reached, own in zip(chances.cumsum(axis=1), steps, strict=True)]
    return np.minimum(picks, chances.shape[1] - 1)


def _tabulated(stage: Stage, demand: Demand, kinds: int) -> list[Tables]:
    """At each of a demand's points, on the same picks of kinds."""
    offers, rng, picks = demand.offers, np.random.default_rng(0), dict[int, Array]()
    variants, size = stage.variants(offers), len(demand.cases.alternatives)
    demand.population.learnt()

    def of_block(at_point: Demand, place: int) -> tuple[Array, Array]:
        offered = at_point.offers.blocks.items[place]
        choosers, block = next(at_point.choosers(offered))
        found = choosers.kinds(block)

        def bare(other: Block) -> Array:
            return found.utilities(replace(other, offset=None))

        today = found.utilities(block)
        today -= today.mean(axis=0, where=block.present[..., None])
        plain = bare(offers.blocks.items[place].block) if variants else 0
        layers = np.array([today, *(bare(each.blocks.items[place].block) - plain for each in variants)])
        slots, cases = np.nonzero(block.present)
        utilities = np.zeros((size, len(layers), *today.shape[1:]))
        utilities[np.broadcast_to(offered.slots.alternatives, block.shape)[slots, cases], :, cases] = layers[
            :, slots, cases
        ].swapaxes(0, 1)
        chances = np.broadcast_to(found.chances, today.shape[1:])
        if place not in picks:
            picks[place] = _picks(chances, kinds, rng) if chances.shape[1] > kinds else np.empty((0, kinds))
        return _fewer_kinds(stage.rows(utilities), chances, picks[place])

    order = np.argsort(np.concatenate([offered.block.cases for offered in offers.blocks.items]))
    tables = []
    for at_point in demand.each_point():
        utilities, chances = zip(*(of_block(at_point, place) for place in range(len(offers.blocks.items))), strict=True)
        graph = graph_of(stage, demand.population.points[at_point.points[0]])
        tables.append(Tables(np.hstack(utilities)[:, order], np.vstack(chances)[order], *graph[-2:]))
        count_pass()
    return tables


def _sample(demand: Demand, wanted: float, segments: list[Label]) -> Demand:
    """About that many cases, with enough of each segment."""
    cases, mass = demand.cases, demand.cases.case_mass()
    if cases.nobs <= wanted:
        return replace(demand, chances=None)
    chances = 0.8 * mass / mass.sum()
    for name in segments:
        codes = cases.numbers(name)[cases.case_rows].astype(int)
        chances += 0.2 * mass / np.maximum(np.bincount(codes, mass), 1e-300)[codes] / (codes.max() + 1) / len(segments)
    chances = np.minimum(0.97 * wanted * chances / chances.sum(), 1)
    return replace(demand, offers=demand.offers.with_cases(sampling.sampled(cases, chances)), chances=None)


def _kinds_in(demand: Demand) -> int:
    """The most that any case has, at a demand's first point."""
    demand.population.learnt()
    blocks = {bool(each.person[0] < 0): each for each in demand.offers.blocks.items}
    return max(
        choosers.kinds(block).chances.shape[1]
        for choosers, block in (next(demand.choosers(each)) for each in blocks.values())
    )


def _numbers_each(stage: Stage) -> int:
    """For one buyer, with a case's prices and costs."""
    size = len(stage.demand.cases.alternatives)
    layers = 1 + len(stage.variants(stage.demand.offers))
    return len(stage.rows(np.zeros((size, layers, 1, 1)))) + 2 + (0 if stage.homes else 2 * size)


def _within(stage: Stage, demand: Demand, buyers: float, segments: list[Label]) -> tuple[Demand, int]:
    """A demand, and the kinds to keep of each case."""
    available = _kinds_in(_sample(demand, 200, []))
    demand = _sample(demand, buyers / min(available, _FEWEST_KINDS), segments)
    return demand, int(min(available, max(buyers // demand.cases.nobs, _FEWEST_KINDS)))


def main_panel(stage: Stage, segments: list[Label]) -> Panel:
    buyers = min(_NUMBERS / _numbers_each(stage), _MOST_BUYERS)
    demand, kinds = _within(stage, stage.demand.at(ESTIMATE), buyers, segments)
    return Panel(demand, _tabulated(stage, demand, kinds))


def replicated_panel(stage: Stage, segments: list[Label]) -> Panel | None:
    demand, uncertainty = replace(stage.demand, chances=None), stage.demand.uncertainty
    if len(demand.points) == 1:
        return None
    demand = replace(demand, population=demand.population.rough)
    buyers = min(_REPLICATE_NUMBERS / _numbers_each(stage), _MOST_REPLICATED_BUYERS)
    if isinstance(uncertainty, Draws):
        count = int(np.clip(buyers / demand.cases.nobs, _FEWEST_REPLICATES, 4 * _MOST_REPLICATES))
        points = np.unique(np.linspace(1, len(demand.points) - 1, count).astype(int))
        demand, kinds = _within(stage, demand.at(points), buyers / (len(points) + 2), segments)
        return Panel(demand, _tabulated(stage, demand, kinds), critical_value(None) / np.sqrt(len(points) - 1))
    mixes = _mixes(uncertainty)
    demand, kinds = _within(stage, demand, buyers / (len(mixes) + 2), segments)
    stacks = map(np.array, zip(*_tabulated(stage, demand, kinds), strict=True))
    mixed = (each[0] + _REACH * np.tensordot(mixes, uncertainty.deviations(each), 1) for each in stacks)
    return Panel(demand, list(map(Tables, *mixed)), critical_value(uncertainty.df) / _REACH)


def _mixes(uncertainty: Uncertainty) -> Array:
    """(replicate, direction), with a mean of 0 and M′M the identity; with many directions, only on average."""
    directions = len(uncertainty.points) - 1
    if directions < _MOST_REPLICATES:
        return helmert(directions + 1).T
    normals = np.random.default_rng(0).standard_normal((directions, _MOST_REPLICATES - 1))
    return helmert(_MOST_REPLICATES).T @ np.linalg.qr(normals)[0].T * np.sqrt(directions / (_MOST_REPLICATES - 1))
