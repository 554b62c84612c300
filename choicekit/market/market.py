"""The questions that can be put to any fitted model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Self

import pandas as pd

from choicekit.aliases import Label
from choicekit.display.estimate import Estimate
from choicekit.display.sections import Section
from choicekit.errors import ChoiceKitError, check_flag
from choicekit.market import responses, scenarios
from choicekit.market.accounts import number
from choicekit.market.calibration import calibrated
from choicekit.market.change import Change, change_between
from choicekit.market.demand import shares_of
from choicekit.market.lines.first_choice import NOTE, first_choices
from choicekit.market.lines.questions import LineQuestions
from choicekit.market.prices.equilibrium import unsettled
from choicekit.market.prices.questions import PriceQuestions
from choicekit.market.sales import Sales, sales
from choicekit.market.shares import Shares, segments_of, shares_table
from choicekit.market.whole import grouped, outline_of
from choicekit.progress import with_progress


class Market(PriceQuestions, LineQuestions):
    """A fitted model on a set of cases, for asking what a change would do.

    Every figure honours the data's weights and has a 95% interval from the fit's covariance, by the delta method.
    The scenario methods return a new market, so they can be chained.

    Parameters
    ----------
    fit : Fit
        Of any model: estimated, loaded, or from `with_params` (which gives no intervals).
    data : ChoiceData or DataFrame, optional
        The cases that make up the market. By default, the estimation data. If the model has an outside option, every
        case is offered it. Dask partitions give `shares` and `sales`, also after `scale`, `shift`, `set`, `remove`
        and `add`.
    price : str, optional
        The price column. By default, one called price, or else the only one with a name like it, such as cost.
    cost : float, dict or str, optional
        The unit cost: one for all, one for each product, or a column.
    owner : dict or str, optional
        Who sells each product, or a column that says so. A product that is left out is its own.
    history : ChoiceData or False, optional
        For a model in which people differ, the choices that show each panel member's own tastes. By default the
        estimation data, or for a loaded model the choices in `data`. False treats everyone as a stranger.

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.Market(fit).shares().estimate.round(2).to_dict()
    {'Alto': 0.26, 'Brava': 0.22, 'Casa': 0.27, 'Daily': 0.25}
    """

    def sections(self) -> list[Section]:
        shares = self.shares()
        if self._reaction is None and not any(words == "implied costs" for words, _ in self._steps):
            return shares.sections()
        return self.prices().sections() + replace(shares, alerts=(), notes=()).sections()

    @with_progress
    def shares(self, by: str | None = None, first_choice: bool = False) -> Shares:
        """Market shares: the mean predicted probabilities over the actual cases.

        Parameters
        ----------
        by : str, optional
            A column of segments, each of which gets a column of shares.
        first_choice : bool
            Let everyone take the alternative with their highest utility, without its random part.

        Returns
        -------
        Shares
            An `Estimate`. With an outside option, its `category` has the products' shares of what is bought.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("cost + wait | party", ck.examples.load("travelmode")).fit()
        >>> ck.Market(fit).shares(by="party").estimate[1].round(2).to_dict()
        {'air': 0.29, 'bus': 0.21, 'car': 0.17, 'train': 0.33}
        """
        parts, outline = self._parts, outline_of(self._parts)
        segments, labels = (None, None) if by is None else segments_of(parts, by, len(outline.alternatives))
        title, uncertainty, notes = "Market shares", outline.uncertainty, []
        if check_flag("first_choice", first_choice):
            demand = self._demand
            codes = None if segments is None else segments.pieces[0].codes[demand.cases.case_rows]
            title, (shares, uncertainty) = "Shares of first choices", first_choices(demand, codes)
            shares, notes = shares[:, 0] if codes is None else shares, [NOTE]
        elif segments is None or labels is None:
            shares = shares_of(parts)
        else:
            shares = shares_of(grouped(parts, segments, labels), len(labels))
        table = shares_table(outline, shares, uncertainty, labels, self._titled(title), self._alerts())
        return self._noted(replace(table, notes=tuple(notes)))

    @with_progress
    def sales(self, by: str | None = None) -> Sales:
        """Units, revenue and profit, summed over the cases with their weights or counts as given.

        Parameters
        ----------
        by : str, optional
            A column whose values make the rows, such as the owner or a region. By default, the products.

        Returns
        -------
        Sales
            An `Estimate` with those three columns, and their `total`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> market = ck.Market(fit, cost=3, owner={"Alto": "us", "Casa": "us"})
        >>> market.sales(by="owner").estimate.loc["us"].round().to_dict()
        {'units': 635.0, 'revenue': 3594.0, 'profit': 1689.0}
        """
        return self._noted(sales(self._parts, by, self._titled("Predicted sales"), self._alerts()))

    @with_progress
    def elasticities(self, column: str, of: Label = None) -> Estimate:
        """Own and cross elasticities of the market shares.

        The raw column is changed and goes through the formula, so logs, interactions and context terms respond.

        Parameters
        ----------
        column : str
        of : label or list, optional
            The alternatives whose value changes. By default, each in turn.

        Returns
        -------
        Estimate
            The row is the share that responds and the column is the alternative that changes. A column that
            describes the chooser changes for the whole case, and gives a Series.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).elasticities("price").estimate["Alto"].round(2).to_dict()
        {'Alto': -4.04, 'Brava': 1.42, 'Casa': 1.43, 'Daily': 1.48}
        """
        return self._noted(replace(responses.elasticities(self._demand, column, of), alerts=self._response_alerts()))

    @with_progress
    def diversion(self, column: str, of: Label = None) -> Estimate:
        """Where the sales go that a product loses when its price rises a little.

        Parameters
        ----------
        column, of
            As for `elasticities`.

        Returns
        -------
        Estimate
            Shaped as for `elasticities`. Each column sums to 1, and is NaN in its own row.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).diversion("price").estimate["Alto"].dropna().round(2).to_dict()
        {'Brava': 0.29, 'Casa': 0.36, 'Daily': 0.35}
        """
        return self._noted(replace(responses.diversion(self._demand, column, of), alerts=self._response_alerts()))

    @with_progress
    def marginal_effects(self, column: str, of: Label = None) -> Estimate:
        """Average marginal effects on the shares; for a 0/1 column such as a display, the lift from 0 to 1.

        Parameters
        ----------
        column, of
            As for `elasticities`.

        Returns
        -------
        Estimate
            Shaped as for `elasticities`. A category gets a column for each level, against the first.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).marginal_effects("display").estimate["Alto"].round(2).to_dict()
        {'Alto': 0.09, 'Brava': -0.03, 'Casa': -0.03, 'Daily': -0.03}
        """
        return self._noted(
            replace(responses.marginal_effects(self._demand, column, of), alerts=self._response_alerts())
        )

    @with_progress
    def scale(self, column: str, factors: float | Mapping[Label, float]) -> Self:
        """Multiply a column.

        Parameters
        ----------
        column : str
        factors : float or dict
            One factor for all, or factors by alternative: ``{"nabisco": 0.9}`` is a 10% cut.

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).scale("price", {"Alto": 0.9}).shares().estimate.round(2).to_dict()
        {'Alto': 0.38, 'Brava': 0.18, 'Casa': 0.22, 'Daily': 0.21}
        """
        return self._in_each_part(partial(scenarios.scale, name=column, factors=factors))

    @with_progress
    def shift(self, column: str, amounts: float | Mapping[Label, float]) -> Self:
        """Add to a column.

        Parameters
        ----------
        column : str
        amounts : float or dict
            One amount for all, or amounts by alternative: ``{"nabisco": -10}`` is ten off.

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).shift("price", {"Alto": 0.5}).shares().estimate.round(2).to_dict()
        {'Alto': 0.19, 'Brava': 0.24, 'Casa': 0.29, 'Daily': 0.28}
        """
        return self._in_each_part(partial(scenarios.shift, name=column, amounts=amounts))

    @with_progress
    def set(self, column: str, values: Label) -> Self:
        """Give a column one value in every case.

        Parameters
        ----------
        column : str
        values : scalar or dict
            One value for all, or values by alternative: ``{"nabisco": 99}``.

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).set("display", {"Alto": 1}).shares().estimate.round(2).to_dict()
        {'Alto': 0.34, 'Brava': 0.19, 'Casa': 0.24, 'Daily': 0.23}
        """
        return self._in_each_part(partial(scenarios.set_values, name=column, values=values))

    @with_progress
    def remove(self, *alternatives: Label) -> Self:
        """Take alternatives off the market.

        Parameters
        ----------
        *alternatives : label

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).remove("Daily").shares().estimate.round(2).to_dict()
        {'Alto': 0.35, 'Brava': 0.29, 'Casa': 0.36}
        """
        return self._in_each_part(partial(scenarios.remove, alternatives=alternatives))

    @with_progress
    def add(self, name: Label, /, like: Label, nest: str | None = None, **values: Label) -> Self:
        """Launch a product that is like an existing one.

        It is on offer wherever that one is, shares its constant and other parameters, and has its attributes
        except those that are given. Nobody has bought it yet, so ``loyalty`` and ``last_choice`` start at 0.

        Parameters
        ----------
        name : label
        like : label
        nest : str, optional
            In a nested logit, the nest that it joins. By default, that of `like`; ``""`` stands alone.
        **values
            Its own attributes, such as ``price=70``.

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).add("Nova", like="Alto", display=1).shares().estimate.round(2).to_dict()
        {'Alto': 0.17, 'Brava': 0.17, 'Casa': 0.2, 'Daily': 0.19, 'Nova': 0.26}
        """
        return self._in_each_part(partial(scenarios.launch, name=name, like=like, nest=nest, values=values))

    @with_progress
    def calibrate(self, shares: Mapping[Label, float]) -> Self:
        """Move the constants so that the market has known shares.

        Parameters
        ----------
        shares : dict
            Fractions by alternative. Those left out share the rest as the model says.

        Returns
        -------
        Market

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.Market(fit).calibrate({"Alto": 0.4}).shares().estimate.round(2).to_dict()
        {'Alto': 0.4, 'Brava': 0.18, 'Casa': 0.22, 'Daily': 0.21}
        """
        if not isinstance(shares, Mapping | pd.Series):
            raise ChoiceKitError("calibrate takes shares by alternative, such as {'a': 0.4, 'b': 0.6}.")
        targets = {label: number(share, "shares") for label, share in shares.items()}
        return self._then(scenarios.Step(calibrated(self._demand, targets), "calibrate", is_a_start=True))

    @with_progress
    def versus(self, before: "Market", price: str | None = None, own: Label = None) -> Change:
        """Compare this scenario with another on the same cases.

        Parameters
        ----------
        before : Market
        price : str, optional
            The column in whose units consumer surplus is given. By default, the market's price.
        own : list, optional
            The launching firm's other products, for cannibalisation. By default those of its owner, or without
            owners the one that a launch is like.

        Returns
        -------
        Change
            An `Estimate` of the change in each share, with `source_of_volume`, `cannibalisation` and `surplus`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> market = ck.Market(fit)
        >>> market.scale("price", {"Alto": 0.9}).versus(market).estimate.round(3).to_dict()
        {'Alto': 0.12, 'Brava': -0.035, 'Casa': -0.043, 'Daily': -0.042}
        """
        if not isinstance(before, Market):
            raise ChoiceKitError(f"versus takes the market to compare with, not {type(before).__name__}.")
        shared = len(before._steps) if self._steps[: len(before._steps)] == before._steps else 0
        title = f"Scenario: {self._described(shared) or 'the market as it is'}"
        if len(before._steps) > shared:
            title += f", against: {before._described()}"
        price = self._price_named(price)
        alerts = (*self._unsettled(before, shared), *self._response_alerts(price), *before._alerts(price))
        change = change_between(before._demand, self._demand, title, price, own, tuple(dict.fromkeys(alerts)))
        return self._noted(replace(change, _shows_prices=self._reaction is not None))

    def _unsettled(self, before: "Market", shared: int) -> tuple[str, ...]:
        """An equilibrium after a change shows that change's effect only if prices were at rest before it."""
        if self._reaction is None or self._reaction[0] < shared:
            return ()
        reaction = self._reaction[1]
        is_at_rest = before._reaction is not None and before._reaction[0] == len(before._steps) - 1
        has_a_cause = len(self._steps) > shared + 1 or reaction.is_merger
        return unsettled(before._demand, reaction) if has_a_cause and not is_at_rest else ()
