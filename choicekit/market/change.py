"""The difference between two markets."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.names import find_each, matches, positions, text
from choicekit.design.slopes import linear_weight
from choicekit.display.document import Heading, Section, Table, Text
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, listing
from choicekit.market.shares import of_category
from choicekit.market.state import State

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
    _states: tuple[State, State]
    _price: str | None
    _own: list[Any] = field(default_factory=list)

    @cached_property
    def _flows(self) -> Array:
        """(point, loser, gainer). In each case, the gainers share each loss in proportion to their gains."""
        labels, data = list(self.estimate.index), self._states[0].data
        if data.nobs * len(labels) > MOST_CELLS or len(labels) > 1000:
            raise ChoiceKitError(
                f"The source of volume is limited to 1,000 alternatives and {MOST_CELLS:,.0f} cells; this needs "
                f"{data.nobs * len(labels):,}."
            )
        mass, flows = data.case_mass() / self._states[0].mass, []
        places = [np.array(positions(state.data.alternatives, labels)) for state in self._states]
        for point in range(len(self._states[0].points)):
            before, after = (
                state.probabilities(point, at, len(labels)) for state, at in zip(self._states, places, strict=True)
            )
            gains, losses = np.maximum(after - before, 0), np.maximum(before - after, 0)
            flows.append((losses * (mass / np.maximum(gains.sum(axis=1), 1e-300))[:, None]).T @ gains)
        return np.array(flows)

    @property
    def source_of_volume(self) -> Estimate:
        """Who gains from whom: the share that moves from each loser (row) to each gainer (column)."""
        flows, labels = self._flows, self.estimate.index
        losers, gainers = (flows[0].sum(axis=axis) > 1e-9 for axis in (1, 0))
        index, columns = labels[losers].rename("from"), labels[gainers].rename("to")
        title = "Source of volume, in share points"
        return Estimate.shaped(
            self._states[0].uncertainty.interval(flows[:, losers][:, :, gainers]),
            index,
            columns,
            title,
            kind="points",
            chart="heat",
            alerts=self.alerts,
        )

    @property
    def cannibalisation(self) -> Estimate | None:
        """For each launched product, the part of its share that comes from the owner's other products."""
        labels, existing = self.estimate.index, self._states[0].data.alternatives
        owned = {
            label: self._own or matches(like, existing)
            for label, like in self._states[1].launches.items()
            if label in labels[len(existing) :]
        }
        launched = [label for label, own in owned.items() if own]
        if not launched:
            return None
        gains = [self._flows[:, :, labels.get_loc(label)] for label in launched]
        parts = [
            each[:, labels.isin(owned[label])].sum(axis=1) / each.sum(axis=1)
            for label, each in zip(launched, gains, strict=True)
        ]
        sources = listing(dict.fromkeys(each for label in launched for each in owned[label]), quote=False)
        note = f"The part of the launch that is taken from {sources}." + " Name the owner's products with own=." * (
            not self._own
        )
        return Estimate.shaped(
            self._states[0].uncertainty.interval(np.transpose(parts)),
            launched,
            None,
            "Cannibalisation",
            notes=(note,),
            kind="percent",
            alerts=self.alerts,
        )

    @cached_property
    def _surplus(self) -> Estimate | str:
        before, after = self._states
        model = before.model
        if self._price is None:
            return "name the price column with price="
        linear = linear_weight(model.design, self._price)
        if linear is None:
            return f"'{self._price}' does not have one linear weight, so money has no constant value"
        place, slope = linear
        if reason := model.without_surplus(place):
            return reason
        if reason := _incomparable(before, after):
            return reason
        if (model.weights().function(before.uncertainty.estimate)[place] * slope >= 0).any():
            return f"utility does not fall with '{self._price}' for everyone"
        change = (after.surplus(place) - before.surplus(place))[:, None] / slope
        return Estimate.shaped(
            self._states[0].uncertainty.interval(change),
            ["per choice"],
            None,
            f"Change in consumer surplus, in units of {self._price}",
        )

    @property
    def surplus(self) -> Estimate | None:
        """The change in consumer surplus for each choice, in money; None where the model defines none."""
        return None if isinstance(self._surplus, str) else replace(self._surplus, alerts=self.alerts)

    def _category_table(self, change: Estimate) -> Table:
        before, after = (shares[change.estimate.index] for shares in (self.before, self.after))
        return _table(before / before.sum(), after / after.sum(), change)

    def sections(self) -> list[Section]:
        table = _table(self.before, self.after, self)
        sections: list[Section] = [Heading(self.title), table, *self.alert_sections()]
        sections += map(Text, self.notes)
        if self.category is not None:
            sections += [Heading(self.category.title), self._category_table(self.category)]
        if (
            len(self.before) <= 60
            and self._states[0].data.nobs * len(self.before) * len(self._states[0].points) <= MOST_CELLS
        ):
            flows = replace(self.source_of_volume, alerts=())
            sections += flows.sections() if flows.estimate.size and min(flows.estimate.shape) > 1 else []
            sections += replace(launch, alerts=()).sections() if (launch := self.cannibalisation) else []
        if isinstance(self._surplus, str):
            return (
                [*sections, Text(f"No consumer surplus is given: {self._surplus}.")]
                if self._states[0].data.alt
                else sections
            )
        return sections + self._surplus.sections()


