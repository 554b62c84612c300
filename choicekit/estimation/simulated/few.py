"""The search for few parameters: Newton steps all the way."""

from dataclasses import replace

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.estimation.active_set import hold, maximise_within_bounds, newly_reached
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, maximise
from choicekit.estimation.parameters import Parameters
from choicekit.estimation.simulated.accuracy import (
    ACCEPTED_ERROR,
    MOST_DRAWS,
    Point,
    Simulated,
    more_draws,
    simulation_error,
    turned_positive,
    unsettled,
)
from choicekit.progress import set_stage

_MOST_RECENTRING = 80
"""After this many steps the draws stay where they are, so that a fit cannot chase them for ever."""


def fit_few(start: Point, blocks: Blocks[Block], parameters: Parameters, may_add_draws: bool) -> Simulated:
    return _finish(_approach(start, blocks), blocks, parameters, may_add_draws)


def _approach(start: Point, blocks: Blocks[Block]) -> Point:
    """Step and re-centre in turn, on few draws, until a step gains little."""
    set_stage("first steps")
    kernel, theta, search, steps = start
    few = replace(kernel, draws=32 if len(kernel.tastes.loadings) < 10 else 64)
    while steps < min(search.maxiter, 25):
        likelihood = Likelihood(replace(few, anchor=theta), blocks)
        optimum = maximise(likelihood, theta, replace(search, maxiter=1, tolerance=1e-3), last_order=0)
        theta, steps = turned_positive(kernel, optimum.theta, search), steps + 1
        if optimum.decrement < len(theta) / 2 or not optimum.iterations:
            break
    return Point(kernel, theta, search, steps)


def _finish(start: Point, blocks: Blocks[Block], parameters: Parameters, may_add_draws: bool) -> Simulated:
    """Climb to the very top, with the draws centred again, or added to, until they serve."""
    kernel, theta, search, steps = start
    has_turned = np.zeros(len(theta), bool)
    while True:
        set_stage(f"{kernel.draws:,} draws")
        kernel = replace(kernel, anchor=theta)
        likelihood = Likelihood(kernel, blocks)
        optimum = maximise(likelihood, theta, search.brief(4, tolerance=0.01))
        # The draws' noise can tilt a deviation near 0 below it every time. It then stays there, to be held at 0.
        is_tilted = has_turned & (np.square(optimum.theta) * np.abs(np.diagonal(optimum.information)) < 4)
        theta = turned_positive(kernel, optimum.theta, search, staying=tuple(np.flatnonzero(is_tilted)))
        has_turned, steps = has_turned | (theta != optimum.theta), steps + optimum.iterations
        if optimum.failure and (steps >= search.maxiter or not optimum.iterations):
            return unsettled(optimum, Point(kernel, theta, search, steps))
        if optimum.failure or (steps < _MOST_RECENTRING and _is_far_from_anchor(optimum, theta, kernel.anchor)):
            continue
        # A deviation that will be held at 0 has no error to lessen.
        narrower = hold(optimum.theta, search, parameters, newly_reached(optimum, search, parameters))[1]
        error, llf_error = simulation_error(kernel, blocks, optimum, narrower)
        if not may_add_draws or not error > ACCEPTED_ERROR or kernel.draws == MOST_DRAWS:
            break
        kernel = replace(kernel, draws=more_draws(kernel.draws, error))
    search = replace(search, tolerance=1e-5)
    optimum, search = maximise_within_bounds(likelihood, optimum._replace(iterations=0), search, parameters)
    return Simulated(optimum._replace(iterations=steps + optimum.iterations), search, kernel, error, llf_error)


def _is_far_from_anchor(optimum: Optimum, theta: Array, anchor: Array) -> bool:
    """Whether the draws must be centred again: for a long move, or for a sign that `theta` has turned."""
    moved = theta - anchor
    turned = np.square(optimum.theta - theta) * np.diagonal(optimum.information)  # In squared standard errors.
    return bool(moved @ optimum.information @ moved > 2 * len(theta) + 10 or (turned > 1).any())
