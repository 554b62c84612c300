"""The best prices of one owner's brands, with their curves of demand, revenue and profit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.names import find, find_each, matches, text
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import Format, cell
from choicekit.display.sections import Section, Table
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.estimation.uncertainty import Interval
from choicekit.market.demand import ESTIMATE, Demand
from choicekit.market.limits import beyond_range, refuse_percentages
from choicekit.market.offers import Offers
from choicekit.market.owner import Owner, offered_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_SIZE = 25

Cost = float | Mapping[Label, float] | None
Bounds = tuple[float, float] | Mapping[Label, tuple[float, float]] | None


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


def best_price(
    demand: Demand, brands: Label, cost: Cost, price: str, bounds: Bounds, of_fit: tuple[str, ...]
) -> Pricing:
    """`of_fit` are the fit's own alerts."""
    owner = _owner(demand, brands, cost, price, bounds)
    prices = owner.peak()
    is_inner = (prices > owner.low) & (prices < owner.high)
    interval = demand.uncertainty.interval(owner.peak_at_points(prices, is_inner))
    best, lower, upper = (pd.Series(values, owner.brands) for values in interval)
    alerts = (*_own_alerts(owner, prices), *of_fit, *beyond_range(owner.at(prices).offers))
    shares, revenue, profit = _curves(owner, prices, alerts)
    return Pricing(
        best,
        lower.where(is_inner),
        upper.where(is_inner),
        f"Best {owner.column}, as a mean over cases",
        _notes(owner, prices, has_default_bounds=bounds is None),
        demand=shares,
        revenue=revenue,
        profit=profit,
        peak=_at_peak(owner, prices, alerts),
        at_edge=not is_inner.all(),
        alerts=alerts,
    )


def _by_brand(value: Label, brands: list[Label], what: str) -> list[Label]:
    if not isinstance(value, Mapping | pd.Series):
        return [value] * len(brands)
    if lacking := [brand for brand in brands if not matches(brand, value.keys())]:
        raise ChoiceKitError(f"{what} has no value for {listing(lacking)}.")
    return [value[find(brand, list(value.keys()))] for brand in brands]


def _observed_range(offers: Offers, column: Label, brand: Label) -> Array:
    """From before any scenario. A launched product has that of the one that it is like."""
    while brand in offers.launches:
        brand = offers.launches[brand]
    return np.percentile(offers.origin.numbers(column)[offered_rows(offers.origin, brand)], [1, 99])


def _price_column(offers: Offers, price: str) -> Label:
    column = offers.column(price)
    if offers.describes_chooser(column):
        raise ChoiceKitError(
            f"best_price needs a price that belongs to each alternative, and '{column}' describes the chooser."
        )
    if not offers.specification.design.variables.is_numeric(column):
        raise ChoiceKitError(
            f"'{column}' is a category in this model, so only its levels can be tried: use set and versus."
        )
    refuse_percentages(offers, column, "best_price")
    return column


def _owner(demand: Demand, named: Label, cost: Cost, price: str, bounds: Bounds) -> Owner:
    column = _price_column(demand.offers, price)
    brands = find_each(named, demand.offers.products, "alternative")
    if not brands:
        raise ChoiceKitError("best_price needs at least one alternative to price.")
    if bounds is None:
        ranges = [_observed_range(demand.offers, column, brand) for brand in brands]
    else:
        ranges = _by_brand(bounds, brands, "bounds")
    try:
        costs = np.array(_by_brand(0.0 if cost is None else cost, brands, "cost"), float)
        low, high = np.array(ranges, float).T
        is_usable = bool(np.isfinite([low, high, costs]).all())
    except (TypeError, ValueError):
        is_usable = False
    if not is_usable:
        raise ChoiceKitError(
            "best_price takes a cost and bounds=(lowest, highest) as numbers, for all brands or for each."
        )
    if (low < 0).any():
        raise ChoiceKitError(f"{column} cannot be negative, so the bounds must be 0 or more.")
    rows, cost_column = [offered_rows(demand.cases, brand) for brand in brands], demand.offers.accounts.cost
    by_row = (
        demand.cases.numbers(cost_column) if cost is None and cost_column is not None else np.select(rows, costs, 0)
    )
    owner, labels = Owner(demand, column, brands, rows, by_row, low, high), np.array(brands, object)
    if (low >= high).any():
        raise ChoiceKitError(
            f"There is no range of prices to search for {listing(labels[low >= high])}. Give bounds=(lowest, highest)."
        )
    if (is_free := ~(owner.current > 0)).any():
        raise ChoiceKitError(
            f"best_price scales today's prices, and {listing(labels[is_free])} has none above 0. Give "
            f"it one first, with market.set('{column}', ...)."
        )
    return owner


