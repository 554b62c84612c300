"""What is on offer in a market's cases, as the blocks that a kernel takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases, Shelf
from choicekit.data.names import matches
from choicekit.data.outcomes import Slots
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut
from choicekit.design.support import ColumnSupport, Support
from choicekit.errors import ChoiceKitError
from choicekit.estimation.blocks import Shard
from choicekit.market.accounts import Accounts
from choicekit.results.specification import Specification


class Offered(NamedTuple):
    block: Block
    cut: Cut
    slots: Slots


class _Built(NamedTuple):
    builder: BlockBuilder
    blocks: Shard[Offered]


@dataclass(frozen=True)
class Offers:
    specification: Specification
    support: Support
    """The values that the model was fitted on."""
    origin: Cases
    """The cases before any scenario changed them."""
    cases: Cases
    accounts: Accounts
    launches: Mapping[Label, Label] = field(default_factory=dict)
    """Each added product, and the one that it is like."""
    _edited: tuple[_Built, Label] | None = None
    """Blocks that differ from these in one column only, which spares building the rest again."""

    def _build(self, is_relative: bool) -> _Built:
        layout = self.specification.layout.for_prediction()
        builder = BlockBuilder(self.specification.design, self.cases, layout, is_relative=is_relative)

        def build(cut: Cut) -> Offered:
            slots = builder.slots(cut)
            return Offered(builder.build(cut, slots), cut, slots)

        return _Built(builder, Shard(builder.cuts).map(build))

    @cached_property
    def _built(self) -> _Built:
        if self._edited is None:
            return self._build(is_relative=True)
        before, column = self._edited
        builder = before.builder.with_changed(self.cases, column)
        return _Built(builder, before.blocks.map(lambda old: old._replace(block=builder.refill(*old, column))))

    @property
    def blocks(self) -> Shard[Offered]:
        return self._built.blocks

    def absolute_blocks(self) -> Shard[Offered]:
        """With utilities that keep their level, which a surplus needs."""
        return self._build(is_relative=False).blocks

    # What is on offer.

    @property
    def products(self) -> list[Label]:
        """The alternatives that have attributes: all but the outside option."""
        outside, labels = self.specification.design.variables.outside, self.cases.alternatives
        place = -1 if outside is None else self.cases.match_labels([outside], labels)[0]
        return [label for at, label in enumerate(labels) if at != place]

    @property
    def outside(self) -> Label:
        """The outside option's label, if it is on offer."""
        return None if len(self.products) == len(self.cases.alternatives) else self.cases.roles.outside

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
        """The same for a scenario, which may also change the market's costs and owners."""
        own = [column for column in (self.accounts.cost, self.accounts.owner) if column is not None]
        return next(iter(matches(name, own)), None) or self.column(name)

    def is_read(self, column: Label) -> bool:
        return bool(matches(column, self.specification.design.variables.columns))

    def is_numeric(self, column: Label) -> bool:
        return (
            self.specification.design.variables.is_numeric(column)
            if self.is_read(column)
            else column == self.accounts.cost
        )

    def support_of(self, column: Label) -> ColumnSupport:
        return self.support[self.specification.design.variables.name_of(column)]

    def describes_chooser(self, column: Label) -> bool:
        """Whether a column belongs to whole cases, so that it cannot change for one alternative alone."""
        design = self.specification.design
        if not self.is_read(column):
            return False
        if design.describes_chooser(column):
            return True
        if design.is_in_set_terms(column) or design.main_effects(column, design.generic + design.specific):
            return False
        return len(self.origin.coded(column).labels) > 1 and not self.origin.varies_within_cases(column)

    # Other offers.

    def with_column(self, column: Label, values: object, hold_thresholds: bool = False) -> Self:
        """With `hold_thresholds`, a term such as ``I(price >= 99)`` stays as it is, so that a slope can be taken."""
        cases = self.cases.nudged(column, values) if hold_thresholds else self.cases.with_values({column: values})
        return replace(self, cases=cases, _edited=(self._built, column))

    def with_cases(self, cases: Cases) -> Self:
        return replace(self, cases=cases, _edited=None)

    def without(self, labels: Sequence[Label]) -> Self:
        return self.with_cases(self.require_shelf("remove").without_alternatives(labels))

    def with_launch(self, label: Label, like: Label, nest: str | None) -> Self:
        offers = self.with_cases(self.require_shelf("add").with_copy(label, like))
        specification = self.specification.with_launch(label, like, nest)
        return replace(offers, specification=specification, launches={**self.launches, label: like})

    def sampled(self, wanted: int) -> Self:
        """About this many cases, weighted to stand for all. It favours heavy cases and rare alternatives."""
        mass, cells = self.cases.case_mass(), self.cases.cells()
        chance = wanted * mass / mass.sum()
        np.maximum.at(chance, cells.cases, (wanted / 10 / np.bincount(cells.alternatives))[cells.alternatives])
        chance = np.minimum(chance, 1)
        is_kept = np.random.default_rng(0).random(self.cases.nobs) < chance
        return self.with_cases(self.cases.with_mass(mass / chance).subset(is_kept))
