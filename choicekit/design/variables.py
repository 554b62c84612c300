"""The variables of a formula with their frozen levels and scales, and the checks on their values."""

import difflib
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import LABEL_CASE_REMEDY
from choicekit.data.labels import check_spelling, is_text, used_only
from choicekit.data.names import find, fold, matches, text
from choicekit.data.numbers import read_numbers
from choicekit.design.expression import Expression
from choicekit.design.transforms import Learnt
from choicekit.errors import ChoiceKitError, listing, unknown, warn

MAX_LEVELS = 1000
_MOST_COMPARED_LEVELS = 100
"""A compared column with more values than this holds ids, which a saved model must not."""


@dataclass(frozen=True)
class Variables:
    """Everything that turns a table into numbers, the same way on any data."""

    expressions: dict[str, Expression]
    levels: dict[str, list[str]]
    states: dict[str, Learnt]
    outside: Any = None
    compared_levels: dict[str, list[str]] = field(default_factory=dict)
    """The values that were seen in each column that is compared with a text, as in ``I(size == "Large")``."""
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def survey(cls, codes: list[str], data: Cases) -> Self:
        """Settle which variables are categories. Their levels wait for `learn`, after incomplete cases are gone."""
        expressions = {code: Expression(code) for code in codes}
        for expression in expressions.values():
            for name in expression.columns:
                if data.column_name(name) in (data.choice, data.count):
                    raise ChoiceKitError(f"'{name}' is what the model explains, so it cannot also be a variable in it.")
        levels: dict[str, list[str]] = {}
        for code, expression in expressions.items():
            bare = expression.bare_column
            if expression.is_declared_category or (bare is not None and _is_category(data, bare)):
                levels[code] = []
        return cls(expressions, levels, {}, data.outside)

    def learn(self, data: Cases) -> Self:
        """Freeze levels and scales on these data."""
        states: dict[str, Learnt] = {}
        for expression in self.expressions.values():
            for key, state in expression.learn(data, states):
                states[key] = state
        compared_levels = {}
        for name, wanted in self._comparisons():
            seen = list(dict.fromkeys(chain.from_iterable(data.parts.collect(partial(_labels_in, name=name)))))
            if not matches(wanted, seen):
                raise unknown(f"value in column '{name}' called", wanted, seen[:1000])
            if len(seen) <= _MOST_COMPARED_LEVELS and data.column_name(name) not in (data.alt, data.panel, *data.case):
                compared_levels[name] = seen
        levels = {code: self._learn_levels(self.expressions[code], data, states) for code in self.levels}
        return type(self)(self.expressions, levels, states, self.outside, compared_levels)

    def _comparisons(self) -> list[tuple[str, str]]:
        return [pair for expression in self.expressions.values() for pair in expression.compared]

    def is_compared(self, name: str) -> bool:
        return name in dict(self._comparisons())

    def refuse_misspellings(self, data: Cases) -> None:
        """A new value that is nearly the one that the formula compares with would silently count as another."""
        for name, wanted in self._comparisons():
            if name not in self.compared_levels:
                continue
            labels = used_only(data.coded(name), data.product_rows()).labels.tolist()
            places = data.match_labels(labels, self.compared_levels[name])
            unseen = {fold(label): label for label, place in zip(labels, places, strict=True) if place < 0}
            if near := difflib.get_close_matches(fold(wanted), unseen, n=1, cutoff=0.75):
                raise unknown(f"level of '{name}' called", unseen[near[0]], self.compared_levels[name])

    def _learn_levels(self, expression: Expression, data: Cases, states: dict[str, Learnt]) -> list[str]:
        def found_in(part: Cases) -> pd.Index:
            rows = part.product_rows()
            return used_only(expression.coded(part, states, rows), rows).labels

        found = data.parts.collect(found_in)
        labels = found[0] if len(found) == 1 else found[0].append(found[1:]).unique()
        if len(labels) > MAX_LEVELS or len(labels) >= max(data.nobs, 50):
            raise ChoiceKitError(
                f"'{expression.label}' is a category with {len(labels):,} levels, and each would need a parameter. "
                f"The limit is {MAX_LEVELS:,}, and fewer than there are cases. If it is an id, take it out of the "
                "formula; otherwise group its levels."
            )
        if expression.given_levels is not None:
            return [text(level) for level in expression.given_levels]
        name = expression.bare_column
        if name is not None and data.label_case == "raise":
            if data.alt is not None:
                check_spelling(name, labels, LABEL_CASE_REMEDY)
            elif is_text(data.column(name)):
                check_spelling(name, labels, "Spell each one way, or make the column categorical.")
        if len(labels) < 2:
            raise ChoiceKitError(f"'{expression.label}' is {listing(labels)} in every row. Take it out of the formula.")
        if len(found) > 1:
            order = getattr(data.column(name).dtype, "categories", labels[:0]) if name is not None else labels[:0]
            labels = order[order.isin(labels)] if labels.isin(order).all() else labels.sort_values()
        return [text(level) for level in labels]

    def columns(self) -> dict[str, bool]:
        """The columns that are read, and for each whether it is read as numbers."""
        numeric: dict[str, bool] = {}
        for code, expression in self.expressions.items():
            as_labels = [expression.bare_column] if code in self.levels else []
            for name in expression.columns:
                numeric[name] = numeric.get(name, False) or name not in [*as_labels, *dict(expression.compared)]
        return numeric

    def name_of(self, column: Any) -> str:
        """A column as the formula spells it."""
        return find(column, list(self.columns()), "variable in the model called")

    def is_numeric(self, column: Any) -> bool:
        return self.columns()[self.name_of(column)]

    def missing_rows(self, data: Cases) -> dict[str, Array]:
        """For each column with missing values where they matter, a mask of those rows."""
        rows, found = data.product_rows(), {}
        for name, numeric in self.columns().items():
            if numeric and data.is_finite(name):
                continue
            missing = np.isnan(data.numbers(name)) if numeric else data.coded(name).codes < 0
            if (missing := missing if rows is None else missing & rows).any():
                found[name] = missing
        return found

    def evaluate(self, code: str, data: Cases) -> Array:
        """A variable by row: numbers, or for a category the position of its level."""
        expression, rows = self.expressions[code], data.product_rows()
        if self.aliases and matches(data.alt, expression.columns):
            # A launched product is, to the formula, the one that it is like.
            codes, labels = data.coded(data.alt)
            originals = np.array([self.aliases.get(text(each), each) for each in labels], object)
            data = data.with_values({data.alt: originals[codes]})
        if code not in self.levels:
            return expression.finite(data, self.states, rows)
        codes, labels = expression.coded(data, self.states, rows)
        known = np.array([*data.match_labels(labels.tolist(), self.levels[code]), -1])[codes]
        if (unseen := known < 0 if rows is None else (known < 0) & rows).any():
            data.refuse_rows(
                unseen,
                f"'{expression.label}' has the level '{labels[codes[unseen.argmax()]]}', which the model has not seen,",
                f"Its levels are {listing(self.levels[code])}. Use one of those, or fit again on data that have it.",
            )
        return known

    def width(self, code: str) -> int | None:
        """How many columns a polynomial or spline makes."""
        expression = self.expressions[code]
        state = self.states.get(expression.key(expression.tree), {})
        if "knots" in state:
            return len(state["knots"]) + state["degree"] - 2
        return len(state["shifts"]) if "shifts" in state else state.get("powers")


