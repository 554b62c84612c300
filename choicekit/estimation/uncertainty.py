"""Intervals for anything that is computed from the parameters: where to compute it, and how to sum up the answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.estimation.covariance import Covariance, square_root


class Interval(NamedTuple):
    estimate: Array
    lower: Array
    upper: Array


def critical_value(df: int | None, alpha: float = 0.05) -> float:
    """How many standard errors an interval reaches to each side."""
    if df is None:
        return NormalDist().inv_cdf(1 - alpha / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, 1 - alpha / 2))


@dataclass(frozen=True)
class DeltaMethod:
    """An answer is computed at the estimate and a small step from it along each independent direction.

    With no directions, as for given weights, its bounds are NaN.
    """

    estimate: Array
    directions: Array
    """(direction, parameter): moves of one standard error."""
    df: int | None = None
    is_central: bool = True
    """Whether it steps both ways, which is more exact and twice the work."""

    @classmethod
    def of(cls, theta: Array, covariance: Covariance | None) -> Self:
        if covariance is None or not np.isfinite(covariance.matrix).all():
            return cls(theta, np.empty((0, len(theta))))
        return cls(theta, square_root(covariance.matrix).T, covariance.df)

    def one_sided(self) -> Self:
        return replace(self, is_central=False)

    @property
    def _step(self) -> float:
        """In standard errors. The longer one lifts an answer that is itself a difference above its rounding."""
        return 1e-4 if self.is_central else 1e-3

    @property
    def points(self) -> Array:
        """(point, parameter), with the estimate first."""
        steps = self._step * self.directions
        return self.estimate + np.vstack([np.zeros(len(self.estimate)), steps, *([-steps] if self.is_central else [])])

    def evaluate(self, function: Callable[[Array], Array]) -> Array:
        """A function of the parameters at every point, on a new first axis."""
        return np.array([function(theta) for theta in self.points])

    def deviations(self, answers: Array) -> Array:
        """The change in an answer for one standard error along each direction, from the answer at every point."""
        if self.is_central:
            forwards, backwards = np.split(answers[1:], 2)
            return (forwards - backwards) / (2 * self._step)
        return (answers[1:] - answers[0]) / self._step

    def margin(self, answers: Array) -> Array:
        """Half the width of the 95% interval."""
        if len(answers) == 1:
            return np.full(answers.shape[1:], np.nan)
        return critical_value(self.df) * np.sqrt(np.square(self.deviations(answers)).sum(axis=0))

    def interval(self, answers: Array) -> Interval:
        margin = self.margin(answers)
        return Interval(answers[0], answers[0] - margin, answers[0] + margin)

    def share_interval(self, shares: Array) -> Interval:
        """The same for shares, worked on the log-odds scale so that the bounds stay between 0 and 1."""
        from scipy.special import expit, logit

        _, lower, upper = self.interval(logit(np.clip(shares, 1e-300, 1 - 1e-16)))
        return Interval(shares[0], np.minimum(expit(lower), shares[0]), np.maximum(expit(upper), shares[0]))
