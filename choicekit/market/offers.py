"""What is on offer in a market's cases, as the blocks that a kernel takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import MASS_COLUMN, Cases, Shelf
from choicekit.data.names import is_private, matches, positions
from choicekit.data.outcomes import Slots
from choicekit.design.block import Block
from choicekit.design.building import APPEAL, BlockBuilder
from choicekit.design.interpolation import interpolating
from choicekit.design.layout import Cut
from choicekit.design.support import ColumnSupport, Support
from choicekit.errors import ChoiceKitError
from choicekit.estimation.blocks import Shard
from choicekit.market import sampling
from choicekit.market.accounts import Accounts
from choicekit.market.drift import Drift
from choicekit.results.claims import Moves
from choicekit.results.people import find_members
from choicekit.results.specification import Specification

NUDGE = 1e-5
"""The step of a central difference, as a multiple of its direction."""


class Offered(NamedTuple):
    block: Block
    cut: Cut
    slots: Slots
    person: Array
    """(case,): each one's place among the known people. A block has only those, or only strangers with -1."""
    memo: list[Array]
    """Its probabilities at the estimate, once they are known, since most tables start from those."""


class Whole(NamedTuple):
    """What one part of a market cannot tell from its own cases."""

    alternatives: list[Label]
    chooser_columns: list[Label]
    """Those that are in interactions only, and belong to whole cases."""
    levels: dict[str, list[Label]]
    """Of each category that the formula compares with a level."""


