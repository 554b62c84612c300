"""Elasticities and marginal effects, by changing a raw column and running it through the formula."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find_each, matches
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, listing
from choicekit.market.state import State

_NUDGE = 1e-5
_WORK_FOR_INTERVALS = 4e8
"""Cells evaluated for a table's intervals, beyond which the intervals come from a sample of the cases."""
_FEWEST_CASES = 1000
MOST_WORK = 5e10

Response = Callable[[State, Any], Callable[[Array], Array]]
"""For a market and a column, a function from the rows that change to the shares' response at each point."""


def model_column(state: State, column: str) -> Any:
    """The data's name for a column that the model reads. Changing any other would silently do nothing."""
    name = state.data.column_name(state.model.design.variables.name_of(column))
    if name == state.data.alt:
        raise ChoiceKitError(f"'{name}' names the alternatives. To change those, use add or remove.")
    return name


def describes_chooser(state: State, name: Any) -> bool:
    """Whether a column belongs to whole cases, so that it cannot change for one alternative alone."""
    design, data = state.model.design, state.origin
    if not isinstance(data, ChoiceData) or design.reading(name, design.chooser + design.personal):
        return True
    if design.variables.name_of(name) in design.set_columns or design.main_effects(
        name, design.generic + design.specific
    ):
        return False
    return len(data.coded(name).labels) > 1 and not data.varies_within_cases(name)


def _table(
    state: State, name: Any, of: Any, exact: Response, quick: Response, title: str, note: str, kind: str
) -> Estimate:
    """One column of responses for each alternative whose value changes, or one in all for a chooser variable.

    `exact` gives the estimate, and `quick` its change from point to point.
    """
    data, notes, whole_case = state.data, [note], describes_chooser(state, name)
    changed = [None] if whole_case else state.products if of is None else find_each(of, state.products, "alternative")

    if not changed:
        raise ChoiceKitError("of= names no alternative. Leave it out to change each in turn.")

    def columns(state: State, response: Response) -> Array:
        respond, cases = response(state, name), state.data
        if whole_case or not isinstance(cases, ChoiceData):
            return respond(np.ones(len(cases.table), bool))
        return np.stack([respond(cases.rows_of(label)) for label in changed], axis=-1)

    per_case = len(data.table) / data.nobs * state.model.kernel.prediction_cost * (len(changed) + 1)
    cases = max(int(_WORK_FOR_INTERVALS / (per_case * len(state.points))), _FEWEST_CASES)
    work = per_case * (2 * data.nobs + min(cases, data.nobs) * len(state.points))
    if work > MOST_WORK or len(changed) * len(data.alternatives) > 1e7:
        raise ChoiceKitError(
            f"A table of {len(data.alternatives):,} by {len(changed):,} alternatives with intervals needs {work:.0e} "
            f"evaluations in this model; the limit is {MOST_WORK:.0e}. Name the alternatives whose value changes "
            "with of=[...], or use fewer cases: Market(fit, data)."
        )
    values, margin = columns(state.at(slice(1)), exact)[0], np.full(1, np.nan)
    if len(state.points) > 1:
        if cases < data.nobs / 2:
            state = state.sampled(cases)
            notes.append(f"The intervals' widths come from a sample of {state.data.nobs:,} cases.")
        margin = state.uncertainty.margin(columns(state, quick))
    if not whole_case:
        notes.insert(0, f"The row is the share that responds, and the column is the alternative whose {name} changes.")
    return Estimate.shaped(
        (values, values - margin, values + margin),
        pd.Index(data.alternatives, name="share of"),
        None if whole_case else pd.Index(changed, name=f"{name} of"),
        title,
        notes=tuple(notes),
        kind=kind,
        chart="bars" if whole_case else "heat",
    )


def _width(state: State, name: Any) -> float:
    support = state.support[state.model.design.variables.name_of(name)]
    return (support.high - support.low) / 4 or 1


