"""Demand, revenue and profit curves, and the prices at their peak."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, matches, text
from choicekit.display.document import Section, Table, Text
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.market.responses import describes_chooser, model_column
from choicekit.market.state import State, bounded, bounded_shares

_GRID = 25


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pricing(Estimate):
    """The most profitable price of each of an owner's brands, with its interval.

    Attributes
    ----------
    demand, revenue, profit : Estimate
        The brand's share, and the owner's revenue and profit for each choice in the market, along a grid of prices.
        With several brands the index is (brand, price), and the other brands stay at their best prices.
    peak : Estimate
        The owner's share, revenue and profit at the best prices, and the profit at the observed ones.
    at_edge : bool
        Whether a best price lies at the edge of the range that was searched.
    """

    demand: Estimate
    revenue: Estimate
    profit: Estimate
    peak: Estimate
    at_edge: bool
    alerts: tuple[str, ...]

    def sections(self) -> list[Section]:
        heading, table, *notes = super().sections()
        peak = Table(self.peak.to_frame().dropna(axis=1), {"share": "percent"})
        return [heading, table, *(Text(words, "alert") for words in self.alerts), peak, *notes]

    def plot(self, ax: Any = None, curve: str = "profit") -> Any:
        """Draw a curve with its band, and mark the best price.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        curve : {"profit", "revenue", "demand"}

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_option("curve", curve, ["profit", "revenue", "demand"])
        return getattr(self, curve).plot(ax)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Curve(Estimate):
    """Values along a grid of prices."""

    best: pd.Series
    quantity: str

    def plot(self, ax: Any = None) -> Any:
        from choicekit.display import plots

        frame = self.to_frame()
        frames = {text(brand): frame.loc[brand] if len(self.best) > 1 else frame for brand in self.best.index}
        return plots.curves(frames, self.title, self.quantity, ax, peaks=self.best, percent=self.kind == "percent")


def _by_brand(value: Any, brands: list[Any], what: str) -> list[Any]:
    if not isinstance(value, Mapping | pd.Series):
        return [value] * len(brands)
    if lacking := [brand for brand in brands if not matches(brand, value.keys())]:
        raise ChoiceKitError(f"{what} has no value for {listing(lacking)}.")
    return [value[find(brand, list(value.keys()))] for brand in brands]


