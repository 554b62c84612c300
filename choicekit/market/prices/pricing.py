"""The best prices as a result, with their curves of demand, revenue and profit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.names import text
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import Format
from choicekit.display.sections import Section, Table
from choicekit.errors import check_option, listing
from choicekit.estimation.uncertainty import Interval
from choicekit.market.prices.limits import Limits
from choicekit.market.prices.profit import Profit
from choicekit.progress import with_progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_SIZE = 25


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pricing(Estimate):
    """The most profitable mean price of each of an owner's brands, with its interval.

    Attributes
    ----------
    peak : Estimate
        The owner's share, revenue and profit at the best prices, and the profit at the current ones.
    at_edge : bool
        Whether a best price lies at the edge of the range that was searched.
    """

    peak: Estimate
    at_edge: bool
    _profit: Profit
    _limits: Limits
    _factors: Array
    _is_limited: bool

    @cached_property
    @with_progress
    def _curves(self) -> "tuple[Curve, Curve, Curve]":
        limited = ["The curves ignore the floor and the gaps, which keep the dashed best prices off their peaks."]
        return _curves(
            self._profit, self._limits, self._factors, (*(limited if self._is_limited else []), *self.alerts)
        )

    @property
    def demand(self) -> Estimate:
        """The brand's share along a grid of mean prices. With several brands, the others stay at their best."""
        return self._curves[0]

    @property
    def revenue(self) -> Estimate:
        """The owner's revenue for each choice in the market, along that grid."""
        return self._curves[1]

    @property
    def profit(self) -> Estimate:
        """The same for its profit."""
        return self._curves[2]

    def more_tables(self) -> list[Section]:
        return [Table(self.peak.to_frame().dropna(axis=1), {"share": "percent"})]

    def plot(self, ax: "Axes | None" = None, curve: Literal["profit", "revenue", "demand"] = "profit") -> "Axes":
        """Draw a curve with its band, and mark the best price.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        curve : {"profit", "revenue", "demand"}

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).best_price("Alto", cost=4).plot(curve="demand").get_title()
        'Demand for Alto'
        """
        check_option("curve", curve, ["profit", "revenue", "demand"])
        return getattr(self, curve).plot(ax)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Curve(Estimate):
    """Values along a grid of prices."""

    best: pd.Series
    quantity: str

    def _draw(self, ax: "Axes | None") -> "Axes":
        from choicekit.display import plots

        frame = self.to_frame()
        frames = {text(brand): frame.loc[brand] if len(self.best) > 1 else frame for brand in self.best.index}
        return plots.curves(frames, self.title, self.quantity, ax, peaks=self.best, percent=self.kind == "percent")


def _per_choice(profit: Profit, factors: Array) -> Array:
    """Shares, revenue and profit, as (quantity, point, region, place)."""
    return np.array(profit.at(factors).takings()) / profit.demand.cases.case_mass().sum()


def at_peak(profit: Profit, factors: Array) -> Estimate:
    best, today = (_per_choice(profit, each).sum(axis=(2, 3)) for each in (factors, np.ones(factors.shape)))
    figures = {
        "share": best[0],
        "revenue per choice": best[1],
        "profit per choice": best[2],
        "profit at current prices": today[2],
        "gain in profit": best[2] - today[2],
    }
    interval = profit.demand.uncertainty.interval(np.transpose(list(figures.values())))
    return Estimate.shaped(interval, list(figures), None, "At the best prices")


def _curves(profit: Profit, limits: Limits, factors: Array, alerts: tuple[str, ...]) -> tuple[Curve, Curve, Curve]:
    """Demand, revenue and profit along each brand's range. Its prices in all regions move in proportion."""
    grid, labels, figures = profit.grid, [], []
    best = grid.overall(profit.current * factors)
    # Very wide bounds would leave the peak between two points of the grid.
    lows = grid.overall(profit.current * np.maximum(limits.low, np.minimum(factors, 1) / 4))
    highs = grid.overall(profit.current * np.minimum(limits.high, np.maximum(factors, 1) * 3))
    for place, brand in enumerate(grid.labels):
        is_own = grid.products == place
        for price in np.linspace(lows[place], highs[place], _GRID_SIZE):
            trial = np.clip(np.where(is_own, factors * price / best[place], factors), limits.low, limits.high)
            shares, revenue, earned = _per_choice(profit, trial)
            labels.append((brand, grid.overall(profit.current * trial)[place]))
            figures.append([each.sum(axis=(1, 2)) for each in (shares * is_own, revenue, earned)])
    shares, revenue, earned = np.transpose(figures, (1, 2, 0))  # Each (point, trial).
    index = pd.MultiIndex.from_tuples(labels, names=[profit.demand.cases.roles.alt, profit.price])
    index = index.droplevel(0) if len(best) == 1 else index
    peaks, uncertainty = pd.Series(best, grid.labels), profit.demand.uncertainty

    def curve(interval: Interval, title: str, quantity: str, kind: Format = "number") -> Curve:
        estimate, lower, upper = (pd.Series(values, index) for values in interval)
        title = f"{title} {listing(grid.labels, quote=False)}"
        return Curve(estimate, lower, upper, title, kind=kind, alerts=alerts, best=peaks, quantity=quantity)

    return (
        curve(uncertainty.share_interval(shares), "Demand for", "market share", "percent"),
        curve(uncertainty.interval(revenue), "Revenue from", "revenue per choice"),
        curve(uncertainty.interval(earned), "Profit from", "profit per choice"),
    )