def _table(before: pd.Series, after: pd.Series, change: Estimate) -> Table:
    changes = change.to_frame().rename(columns={"estimate": "change"}).dropna(axis=1, how="all")
    frame = pd.concat([before.rename("before"), after.rename("after"), changes], axis=1)
    return Table(frame, dict.fromkeys(changes, "points") | {"before": "percent", "after": "percent"})


def _incomparable(before: State, after: State) -> str | None:
    """Constants and chooser weights are measured from an arbitrary base, so changes in them have no level."""
    design, places = before.model.design, positions(after.data.alternatives, before.data.alternatives)
    old, new = (
        np.zeros(len(state.data.alternatives)) if state.offsets is None else state.offsets[0]
        for state in (before, after)
    )
    if any(at >= 0 and value != old[at] for at, value in zip(places, new, strict=True)):
        return "the two markets are calibrated differently"
    for name in design.variables.columns():
        if design.reading(name, design.chooser + design.personal):
            old, new = (
                state.data.column(name).groupby(state.data.case_of_row).first().to_numpy() for state in (before, after)
            )
            if (old != new).any():
                return f"'{name}' describes the chooser, and differs between the two markets"
    return None


def change_between(
    before: State, after: State, title: str, price: str | None, own: Any, alerts: tuple[str, ...]
) -> Change:
    if not np.array_equal(before.population.points, after.population.points) or before.model.names != after.model.names:
        raise ChoiceKitError("versus compares two scenarios of one fit, and these markets come from different fits.")
    old, new = before.data, after.data
    if not (old.case_labels.equals(new.case_labels) and np.allclose(old.case_mass(), new.case_mass())):
        raise ChoiceKitError("versus compares two scenarios on the same cases, and these markets have different cases.")
    if not np.array_equal(before.person >= 0, after.person >= 0):
        raise ChoiceKitError("versus compares two scenarios for the same people, and these markets differ in history=.")
    labels = list({text(label): label for label in [*old.alternatives, *new.alternatives]}.values())
    shares = np.zeros((2, len(before.points), len(labels)))
    for side, state in enumerate((before, after)):
        shares[side][:, positions(state.data.alternatives, labels)] = state.shares()
    estimate, lower, upper = (
        pd.Series(values, labels) for values in before.uncertainty.interval(shares[1] - shares[0])
    )
    category = None
    if (outside := before.outside if after.outside is None else after.outside) is not None:
        products, (old_shares, new_shares) = of_category(labels, outside, shares)
        interval = before.uncertainty.interval(new_shares - old_shares)
        words = "Shares of the category: of what is bought"
        category = Estimate.shaped(interval, products, None, words, kind="points", chart="bars", alerts=alerts)
    return Change(
        estimate,
        lower,
        upper,
        title,
        notes=("The change is in share points.",),
        kind="points",
        chart="bars",
        before=pd.Series(shares[0, 0], labels),
        after=pd.Series(shares[1, 0], labels),
        category=category,
        alerts=alerts,
        _states=(before, after),
        _price=price,
        _own=[] if own is None else find_each(own, old.alternatives, "alternative"),
    )
