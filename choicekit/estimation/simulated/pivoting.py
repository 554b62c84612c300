"""Searching over a Cholesky factor of correlated tastes with its rows in a better order.

Many tastes of few people usually have a covariance that is singular, or nearly. In the model's own order the factor
can then turn a long way without changing the covariance, so a search wanders, and simulation noise keeps the Hessian
from being positive. With pivoting, all that is small comes last, where it can be held at 0.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.active_set import hold
from choicekit.estimation.optimiser import Optimum, Search
from choicekit.estimation.parameters import Parameters
from choicekit.kernels.tastes import Tastes

_NEGLIGIBLE = 0.3
"""A variance this many standard errors from 0, or fewer, is taken to be 0."""
_STEP = 1e-7


@dataclass(frozen=True)
class Pivoting:
    original: Tastes
    parameters: Parameters
    places: Array
    """Where the factor's lower triangle is in `theta`, row by row. It is empty if there is none to estimate."""
    order: Array
    """For each row, the row of the model's own factor that it stands for."""
    rank: int

    @classmethod
    def none(cls, tastes: Tastes, parameters: Parameters, search: Search) -> Self:
        places = np.setdiff1d(parameters.joint, search.held).astype(int)
        size = int(np.sqrt(2 * len(places)))
        return cls(tastes, parameters, places, np.arange(size), size)

    @property
    def _triangle(self) -> tuple[Array, Array]:
        rows, columns = np.tril_indices(len(self.order))
        return rows, columns

    @property
    def _weights_and_drivers(self) -> tuple[Array, Array]:
        rows, columns = self._triangle
        own = self.places[rows == columns][self.order]
        return self.original.places[0][own], self.original.places[1][own]

    @property
    def tastes(self) -> Tastes:
        (weights, drivers), loadings = self._weights_and_drivers, list(self.original.loadings)
        for place, row, column in zip(self.places, *self._triangle, strict=True):
            loadings[place - self.original.size] = (int(weights[row]), int(drivers[column]))
        return replace(self.original, loadings=loadings)

    def _root(self, theta: Array) -> Array:
        root = np.zeros((len(self.order),) * 2)
        root[self._triangle] = theta[self.places]
        return root[:, : self.rank]

    def _with_root(self, theta: Array, root: Array, signs: Array | float = 1.0) -> Array:
        """With the triangular factor of the same covariance as `root`, whose diagonal has these signs."""
        lower = np.linalg.qr(root.T).R.T
        lower *= np.where(np.diagonal(lower) < 0, -signs, signs)
        changed = theta.copy()
        changed[self.places] = np.pad(lower, ((0, 0), (0, len(lower) - lower.shape[1])))[self._triangle]
        return changed

    def revised(self, theta: Array, information: Array, people: float, search: Search) -> tuple[Self, Array, Search]:
        """Pivot afresh, and drop each combination of tastes in which people do not differ."""
        from scipy.linalg import qr

        if not self.places.size:
            return self, theta, search
        weights, root = self._weights_and_drivers[0], self._root(theta)
        of_means = information[np.ix_(weights, weights)]
        # A variance over that of its estimated mean gives its distance from 0 in standard errors.
        ratios, directions = np.linalg.eigh(root.T @ of_means @ root)
        rank = max(int((ratios / np.sqrt(2 * people) > _NEGLIGIBLE).sum()), 1)
        root = root @ directions[:, -rank:]
        pivots = qr(root.T * np.sqrt(np.diagonal(of_means)), mode="r", pivoting=True)[1]
        dropped = self.places[(self._triangle[1] >= rank) & (self._triangle[1] < self.rank)].tolist()
        theta, search = hold(self._with_root(theta, root[pivots]), search, self.parameters, dict.fromkeys(dropped, 0.0))
        return replace(self, order=self.order[pivots], rank=rank), theta, search

    def undone(self, optimum: Optimum) -> Optimum:
        """The same point, and its information, for the model's own factor."""
        if not self.places.size or not np.isfinite(optimum.theta).all():
            return optimum
        root = self._root(optimum.theta)
        theta, signs = self._with_root(optimum.theta, root[np.argsort(self.order)]), np.copysign(1, np.diagonal(root))

        def pivoted(own: Array) -> Array:
            return self._with_root(own, self._root(own)[self.order], signs)

        moves = np.diag(_STEP * np.maximum(np.abs(theta), np.abs(root).max()))
        slopes = np.array([(pivoted(theta + move) - pivoted(theta - move)) / (2 * move.max()) for move in moves])
        return optimum._replace(theta=theta, information=slopes @ optimum.information @ slopes.T)
