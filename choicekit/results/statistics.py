"""What a maximum of the likelihood adds to the values: a covariance, measures of fit and information criteria."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, get_args

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.names import as_list
from choicekit.design.restrictions import Tie
from choicekit.errors import ChoiceKitError, check_option
from choicekit.estimation.complexity import Complexity, effective_complexity
from choicekit.estimation.covariance import Covariance, Groups, Kind
from choicekit.estimation.uncertainty import DeltaMethod, NoUncertainty, Uncertainty
from choicekit.progress import with_progress
from choicekit.results.estimation import Estimation
from choicekit.results.profiles import Profiles
from choicekit.results.saving import Content
from choicekit.results.training import Training, needs_data
from choicekit.results.values import Values


@dataclass(frozen=True, repr=False, eq=False)
class Statistics(Values):
    """Figures are computed from `training` when first asked for. A loaded fit has them in `saved` instead."""

    training: Training | None = None
    estimation: Estimation | None = None
    covariance: Covariance | None = None
    saved: Content | None = None

    def require_training(self, purpose: str) -> Training:
        if self.training is None:
            raise needs_data(purpose)
        return self.training

    def require_estimation(self, purpose: str) -> Estimation:
        if self.estimation is None:
            raise ChoiceKitError(f"{purpose} needs estimates, and these weights were given to with_params. Use fit().")
        return self.estimation

    def require_covariance(self, purpose: str) -> Covariance:
        self.require_estimation(purpose)
        assert self.covariance is not None
        return self.covariance

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return NoUncertainty(self.theta) if self.covariance is None else DeltaMethod.of(self.theta, self.covariance)

    @property
    def joint_uncertainty(self) -> Uncertainty:
        """Under a control function, its points also have the first stage's coefficients, after `theta`."""
        stage, covariance = self.specification.first_stage, self.covariance
        if stage is None or covariance is None or covariance.checks is None or covariance.checks.joint is None:
            return self.uncertainty
        return DeltaMethod.of(
            np.append(self.theta, stage.coefficients), replace(covariance, matrix=covariance.checks.joint)
        )

    @property
    def fixed(self) -> list[str]:
        return [] if self.estimation is None else self.estimation.fixed

    @property
    def held(self) -> dict[str, float]:
        """The fixed parameters with their values."""
        return self.params[self.fixed].to_dict()

    @property
    def ties(self) -> list[Tie]:
        return [] if self.estimation is None else self.estimation.ties

    @property
    def converged(self) -> bool:
        """Whether the estimates are a maximum of the likelihood."""
        return self.estimation is not None and self.estimation.failure is None

    @property
    def cov_type(self) -> str:
        """Which covariance is in use: "hessian", "robust", "cluster" or "posterior"."""
        return self.require_covariance("The covariance").kind

    @with_progress
    def with_cov(self, kind: Kind, groups: Groups = None) -> Self:
        """The same estimates with other standard errors.

        Parameters
        ----------
        kind : {"hessian", "robust", "cluster"}
        groups : str or list of two, optional
            The column or columns to cluster by, if not those that `fit` would choose.

        Returns
        -------
        Fit

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.cov_type, fit.with_cov("robust").cov_type
        ('cluster', 'robust')
        """
        estimation, current = self.require_estimation("with_cov"), self.require_covariance("with_cov")
        check_option("kind", kind, get_args(Kind))
        wanted = as_list(groups)
        if not wanted and kind == "cluster":
            wanted = self.specification.sample.default_groups
        if kind == current.kind and all(isinstance(name, str) for name in wanted) and wanted == list(current.groups):
            return self
        if kind == "hessian" and not wanted and current.checks is None:
            covariance = Covariance(estimation.classical_covariance, kind)
        else:
            training = self.require_training("Changing the standard errors")
            covariance = training.covariance(self.theta, estimation, kind, groups)
        return replace(self, covariance=covariance, saved=self.saved and replace(self.saved, profile=None))

    # Under Firth's penalty, tests and intervals come from profiles.

    @cached_property
    def profiles(self) -> Profiles:
        purpose = "A profile interval"
        estimation, covariance = self.require_estimation(purpose), self.require_covariance(purpose)
        return Profiles.of(self.require_training(purpose), self.theta, estimation, covariance)

    @cached_property
    def profile(self) -> Array | None:
        """(parameter, 3): each one's 95% bounds and its test statistic."""
        if self.estimation is None or not self.estimation.penalty or not self.converged:
            return None
        if self.saved is not None:
            return self.saved.profile
        return np.column_stack([self.profiles.bounds(0.05), self.profiles.statistics()])

    def _statistics(self) -> pd.Series:
        return super()._statistics() if self.profile is None else self._named(self.profile[:, 2])

    def _bounds(self, alpha: float) -> Array:
        if self.profile is None:
            return super()._bounds(alpha)
        return self.profile[:, :2] if alpha == 0.05 else self.profiles.bounds(alpha)

    # Measures of fit.

    @cached_property
    def llf(self) -> float:
        """The log-likelihood."""
        if self.estimation is None:
            return self.require_training("The log-likelihood").loglike(self.theta)
        return self.estimation.llf

    @property
    def llnull(self) -> float:
        """The log-likelihood of a model with constants only."""
        return self.measures["llnull"]

    @property
    def measures(self) -> dict[str, float]:
        """The baselines `llnull` and `llequal`, McFadden's R² against each, and the `hit_rate`."""
        return dict(self._measures)

    @cached_property
    def _measures(self) -> dict[str, float]:
        if self.saved is not None and self.saved.measures is not None:
            return self.saved.measures
        return self.require_training("Measuring the fit").measures(self.theta, self.llf)

    @property
    def nobs(self) -> int:
        """The number of cases."""
        return self.specification.sample.cases

    @property
    def df_model(self) -> int:
        """The number of estimated parameters, less one for each constraint."""
        return len(self.theta) - len(self.require_estimation("Counting parameters").fixed) - len(self.ties)

    @property
    def aic(self) -> float:
        """Akaike's information criterion, with the parameters counted as for `bic`."""
        return 2 * self.complexity.parameters - 2 * self.llf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion.

        Under clustering, weights or counts, N is the number of clusters, and the parameters are counted as tr(H·V)
        with the sandwich covariance V.
        """
        return math.log(self.complexity.units) * self.complexity.parameters - 2 * self.llf

    @cached_property
    def complexity(self) -> Complexity:
        estimation, sample = self.require_estimation("Counting parameters"), self.specification.sample
        if self.saved is not None and self.saved.complexity is not None:
            return self.saved.complexity
        groups = self.require_covariance("BIC").groups or sample.default_groups
        if not groups and not sample.roles.is_weighted:
            return Complexity(float(self.df_model), self.nobs)
        # The data decide, and not the errors that were asked for, so that fits with any errors can be compared.
        sandwich = self.with_cov("cluster" if groups else "robust", groups).require_covariance("BIC")
        return effective_complexity(estimation.classical_covariance, sandwich, self.df_model)
