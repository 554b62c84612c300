"""A market's questions about products of one's own."""

from collections.abc import Mapping
from typing import Self

import pandas as pd

from choicekit.aliases import Label
from choicekit.design.profiles import Prohibitions
from choicekit.market.base import MarketBase
from choicekit.market.lines.best import BestLine, LevelCosts, Objective, Request, best_line
from choicekit.market.lines.lineup import lineup
from choicekit.market.lines.sensitivity import Sensitivity, sensitivity
from choicekit.progress import with_progress


class LineQuestions(MarketBase):
    @with_progress
    def lineup(self, products: pd.DataFrame) -> Self:
        """The market in which every person faces these products, with their own tastes and sampling weight.

        "Bought nothing" stays on offer if the market has it.

        Parameters
        ----------
        products : DataFrame
            A row for each product, indexed by its name, with a column for each attribute, and perhaps ``cost`` and
            ``owner``. If the model has parameters for each alternative, use their names, or say which one a product
            is like in a column that is named as the data's ``alt=`` is.

        Returns
        -------
        Market

        Examples
        --------
        >>> import pandas as pd
        >>> fit = ck.MultinomialLogit("price + display | 0", ck.examples.load("coffee")).fit()
        >>> shelf = pd.DataFrame({"price": [5, 6], "display": [0, 1]}, index=["ours", "theirs"])
        >>> ck.Market(fit).lineup(shelf).shares().estimate.round(2).to_dict()
        {'ours': 0.43, 'theirs': 0.57}
        """
        return self._then(lineup(self._demand, products))

    @with_progress
    def sensitivity(self, product: Label, options: Mapping[str, Label] | None = None) -> Sensitivity:
        """A product's share with each level of each attribute in turn, while all else stays.

        Parameters
        ----------
        product : label
        options : dict, optional
            The levels to try, by attribute. By default every attribute with those in the data, or with five
            quantiles if it is a number that has over ten values.

        Returns
        -------
        Sensitivity
            An `Estimate` of the shares, with their `change`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).sensitivity("Alto", {"price": [5, 7]}).estimate["price"].round(2).to_dict()
        {5: 0.69, 7: 0.26}
        """
        return self._noted(sensitivity(self._demand, product, options, self._response_alerts()))

    @with_progress
    def best_line(
        self,
        options: Mapping[str, Label],
        size: int = 1,
        objective: Objective = "share",
        *,
        cost: float | None = None,
        costs: LevelCosts = None,
        prohibit: Prohibitions | None = None,
        owner: Label = None,
        seed: int = 0,
    ) -> BestLine:
        """The best distinct products to add, against those on the shelf.

        It tries every line where that takes a few seconds, and otherwise searches from seeded starts.

        Parameters
        ----------
        options : dict
            For every attribute, the level or levels that a new product may have.
        size : int
            How many products, up to 20.
        objective : {"share", "revenue", "profit"}
        cost : float, optional
            A new product's unit cost. By default the market's, if all its products have the same.
        costs : dict, optional
            What each level adds to that: ``{"size": {"s": 0, "l": 0.4}}``.
        prohibit : list of dict, optional
            Combinations that cannot be made: ``[{"size": "l", "price": [1, 2]}]``.
        owner : label, optional
            An owner on the shelf, whose present products then count too, so that cannibalising them is no gain.
        seed : int

        Returns
        -------
        BestLine
            An `Estimate` of their shares, with the `products` and their `total`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> options = {"brand": "Casa", "price": [4.5, 5, 5.5, 6], "display": 0}
        >>> ck.Market(fit, cost=4).best_line(options, objective="profit").products.to_dict("index")
        {'new 1': {'brand': 'Casa', 'price': 5.5, 'display': 0}}
        """
        request = Request(options, size, objective, cost, costs, prohibit, owner, seed)
        return self._noted(best_line(self._demand, request, self._response_alerts()))
