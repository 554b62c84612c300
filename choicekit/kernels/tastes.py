"""How a mixed logit's parameters and standard normal draws make a person's weights, and the derivatives of that.

Each weight has an index η: its mean parameter, plus a loading on each of some drivers. A driver is a draw, given
unit variance and the wanted shape, or a personal variable. The taste is η, or ±exp(η) if it is lognormal. In
willingness-to-pay space, every weight but the price's is minus its taste times the price's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.kernels.devices import module_of, normal_cdf
from choicekit.kernels.ordering import Ordering

Distribution = Literal["normal", "lognormal", "-lognormal", "triangular", "uniform"]
LOGNORMAL_SIGNS = {"lognormal": 1.0, "-lognormal": -1.0}


class Drawn(NamedTuple):
    """Each step from normal draws to weights, as (person, ..., draw)."""

    draws: Array
    drivers: Array
    tastes: Array
    weights: Array


class Factor(NamedTuple):
    """A driver times a multiplier: 1, a weight, or minus a taste."""

    driver: int
    multiplier: Literal["one", "weight", "minus taste"]
    weight: int = 0


class Pieces(NamedTuple):
    """The Jacobian of the weights, as a sum of pieces.

    Piece `a` says that a parameter moves weight `columns[a]` by factor `factors[a]`; `owner` is the 0/1 matrix from
    pieces to parameters. Many pieces share a factor.
    """

    columns: Array
    factors: Array
    owner: Array
    recipes: list[Factor]


@dataclass(frozen=True)
class Tastes:
    size: int
    """The number of weights. Their mean parameters come first."""
    random: dict[int, Distribution]
    """The distribution of each random weight, in the order of the draws."""
    loadings: list[tuple[int, int]]
    """For each further parameter, its weight and its driver. Driver 0 is the constant 1, then come the draws."""
    price: int | None = None
    """The price's weight, in willingness-to-pay space."""
    ordering: Ordering | None = None
    """What keeps signs and orders, in a hierarchical logit. The derivatives here do not allow for it."""

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """The weight and the driver of every parameter."""
        weights, drivers = np.array([*((weight, 0) for weight in range(self.size)), *self.loadings]).T
        return weights, drivers

    @cached_property
    def signs(self) -> dict[int, float]:
        return {weight: LOGNORMAL_SIGNS[kind] for weight, kind in self.random.items() if kind in LOGNORMAL_SIGNS}

    @property
    def is_linear(self) -> bool:
        """Whether the weights are linear in the parameters, and so have no `curvature`."""
        return not self.signs and self.price is None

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
        turned = theta.copy()
        turned[np.flatnonzero(np.isin(self.places[1], negative))] *= -1
        return turned

    def at(self, theta: Array, draws: Array, personal: Array) -> Drawn:
        """From normal draws (person, dimension, draw) and personal variables (person, variable)."""
        drivers = self.drivers(draws, personal)
        tastes = self.values(theta, drivers)
        return Drawn(draws, drivers, tastes, self.weights(tastes))

    def drivers(self, draws: Array, personal: Array) -> Array:
        """The drivers, as (person, driver, draw)."""
        xp, dimensions = module_of(draws), len(self.random)
        drivers = xp.empty((len(personal), 1 + dimensions + personal.shape[1], draws.shape[-1]))
        drivers[:, 0] = 1
        drivers[:, 1 : 1 + dimensions] = draws
        drivers[:, 1 + dimensions :] = personal[:, :, None]
        for row, kind in enumerate(self.random.values(), 1):
            if kind in ("uniform", "triangular"):
                tails = 2 * normal_cdf(-xp.abs(drivers[:, row]))
                distance = 3**0.5 * (1 - tails) if kind == "uniform" else 6**0.5 * (1 - xp.sqrt(tails))
                drivers[:, row] = xp.sign(drivers[:, row]) * distance
        return drivers

    def matrix(self, theta: Array, personal_count: int) -> Array:
        """The means and loadings, as (weight, driver)."""
        matrix = np.zeros((self.size, 1 + len(self.random) + personal_count))
        matrix[self.places] = theta[: len(self.places[0])]
        return matrix

    def values(self, theta: Array, drivers: Array) -> Array:
        """The tastes, as (person, weight, draw)."""
        xp = module_of(drivers)
        tastes = xp.asarray(self.matrix(theta, drivers.shape[1] - 1 - len(self.random))) @ drivers
        for weight, sign in self.signs.items():
            tastes[:, weight] = sign * xp.exp(xp.minimum(tastes[:, weight], 100))
        return tastes if self.ordering is None else self.ordering.weights(tastes.mT).mT

    def standardised(self, theta: Array, tastes: Array, personal: Array) -> Array:
        """The draws that give some (person, weight, draw) tastes before any ordering, if every weight is normal."""
        means, root, shifts = np.split(self.matrix(theta, personal.shape[1]), [1, 1 + self.size], axis=1)
        return np.linalg.inv(root) @ (tastes - (means + (personal @ shifts.T)[:, :, None]))

    def weights(self, tastes: Array) -> Array:
        if self.price is None:
            return tastes
        weights = tastes * -tastes[:, self.price, None]
        weights[:, self.price] = tastes[:, self.price]
        return weights

    def _moved_by(self, weight: int, driver: int) -> list[tuple[int, Factor]]:
        """The weights that a parameter moves, each with its derivative."""
        if weight in self.signs:  # The derivative of an exponential is itself, and every weight has the price's in it.
            moved = range(self.size) if weight == self.price else [weight]
            return [(column, Factor(driver, "weight", column)) for column in moved]
        if self.price is None:
            return [(weight, Factor(driver, "one"))]
        if weight != self.price:
            return [(weight, Factor(driver, "minus taste", self.price))]
        others = [(column, Factor(driver, "minus taste", column)) for column in range(self.size) if column != weight]
        return [(weight, Factor(driver, "one")), *others]

    @cached_property
    def pieces(self) -> Pieces:
        entries = [
            (parameter, column, factor)
            for parameter, (weight, driver) in enumerate(zip(*self.places, strict=True))
            for column, factor in self._moved_by(weight, driver)
        ]
        parameters, columns, factors = zip(*entries, strict=True)
        recipes = list(dict.fromkeys(factors))
        owner = np.eye(len(self.places[0]))[list(parameters)]
        return Pieces(np.array(columns), np.array([recipes.index(factor) for factor in factors]), owner, recipes)

    def factors(self, drawn: Drawn) -> Array:
        """The values of `pieces.recipes`, as (person, factor, draw)."""
        factors = drawn.drivers[:, [recipe.driver for recipe in self.pieces.recipes]]
        for row, recipe in enumerate(self.pieces.recipes):
            if recipe.multiplier == "weight":
                factors[:, row] *= drawn.weights[:, recipe.weight]
            elif recipe.multiplier == "minus taste":
                factors[:, row] *= -drawn.tastes[:, recipe.weight]
        return factors

    def curvature(self, scores: Array, drawn: Drawn) -> Array:
        """The part of the Hessian that is due to second derivatives of the weights.

        `scores` are the weighted scores of each draw, as (person, parameter, draw). Every second derivative is a
        first derivative times a driver, divided by the price's taste where that is not lognormal.
        """
        xp, (weight_of, driver_of) = module_of(scores), self.places

        def with_each(drivers: Array) -> Array:
            """(parameter, parameter): the first one's score times the second one's driver."""
            return (scores @ drivers.transpose(0, 2, 1)).sum(axis=0)[:, driver_of.tolist()]

        products = with_each(drawn.drivers)
        in_one_lognormal = (weight_of[:, None] == weight_of) & np.isin(weight_of, list(self.signs))
        curvature = products * xp.asarray(in_one_lognormal)
        if self.price is not None:
            if self.price not in self.signs:
                products = with_each(drawn.drivers / drawn.tastes[:, self.price, None])
            with_price = products * xp.asarray((weight_of[:, None] != self.price) & (weight_of == self.price))
            curvature += with_price + with_price.T
        return curvature
