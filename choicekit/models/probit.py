"""The multinomial probit."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import text
from choicekit.design.block import Block
from choicekit.design.layout import Layout
from choicekit.design.missing import Missing
from choicekit.display.sections import Section, Text
from choicekit.errors import ChoiceKitError, NotProvided, check_count, check_seed, listing
from choicekit.estimation.barrier import LEAST_OWN_PART, maximise_inside
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.groups import CholeskyFactor
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import is_positive, scaled
from choicekit.estimation.parameters import Parameters
from choicekit.estimation.quasi_newton import maximise_by_scores
from choicekit.kernels.probit import Probit
from choicekit.models.base import Model
from choicekit.models.problem import Problem, Solution
from choicekit.results.claims import ErrorStructure, View
from choicekit.results.fit import Fit
from choicekit.results.options import Options
from choicekit.results.specification import LinearUtility

MAX_ALTERNATIVES = 20
_FIRST_DRAWS = 32
_SMALL_UNIT = 5.0
"""If a difference has this many times the first one's standard deviation, that one is a poor unit."""
_LOGIT_SCALE = 1.8
"""About the standard deviation of a difference of two Gumbel errors."""


@dataclass(frozen=True, kw_only=True)
class ProbitOptions(Options):
    draws: int
    seed: int


@dataclass(frozen=True)
class ProbitSpecification(LinearUtility):
    options: ProbitOptions
    title = "Multinomial probit"

    @property
    def error_covariance(self) -> CholeskyFactor:
        others = [text(label) for label in self.design.alternatives[1:]]
        if len(others) >= MAX_ALTERNATIVES:
            raise ChoiceKitError(
                f"A probit with {len(others) + 1:,} alternatives has {len(others) * (len(others) + 1) // 2 - 1:,} "
                f"covariance parameters; the limit is {MAX_ALTERNATIVES} alternatives. Use NestedLogit or MixedLogit."
            )
        return CholeskyFactor.over(others, is_normalised=True)

    def make_parameters(self) -> Parameters:
        return Parameters.of(self.design, self.error_covariance)

    def make_kernel(self) -> Probit:
        originals = tuple(launch.like for launch in self.design.launches)
        return Probit(self.utility, self.options.draws, self.options.seed, originals)

    def kernel_at(self, theta: Array) -> Probit:
        return replace(self.make_kernel(), anchor=theta)

    @property
    def layout(self) -> Layout:
        # The work is in special functions and not in memory, so blocks are small enough for every core to have one.
        return Layout(simulated=True, named=True, extra_width=2 * self.options.draws, numbers=400_000)

    @property
    def errors(self) -> ErrorStructure:
        return ErrorStructure("probit", describes_options=True)

    def log_odds(self) -> View:
        raise NotProvided("A probit has no odds ratios. Use Market(fit).marginal_effects(column) or wtp(fit, price).")