def _labels_in(part: Cases, name: str) -> list[str]:
    return [text(label) for label in part.coded(name).labels]


def _text_kind(part: Cases, name: str) -> str:
    column = part.column(name)
    if not is_text(column):
        return "category" if column.dtype == "category" else "number"
    return "number as text" if read_numbers(column).mostly_numeric() else "category"


def _is_category(data: Cases, name: str) -> bool:
    kinds = set(data.parts.collect(partial(_text_kind, name=name)))
    if "number as text" in kinds and name != data.alt:
        data.parts.collect(lambda part: part.numbers(name).size)
        if is_text(data.column(name)) and data.parts.first(
            lambda part: pd.api.types.is_string_dtype(part.column(name))
        ):
            warn(f"Column '{name}' holds numbers as text, and is used as numbers. For a category, write C({name}).")
        return False
    return kinds != {"number"}


def complete_cases(
    variables: Variables, data: Cases, missing: str, choices: bool = False
) -> tuple[Cases, Array | None]:
    """Refuse missing values, or drop their cases whole. The mask of rows that stay is None if all do.

    With `choices`, what was chosen must be there too.
    """

    def gaps(part: Cases) -> dict[str, Array]:
        return (part.missing_choices() if choices else {}) | variables.missing_rows(part)

    def incomplete(part: Cases) -> Array | None:
        found = gaps(part)
        for name, rows in found.items() if missing == "raise" else ():
            remedy = "Fill it in, or pass missing='drop' to leave out whole cases (--missing drop on the command line)."
            if (label := part.alternative_with_only(rows)) is not None:
                remedy += f" If '{label}' means \"bought nothing\", declare it with outside={label!r} (--outside)."
            part.refuse_rows(rows, f"Column '{name}' has a missing value", remedy)
        cases = np.zeros(part.nobs, bool)
        for rows in found.values():
            cases[part.case_of_row[rows]] = True
        return cases if found else None

    counts = data.parts.collect(lambda part: 0 if (cases := incomplete(part)) is None else int(cases.sum()))
    if not sum(counts):
        return data, None
    if sum(counts) == data.nobs:
        lacking = data.parts.first(lambda part: list(gaps(part)))
        raise ChoiceKitError(
            f"Every case has a missing value in {listing(lacking)}, so none is left. Fill them in or use other "
            "variables."
        )
    return data.without(incomplete)