def _curves(owner: Owner, prices: Array, alerts: tuple[str, ...]) -> tuple[Curve, Curve, Curve]:
    """Demand, revenue and profit along each brand's range, with the other brands at the peak."""
    # Very wide bounds would leave the peak between two points of the grid.
    lows = np.maximum(owner.low, np.minimum(prices, owner.current) / 4)
    highs = np.minimum(owner.high, np.maximum(prices, owner.current) * 3)
    labels, figures = [], []
    for place, brand in enumerate(owner.brands):
        for price in np.linspace(lows[place], highs[place], _GRID_SIZE):
            sales = owner.sales(owner.at(np.where(np.arange(len(prices)) == place, price, prices)))
            labels.append((brand, price))
            figures.append([sales.shares[:, place], sales.revenue, sales.profit])
    shares, revenue, profit = np.transpose(figures, (1, 2, 0))  # Each (point, trial).
    index = pd.MultiIndex.from_tuples(labels, names=[owner.demand.cases.roles.alt, owner.column])
    index = index.droplevel(0) if len(prices) == 1 else index
    best, uncertainty = pd.Series(prices, owner.brands), owner.demand.uncertainty

    def curve(interval: Interval, title: str, quantity: str, kind: Format = "number") -> Curve:
        estimate, lower, upper = (pd.Series(values, index) for values in interval)
        title = f"{title} {listing(owner.brands, quote=False)}"
        return Curve(estimate, lower, upper, title, kind=kind, alerts=alerts, best=best, quantity=quantity)

    return (
        curve(uncertainty.share_interval(shares), "Demand for", "market share", "percent"),
        curve(uncertainty.interval(revenue), "Revenue from", "revenue per choice"),
        curve(uncertainty.interval(profit), "Profit from", "profit per choice"),
    )


def _at_peak(owner: Owner, prices: Array, alerts: tuple[str, ...]) -> Estimate:
    best, today = owner.sales(owner.at(prices)), owner.profit(owner.demand)
    figures = {
        "share": best.shares.sum(axis=1),
        "revenue per choice": best.revenue,
        "profit per choice": best.profit,
        "profit at current prices": today,
        "gain in profit": best.profit - today,
    }
    interval = owner.demand.uncertainty.interval(np.transpose(list(figures.values())))
    return Estimate.shaped(interval, list(figures), None, "At the best prices", alerts=alerts)


def _notes(owner: Owner, prices: Array, has_default_bounds: bool) -> tuple[str, ...]:
    changes = "; ".join(
        f"{brand} by {new / old - 1:+.1%} from a mean of {cell(old)}"
        for brand, old, new in zip(owner.brands, owner.current, prices, strict=True)
    )
    searched = "; ".join(
        f"{brand} from {cell(low)} to {cell(high)}"
        for brand, low, high in zip(owner.brands, owner.low, owner.high, strict=True)
    )
    if has_default_bounds:
        searched += ", the 1st to 99th percentiles of observed prices"
    return (
        f"Every price moves in proportion, so promotions keep their depth: {changes}.",
        f"Searched {searched}.",
        f"Mean unit cost: {listing(map(cell, owner.means_of(owner.costs)), quote=False)}.",
        "Rivals do not react, and prices are taken as exogenous.",
    )


def _own_alerts(owner: Owner, prices: Array) -> Iterator[str]:
    for brand, price, low, high in zip(owner.brands, prices, owner.low, owner.high, strict=True):
        if price in (low, high):
            yield (
                f"The peak for {brand} is at the edge of the range, so the best price may lie "
                f"{'above' if price == high else 'below'} it, where the data say little."
            )
    siblings = dict.fromkeys(label for brand in owner.brands for label in owner.demand.offers.siblings_of(brand))
    if uncounted := [label for label in siblings if label not in owner.brands]:
        yield (
            f"The same owner sells {listing(uncounted, quote=False)}, whose profit is not counted, so this is not "
            "its best price. Name all its products."
        )
    if owner.demand.offers.outside is None:
        yield "This market has no outside option, so nobody can stop buying. That overstates what a higher price earns."
    if (owner.means_of(owner.costs) >= owner.high).any():
        yield "The cost is above every price that was searched, so the best is only the smallest loss."
    today, dearer = (owner.at(owner.current * factor, hold_thresholds=True).at(ESTIMATE) for factor in (1, 1.01))
    if owner.sales(dearer).shares.sum() > owner.sales(today).shares.sum():
        yield f"In this model demand rises with {owner.column}, so it cannot be used for pricing. Check that weight."
