"""The difference between two markets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import find_each, matches, positions, text
from choicekit.data.parts import Parts
from choicekit.display.estimate import Estimate
from choicekit.display.numbers import Format
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, NotProvided, listing
from choicekit.kernels.products import inner
from choicekit.market import sampling
from choicekit.market.demand import Demand, anchored, on_one_sketch
from choicekit.market.prices.premium import premium
from choicekit.market.prices.tables import PriceChange, price_change
from choicekit.market.sales import Sales, sales_change
from choicekit.market.shares import CATEGORY_TITLE, of_category
from choicekit.market.surplus import surplus_change
from choicekit.progress import with_progress

MOST_CELLS = 2e8
"""Cases times alternatives, beyond which the source of volume is refused."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Change(Estimate):
    """The change in each market share, as a fraction, with its own interval.

    Attributes
    ----------
    before, after : Series
        The two markets' shares.
    category : Estimate or None
        With an outside option, the change in each product's share of what is bought.
    """

    before: pd.Series
    after: pd.Series
    category: Estimate | None
    _old: Demand
    _new: Demand
    _price: str | None
    _own: list[Label]
    _shows_prices: bool = False

    @cached_property
    def _flows(self) -> Array:
        """(point, loser, gainer). In each case, the gainers share each loss in proportion to their gains."""
        labels, cases = list(self.estimate.index), self._old.cases
        if cases.nobs * len(labels) > MOST_CELLS or len(labels) > 1000:
            raise ChoiceKitError(
                f"The source of volume is limited to 1,000 alternatives and {MOST_CELLS:,.0f} cells; this needs "
                f"{cases.nobs * len(labels):,}."
            )

        def flows(old: Demand, new: Demand) -> Array:
            mass = old.cases.case_mass()
            changes = _probabilities(new, labels)  # (alternative, case)
            changes -= _probabilities(old, labels)
            gains = np.maximum(changes, 0)
            changes -= gains  # Now minus the losses.
            changes *= mass / (mass.sum() * np.maximum(gains.sum(axis=0), 1e-300))
            return 0 - inner(changes, gains)

        old, new = self._old, self._new
        rough = np.array(list(map(flows, old.sketch.each_point(), new.sketch.each_point())))
        found = rough if old.sketch is old else anchored(flows(old, new), rough)
        return np.maximum(old.uncertainty.centred(found), 0) if old.population.is_drawn else found

    @property
    @with_progress
    def source_of_volume(self) -> Estimate:
        """Who gains from whom: the share that moves from each loser (row) to each gainer (column)."""
        flows, labels = self._flows, self.estimate.index
        least = max(1e-9, self._old.offers.specification.kernel.noise * flows[0].sum())
        is_loser, is_gainer = flows[0].sum(axis=1) > least, flows[0].sum(axis=0) > least
        return Estimate.shaped(
            self._old.uncertainty.interval(flows[:, is_loser][:, :, is_gainer]),
            labels[is_loser].rename("from"),
            labels[is_gainer].rename("to"),
            "Source of volume, in share points",
            kind="points",
            chart="heat",
            alerts=self.alerts,
        )

    @property
    @with_progress
    def cannibalisation(self) -> Estimate | None:
        """For each launched product, the part of its share that comes from the owner's other products."""
        labels, existing = self.estimate.index, self._old.cases.alternatives
        siblings = {
            label: own
            for label, like in self._new.offers.launches.items()
            if label in labels[len(existing) :] and (own := self._own or self._siblings(label, like))
        }
        if not siblings:
            return None
        parts = []
        for label, own in siblings.items():
            gains = self._flows[:, :, labels.get_loc(label)]  # (point, loser)
            parts.append(gains[:, labels.isin(own)].sum(axis=1) / gains.sum(axis=1))
        sources = listing(dict.fromkeys(each for own in siblings.values() for each in own), quote=False)
        note = f"The part of the launch that is taken from {sources}."
        if not self._own and self._new.offers.accounts.owner is None:
            note += " Name the owner's products with own=."
        interval = self._old.uncertainty.interval(np.transpose(parts))
        return Estimate.shaped(
            interval, list(siblings), None, "Cannibalisation", notes=(note,), kind="percent", alerts=self.alerts
        )

    def _siblings(self, launch: Label, like: Label) -> list[Label]:
        existing, offers = self._old.cases.alternatives, self._new.offers
        if offers.accounts.owner is None:
            return matches(like, existing)
        return [label for label in offers.siblings_of(launch) if label in existing]

    @with_progress
    def sales(self, by: str | None = None) -> Sales:
        """The change in units, revenue and profit.

        Parameters
        ----------
        by : str, optional
            As for `Market.sales`.

        Returns
        -------
        Sales
            With the changes as fractions in `percent`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> market = ck.Market(fit, cost=4)
        >>> market.scale("price", {"Alto": 1.05}).versus(market).sales().percent.estimate.loc["Alto"].round(2).to_dict()
        {'units': -0.19, 'revenue': -0.15, 'profit': -0.1}
        """
        return sales_change(self._old, self._new, by, self.alerts)

    @with_progress
    def prices(self, by: str | list[str] | None = None) -> PriceChange:
        """The change in the mean price of each product that both markets have.

        Parameters
        ----------
        by : str or list, optional
            As for `Market.prices`.

        Returns
        -------
        PriceChange
            An `Estimate`, with the changes as fractions in `percent`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> market = ck.Market(fit).with_implied_costs()
        >>> answered = market.shift("price", {"Alto": 0.5}).equilibrium(hold="Alto")
        >>> answered.versus(market).prices().estimate.round(2).to_dict()
        {'Alto': 0.5, 'Brava': 0.03, 'Casa': 0.04, 'Daily': 0.04}
        """
        return price_change(self._old, self._new, by, self.alerts)

    @with_progress
    def wtp(self, product: Label) -> Estimate:
        """Willingness to pay for this scenario, as the price rise that returns a product to its former share.

        Unlike a ratio of weights, it allows for the rivals, and for who buys the product.

        Parameters
        ----------
        product : label

        Returns
        -------
        Estimate
            Below 0 if the scenario harms the product.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> plain = ck.Market(fit).set("display", {"Alto": 0})
        >>> plain.set("display", {"Alto": 1}).versus(plain).wtp("Alto").estimate.round(2).to_dict()
        {'Alto': 0.56}
        """
        return premium(self._old, self._new, product, self._price, self.alerts)

    @cached_property
    def _surplus(self) -> Estimate:
        interval = self._old.uncertainty.interval(surplus_change(self._old, self._new, self._price)[:, None])
        return Estimate.shaped(interval, ["per choice"], None, f"Change in consumer surplus, in units of {self._price}")

    @property
    @with_progress
    def surplus(self) -> Estimate | None:
        """The change in consumer surplus for each choice, in money; None where the model defines none."""
        try:
            return replace(self._surplus, alerts=self.alerts)
        except NotProvided:
            return None

    def table(self) -> Table:
        return _table(self.before, self.after, self)

    def sections(self) -> list[Section]:
        sections: list[Section] = [Heading(self.title), self.table(), *self.alert_sections()]
        sections += map(Text, self.notes)
        if self.category is not None:
            before, after = (shares[self.category.estimate.index] for shares in (self.before, self.after))
            sections += [
                Heading(self.category.title),
                _table(before / before.sum(), after / after.sum(), self.category),
            ]
        if self._shows_prices:
            sections += self.prices().percent.sections()
        if self._old.offers.accounts.cost is not None:
            sections += replace(self.sales(), alerts=()).sections()
        return sections + self._flow_sections() + self._surplus_sections()

    def _flow_sections(self) -> list[Section]:
        size = len(self.before)
        if size > 60 or self._old.cases.nobs * size > MOST_CELLS:
            return []
        flows, launch = self.source_of_volume, self.cannibalisation
        tables = [flows] if min(flows.estimate.shape) > 1 else []
        if launch is not None:
            tables.append(launch)
        return [section for table in tables for section in replace(table, alerts=()).sections()]

    def _surplus_sections(self) -> list[Section]:
        try:
            return self._surplus.sections()
        except NotProvided as reason:
            return [] if self._old.cases.shelf is None else [Text(f"No consumer surplus is given: {reason}.")]


