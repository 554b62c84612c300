"""Estimating a probit's covariance, which with little data often has its maximum at a singular one.

The search is over the covariance's own entries, in which the likelihood is far nearer to a quadratic than it is in
the Cholesky factor. At a singular covariance the simulator is rough, and a search ends nowhere. Such a fit is kept
inside by a log barrier, after Chung, Gelman, Rabe-Hesketh, Liu and Dorie (2015). Other fits have none.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.groups import CholeskyFactor
from choicekit.estimation.optimiser import Objective, Optimum, Search, is_positive, maximise, scaled
from choicekit.kernels.base import Terms

LEAST_OWN_PART = 0.05
"""A covariance counts as singular if a difference keeps less than this much of its standard deviation to itself."""
_MOST_REFUSALS = 4
_TOLERANCE = 1e-4
"""The last step starts within 0.01 standard errors of the top, which is less than other draws would move it."""
_STEP = 1e-4
"""Of the Hessian's differences, in standard errors."""


class Inside(NamedTuple):
    optimum: Optimum
    """Its value is without the barrier, and its information with it."""
    is_penalised: bool


class _PressesOnTheBoundary(Exception):
    pass


@dataclass
class ByEntries:
    """The likelihood at a point, which has the covariance's entries where `theta` has its factor's."""

    likelihood: Objective
    covariance: CholeskyFactor
    first: int
    """How many weights come before those."""
    refusals: int = 0

    def _symmetric(self, point: Array) -> Array:
        lower = self.covariance.root(point[self.first :])
        return lower + np.tril(lower, -1).T

    def point(self, theta: Array) -> Array:
        root = self.covariance.root(theta[self.first :])
        return np.append(theta[: self.first], self.covariance.values_of(root @ root.T))

    def theta(self, point: Array) -> Array:
        return np.append(point[: self.first], self.covariance.values_of(np.linalg.cholesky(self._symmetric(point))))

    @property
    def _entries(self) -> tuple[Array, Array]:
        rows, columns = np.indices((self.covariance.size,) * 2)
        return self.covariance.values_of(rows), self.covariance.values_of(columns)

    def slopes(self, theta: Array) -> Array:
        """Of the point by `theta`."""
        root, (rows, columns) = self.covariance.root(theta[self.first :]), self._entries
        slopes = np.eye(len(theta))
        slopes[self.first :, self.first :] = (rows[:, None] == rows) * root[np.ix_(columns, columns)]
        slopes[self.first :, self.first :] += (columns[:, None] == rows) * root[np.ix_(rows, columns)]
        return slopes

    def least_own_part(self, point: Array) -> float:
        """Or 0, if the point is no covariance."""
        matrix = self._symmetric(point)
        if not np.isfinite(matrix).all() or np.linalg.eigvalsh(matrix)[0] < 1e-9 * matrix.trace():
            return 0.0
        return float((np.diagonal(np.linalg.inv(matrix)) * np.diagonal(matrix)).max() ** -0.5)

    def _likelihood(self, point: Array, order: int) -> Terms:
        theta = self.theta(point)
        terms = self.likelihood(theta, order)
        if order == 0:
            return terms
        back = np.linalg.inv(self.slopes(theta))
        terms = terms._replace(gradient=terms.gradient @ back)
        return terms if order == 1 else terms._replace(information=back.T @ terms.information @ back)

    def barrier(self, point: Array) -> Terms:
        """The log of the errors' generalised variance over their mean variance. Neither base nor scale changes it."""
        matrix, (rows, columns), size = self._symmetric(point), self._entries, self.covariance.size
        precision, counts = np.linalg.inv(matrix), 2 - (rows == columns)  # An entry off the diagonal stands twice.
        centring = np.eye(size) - 1 / (size + 1)  # The base's own error counts in the mean.
        spread = (centring * matrix).sum()
        by_spread = counts * centring[rows, columns] / spread

        value = np.linalg.slogdet(matrix)[1] - size * np.log(spread)
        gradient = counts * precision[rows, columns] - size * by_spread
        pairs = precision[np.ix_(rows, rows)] * precision[np.ix_(columns, columns)]
        pairs += precision[np.ix_(rows, columns)] * precision[np.ix_(columns, rows)]
        information = pairs * np.outer(counts, counts) / 2 - size * np.outer(by_spread, by_spread)
        weight = max(0.5, size / 10)  # The simulator gets rougher with each dimension, and this must outweigh that.
        return Terms(weight * value, *(weight * np.pad(part, (self.first, 0)) for part in (gradient, information)))

    def unpenalised(self, point: Array, order: int) -> Terms:
        if self.least_own_part(point) >= LEAST_OWN_PART:
            return self._likelihood(point, order)
        self.refusals += 1
        if self.refusals == _MOST_REFUSALS:
            raise _PressesOnTheBoundary
        return Terms(-np.inf)

    def penalised(self, point: Array, order: int) -> Terms:
        if not self.least_own_part(point):
            return Terms(-np.inf)
        terms, barrier = self._likelihood(point, order), self.barrier(point)
        return Terms(
            terms.value + barrier.value,
            terms.gradient + barrier.gradient if order > 0 else terms.gradient,
            _positive(terms.information + barrier.information) if order > 1 else terms.information,
        )

    def hessian(self, point: Array, rough: Array) -> Array:
        """The likelihood's information, by differences of its gradient. A `rough` one sets the steps."""
        steps = _STEP / np.sqrt(np.where(np.diagonal(rough) > 1e-200, np.diagonal(rough), 1))
        here = self._likelihood(point, 1).gradient
        rows = np.array([here - self._likelihood(point + move, 1).gradient for move in np.diag(steps)])
        rows /= steps[:, None]
        return (rows + rows.T) / 2


