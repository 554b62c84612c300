"""Newton's method with a line search. Its steps and its stopping rule do not depend on the units of anything."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.kernels.base import Terms

Objective = Callable[[Array, int], Terms]


@dataclass(frozen=True)
class Search:
    """Where and how long to look for a maximum."""

    maxiter: int
    tolerance: float
    """Stop when g′H⁻¹g, the squared distance to the maximum in standard errors, is below this."""
    basis: Array | None = None
    """Columns that span the directions in which parameters may move; None for all."""
    held: tuple[int, ...] = ()
    """The parameters that have no column in the basis."""

    def free_places(self, size: int) -> Array:
        return np.delete(np.arange(size), list(self.held))

    def allows(self, step: Array) -> bool:
        """Whether a step keeps every equality. Each free parameter has its own column of the basis."""
        return self.basis is None or np.allclose(self.whole(step[self.free_places(len(step))]), step)

    def loosened(self, factor: float) -> "Search":
        return replace(self, tolerance=self.tolerance * factor)

    def brief(self, maxiter: int, tolerance: float) -> "Search":
        """For a rough first climb."""
        return replace(self, maxiter=min(self.maxiter, maxiter), tolerance=tolerance)

    def free(self, values: Array) -> Array:
        """A gradient or an information matrix in the free directions."""
        if self.basis is None:
            return values
        return values @ self.basis if values.ndim == 1 else self.basis.T @ values @ self.basis

    def whole(self, values: Array) -> Array:
        """A step or a covariance in the free directions, as one in all the parameters."""
        if self.basis is None:
            return values
        return self.basis @ values if values.ndim == 1 else self.basis @ values @ self.basis.T


class Optimum(NamedTuple):
    theta: Array
    value: float
    information: Array
    iterations: int
    failure: str | None
    """Why this is not a maximum, or None if it is one."""
    decrement: float = 0.0

    def after(self, earlier: "Optimum") -> "Optimum":
        """With the steps of an earlier climb counted too."""
        return self._replace(iterations=earlier.iterations + self.iterations)


def scaled(matrix: Array) -> tuple[Array, Array]:
    """A symmetric matrix with a unit diagonal, and the scales that were divided out."""
    scales = np.sqrt(np.abs(np.diagonal(matrix)))
    scales[scales == 0] = 1
    return matrix / scales / scales[:, None], scales


def is_positive(matrix: Array, margin: float = 0.0) -> bool:
    """Whether a matrix with a unit diagonal has all its eigenvalues above the margin."""
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix - margin * np.eye(len(matrix)))).all())
    except np.linalg.LinAlgError:
        return False


def invert(matrix: Array) -> Array:
    unit, scales = scaled(matrix)
    return np.linalg.inv(unit) / scales / scales[:, None]


def newton_step(gradient: Array, information: Array) -> tuple[Array, bool]:
    """The Newton step, and whether the function is concave here. Where it is not, the step still climbs."""
    unit, scales = scaled(information)
    if is_positive(unit, 1e-13):
        return np.linalg.solve(unit, gradient / scales) / scales, True
    curvatures, axes = np.linalg.eigh(unit)
    slopes = axes.T @ (gradient / scales)
    floor = max(-curvatures[0], 1e-10)
    step = slopes / np.maximum(np.abs(curvatures), min(floor, 0.01))
    if curvatures[0] < -1e-7 and slopes @ step < 0.01:
        # At a saddle, such as a standard deviation of zero, the gradient shows no way out but the curvature does.
        step[0] += np.copysign(1, slopes[0]) / np.sqrt(max(floor, 0.01))
    return axes @ step / scales, bool(curvatures[0] >= -1e-7)


def maximise(
    objective: Objective,
    theta: Array,
    search: Search,
    terms: Terms | None = None,
    secant: bool = False,
    last_order: int = 2,
) -> Optimum:
    """Climb from `theta`, where `terms` may be known already.

    With `secant`, only the first information matrix is computed, and BFGS updates it. A caller who wants only
    the point that `maxiter` steps reach saves its derivatives with a `last_order` of 0.
    """
    terms = terms or objective(theta, 2)
    if not terms.is_finite:
        failure = "the likelihood is zero or undefined at the start values"
        return Optimum(theta, terms.value, np.full((len(theta),) * 2, np.nan), 0, failure, np.inf)
    curvature = search.free(terms.information)
    for iteration in range(search.maxiter + 1):
        gradient = search.free(terms.gradient)
        step, concave = newton_step(gradient, curvature)
        decrement = float(gradient @ step)
        if decrement < search.tolerance and concave:
            # So near the top the function is quadratic, and the last step needs no pass over the data.
            last = theta + search.whole(step)
            return Optimum(last, terms.value + decrement / 2, terms.information, iteration, None, decrement)
        if iteration == search.maxiter:
            failure = f"it stopped at maxiter={search.maxiter}"
            break
        order = 1 if secant else 2
        if iteration + 1 == search.maxiter:
            order = min(order, last_order)
        length, trial = _line_search(objective, theta, search.whole(step), terms.value, decrement, order)
        if trial is None:
            failure = "no step raised the likelihood any further"
            break
        theta = theta + length * search.whole(step)
        if order == 0:
            return Optimum(theta, trial.value, terms.information, search.maxiter, "it was cut short", decrement)
        if secant:
            curvature = bfgs_update(curvature, length * step, gradient - search.free(trial.gradient))
            terms = trial._replace(information=terms.information)
        else:
            curvature, terms = search.free(trial.information), trial
    return Optimum(theta, terms.value, terms.information, iteration, failure, decrement)


def _line_search(
    objective: Objective, theta: Array, step: Array, value: float, slope: float, order: int
) -> tuple[float, Terms | None]:
    """Shorten the step until it climbs. The full step nearly always does, so its derivatives come with its value."""
    length, rounding = 1.0, 1e-14 * abs(value)
    for attempt in range(60):
        trial = objective(theta + length * step, 0 if attempt else order)
        if trial.value >= value + 1e-4 * length * slope - rounding:
            trial = objective(theta + length * step, order) if attempt and order else trial
            if trial.is_finite:
                return length, trial
        # The next length is the top of the parabola through what is known, kept within reason.
        shortfall = value + length * slope - trial.value
        length *= float(np.clip(length * slope / (2 * shortfall), 0.1, 0.5)) if 0 < shortfall < np.inf else 0.3
        if length * slope < rounding / 100:
            break
    return length, None


def bfgs_update(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update, with Powell's damping to keep it positive."""
    predicted = curvature @ step
    expected, seen = step @ predicted, step @ change
    if expected <= 0:
        return curvature + np.outer(change, change) / seen if seen > 0 else curvature
    if seen < 0.2 * expected:
        change = predicted + 0.8 * expected / (expected - seen) * (change - predicted)
    return curvature - np.outer(predicted, predicted) / expected + np.outer(change, change) / (step @ change)
