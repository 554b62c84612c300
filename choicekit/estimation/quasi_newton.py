"""Maximising a likelihood that has scores but no exact Hessian."""

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.active_set import maximise_within_bounds
from choicekit.estimation.optimiser import Objective, Optimum, Search, maximise
from choicekit.estimation.parameters import Parameters


def maximise_by_scores(
    objective: Objective, theta: Array, search: Search, parameters: Parameters
) -> tuple[Optimum, Search]:
    """Outer products of scores guide the first steps, and BFGS the last. The Hessian is then found by differences."""
    rough = maximise(objective, theta, search.brief(8, tolerance=0.5))
    search = search.loosened(1e5)
    optimum = maximise(objective, rough.theta, search, secant=True)
    optimum, search = maximise_within_bounds(objective, optimum, search, parameters, secant=True)
    curvatures = np.diagonal(rough.information)
    standard_errors = 1 / np.sqrt(np.where(curvatures > 1e-200, curvatures, 1))
    information = differenced_information(objective, optimum.theta, standard_errors)
    return optimum._replace(information=information).after(rough), search


def differenced_information(objective: Objective, theta: Array, scales: Array) -> Array:
    """The negative Hessian from central differences of the analytic gradient. `scales` are rough standard errors.

    The steps are long enough to span the small kinks of a simulated likelihood.
    """
    steps = 0.05 * scales
    rows = np.array(
        [objective(theta - move, 1).gradient - objective(theta + move, 1).gradient for move in np.diag(steps)]
    )
    rows /= 2 * steps[:, None]
    return (rows + rows.T) / 2
