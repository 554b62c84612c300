"""What models need from local data, whether there is one row per alternative or one row per observation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self, cast

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.data.labels import Coded, stable_hashes
from choicekit.data.names import PRIVATE, positions
from choicekit.data.outcomes import Outcome, Slots
from choicekit.data.parts import Parts
from choicekit.data.roles import HistoryColumn, Origin, Roles
from choicekit.data.table import Table
from choicekit.errors import ChoiceKitError, and_more

ONE_GROUP_REMEDY = "It must have one value for a whole case. If case ids repeat, name both columns: case=[...]."


class Cells(NamedTuple):
    """The alternatives on offer, one case after another."""

    places: Array
    """Positions among all the cells, which is the order of predictions."""
    cases: Array
    alternatives: Array
    rows: Array
    """The table row that holds each one's values."""


class Shelf(Protocol):
    """What data can do if each alternative of a case has a row of its own."""

    def rows_of(self, alternative: Label) -> Array:
        """A mask of one alternative's rows; all false if the data lack it."""

    def without_outcome(self) -> Self: ...

    def history_column(self, name: str, settings: HistoryColumn, earlier: "Cases | None") -> Array:
        """Loyalty or the last choice by row, going on from earlier data. No choice is one of the outside option."""

    def without_alternatives(self, labels: Sequence[Label]) -> "Cases": ...

    def with_copy(self, label: Label, like: Label) -> "Cases":
        """With a new alternative's rows at the end, copied from those of another."""

    def offering_outside(self, label: Label, market_size: Label = None) -> "Cases":
        """With a row for the outside option in every case."""

    def undeclared_outside(self, attributes: Mapping[str, bool], ignored: Sequence[Label]) -> Label:
        """An alternative that has none of some attributes and so looks like "bought nothing", or None."""

    def previous_choices(self, order: Label) -> Array | None:
        """For each case, the position of what its panel member chose last time, or -1; None if that is not known."""


