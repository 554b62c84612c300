"""A market as numbers: its cases, and the parameter values at which every question is answered.

The first point is the estimate. Each other point is a small step along one independent direction of the
covariance, so the spread of any answer over the points gives its delta-method standard error. Calibrated constants
are solved at every point, which is how their dependence on the parameters reaches the intervals.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.support import Support, observe
from choicekit.estimation.blocks import Shard
from choicekit.estimation.uncertainty import DeltaMethod
from choicekit.market.population import Population
from choicekit.results.records import FittedModel

_MASS = "choicekit case weight"

Placed = tuple[Block, Array]
"""A block, and the position among the data's alternatives of each of its slots."""


@dataclass(frozen=True)
class State:
    model: FittedModel
    origin: Cases
    """The cases before any scenario changed them."""
    data: Cases
    uncertainty: DeltaMethod
    population: Population
    points: Array
    """Which of the population's points the answers are wanted at."""
    offsets: Array | None = None
    """(point, alternative): what calibration added to the utilities."""
    launches: Mapping[Any, Any] = field(default_factory=dict)
    """Each added product, and the one that it is like."""

    def _blocks(self, relative: bool = True) -> Shard[Placed]:
        builder = BlockBuilder(self.model.design, self.data, self.model.prediction_layout, relative=relative)

        def placed(cut: Any) -> Placed:
            block = builder.build(cut)
            if cut.aligned or not isinstance(self.data, ChoiceData):
                return block, np.argsort(builder.codes, kind="stable")[:, None]
            return block, np.maximum(self.data.sets.alts.codes[block.rows], 0)

        return Shard(builder.cuts).map(placed)

    @cached_property
    def blocks(self) -> Shard[Placed]:
        return self._blocks()

    @cached_property
    def mass(self) -> float:
        return float(self.data.case_mass().sum())

    @cached_property
    def person(self) -> Array:
        """Each case's place among the known people, or -1."""
        return self.population.people_in(self.data)

    @property
    def support(self) -> Support:
        """The values that the model was fitted on. For a format 1 file, the market's own stand in."""
        return self.model.support or observe(self.model.design, self.origin)

    @property
    def products(self) -> list[Any]:
        """The alternatives that have attributes: all but the outside option."""
        outside, labels = self.model.design.variables.outside, self.data.alternatives
        place = -1 if outside is None else self.data.match_labels([outside], labels)[0]
        return [label for at, label in enumerate(labels) if at != place]

    @property
    def outside(self) -> Any:
        """The outside option's label, if it is on offer."""
        products = self.products
        return None if len(products) == len(self.data.alternatives) else self.data.outside

    def at(self, points: slice) -> Self:
        return self.with_points(self.points[points], None if self.offsets is None else self.offsets[points])

    def with_points(self, points: Array, offsets: Array | None) -> Self:
        """Other parameters on the same blocks."""
        return self._keeping(replace(self, points=points, offsets=offsets), "blocks", "mass", "person")

    def _keeping(self, state: Self, *cached: str) -> Self:
        vars(state).update({name: value for name, value in vars(self).items() if name in cached})
        return state

    def with_column(self, column: Any, values: Any) -> Self:
        return self._keeping(replace(self, data=self.data.with_values({column: values})), "person")

    def nudged(self, column: Any, values: Array) -> Self:
        """With a column changed a little, and every threshold held where it is."""
        return self._keeping(replace(self, data=self.data.nudged(column, values)), "person")

    def _each_point(self, placed: Placed, function: Callable[..., Array]) -> Iterator[Array]:
        block, alts = placed
        for place, point in enumerate(self.points):
            shifted = block if self.offsets is None else block.shifted(self.offsets[place][alts])
            yield function(self.model.kernel, point, shifted, self.person[block.cases])

    def shares(self, segments: Array | None = None) -> Array:
        """(point, alternative), or (point, segment, alternative) with a segment code for each case."""
        size, count = len(self.data.alternatives), 1 if segments is None else int(segments.max()) + 1

        def totals(placed: Placed) -> Array:
            block, alts = placed
            places = alts if segments is None else alts + size * segments[block.cases]
            each = self._each_point(placed, self.population.probabilities)
            if places.shape[1] == 1:
                return np.array([np.bincount(places[:, 0], shares @ block.mass, size * count) for shares in each])
            return np.array(
                [np.bincount(places.ravel(), (shares * block.mass).ravel(), size * count) for shares in each]
            )

        sums = self.blocks.sum(totals).reshape(len(self.points), count, size)
        with np.errstate(invalid="ignore"):
            shares = sums / sums.sum(axis=2, keepdims=True)
        return shares[:, 0] if segments is None else shares

    def probabilities(self, point: int, columns: Array, width: int) -> Array:
        """(case, column) at one point, where `columns` gives each alternative's place."""
        table, state = np.zeros((self.data.nobs, width + 1)), self.at(slice(point, point + 1))

        def fill(placed: Placed) -> None:
            block, alts = placed
            table[block.cases, np.where(block.present, columns[alts], -1)] = next(
                state._each_point(placed, self.population.probabilities)
            )

        self.blocks.map(fill)
        return table[:, :-1]

    def totals(self, by_row: Array) -> Array:
        """(point, quantity): the mean over cases of Σ probability times each of some (quantity, row) values."""

        def total(placed: Placed) -> Array:
            weighted = (by_row[:, placed[0].rows] * placed[0].mass).reshape(len(by_row), -1)
            return np.array(
                [weighted @ shares.ravel() for shares in self._each_point(placed, self.population.probabilities)]
            )

        return self.blocks.sum(total) / self.mass

    def surplus(self, price: int) -> Array:
        """The mean consumer surplus at each point, up to a constant."""

        def total(placed: Placed) -> Array:
            each = self._each_point(placed, partial(self.population.surplus, price=price))
            return np.array([surplus @ placed[0].mass for surplus in each])

        return self._blocks(relative=False).sum(total) / self.mass

    def with_rows(self, edit: Callable[[Any], Any], mass: Array | None = None) -> Cases:
        """The data after an edit that may add or remove rows. Each case keeps its weight, but not its choice."""
        data = self.data
        table = edit(data.table.assign(**{_MASS: (data.case_mass() if mass is None else mass)[data.case_of_row]}))
        return data.for_prediction(table, _MASS)

    def sampled(self, cases: int) -> Self:
        """About this many cases, weighted to stand for all. It favours heavy cases and rare alternatives."""
        data, mass = self.data, self.data.case_mass()
        chance = cases * mass / mass.sum()
        if isinstance(data, ChoiceData):
            alts = data.sets.alts.codes[data.sets.rows]
            chance = np.maximum(
                chance, np.maximum.reduceat((cases / 10 / np.bincount(alts))[alts], data.sets.starts[:-1])
            )
        chance = np.minimum(chance, 1)
        kept = np.random.default_rng(0).random(data.nobs) < chance
        weights = mass / np.where(kept, chance, 1)
        return replace(self, data=self.with_rows(lambda table: table[kept[data.case_of_row]], weights))
