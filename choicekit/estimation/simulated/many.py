"""The search for many parameters: Fisher scoring, and then a Hessian to show that it came to a top.

It never climbs far on fixed draws, since it would fit their noise, which adds up over the parameters.
"""

from dataclasses import replace

import numpy as np

from choicekit.design.block import Block
from choicekit.estimation.active_set import maximise_within_bounds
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
from choicekit.estimation.simulated.pivoting import Pivoting
from choicekit.estimation.simulated.scoring import climb_by_scoring, scoring_terms
from choicekit.kernels.mixed import Mixed
from choicekit.progress import set_stage

_SCORING_TOLERANCE, _HESSIAN_TOLERANCE = 0.01, 0.1
"""Both are below the simulation's own noise."""
_MOST_ROUNDS = 12


def fit_many(start: Point, blocks: Blocks[Block], parameters: Parameters, may_add_draws: bool) -> Simulated:
    climber = _Climber(start, blocks, parameters, may_add_draws)
    climber.approach()
    result, pivoting = climber.confirm(), climber.pivoting
    optimum = pivoting.undone(result.optimum)
    kernel = replace(result.kernel, tastes=start.kernel.tastes, anchor=optimum.theta)
    return result._replace(optimum=optimum, kernel=kernel, empty_directions=len(pivoting.order) - pivoting.rank)


class _Climber:
    def __init__(self, start: Point, blocks: Blocks[Block], parameters: Parameters, may_add_draws: bool) -> None:
        self.start, self.blocks, self.parameters, self.may_add_draws = start.kernel, blocks, parameters, may_add_draws
        self.draws, self.theta, self.steps = start.kernel.draws, start.theta, start.steps
        self.search = replace(start.search, tolerance=_HESSIAN_TOLERANCE)
        self.pivoting = Pivoting.none(start.kernel.tastes, parameters, start.search)
        self.people = sum(blocks.collect(lambda block: block.unit_mass.sum()))

    @property
    def kernel(self) -> Mixed:
        return replace(self.start, draws=self.draws, tastes=self.pivoting.tastes, anchor=self.theta)

    def _move_to(self, optimum: Optimum) -> None:
        self.theta = turned_positive(self.kernel, optimum.theta, self.search)
        self.steps += optimum.iterations

    def _score(self, draws: int, tolerance: float) -> Optimum:
        set_stage(f"{draws:,} draws")
        brief = self.search.brief(min(25, max(self.search.maxiter - self.steps, 0)), tolerance)
        optimum = climb_by_scoring(replace(self.kernel, draws=draws), self.blocks, self.theta, brief)
        self._move_to(optimum)
        return optimum

    def _needs_more_draws(self, error: float) -> bool:
        return self.may_add_draws and error > ACCEPTED_ERROR and self.draws < MOST_DRAWS

    def approach(self) -> None:
        """Find the point, and the draws that it needs, before any Hessian is paid for."""
        # A gradient's own noise is about `len(theta) / draws`, and more draws will move the top by as much.
        for few in (64, 256):
            if few < self.draws:
                self._score(few, tolerance=2 * len(self.theta) / few)
        while True:
            optimum = self._score(self.draws, tolerance=len(self.theta) / self.draws / 4)
            if self.steps >= self.search.maxiter or not np.isfinite(optimum.information).all():
                return
            # The scoring information is on the large side, which makes the error look about a quarter smaller.
            error = 1.3 * simulation_error(self.kernel, self.blocks, optimum, self.search)[0]
            self.pivoting, self.theta, self.search = self.pivoting.revised(
                self.theta, optimum.information, self.people, self.search
            )
            if not self._needs_more_draws(error):
                break
            self.draws = more_draws(self.draws, error)
        self._score(self.draws, _SCORING_TOLERANCE)

    def _drop_empty_directions(self) -> None:
        information = scoring_terms(self.kernel, self.blocks, self.theta).information
        pivoting, theta, search = self.pivoting.revised(self.theta, information, self.people, self.search)
        if pivoting.rank < self.pivoting.rank:
            self.pivoting, self.theta, self.search = pivoting, theta, search
            self._score(self.draws, _SCORING_TOLERANCE)

    def confirm(self) -> Simulated:
        """Take one Newton step wherever the Hessian shows no top, and more draws wherever it shows too much error."""
        known = None
        for _ in range(_MOST_ROUNDS):
            set_stage(f"{self.draws:,} draws, standard errors")
            likelihood, theta = Likelihood(self.kernel, self.blocks), self.theta
            terms = likelihood(theta) if known is None else likelihood(theta, 1)._replace(information=known)
            optimum = maximise(likelihood, theta, self.search.brief(1, _HESSIAN_TOLERANCE), terms, last_order=0)
            if optimum.failure:
                self._move_to(optimum)
                if self.steps >= self.search.maxiter or not optimum.iterations:
                    break
                self._drop_empty_directions()
                known = None
                continue
            top = optimum._replace(theta=theta, value=terms.value)
            error, llf_error = simulation_error(self.kernel, self.blocks, top, self.search, terms.gradient)
            if not self._needs_more_draws(error):
                top, search = maximise_within_bounds(likelihood, top, self.search, self.parameters)
                top = top._replace(iterations=self.steps + top.iterations)
                return Simulated(top, search, self.kernel, error, llf_error)
            self.draws = min(2 * self.draws, MOST_DRAWS)
            # A Hessian that has shown a top still serves on more draws, unless it was itself too noisy.
            known = terms.information if error < 1.5 * ACCEPTED_ERROR else None
            self._score(self.draws, _SCORING_TOLERANCE)
        return unsettled(optimum, Point(self.kernel, self.theta, self.search, self.steps))
