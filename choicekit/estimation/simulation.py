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
ACCEPTED_ERROR = 0.2
"""The largest move of an estimate on fresh draws, in standard errors. It adds at most 2% to the total error."""


class Simulated(NamedTuple):
    optimum: Optimum
    search: Search
    kernel: Mixed
    error: float
    llf_error: float


def _approach(kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search, rounds: int) -> Optimum:
    """Step and re-centre in turn, until freshly centred draws find the maximum close by."""
    for count in range(1, rounds + 1):
        likelihood = Likelihood(replace(kernel, anchor=theta), blocks)
        optimum = maximise(likelihood, theta, replace(search, maxiter=1, tolerance=2.0), last_order=0)
        theta = kernel.tastes.turned_positive(optimum.theta, search.held)
        if not optimum.iterations:
            break
    return optimum._replace(theta=theta, iterations=count)


def _hold_at_zero(optimum: Optimum, search: Search, spreads: Sequence[int]) -> tuple[Array, Search]:
    """Hold the standard deviations that are 0 but for simulation noise. There the scores vanish, and so would a sandwich."""
    curvatures, theta = np.diagonal(optimum.information), optimum.theta.copy()
    zero = [at for at in spreads if at not in search.held and curvatures[at] > 0 and theta[at] ** 2 * curvatures[at] < 0.02]
    if not zero:
        return theta, search
    theta[zero], free = 0, np.setdiff1d(np.arange(len(theta)), search.held)
    basis = np.eye(len(theta)) if search.basis is None else search.basis
    return theta, replace(search, basis=basis[:, ~np.isin(free, zero)], held=tuple(sorted([*search.held, *zero])))


def fit_simulated(
    kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search, draws: int | None, spreads: Sequence[int]
) -> Simulated:
    """`draws` is None to choose them. `spreads` are the positions of the uncorrelated standard deviations."""
    dimensions = len(kernel.tastes.random)
    fewest = max(32, 2 ** int(np.ceil(np.log2(4 * dimensions))))
    set_stage("first steps")
    steps = 0
    if search.maxiter:
        theta, _, _, steps, *_ = _approach(replace(kernel, draws=fewest), blocks, theta, search, min(search.maxiter, 30))
    count = 4 * fewest if draws is None else max(draws + draws % 2, 4 * dimensions)
    final = replace(search, tolerance=search.tolerance * 1e4, maxiter=search.maxiter - steps)
    for _ in range(20):
        set_stage(f"{count:,} draws")
        kernel = replace(kernel, draws=count, anchor=theta)
        likelihood = Likelihood(kernel, blocks)
        optimum = maximise(likelihood, theta, replace(final, tolerance=0.01))
        steps += optimum.iterations
        theta = kernel.tastes.turned_positive(optimum.theta, search.held)
        error, llf_error = _simulation_error(kernel, blocks, optimum, final)
        if draws is None and error > ACCEPTED_ERROR and count < MOST_DRAWS and not optimum.failure:
            count = min(count * (4 if error > 1.5 * ACCEPTED_ERROR else 2), MOST_DRAWS)
            continue
        zeroed, final = _hold_at_zero(optimum, final, spreads)
        optimum = maximise(likelihood, zeroed, replace(final, maxiter=0) if optimum.failure else final) if not optimum.failure else optimum
        theta = kernel.tastes.turned_positive(optimum.theta, final.held)
        if optimum.failure or (theta[spreads] == optimum.theta[spreads]).all():
            break
    if optimum.failure:
        optimum = optimum._replace(theta=theta, failure=optimum.failure.replace(str(final.maxiter), str(search.maxiter)))
    return Simulated(optimum._replace(iterations=steps + optimum.iterations), final, kernel, error, llf_error)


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
