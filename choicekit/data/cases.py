"""What models need from data, whether there is one row per alternative or one row per observation."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.labels import Coded, encode, stable_hashes
from choicekit.data.names import check_name, find, matches, positions
from choicekit.data.numbers import to_numbers
from choicekit.data.parts import Parts
from choicekit.errors import ChoiceKitError

ONE_GROUP_REMEDY = "Each case belongs to one only. If case ids repeat, name both columns: case=[...]."


class Cases(ABC):
    """A table whose rows belong to cases, each of which is one choice.

    The arrays `case_weight`, `case_units` and `members.codes` have an entry for each case.
    """

    table: pd.DataFrame
    _alternatives: list[Any]
    nobs: int
    case: Sequence[Any] = ()
    case_ids_are_positions = False
    is_local = True
    alt: Any = None
    choice: Any = None
    count: Any = None
    panel: Any = None
    weight: Any = None
    outside: Any = None
    rules_out_outside = False
    """Whether the user has said that every alternative is a product."""
    market_size: Any = None
    is_labelled = True
    """False if alternatives are known only by their place in the case."""
    choice_codes: Mapping[str, Any] = {}
    """From wide data: the label for each code of the choice column."""
    history: Mapping[str, Mapping[str, Any]] = {}
    """For each column that was made from earlier choices, the settings that it was made with."""
    label_case: str = "raise"
    remarks: tuple[str, ...] = ()
    filled: Mapping[str, list[Any]] = {}
    """From wide data: for each variable, the alternatives that had no column for it and were given 0."""
    case_weight: Array | None = None
    case_units: Array | None = None
    members: Coded | None = None
    before_nudge: "Cases | None" = None
    """When a column has been nudged to take a slope: the data as they were, from which thresholds are read."""
    _read: dict[tuple[str, Any], Any]

    @property
    def alternatives(self) -> list[Any]:
        return list(self._alternatives)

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

    @abstractmethod
    def describe_row(self, row: int) -> str:
        """A row as an error message names it."""

    @abstractmethod
    def by_case(self, values: Array, what: str, remedy: str) -> Array:
        """One value for each case, from values by row that must not vary within a case."""

    @abstractmethod
    def rebuilt(self, table: pd.DataFrame) -> Self:
        """The same roles on another table."""

    @abstractmethod
    def for_prediction(self, table: pd.DataFrame, weight: str) -> Self:
        """Another table with these roles, but no outcome and another weight column."""

    def offered_rows(self) -> Array | None:
        """A mask of the rows that are on offer; None for all rows."""
        return None

    def product_rows(self) -> Array | None:
        """A mask of the rows whose attributes count: those on offer, less the outside option's. None for all rows."""
        return None

    def where_cases_are_described(self, rows: Array) -> Array:
        """Those of some rows that must hold their case's own values."""
        return rows

    def alternative_with_only(self, rows: Array) -> Any:
        """The alternative whose rows on offer are exactly these, if there is one and no outside option."""
        return None

    def varies_within_cases(self, name: Any) -> bool:
        """Whether a column tells the products of any case apart."""
        return False

    def missing_choices(self) -> dict[str, Array]:
        """The rows whose outcome is missing, by column, where the model decides what becomes of them."""
        return {}

    def has_cases_without_choice(self) -> bool:
        return False

    def has_any_choice(self) -> bool:
        return self.has_choices

    def require_choices(self) -> None:
        if not self.has_choices:
            raise ChoiceKitError(
                "These data do not say what was chosen, so they serve only for prediction. "
                "Name the column with choice=, or with count= for units sold."
            )

    @property
    def has_choices(self) -> bool:
        return self.choice is not None or self.count is not None

    @property
    def parts(self) -> Parts[Self]:
        return Parts([self])

    def by_row(self, function: Callable[[Self], Any]) -> Any:
        """A result for every row, from a function that gives one for local data."""
        return function(self)

    def local(self, purpose: str) -> Self:
        """These data, for work that cannot run on partitions."""
        return self

    def role_column(self, role: str, name: Any) -> Any:
        """The column that is named for a role, if one is."""
        check_name(name, f"{role}= takes the name of a column")
        return None if name is None else self.column_name(name)

    def column_name(self, name: Any) -> Any:
        check_name(name, "A column is given by its name")
        if name not in list(self.table.columns) and name in getattr(self.table.index, "names", ()):
            raise ChoiceKitError(f"'{name}' is in the frame's index, not among its columns. Call reset_index() first.")
        return find(name, list(self.table.columns))

    def column(self, name: Any) -> pd.Series:
        return self.table[self.column_name(name)]

    def numbers(self, name: Any) -> Array:
        return self._cached("numbers", name, self._to_numbers)

    def _to_numbers(self, column: pd.Series) -> Array:
        return to_numbers(column)

    def is_finite(self, name: Any) -> bool:
        """Whether a number column has no missing or infinite value at all, which spares the checks by row."""
        with np.errstate(all="ignore"):
            return self._cached("finite", name, lambda _: bool(np.isfinite(self.numbers(name).sum())))

    def coded(self, name: Any) -> Coded:
        return self._cached("coded", name, encode)

    def match_labels(self, labels: Sequence[Any], known: Sequence[Any]) -> list[int]:
        """Where each label stands among the known ones, or -1. Letter case counts only under label_case="keep"."""
        return positions(labels, known, loose=self.label_case != "keep")

    def _cached(self, kind: str, name: Any, read: Any) -> Any:
        check_name(name, "A column is given by its name")
        if (kind, name) not in self._read:
            self._read[kind, name] = read(self.column(name))
        return self._read[kind, name]

    def with_values(self, columns: Mapping[Any, Any]) -> Self:
        """The same cases with other values in columns that have no role."""
        changed = copy.copy(self)
        changed.table = self.table.copy(deep=False)
        changed._read = {key: value for key, value in self._read.items() if not matches(key[1], columns)}
        if self.before_nudge is not None:
            changed.before_nudge = self.before_nudge.with_values(columns)
        for name, values in columns.items():
            changed.table[name] = values
        return changed

    def nudged(self, name: Any, values: Array) -> Self:
        """The same cases with a column changed a little, but on the same side of every threshold."""
        changed = self.with_values({name: values})
        changed.before_nudge = self
        return changed

    def subset(self, cases: Array) -> Self:
        """The cases that a mask keeps."""
        return self.rebuilt(self.table[cases[self.case_of_row]])

    def without(self, find: Callable[["Cases"], Array | None]) -> tuple[Self, Array | None]:
        """Less the cases that `find` masks in each part; and for local data, a mask of the rows that stay."""
        cases = find(self)
        return (self, None) if cases is None else (self.subset(~cases), ~cases[self.case_of_row])

    def case_mass(self) -> Array:
        """How much each case counts for: its sampling weight times the units sold in it."""
        mass = np.ones(self.nobs) if self.case_weight is None else self.case_weight
        return mass if self.case_units is None else mass * self.case_units

    def groups(self, name: Any, role: str) -> Coded:
        """A label for each case, from a column that must be complete and constant within cases."""
        codes, labels = self.coded(name)
        is_missing = self.where_cases_are_described(codes < 0)
        self.refuse_rows(
            is_missing, f"The {role} column '{name}' has a missing value", "Fill it in or remove the case."
        )
        used, codes = np.unique(
            self.by_case(codes, f"The {role} column '{name}'", ONE_GROUP_REMEDY), return_inverse=True
        )
        return Coded(codes, labels[used])

    def check_by_member(self, by_case: Array, what: str, remedy: str) -> None:
        """Refuse values by case that vary within a panel member."""
        if self.members is not None:
            codes, labels = self.members
            example = np.empty(len(labels), by_case.dtype)
            example[codes] = by_case
            if (varies := example[codes] != by_case).any():
                raise ChoiceKitError(f"{what} varies within panel member {labels[codes[varies.argmax()]]}. {remedy}")

    def person_keys(self, by_member: bool) -> Array:
        """For each case, a hash of its panel member's id or of its own."""
        if by_member and self.members is not None:
            return stable_hashes(self.members.labels)[self.members.codes]
        return stable_hashes(self.case_labels)

    def refuse_rows(self, bad: Array, problem: str, remedy: str, offered_only: bool = True) -> None:
        """Raise an error that names the first bad row, if there is one."""
        offered = self.offered_rows() if offered_only else None
        bad = bad if offered is None else bad & offered
        if bad.any():
            others = int(bad.sum()) - 1
            more = f" (and in {others:,} more row{'s' * (others > 1)})" if others else ""
            raise ChoiceKitError(f"{problem} in {self.describe_row(int(bad.argmax()))}{more}. {remedy}")

    def _amounts(self, name: Any, role: str) -> Array:
        values = self.numbers(name).astype(float)
        is_missing, is_negative = ~np.isfinite(values), values < 0
        if role == "weight":
            is_missing = self.where_cases_are_described(is_missing)
        problem = f"The {role} column '{name}' has a"
        self.refuse_rows(is_missing, f"{problem} missing or infinite value", "Fill it in or remove the case.")
        self.refuse_rows(is_negative, f"{problem} negative value", f"A {role} must be zero or more.")
        return values

    def _read_panel_and_weight(self) -> None:
        self.members = self.case_weight = None
        if self.panel is not None:
            self.members = self.groups(self.panel, "panel")
        if self.weight is not None:
            remedy = "Give every row of a case the same weight. For units sold, use count= instead."
            what = f"The weight column '{self.weight}'"
            self.case_weight = self.by_case(self._amounts(self.weight, "weight"), what, remedy)