def best_price(state: State, brands: Any, cost: Any, price: str, bounds: Any) -> Pricing:
    from scipy.optimize import minimize

    data, name = state.data, model_column(state, price)
    if not isinstance(data, ChoiceData) or describes_chooser(state, name):
        raise ChoiceKitError(
            f"best_price needs a price that belongs to each alternative, and '{name}' describes the chooser."
        )
    if not state.model.design.variables.columns()[find(name, list(state.model.design.variables.columns()))]:
        raise ChoiceKitError(
            f"'{name}' is a category in this model, so only its levels can be tried: use set and versus."
        )
    brands = list(
        dict.fromkeys(
            find(brand, data.alternatives, "alternative") for brand in np.atleast_1d(np.array(brands, object))
        )
    )
    places, observed = [data.alternatives.index(brand) for brand in brands], data.numbers(name).astype(float)
    rows = [data.rows_of(brand) & (True if data.sets.offered is None else data.sets.offered) for brand in brands]
    costs = np.array(_by_brand(cost, brands, "cost"), float)
    ranges = (
        [np.percentile(observed[each], [1, 99]) for each in rows]
        if bounds is None
        else _by_brand(bounds, brands, "bounds")
    )
    low, high = np.array(ranges, float).T
    if not (low < high).all() or not np.isfinite([low, high, costs]).all():
        raise ChoiceKitError(
            f"There is no range of prices to search for {listing(np.array(brands, object)[~(low < high)]) or 'these costs'}. Give bounds=(lowest, highest)."
        )

    def outcomes(prices: Array, points: slice = slice(1)) -> tuple[Array, Array, Array]:
        """Each brand's share, and the owner's revenue and profit, at each point."""
        shares = state.at(points).with_column(name, np.select(rows, prices, observed)).shares()[:, places]
        return shares, shares @ prices, shares @ (prices - costs)

    # The search is over positions in each range, and starts from a grid, since a mixture can have several peaks.
    def profit(position: Array, points: slice = slice(1)) -> Array:
        return outcomes(low + position * (high - low), points)[2]

    grid, position, unit = np.linspace(0, 1, _GRID), np.full(len(brands), 0.5), np.eye(len(brands))
    for along in unit:
        position = max((position + along * (value - position) for value in grid), key=lambda trial: profit(trial)[0])
    scale = abs(profit(position)[0]) or 1
    position = minimize(
        lambda trial: -profit(trial)[0] / scale,
        position,
        bounds=[(0, 1)] * len(brands),
        options={"ftol": 1e-14, "gtol": 1e-7, "eps": 1e-7},
    ).x
    inner, prices = (position > 1e-6) & (position < 1 - 1e-6), low + position * (high - low)

    def slopes(position: Array, points: slice) -> Array:
        return np.transpose(
            [profit(position + step, points) - profit(position - step, points) for step in 1e-3 * unit[inner]]
        )

    # The peak moves with the parameters so as to keep the slope at zero.
    moved = np.tile(prices, (len(state.thetas), 1))
    if inner.any():
        curvature = (
            np.array(
                [
                    slopes(position + step, slice(1))[0] - slopes(position - step, slice(1))[0]
                    for step in 1e-3 * unit[inner]
                ]
            )
            / 2e-3
        )
        tilts = slopes(position, slice(None))
        moved[:, inner] -= (tilts - tilts[0]) @ np.linalg.pinv(curvature) * (high - low)[inner]
    best, lower, upper = bounded(moved)
    best, lower, upper = (
        pd.Series(values, brands) for values in (best, np.where(inner, lower, np.nan), np.where(inner, upper, np.nan))
    )

    trials = [(at, low[at] + value * (high - low)[at]) for at in range(len(brands)) for value in grid]
    along = [outcomes(np.where(unit[at], value, prices), slice(None)) for at, value in trials]
    index = pd.MultiIndex.from_tuples([(brands[at], value) for at, value in trials], names=[data.alt, name])
    index, owner = index.droplevel(0) if len(brands) == 1 else index, listing(brands, quote=False)

    def curve(values: tuple[Array, Array, Array], title: str, quantity: str, kind: str = "number") -> Curve:
        estimate, lower, upper = (pd.Series(each, index) for each in values)
        return Curve(estimate, lower, upper, f"{title} {owner}", kind=kind, best=best, quantity=quantity)

    shares, revenue, earned = outcomes(prices, slice(None))
    margins = state.totals(np.select(rows, [observed - each for each in costs], 0))
    peak = bounded(np.transpose([shares.sum(axis=1), revenue, earned, margins, earned - margins]))
    labels = ["share", "revenue per choice", "profit per choice", "profit at observed prices", "gain in profit"]
    searched = "; ".join(
        f"{brand} from {cell(one)} to {cell(other)}" for brand, one, other in zip(brands, low, high, strict=True)
    )
    notes = (
        f"Searched {searched}{', the 1st to 99th percentiles of observed prices' * (bounds is None)}.",
        "One price is set in every case, rivals do not react, and prices are taken as exogenous.",
    )
    alerts = [
        f"The peak for {brand} is at the edge of the range, so the best price may lie {'above' if at else 'below'} it, where the data say little."
        for brand, at, is_inner in zip(brands, position > 0.5, inner, strict=True) if not is_inner
    ]  # fmt: skip
    if state.model.design.variables.outside is None:
        alerts.append(
            "The model has no outside option, so nobody can stop buying. That overstates what a higher price earns."
        )
    return Pricing(
        best, lower, upper, f"Best {name}", notes,
        demand=curve(bounded_shares(np.transpose([each[0][:, at] for each, (at, _) in zip(along, trials, strict=True)])), "Demand for", "market share", "percent"),
        revenue=curve(bounded(np.transpose([each[1] for each in along])), "Revenue from", "revenue per choice"),
        profit=curve(bounded(np.transpose([each[2] for each in along])), "Profit from", "profit per choice"),
        peak=Estimate.shaped(peak, labels, None, "At the best prices"),
        at_edge=not inner.all(),
        alerts=tuple(alerts),
    )  # fmt: skip
