"""The values that a model's columns had in its data, which say what a column is and where a scenario leaves them."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import text
from choicekit.data.source import Source
from choicekit.design.design import Design

Span = tuple[float, float]
"""The lowest and the highest value."""


@dataclass(frozen=True)
class ColumnSupport:
    low: float
    high: float
    mean: float
    rows: int
    is_binary: bool
    """Whether it is a switch, with no value but 0 and 1."""
    by_alternative: dict[str, Span]
    """Empty unless the model tells the alternatives apart by constants."""

    @property
    def changes_sign(self) -> bool:
        return self.low < 0 < self.high

    def span_of(self, alternative: object) -> Span:
        return self.by_alternative.get(text(alternative), (self.low, self.high))

    def joined(self, other: Self) -> Self:
        """That of two parts of the data together."""
        spans = dict(self.by_alternative)
        for label, (low, high) in other.by_alternative.items():
            own_low, own_high = spans.get(label, (low, high))
            spans[label] = min(low, own_low), max(high, own_high)
        rows = self.rows + other.rows
        return type(self)(
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            mean=(self.mean * self.rows + other.mean * other.rows) / max(rows, 1),
            rows=rows,
            is_binary=self.is_binary and other.is_binary,
            by_alternative=spans,
        )


Support = dict[str, ColumnSupport]
"""For each column that is read as numbers, as the formula spells it."""


def observe(design: Design, data: Source) -> Support:
    names = design.variables.numeric_columns
    by_part = {name: data.parts.collect(partial(_observe, name=name, design=design)) for name in names}
    return {name: reduce(ColumnSupport.joined, parts) for name, parts in by_part.items()}


def _observe(data: Cases, name: str, design: Design) -> ColumnSupport:
    values = data.of_products(data.numbers(name)).astype(float, copy=False)
    spans = {}
    if design.constants and not design.describes_chooser(name):
        codes, labels = data.coded(data.roles.alt)
        lows, highs = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
        np.minimum.at(lows, data.of_products(codes), values)
        np.maximum.at(highs, data.of_products(codes), values)
        spans = {text(labels[at]): (float(lows[at]), float(highs[at])) for at in np.flatnonzero(lows <= highs)}
    return ColumnSupport(
        low=float(values.min(initial=np.inf)),
        high=float(values.max(initial=-np.inf)),
        mean=float(values.sum() / max(len(values), 1)),
        rows=len(values),
        is_binary=bool(((values == 0) | (values == 1)).all()),
        by_alternative=spans,
    )


def undeclared_outside(data: Cases, design: Design, outcome: Label = None) -> Label:
    """An alternative that has none of the design's attributes, or None. The `outcome` column describes nothing."""
    return None if data.shelf is None else data.shelf.undeclared_outside(design.attributes, [outcome])


def looks_like_a_product(data: Cases, design: Design, support: Support) -> Array:
    """A mask of the rows that are above 0, and near the products' range, in every attribute that is never 0."""
    amounts = {name: support[name] for name in design.attributes if name in support and support[name].low > 0}
    is_like = np.full(len(data.table), bool(amounts))
    for name, column in amounts.items():
        is_like &= (data.numbers(name) >= column.low / 2) & (data.numbers(name) <= 2 * column.high)
    return is_like


def outside_has_attributes(data: Cases, design: Design, support: Support) -> bool:
    outside = design.variables.outside
    if outside is None or data.shelf is None:
        return False
    return bool((data.shelf.rows_of(outside) & looks_like_a_product(data, design, support)).any())
