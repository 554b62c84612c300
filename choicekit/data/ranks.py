"""Values that go by a unit's rank among all the units, so that a random draw falls alike however the data are parted.

The parts sort their keys together, a range of keys at a time. Only a few keys, which bound the ranges, are collected.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import combined, encode
from choicekit.data.parts import Parts

Piece = TypeVar("Piece")
Values = Callable[[range], Array]
"""The value of each of a run of ranks."""

_KEYS_IN_A_RANGE = 2_000_000
_MARKS = 64
"""How many keys each part offers as bounds."""


class _Units(NamedTuple):
    keys: pd.DataFrame
    """A row for each unit of one part."""
    of_item: Array
    """(item,): its unit's row"""


def by_rank(
    parts: Parts[Piece], codes: Callable[[Piece], Array], keys: Callable[[Piece], pd.DataFrame], values: Values
) -> Parts[Array]:
    """For each item of each part, such as a case, the value at the rank of its unit, such as its cluster.

    `codes` number each item's unit within its part. Where there is only one part, they must be the ranks.
    `keys` have a row for each item, and sort the units. A unit may be in several parts.
    """
    if len(parts.pieces) == 1:
        return parts.map(lambda piece: _at_ranks(values, codes(piece)))
    units = parts.map(lambda piece: _units(codes(piece), keys(piece)))
    bounds = _bounds(units)
    placed = units.paired(units.map(partial(_range_of_each, bounds=bounds)))
    ranked = Parts(range(len(bounds) + 1)).crossed(placed, _keys_in_range).map(_ranks_by_part)
    counts = ranked.collect(lambda by_part: max(int(ranks.max(initial=-1)) for ranks in by_part) + 1)
    ends = np.cumsum(counts).tolist()
    spans = Parts([(end - count, end) for end, count in zip(ends, counts, strict=True)])
    valued = ranked.paired(spans).map(lambda pair: _values_by_part(values, *pair))
    returned = Parts(range(len(parts.pieces))).crossed(valued, lambda part, by_part: by_part[part])
    return placed.paired(returned).map(lambda pair: _by_item(*pair[0], pair[1]))


def by_case_rank(parts: Parts[Cases], values: Values) -> Parts[Array]:
    """Each case is a unit, and they rank by their ids."""
    return by_rank(parts, lambda part: np.arange(part.nobs), lambda part: case_keys(part, part.roles.case), values)


def case_keys(part: Cases, columns: Sequence[Label]) -> pd.DataFrame:
    """A row for each case. The columns keep their types, since categories sort in their own order."""
    return part.table[list(columns)].iloc[part.case_rows]


def _at_ranks(values: Values, ranks: Array) -> Array:
    return values(range(int(ranks.max()) + 1))[ranks]


def _units(codes: Array, keys: pd.DataFrame) -> _Units:
    _, examples, of_item = np.unique(codes, return_index=True, return_inverse=True)
    return _Units(keys.iloc[examples], of_item)


def _ranks(frames: Sequence[pd.DataFrame]) -> Array:
    """Of the rows of them all, in the order that one table's labels would have. Equal rows share a rank."""
    keys = pd.concat(frames)
    if not len(keys):
        return np.empty(0, int)
    return combined([encode(column) for _, column in keys.items()], list(keys)).codes


def _bounds(units: Parts[_Units]) -> pd.DataFrame:
    """The keys at which the second and later ranges start."""
    found = units.collect(lambda part: (len(part.keys), part.keys.iloc[:: -(-len(part.keys) // _MARKS)]))
    sizes, marks = zip(*found, strict=True)
    in_order = pd.concat(marks).iloc[np.argsort(_ranks(marks))]
    ranges = -(-sum(sizes) // _KEYS_IN_A_RANGE)
    return in_order.iloc[np.arange(1, ranges) * len(in_order) // ranges]


def _range_of_each(units: _Units, bounds: pd.DataFrame) -> Array:
    of_bounds, of_keys = np.split(_ranks([bounds, units.keys]), [len(bounds)])
    return np.searchsorted(of_bounds, of_keys, side="right")


def _keys_in_range(number: int, placed: tuple[_Units, Array]) -> pd.DataFrame:
    units, ranges = placed
    return units.keys[ranges == number]


def _ranks_by_part(keys: list[pd.DataFrame]) -> list[Array]:
    return np.split(_ranks(keys), np.cumsum([len(each) for each in keys])[:-1])


def _values_by_part(values: Values, ranks: list[Array], span: tuple[int, int]) -> list[Array]:
    of_range = values(range(*span))
    return [of_range[each] for each in ranks]


def _by_item(units: _Units, ranges: Array, by_range: list[Array]) -> Array:
    in_order_of_ranges = np.concatenate(by_range)
    by_unit = np.empty_like(in_order_of_ranges)
    by_unit[np.argsort(ranges, kind="stable")] = in_order_of_ranges
    return by_unit[units.of_item]
