"""Demand, revenue and profit curves, and the prices at their peak."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, find_each, matches, text
from choicekit.display.document import Section, Table
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.market.limits import beyond_range
from choicekit.market.responses import describes_chooser, model_column, refuse_changing_sign
from choicekit.market.state import State

_GRID_SIZE = 25
_NEAR_EDGE = 1e-6


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pricing(Estimate):
    """The most profitable mean price of each of an owner's brands, with its interval.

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

    def sections(self) -> list[Section]:
        heading, table, *rest = super().sections()
        peak = Table(self.peak.to_frame().dropna(axis=1), {"share": "percent"})
        return [heading, table, *rest[: len(self.alerts)], peak, *rest[len(self.alerts) :]]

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

    def _draw(self, ax: Any) -> Any:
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
    """One owner's brands. Each is priced by its mean price, which one factor on all its prices brings about."""

    state: State
    column: Any
    brands: list[Any]
    costs: Array
    low: Array
    high: Array

    @cached_property
    def rows(self) -> list[Array]:
        return [_offered_rows(self.state.data, brand) for brand in self.brands]

    @cached_property
    def current(self) -> Array:
        data = self.state.data
        prices, mass = data.numbers(self.column), data.case_mass()[data.case_of_row]
        return np.array([prices[rows] @ mass[rows] / max(mass[rows].sum(), 1e-300) for rows in self.rows])

    def at(self, prices: Array, hold_thresholds: bool = False) -> State:
        values = self.state.data.numbers(self.column) * np.select(self.rows, prices / self.current, 1)
        return (self.state.nudged if hold_thresholds else self.state.with_column)(self.column, values)

    def _by_row(self, state: State) -> tuple[Array, Array]:
        """The owner's revenue and profit from a sale in each row."""
        revenue = np.where(np.any(self.rows, axis=0), state.data.numbers(self.column), 0)
        return revenue, revenue - np.select(self.rows, self.costs, 0)

    def profit(self, state: State) -> Array:
        return state.totals(self._by_row(state)[1][None])[:, 0]

    def outcomes(self, state: State) -> tuple[Array, Array, Array]:
        """Each brand's share, and the owner's revenue and profit, at each point."""
        totals = state.totals(np.array([*self.rows, *self._by_row(state)]))
        return totals[:, :-2], totals[:, -2], totals[:, -1]

    def peak(self) -> Array:
        """The most profitable prices. The search is on their logs, so that wide bounds lose no precision."""
        from scipy.optimize import minimize, minimize_scalar

        low, high = np.log(np.maximum(self.low, 1e-6 * np.minimum(self.high, self.current))), np.log(self.high)

        def loss(logs: Array) -> float:
            return -self.profit(self.at(np.exp(logs)).at(slice(1)))[0]

        logs = np.clip(np.log(self.current), low, high)
        for brand, is_own in enumerate(np.eye(len(self.brands), dtype=bool)):

            def own_loss(value: float, is_own: Array = is_own, others: Array = logs) -> float:
                return loss(np.where(is_own, value, others))

            # A grid comes first, since a mixture or a threshold can give several peaks. It is finest near today.
            near_today = np.clip(logs[brand] + np.linspace(-0.5, 0.5, 11), low[brand], high[brand])
            grid = np.unique([*np.linspace(low[brand], high[brand], _GRID_SIZE - 10), *near_today])
            best = int(np.argmin([own_loss(value) for value in grid]))
            bracket = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
            refined = minimize_scalar(own_loss, bounds=bracket, options={"xatol": 1e-7}).x
            logs = np.where(is_own, min(grid[best], refined, key=own_loss), logs)
        if len(self.brands) > 1:
            scale, options = abs(loss(logs)) or 1, {"ftol": 1e-14, "gtol": 1e-7, "eps": 1e-7}
            joint = minimize(lambda trial: loss(trial) / scale, logs, bounds=np.transpose([low, high]), options=options)
            logs = min(logs, joint.x, key=loss)
        # Rounding in the logs must not hide that a price is at its bound.
        return np.select([logs < low + _NEAR_EDGE, logs > high - _NEAR_EDGE], [self.low, self.high], np.exp(logs))

    def moving_peak(self, prices: Array, inner: Array) -> Array:
        """The best prices at each point: they move with the parameters so as to keep profit's slope at zero."""
        around = replace(self, state=self.at(prices))
        steps, moved = 1e-3 * np.diag(prices)[inner], np.tile(prices, (len(self.state.points), 1))

        def slopes(at: Array, points: slice) -> Array:
            up, down = (
                [around.profit(around.at(at + sign * step, hold_thresholds=True).at(points)) for step in steps]
                for sign in (1, -1)
            )
            return (np.array(up) - down).T

        if inner.any():
            curvature = np.vstack([slopes(prices + step, slice(1)) - slopes(prices - step, slice(1)) for step in steps])
            tilts = slopes(prices, slice(None))
            moved -= (tilts - tilts[0]) @ np.linalg.pinv(curvature / 2) @ steps
        return moved

    def curves(self, prices: Array, alerts: tuple[str, ...]) -> dict[str, Any]:
        """Demand, revenue and profit along each brand's range, with the other brands at the peak."""
        count, owner = len(self.brands), listing(self.brands, quote=False)
        # Very wide bounds would leave the peak between two points of the grid.
        lows = np.maximum(self.low, np.minimum(prices, self.current) / 4)
        highs = np.minimum(self.high, np.maximum(prices, self.current) * 3)
        trials = [
            (brand, np.where(np.arange(count) == brand, price, prices))
            for brand in range(count)
            for price in np.linspace(lows[brand], highs[brand], _GRID_SIZE)
        ]
        shares, revenue, profit = zip(*(self.outcomes(self.at(trial)) for _, trial in trials), strict=True)
        own_shares = [each[:, brand] for each, (brand, _) in zip(shares, trials, strict=True)]
        labels = [(self.brands[brand], trial[brand]) for brand, trial in trials]
        index = pd.MultiIndex.from_tuples(labels, names=[self.state.data.alt, self.column])
        index, best = index.droplevel(0) if count == 1 else index, pd.Series(prices, self.brands)
        uncertainty = self.state.uncertainty

        def curve(values: tuple[Array, Array, Array], title: str, **display: Any) -> Curve:
            estimate, lower, upper = (pd.Series(each, index) for each in values)
            return Curve(estimate, lower, upper, f"{title} {owner}", best=best, alerts=alerts, **display)

        demand = uncertainty.share_interval(np.transpose(own_shares))
        return {
            "demand": curve(demand, "Demand for", quantity="market share", kind="percent"),
            "revenue": curve(
                uncertainty.interval(np.transpose(revenue)), "Revenue from", quantity="revenue per choice"
            ),
            "profit": curve(uncertainty.interval(np.transpose(profit)), "Profit from", quantity="profit per choice"),
        }

    def at_peak(self, prices: Array, alerts: tuple[str, ...]) -> Estimate:
        shares, revenue, profit = self.outcomes(self.at(prices))
        now = self.profit(self.state)
        labels = ["share", "revenue per choice", "profit per choice", "profit at current prices", "gain in profit"]
        values = np.transpose([shares.sum(axis=1), revenue, profit, now, profit - now])
        return Estimate.shaped(
            self.state.uncertainty.interval(values), labels, None, "At the best prices", alerts=alerts
        )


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
    refuse_changing_sign(state, name, "best_price")
    brands = find_each(brands, state.products, "alternative")
    if not brands:
        raise ChoiceKitError("best_price needs at least one alternative to price.")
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
    if (low < 0).any():
        raise ChoiceKitError(f"{name} cannot be negative, so the bounds must be 0 or more.")
    if (narrow := ~(low < high)).any():
        lacking = listing(np.array(brands, object)[narrow])
        raise ChoiceKitError(f"There is no range of prices to search for {lacking}. Give bounds=(lowest, highest).")
    owner = _Owner(state, name, brands, costs, low, high)
    if (free := ~(owner.current > 0)).any():
        raise ChoiceKitError(
            f"best_price scales today's prices, and {listing(np.array(brands, object)[free])} has none above 0. Give "
            f"it one first, with market.set('{name}', ...)."
        )
    return owner


