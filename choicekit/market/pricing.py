"""Demand, revenue and profit curves, and the prices at their peak."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, find_each, matches, positions, text
from choicekit.display.document import Section, Table, Text
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.market.responses import describes_chooser, model_column
from choicekit.market.state import State

_GRID = np.linspace(0, 1, 25)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pricing(Estimate):
    """The most profitable price of each of an owner's brands, with its interval.

    Attributes
    ----------
    demand, revenue, profit : Estimate
        The brand's share, and the owner's revenue and profit for each choice in the market, along a grid of prices.
        With several brands the index is (brand, price), and the other brands stay at their best prices.
    peak : Estimate
        The owner's share, revenue and profit at the best prices, and the profit at the current ones.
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


@dataclass(frozen=True)
class _Owner:
    """One owner's brands. A position runs from 0 to 1 across each brand's range of prices."""

    state: State
    column: Any
    brands: list[Any]
    costs: Array
    low: Array
    high: Array

    @cached_property
    def rows(self) -> list[Array]:
        return [_offered_rows(self.state.data, brand) for brand in self.brands]

    def prices(self, position: Array) -> Array:
        return self.low + position * (self.high - self.low)

    def outcomes(self, position: Array, points: slice = slice(None)) -> tuple[Array, Array, Array]:
        """Each brand's share, and the owner's revenue and profit, at each point."""
        data, prices = self.state.data, self.prices(position)
        changed = self.state.at(points).with_column(
            self.column, np.select(self.rows, prices, data.numbers(self.column))
        )
        shares = changed.shares()[:, positions(self.brands, data.alternatives)]
        return shares, shares @ prices, shares @ (prices - self.costs)

    def peak(self) -> Array:
        """The most profitable position. The search starts from a grid, since a mixture can have several peaks."""
        from scipy.optimize import minimize

        def profit(position: Array) -> float:
            return self.outcomes(position, slice(1))[2][0]

        position = np.full(len(self.brands), 0.5)
        for axis in np.eye(len(self.brands)):
            position = max((np.where(axis, value, position) for value in _GRID), key=profit)
        scale, options = abs(profit(position)) or 1, {"ftol": 1e-14, "gtol": 1e-7, "eps": 1e-7}
        return minimize(
            lambda trial: -profit(trial) / scale, position, bounds=[(0, 1)] * len(position), options=options
        ).x

    def moving_peak(self, position: Array, inner: Array) -> Array:
        """The best prices at each point: they move with the parameters so as to keep profit's slope at zero."""
        steps, moved = 1e-3 * np.eye(len(position))[inner], np.tile(position, (len(self.state.thetas), 1))

        def slopes(at: Array, points: slice) -> Array:
            return np.transpose(
                [self.outcomes(at + step, points)[2] - self.outcomes(at - step, points)[2] for step in steps]
            )

        if inner.any():
            curvature = np.vstack(
                [slopes(position + step, slice(1)) - slopes(position - step, slice(1)) for step in steps]
            )
            tilts = slopes(position, slice(None))
            moved[:, inner] -= (tilts - tilts[0]) @ np.linalg.pinv(curvature / 2e-3)
        return self.prices(moved)

    def curves(self, position: Array) -> dict[str, Any]:
        """Demand, revenue and profit along each brand's range, with the other brands at the peak."""
        count, owner = len(self.brands), listing(self.brands, quote=False)
        trials = [(at, np.where(np.arange(count) == at, value, position)) for at in range(count) for value in _GRID]
        shares, revenue, profit = zip(*(self.outcomes(trial) for _, trial in trials), strict=True)
        own_shares = [each[:, at] for each, (at, _) in zip(shares, trials, strict=True)]
        labels = [(self.brands[at], self.prices(trial)[at]) for at, trial in trials]
        index = pd.MultiIndex.from_tuples(labels, names=[self.state.data.alt, self.column])
        index, best = index.droplevel(0) if count == 1 else index, pd.Series(self.prices(position), self.brands)

        def curve(values: tuple[Array, Array, Array], title: str, **display: Any) -> Curve:
            estimate, lower, upper = (pd.Series(each, index) for each in values)
            return Curve(estimate, lower, upper, f"{title} {owner}", best=best, **display)

        return {
            "demand": curve(
                self.state.uncertainty.share_interval(np.transpose(own_shares)),
                "Demand for",
                quantity="market share",
                kind="percent",
            ),
            "revenue": curve(
                self.state.uncertainty.interval(np.transpose(revenue)), "Revenue from", quantity="revenue per choice"
            ),
            "profit": curve(
                self.state.uncertainty.interval(np.transpose(profit)), "Profit from", quantity="profit per choice"
            ),
        }

    def at_peak(self, position: Array) -> Estimate:
        shares, revenue, profit = self.outcomes(position)
        observed = self.state.data.numbers(self.column)
        now = self.state.totals(np.select(self.rows, [observed - cost for cost in self.costs], 0))
        labels = ["share", "revenue per choice", "profit per choice", "profit at current prices", "gain in profit"]
        values = np.transpose([shares.sum(axis=1), revenue, profit, now, profit - now])
        return Estimate.shaped(self.state.uncertainty.interval(values), labels, None, "At the best prices")


