"""One call of `fit`: the blocks, the user's start and fixed values, and the logit that every model starts from."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError, check_count, listing
from choicekit.estimation.active_set import hold, tie
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.constraints import Constraints, read_constraints
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.logit_fit import NoEstimate, fit_firth, fit_logit
from choicekit.estimation.optimiser import Optimum, Search, invert, is_positive, scaled
from choicekit.estimation.parameters import NamedValues, Parameters
from choicekit.kernels.logit import Logit
from choicekit.models import refusals
from choicekit.results.estimation import Estimation, Penalty
from choicekit.results.specification import Specification


class Solution(NamedTuple):
    theta: Array
    estimation: Estimation

    def noting(self, *notes: str, **details: float | Array) -> "Solution":
        """With sentences for the summary, and figures of the model's own that are saved with the fit."""
        figures = {name: np.asarray(value, float) for name, value in details.items()}
        return self._replace(
            estimation=replace(self.estimation, notes=[*self.estimation.notes, *notes], details=figures)
        )


class Problem:
    def __init__(
        self,
        specification: Specification,
        blocks: Blocks[Block],
        start: NamedValues | None,
        fixed: NamedValues | None,
        maxiter: int,
        constraints: Constraints = None,
    ) -> None:
        self.specification, self.blocks = specification, blocks
        self.parameters = parameters = specification.parameters
        self.start = parameters.by_position(start, "start=")
        self.inert = _inert_weights(specification, blocks)
        self.fixed = {place: 0.0 for weight in self.inert for place in parameters.belonging_to(weight)}
        self.fixed |= parameters.by_position(fixed, "fixed=")
        self.fixed, self.ties = read_constraints(constraints, parameters, self.fixed)
        parameters.check_can_hold(set(self.fixed))
        # Rounding grows with the data, while a given distance in standard errors matters less.
        cases = specification.sample.cases
        tolerance = float(np.clip(1e-14 * cases, 1e-12, 1e-8)) * blocks.mass / cases
        self.search = Search(check_count("maxiter", maxiter, 0, 1_000_000), tolerance)

    def on(self, blocks: Blocks[Block]) -> Self:
        """The same problem, with the same cases held in another way."""
        problem = copy.copy(self)
        problem.blocks = blocks
        return problem

    def likelihood(self, blocks: Blocks[Block] | None = None) -> Likelihood:
        return Likelihood(self.specification.kernel, blocks or self.blocks, self.parameters.admits)

    def begin(self, theta: Array, use_start: bool = True) -> tuple[Array, Search]:
        """The model's own start values, overridden by the user's, and the search that keeps the fixed ones."""
        parameters, given = self.parameters, (self.start if use_start else {}) | self.fixed
        if not given and not self.ties:
            return theta, self.search
        params = parameters.reported(theta)
        params[list(given)] = list(given.values())
        working = parameters.working(params)
        # One start value of a joint group changes all that the kernel has of that group.
        given |= {place: working[place] for place in parameters.joint}
        theta = hold(theta, self.search, parameters, given)[0]
        theta, search = hold(theta, self.search, parameters, {place: given[place] for place in self.fixed})
        theta, search = tie(theta, search, parameters, self.ties)
        if not parameters.admits(theta):
            raise ChoiceKitError("The constraints lead to start values that the model cannot have. Give start= others.")
        return theta, search

    def logit(
        self, fixed: Mapping[int, float], is_final: bool = False, penalty: Penalty | None = None
    ) -> tuple[Optimum, Search]:
        """Fit the plain logit on the same variables, or raise an error that names why it has no estimates.

        `fixed` goes by weight. Unless the logit is the model itself, it only gives start values, roughly.
        """
        design = self.specification.design
        kernel, weights = Logit(self.specification.utility), Parameters.of(design)
        fixed = dict.fromkeys(self.inert, 0.0) | dict(fixed)
        search = self.search if is_final else replace(self.search, maxiter=100)
        theta = hold(weights.start(), search, weights, (self.start if is_final else {}) | fixed)[0]
        theta, search = hold(theta, search, weights, fixed)
        # They may be what identifies the weights.
        theta, search = tie(
            theta, search, weights, [each for each in self.ties if set(each.factors) <= set(weights.names)]
        )
        free = search.free_places(len(theta))
        # A constant is blamed for separation sooner than a variable is.
        costs = np.where(np.isin(free, design.constant_positions), 1e-3, 1)
        try:
            if penalty == "firth":
                return fit_firth(kernel, self.blocks, theta, search), search
            return fit_logit(kernel, self.blocks, theta, search, costs, rough=not is_final), search
        except NoEstimate as fault:
            refusal = refusals.separated if fault.separated else refusals.unidentified
            raise refusal(design, self.specification.weight_names, free[fault.involved], self.blocks) from None

    def logit_start(self) -> Array:
        """The plain logit's weights, and then each other parameter where it has no effect."""
        specification, names = self.specification, self.parameters.names
        values = specification.logit_values({names[place]: value for place, value in self.fixed.items()})
        # A weight that is held on another scale is left out, since it may be held for being unidentified.
        weights = range(self.parameters.weight_count)
        logit = self.logit({place: values.get(names[place], 0.0) for place in self.fixed if place in weights})[0]
        return np.append(logit.theta, self.parameters.start()[len(weights) :])

    def conclude(self, optimum: Optimum, search: Search, fault: str | None = None) -> Solution:
        """The record of a fit. `fault` is the model's own diagnosis of why the optimum is none, with its remedy."""
        names, information = self.parameters.names, search.free(optimum.information)
        is_usable = bool(np.isfinite(information).all()) and is_positive(scaled(information)[0])
        failure = fault or self._failure(optimum, search, is_usable)
        bread = search.whole(invert(information)) if is_usable else np.full((len(names),) * 2, np.nan)
        notes = []
        if self.inert:
            inert = listing((self.specification.design.names[weight] for weight in self.inert), quote=False)
            notes.append(f"The variable is 0 in every row for {inert}, so there is no weight to estimate.")
        fixed = [names[place] for place in sorted(self.fixed)]
        return Solution(
            optimum.theta,
            Estimation(float(optimum.value), failure, optimum.iterations, fixed, bread, notes=notes, ties=self.ties),
        )

    def runaway(self, theta: Array) -> str | None:
        """The first free parameter that is on its way to a limit, in words."""
        for place, limit in self.parameters.runaways(theta).items():
            if place not in self.fixed:
                return f"'{self.parameters.names[place]}' runs off to {limit}"
        return None

    def _failure(self, optimum: Optimum, search: Search, is_usable: bool) -> str | None:
        if runaway := self.runaway(optimum.theta):
            return f"{runaway}. Hold it with fixed=, or use a simpler model."
        if optimum.failure:
            return f"{optimum.failure}. Try a larger maxiter=, other start= values or a simpler model."
        free, unit = search.free_places(len(optimum.theta)), scaled(np.nan_to_num(search.free(optimum.information)))[0]
        if is_usable:
            # The weights were shown to be identified at the start.
            is_flat = (np.diagonal(np.linalg.inv(unit)) > 1e6) & (free >= self.parameters.weight_count)
        else:
            weakest = np.abs(np.linalg.eigh(unit)[1][:, 0])
            is_flat = weakest > 0.5 * weakest.max()
        if not is_flat.any():
            return None
        return (
            f"the likelihood is flat along {listing(self.parameters.names[place] for place in free[is_flat])}, so the "
            "data do not determine those. Hold one with fixed=, or use a simpler model."
        )


def _inert_weights(specification: Specification, blocks: Blocks[Block]) -> list[int]:
    """Per-alternative weights of a variable that is 0 throughout for that alternative, such as a car's wait."""
    design, utility = specification.design, specification.utility
    if not design.specific:
        return []
    sizes = blocks.sum(
        lambda block: utility.total(block.present * 1.0, replace(block, specific=np.abs(block.specific)))
    )
    is_zero = sizes == 0 if design.centres is None else (sizes == 0) & (design.centres == 0)
    by_variable = design.split(is_zero)[1]  # (variable, alternative)
    # A variable that is 0 for every alternative is a fault in the data, which the identification check names.
    is_inert = by_variable & ~by_variable.all(axis=1, keepdims=True)
    return (utility.specific.start + np.flatnonzero(is_inert)).tolist()
