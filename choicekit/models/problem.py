"""One call of `fit`: the blocks, the user's start and fixed values, and the logit that every model starts from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.design.formula import find_parameter
from choicekit.errors import ChoiceKitError, check_count, listing
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.logit_fit import NoEstimate, fit_firth, fit_logit
from choicekit.estimation.optimiser import Optimum, Search, invert, is_positive, scaled
from choicekit.kernels.base import Kernel
from choicekit.kernels.logit import Logit
from choicekit.models import refusals
from choicekit.results.records import Estimation

if TYPE_CHECKING:
    from choicekit.models.base import Model


def by_position(values: Any, names: list[str], what: str) -> dict[int, float]:
    """Values that a user gave by parameter name."""
    if values is None:
        return {}
    if not hasattr(values, "items"):
        raise ChoiceKitError(f"{what} takes values by name, such as {{'{names[0] if names else 'price'}': -0.5}}.")
    index, found = {name: position for position, name in enumerate(names)}, {}
    for name, value in values.items():
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise ChoiceKitError(f"{what} gives '{name}' the value {value!r}. It must be a finite number.")
        found[index[name if name in index else find_parameter(name, names)]] = float(value)
    return found


def restrict(
    reported: Callable[[Array], Array], theta: Array, values: Mapping[int, float], search: Search
) -> tuple[Array, Search]:
    """Move `theta` to where some reported parameters, linear in it, have given values; and keep the search there."""
    if not values:
        return theta, search
    held, identity = np.array(sorted(values)), np.eye(len(theta))
    rows = np.array([reported(move)[held] for move in identity]).T
    theta = theta.copy()
    theta[held] += np.linalg.solve(rows[:, held], [values[each] for each in held] - reported(theta)[held])
    identity[held] -= np.linalg.solve(rows[:, held], rows)
    return theta, replace(search, basis=np.delete(identity, held, axis=1), held=tuple(held))


class Problem:
    def __init__(self, model: "Model", blocks: Blocks[Block], start: Any, fixed: Any, maxiter: int) -> None:
        self.model, self.blocks = model, blocks
        self.start, self.fixed = by_position(start, model.names, "start="), by_position(fixed, model.names, "fixed=")
        self.notes: list[str] = []
        self.inert = self._inert()
        self.fixed = {place: 0.0 for weight in self.inert for place in model.places_of(weight)} | self.fixed
        joint = set(model.joint)
        if joint & set(self.fixed) and not joint <= set(self.fixed):
            raise ChoiceKitError(
                f"{listing(model.names[each] for each in model.joint)} describe one covariance matrix, so fixed= must "
                "hold all of them or none."
            )
        cases, mass = model.sample.cases, sum(blocks.collect(lambda block: block.mass.sum()))
        self.mass = mass
        # Rounding grows with the data, while a given distance in standard errors matters less.
        tolerance = float(np.clip(1e-14 * cases, 1e-12, 1e-8)) * mass / cases
        self.search = Search(check_count("maxiter", maxiter, 0, 1_000_000), tolerance)

    def _inert(self) -> list[int]:
        """Per-alternative weights of a variable that is 0 throughout for that alternative, such as a car's wait."""
        design, utility = self.model.design, self.model.kernel.utility
        if not design.shape[2]:
            return []
        seen = self.blocks.sum(
            lambda block: utility.total(block.present * 1.0, replace(block, specific=np.abs(block.specific)))
        )
        uncentred = np.ones(len(seen), bool) if design.centres is None else design.centres == 0
        weights = np.arange(utility.size)[utility.specific]
        found = [int(weight) for weight in weights if seen[weight] == 0 and uncentred[weight]]
        # A variable that is 0 for every alternative is a fault in the data, which the identification check names.
        variables = [design.weights[weight][0] for weight in found]
        found = [
            weight
            for weight, name in zip(found, variables, strict=True)
            if variables.count(name) < utility.alternatives
        ]
        if found:
            names = listing((design.names[weight] for weight in found), quote=False)
            self.notes.append(f"The variable is 0 in every row for {names}, so there is no weight to estimate.")
        return found

    def begin(self, theta: Array, use_start: bool = True) -> tuple[Array, Search]:
        """The model's own start values, overridden by the user's, and the search that keeps the fixed ones."""
        model, values = self.model, (self.start if use_start else {}) | self.fixed
        if values:
            params = model.reported(theta).copy()
            params[list(values)] = list(values.values())
            theta = theta.copy()
            theta[model.joint] = model.working(params)[model.joint]
            values |= {place: theta[place] for place in model.joint if place in values}
        theta = restrict(model.uncentred, theta, values, self.search)[0]
        return restrict(model.uncentred, theta, {place: values[place] for place in self.fixed}, self.search)

    def logit(self, fixed: Mapping[int, float], final: bool = False, firth: bool = False) -> tuple[Optimum, Search]:
        """Fit the plain logit on the same variables, or raise an error that names why it has no estimates.

        `fixed` goes by weight. If the logit is not the `final` model, it only gives start values, roughly.
        """
        design, kernel = self.model.design, Logit(self.model.kernel.utility)
        fixed, start = dict.fromkeys(self.inert, 0.0) | dict(fixed), self.start if final else {}
        search = self.search if final else replace(self.search, maxiter=100)
        theta = restrict(design.reported, np.zeros(kernel.utility.size), start | fixed, search)[0]
        theta, search = restrict(design.reported, theta, fixed, search)
        free = np.setdiff1d(np.arange(len(theta)), list(fixed))
        costs = np.ones(len(theta))
        costs[design.constant_positions] = 1e-3
        try:
            if firth:
                return fit_firth(kernel, self.blocks, theta, search), search
            return fit_logit(kernel, self.blocks, theta, search, costs[free], rough=not final), search
        except NoEstimate as fault:
            names = self.model.weight_names
            if fault.separated:
                raise refusals.separated(design, names, free[fault.involved], self.blocks) from None
            raise refusals.unidentified(design, names, free[fault.involved], self.blocks) from None

    def fixed_weights(self) -> dict[int, float]:
        """The fixed values that are weights of the plain logit too."""
        return {place: value for place, value in self.fixed.items() if place < self.model.kernel.utility.size}

    def conclude(
        self, optimum: Optimum, search: Search, kernel: Kernel, fault: str | None = None, **rest: Any
    ) -> tuple[Array, Estimation]:
        """The record of a fit. `fault` is the model's own diagnosis of why the optimum is none, with its remedy."""
        names, information = self.model.names, search.free(optimum.information)
        failure = fault
        if failure is None and optimum.failure:
            failure = f"{optimum.failure}. Try a larger maxiter=, other start= values or a simpler model."
        usable = bool(np.isfinite(information).all()) and is_positive(scaled(information)[0])
        if failure is None and (flat := self._flat(information, usable, search)):
            failure = (
                f"the likelihood is flat along {listing(names[each] for each in flat)}, so the data do not determine "
                "those. Hold one with fixed=, or use a simpler model."
            )
        bread = search.whole(invert(information)) if usable else np.full((len(names),) * 2, np.nan)
        rest["notes"] = self.notes + rest.get("notes", [])
        fixed = [names[place] for place in sorted(self.fixed)]
        llf = rest.pop("llf", optimum.value)
        return optimum.theta, Estimation(float(llf), failure, optimum.iterations, fixed, bread, kernel=kernel, **rest)

    def _flat(self, information: Array, usable: bool, search: Search) -> list[int]:
        """The parameters beyond the logit's that the others make redundant. The logit's were checked at the start."""
        free = np.setdiff1d(np.arange(len(self.model.names)), search.held)
        if not usable:
            weakest = np.abs(np.linalg.eigh(scaled(np.nan_to_num(information))[0])[1][:, 0])
            return list(free[weakest > 0.5 * weakest.max()])
        inflation = np.diagonal(np.linalg.inv(scaled(information)[0]))
        return list(free[(inflation > 1e6) & (free >= self.model.weight_count)])
