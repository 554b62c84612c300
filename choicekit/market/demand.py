"""Demand: what a population chooses from some offers. Tables and optimisers see nothing else of a market.

Every answer has a first axis of points, which the population's uncertainty turns into an interval. The estimate comes
from every case and every draw. How far the other points lie from it may come from a *sketch*: fewer draws, and on a
large market a sample of the cases.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import PRIVATE, positions
from choicekit.data.parts import Parts, add_all
from choicekit.design.block import Block
from choicekit.errors import NotProvided
from choicekit.estimation.blocks import Shard
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.kernels.slopes import Slopes
from choicekit.market import sampling
from choicekit.market.offers import NUDGE, Offered, Offers
from choicekit.market.population import Choosers, Population
from choicekit.progress import count_pass

ESTIMATE = slice(1)
"""The first point alone."""
GROUP = f"{PRIVATE}group"
SlopeSum: TypeAlias = Callable[[Offered], Callable[[Slopes], Array]]
"""For a block, what to make of its slopes at each point. That must be linear in them."""


def anchored(exact: Array, rough: Array) -> Array:
    """Answers at every point, from the exact one at the first and a sketch's at all of them."""
    return exact + (rough - rough[:1])


def as_shares(totals: Array) -> Array:
    """From totals with the alternatives on the last axis."""
    with np.errstate(invalid="ignore"):
        return totals / totals.sum(axis=-1, keepdims=True)


class Tally(NamedTuple):
    """Sums over cases, as (point, ...). The tallies of a market's parts add up, field by field."""

    exact: Array
    """At every point, or only at the estimate if there is a sketch."""
    rough: Array | None = None
    """The sketch's."""
    mass: float = 1.0
    sketch_mass: float = 1.0
    """Their ratio scales a sample that was drawn in parts up to the whole market."""

    def answer(self, finish: Callable[[Array], Array] = np.asarray) -> Array:
        """At every point. `finish` makes an answer of sums, as `as_shares` does."""
        if self.rough is None:
            return finish(self.exact)
        return anchored(finish(self.exact), finish(self.rough * (self.mass / self.sketch_mass)))


def adder(places: Array, size: int) -> Callable[[Array], Array]:
    """A function that adds up (slot, case) values by their places. Most blocks have one place for a whole slot."""
    if (places == places[:, :1]).all():
        return lambda values: np.bincount(places[:, 0], values.sum(axis=1), size)
    return lambda values: np.bincount(places.ravel(), values.ravel(), size)


