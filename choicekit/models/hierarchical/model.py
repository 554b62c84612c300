"""Building and sampling a hierarchical logit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from choicekit.aliases import Array, Frame, Label
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.source import Source
from choicekit.design.formula import Formula
from choicekit.design.missing import Missing
from choicekit.design.order import Order, read_order
from choicekit.errors import ChoiceKitError, check_count, check_seed, warn
from choicekit.estimation.bayes import chains, convergence
from choicekit.estimation.bayes.people import People
from choicekit.estimation.identification import collinear_set
from choicekit.estimation.likelihood import Likelihood
from choicekit.kernels.logit import Logit
from choicekit.models import refusals
from choicekit.models.base import Model
from choicekit.models.hierarchical.fit import HierarchicalFit, individuals_of, steps_for
from choicekit.models.hierarchical.order import ordering_of
from choicekit.models.hierarchical.prior import prior_of, read_prior, typical_covariance
from choicekit.models.hierarchical.specification import MAX_PEOPLE, HierarchicalOptions, HierarchicalSpecification
from choicekit.models.mixed.specification import EVERY_WEIGHT, read_shift
from choicekit.progress import progress
from choicekit.results.estimation import Estimation
from choicekit.results.options import Options
from choicekit.threads import single_threaded_blas


class HierarchicalLogit(Model):
    """Hierarchical Bayes: each person has their own weights, from a normal population with a full covariance.

    Parameters
    ----------
    formula, missing, base
        As for `MultinomialLogit`.
    data : ChoiceData
        With ``panel=``. Sampling weights weight the markets and the averages, and not the estimates.
    shift : str or dict, optional
        Chooser variables that move every mean, such as ``"age + segment"``, or some: ``{"price": "income"}``.
    order : dict, optional
        What everyone agrees on: that ``"lower"`` or ``"higher"`` values of an attribute are better, or a list of its
        levels from the best.
    prior : dict, optional
        ``{"variance": 1, "df": 3}`` is the conventional inverse Wishart on the weights as they are coded. The default
        depends on no unit and no base level.
    seed : int

    Examples
    --------
    >>> coffee = ck.examples.load("coffee")
    >>> fit = ck.HierarchicalLogit("price | 0", coffee, order={"price": "lower"}).fit()
    >>> bool((fit.partworths().upper["price"] < 0).all())
    True
    """

    specification_class = HierarchicalSpecification
    fit_class = HierarchicalFit
    takes_stages = True
    specification: HierarchicalSpecification
    cases: Cases

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: Missing = "raise",
        *,
        shift: Mapping[str, str] | str | None = None,
        order: Order | None = None,
        prior: Mapping[str, float] | None = None,
        seed: int = 0,
        base: Label = None,
    ) -> None:
        options = HierarchicalOptions(
            random={EVERY_WEIGHT: "normal"},
            correlated=True,
            shift=read_shift(shift),
            wtp_space=None,
            draws=None,
            seed=check_seed(seed),
            order=read_order(order),
            prior=read_prior(prior),
            base=base,
        )
        self.build(formula, data, missing, options)

    def source(self, formula: Formula, data: Frame, options: Options) -> Source:
        cases = refusals.without_counts(super().source(formula, data, options), "HierarchicalLogit").local(
            "HierarchicalLogit"
        )
        if cases.members is None:
            raise ChoiceKitError("HierarchicalLogit needs to know who chose. Name that column with panel= (--panel).")
        if not 1 < len(cases.members.labels) <= MAX_PEOPLE:
            raise ChoiceKitError(
                f"HierarchicalLogit takes 2 to {MAX_PEOPLE:,} people, and '{cases.roles.panel}' has "
                f"{len(cases.members.labels):,}. Check the column, or take a sample of them."
            )
        return cases

    def build(
        self, formula: str, data: Frame, missing: Missing, options: Options, alternatives: Sequence[Label] = ()
    ) -> None:
        super().build(formula, data, missing, options, alternatives)
        specification = self.specification
        design, own = specification.design, specification.options
        if not design.weights:
            raise ChoiceKitError(f"The formula '{formula}' has no parameters. Add a variable or the constants.")
        self._pooled = Likelihood(Logit(specification.utility), self.blocks)
        # A prior would give estimates even for weights that the design confounds, so that is checked first.
        if self.cases.outcome is not None:
            involved = collinear_set(self._pooled(np.zeros(len(design.weights))).information)
            if involved is not None:
                raise refusals.unidentified(design, design.names, np.flatnonzero(involved), self.blocks, can_hold=False)
        typical = typical_covariance(design, self.cases, self.blocks, specification.utility)
        self.specification = replace(
            specification, prior=prior_of(own.prior, typical), ordering=ordering_of(own.order, design, typical)
        )

    def _pooled_weights(self) -> Array:
        """A plain logit's, for a start. The prior keeps them finite where a level was never chosen."""
        assert self.specification.prior is not None
        precision = np.linalg.inv(self.specification.prior.typical)
        weights = np.zeros(len(precision))
        for _ in range(4):
            _, gradient, information = self._pooled(weights)
            weights = weights + np.linalg.solve(information + precision, gradient - precision @ weights)
        return weights

    def fit(self, maxiter: int = 40_000) -> HierarchicalFit:  # type: ignore[override]
        """Sample the posterior with four chains, until they have converged.

        That is an R-hat under 1.01 with 400 effective draws for every mean, and under 1.05 with 100 for every standard
        deviation.

        Parameters
        ----------
        maxiter : int
            The most iterations of each chain after its warm-up.

        Returns
        -------
        HierarchicalFit
            If it reaches `maxiter` first, it warns and has ``converged=False``.

        Examples
        --------
        >>> ck.HierarchicalLogit("price | 0", ck.examples.load("coffee")).fit().converged
        True
        """
        specification, parameters = self.specification, self.specification.parameters
        self.cases.require_choices()
        check_count("maxiter", maxiter, 20, 10_000_000)
        with progress(specification.title), single_threaded_blas():
            steps = steps_for(specification, self.blocks.shards.pieces[0].items)
            self._check_shifts(steps.people)
            sample = chains.sample(steps, self._pooled_weights(), maxiter, specification.options.seed)
        people, failure = steps.people, None
        if not convergence.shortfall(sample.mixing) < 1:
            failure = (
                f"after {sample.iterations:,} iterations, {convergence.describe(sample.mixing)}. Try a larger maxiter= "
                "or fewer weights."
            )
            warn(f"The fit did not converge: {failure}")
        chance = np.exp(people.by_chance() / people.picks)
        details = {
            "draws": sample.theta,
            "paired": sample.paired,
            "mixing": sample.mixing,
            "averages": np.average(sample.mean_weights, axis=0, weights=people.mass),
            "root_likelihoods": np.average([sample.root_likelihoods, chance], axis=1, weights=people.mass),
        }
        llf = float(sample.log_likelihoods @ people.mass)
        estimation = Estimation(llf, failure, sample.iterations, [], bread=np.empty(0), details=details)
        means = np.mean([parameters.reported(each) for each in np.concatenate(sample.theta)], axis=0)
        individuals = individuals_of(self.cases, people, sample.tastes, sample.mean_weights)
        return HierarchicalFit(specification, parameters.working(means), self, estimation, individuals=individuals)

    def _check_shifts(self, people: People) -> None:
        if (involved := collinear_set(people.drivers.T @ people.drivers)) is not None:
            names = np.array(self.specification.design.personal_names)[involved[1:]]
            raise ChoiceKitError(
                f"In shift=, '{names[-1]}' is the same for everyone or repeats the others. Take it out."
            )