def best_price(state: State, brands: Any, cost: Any, price: str, bounds: Any, of_fit: tuple[str, ...]) -> Pricing:
    owner = _owner(state, brands, cost, price, bounds)
    prices = owner.peak()
    inner = (prices > owner.low) & (prices < owner.high)
    interval = state.uncertainty.interval(owner.moving_peak(prices, inner))
    best, lower, upper = (pd.Series(values, owner.brands) for values in interval)
    moves = "; ".join(
        f"{brand} by {new / old - 1:+.1%} from a mean of {cell(old)}"
        for brand, old, new in zip(owner.brands, owner.current, prices, strict=True)
    )
    ranges = zip(owner.brands, owner.low, owner.high, strict=True)
    searched = "; ".join(f"{brand} from {cell(low)} to {cell(high)}" for brand, low, high in ranges)
    notes = (
        f"Every price moves in proportion, so promotions keep their depth: {moves}.",
        f"Searched {searched}{', the 1st to 99th percentiles of observed prices' * (bounds is None)}.",
        "Rivals do not react, and prices are taken as exogenous.",
    )
    alerts = (*_own_alerts(owner, prices), *of_fit, *beyond_range(owner.at(prices)))
    curves = owner.curves(prices, alerts)
    return Pricing(
        best,
        lower.where(inner),
        upper.where(inner),
        f"Best {owner.column}, as a mean over cases",
        notes,
        **curves,
        peak=owner.at_peak(prices, alerts),
        at_edge=not inner.all(),
        alerts=alerts,
    )


def _own_alerts(owner: _Owner, prices: Array) -> Iterator[str]:
    for brand, price, low, high in zip(owner.brands, prices, owner.low, owner.high, strict=True):
        if price in (low, high):
            yield (
                f"The peak for {brand} is at the edge of the range, so the best price may lie "
                f"{'above' if price == high else 'below'} it, where the data say little."
            )
    if owner.state.outside is None:
        yield "This market has no outside option, so nobody can stop buying. That overstates what a higher price earns."
    if (owner.costs >= owner.high).any():
        yield "The cost is above every price that was searched, so the best is only the smallest loss."
    today, dearer = (owner.outcomes(owner.at(owner.current * factor, True).at(slice(1)))[0] for factor in (1, 1.01))
    if dearer.sum() > today.sum():
        yield f"In this model demand rises with {owner.column}, so it cannot be used for pricing. Check that weight."