@dataclass(frozen=True)
class Demand:
    population: Population
    offers: Offers
    points: Array
    """Which of the population's points the answers are wanted at."""
    offsets: Array | None = None
    """(point, alternative): what calibration added to the utilities, which is solved at every point"""
    chances: Array | None = None
    """(case,): each one's chance of being in the sketch; None for all of them"""
    lots: Array | None = None
    """(case,): where these cases are a part of a market, their lots in the draw of its sample"""

    def __sizeof__(self) -> int:
        """Dask asks, to know when to spill to disk. The blocks, which are built later, take about as much again."""
        return 2 * self.cases.__sizeof__()

    @property
    def cases(self) -> Cases:
        return self.offers.cases

    @property
    def uncertainty(self) -> Uncertainty:
        return self.population.uncertainty

    @property
    def cost(self) -> int:
        """Of one probability in the sketch, as a multiple of a logit's."""
        return self.population.cost(self.offers.specification)

    # Other demands.

    def at(self, points: slice | Array) -> Self:
        return replace(self, points=self.points[points], offsets=None if self.offsets is None else self.offsets[points])

    def with_column(self, column: Label, values: object, hold_thresholds: bool = False) -> Self:
        return replace(self, offers=self.offers.with_column(column, values, hold_thresholds))

    def facing(self, offers: Offers) -> Self:
        """Other offers. An alternative keeps its calibrated constant, and a launch gets that of the one it is like."""
        offsets, known = self.offsets, self.cases.alternatives
        if offsets is not None:
            labels = offers.cases.alternatives
            originals = [label if label in known else offers.launches.get(label, label) for label in labels]
            offsets = np.pad(offsets, ((0, 0), (0, 1)))[:, positions(originals, known)]
        return replace(self, offers=offers, offsets=offsets)

    def merged(self) -> "Demand":
        """With one case for all that are alike, for a question that takes many passes."""
        offers = self.offers.merged()
        return self if offers is self.offers else replace(self, offers=offers).sampled()

    def sampled(self, passes: int = 1) -> "Demand":
        return with_sketch(Parts([self]), passes).pieces[0]

    def covering(self, groups: Array) -> "Demand":
        if self.chances is None:
            return self
        return with_groups_covered(Parts([self]), Parts([groups]), int(groups.max()) + 1).pieces[0]

    def grouped(self, groups: Array) -> "Demand":
        """Ready for `sums` by those groups."""
        return self.with_column(GROUP, groups).covering(groups)

    @cached_property
    def sketch(self) -> Self:
        if self.chances is None and not self.population.is_simulated:
            return self
        cases = self.cases if self.chances is None else sampling.sampled(self.cases, self.chances, self.lots)
        population = self.population.rough
        paths = population.paths(self.offers.specification)
        return replace(self, population=population, offers=self.offers.with_cases(cases, paths), chances=None)

    def each_point(self) -> Iterator[Self]:
        """With the prices and costs of that point."""
        for place, point in enumerate(self.points):
            yield replace(self.at(slice(place, place + 1)), offers=self.offers.at_point(point))

    # Passes over the blocks.

    def across_points(self, answer: Callable[[Self], Array]) -> Array:
        """`answer` is put to demands whose columns hold for all their points, and takes every case and draw."""
        return self.tally(answer).answer()

    def tally(self, totals: Callable[[Self], Array]) -> Tally:
        """The same for sums, to which other parts of the market may add theirs."""
        if len(self.points) == 1 or (self.chances is None and not self.population.is_simulated):
            return Tally(self._at_each_point(totals))
        exact = self.at(ESTIMATE)._at_each_point(totals)
        if self.lots is None or self.chances is None:
            return Tally(exact, self.sketch._at_each_point(totals))
        mass = self.cases.case_mass().sum()
        if not (self.lots < self.chances).any():
            return Tally(exact, np.zeros((len(self.points), *exact.shape[1:])), mass, 0.0)
        return Tally(exact, self.sketch._at_each_point(totals), mass, self.sketch.cases.case_mass().sum())

    def _at_each_point(self, answer: Callable[[Self], Array]) -> Array:
        if self.offers.drifts and self.points.any():
            return np.concatenate([answer(demand) for demand in self.each_point()])
        return answer(self)

    def choosers(self, offered: Offered) -> Iterator[tuple[Choosers, Block]]:
        """At each point: who faces a block, and the block with its calibrated constants."""
        block = offered.block
        for place, point in enumerate(self.points):
            shifted = block if self.offsets is None else block.shifted(self.offsets[place][offered.slots.alternatives])
            yield self.population.choosers(self.offers.specification, point, offered.person), shifted

    def total(self, of_block: Callable[[Offered], Array]) -> Array:
        self.population.learnt()
        count_pass()
        return self.offers.blocks.sum(of_block)

    def _probabilities(self, offered: Offered) -> Iterator[Array]:
        each_point = (choosers.probabilities(block) for choosers, block in self.choosers(offered))
        if self.offsets is not None or self.points[0]:
            return each_point
        if not offered.memo:
            offered.memo.append(next(each_point))
            return chain(offered.memo, each_point)
        return chain(offered.memo, self.at(slice(1, None))._probabilities(offered) if len(self.points) > 1 else [])

    def slope_total(self, column: Label, direction: Array, summed: SlopeSum) -> Array:
        """(point, ...): a sum over the blocks' `Slopes`, as each row of a column moves by its own `direction`."""
        if not self.offers.specification.design.is_in_set_terms(column):
            tangent_of = self.offers.tangents(column, direction)

            def of_block(offered: Offered) -> Array:
                tangent, of_slopes = tangent_of(offered), summed(offered)
                each_point = self.choosers(offered)
                return np.array([of_slopes(choosers.slopes(block, tangent)) for choosers, block in each_point])

            try:
                return self.total(of_block)
            except NotProvided:
                pass
        slot_of_row = self.offers.slot_of_row()
        moved = np.unique(slot_of_row[(direction != 0) & (slot_of_row >= 0)]).tolist() or [0]
        part = 1 / len(moved)
        return add_all(self._by_differences(column, direction * (slot_of_row == at), at, part, summed) for at in moved)

    def _by_differences(self, column: Label, direction: Array, slot: int, part: float, summed: SlopeSum) -> Array:
        """What the move of one slot adds to a `slope_total`. It carries a `part` of the shares themselves."""
        values = self.cases.numbers(column)
        below, above = (self.with_column(column, values + side * direction, True) for side in (-NUDGE, NUDGE))

        def of_block(pair: tuple[Offered, Offered]) -> Array:
            of_slopes, totals = summed(pair[0]), []
            for low, high in zip(below._probabilities(pair[0]), above._probabilities(pair[1]), strict=True):
                shares, derivatives = (low + high) / 2, (high - low)[..., None] / (2 * NUDGE)
                slopes = Slopes.of_derivatives(shares, derivatives, np.array([slot]))
                totals.append(of_slopes(slopes._replace(shares=part * shares)))
            return np.array(totals)

        self.population.learnt()
        return Shard(list(zip(below.offers.blocks.items, above.offers.blocks.items, strict=True))).sum(of_block)

    # Answers.

    def shares(self) -> Array:
        """As (point, alternative)."""
        return shares_of(Parts([self]))

    def shares_in_full(self) -> Array:
        """The same within `across_points`."""
        return as_shares(self.units())

    def units(self) -> Array:
        """(point, alternative): Σ mass × probability, within `across_points`."""
        size = len(self.offers.alternatives)

        def totals(offered: Offered) -> Array:
            places = self.offers.places(offered)
            return np.array([offered.block.totals(shares, places, size) for shares in self._probabilities(offered)])

        return self.total(totals)

    def units_by_segment(self, count: int) -> Array:
        """The same as (point, segment, alternative), once the demand is grouped by segment."""
        size = len(self.offers.alternatives)
        starts = size * self.cases.numbers(GROUP)[self.cases.case_rows]

        def totals(offered: Offered) -> Array:
            block, places = offered.block, self.offers.places(offered) + starts[offered.block.cases]
            return np.array([block.totals(each, places, size * count) for each in self._probabilities(offered)])

        return self.total(totals).reshape(-1, count, size)

    def shares_with(self, variants: Sequence[Self]) -> Array:
        """(point, variant, alternative), for demands that differ from this one only in their products' attributes."""
        size, blocks = len(self.cases.alternatives), [variant.offers.blocks.items for variant in variants]

        def totals(offered: tuple[Offered, ...]) -> Array:
            places, by_point = offered[0].slots.alternatives, []
            for choosers, block in self.choosers(offered[0]):
                probabilities = choosers.for_repeated_use(block)
                shown = (replace(each.block, offset=block.offset) for each in offered)
                by_point.append([block.totals(probabilities(each), places, size) for each in shown])
            return np.array(by_point)

        self.population.learnt()
        return Shard(list(zip(*blocks, strict=True))).sum(totals) / self.cases.case_mass().sum()

    def sums(self, per_unit: Callable[[Cases], Array], size: int, by: Label = GROUP) -> Array:
        """(point, group, quantity): Σ mass × probability × each (quantity, row) value, by a column of codes or -1."""
        return self.tally_of_sums(per_unit, size, by).answer()

    def tally_of_sums(self, per_unit: Callable[[Cases], Array], size: int, by: Label = GROUP) -> Tally:
        def sums(demand: Demand) -> Array:
            groups, by_row = demand.cases.numbers(by), per_unit(demand.cases)

            def totals(offered: Offered) -> Array:
                block = offered.block
                # Group 0 takes what is not counted, whose values may be missing.
                places = np.where(block.cells >= 0, groups[block.cells] + 1, 0)
                is_counted = places.any(axis=1)
                slots = slice(None) if is_counted.all() else is_counted
                add_up = adder(places[slots], size + 1)
                values = by_row.take(block.cells[slots], axis=1) * block.mass
                by_point = (shares[slots] for shares in demand._probabilities(offered))
                return np.array([[add_up(each * shares)[1:] for each in values] for shares in by_point])

            return demand.total(totals).mT

        return self.tally(sums)

    def probabilities(self, columns: Array, width: int) -> Array:
        """(column, case) at the first point, where `columns` gives each alternative's place."""
        table = np.zeros((width + 1, self.cases.nobs))

        def fill(offered: Offered) -> None:
            block, places = offered.block, columns[offered.slots.alternatives]
            if places.shape[1] > 1:
                places = np.where(block.present, places, -1)
            table[places, block.cases] = next(self._probabilities(offered))

        self.population.learnt()
        self.offers.blocks.map(fill)
        return table[:-1]

    def surplus(self, price: int) -> Array:
        """(point,): the mean consumer surplus, up to a constant."""

        def mean(demand: Demand) -> Array:
            def totals(offered: Offered) -> Array:
                return np.array([each.surplus(block, price) @ block.mass for each, block in demand.choosers(offered)])

            return demand.total(totals) / demand.cases.case_mass().sum()

        return self.across_points(mean)


