"""What both searches share: how large the simulation error is, and how many draws it calls for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, Search, invert, is_positive, scaled
from choicekit.kernels.mixed import Mixed

MOST_DRAWS = 16384
ACCEPTED_ERROR = 0.15
"""The largest move of an estimate on fresh draws, in standard errors. It adds about 1% to the total error."""


class Simulated(NamedTuple):
    optimum: Optimum
    search: Search
    kernel: Mixed
    error: float
    llf_error: float
    empty_directions: int = 0
    """In how many combinations of the correlated tastes people were found not to differ."""


class Point(NamedTuple):
    """Where a search has got to, with the kernel and the search to go on with."""

    kernel: Mixed
    theta: Array
    search: Search
    steps: int


def unsettled(optimum: Optimum, last: Point) -> Simulated:
    kernel, theta, search, steps = last
    stopped = f"it stopped at maxiter={search.maxiter}"
    failure = f"it had not settled after {steps} steps" if steps < search.maxiter else stopped
    return Simulated(optimum._replace(theta=theta, failure=failure, iterations=steps), search, kernel, np.nan, np.nan)


def turned_positive(kernel: Mixed, theta: Array, search: Search, staying: tuple[int, ...] = ()) -> Array:
    for held in (staying, staying + search.held):
        if search.allows((turned := kernel.tastes.turned_positive(theta, held)) - theta):
            return turned
    return theta


def simulation_error(
    kernel: Mixed, blocks: Blocks[Block], optimum: Optimum, search: Search, own_gradient: Array | float = 0.0
) -> tuple[float, float]:
    """How far the estimates, in standard errors, and the log-likelihood move on twice as many fresh draws."""
    information = search.free(optimum.information)
    if not np.isfinite(information).all() or not is_positive(scaled(information)[0]):
        return np.nan, np.nan
    fresh = replace(kernel, draws=2 * kernel.draws, seed=kernel.seed + 2**33, anchor=optimum.theta)
    value, gradient, _ = Likelihood(fresh, blocks)(optimum.theta, 1)
    covariance = invert(information)
    shifts = covariance @ search.free(gradient - own_gradient) / np.sqrt(np.diagonal(covariance))
    return float(np.abs(shifts).max(initial=0)), abs(value - optimum.value)


def more_draws(count: int, error: float) -> int:
    """The error falls with the root of the draws, or a little faster."""
    return min(count * (4 if error > 1.5 * ACCEPTED_ERROR else 2), MOST_DRAWS)