def _positive(information: Array) -> Array:
    """The barrier curves upwards in one direction, and BFGS needs a start that does so in none."""
    unit, scales = scaled(information)
    curvatures, axes = np.linalg.eigh(unit)
    return (axes * np.abs(curvatures)) @ axes.T * np.outer(scales, scales)


def maximise_inside(
    likelihood: Objective,
    sketch: Objective,
    theta: Array,
    search: Search,
    covariance: CholeskyFactor,
    is_undetermined: bool,
) -> Inside:
    """Outer products of scores guide the first steps, on the `sketch` with its fewer draws, and BFGS the last.

    The covariance's parameters are the last in `theta`. If it is known that the data leave it undetermined, the
    barrier settles it.
    """
    entries = ByEntries(likelihood, covariance, first=len(theta) - len(covariance.names))
    search = replace(search, tolerance=_TOLERANCE)
    rough = maximise(replace(entries, likelihood=sketch).penalised, entries.point(theta), search.brief(20, 0.1))
    if not np.isfinite(rough.value):
        return Inside(rough._replace(theta=theta), is_penalised=False)
    free = None if is_undetermined else _without_barrier(entries, rough, search)
    top = free or _with_barrier(entries, rough, search)
    theta = entries.theta(top.theta)
    slopes = entries.slopes(theta)
    top = top._replace(theta=theta, information=slopes.T @ top.information @ slopes)
    return Inside(top.after(rough), is_penalised=free is None)


def _without_barrier(entries: ByEntries, rough: Optimum, search: Search) -> Optimum | None:
    """None if there is no single maximum inside."""
    try:
        top = maximise(entries.unpenalised, rough.theta, search, secant=True)
    except _PressesOnTheBoundary:
        return None
    if (top.failure and entries.refusals) or entries.least_own_part(top.theta) < LEAST_OWN_PART:
        return None
    information = entries.hessian(top.theta, rough.information)
    is_flat = not top.failure and not is_positive(scaled(search.free(information))[0], margin=1e-5)
    return None if is_flat else top._replace(information=information)


def _with_barrier(entries: ByEntries, rough: Optimum, search: Search) -> Optimum:
    top = maximise(entries.penalised, rough.theta, search, secant=True)
    barrier = entries.barrier(top.theta)
    information = entries.hessian(top.theta, top.information + np.abs(barrier.information)) + barrier.information
    return top._replace(value=top.value - barrier.value, information=information)
