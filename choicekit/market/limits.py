"""Settings that no market can have, and those that the data do not speak for."""

from typing import Any

import numpy as np

from choicekit.data import history
from choicekit.data.names import matches, text
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, listing, unknown
from choicekit.market.state import State

_NOTICEABLE = 0.05
"""The share of a product's cases that must be beyond the observed range before a table says so."""


def refuse_impossible(state: State, column: Any) -> None:
    """After a scenario has changed a column: no negative price, and no level that the data never had."""
    variables, data = state.model.design.variables, state.data
    name, mask = variables.name_of(column), data.product_rows()
    rows = slice(None) if mask is None else mask
    if variables.is_numeric(name):
        values = data.numbers(name)[rows]
        if name in state.model.design.attributes and state.support[name].low >= 0 and (values < 0).any():
            raise ChoiceKitError(
                f"This would make {name} negative ({cell(values.min())}), which it never is in the data. To cut it "
                "by 5%, scale it by 0.95."
            )
    elif variables.is_compared(name):
        known = [*variables.compared_levels.get(name, []), *state.origin.coded(name).labels.tolist()]
        used = data.column(name)[rows].unique().tolist()
        for label, place in zip(used, data.match_labels(used, known), strict=True):
            if place < 0:
                raise unknown(f"level of '{name}' called", label, map(text, known))


def beyond_range(state: State) -> tuple[str, ...]:
    """An alert for each column whose values leave those that the model was fitted on."""
    data, alerts = state.data, []
    if state.model.has_data and data is state.model.estimation_data("Market"):
        return ()
    for name, support in state.support.items():
        if matches(name, [*history.COLUMNS, data.alt]):
            continue
        values, mask = data.numbers(name), data.product_rows()
        rows = slice(None) if mask is None else mask
        if state.model.design.describes_chooser(name):
            labels, codes = [None], np.zeros(len(values), int)[rows]
        else:
            labels, codes = data.coded(data.alt).labels.tolist(), data.coded(data.alt).codes[rows]
        low, high = np.array([support.span_of(label) for label in labels]).T
        slack = 1e-9 * (support.high - support.low)
        is_beyond = (values[rows] < (low - slack)[codes]) | (values[rows] > (high + slack)[codes])
        shares = np.bincount(codes, is_beyond, len(labels)) / np.maximum(np.bincount(codes, minlength=len(labels)), 1)
        where = [
            f"{shares[at]:.0%} of the cases{'' if labels[at] is None else f' of {labels[at]}'} "
            f"(observed: {cell(low[at])} to {cell(high[at])})"
            for at in np.flatnonzero(shares > _NOTICEABLE)
        ]
        if where:
            alerts.append(
                f"{name} is beyond the observed range in {listing(where, 4, quote=False)}. There the answer rests on "
                "the formula's shape, and not on data."
            )
    return tuple(alerts)
