"""Units, revenue and profit. They are summed case by case, since people buy more when the price is low."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import Coded, typed_labels, used_only
from choicekit.data.names import matches, positions, text
from choicekit.data.parts import Parts
from choicekit.data.roles import role_column
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import Format
from choicekit.display.sections import Section
from choicekit.errors import ChoiceKitError, check_option
from choicekit.estimation.uncertainty import Interval
from choicekit.market.demand import Demand, Demands, on_one_sketch
from choicekit.market.whole import grouped, labels_of, outline_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Quantity = Literal["units", "revenue", "profit"]
QUANTITIES = list(get_args(Quantity))
MOST_ROWS = 100_000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Sales(Estimate):
    """Units, revenue and profit, or their changes. Revenue is NaN without a price, and profit without costs.

    Attributes
    ----------
    total : Estimate
        Over all the products. It is shown as the last row, but is not in `estimate`.
    percent : Sales or None
        For a change, the same as a fraction of what it was; NaN where that was not above 0.
    """

    total: Estimate
    percent: "Sales | None" = None

    def sections(self) -> list[Section]:
        def with_total(rows: pd.DataFrame, total: pd.Series) -> pd.DataFrame:
            shown = pd.concat([rows, total.to_frame("total").T]).rename_axis(rows.index.name)
            return shown.loc[:, self.total.estimate.notna() | self.estimate.notna().any()]

        sides = zip(
            (self.estimate, self.lower, self.upper),
            (self.total.estimate, self.total.lower, self.total.upper),
            strict=True,
        )
        estimate, lower, upper = (with_total(*side) for side in sides)
        sections = Estimate(estimate, lower, upper, self.title, self.notes, self.kind, alerts=self.alerts).sections()
        return sections if self.percent is None else sections + replace(self.percent, alerts=()).sections()

    def plot(self, ax: "Axes | None" = None, quantity: Quantity = "revenue") -> "Axes":
        """Draw one quantity, with its intervals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        quantity : {"revenue", "units", "profit"}

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit, cost=3).sales().plot(quantity="profit").get_title()
        'Predicted sales: profit'
        """
        check_option("quantity", quantity, QUANTITIES)
        estimate, lower, upper = (side[quantity] for side in (self.estimate, self.lower, self.upper))
        if estimate.isna().all():
            raise ChoiceKitError(f"There is no {quantity} to draw. Give the market its price= and cost=.")
        title = f"{self.title}: {quantity}"
        return Estimate(estimate, lower, upper, title, kind=self.kind, chart="bars", alerts=self.alerts).plot(ax)


def _column(demand: Demand, by: Label) -> Label:
    """The word "owner" means the market's owners, whatever their column is called."""
    cases, owner = demand.cases, demand.offers.accounts.owner
    if isinstance(by, str) and owner is not None and matches(by, ["owner"]) and not matches(by, cases.table.columns):
        return owner
    return cases.roles.alt if by is None else role_column(cases.table, "by", by)


def _with_new_owners(before: Demand, after: Demand, by: Label) -> Demand:
    """A merged firm's gain is against what its parts earned, so both markets are grouped by the later owners."""
    old, new, column = before.cases, after.cases, after.offers.accounts.owner
    if column is None or _column(after, by) != column or old.alternatives != new.alternatives:
        return before
    if not np.array_equal(old.coded(old.roles.alt).codes, new.coded(new.roles.alt).codes):
        return before
    if column in old.table and old.column(column).equals(new.column(column)):
        return before
    return before.with_column(column, new.column(column).array)


def _rows(demand: Demand, by: Label) -> Coded:
    """The table row that each of the products' rows counts towards, or -1."""
    cases = demand.cases
    demand.offers.require_shelf("sales")
    column = _column(demand, by)
    codes, labels = used_only(cases.coded(column), cases.product_rows)
    is_product = np.ones(len(codes), bool) if cases.product_rows is None else cases.product_rows
    cases.refuse_rows((codes < 0) & is_product, f"Column '{column}' has a missing value", "Fill it in.")
    labels = typed_labels(labels, cases.column(column)).rename(column)
    _check_size(labels)  # Before they travel.
    return Coded(np.where(is_product, codes, -1), labels)


def _check_size(labels: pd.Index) -> None:
    if len(labels) > MOST_ROWS:
        raise ChoiceKitError(f"'{labels.name}' has {len(labels):,} values, and the limit is {MOST_ROWS:,}. Group them.")


def _grouped(parts: Demands, by: Label) -> tuple[Demands, pd.Index]:
    rows = parts.map(partial(_rows, by=by))
    labels = labels_of(rows)
    _check_size(labels)
    return grouped(parts, rows, labels), labels


