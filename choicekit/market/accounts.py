"""A market's price, costs and owners, each as a column of its cases, so that scenarios carry them along."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import find, matches, new_name
from choicekit.data.roles import COLUMN_ROLES, role_column
from choicekit.errors import ChoiceKitError, brief, listing

Costs: TypeAlias = float | Mapping[Label, float] | str | None
Owners: TypeAlias = Mapping[Label, Label] | str | None


@dataclass(frozen=True)
class Accounts:
    """Column names. Without an owner column, each product is its own."""

    price: Label = None
    cost: Label = None
    owner: Label = None


def number(value: object, name: Label) -> float:
    if not isinstance(value, int | float | np.number | np.bool_) or not np.isfinite(value):
        raise ChoiceKitError(f"{name} takes a finite number here, not {brief(value)}.")
    return float(value)


def with_accounts(
    cases: Cases, variables: Collection[str], price: Label, cost: Costs, owner: Owners
) -> tuple[Cases, Accounts]:
    """Costs and owners that are not a column yet become one, called cost or owner.

    It takes the place of any such column, unless that is one of the model's `variables` or has a role.
    """
    if cases.shelf is None and (cost is not None or owner is not None):
        raise ChoiceKitError("cost= and owner= need a model of long choice data; a regression has no products.")
    added: dict[Label, Array | float] = {}

    def add(name: str, values: Array | float) -> Label:
        column = new_name(name, [*variables, *cases.roles.case, *cases.roles.columns(COLUMN_ROLES[1:]).values()])
        column = next(iter(matches(column, cases.table.columns)), column)
        added[column] = values
        return column

    if isinstance(cost, Mapping | pd.Series):
        costs = {label: number(value, "cost") for label, value in cost.items()}
        cost = add("cost", _by_row(cases, costs, is_optional=False).astype(float))
    elif isinstance(cost, Real):
        cost = add("cost", number(cost, "cost"))
    if isinstance(owner, Mapping | pd.Series):
        owner = add("owner", _by_row(cases, dict(owner), is_optional=True))
    cases = cases.with_values(added) if added else cases
    accounts = Accounts(
        price=role_column(cases.table, "price", price),
        cost=role_column(cases.table, "cost", cost),
        owner=role_column(cases.table, "owner", owner),
    )
    check_accounts(cases, accounts)
    return cases, accounts


def check_accounts(cases: Cases, accounts: Accounts) -> None:
    """Every product on offer needs its cost and its owner."""
    is_product = True if cases.product_rows is None else cases.product_rows
    if accounts.cost is not None:
        is_missing = ~np.isfinite(cases.numbers(accounts.cost)) & is_product
        cases.refuse_rows(is_missing, f"The cost '{accounts.cost}' is missing or infinite", "Fill it in.")
    if accounts.owner is not None:
        is_missing = (cases.coded(accounts.owner).codes < 0) & is_product
        cases.refuse_rows(is_missing, f"The owner '{accounts.owner}' is missing", "Fill it in.")


def _by_row(cases: Cases, by_product: Mapping[Label, Label], is_optional: bool) -> Array:
    """A product that is left out gets its own label, if that `is_optional`."""
    products = [label for label in cases.alternatives if label != cases.roles.outside]
    given = {find(label, products, "product"): value for label, value in by_product.items()}
    if not is_optional and (lacking := [label for label in products if label not in given]):
        raise ChoiceKitError(f"cost has no value for {listing(lacking)}. Give one for every product.")
    codes, labels = cases.coded(cases.roles.alt)
    return np.array([given.get(label, label if is_optional else np.nan) for label in labels], object)[codes]