Demands: TypeAlias = Parts[Demand]
"""One for each part of a market's data."""


def shares_of(parts: Demands, segments: int | None = None) -> Array:
    """(point, alternative); or for parts that are grouped by that many segments, (point, segment, alternative)."""
    units = Demand.units if segments is None else partial(Demand.units_by_segment, count=segments)
    return parts.sum(lambda demand: demand.tally(units)).answer(as_shares)


def with_sketch(parts: Demands, passes: int = 1) -> Demands:
    """With one that is small enough for this many passes at every point."""
    alternatives, work = parts.first(lambda demand: (demand.offers.alternatives, demand.cost * len(demand.points)))
    return _with_chances(parts, sampling.chances_for(parts.map(lambda each: each.cases), alternatives, work * passes))


def with_groups_covered(parts: Demands, groups: Parts[Array], size: int) -> Demands:
    """With enough cases of each group in the sketch. `groups` are codes by row, below `size`, or -1."""
    if parts.first(lambda demand: demand.chances is None):
        return parts

    def membership(part: tuple[Demand, Array]) -> sampling.Membership:
        demand, codes = part
        assert demand.chances is not None
        rows = np.flatnonzero(codes >= 0)
        return sampling.Membership(
            demand.chances, demand.cases.case_mass(), demand.cases.case_of_row[rows], codes[rows]
        )

    return _with_chances(parts, sampling.covering(parts.paired(groups).map(membership), size))


def _with_chances(parts: Demands, chances: Parts[Array] | None) -> Demands:
    if chances is None:
        return parts.map(lambda demand: replace(demand, chances=None))
    return parts.paired(chances).map(lambda pair: replace(pair[0], chances=pair[1]))


def on_one_sketch(before: Demand, after: Demand) -> tuple[Demand, Demand]:
    """Two demands on the same cases with the same sample, so that its noise cancels from their difference."""
    if before.chances is after.chances:
        return before, after
    chances = None if before.chances is None or after.chances is None else np.maximum(before.chances, after.chances)
    return replace(before, chances=chances), replace(after, chances=chances)