def _sums(parts: Demands, size: int) -> Array:
    """As (point, table row, quantity), from parts that are grouped by those rows."""
    accounts = outline_of(parts).accounts

    def per_unit(cases: Cases) -> Array:
        values = [np.ones(len(cases.table))]
        if accounts.price is not None:
            values.append(cases.numbers(accounts.price))
            if accounts.cost is not None:
                values.append(values[-1] - cases.numbers(accounts.cost))
        return np.array(values)

    known = parts.sum(lambda demand: demand.tally_of_sums(per_unit, size)).answer()
    return np.pad(known, ((0, 0), (0, 0), (0, len(QUANTITIES) - known.shape[2])), constant_values=np.nan)


def _with_total(sums: Array) -> Array:
    return np.concatenate([sums, sums.sum(axis=1, keepdims=True)], axis=1)


def _table(interval: Interval, labels: pd.Index, title: str, kind: Format, alerts: tuple[str, ...]) -> Sales:
    """From values whose last row is the total."""
    estimate, lower, upper = interval
    rows = Estimate.shaped((estimate[:-1], lower[:-1], upper[:-1]), labels, QUANTITIES, title, kind=kind, alerts=alerts)
    total = Estimate.shaped(
        (estimate[-1], lower[-1], upper[-1]), QUANTITIES, None, f"{title}, in all", kind=kind, alerts=alerts
    )
    return Sales(**vars(rows), total=total)


def _notes(parts: Demands) -> tuple[str, ...]:
    outline = outline_of(parts)
    accounts, (cases, mass) = outline.accounts, parts.sum(lambda each: (each.cases.nobs, each.cases.case_mass().sum()))
    notes = [f"Summed over {cases:,} cases, which stand for {mass:,.0f} choices."]
    if accounts.price is None:
        notes.append("For revenue, name the market's price=.")
    elif accounts.cost is None:
        notes.append("For profit, give the market its cost=.")
    if outline.outside is None:
        notes.append("With no outside option, the total of units cannot change.")
    return tuple(notes)


def sales(parts: Demands, by: Label, title: str, alerts: tuple[str, ...]) -> Sales:
    by_row, labels = _grouped(parts, by)
    sums = _sums(by_row, len(labels))
    table = _table(outline_of(parts).uncertainty.interval(_with_total(sums)), labels, title, "number", alerts)
    return replace(table, notes=_notes(parts))


def sales_change(before: Demand, after: Demand, by: Label, alerts: tuple[str, ...]) -> Sales:
    after.offers.require_shelf("sales")
    by = None if by is None else _column(after, by)
    regrouped = _with_new_owners(before, after, by)
    regrouping = [] if regrouped is before else ["Both markets are grouped by the new owners."]
    before = regrouped
    (old_parts, old_labels), (new_parts, new_labels) = _grouped(Parts([before]), by), _grouped(Parts([after]), by)
    old_demand, new_demand = on_one_sketch(old_parts.pieces[0], new_parts.pieces[0])
    old_sums, new_sums = _sums(Parts([old_demand]), len(old_labels)), _sums(Parts([new_demand]), len(new_labels))
    labels = list({text(label): label for label in [*old_labels, *new_labels]}.values())
    old, new = np.zeros((2, len(old_sums), len(labels), len(QUANTITIES)))
    old[:, positions(old_labels.tolist(), labels)] = old_sums
    new[:, positions(new_labels.tolist(), labels)] = new_sums
    # What either market cannot give is unknown for a launch or a removal too.
    is_known = np.isfinite(old_sums[0]).any(axis=0) & np.isfinite(new_sums[0]).any(axis=0)
    old, change = _with_total(old), _with_total(np.where(is_known, new - old, np.nan))
    change[np.abs(change) < 1e-12 * np.abs(old)] = 0  # A total that cannot move must not show its rounding.
    index, uncertainty = pd.Index(labels, name=old_labels.name), before.uncertainty
    growth = uncertainty.interval(change / np.where(old[0] > 0, old, np.nan))
    percent = _table(growth, index, "Change in sales, in percent", "growth", alerts)
    table = _table(uncertainty.interval(change), index, "Change in sales", "number", alerts)
    notes = list(dict.fromkeys([*_notes(old_parts), *_notes(new_parts), *regrouping]))
    if by is not None and _regroups(before, after, by):
        notes.append(f"The scenario changes {by}, so sales also move between rows without being won or lost.")
    if (old[0] <= 0).any(where=is_known):
        percent = replace(percent, notes=("A percentage is blank where the figure was not above 0 before.",))
    return replace(table, notes=tuple(notes), percent=percent)


def _regroups(before: Demand, after: Demand, by: Label) -> bool:
    """Whether any product of any case has another value of a column than it had."""
    old, new = (
        demand.cases.column(by).set_axis([demand.cases.case_of_row, demand.cases.column(demand.cases.roles.alt)])
        for demand in (before, after)
    )
    shared = old.index.intersection(new.index)
    return not old[shared].astype(object).equals(new[shared].astype(object))