class Cases(Table, ABC):
    """A table whose rows belong to cases, each of which is one choice occasion."""

    roles: Roles
    origin: Origin
    nobs: int
    outcome: Outcome | None
    case_weight: Array | None
    members: Coded | None
    """Each case's panel member."""
    _alternatives: list[Label]

    @property
    def alternatives(self) -> list[Label]:
        return list(self._alternatives)

    # How the rows make up cases.

    @property
    @abstractmethod
    def case_of_row(self) -> Array: ...

    @property
    @abstractmethod
    def case_rows(self) -> Array:
        """For each case, a row that has its own values, such as the chooser's income."""

    @property
    @abstractmethod
    def case_labels(self) -> pd.Index: ...

    @property
    @abstractmethod
    def set_sizes(self) -> Array:
        """How many alternatives each case offers."""

    @property
    @abstractmethod
    def cell_count(self) -> int: ...

    @abstractmethod
    def cells(self) -> Cells: ...

    @abstractmethod
    def slots(self, cases: Array, order: Array, is_aligned: bool) -> Slots:
        """Lay out some cases. If `is_aligned`, each alternative has a slot of its own, in the given order."""

    @abstractmethod
    def labelled(self, by_cell: Array) -> pd.Series | pd.DataFrame:
        """Probabilities for every cell, as the user gets them."""

    @abstractmethod
    def describe_row(self, row: int) -> str:
        """A row as an error message names it."""

    @abstractmethod
    def rebuilt(self, table: pd.DataFrame, roles: Roles | None = None) -> Self:
        """Another table, with these roles or others."""

    @property
    def shelf(self) -> Shelf | None:
        return None

    @property
    def offered_rows(self) -> Array | None:
        """A mask of the rows that are on offer; None for all rows."""
        return None

    @property
    def product_rows(self) -> Array | None:
        """A mask of the rows whose attributes count: those on offer, less the outside option's. None for all rows."""
        return None

    def where_cases_are_described(self, rows: Array) -> Array:
        """Those of some rows that must hold their case's own values."""
        return rows

    def differs_within_case(self, values: Array) -> Array:
        """A mask of the products' rows whose value is not that of their case's first."""
        return np.zeros(len(values), bool)

    def gap_advice(self, rows: Array) -> str:
        """What else missing values in these rows may mean."""
        return ""

    # Values by case.

    def of_products(self, by_row: Array) -> Array:
        return by_row if self.product_rows is None else by_row[self.product_rows]

    def varies_within_cases(self, name: Label) -> bool:
        """Whether a column tells the products of any case apart. A missing value does not."""
        # Numbers are compared as they are, since coding a million different ones takes a sort.
        is_number = self.column(name).dtype.kind in "biuf"
        values = self.numbers(name) if is_number else self.coded(name).codes
        differs = self.differs_within_case(values)
        is_known = ~np.isnan(values) if is_number else values >= 0
        return bool(
            (differs if is_known.all() else differs & is_known & is_known[self.case_rows][self.case_of_row]).any()
        )

    def check_by_case(self, values: Array, what: str, remedy: str) -> None:
        """Refuse values by row that vary within a case."""
        differs = self.differs_within_case(values)
        if differs.any():
            case = self.case_labels[[self.case_of_row[differs.argmax()]]].tolist()[0]
            raise ChoiceKitError(f"{what} varies within case {case}. {remedy}")

    def by_case(self, values: Array, what: str, remedy: str) -> Array:
        self.check_by_case(values, what, remedy)
        return values[self.case_rows]

    def check_by_member(self, by_case: Array, what: str, remedy: str) -> None:
        """Refuse values by case that vary within a panel member."""
        if self.members is None:
            return
        codes, labels = self.members
        example = np.empty(len(labels), by_case.dtype)
        example[codes] = by_case
        differs = example[codes] != by_case
        if differs.any():
            raise ChoiceKitError(f"{what} varies within panel member {labels[codes[differs.argmax()]]}. {remedy}")

    def groups(self, name: Label, role: str) -> Coded:
        """A label for each case, from a column that must be complete and constant within cases."""
        codes, labels = self.coded(name)
        if name in self.roles.case:
            return Coded(codes[self.case_rows], labels)
        what = f"The {role} column '{name}'"
        is_missing = self.where_cases_are_described(codes < 0)
        self.refuse_rows(is_missing, f"{what} has a missing value", "Fill it in or remove the case.")
        used, codes = np.unique(self.by_case(codes, what, ONE_GROUP_REMEDY), return_inverse=True)
        return Coded(codes, labels[used])

    def case_mass(self) -> Array:
        """How much each case counts for: its sampling weight times the units sold in it."""
        mass = np.ones(self.nobs) if self.case_weight is None else self.case_weight
        return mass if self.outcome is None or self.outcome.units is None else mass * self.outcome.units

    def person_keys(self, by_member: bool) -> Array:
        """For each case, a hash of its panel member's id or of its own."""
        if by_member and self.members is not None:
            return stable_hashes(self.members.labels)[self.members.codes]
        return stable_hashes(self.case_labels)

    def match_labels(self, labels: Sequence[Label], known: Sequence[Label]) -> list[int]:
        """Where each label stands among the known ones, or -1. Letter case counts only under label_case="keep"."""
        return positions(labels, known, loose=self.roles.label_case != "keep")

    def refuse_rows(self, bad: Array, problem: str, remedy: str, offered_only: bool = True) -> None:
        """Raise an error that names the first bad row, if there is one."""
        if offered_only and self.offered_rows is not None:
            bad = bad & self.offered_rows
        if bad.any():
            row = self.describe_row(int(bad.argmax()))
            raise ChoiceKitError(f"{problem} in {row}{and_more(int(bad.sum()) - 1, 'row')}. {remedy}")

    def amounts(self, name: Label, role: str, describes_case: bool) -> Array:
        """A column of weights or counts."""
        values = self.numbers(name).astype(float)
        is_missing = ~np.isfinite(values)
        if describes_case:
            is_missing = self.where_cases_are_described(is_missing)
        what = f"The {role} column '{name}'"
        self.refuse_rows(is_missing, f"{what} has a missing or infinite value", "Fill it in or remove the case.")
        self.refuse_rows(values < 0, f"{what} has a negative value", f"A {role} must be zero or more.")
        return values

    def _read_panel_and_weight(self) -> None:
        panel, weight = self.roles.panel, self.roles.weight
        self.members = None if panel is None else self.groups(panel, "panel")
        self.case_weight = None
        if weight is not None:
            by_row = self.amounts(weight, "weight", describes_case=True)
            remedy = "Give every row of a case the same weight. For units sold, use count= instead."
            self.case_weight = self.by_case(by_row, f"The weight column '{weight}'", remedy)

    # Some of the cases.

    def subset(self, cases: Array) -> Self:
        """The cases that a mask keeps."""
        return self.rebuilt(self.table[cases[self.case_of_row]])

    @abstractmethod
    def with_mass(self, mass: Array) -> Self:
        """The same cases with these weights and no outcome, so that their rows may be edited freely."""

    # As a `Source`, local data are one part.

    is_local = True

    @property
    def parts(self) -> Parts["Cases"]:
        return Parts([self])

    def local(self, purpose: str) -> Self:
        return self

    def without(self, find: Callable[["Cases"], Array | None]) -> Self:
        cases = find(self)
        return self if cases is None else self.subset(~cases)

    def mapped(self, function: Callable[["Cases"], "Cases"]) -> Self:
        return cast(Self, function(self))

    def by_row(self, functions: Parts[Callable[["Cases"], pd.Series | pd.DataFrame]]) -> Frame:
        return functions.first(lambda function: function(self))

    def with_roles(self, roles: Roles) -> Self:
        return self.rebuilt(self.table, roles)

    def require_choices(self) -> None:
        if self.outcome is None:
            raise ChoiceKitError(
                "These data do not say what was chosen, so they serve only for prediction. "
                "Name the column with choice=, or with count= for units sold."
            )


MASS_COLUMN = f"{PRIVATE}case weight"