@dataclass(frozen=True)
class Offers:
    specification: Specification
    support: Support
    """The values that the model was fitted on."""
    origin: Cases
    """The cases before any scenario changed them."""
    cases: Cases
    accounts: Accounts
    people: pd.Index | None = None
    """The panel members whose own tastes are known."""
    launches: Mapping[Label, Label] = field(default_factory=dict)
    """Each added product, and the one that it is like."""
    drifts: tuple[Drift, ...] = ()
    is_lineup: bool = False
    """Whether the cases are people who all face the same products."""
    whole: Whole | None = None
    """None where these cases are the whole market."""
    _paths: int | None = None
    """Those of the kernel that takes the blocks, if it is not the model's own."""
    _edited: "tuple[Offers, Label] | None" = None
    """Offers that differ from these in one column only, which spares building the rest again."""

    # Blocks.

    @cached_property
    def person(self) -> Array:
        """(case,): each one's place among the known people, or -1."""
        if self._edited is not None:
            return self._edited[0].person
        return np.full(self.cases.nobs, -1) if self.people is None else find_members(self.cases, self.people)

    @cached_property
    def _builder(self) -> BlockBuilder:
        if self._edited is not None:
            before, column = self._edited
            return before._builder.with_changed(self.cases, column) if self._is_in_blocks(column) else before._builder
        layout = self.specification.layout.for_prediction()
        width = max(layout.extra_width, 2 * (self._paths or self.specification.kernel.paths))
        # Utilities keep their level, which a surplus needs, and so does a move in one slot alone.
        return BlockBuilder(
            self.specification.design, self.cases, replace(layout, extra_width=width), is_relative=False
        )

    def _build(self, cut: Cut) -> Offered:
        slots = self._builder.slots(cut)
        return Offered(self._builder.build(cut, slots), cut, slots, self.person[cut.cases], memo=[])

    @cached_property
    def blocks(self) -> Shard[Offered]:
        builder, is_known = self._builder, self.person >= 0
        if self._edited is None:
            apart = [
                cut._replace(cases=cut.cases[is_known[cut.cases] == side]) for cut in builder.cuts for side in (0, 1)
            ]
            return Shard([cut for cut in apart if len(cut.cases)]).map(self._build)
        before, column = self._edited
        if not self._is_in_blocks(column):
            return before.blocks
        return before.blocks.map(
            lambda old: old._replace(block=builder.refill(old.block, old.cut, old.slots, column), memo=[])
        )

    def check(self) -> None:
        """Refuse now what the model cannot take. A case with the fewest alternatives shows what the rest does not."""
        self._build(self._builder.cuts[0]._replace(cases=self.cases.set_sizes.argmin(axis=0, keepdims=True)))

    def tangents(self, column: Label, direction: Array) -> Callable[[Offered], Block]:
        """For a block, the derivatives of its variables as each row of a column moves by its own `direction`."""
        values = self.cases.numbers(column)
        below, above = (self.with_column(column, values + side * direction, True)._builder for side in (-NUDGE, NUDGE))
        return lambda offered: above.rise_from(below, offered.block, offered.slots, column, 2 * NUDGE)

    def slot_of_row(self) -> Array:
        """Each row's slot in its block, or -1."""
        slots = np.full(len(self.cases.table) + 1, -1)
        for offered in self.blocks.items:
            slots[offered.block.cells] = np.arange(offered.block.shape[0])[:, None]
        return slots[:-1]

    # What is on offer.

    @property
    def alternatives(self) -> list[Label]:
        """Those of the whole market, of which these cases may lack some."""
        return self.cases.alternatives if self.whole is None else self.whole.alternatives

    def places(self, offered: Offered) -> Array:
        """Where each of a block's slots stands among the `alternatives`."""
        return offered.slots.alternatives if self.whole is None else self._places[offered.slots.alternatives]

    @cached_property
    def _places(self) -> Array:
        return np.array(positions(self.cases.alternatives, self.alternatives))

    @property
    def products(self) -> list[Label]:
        """The alternatives that have attributes: all but the outside option."""
        outside, labels = self.specification.design.variables.outside, self.alternatives
        place = -1 if outside is None else self.cases.match_labels([outside], labels)[0]
        return [label for at, label in enumerate(labels) if at != place]

    @property
    def outside(self) -> Label:
        """The outside option's label, if it is on offer."""
        return None if len(self.products) == len(self.alternatives) else self.cases.roles.outside

    def require_shelf(self, purpose: str) -> Shelf:
        if self.cases.shelf is None:
            raise ChoiceKitError(f"{purpose} needs a model of long choice data; a regression's outcomes are fixed.")
        return self.cases.shelf

    def rows_of(self, alternative: Label) -> Array:
        return self.require_shelf("A change for one alternative").rows_of(alternative)

    def siblings_of(self, product: Label) -> list[Label]:
        """The other products that its owner sells, if the market has owners."""
        if self.accounts.owner is None:
            return []
        owners = self.cases.coded(self.accounts.owner).codes
        is_owned = np.isin(owners, owners[self.rows_of(product)])
        return [label for label in self.products if label != product and is_owned[self.rows_of(label)].any()]

    # Columns.

    def column(self, name: Label) -> Label:
        """The data's name for a column that the model reads. Changing any other would silently do nothing."""
        column = self.cases.column_name(self.specification.design.variables.name_of(name))
        if column == self.cases.roles.alt:
            raise ChoiceKitError(f"'{column}' names the alternatives. To change those, use add or remove.")
        return column

    def editable(self, name: Label) -> Label:
        """The same for a scenario, which may also change the market's costs and owners, and a product's nests."""
        own = [column for column in (self.accounts.cost, self.accounts.owner) if column is not None]
        own += [column for column in self.specification.nest_columns if column != self.cases.roles.alt]
        return next(iter(matches(name, own)), None) or self.column(name)

    def is_read(self, column: Label) -> bool:
        return bool(matches(column, self.specification.design.variables.columns))

    def _is_in_blocks(self, column: Label) -> bool:
        return column == APPEAL if is_private(column) else self.is_read(column)

    @property
    def unobserved(self) -> list[Label]:
        """The columns that hold what the model has inferred about each row."""
        return [name for name in (APPEAL, *self.specification.design.controls) if name in self.cases.table]

    def is_numeric(self, column: Label) -> bool:
        return (
            self.specification.design.variables.is_numeric(column)
            if self.is_read(column)
            else column == self.accounts.cost
        )

    def support_of(self, column: Label) -> ColumnSupport:
        return self.support[self.specification.design.variables.name_of(column)]

    def levels_of(self, column: str) -> list[Label]:
        """Those that a compared category had before any scenario."""
        return self.origin.coded(column).labels.tolist() if self.whole is None else self.whole.levels[column]

    def is_in_interactions_only(self, column: Label) -> bool:
        """The formula then leaves open whether a column describes the chooser or the alternatives."""
        design = self.specification.design
        if design.describes_chooser(column) or design.is_in_set_terms(column):
            return False
        return not design.main_effects(column, design.generic + design.specific)

    def describes_chooser(self, column: Label) -> bool:
        """Whether a column belongs to whole cases, so that it cannot change for one alternative alone."""
        if not self.is_read(column):
            return False
        if not self.is_in_interactions_only(column):
            return self.specification.design.describes_chooser(column)
        if self.whole is not None:
            return column in self.whole.chooser_columns
        return len(self.origin.coded(column).labels) > 1 and not self.origin.varies_within_cases(column)

    # Other offers.

    def with_column(self, column: Label, values: object, hold_thresholds: bool = False) -> Self:
        """With `hold_thresholds`, a term such as ``I(price >= 99)`` stays as it is, so that a slope can be taken."""
        cases = self.cases.nudged(column, values) if hold_thresholds else self.cases.with_values({column: values})
        return replace(self, cases=cases, _edited=(self, column))

    def placed(self) -> Self:
        """With each product in the nests that its rows name, if the model's nests came from columns."""
        specification = self.specification
        if not specification.nest_columns:
            return self
        for label in self.products:
            if not matches(label, specification.design.labels) and not specification.design.has_weights_by_alternative:
                specification = specification.with_launch(label, label, None)
        return replace(self, specification=specification.placed(self.cases), _edited=None)

    def interpolating(self, column: Label) -> Self:
        """With a price that was fitted as levels read as a number, if its levels are numbers."""
        design = self.specification.design
        variables = interpolating(design.variables, column)
        if variables is design.variables or matches(column, self.specification.sample.origin.coded):
            return self
        knots = variables.knots(column)
        support = self.support | {column: ColumnSupport(knots[0], knots[-1], knots.mean(), 0, False, {})}
        specification = replace(self.specification, design=replace(design, variables=variables))
        cases = self.cases.with_values({self.cases.column_name(column): self.cases.numbers(column)})
        return replace(self.with_cases(cases), specification=specification, support=support)

    def with_cases(self, cases: Cases, paths: int | None = None) -> Self:
        return replace(self, cases=cases, _paths=paths or self._paths, _edited=None)

    def with_drift(self, column: Label, codes: Array, units: Array | float, moves: Moves) -> Self:
        """See `Drift`. A code of -1 does not move."""
        drift = Drift(column, max((each.number + 1 for each in self.drifts), default=0), moves)
        offers = self.with_column(drift.codes, np.maximum(codes, 0))
        offers = offers.with_column(drift.units, np.where(codes < 0, 0, units))
        return replace(offers, drifts=(*self.drifts, drift))

    def with_drift_scaled(self, column: Label, factors: Array) -> Self:
        """After rows of a column were multiplied, or with a factor of 0 were replaced."""
        offers = self
        for drift in self.drifts:
            if drift.column == column:
                offers = offers.with_column(drift.units, self.cases.numbers(drift.units) * factors)
        return offers

    def at_point(self, point: int) -> Self:
        """With the values that the drifting columns have there."""
        offers = self
        for drift in self.drifts if point else ():
            values = offers.cases.numbers(drift.column) + drift.rises(offers.cases, point)
            offers = offers.with_column(drift.column, values, hold_thresholds=True)
        return replace(offers, drifts=()) if self.drifts else self

    def without(self, labels: Sequence[Label]) -> Self:
        return self.with_cases(self.require_shelf("remove").without_alternatives(labels))

    def with_launch(self, label: Label, like: Label, nest: str | None) -> Self:
        offers = self.with_cases(self.require_shelf("add").with_copy(label, like))
        specification = self.specification.with_launch(label, like, nest)
        return replace(offers, specification=specification, launches={**self.launches, label: like})

    def merged(self) -> Self:
        """With one case for all that neither the model nor the accounts can tell apart."""
        cases, accounts = self.cases, self.accounts
        read = map(cases.column_name, self.specification.design.variables.columns)
        private = [name for name in cases.table if is_private(name) and name != MASS_COLUMN]
        columns = [name for name in dict.fromkeys([*read, accounts.cost, accounts.owner, *private]) if name is not None]
        fewer = sampling.merged(cases, columns, self.person)
        return self if fewer is cases else self.with_cases(fewer)
