"""Keeping a search on equalities: those that the user asks for, and bounds that the estimates run into.

Each becomes a `Search` whose basis spans only the directions that keep it, so the optimiser knows of neither.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from choicekit.aliases import Array
from choicekit.design.restrictions import Tie
from choicekit.estimation.optimiser import Objective, Optimum, Search, maximise
from choicekit.estimation.parameters import Parameters


def constrain(theta: Array, search: Search, rows: Array, values: Array, pivots: Sequence[int]) -> tuple[Array, Search]:
    """Move to where rows·theta equals the values, and keep the search there. Each row is solved for one pivot."""
    if not pivots:
        return theta, search
    basis = np.eye(len(theta)) if search.basis is None else search.basis  # (parameter, free parameter)
    is_pivot = np.isin(search.free_places(len(theta)), pivots)
    slopes = rows @ basis  # (row, free parameter)
    moved = theta + basis[:, is_pivot] @ np.linalg.solve(slopes[:, is_pivot], values - rows @ theta)
    # When another parameter moves, the pivots follow by as much as keeps the equalities.
    following = np.linalg.solve(slopes[:, is_pivot], slopes[:, ~is_pivot])
    basis = basis[:, ~is_pivot] - basis[:, is_pivot] @ following
    return moved, replace(search, basis=basis, held=tuple(sorted([*search.held, *pivots])))


def hold(theta: Array, search: Search, parameters: Parameters, values: Mapping[int, float]) -> tuple[Array, Search]:
    """The same for some parameters at given values, which are uncentred but otherwise in the kernel's form."""
    places = sorted(values)
    wanted = np.array([values[place] for place in places])
    theta, search = constrain(theta, search, parameters.linear_rows(places), wanted, places)
    if places:
        theta[places] += wanted - parameters.uncentred(theta)[places]  # A held value must show no rounding.
    return theta, search


def tie(theta: Array, search: Search, parameters: Parameters, ties: Sequence[Tie]) -> tuple[Array, Search]:
    """The same for independent equations in the reported parameters."""
    for each in ties:
        places = [parameters.names.index(name) for name in each.factors]
        row = np.array(list(each.factors.values())) @ parameters.linear_rows(places)
        slopes, free = np.abs(search.free(row)), search.free_places(len(theta))
        # One that the equation names is solved for, and not a weight that only centring brings in.
        named = slopes * np.isin(free, places)
        if slopes.max(initial=0) > 1e-12 * np.abs(row).max():
            pivot = int(free[(named if named.max() > 1e-9 * slopes.max() else slopes).argmax()])
            theta, search = constrain(theta, search, row[None], np.array([each.value]), [pivot])
    return theta, search


def newly_reached(optimum: Optimum, search: Search, parameters: Parameters) -> dict[int, float]:
    """The bounds that have been reached by parameters that the search does not hold yet."""
    bounds = parameters.bounds_reached(optimum.theta, optimum.information)
    return {place: value for place, value in bounds.items() if place not in search.held}


def maximise_within_bounds(
    objective: Objective, start: Optimum, search: Search, parameters: Parameters, secant: bool = False
) -> tuple[Optimum, Search]:
    """Finish a climb, holding each parameter that reaches a bound unless the likelihood then rises away from it."""
    optimum = start
    if not start.failure and start.decrement >= search.tolerance and not newly_reached(start, search, parameters):
        optimum = maximise(objective, start.theta, search, secant=secant)
    while bounds := newly_reached(optimum, search, parameters):
        theta, narrower = hold(optimum.theta, search, parameters, bounds)
        optimum = maximise(objective, theta, narrower, secant=secant)
        # The bound may itself have trapped the search. Inside is away from 0.
        if any(bounds.values()) and (objective(optimum.theta, 1).gradient * optimum.theta)[list(bounds)].max() > 0:
            released = maximise(objective, optimum.theta, search, secant=secant)
            if not newly_reached(released, search, parameters):
                return released, search
        search = narrower
    return optimum, search
