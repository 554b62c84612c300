"""Changing what is on offer. Each function gives the new demand, and the change in words."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data import history
from choicekit.data.names import check_name, find, find_each, matches
from choicekit.data.numbers import to_numbers
from choicekit.errors import ChoiceKitError, listing
from choicekit.market.accounts import check_accounts, number
from choicekit.market.demand import Demand
from choicekit.market.limits import refuse_impossible
from choicekit.market.offers import Offers

Operation: TypeAlias = Callable[[Array, Label], Array]
"""From some rows' values and the user's, their new values."""


class Step(NamedTuple):
    demand: Demand
    words: str
    notes: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    details: str = ""
    """What tells two steps apart that have the same words."""
    is_a_start: bool = False
    """Whether it makes a base case, and is no change to one."""


class _Edit(NamedTuple):
    rows: Array
    value: Label
    whose: str = ""


def _edits(offers: Offers, column: Label, values: Label) -> list[_Edit]:
    """From one value for all, or values by alternative."""
    cases = offers.cases
    if not isinstance(values, Mapping | pd.Series):
        # A wide table's alternatives that had no such column have no such attribute to change.
        lacking = [label for name in matches(column, cases.origin.filled) for label in cases.origin.filled[name]]
        rows = ~cases.column(cases.roles.alt).isin(lacking).to_numpy() if lacking else np.ones(len(cases.table), bool)
        return [_Edit(rows, values)]
    if offers.describes_chooser(column):
        raise ChoiceKitError(
            f"'{column}' describes the chooser, so it takes one value for everyone, not one by alternative."
        )
    by_product = {find(label, offers.products, "product"): value for label, value in values.items()}
    return [_Edit(offers.rows_of(label), value, f" of {label}") for label, value in by_product.items()]


def _replace(old: Array, new: Label) -> Label:
    return new


def _edited(demand: Demand, column: Label, edits: list[_Edit], operation: Operation) -> Demand:
    is_of_nests = bool(matches(column, demand.offers.specification.nest_columns))
    if is_of_nests and not matches(column, demand.cases.table.columns):
        demand = demand.with_column(column, np.full(len(demand.cases.table), None))
    offers, cases, is_numeric = demand.offers, demand.cases, demand.offers.is_numeric(column)
    values = cases.numbers(column).astype(float) if is_numeric else cases.column(column).to_numpy(object, copy=True)
    for edit in edits:
        check_name(edit.value, f"A level of '{column}' is given by its name")
        value = edit.value
        if is_numeric:
            value = number(_as_amount(offers, column, value) if operation is _replace else value, column)
        values[edit.rows] = operation(values[edit.rows], value)
        if offers.drifts and is_numeric:
            # What is uncertain about a value is scaled with it, survives a shift, and is gone once it is set.
            slope = operation(np.ones(1), value) - operation(np.zeros(1), value)
            offers = offers.with_drift_scaled(column, np.where(edit.rows, slope, 1))
    offers = offers.with_column(column, values)
    if offers.is_read(column):
        refuse_impossible(offers, column)
    elif not offers.is_lineup:
        check_accounts(offers.cases, offers.accounts)
    return replace(demand, offers=offers.placed() if is_of_nests else offers)


def _as_amount(offers: Offers, column: Label, value: Label) -> Label:
    """A price that was fitted as levels may be given by a level's label, such as "$1.99"."""
    variables = offers.specification.design.variables
    if isinstance(value, str) and len(variables.knots(column)):
        return to_numbers(pd.Series([value], name=column, dtype=object))[0]
    return value


def _step(demand: Demand, name: str, values: Label, operation: Operation, words: str) -> Step:
    """`words` is a pattern for one value."""
    column = demand.offers.editable(name)
    if operation is not _replace and not demand.offers.is_numeric(column):
        raise ChoiceKitError(f"'{column}' is a category in this model, so it cannot be scaled or shifted. Use set.")
    edits = _edits(demand.offers, column, values)
    after = _edited(demand, column, edits, operation)
    return Step(after, ", ".join(f"{column}{edit.whose} {words.format(edit.value)}" for edit in edits))


def scale(demand: Demand, name: str, factors: Label) -> Step:
    return _step(demand, name, factors, np.multiply, "× {:g}")


def shift(demand: Demand, name: str, amounts: Label) -> Step:
    return _step(demand, name, amounts, np.add, "{:+g}")


def set_values(demand: Demand, name: str, values: Label) -> Step:
    return _step(demand, name, values, _replace, "= {}")


def remove(demand: Demand, alternatives: tuple[Label, ...]) -> Step:
    demand.offers.require_shelf("remove")
    named = [label for each in alternatives for label in (each if isinstance(each, list | tuple | set) else [each])]
    labels = find_each(named, demand.offers.alternatives, "alternative")
    return Step(demand.facing(demand.offers.without(labels)), f"remove {listing(labels, quote=False)}")


def launch(demand: Demand, name: Label, like: Label, nest: str | None, values: Mapping[str, Label]) -> Step:
    offers, design = demand.offers, demand.offers.specification.design
    offers.require_shelf("add")
    check_name(name, "A new product is given by its name")
    if name is None:
        raise ChoiceKitError("A new product needs a name.")
    like = find(like, offers.products, "product")
    if matches(name, [*offers.alternatives, *design.labels]):
        raise ChoiceKitError(f"The model already has an alternative '{name}'. Give the new one another name.")
    after = demand.facing(offers.with_launch(name, like, nest))
    is_new = np.arange(len(after.cases.table)) >= len(offers.cases.table)
    of_history = [column for column in design.attributes if matches(column, history.COLUMNS)]
    values = {column: 0 for column in of_history if not matches(column, values)} | dict(values)
    for column, value in values.items():
        after = _edited(after, offers.editable(column), [_Edit(is_new, value)], _replace)
    described = "".join(f", {column} = {value}" for column, value in values.items())
    columns = dict.fromkeys(
        [
            *design.attributes,
            *offers.specification.nest_columns,
            *filter(None, [offers.accounts.cost, offers.accounts.owner]),
        ]
    )
    copied = [column for column in columns if not matches(column, [*values, offers.cases.roles.alt])]
    notes = (f"{name} starts with the {listing(copied, 20, quote=False)} of {like}.",) if copied else ()
    return Step(after, f"add {name}, like {like}{described}", notes)
