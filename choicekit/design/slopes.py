"""How the linear part of utility responds to one column, from the frozen formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.names import find, matches
from choicekit.data.observations import Observations
from choicekit.design.design import Design
from choicekit.errors import ChoiceKitError, listing


def utility_slopes(design: Design, column: str, at: Any, alt: str | None) -> tuple[Array, Array]:
    """∂x/∂column for each weight at the given values, and a mask of the weights that involve the column."""
    variables, alt_name = design.variables, alt or "outcome"
    given = {} if at is None else dict(at) if isinstance(at, Mapping) else {column: at}
    terms = design.reading(column, [term for part in design.term_lists for term in part])
    if not terms or (
        design.set_terms and design.set_terms.names(["any"])[1] and column in str(design.set_terms.expressions)
    ):
        raise ChoiceKitError(
            f"'{column}' has no weight of its own in this model. Use Market(fit).elasticities instead."
        )
    expressions = {code: variables.expressions[code] for term in terms for code in term.factors}
    needed = {name for each in expressions.values() for name in each.columns if name != column or not each.is_linear}
    if any(sum(column in expressions[code].columns for code in term.factors) > 1 for term in terms):
        needed.add(column)
    if any(term not in design.generic for term in terms) and len(design.alternatives) > 1 + (alt is None):
        needed.add(alt_name)
    if any(code in variables.levels and column in each.columns for code, each in expressions.items()):
        raise ChoiceKitError(
            f"'{column}' is a category in this model, so utility has no slope in it. Use it as a number."
        )
    if lacking := sorted(name for name in needed if not matches(name, given)):
        example = (
            "at=..., a price"
            if lacking == [column]
            else f"at={{{', '.join(f'{name!r}: ...' for name in sorted(needed))}}}"
        )
        raise ChoiceKitError(
            f"The slope of utility in '{column}' depends on {listing(lacking)}. Say where to take it: {example}."
        )
    point = {name: given[find(name, list(given))] for name in needed}
    level = point.get(column, 0.0)
    step = 1e-5 * (abs(level) or 1) if column in needed else 1.0
    table = Observations(pd.DataFrame(point | {column: [level - step, level + step]}), None, alternatives=[])
    frozen = type(variables)(variables.expressions, variables.levels, variables.states)
    values = {code: frozen.evaluate(code, table) for code in expressions}
    by_name = {
        name: (float(high) - float(low)) / (2 * step)
        for term in terms
        for name, (low, high) in zip(term.names(variables), term.take(values, np.arange(2), variables), strict=True)
    }
    own = (
        design.alternatives.index(find(point[alt_name], design.alternatives, "alternative")) if alt_name in point else 1
    )
    slopes = [by_name.get(name, 0.0) * (code in (None, own)) for name, code in design.weights]
    return np.array(slopes), np.array([name in by_name for name, _ in design.weights])


def attribute_values(design: Design, data: Cases) -> dict[str, tuple[list[int], Array]]:
    """For each attribute with main effects, the positions of its weights and their variables at each of its values."""
    variables, offered, attributes = design.variables, data.offered_rows(design.variables.outside), {}
    offered = np.arange(len(data.table)) if offered is None else np.flatnonzero(offered)
    for column in variables.columns():
        terms = [
            term
            for term in design.generic
            if {name for code in term.factors for name in variables.expressions[code].columns} == {column}
        ]
        if terms:
            rows = offered[np.unique(data.coded(column).codes[offered], return_index=True)[1]]
            values = {code: variables.evaluate(code, data) for term in terms for code in term.factors}
            places = [design.column_names[0].index(name) for term in terms for name in term.names(variables)]
            attributes[column] = places, np.vstack([term.take(values, rows, variables) for term in terms]).T
    if attributes and design.constants:
        places = list(range(len(design.weights))[design.constant_positions])
        inside = [label != variables.outside for label in design.alternatives]
        attributes[str(data.alt)] = places, np.eye(len(places) + 1)[inside, 1:]
    return attributes
