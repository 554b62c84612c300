"""What all models share: from options and data to a specification, and from that to a fit."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Self, TypedDict, cast, get_args

import numpy as np

from choicekit import registry
from choicekit.aliases import Array, Frame, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import matches
from choicekit.data.source import Source, is_source, require_choices
from choicekit.design.block import Block
from choicekit.design.centring import centred
from choicekit.design.control import FirstStage
from choicekit.design.formula import Formula, parse, with_dot_expanded
from choicekit.design.missing import Missing
from choicekit.errors import ChoiceKitError, check_option, listing, unknown, warn
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.constraints import Constraints
from choicekit.estimation.covariance import Covariance, Groups, Kind, choose_kind, find_clusters
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.parameters import NamedValues
from choicekit.estimation.quasi_newton import maximise_by_scores
from choicekit.models.control import fit_first_stage, two_step_covariance
from choicekit.models.problem import Problem, Solution
from choicekit.models.scale import check_scale, settings_of
from choicekit.models.specifying import specify
from choicekit.progress import progress, with_progress
from choicekit.results.estimation import Estimation
from choicekit.results.fit import Fit
from choicekit.results.options import Options
from choicekit.results.specification import Specification
from choicekit.results.training import Training
from choicekit.threads import single_threaded_blas


class FitOptions(TypedDict, total=False):
    """What every model's `fit` takes."""

    cov: Kind | None
    start: NamedValues | None
    fixed: NamedValues | None
    maxiter: int
    groups: Groups
    constraints: Constraints


