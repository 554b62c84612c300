"""A model with values for its parameters, estimated or given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.names import as_list
from choicekit.data.outside import undeclared_message
from choicekit.display.document import Displayable, Document, Section
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, check_option, check_share, warn
from choicekit.estimation.complexity import Complexity, effective_complexity
from choicekit.estimation.covariance import KINDS, Covariance
from choicekit.estimation.uncertainty import DeltaMethod, critical_value
from choicekit.results import saving, summary
from choicekit.results.alerts import price_alerts
from choicekit.results.people import KnownPeople
from choicekit.results.profiles import Profiles
from choicekit.results.records import Estimation, FittedModel, View


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayable):
    """What `fit`, `with_params` and `load` return. It is immutable, and uses statsmodels' names.

    After `with_params` it has no covariance, so it predicts but gives no standard errors.
    """

    model: FittedModel
    theta: Array
    estimation: Estimation | None = None
    covariance: Covariance | None = None
    saved_measures: dict[str, float] | None = None
    saved_complexity: Complexity | None = None
    saved_profile: Array | None = None

    default_model_infos: ClassVar = {"Cases": lambda fit: str(fit.nobs), "Log-likelihood": lambda fit: f"{fit.llf:.2f}"}
    """The rows that statsmodels' `summary_col` adds."""

    def __post_init__(self) -> None:
        self.theta.flags.writeable = False

    def _named(self, values: Array) -> pd.Series:
        return pd.Series(values, self.model.names, copy=True)

    @property
    def params(self) -> pd.Series:
        """The estimates, by name."""
        return self._named(self.model.reported(self.theta))

    @property
    def bse(self) -> pd.Series:
        """Standard errors; NaN for a parameter that was held fixed."""
        errors = np.sqrt(np.square(self._deviations).sum(axis=0))
        return self._named(np.where(errors > 0, errors, np.nan))

    @property
    def tvalues(self) -> pd.Series:
        """The z or t statistics: against 0, except for a nest's λ, which is tested against 1.

        With Firth's penalty they are the signed roots of likelihood ratios.
        """
        if self.profile is not None:
            return self._named(self.profile[:, 2])
        return (self.params - [self.model.nulls.get(name, 0.0) for name in self.model.names]) / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`."""
        df = self.uncertainty.df
        if df is None:
            return (self.tvalues.abs() / math.sqrt(2)).map(math.erfc)
        from scipy.special import stdtr

        return 2 * stdtr(df, -self.tvalues.abs())

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals: normal, or under clustering from t with one degree of freedom fewer than clusters.

        With Firth's penalty they are profile intervals.

        Parameters
        ----------
        alpha : float
            One minus the coverage.

        Returns
        -------
        DataFrame
            The lower bounds in column 0 and the upper in column 1.
        """
        check_share("alpha", alpha)
        if self.profile is not None:
            return pd.DataFrame(
                self.profile[:, :2] if alpha == 0.05 else self._profiles.bounds(alpha), self.model.names
            )
        margin = critical_value(self.uncertainty.df, alpha) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    @cached_property
    def _profiles(self) -> Profiles:
        return Profiles.of(self.model, self.theta, *self.estimated("A profile interval"))

    @cached_property
    def profile(self) -> Array | None:
        """With Firth's penalty, each parameter's 95% bounds and its test statistic."""
        if self.estimation is None or not self.estimation.penalty or not self.converged:
            return None
        if not self.model.has_data:
            return self.saved_profile
        return np.column_stack([self._profiles.bounds(0.05), self._profiles.statistics()])

    def estimates(self, title: str) -> Estimate:
        """The parameters with their intervals."""
        bounds = np.full((2, len(self.theta)), np.nan) if self.estimation is None else self.conf_int().to_numpy().T
        return Estimate.shaped((self.params.to_numpy(), *bounds), self.model.names, None, title, alerts=self.alerts)

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates."""
        return pd.DataFrame(self._deviations.T @ self._deviations, self.model.names, self.model.names)

    @property
    def cov_type(self) -> str:
        """Which covariance is in use: "hessian", "robust" or "cluster"."""
        return self.estimated("The covariance")[1].kind

    @property
    def converged(self) -> bool:
        """Whether the estimates are a maximum of the likelihood."""
        return self.estimation is not None and self.estimation.failure is None

    @cached_property
    def llf(self) -> float:
        """The log-likelihood."""
        return self.model.loglike(self.theta) if self.estimation is None else self.estimation.llf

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
        return self.saved_measures or self.model.measures(self.theta, self.llf)

    @property
    def nobs(self) -> int:
        """The number of cases."""
        return self.model.sample.cases

    @property
    def df_model(self) -> int:
        """The number of estimated parameters."""
        return len(self.theta) - len(self.estimated("Counting parameters")[0].fixed)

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
        estimation, covariance = self.estimated("Counting parameters")
        if self.saved_complexity is not None:
            return self.saved_complexity
        groups = covariance.groups or self.model.sample.default_groups
        if not groups and self.model.sample.is_unweighted:
            return Complexity(self.df_model, self.nobs)
        # The data decide, and not the errors that were asked for, so that fits with any errors can be compared.
        sandwich = self.with_cov("cluster" if groups else "robust", groups).estimated("BIC")[1]
        return effective_complexity(estimation.bread * estimation.dispersion, sandwich, self.df_model)

    @cached_property
    def alerts(self) -> tuple[str, ...]:
        """What is wrong with the estimates, such as a λ above 1. Every table that is drawn from them repeats these."""
        return self.alerts_with(self.model.price)

    def alerts_with(self, price: str | None) -> tuple[str, ...]:
        """The alerts, taking this column for the price."""
        outside = self.model.undeclared_outside
        return (
            *([] if outside is None else [undeclared_message(outside)]),
            *self.model.alerts(self),
            *price_alerts(self.model, self.theta, price),
        )

    def known_people(self, points: Array, history: Any = None) -> KnownPeople | None:
        """Each panel member's own tastes at some values of the parameters, in a model where people differ."""
        return None

    def summary(self) -> Document:
        """The estimates, the measures of fit and anything that needs care, as a table."""
        return Document(self.sections())

    def sections(self) -> list[Section]:
        return summary.sections(self)

    def predict(self, data: Any = None) -> Any:
        """Choice probabilities.

        Parameters
        ----------
        data : ChoiceData or DataFrame, optional
            New cases, with any subset of the alternatives and no need for a choice column. Columns and
            alternatives are matched by name. If the model has an outside option, every case is offered it, with or
            without a row. By default, the estimation data.

        Returns
        -------
        Series
            On the long frame's own index: 0 where an alternative is unavailable, and NaN in cases that
            ``missing="drop"`` removes. `LogisticRegression` gives a frame with a column for each outcome.
        """
        self._warn_if_unconverged()
        return self.model.predict(self.theta, data)

    def predict_as_offered(self, data: Any, history: Any = None) -> Any:
        """As `predict`, but a case that lacks the outside option does not get it."""
        return self.model.predict(self.theta, data, as_offered=True)

    def with_cov(self, kind: str, groups: str | Sequence[str] | None = None) -> Self:
        """The same estimates with other standard errors.

        Parameters
        ----------
        kind : {"hessian", "robust", "cluster"}
        groups : str or list of two, optional
            The column or columns to cluster by, if not those that `fit` would choose.

        Returns
        -------
        Fit
        """
        estimation, current = self.estimated("with_cov")
        check_option("kind", kind, KINDS)
        wanted = as_list(groups)
        if not wanted and kind == "cluster":
            wanted = self.model.sample.default_groups
        if kind == current.kind and all(isinstance(name, str) for name in wanted) and wanted == list(current.groups):
            return self
        return replace(self, covariance=self.model.covariance(self.theta, estimation, kind, groups), saved_profile=None)

    def plot(self, kind: str = "coefficients", ax: Any = None, **options: Any) -> Any:
        """Draw the fit.

        Parameters
        ----------
        kind : {"coefficients", "model"}
            The estimates with their intervals, or the model's own picture: the tree of a nested logit, or the
            fitted sigmoid of a binary `LogisticRegression`, along the column ``x=`` if one is given.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_option("kind", kind, ["coefficients", "model"])
        self._warn_if_unconverged()
        if kind == "model":
            return self.model.plot(self, ax, **options)
        return self.estimates(f"{self.model.title}: estimates").plot(ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the estimates, their covariance and the frozen formula as JSON, with no respondent rows.

        Parameters
        ----------
        path : str or path
            The file is replaced atomically. Open it with `choicekit.load`.
        """
        saving.save(self, path)

    def estimated(self, purpose: str) -> tuple[Estimation, Covariance]:
        if self.estimation is None or self.covariance is None:
            raise ChoiceKitError(f"{purpose} needs estimates, and these weights were given to with_params. Use fit().")
        return self.estimation, self.covariance

    @property
    def held(self) -> dict[str, float]:
        """The parameters that were not estimated, with their values."""
        return self.params[self.estimated("Refitting")[0].fixed].to_dict()

    def refit(self, model: Any, **options: Any) -> "Fit":
        """Fit another model as this one was: with its kind of errors, and its fixed parameters where they apply."""
        covariance = self.estimated("Refitting")[1]
        # A fixed value carries over only where it has the same scale.
        held = self.model.as_logit_weights(self.held)
        fixed = {name: value for name, value in held.items() if name in model.names}
        return model.fit(**{"cov": covariance.kind, "groups": covariance.groups, "fixed": fixed} | options)

    def require_converged(self, purpose: str) -> None:
        if self.estimation is not None and self.estimation.failure:
            raise ChoiceKitError(f"{purpose} needs a fit that converged. This one did not: {self.estimation.failure}")

    def _warn_if_unconverged(self) -> None:
        if self.estimation is not None and self.estimation.failure:
            warn(f"This comes from a fit that did not converge: {self.estimation.failure}")

    @cached_property
    def uncertainty(self) -> DeltaMethod:
        return DeltaMethod.of(self.theta, self.covariance)

    @cached_property
    def _deviations(self) -> Array:
        estimation, covariance = self.estimated("A standard error")
        if not np.isfinite(covariance.matrix).all():
            return np.full((1, len(self.theta)), np.nan)
        deviations = self.uncertainty.deviations(self.uncertainty.evaluate(self.model.reported))
        return deviations * [name not in estimation.fixed for name in self.model.names]

    def derive(self, view: View, title: str, **display: Any) -> Estimate:
        """A view's values with delta-method intervals."""
        interval = self.uncertainty.interval(self.uncertainty.evaluate(view.function))
        notes = (view.note,) if view.note else ()
        return Estimate.shaped(interval, view.rows, view.columns, title, notes=notes, alerts=self.alerts, **display)


def checked(fit: Any, purpose: str) -> Fit:
    """A fit from which figures may be derived."""
    if not isinstance(fit, Fit):
        raise ChoiceKitError(f"{purpose} takes a fit, not {type(fit).__name__}. Call .fit() on the model first.")
    fit.require_converged(purpose)
    return fit
