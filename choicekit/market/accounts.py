"""A market's price, costs and owners, each as a column of its cases, so that scenarios carry them along."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import Coded, used_only
from choicekit.data.names import check_name, find, matches, new_name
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


def account_column(name: str, cases: Cases, variables: Collection[str]) -> Label:
    """Where costs or owners go that are not a column yet.

    It takes the place of any column of that name, unless that is one of the model's `variables` or has a role.
    """
    column = new_name(name, [*variables, *cases.roles.case, *cases.roles.columns(COLUMN_ROLES[1:]).values()])
    return next(iter(matches(column, cases.table.columns)), column)


def with_accounts(
    cases: Cases, variables: Collection[str], price: Label, cost: Costs, owner: Owners, elsewhere: Sequence[Label]
) -> tuple[Cases, Accounts]:
    """`elsewhere` are the alternatives that only other parts of the market have."""
    if cases.shelf is None and (cost is not None or owner is not None):
        raise ChoiceKitError("cost= and owner= need a model of long choice data; a regression has no products.")
    values: Array | float | None = None
    if isinstance(cost, Mapping | pd.Series):
        costs = {label: number(value, "cost") for label, value in cost.items()}
        values = _costs_by_row(cases, costs, elsewhere)
    elif isinstance(cost, Real):
        values = number(cost, "cost")
    if values is not None:
        cost = account_column("cost", cases, variables)
        cases = cases.with_values({cost: values})
    accounts = Accounts(role_column(cases.table, "price", price), role_column(cases.table, "cost", cost))
    if owner is not None:
        cases, accounts = with_owners(cases, variables, accounts, owner, elsewhere)
    check_accounts(cases, accounts)
    return cases, accounts


def with_owners(
    cases: Cases, variables: Collection[str], accounts: Accounts, owner: Owners, elsewhere: Sequence[Label] = ()
) -> tuple[Cases, Accounts]:
    if isinstance(owner, Mapping | pd.Series):
        present = cases.coded(cases.roles.alt if accounts.owner is None else accounts.owner)
        values = _new_owners(cases, present, dict(owner), elsewhere)
        owner = account_column("owner", cases, variables)
        cases = cases.with_values({owner: values})
    accounts = replace(accounts, owner=role_column(cases.table, "owner", owner))
    check_accounts(cases, replace(accounts, cost=None))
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


def _products(cases: Cases, elsewhere: Sequence[Label]) -> list[Label]:
    return [label for label in [*cases.alternatives, *elsewhere] if label != cases.roles.outside]


def _costs_by_row(cases: Cases, by_product: Mapping[Label, float], elsewhere: Sequence[Label]) -> Array:
    products = _products(cases, elsewhere)
    given = {find(label, products, "product"): value for label, value in by_product.items()}
    if lacking := [label for label in products if label not in given]:
        raise ChoiceKitError(f"cost has no value for {listing(lacking)}. Give one for every product.")
    codes, labels = cases.coded(cases.roles.alt)
    return np.array([given.get(label, np.nan) for label in labels])[codes]


def _new_owners(cases: Cases, present: Coded, changes: Mapping[Label, Label], elsewhere: Sequence[Label]) -> Array:
    """By row. A key is a product, or else a present owner. What is left out keeps its owner, or is its own."""
    assert cases.shelf is not None
    products = _products(cases, elsewhere)
    owners = [*used_only(present, cases.product_rows).labels.tolist(), *elsewhere]
    values = np.array([*present.labels, None], object)[present.codes]
    before, known = values.copy(), list(owners)
    for key, name in changes.items():
        check_name(name, "An owner is given by its name")
        # A name that is spelt otherwise, or is that of a product, still means an owner that there is.
        if not matches(name, known) and (named := matches(name, products)):
            name = before[cases.shelf.rows_of(named[0])][0]
        known += [] if matches(name, known) else [name]
        if matches(key, products) or not matches(key, owners):
            rows = cases.shelf.rows_of(find(key, products, "product"))
        else:
            rows = present.codes == present.labels.get_loc(find(key, owners, "owner"))
        values[rows] = matches(name, known)[0]
    return values
