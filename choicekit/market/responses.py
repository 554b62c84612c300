"""Elasticities and marginal effects, by changing a raw column and running it through the formula."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.names import find_each
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import Format
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.uncertainty import Interval
from choicekit.market.demand import ESTIMATE, Demand
from choicekit.market.limits import refuse_percentages

_WORK_FOR_INTERVALS = 4e8
"""Cells evaluated for a table's intervals, beyond which the intervals come from a sample of the cases."""
_FEWEST_CASES = 1000
MOST_WORK = 5e10

Response = Callable[[Array], Array]
"""From a mask of the rows that change, the shares' response as (point, alternative)."""


@dataclass(frozen=True)
class _Measure:
    respond: Callable[[Demand, Label, bool], Response]
    """For a demand and a column. The flag asks for the exact figure; a quicker one does for its interval."""
    title: str
    note: str
    kind: Format


def _elasticity(demand: Demand, column: Label, is_exact: bool) -> Response:
    values, shares = demand.cases.numbers(column), demand.shares()

    def respond(rows: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            return demand.share_slopes(column, values * rows, None if is_exact else shares) / shares

    return respond


def _slope(demand: Demand, column: Label, is_exact: bool) -> Response:
    support, shares = demand.offers.support_of(column), None if is_exact else demand.shares()
    unit = (support.high - support.low) / 4 or 1  # So that the nudge suits the column's own scale.
    return lambda rows: demand.share_slopes(column, unit * rows, shares) / unit


def _lift(demand: Demand, column: Label, is_exact: bool) -> Response:
    values = demand.cases.numbers(column)

    def respond(rows: Array) -> Array:
        off, on = (demand.with_column(column, np.where(rows, value, values)).shares() for value in (0, 1))
        return on - off

    return respond


def _cases_for_intervals(demand: Demand, columns: int) -> int:
    """It refuses a table that would take too long even so."""
    cases, points = demand.cases, len(demand.points)
    per_case = len(cases.table) / cases.nobs * demand.offers.specification.kernel.prediction_cost * (columns + 1)
    wanted = max(int(_WORK_FOR_INTERVALS / (per_case * points)), _FEWEST_CASES)
    work = per_case * (2 * cases.nobs + min(wanted, cases.nobs) * points)
    if work > MOST_WORK or columns * len(cases.alternatives) > 1e7:
        raise ChoiceKitError(
            f"A table of {len(cases.alternatives):,} by {columns:,} alternatives with intervals needs {work:.0e} "
            f"evaluations in this model; the limit is {MOST_WORK:.0e}. Name the alternatives whose value changes "
            "with of=[...], or use fewer cases: Market(fit, data)."
        )
    return wanted


def _table(demand: Demand, column: Label, of: Label, measure: _Measure) -> Estimate:
    """One column of responses for each alternative whose value changes, or one in all for a chooser variable."""
    offers, notes, changed = demand.offers, [measure.note], None
    if not offers.describes_chooser(column):
        changed = offers.products if of is None else find_each(of, offers.products, "alternative")
        if not changed:
            raise ChoiceKitError("of= names no alternative. Leave it out to change each in turn.")
        notes.insert(
            0, f"The row is the share that responds, and the column is the alternative whose {column} changes."
        )

    def responses(demand: Demand, is_exact: bool) -> Array:
        respond = measure.respond(demand, column, is_exact)
        if changed is None:
            return respond(np.ones(len(demand.cases.table), bool))
        return np.stack([respond(demand.offers.rows_of(label)) for label in changed], axis=-1)

    sample_size = _cases_for_intervals(demand, 1 if changed is None else len(changed))
    exact = responses(demand.at(ESTIMATE), is_exact=True)
    at_points = exact
    if len(demand.points) > 1:
        if sample_size < demand.cases.nobs / 2:
            demand = demand.facing(offers.sampled(sample_size))
            notes.append(f"The intervals' widths come from a sample of {demand.cases.nobs:,} cases.")
        at_points = responses(demand, is_exact=False)
    interval: Interval = demand.uncertainty.interval(at_points).around(exact[0])
    return Estimate.shaped(
        interval,
        pd.Index(offers.cases.alternatives, name="share of"),
        None if changed is None else pd.Index(changed, name=f"{column} of"),
        measure.title,
        notes=tuple(notes),
        kind=measure.kind,
        chart="bars" if changed is None else "heat",
    )


def _thresholds_note(demand: Demand, column: Label) -> str:
    """Refuse a column that utility has no slope in, and say what becomes of its thresholds."""
    variables = demand.offers.specification.design.variables
    name = variables.name_of(column)
    expressions = {code: variables.expressions[code] for code in variables.reading(name)}
    if not any(each.has_slope(name) and code not in variables.levels for code, each in expressions.items()):
        raise ChoiceKitError(
            f"'{column}' is a category or a threshold in this model, so shares have no slope in it. Compare two of its "
            f"values with market.set('{column}', ...) and versus."
        )
    steps = [each.label for each in expressions.values() if each.has_steps]
    return f" It leaves out the jump at {listing(steps, quote=False)}, which a scenario includes." if steps else ""


def elasticities(demand: Demand, name: str, of: Label) -> Estimate:
    column = demand.offers.column(name)
    note = f"The percentage change in a market share for a 1% rise in {column} in every case."
    note += _thresholds_note(demand, column)
    refuse_percentages(demand.offers, column, "an elasticity")
    return _table(demand, column, of, _Measure(_elasticity, f"Elasticities to {column}", note, "thousandths"))


def marginal_effects(demand: Demand, name: str, of: Label) -> Estimate:
    column, variables = demand.offers.column(name), demand.offers.specification.design.variables
    is_numeric, levels = variables.is_numeric(column), variables.levels_of(column)
    if not is_numeric and levels != ["0", "1"]:
        return _level_effects(demand, column, levels)
    if not is_numeric or demand.offers.support_of(column).is_binary:
        note = f"The market share with {column} at 1 in every case, less that with it at 0."
        return _table(demand, column, of, _Measure(_lift, f"Share lift of {column}, in points", note, "points"))
    note = f"The change in a market share, as a fraction, for one more unit of {column} in every case."
    note += _thresholds_note(demand, column)
    return _table(demand, column, of, _Measure(_slope, f"Average marginal effects of {column}", note, "number"))


def _level_effects(demand: Demand, column: Label, levels: list[str] | None) -> Estimate:
    if levels is None or not demand.offers.describes_chooser(column):
        raise ChoiceKitError(
            f"'{column}' is a category. Compare two of its levels with market.set('{column}', ...) and versus."
        )
    shares = np.stack([demand.with_column(column, level).shares() for level in levels], axis=-1)
    interval = demand.uncertainty.interval(shares[..., 1:] - shares[..., :1])
    title = f"Change in share against {column} = {levels[0]}, in points"
    return Estimate.shaped(interval, demand.cases.alternatives, levels[1:], title, kind="points")
