"""Demand: what a population chooses from some offers. Tables and optimisers see nothing else of a market.

Every answer has a first axis of points, which the population's uncertainty turns into an interval. Calibrated
constants are solved at every point, which is how their dependence on the parameters reaches the intervals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.design.block import Block
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.market.offers import Offered, Offers
from choicekit.market.population import Population
from choicekit.results.specification import Specification

ESTIMATE = slice(1)
"""The first point alone."""
NUDGE = 1e-5


@dataclass(frozen=True)
class Demand:
    population: Population
    offers: Offers
    person: Array
    """(case,): each one's place among the known people, or -1"""
    points: Array
    """Which of the population's points the answers are wanted at."""
    offsets: Array | None = None
    """(point, alternative): what calibration added to the utilities"""

    @classmethod
    def of(cls, population: Population, offers: Offers) -> Self:
        return cls(population, offers, population.people_in(offers.cases), np.arange(len(population.points)))

    @property
    def cases(self) -> Cases:
        return self.offers.cases

    @property
    def uncertainty(self) -> Uncertainty:
        return self.population.uncertainty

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
            offsets = offsets[:, positions(originals, known)]
        return replace(self, offers=offers, person=self.population.people_in(offers.cases), offsets=offsets)

    # Answers.

    def _each_point(
        self, offered: Offered, answer: Callable[[Specification, int, Block, Array], Array]
    ) -> Iterator[Array]:
        block, person = offered.block, self.person[offered.block.cases]
        for place, point in enumerate(self.points):
            shifted = block if self.offsets is None else block.shifted(self.offsets[place][offered.slots.alternatives])
            yield answer(self.offers.specification, point, shifted, person)

    def shares(self, segments: Array | None = None) -> Array:
        """(point, alternative), or (point, segment, alternative) with a segment code for each case."""
        size = len(self.cases.alternatives)
        count = 1 if segments is None else int(segments.max()) + 1

        def totals(offered: Offered) -> Array:
            block, places = offered.block, offered.slots.alternatives
            if segments is not None:
                places = places + size * segments[block.cases]
            each_point = self._each_point(offered, self.population.probabilities)
            return np.array([block.totals(shares, places, size * count) for shares in each_point])

        sums = self.offers.blocks.sum(totals).reshape(len(self.points), count, size)
        with np.errstate(invalid="ignore"):
            shares = sums / sums.sum(axis=2, keepdims=True)
        return shares[:, 0] if segments is None else shares

    def share_slopes(self, column: Label, direction: Array, shares: Array | None = None) -> Array:
        """(point, alternative): the shares' derivatives as a column moves along a direction, given by row.

        With the present `shares`, differences are taken to one side only, at half the cost.
        """
        values = self.cases.numbers(column)
        above = self.with_column(column, values + NUDGE * direction, hold_thresholds=True).shares()
        if shares is not None:
            return (above - shares) / NUDGE
        below = self.with_column(column, values - NUDGE * direction, hold_thresholds=True).shares()
        return (above - below) / (2 * NUDGE)

    def probabilities(self, point: int, columns: Array, width: int) -> Array:
        """(case, column) at one point, where `columns` gives each alternative's place."""
        table, demand = np.zeros((self.cases.nobs, width + 1)), self.at(slice(point, point + 1))

        def fill(offered: Offered) -> None:
            places = np.where(offered.block.present, columns[offered.slots.alternatives], -1)
            table[offered.block.cases, places] = next(demand._each_point(offered, self.population.probabilities))

        self.offers.blocks.map(fill)
        return table[:, :-1]

    def means(self, by_row: Array) -> Array:
        """(point, quantity): the mean over cases of Σ probability times each of some (quantity, row) values."""

        def totals(offered: Offered) -> Array:
            weighted = (by_row.take(offered.block.cells, axis=1) * offered.block.mass).reshape(len(by_row), -1)
            each_point = self._each_point(offered, self.population.probabilities)
            return np.array([weighted @ shares.ravel() for shares in each_point])

        return self.offers.blocks.sum(totals) / self.cases.case_mass().sum()

    def sums(self, by_row: Array, groups: Array, size: int) -> Array:
        """(point, group, quantity): Σ mass × probability × each (quantity, row) value, by each row's group or -1."""

        def totals(offered: Offered) -> Array:
            block, places = offered.block, groups[offered.block.cells]
            is_counted = (block.cells >= 0) & (places >= 0)
            values = by_row[:, block.cells[is_counted]] * np.broadcast_to(block.mass, block.shape)[is_counted]
            by_point = (shares[is_counted] for shares in self._each_point(offered, self.population.probabilities))
            places = places[is_counted]
            return np.array([[np.bincount(places, shares * each, size) for each in values] for shares in by_point])

        return self.offers.blocks.sum(totals).mT

    def surplus(self, price: int) -> Array:
        """(point,): the mean consumer surplus, up to a constant."""

        def totals(offered: Offered) -> Array:
            each_point = self._each_point(offered, partial(self.population.surplus, price=price))
            return np.array([surplus @ offered.block.mass for surplus in each_point])

        return self.offers.absolute_blocks().sum(totals) / self.cases.case_mass().sum()
