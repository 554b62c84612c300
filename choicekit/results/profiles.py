"""Profile intervals and p-values for a fit with Firth's penalty."""

from dataclasses import dataclass

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.covariance import Covariance, square_root
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.logit_fit import firth_objective
from choicekit.estimation.profile import Profile
from choicekit.estimation.uncertainty import critical_value
from choicekit.results.estimation import Estimation
from choicekit.results.training import Training
from choicekit.threads import single_threaded_blas


@dataclass(frozen=True)
class Profiles:
    """By position, each free parameter's profile, and how much wider the fit's errors are than the Hessian's."""

    estimates: Array
    profiles: dict[int, Profile]
    inflation: dict[int, float]
    df: int | None

    @classmethod
    def of(cls, training: Training, theta: Array, estimation: Estimation, covariance: Covariance) -> "Profiles":
        parameters, root = training.specification.parameters, square_root(estimation.bread)
        objective = firth_objective(Likelihood(training.specification.kernel, training.blocks), root)
        peak = objective(theta, 0).value
        rows = parameters.linear_rows(range(len(theta)))
        free = [place for place, name in enumerate(parameters.names) if name not in estimation.fixed]
        profiles = {place: Profile(objective, theta, peak, root, rows[place]) for place in free}
        # Under separation a sandwich shrinks towards 0, so it may only widen an interval.
        errors = np.sqrt(np.einsum("pi,ij,pj->p", rows, covariance.matrix, rows))
        inflation = {place: max(errors[place] / profiles[place].standard_error, 1.0) for place in free}
        return cls(parameters.reported(theta), profiles, inflation, covariance.df)

    @single_threaded_blas()
    def bounds(self, alpha: float) -> Array:
        """(parameter, side); NaN for a fixed parameter."""
        bounds = np.full((len(self.estimates), 2), np.nan)
        for place, profile in self.profiles.items():
            target = critical_value(self.df, alpha) * self.inflation[place]
            bounds[place] = [self.estimates[place] + profile.reach(target, side) for side in (-1, 1)]
        return bounds

    @single_threaded_blas()
    def statistics(self) -> Array:
        """The signed root of the likelihood ratio against 0, which stands in for z."""
        statistics = np.full(len(self.estimates), np.nan)
        for place, profile in self.profiles.items():
            root = profile.signed_root(-self.estimates[place]) / self.inflation[place]
            statistics[place] = np.copysign(root, self.estimates[place])
        return statistics