def _probabilities(demand: Demand, labels: list[Label]) -> Array:
    return demand.probabilities(np.array(positions(demand.cases.alternatives, labels)), len(labels))


def _touched_cases(before: Cases, after: Cases, columns: Iterable[Label]) -> Array:
    """A mask of the cases whose rows differ. Where rows were added or removed, it has just those cases."""
    is_touched = before.set_sizes != after.set_sizes
    if len(before.table) == len(after.table):
        for name in columns:
            old, new = (cases.column(name).to_numpy() for cases in (before, after))
            if not np.may_share_memory(old, new):
                is_touched[before.case_of_row[(old != new) & pd.notna(old)]] = True
    return is_touched


def _comparable(before: Demand, after: Demand) -> tuple[Demand, Demand]:
    """On one sketch, which has enough of the cases that the scenario touches, however few those are."""
    _check_alike(before, after)
    if after.chances is not None:
        columns = after.offers.specification.design.variables.columns
        touched = np.flatnonzero(_touched_cases(before.cases, after.cases, columns))
        if after.chances[touched].sum() < sampling.FEWEST_CASES:
            members = sampling.Membership(after.chances, after.cases.case_mass(), touched, np.zeros_like(touched))
            chances = sampling.covering(Parts([members]), size=1)
            after = replace(after, chances=None if chances is None else chances.pieces[0])
    return on_one_sketch(before, after)