class Model(Training):
    """A formula frozen on data. A subclass names its `specification_class`; the rest has defaults."""

    specification_class: ClassVar[type[Specification]]
    fit_class: ClassVar[type[Fit]] = Fit
    takes_stages: ClassVar[bool] = False
    """Whether IIA holds for each person, without which a ranking is no series of picks."""

    def __init_subclass__(cls) -> None:
        registry.register(cls)

    def __init__(self, formula: str, data: ChoiceData, missing: Missing = "raise", *, base: Label = None) -> None:
        self.build(formula, data, missing, Options(base=base))

    @with_progress
    def build(
        self, formula: str, data: Frame, missing: Missing, options: Options, alternatives: Sequence[Label] = ()
    ) -> None:
        """What every constructor ends with."""
        formula = with_dot_expanded(formula, data.origin.attributes if is_source(data) else ())
        parsed = parse(formula)
        check_option("missing", missing, get_args(Missing))
        self.given = self.source(parsed, data, options)
        first_stage = self.with_controls(parsed, options, missing)
        needed = self.also_needed(options)
        design, sample, self.cases = specify(parsed, options, self.given, missing, alternatives, needed)
        if first_stage is not None:
            design = replace(design, controls=tuple(first_stage.residuals))
        uncentred = self.specification_class(
            type(self).__name__, formula, missing, options.settled(design), design, sample, first_stage=first_stage
        )
        for name, count in Counter(uncentred.parameters.names).items():
            if count > 1:
                raise ChoiceKitError(f"Two parameters would be called '{name}'. Rename the column.")
        design = centred(design, self.cases, uncentred.centrable)
        self.specification = uncentred if design is uncentred.design else replace(uncentred, design=design)
        self.blocks = Blocks.build(self.cases, design, self.specification.layout)
        if design.scale:
            self.specification = replace(uncentred, design=replace(design, scale_settings=settings_of(self.blocks)))

    def with_controls(self, formula: Formula, options: Options, missing: Missing) -> FirstStage | None:
        """Under instruments, fit the first stage, and give the data its residuals."""
        if not options.instruments:
            return None
        cases = self.given.local("instruments=")
        first_stage = fit_first_stage(options.plain_parts(formula), options.instruments, cases, missing)
        self.given = first_stage.with_residuals(cases, missing)
        return first_stage

    def also_needed(self, options: Options) -> list[str]:
        """The codes of variables that every case must have, though they are no part of utility."""
        return []

    def covariance(self, theta: Array, estimation: Estimation, kind: Kind | None, groups: Groups) -> Covariance:
        if self.specification.first_stage is None:
            return super().covariance(theta, estimation, kind, groups)
        likelihood = Likelihood(estimation.kernel or self.specification.kernel, self.blocks)
        cases = self.cases.local("instruments=")
        return two_step_covariance(self.specification, cases, likelihood, theta, estimation.bread, kind, groups)

    def source(self, formula: Formula, data: Frame, options: Options) -> Source:
        """The data as the model takes them. This is where it refuses a kind that it cannot fit."""
        if not is_source(data):
            raise ChoiceKitError(
                f"{type(self).__name__} takes ChoiceData, not {type(data).__name__}. Say which column is which: "
                "choicekit.ChoiceData(frame, case=..., alt=..., choice=...)."
            )
        if data.roles.has_stages and not self.takes_stages:
            raise ChoiceKitError(
                f"{type(self).__name__} takes one pick for each case. Ranks, worst choices and dual responses are for "
                "the multinomial, mixed, latent-class and hierarchical logits. Here, name only the first pick, with "
                "choice=."
            )
        outcome = data.roles.outcome
        if formula.outcome is not None and outcome is not None and not matches(formula.outcome, [outcome]):
            raise ChoiceKitError(
                f"The formula's left side is '{formula.outcome}', but the data's choice column is '{outcome}'."
            )
        return data

    def on(self, data: Source, options: Options | None = None) -> Self:
        """The same model built afresh on some of its cases, perhaps with other options."""
        specification, design = self.specification, self.specification.design
        base = design.alternatives[0]
        options = replace(options or specification.options, base=base if base in data.alternatives else None)
        # Where no alternative has weights of its own, one that these cases lack can keep its place, as in a nest.
        keeps_all = not design.has_weights_by_alternative and not specification.layout.named
        model = type(self).__new__(type(self))
        model.build(
            specification.formula, data, specification.missing, options, design.alternatives if keeps_all else ()
        )
        return model

    def __repr__(self) -> str:
        specification = self.specification
        return (
            f"{specification.kind}({specification.formula!r}) on {specification.sample.cases:,} cases, with "
            f"{listing(specification.parameters.names, 30)}"
        )

    def estimate(self, problem: Problem) -> Solution:
        """Find the maximum. This way serves any kernel; one with an exact Hessian can do better."""
        theta, search = problem.begin(problem.logit_start())
        self._check_kernel(theta)
        return problem.conclude(*maximise_by_scores(problem.likelihood(), theta, search, problem.parameters))

    def _check_kernel(self, theta: Array) -> None:
        """The model's own parameters are moved off their start, at which a mistake often has no effect."""
        kernel, moved = self.specification.kernel, theta.copy()
        moved[self.specification.parameters.weight_count :] += 0.01

        def is_sound(block: Block) -> bool:
            shares = kernel.probabilities(moved, block)
            return np.allclose(shares.sum(axis=0), 1) and np.allclose(shares[~block.present], 0)

        if not all(self.blocks.collect(is_sound)):
            raise ChoiceKitError(
                f"{type(kernel).__name__}.probabilities must sum to 1 in each case, and be 0 in empty slots."
            )

    def fit(
        self,
        cov: Kind | None = None,
        start: NamedValues | None = None,
        fixed: NamedValues | None = None,
        maxiter: int = 200,
        groups: Groups = None,
        *,
        constraints: Constraints = None,
    ) -> Fit:
        """Check that the estimates exist, and find them by maximum likelihood.

        Parameters
        ----------
        cov : {"hessian", "robust", "cluster"}, optional
            By default "cluster" on a panel and on counts whose case key has two columns, else "robust" with weights
            or counts, else "hessian".
        start : dict, optional
            Start values by parameter name.
        fixed : dict, optional
            Parameters to hold at given values.
        maxiter : int
            The most steps to take.
        groups : str or list of two, optional
            The column to cluster by, or the two for two-way clustering.
        constraints : str or list of str, optional
            Linear equalities, written as for `wald_test`: ``"time = 2 * cost"``.

        Returns
        -------
        Fit
            If it did not converge, it warns, has ``converged=False`` and says so wherever it is shown.

        Examples
        --------
        >>> model = ck.NestedLogit("price", ck.examples.load("coffee"), nests={"premium": ["Alto", "Brava"]})
        >>> model.fit(cov="robust", fixed={"lambda:premium": 0.5}).df_model
        4
        """
        return self.fit_by(self.estimate, cov, start, fixed, maxiter, groups, constraints)

    def fit_by(
        self,
        estimate: Callable[[Problem], Solution],
        cov: Kind | None,
        start: NamedValues | None,
        fixed: NamedValues | None,
        maxiter: int,
        groups: Groups,
        constraints: Constraints,
    ) -> Fit:
        specification = self.specification
        if self.cases.roles.outcome is None:
            require_choices(self.cases)
        if not specification.parameters.names:
            raise ChoiceKitError(
                f"The formula '{specification.formula}' has no parameters. Add a variable or the constants."
            )
        if specification.scale_count:
            check_scale(specification.design, self.blocks)
        # A mistake in the errors that are asked for is refused before the work.
        if (columns := choose_kind(self.cases, cov, groups)[1]) and specification.mixture is not None:
            find_clusters(self.cases, columns, specification.by_person)
        with progress(specification.title), single_threaded_blas():
            theta, estimation = estimate(Problem(specification, self.blocks, start, fixed, maxiter, constraints))
            covariance = self.covariance(theta, estimation, cov, groups)
        if estimation.failure:
            warn(f"The fit did not converge: {estimation.failure}")
        return self.fit_class(specification, theta, self, estimation, covariance)

    def check_fit_options(self, options: Mapping[str, object], others: Sequence[str] = ()) -> None:
        """Refuse names that `fit` does not take. `others` are those of the call that passes them on."""
        known = list(inspect.signature(self.fit).parameters)
        if strays := set(options) - set(known):
            raise unknown("option called", min(strays), [*others, *known])

    def with_params(self, params: NamedValues) -> Fit:
        """Use given weights, with nothing fitted or checked for identification.

        Parameters
        ----------
        params : dict or Series
            A value for every parameter, by name.

        Returns
        -------
        Fit
            It predicts, has `llf` where the data have choices, and serves a `Market` without intervals.

        Examples
        --------
        >>> model = ck.MultinomialLogit("price | 0", ck.examples.load("coffee"))
        >>> model.with_params({"price": -1}).predict().head(4).round(2).tolist()
        [0.03, 0.07, 0.11, 0.78]
        """
        parameters = self.specification.parameters
        values = parameters.by_position(params, "with_params")
        if lacking := [name for place, name in enumerate(parameters.names) if place not in values]:
            raise ChoiceKitError(f"with_params needs every parameter, and lacks {listing(lacking, 20)}.")
        theta = parameters.working(np.array([values[place] for place in range(len(values))]))
        return self.fit_class(self.specification, theta, self)


def model_of(fit: Fit, purpose: str) -> Model:
    return cast(Model, fit.require_training(purpose))
