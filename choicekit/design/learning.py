"""Settling a formula's variables on the estimation data: which are categories, with what levels and scales."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Literal

import pandas as pd

from choicekit.data.cases import Cases
from choicekit.data.labels import check_spelling, is_text, used_only
from choicekit.data.names import find_column, matches, text
from choicekit.data.numbers import read_numbers
from choicekit.data.roles import LABEL_CASE_REMEDY
from choicekit.data.source import Source
from choicekit.design.expression import Expression
from choicekit.design.transforms import Learnt
from choicekit.design.variables import Variables
from choicekit.errors import ChoiceKitError, listing, unknown, warn

MAX_LEVELS = 1000
_MOST_COMPARED_LEVELS = 100
"""A compared column with more values than this holds ids, which a saved model must not."""


def survey(codes: Sequence[str], data: Source) -> Variables:
    """Settle which variables are categories. Their levels wait for `learn`, after incomplete cases are gone."""
    expressions = {code: Expression.of(code) for code in codes}
    for name in chain.from_iterable(expression.columns for expression in expressions.values()):
        if find_column(data.table, name) == data.roles.outcome:
            raise ChoiceKitError(f"'{name}' is what the model explains, so it cannot also be a variable in it.")
    levels: dict[str, list[str]] = {code: [] for code, each in expressions.items() if _is_category(each, data)}
    return Variables(tuple(expressions), levels, outside=data.roles.outside)


def _kind_of(part: Cases, name: str) -> Literal["number", "number as text", "number as object", "category"]:
    column = part.column(name)
    if not is_text(column):
        return "category" if column.dtype == "category" else "number"
    if not read_numbers(column).mostly_numeric():
        return "category"
    return "number as text" if pd.api.types.is_string_dtype(column) else "number as object"


def _is_category(expression: Expression, data: Source) -> bool:
    name = expression.bare_column
    if expression.is_declared_category or name is None:
        return expression.is_declared_category
    kinds = set(data.parts.collect(partial(_kind_of, name=name)))
    if kinds <= {"number", "category"} or name == data.roles.alt:
        return kinds != {"number"}
    data.parts.collect(lambda part: part.numbers(name).size)  # A stray word is refused before any warning.
    if "number as text" in kinds:
        warn(f"Column '{name}' holds numbers as text, and is used as numbers. For a category, write C({name}).")
    return False


def learn(variables: Variables, data: Source) -> Variables:
    """Freeze levels and scales on these data."""
    states: dict[str, Learnt] = {}
    for expression in variables.expressions.values():
        for key, state in expression.learn(data, states):
            states[key] = state
    compared_levels = _compared_levels(variables, data)
    levels = {code: _levels(variables.expressions[code], data, states) for code in variables.levels}
    return replace(variables, levels=levels, states=states, compared_levels=compared_levels)


def _labels_in(part: Cases, name: str) -> list[str]:
    return [text(label) for label in part.coded(name).labels]


def _compared_levels(variables: Variables, data: Source) -> dict[str, list[str]]:
    ids, found = (data.roles.alt, data.roles.panel, *data.roles.case), {}
    for name, wanted in variables.comparisons:
        seen = list(dict.fromkeys(chain.from_iterable(data.parts.collect(partial(_labels_in, name=name)))))
        if not matches(wanted, seen):
            raise unknown(f"value in column '{name}' called", wanted, seen[:1000])
        if len(seen) <= _MOST_COMPARED_LEVELS and find_column(data.table, name) not in ids:
            found[name] = seen
    return found


def _levels(expression: Expression, data: Source, states: dict[str, Learnt]) -> list[str]:
    def found_in(part: Cases) -> pd.Index:
        return used_only(expression.coded(part, states, part.product_rows), part.product_rows).labels

    first, *others = data.parts.collect(found_in)
    labels = first.append(others).unique() if others else first
    if len(labels) > MAX_LEVELS or len(labels) >= max(data.nobs, 50):
        raise ChoiceKitError(
            f"'{expression.label}' is a category with {len(labels):,} levels, and each would need a parameter. "
            f"The limit is {MAX_LEVELS:,}, and fewer than there are cases. If it is an id, take it out of the "
            "formula; otherwise group its levels."
        )
    if expression.given_levels is not None:
        return [text(level) for level in expression.given_levels]
    name = expression.bare_column
    column = None if name is None else data.table[find_column(data.table, name)]
    if column is not None and data.roles.label_case == "raise":
        if data.roles.alt is not None:
            check_spelling(name, labels, LABEL_CASE_REMEDY)
        elif is_text(column):
            check_spelling(name, labels, "Spell each one way, or make the column categorical.")
    if len(labels) < 2:
        raise ChoiceKitError(f"'{expression.label}' is {listing(labels)} in every row. Take it out of the formula.")
    if others:  # Each part's levels are in order, but their union is not.
        order = getattr(getattr(column, "dtype", None), "categories", labels[:0])
        labels = order[order.isin(labels)] if labels.isin(order).all() else labels.sort_values()
    return [text(level) for level in labels]
