"""Shares of the market and, where people may buy nothing, of the category."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.labels import Coded, typed_labels
from choicekit.data.names import positions
from choicekit.data.parts import Parts
from choicekit.display.estimate import Estimate
from choicekit.display.sections import Section
from choicekit.errors import ChoiceKitError
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.market.demand import Demand, Demands
from choicekit.market.whole import Outline, labels_of

CATEGORY_TITLE = "Shares of the category: of what is bought"
MOST_SHARES = 200_000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Shares(Estimate):
    """Each alternative's share of the market, in which "bought nothing" counts too.

    Attributes
    ----------
    category : Estimate or None
        With an outside option, each product's share of what is bought, which does not rest on the market's size.
    """

    category: Estimate | None

    def sections(self) -> list[Section]:
        sections = super().sections()
        if self.category is None:
            return sections
        return sections + replace(self.category, alerts=()).sections()


def of_category(labels: list[Label], outside: Label, shares: Array) -> tuple[list[Label], Array]:
    """The products, and their shares of what is bought, from shares with the alternatives on the last axis."""
    place = positions([outside], labels, loose=True)[0]
    bought = np.delete(shares, place, axis=-1)
    with np.errstate(invalid="ignore"):
        return labels[:place] + labels[place + 1 :], bought / bought.sum(axis=-1, keepdims=True)


def segments_of(parts: Demands, by: Label, alternatives: int) -> tuple[Parts[Coded], pd.Index]:
    """Each part's segments by row, and the labels of them all."""

    def check(count: int) -> None:
        if count * alternatives > MOST_SHARES:
            raise ChoiceKitError(
                f"'{by}' has {count:,} segments, and the limit is {MOST_SHARES:,} shares in all. Group them."
            )

    def of_part(demand: Demand) -> Coded:
        cases = demand.cases
        codes, labels = cases.groups(by, "segment")
        check(len(labels))  # Before the labels travel.
        return Coded(codes[cases.case_of_row], typed_labels(labels, cases.column(by)).rename(by))

    segments = parts.map(of_part)
    labels = labels_of(segments)
    check(len(labels))
    return segments, labels


def shares_table(
    outline: Outline,
    shares: Array,
    uncertainty: Uncertainty,
    segments: pd.Index | None,
    title: str,
    alerts: tuple[str, ...],
) -> Shares:
    """From shares (point, alternative), or (point, segment, alternative)."""

    def table(labels: list[Label], values: Array, title: str) -> Estimate:
        interval = uncertainty.share_interval(values if segments is None else values.mT)
        return Estimate.shaped(interval, labels, segments, title, kind="percent", chart="bars", alerts=alerts)

    labels, category = outline.alternatives, None
    if outline.outside is not None:
        category = table(*of_category(labels, outline.outside, shares), CATEGORY_TITLE)
    return Shares(**vars(table(labels, shares, title)), category=category)