class ProbitFit(Fit):
    specification: ProbitSpecification

    def model_alerts(self) -> list[str]:
        covariance = self.specification.error_covariance
        if not self.converged or not covariance.names:
            return []
        alerts = []
        limits = {name: 0.3 if name.startswith("corr") else self.params[name] / 2 for name in covariance.names}
        if weak := [name for name, limit in limits.items() if self.bse[name] > limit]:
            alerts.append(
                f"{listing(weak, quote=False)} {'is' if len(weak) == 1 else 'are'} barely identified: the 95% "
                "interval covers most possible values. A nested logit asks less of the data."
            )
        root = covariance.root(self.theta[-len(covariance.names) :])
        unit_rows = root / np.linalg.norm(root, axis=1, keepdims=True)
        details = {} if self.estimation is None else self.estimation.details
        labels = [text(label) for label in self.specification.design.alternatives]
        if pairs := [
            f"{labels[int(one)]} with {labels[int(other)]}" for one, other in details.get("never_together", ())
        ]:
            alerts.append(
                f"No case offers {listing(pairs, quote=False)}, so the data do not show how closely they compete. A "
                "penalty holds that near independence, and scenarios that offer both rest on it."
            )
        elif details.get("is_penalised"):
            alerts.append(
                "The likelihood has no single maximum short of a singular covariance of the errors, so a penalty holds "
                "the fit inside. The covariance is barely identified, and its standard errors are unreliable."
            )
        elif np.linalg.svd(unit_rows, compute_uv=False).min() < 1.01 * LEAST_OWN_PART:
            alerts.append(
                "The errors' covariance is nearly singular, so it is barely identified and its standard errors are "
                "unreliable."
            )
        deviations = np.linalg.norm(root, axis=1)
        if deviations.max() > _SMALL_UNIT:
            alerts.append(
                f"{labels[0]} and {labels[1]} are very close substitutes, and their difference is the unit of every "
                f"weight, which widens the intervals. Fit again with base='{labels[1 + deviations.argmax()]}'."
            )
        return alerts

    def comments(self) -> list[Section]:
        labels = [text(label) for label in self.specification.design.alternatives]
        if len(labels) < 3:
            return []
        kernel = self.specification.make_kernel()
        ones, others = np.transpose(list(combinations(range(len(labels)), 2)))

        def log_distances(theta: Array) -> Array:
            factor = kernel.factor(theta)
            variances = np.square(factor[ones] - factor[others]).sum(axis=1)
            return np.log(variances / variances.mean()) / 2

        note = (
            "The standard deviation of each pair's error difference, relative to the average pair's. It does not "
            "depend on the base. Independent errors give 1 throughout, and a pair below 1 are close substitutes."
        )
        pairs = [f"{one} and {other}" for one, other in combinations(labels, 2)]
        table = self.derive(View(log_distances, pairs, note=note), "Distance between alternatives")
        return [
            Text(f"sd and corr describe each error less that of {labels[0]}; sd:{labels[1]} is fixed at 1."),
            *replace(table.transformed(np.exp, "thousandths"), alerts=()).sections(),
        ]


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

    Examples
    --------
    >>> fit = ck.MultinomialProbit("price + display", ck.examples.load("coffee"), draws=32).fit()
    >>> list(fit.params.filter(like="sd:").index)
    ['sd:Casa', 'sd:Daily']
    """

    specification_class = ProbitSpecification
    fit_class = ProbitFit
    specification: ProbitSpecification

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: Missing = "raise",
        *,
        draws: int = 128,
        seed: int = 0,
        base: Label = None,
    ) -> None:
        options = ProbitOptions(draws=check_count("draws", draws, 8, 16384), seed=check_seed(seed), base=base)
        self.build(formula, data, missing, options)

    def estimate(self, problem: Problem) -> Solution:
        covariance, options = self.specification.error_covariance, self.specification.options
        weights = problem.logit_start()[: problem.parameters.weight_count] / _LOGIT_SCALE
        independent = np.linalg.cholesky((np.eye(covariance.size) + 1) / 2)
        theta, search = problem.begin(np.append(weights, covariance.values_of(independent)))
        kernel = self.specification.kernel_at(theta)
        likelihood, is_penalised, apart = Likelihood(kernel, problem.blocks), False, np.empty((0, 2))
        if set(problem.parameters.joint) <= set(search.held):
            optimum = maximise_by_scores(likelihood, theta, search, problem.parameters)[0]
        else:
            sketch = likelihood.with_kernel(replace(kernel, draws=min(options.draws, _FIRST_DRAWS)))
            apart = _pairs_never_together(problem.blocks, covariance.size + 1)
            optimum, is_penalised = maximise_inside(likelihood, sketch, theta, search, covariance, len(apart) > 0)
        fault = None
        if not optimum.failure and not is_positive(scaled(search.free(optimum.information))[0]):
            fault = (
                "these data do not identify the errors' covariance, which has become nearly singular. Use NestedLogit, "
                "more draws or more cases, or hold the sd and corr parameters with fixed=."
            )
        note = f"Simulated by GHK with {options.draws} scrambled Sobol draws for each case (seed {options.seed})."
        solution = problem.conclude(optimum, search, fault)
        theta, estimation = solution.noting(note, is_penalised=float(is_penalised), never_together=apart)
        return Solution(theta, replace(estimation, kernel=kernel))


def _pairs_never_together(blocks: Blocks[Block], size: int) -> Array:
    """(pair, 2): codes of alternatives that no case offers together. No choice shows how their errors are related."""

    def meetings(block: Block) -> Array:
        is_offered = ((block.alts == np.arange(size)[:, None, None]) & block.present).any(axis=1)  # (alternative, case)
        return (is_offered * block.mass) @ is_offered.T

    return np.argwhere(np.triu(blocks.sum(meetings) == 0, 1))