def _table(before: pd.Series, after: pd.Series, change: Estimate) -> Table:
    changes = change.to_frame().rename(columns={"estimate": "change"}).dropna(axis=1, how="all")
    formats: dict[str, Format] = {"before": "percent", "after": "percent", **dict.fromkeys(changes, "points")}
    return Table(pd.concat([before.rename("before"), after.rename("after"), changes], axis=1), formats)


def _check_alike(before: Demand, after: Demand) -> None:
    old_names, new_names = (demand.offers.specification.parameters.names for demand in (before, after))
    if old_names != new_names or not np.array_equal(before.population.points, after.population.points):
        raise ChoiceKitError("versus compares two scenarios of one fit, and these markets come from different fits.")
    old, new = before.cases, after.cases
    if not (old.case_labels.equals(new.case_labels) and np.allclose(old.case_mass(), new.case_mass())):
        raise ChoiceKitError("versus compares two scenarios on the same cases, and these markets have different cases.")
    if not np.array_equal(before.offers.person >= 0, after.offers.person >= 0):
        raise ChoiceKitError("versus compares two scenarios for the same people, and these markets differ in history=.")


def change_between(
    before: Demand, after: Demand, title: str, price: str | None, own: Label, alerts: tuple[str, ...]
) -> Change:
    before, after = _comparable(before, after)
    labels = list({text(label): label for label in [*before.cases.alternatives, *after.cases.alternatives]}.values())
    old, new = shares = np.zeros((2, len(before.points), len(labels)))
    old[:, positions(before.cases.alternatives, labels)] = before.shares()
    new[:, positions(after.cases.alternatives, labels)] = after.shares()
    estimate, lower, upper = (pd.Series(values, labels) for values in before.uncertainty.interval(new - old))
    outside = before.offers.outside if after.offers.outside is None else after.offers.outside
    category = None
    if outside is not None:
        products, bought = of_category(labels, outside, shares)
        interval = before.uncertainty.interval(bought[1] - bought[0])
        category = Estimate.shaped(interval, products, None, CATEGORY_TITLE, kind="points", chart="bars", alerts=alerts)
    return Change(
        estimate,
        lower,
        upper,
        title,
        notes=("The change is in share points.",),
        kind="points",
        chart="bars",
        alerts=alerts,
        before=pd.Series(old[0], labels),
        after=pd.Series(new[0], labels),
        category=category,
        _old=before,
        _new=after,
        _price=price,
        _own=[] if own is None else find_each(own, before.cases.alternatives, "alternative"),
    )
