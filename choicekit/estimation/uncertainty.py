"""Intervals for anything that is computed from the parameters: where to compute it, and how to sum up the answers.

Callers compute their answer at each of the `points` and hand back the stack, so none of them knows which kind it has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from choicekit.aliases import Array
from choicekit.errors import ChoiceKitError
from choicekit.estimation.covariance import Covariance, square_root


def joint_pvalue(squares: Array, count: int, df: int | None) -> Array:
    """Of sums of `count` squared z statistics, from χ²; or of t statistics with `df` degrees of freedom, from F."""
    from scipy.special import chdtrc, fdtrc

    return chdtrc(count, squares) if df is None else fdtrc(count, df, squares / count)


class Interval(NamedTuple):
    estimate: Array
    lower: Array
    upper: Array

    def around(self, estimate: Array) -> "Interval":
        """With the same reach to each side of a better estimate."""
        return Interval(estimate, estimate - (self.estimate - self.lower), estimate + (self.upper - self.estimate))


def critical_value(df: int | None, alpha: float = 0.05) -> float:
    """How many standard errors an interval reaches to each side."""
    if df is None:
        return NormalDist().inv_cdf(1 - alpha / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, 1 - alpha / 2))


def quantiles(draws: Array, alpha: float) -> Array:
    """The central interval along the first axis. This kind of quantile covers as stated even with few draws."""
    return np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")


class Uncertainty(ABC):
    """`answers` always have a first axis of points."""

    df: int | None = None
    """The degrees of freedom of t statistics; None for the normal distribution."""

    @property
    @abstractmethod
    def points(self) -> Array:
        """(point, parameter), with the estimate first."""

    @abstractmethod
    def deviations(self, answers: Array) -> Array:
        """Rows D such that D′D is the covariance of the answer."""

    @abstractmethod
    def interval(self, answers: Array, alpha: float = 0.05) -> Interval: ...

    def economical(self) -> Self:
        """With fewer points, for answers that take a pass over the data each."""
        return self

    def centred(self, answers: Array) -> Array:
        """For an answer that is of each person's mean tastes. That of one draw is noisier, and lies beside it."""
        return answers

    def evaluate(self, function: Callable[[Array], Array]) -> Array:
        return np.array([function(theta) for theta in self.points])

    def share_interval(self, shares: Array) -> Interval:
        """Worked on the log-odds scale, so that the bounds stay between 0 and 1."""
        from scipy.special import expit, logit

        _, lower, upper = self.interval(logit(np.clip(shares, 1e-300, 1 - 1e-16)))
        return Interval(shares[0], np.minimum(expit(lower), shares[0]), np.maximum(expit(upper), shares[0]))

    def ratio_interval(self, numerators: Array, denominators: Array) -> Interval:
        return self.interval(numerators / denominators)


@dataclass(frozen=True)
class NoUncertainty(Uncertainty):
    """For weights that were given. Bounds are NaN."""

    estimate: Array

    @property
    def points(self) -> Array:
        return self.estimate[None]

    def deviations(self, answers: Array) -> Array:
        raise ChoiceKitError(
            "A standard error needs estimates, and these weights were given to with_params. Use fit()."
        )

    def interval(self, answers: Array, alpha: float = 0.05) -> Interval:
        return Interval(answers[0], *np.full((2, *answers.shape[1:]), np.nan))


@dataclass(frozen=True)
class Draws(Uncertainty):
    """A sample of the parameters, as from a posterior. Intervals are its quantiles."""

    estimate: Array
    draws: Array
    """(draw, parameter)"""
    few: Array | None = None
    """Which of them the `economical` form keeps."""

    def economical(self) -> Self:
        return self if self.few is None else replace(self, draws=self.draws[self.few], few=None)

    @property
    def points(self) -> Array:
        return np.vstack([self.estimate, self.draws])

    def centred(self, answers: Array) -> Array:
        return np.concatenate([answers[:1], answers[1:] + (answers[0] - answers[1:].mean(axis=0))])

    def deviations(self, answers: Array) -> Array:
        return (answers[1:] - answers[1:].mean(axis=0)) / np.sqrt(len(self.draws) - 1)

    def interval(self, answers: Array, alpha: float = 0.05) -> Interval:
        return Interval(answers[0], *quantiles(answers[1:], alpha))


@dataclass(frozen=True)
class DeltaMethod(Uncertainty):
    """An answer is computed at the estimate and a small step from it along each independent direction."""

    estimate: Array
    directions: Array
    """(direction, parameter): moves of one standard error. With none, there is no usable covariance."""
    df: int | None = None
    is_central: bool = True
    """Whether it steps both ways, which is more exact and twice the work."""

    @classmethod
    def of(cls, theta: Array, covariance: Covariance) -> Self:
        is_usable = np.isfinite(covariance.matrix).all()
        return cls(theta, square_root(covariance.matrix).T if is_usable else np.empty((0, len(theta))), covariance.df)

    def economical(self) -> Self:
        return replace(self, is_central=False)

    @property
    def _step(self) -> float:
        """In standard errors. The longer one lifts an answer that is itself a difference above its rounding."""
        return 1e-4 if self.is_central else 1e-3

    @property
    def points(self) -> Array:
        steps = self._step * self.directions
        both_ways = [steps, -steps] if self.is_central else [steps]
        return self.estimate + np.vstack([np.zeros(len(self.estimate)), *both_ways])

    def deviations(self, answers: Array) -> Array:
        if len(answers) == 1:
            return np.full(answers.shape, np.nan)
        if self.is_central:
            forwards, backwards = np.split(answers[1:], 2)
            return (forwards - backwards) / (2 * self._step)
        return (answers[1:] - answers[0]) / self._step

    def interval(self, answers: Array, alpha: float = 0.05) -> Interval:
        margin = critical_value(self.df, alpha) * np.sqrt(np.square(self.deviations(answers)).sum(axis=0))
        return Interval(answers[0], answers[0] - margin, answers[0] + margin)

    def ratio_interval(self, numerators: Array, denominators: Array) -> Interval:
        """Fieller's: the ratios r for which numerator − r·denominator is not significantly different from 0.

        The bounds are infinite if the denominator itself is not.
        """
        top, bottom, critical = numerators[0], denominators[0], critical_value(self.df)
        top_reach, bottom_reach = critical * self.deviations(numerators), critical * self.deviations(denominators)
        # The bounds solve a·r² − 2b·r + c = 0.
        a = bottom**2 - np.square(bottom_reach).sum(axis=0)
        b = top * bottom - (top_reach * bottom_reach).sum(axis=0)
        c = top**2 - np.square(top_reach).sum(axis=0)
        radius = np.sqrt(np.maximum(b**2 - a * c, 0))
        lower, upper = (np.where(a <= 0, side * np.inf, (b + side * radius) / a) for side in (-1, 1))
        return Interval(top / bottom, lower, upper)
