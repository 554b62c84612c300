"""How a mixed logit's parameters and standard normal draws make a person's weights, and the derivatives of that.

Each weight has an index η: its mean parameter, plus a loading on each of some drivers. A driver is a draw, given
unit variance and the wanted shape, or a personal variable. The taste is η, or ±exp(η) if it is lognormal. In
willingness-to-pay space, every weight but the price's is minus its taste times the price's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from choicekit.arrays import Array
from choicekit.kernels.devices import array_module, special_module

LOGNORMAL_SIGNS = {"lognormal": 1.0, "-lognormal": -1.0}
DISTRIBUTIONS = ["normal", *LOGNORMAL_SIGNS, "triangular", "uniform"]


class Pieces(NamedTuple):
    """The Jacobian of the weights, as a sum of pieces.

    Piece `a` says that a parameter moves weight `columns[a]` by factor `factors[a]`; `owner` is the 0/1 matrix from
    pieces to parameters. A factor is a driver times a multiplier, and many pieces share one.
    """

    columns: Array
    factors: Array
    owner: Array
    recipes: list[tuple[int, str, int]]


@dataclass(frozen=True)
class Tastes:
    size: int
    """The number of weights. Their mean parameters come first."""
    random: dict[int, str]
    """The distribution of each random weight, in the order of the draws."""
    loadings: list[tuple[int, int]]
    """For each further parameter, its weight and its driver. Driver 0 is the constant 1, then come the draws."""
    price: int | None = None
    """The price's weight, in willingness-to-pay space."""

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """The weight and the driver of every parameter."""
        weights, drivers = np.array([*((weight, 0) for weight in range(self.size)), *self.loadings]).T
        return weights, drivers

    @cached_property
    def signs(self) -> dict[int, float]:
        return {weight: LOGNORMAL_SIGNS[kind] for weight, kind in self.random.items() if kind in LOGNORMAL_SIGNS}

    @cached_property
    def own_loadings(self) -> dict[int, int]:
        """For each random weight, the position of its loading on its own draw."""
        return {
            weight: self.size + self.loadings.index((weight, driver)) for driver, weight in enumerate(self.random, 1)
        }

    def turned_positive(self, theta: Array, held: tuple[int, ...]) -> Array:
        """The same distribution with no own loading below zero, since a draw and its negative are equally likely."""
        negative = [
            self.places[1][place] for place in self.own_loadings.values() if theta[place] < 0 and place not in held
        ]
        return np.where(np.isin(self.places[1], negative), -theta, theta)

    def drivers(self, draws: Any, personal: Any, device: str = "cpu") -> Any:
        """(person, driver, draw), from normal draws (person, dimension, draw) and variables (person, variable)."""
        xp, dimensions = array_module(device), len(self.random)
        drivers = xp.empty((len(personal), 1 + dimensions + personal.shape[1], draws.shape[-1]))
        drivers[:, 0], drivers[:, 1 : 1 + dimensions], drivers[:, 1 + dimensions :] = 1, draws, personal[:, :, None]
        for row, kind in enumerate(self.random.values(), 1):
            if kind in ("uniform", "triangular"):
                tails = 2 * special_module(device).ndtr(-xp.abs(drivers[:, row]))
                distance = 3**0.5 * (1 - tails) if kind == "uniform" else 6**0.5 * (1 - xp.sqrt(tails))
                drivers[:, row] = xp.sign(drivers[:, row]) * distance
        return drivers

    def values(self, theta: Array, drivers: Any, device: str = "cpu") -> Any:
        """The tastes, as (person, weight, draw)."""
        xp, matrix = array_module(device), np.zeros((self.size, drivers.shape[1]))
        matrix[self.places] = theta
        tastes = xp.asarray(matrix) @ drivers
        for weight, sign in self.signs.items():
            tastes[:, weight] = sign * xp.exp(xp.minimum(tastes[:, weight], 100))
        return tastes

    def weights(self, tastes: Any) -> Any:
        if self.price is None:
            return tastes
        weights = tastes * -tastes[:, self.price, None]
        weights[:, self.price] = tastes[:, self.price]
        return weights

    @cached_property
    def pieces(self) -> Pieces:
        entries = []
        for parameter, (weight, driver) in enumerate(zip(*self.places, strict=True)):
            if weight in self.signs:
                moved = range(self.size) if weight == self.price else [weight]
                entries += [(parameter, column, (driver, "weight", column)) for column in moved]
            elif self.price is None or weight == self.price:
                entries.append((parameter, weight, (driver, "one", 0)))
                others = [column for column in range(self.size) if column != weight and weight == self.price]
                entries += [(parameter, column, (driver, "minus taste", column)) for column in others]
            else:
                entries.append((parameter, weight, (driver, "minus taste", self.price)))
        parameters, columns, factors = zip(*entries, strict=True)
        recipes = list(dict.fromkeys(factors))
        owner = np.eye(len(self.places[0]))[list(parameters)]
        return Pieces(np.array(columns), np.array([recipes.index(factor) for factor in factors]), owner, recipes)

    def factors(self, drivers: Any, tastes: Any, weights: Any) -> Any:
        """The values of `pieces.recipes`, as (person, factor, draw)."""
        factors = drivers[:, [driver for driver, _, _ in self.pieces.recipes]]
        for row, (_, kind, column) in enumerate(self.pieces.recipes):
            if kind != "one":
                factors[:, row] *= weights[:, column] if kind == "weight" else -tastes[:, column]
        return factors

    def curvature(self, scores: Any, drivers: Any, tastes: Any, device: str) -> Any:
        """The part of the Hessian that is due to second derivatives of the weights.

        `scores` are the weighted scores of each draw, as (person, parameter, draw). Every second derivative is a
        first derivative times a driver, divided by the price's taste where that is not lognormal.
        """
        if not self.signs and self.price is None:
            return 0
        xp, (weights, rows) = array_module(device), self.places
        by_driver = (scores @ drivers.transpose(0, 2, 1)).sum(axis=0)[:, rows.tolist()]
        curvature = by_driver * xp.asarray((weights[:, None] == weights) & np.isin(weights, list(self.signs)))
        if self.price is not None:
            if self.price not in self.signs:
                by_driver = (scores @ (drivers / tastes[:, self.price, None]).transpose(0, 2, 1)).sum(axis=0)
                by_driver = by_driver[:, rows.tolist()]
            cross = by_driver * xp.asarray((weights[:, None] != self.price) & (weights == self.price))
            curvature += cross + cross.T
        return curvature
