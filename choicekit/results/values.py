"""A specification with values for its parameters, and all that follows from those and their uncertainty alone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.errors import check_share
from choicekit.estimation.uncertainty import NoUncertainty, Uncertainty
from choicekit.results.specification import Specification


@dataclass(frozen=True, repr=False, eq=False)
class Values:
    """Nothing here needs a Hessian: a kind of fit with another `uncertainty` gets all of it as it is."""

    specification: Specification
    theta: Array

    def __post_init__(self) -> None:
        self.theta.flags.writeable = False

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return NoUncertainty(self.theta)

    @property
    def fixed(self) -> list[str]:
        """The parameters that were held, and not estimated."""
        return []

    def _named(self, values: Array) -> pd.Series:
        return pd.Series(values, self.specification.parameters.names, copy=True)

    @cached_property
    def _at_points(self) -> Array:
        """(point, parameter): the reported values. Fixed ones show no rounding from point to point."""
        parameters = self.specification.parameters
        values = self.uncertainty.evaluate(parameters.reported)
        fixed = [parameters.names.index(name) for name in self.fixed]
        values[:, fixed] = values[0, fixed]
        return values

    @property
    def params(self) -> pd.Series:
        """The estimates, by name."""
        return self._named(self.specification.parameters.reported(self.theta))

    @property
    def bse(self) -> pd.Series:
        """Standard errors; NaN for a parameter that was held fixed."""
        errors = np.sqrt(np.square(self.uncertainty.deviations(self._at_points)).sum(axis=0))
        return self._named(np.where(errors > 0, errors, np.nan))

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the estimates.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.cov_params().shape
        (5, 5)
        """
        deviations, names = self.uncertainty.deviations(self._at_points), self.specification.parameters.names
        return pd.DataFrame(deviations.T @ deviations, names, names)

    @property
    def tvalues(self) -> pd.Series:
        """The z or t statistics: against 0, except for a nest's λ, which is tested against 1.

        With Firth's penalty they are the signed roots of likelihood ratios.
        """
        return self._statistics()

    def _statistics(self) -> pd.Series:
        return (self.params - list(self.specification.parameters.nulls.values())) / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`. Those of correlated tastes' deviations allow for how many there are."""
        if self.uncertainty.df is None:
            return (self.tvalues.abs() / math.sqrt(2)).map(math.erfc)
        from scipy.special import stdtr

        return 2 * stdtr(self.uncertainty.df, -self.tvalues.abs())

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

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.conf_int(0.1).loc["price"].round(2).tolist()
        [-1.02, -0.87]
        """
        check_share("alpha", alpha)
        return pd.DataFrame(self._bounds(alpha), self.specification.parameters.names, copy=True)

    def _bounds(self, alpha: float) -> Array:
        has_error = self.bse.notna().to_numpy()
        _, lower, upper = self.uncertainty.interval(self._at_points, alpha)
        return np.where(has_error, [lower, upper], np.nan).T
