"""Maximising the mixed logit's simulated likelihood, with as many draws as its own error calls for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, Search, invert, is_positive, maximise, scaled
from choicekit.estimation.progress import set_stage
from choicekit.kernels.mixed import Mixed

MOST_DRAWS = 16384
_MOST_STEPS = 80
ACCEPTED_ERROR = 0.15
"""The largest move of an estimate on fresh draws, in standard errors. It adds about 1% to the total error."""


class Simulated(NamedTuple):
    optimum: Optimum
    search: Search
    kernel: Mixed
    error: float
    llf_error: float


def _approach(kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search) -> tuple[Array, int]:
    """Step and re-centre in turn, until a step gains little. It gives the point and the number of steps."""
    for step in range(min(search.maxiter, 25)):
        likelihood = Likelihood(replace(kernel, anchor=theta), blocks)
        optimum = maximise(likelihood, theta, replace(search, maxiter=1, tolerance=1e-3), last_order=0)
        theta = kernel.tastes.turned_positive(optimum.theta, search.held)
        if optimum.decrement < len(theta) / 2 or not optimum.iterations:
            return theta, step + 1
    return theta, min(search.maxiter, 25)


def _finish(likelihood: Likelihood, optimum: Optimum, search: Search, spreads: Sequence[int]) -> tuple[Optimum, Search]:
    """Converge fully, holding the standard deviations that are 0 but for simulation noise.

    At 0 everyone's score for it vanishes, so it has no standard error, and a sandwich would claim a tiny one.
    """
    finished = False
    while not optimum.failure:
        theta, curvatures = optimum.theta.copy(), np.diagonal(optimum.information)
        zero = [
            at
            for at in spreads
            if at not in search.held and (theta[at] < 0 or 0 < theta[at] ** 2 * curvatures[at] < 0.02)
        ]
        if finished and not zero:
            break
        theta[zero], search, finished = 0, search.holding(zero, len(theta)), True
        optimum = maximise(likelihood, theta, search)
    return optimum, search


def fit_simulated(
    kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search, draws: int | None, spreads: Sequence[int]
) -> Simulated:
    """`draws` is None to choose them. `spreads` are the positions of the uncorrelated standard deviations."""
    set_stage("first steps")
    few = 32 if len(kernel.tastes.loadings) < 10 else 64
    theta, steps = _approach(replace(kernel, draws=few), blocks, theta, search)
    cases = sum(blocks.collect(lambda block: np.count_nonzero(block.mass)))
    count = draws or (256 if cases < 10_000 else 128)
    while True:
        set_stage(f"{count:,} draws")
        kernel = replace(kernel, draws=count, anchor=theta)
        likelihood = Likelihood(kernel, blocks)
        optimum = maximise(likelihood, theta, replace(search, maxiter=min(search.maxiter, 4), tolerance=0.01))
        steps += optimum.iterations
        theta = kernel.tastes.turned_positive(optimum.theta, search.held)
        if optimum.failure:
            # The draws were centred too far from the maximum to find it.
            if steps >= min(search.maxiter, _MOST_STEPS) or not optimum.iterations:
                failure = (
                    f"it had not settled after {steps} steps"
                    if steps < search.maxiter
                    else f"it stopped at maxiter={search.maxiter}"
                )
                return Simulated(
                    optimum._replace(theta=theta, failure=failure, iterations=steps), search, kernel, np.nan, np.nan
                )
            continue
        moved = theta - kernel.anchor
        if moved @ optimum.information @ moved > 2 * len(theta) + 10 and steps < _MOST_STEPS:
            continue
        if (np.square(optimum.theta - theta) * np.diagonal(optimum.information) > 1).any() and steps < _MOST_STEPS:
            continue
        error, llf_error = _simulation_error(kernel, blocks, optimum, search)
        if draws is not None or not error > ACCEPTED_ERROR or count == MOST_DRAWS:
            break
        count = min(count * (4 if error > 1.5 * ACCEPTED_ERROR else 2), MOST_DRAWS)
    optimum, search = _finish(likelihood, optimum, replace(search, tolerance=1e-5), spreads)
    return Simulated(optimum._replace(iterations=steps + optimum.iterations), search, kernel, error, llf_error)


def _simulation_error(kernel: Mixed, blocks: Blocks[Block], optimum: Optimum, search: Search) -> tuple[float, float]:
    """How far the estimates, in standard errors, and the log-likelihood move on twice as many fresh draws."""
    information = search.free(optimum.information)
    if not np.isfinite(information).all() or not is_positive(scaled(information)[0]):
        return np.nan, np.nan
    fresh = replace(kernel, draws=2 * kernel.draws, seed=kernel.seed + 2**33, anchor=optimum.theta)
    value, gradient, _ = Likelihood(fresh, blocks)(optimum.theta, 1)
    covariance = invert(information)
    moves = covariance @ search.free(gradient) / np.sqrt(np.diagonal(covariance))
    return float(np.abs(moves).max(initial=0)), abs(value - optimum.value)
