"""A market's questions about prices."""

from dataclasses import replace
from typing import Self

from choicekit.aliases import Label
from choicekit.display.estimate import Estimate
from choicekit.market.accounts import Owners
from choicekit.market.base import MarketBase
from choicekit.market.limits import resting_on_market_size
from choicekit.market.prices import tables
from choicekit.market.prices.best import Bounds, Cost, Gaps, Request, best_price
from choicekit.market.prices.costs import implied_costs
from choicekit.market.prices.equilibrium import Reaction, equilibrium, held_products
from choicekit.market.prices.pricing import Pricing
from choicekit.progress import with_progress


class PriceQuestions(MarketBase):
    @with_progress
    def prices(self, by: str | list[str] | None = None) -> Estimate:
        """Each product's mean price and, if the market has costs, its cost and margin.

        Parameters
        ----------
        by : str or list, optional
            A column, such as the store, for each of whose values the products get rows.

        Returns
        -------
        Estimate
            Equilibrium prices and implied costs have intervals. What was given has none.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit, cost=3).prices().estimate.loc["Alto"].round(2).to_dict()
        {'price': 7.18, 'cost': 3.0, 'margin': 4.18}
        """
        return self._noted(tables.prices(self._demand, by, self._titled("Mean prices"), self._alerts()))

    @with_progress
    def best_price(
        self,
        alternatives: Label,
        cost: Cost = None,
        price: str | None = None,
        bounds: Bounds = None,
        *,
        by: str | list[str] | None = None,
        volume_floor: float | None = None,
        gaps: Gaps = None,
    ) -> Pricing:
        """The most profitable price for a brand, or for several brands with one owner.

        All of a brand's prices are scaled by one factor, so its promotions keep their depth. The answer is the mean
        price that results.

        Parameters
        ----------
        alternatives : label or list
        cost : float or dict, optional
            The unit cost, for all or by brand. By default the market's, or else 0, which maximises revenue.
        price : str, optional
            The price column. By default, the market's.
        bounds : tuple or dict, optional
            The lowest and highest mean price to try, for all or by brand. By default, the 1st and 99th percentiles of
            each brand's observed prices.
        by : str or list, optional
            A column, such as the store, for each of whose values a price is found.
        volume_floor : float, optional
            The least part of today's units, over all these brands and regions, that must be kept, such as 0.95.
        gaps : dict, optional
            For pairs of products, the least and the most by which the first one's mean price may exceed the
            second's: ``{("premium", "value"): (0.5, None)}``. One of the two may be a rival.

        Returns
        -------
        Pricing
            An `Estimate` of the best prices, with `demand`, `revenue` and `profit` curves.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).best_price("Alto", cost=4).estimate.round(2).to_dict()
        {'Alto': 6.14}
        """
        price = self._price_named(price) or self._fit.specification.design.variables.name_of("price")
        alerts = (*self._lasting_alerts(price), *resting_on_market_size(self._demand.offers))
        demand = replace(self._demand, offers=self._demand.offers.interpolating(price))
        return self._noted(
            best_price(demand, Request(alternatives, cost, price, bounds, by, volume_floor, gaps), alerts)
        )

    @with_progress
    def equilibrium(self, owner: Owners = None, by: str | list[str] | None = None, hold: Label = None) -> Self:
        """The market at Bertrand–Nash prices, from which no owner gains by moving alone.

        Each product's prices are scaled by one factor. Every later interval allows for the uncertainty of those.

        Parameters
        ----------
        owner : dict or str, optional
            New owners, as after a merger. A dict's keys are products or present owners, and the rest keep theirs.
        by : str or list, optional
            A column, such as the store, within each of whose values owners set prices.
        hold : label or list, optional
            Products that keep their prices. Name your own, to see the rivals' best response to your move.

        Returns
        -------
        Market
            Its `prices` are the answer. Where no equilibrium is found, an error says why.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> market = ck.Market(fit).with_implied_costs()
        >>> merged = market.equilibrium(owner={"Alto": "us", "Brava": "us"})
        >>> merged.versus(market).prices().percent.estimate.round(3).to_dict()
        {'Alto': 0.06, 'Brava': 0.078, 'Casa': 0.015, 'Daily': 0.016}
        """
        reaction = Reaction(by, held_products(self._demand, hold))
        step = equilibrium(self._demand, self._price, owner, reaction)
        market = self._then(step._replace(alerts=(*step.alerts, *resting_on_market_size(self._demand.offers))))
        market._reaction = len(self._steps), reaction._replace(is_merger=owner is not None)
        return market

    @with_progress
    def with_implied_costs(self, by: str | list[str] | None = None) -> Self:
        """The market with the unit costs at which today's prices are an equilibrium of its owners.

        Its tables say where a cost is negative or demand is inelastic, and allow for the costs' uncertainty.

        Parameters
        ----------
        by : str or list, optional
            A column, such as the store, within each of whose values a product has one cost.

        Returns
        -------
        Market
            The costs are in its `prices`, and in the column ``cost`` of its `frame`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).with_implied_costs().prices().estimate["cost"].round(2).to_dict()
        {'Alto': 5.29, 'Brava': 4.98, 'Casa': 3.27, 'Daily': 2.89}
        """
        return self._then(implied_costs(self._demand, self._price, by))
