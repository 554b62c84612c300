"""The multinomial probit."""

from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import text
from choicekit.design.layout import Layout
from choicekit.display.document import Section, Text
from choicekit.errors import ChoiceKitError, check_count, listing
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Search, differenced_information, is_positive, maximise, scaled
from choicekit.kernels.probit import Probit
from choicekit.models import correlations
from choicekit.models.base import UNRELATED, Model
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, View

MAX_ALTERNATIVES = 20
_LEAST_OWN_PART = 0.05


class MultinomialProbit(Model):
    """U = w·x + ε with correlated normal errors, by the GHK simulator on scrambled Sobol draws.

    Only differences matter, so ``sd:`` and ``corr:`` describe each alternative's error less the base's. The first of
    those standard deviations is fixed at 1.

    Parameters
    ----------
    formula, data, missing, base
        As for `MultinomialLogit`.
    draws : int
        Draws for each case.
    seed : int
    """

    title = "Multinomial probit"
    kernel: Probit

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: str = "raise",
        *,
        draws: int = 128,
        seed: int = 0,
        base: Any = None,
    ) -> None:
        draws, seed = check_count("draws", draws, 8, 16384), check_count("seed", seed, 0, 2**32)
        super().__init__(formula, data, missing, draws=draws, seed=seed, base=base)

    def _configure(self) -> None:
        others = [text(label) for label in self.design.alternatives[1:]]
        if len(others) >= MAX_ALTERNATIVES:
            raise ChoiceKitError(
                f"A probit with {len(others) + 1:,} alternatives has {len(others) * (len(others) + 1) // 2 - 1:,} "
                f"covariance parameters; the limit is {MAX_ALTERNATIVES} alternatives. Use NestedLogit or MixedLogit."
            )
        self.names = self.weight_names + correlations.names(others)[1:]
        self.kernel = Probit(self._utility(), self.options["draws"], self.options["seed"])
        self.layout = Layout(simulated=True, named=True, extra_width=self.options["draws"] * 2)

    @property
    def joint(self) -> list[int]:
        return list(range(self.weight_count, len(self.names)))

    def reported(self, theta: Array) -> Array:
        size = self.weight_count
        return np.append(self.uncentred(theta)[:size], correlations.shown(np.append(1, theta[size:]))[1:])

    def working(self, params: Array) -> Array:
        size = self.weight_count
        return np.append(
            super().working(params)[:size], correlations.entries_of(np.append(1, params[size:]), self.names[size:])[1:]
        )

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        logit, size = problem.logit(dict.fromkeys(problem.fixed_weights(), 0.0))[0], len(self.design.alternatives) - 1
        independent = np.linalg.cholesky((np.eye(size) + 1) / 2)[np.tril_indices(size)][1:]
        # A difference of two Gumbel errors has a standard deviation of about 1.8.
        theta, search = problem.begin(np.append(logit.theta / 1.8, independent))
        likelihood = Likelihood(self.kernel, problem.blocks)
        # Outer products of scores guide the first steps, and BFGS the last.
        rough = maximise(likelihood, theta, replace(search, maxiter=min(search.maxiter, 8), tolerance=0.5))
        search = replace(search, tolerance=search.tolerance * 1e5)
        optimum = maximise(likelihood, rough.theta, search, secant=True)
        if flat := self._collapsed(optimum.theta, search):
            # At a singular covariance the simulator is not smooth, so the fit is held just inside that boundary.
            theta, held = optimum.theta.copy(), search.holding(list(flat), len(theta))
            theta[list(flat)] = list(flat.values())
            optimum = maximise(likelihood, theta, held, secant=True)
            # The roughness may itself have trapped the search, in which case the likelihood now rises inwards.
            rises = (likelihood(optimum.theta, 1).gradient * optimum.theta)[list(flat)].max() > 0
            freed = maximise(likelihood, optimum.theta, search, secant=True) if rises else None
            if freed is not None and not self._collapsed(freed.theta, search):
                optimum = freed
            else:
                search = held
        scales = 1 / np.sqrt(np.maximum(np.diagonal(rough.information), 1e-300))
        information = differenced_information(likelihood, optimum.theta, np.where(scales < 1e100, scales, 1))
        optimum = optimum._replace(information=information, iterations=optimum.iterations + rough.iterations)
        fault = None
        if not optimum.failure and not is_positive(scaled(search.free(information))[0]):
            fault = (
                "these data do not identify the errors' covariance, which has become nearly singular. Use NestedLogit, "
                "more draws or more cases, or hold the sd and corr parameters with fixed=."
            )
        note = (
            f"Simulated by GHK with {self.kernel.draws} scrambled Sobol draws for each case (seed {self.kernel.seed})."
        )
        return problem.conclude(optimum, search, self.kernel, fault, notes=[note])

    def _collapsed(self, theta: Array, search: Search) -> dict[int, float]:
        """The Cholesky factor's diagonal entries that are next to nothing, with the least that each may be."""
        root = self.kernel.factor(theta)[1:]
        floors = _LEAST_OWN_PART * np.linalg.norm(root, axis=1)
        places = {row: self.weight_count + row * (row + 3) // 2 - 1 for row in range(1, len(root))}
        return {
            place: np.copysign(floors[row], theta[place])
            for row, place in places.items()
            if abs(theta[place]) < floors[row] and place not in search.held
        }

    def as_logit_weights(self, held: dict[str, float]) -> dict[str, float]:
        """A probit has a scale of its own, on which only 0 is the same."""
        return {name: value for name, value in held.items() if value == 0}

    def log_odds(self) -> View:
        raise ChoiceKitError(
            "A probit has no odds ratios. Use Market(fit).marginal_effects(column) or wtp(fit, price)."
        )

    def alerts(self, fit: Fit) -> list[str]:
        if not fit.converged or len(self.design.alternatives) < 3:
            return []
        alerts = []
        errors = fit.bse.iloc[self.weight_count :]
        weak = [
            name for name, error in errors.items() if error > (0.3 if name.startswith("corr") else fit.params[name] / 2)
        ]
        if weak:
            alerts.append(
                f"{listing(weak, quote=False)} {'is' if len(weak) == 1 else 'are'} barely identified: the 95% "
                "interval covers most possible values. A nested logit asks less of the data."
            )
        factor = self.kernel.factor(fit.theta)[1:]
        unit_rows = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        if np.linalg.svd(unit_rows, compute_uv=False).min() < 1.01 * _LEAST_OWN_PART:
            alerts.append(
                "The errors' covariance is nearly singular, so it is barely identified and its standard errors are "
                "unreliable."
            )
        return alerts

    def comments(self, fit: Fit) -> list[Section]:
        labels = [text(label) for label in self.design.alternatives]
        if len(labels) < 3:
            return []
        sections: list[Section] = [
            Text(f"sd and corr describe each error less that of {labels[0]}; sd:{labels[1]} is fixed at 1.")
        ]
        pairs = np.array(list(combinations(range(len(labels)), 2)))

        def likeness(theta: Array) -> Array:
            factor = self.kernel.factor(theta)
            variances = np.square(factor[pairs[:, 0]] - factor[pairs[:, 1]]).sum(axis=1)
            return np.log(variances / variances.mean()) / 2

        note = (
            "The standard deviation of each pair's error difference, relative to the average pair's. It does not "
            "depend on the base. Independent errors give 1 throughout, and a pair below 1 are close substitutes."
        )
        table = fit.derive(
            View(likeness, [f"{labels[one]} and {labels[other]}" for one, other in pairs], note=note),
            "Distance between alternatives",
        )
        return sections + replace(table.transformed(np.exp, "thousandths"), alerts=()).sections()

    def restricted_by(self, small: Model, held: dict[str, float]) -> str:
        return "inside" if isinstance(small, MultinomialProbit) else UNRELATED

    def with_copy(self, label: Any, like: Any, nest: str | None = None) -> Self:
        model = super().with_copy(label, like, nest)
        model.kernel = replace(model.kernel, originals=(*self.kernel.originals, self.design.code_of(like)))
        return model