def _offered_rows(data: Cases, brand: Any) -> Array:
    assert isinstance(data, ChoiceData)
    offered = data.offered_rows()
    return data.rows_of(brand) & (True if offered is None else offered)


def _observed_prices(state: State, column: Any, brand: Any) -> Array:
    """From before any scenario. A launched product has those of the one that it is like."""
    while brand in state.launches:
        brand = state.launches[brand]
    return state.origin.numbers(column)[_offered_rows(state.origin, brand)]


def _owner(state: State, brands: Any, cost: Any, price: str, bounds: Any) -> _Owner:
    name, variables = model_column(state, price), state.model.design.variables
    if describes_chooser(state, name):
        raise ChoiceKitError(
            f"best_price needs a price that belongs to each alternative, and '{name}' describes the chooser."
        )
    if not variables.is_numeric(name):
        raise ChoiceKitError(
            f"'{name}' is a category in this model, so only its levels can be tried: use set and versus."
        )
    brands = find_each(brands, state.products, "alternative")
    if bounds is None:
        ranges = [np.percentile(_observed_prices(state, name, brand), [1, 99]) for brand in brands]
    else:
        ranges = _by_brand(bounds, brands, "bounds")
    try:
        costs, (low, high) = np.array(_by_brand(cost, brands, "cost"), float), np.array(ranges, float).T
        usable = bool(np.isfinite([low, high, costs]).all())
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise ChoiceKitError(
            "best_price takes a cost and bounds=(lowest, highest) as numbers, for all brands or for each."
        )
    if (narrow := ~(low < high)).any():
        lacking = listing(np.array(brands, object)[narrow])
        raise ChoiceKitError(f"There is no range of prices to search for {lacking}. Give bounds=(lowest, highest).")
    return _Owner(state, name, brands, costs, low, high)


def best_price(state: State, brands: Any, cost: Any, price: str, bounds: Any) -> Pricing:
    owner = _owner(state, brands, cost, price, bounds)
    position = owner.peak()
    inner = (position > 1e-6) & (position < 1 - 1e-6)
    best, lower, upper = (
        pd.Series(values, owner.brands) for values in state.uncertainty.interval(owner.moving_peak(position, inner))
    )
    ranges = zip(owner.brands, owner.low, owner.high, strict=True)
    searched = "; ".join(f"{brand} from {cell(low)} to {cell(high)}" for brand, low, high in ranges)
    notes = (
        f"Searched {searched}{', the 1st to 99th percentiles of observed prices' * (bounds is None)}.",
        "One price is set in every case, rivals do not react, and prices are taken as exogenous.",
    )
    alerts = [
        f"The peak for {owner.brands[at]} is at the edge of the range, so the best price may lie "
        f"{'above' if position[at] > 0.5 else 'below'} it, where the data say little."
        for at in np.flatnonzero(~inner)
    ]
    if len(state.products) == len(state.data.alternatives):
        alerts.append(
            "This market has no outside option, so nobody can stop buying. That overstates what a higher price earns."
        )
    curves = owner.curves(position)
    if (np.diff(curves["demand"].estimate.to_numpy().reshape(len(position), -1)) > 0).all(axis=1).any():
        alerts.append(
            f"In this model demand rises with {owner.column}, so it cannot be used for pricing. Check that weight."
        )
    if (owner.costs >= owner.high).any():
        alerts.append("The cost is above every price that was searched, so the best is only the smallest loss.")
    return Pricing(
        best,
        lower.where(inner),
        upper.where(inner),
        f"Best {owner.column}",
        notes,
        **curves,
        peak=owner.at_peak(position),
        at_edge=not inner.all(),
        alerts=tuple(alerts),
    )