def _slope(relative: bool, central: bool) -> Response:
    """Differences of shares. The estimate takes central ones; forward ones, at half the cost, do for its interval."""

    def prepare(state: State, name: Any) -> Callable[[Array], Array]:
        values, before = state.data.numbers(name).astype(float), state.shares()
        step = _NUDGE * (values if relative else _width(state, name))

        def respond(rows: Array) -> Array:
            up = state.nudged(name, values + step * rows).shares()
            change = (up - state.nudged(name, values - step * rows).shares()) / 2 if central else up - before
            with np.errstate(invalid="ignore", divide="ignore"):
                return change / (_NUDGE * before if relative else step)

        return respond

    return prepare


def _lift(state: State, name: Any) -> Callable[[Array], Array]:
    values = state.data.numbers(name)
    return lambda rows: (
        state.with_column(name, np.where(rows, 1, values)).shares()
        - state.with_column(name, np.where(rows, 0, values)).shares()
    )


def _levels(state: State, name: Any) -> list[str] | None:
    variables = state.model.design.variables
    return next(
        (levels for code, levels in variables.levels.items() if matches(name, variables.expressions[code].columns)),
        None,
    )


def _slope_note(state: State, name: Any) -> str:
    """Refuse a column that utility has no slope in, and say what becomes of its thresholds."""
    design = state.model.design
    column = design.variables.name_of(name)
    expressions = {code: each for code, each in design.variables.expressions.items() if column in each.columns}
    if not any(each.has_slope(column) and code not in design.variables.levels for code, each in expressions.items()):
        raise ChoiceKitError(
            f"'{name}' is a category or a threshold in this model, so shares have no slope in it. Compare two of its "
            f"values with market.set('{name}', ...) and versus."
        )
    steps = [each.label for each in expressions.values() if each.has_steps]
    return f" It leaves out the jump at {listing(steps, quote=False)}, which a scenario includes." if steps else ""


def elasticities(state: State, column: str, of: Any) -> Estimate:
    name = model_column(state, column)
    note = f"The percentage change in a market share for a 1% rise in {name} in every case.{_slope_note(state, name)}"
    refuse_changing_sign(state, name, "an elasticity")
    return _table(
        state, name, of, _slope(True, True), _slope(True, False), f"Elasticities to {name}", note, "thousandths"
    )


def refuse_changing_sign(state: State, name: Any, purpose: str) -> None:
    support = state.support[state.model.design.variables.name_of(name)]
    if support.changes_sign:
        raise ChoiceKitError(
            f"'{name}' runs from {cell(support.low)} to {cell(support.high)}, so a percentage change in it means "
            f"nothing, and {purpose} needs one. If it is logged or centred, fit the raw column, with log() or "
            "center() in the formula; or use marginal_effects."
        )


def marginal_effects(state: State, column: str, of: Any) -> Estimate:
    name, variables = model_column(state, column), state.model.design.variables
    support, levels = state.support.get(variables.name_of(name)), _levels(state, name)
    if support is None and levels != ["0", "1"]:
        levels = levels or variables.compared_levels.get(variables.name_of(name))
        if levels is None or not describes_chooser(state, name):
            raise ChoiceKitError(
                f"'{name}' is a category. Compare two of its levels with market.set('{name}', ...) and versus."
            )
        shares = np.stack([state.with_column(name, level).shares() for level in levels], axis=-1)
        title = f"Change in share against {name} = {levels[0]}, in points"
        return Estimate.shaped(
            state.uncertainty.interval(shares[..., 1:] - shares[..., :1]),
            state.data.alternatives,
            levels[1:],
            title,
            kind="points",
        )
    if support is None or support.is_binary:
        note = f"The market share with {name} at 1 in every case, less that with it at 0."
        return _table(state, name, of, _lift, _lift, f"Share lift of {name}, in points", note, "points")
    note = f"The change in a market share, as a fraction, for one more unit of {name} in every case."
    note += _slope_note(state, name)
    return _table(
        state,
        name,
        of,
        _slope(False, True),
        _slope(False, False),
        f"Average marginal effects of {name}",
        note,
        "number",
    )
