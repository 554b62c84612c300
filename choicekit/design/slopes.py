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
from choicekit.design.set_terms import CrossTerms
from choicekit.design.terms import Term
from choicekit.errors import ChoiceKitError, listing


def utility_slopes(design: Design, column: str, at: Any, alt: str | None) -> tuple[Array, Array]:
    """∂x/∂column for each weight at the given values, and a mask of the weights that involve the column."""
    variables, alt_name = design.variables, alt or "outcome"
    given = {} if at is None else dict(at) if isinstance(at, Mapping) else {column: at}
    terms = design.reading(column, [term for part in design.term_lists for term in part])
    for name in given:
        find(name, [*variables.columns(), alt_name], "variable in the model called")
    if not terms or (isinstance(design.set_terms, CrossTerms) and column in design.set_columns):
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
    if not isinstance(level, int | float | np.number):
        raise ChoiceKitError(f"at= takes one number for '{column}', not {level!r}.")
    level = float(level)
    step = 1e-5 * (abs(level) or 1) if column in needed else 1.0
    table = Observations(pd.DataFrame(point | {column: [level - step, level + step]}), None, alternatives=[])
    frozen = type(variables)(variables.expressions, variables.levels, variables.states)
    try:
        values = {code: frozen.evaluate(code, table) for code in expressions}
    except ChoiceKitError as error:
        raise ChoiceKitError(f"The formula has no slope at {point}. Give at= values like those in the data.") from error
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
    """For each attribute with main effects, the positions of its weights and their variables at each of its values.

    The alternatives themselves count as an attribute, at the mean values of the chooser variables.
    """
    variables, offered, attributes = design.variables, data.offered_rows(design.variables.outside), {}
    offered = np.arange(len(data.table)) if offered is None else np.flatnonzero(offered)

    def columns(terms: list[Term], rows: Array) -> Array:
        values = {code: variables.evaluate(code, data) for term in terms for code in term.factors}
        return np.vstack([np.empty((0, len(rows))), *(term.take(values, rows, variables) for term in terms)])

    for column in variables.columns():
        if terms := design.main_effects(column, design.generic):
            rows = offered[np.unique(data.coded(column).codes[offered], return_index=True)[1]]
            places = [design.column_names[0].index(name) for term in terms for name in term.names(variables)]
            attributes[column] = places, columns(terms, rows).T
    if attributes and design.constants:
        one_each = offered[np.unique(data.case_of_row[offered], return_index=True)[1]]
        mass = data.case_mass()[data.case_of_row[one_each]]
        means = np.append(1, columns(design.chooser, one_each) @ mass / mass.sum())
        inside = [label != variables.outside for label in design.alternatives]
        levels = np.kron(means, np.eye(len(inside))[inside, 1:])
        attributes[str(data.alt)] = [design.shape[0] + at for at in range(levels.shape[1])], levels
    return attributes
