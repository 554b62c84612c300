"""Choice data that Dask holds in partitions. Each partition becomes an ordinary `ChoiceData` on its worker."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn, Self, TypeVar

import dask
import dask.dataframe
import numpy as np
import pandas as pd

from choicekit.data.cases import ONE_GROUP_REMEDY
from choicekit.data.choice_data import LABEL_CASE_REMEDY, ChoiceData
from choicekit.data.labels import check_spelling, encode
from choicekit.data.parts import Parts
from choicekit.errors import ChoiceKitError

T = TypeVar("T")
U = TypeVar("U")

_POSITION, _PARTITION_SIZE = "choicekit row position", 2**40
"""A column that goes with the rows through a shuffle: the partition's number times that size, plus the row's."""


class DaskParts(Parts[T]):
    """Pieces that workers hold. Dask knows how each was made, so it rebuilds those that a lost worker had."""

    def _tasks(self, function: Callable[[T], Any]) -> list[Any]:
        # Wrapped, so that Dask neither hashes the function's state nor looks inside it for collections.
        call = dask.delayed(partial(function), traverse=False, pure=False)
        return [dask.delayed(_apply, pure=False)(call, piece) for piece in self.pieces]

    def map(self, function: Callable[[T], U]) -> Parts[U]:
        return DaskParts(list(dask.persist(*self._tasks(function))))

    def collect(self, function: Callable[[T], U]) -> list[U]:
        return list(dask.compute(*self._tasks(function)))

    def paired(self, other: Parts[U]) -> Parts[tuple[T, U]]:
        return DaskParts([dask.delayed(pair) for pair in super().paired(other).pieces])

    def frame_of(self, function: Callable[[T], Any], meta: Any) -> Any:
        return dask.dataframe.from_delayed(self._tasks(function), meta=meta, verify_meta=False)


def _apply(function: Callable[[T], U], piece: T) -> U:
    return function(piece)


class PartitionedData(ChoiceData):
    """`ChoiceData` over a Dask frame, regrouped so that no case or panel member straddles partitions."""

    is_local = False

    @staticmethod
    def _table_from(frame: Any) -> Any:
        # Categories that each partition made for itself have no one order, so they are treated as plain labels.
        unknown = [name for name, dtype in frame.dtypes.items() if dtype == "category" and not frame[name].cat.known]
        return frame.map_partitions(_without_categories, unknown) if unknown else frame

    def _number_alternatives(self) -> None:
        """Each partition numbers its own, once it has whole cases."""

    def _index(self) -> None:
        if self.label_case == "merge":
            raise ChoiceKitError("label_case='merge' needs local data. Unify the spelling in the Dask frame first.")
        key = self.case[0] if self.panel is None else self.panel
        pieces: Parts[Any] = DaskParts(self.table.to_delayed())
        if self.panel not in (None, *self.case) and _overlap(pieces, self.case[0]):
            self._refuse_shared_cases()
        self._is_shuffled = _overlap(pieces, key)
        if self._is_shuffled:
            numbered = self.table.map_partitions(_with_positions, meta=self.table._meta.assign(**{_POSITION: 0}))
            pieces = DaskParts(numbered.shuffle(on=key).to_delayed())
        roles = self.roles() | ({} if self.is_labelled else {"alt": None})
        self._adopt(pieces.map(lambda table: ChoiceData.of_part(table, **roles) if len(table) else None))

    def _refuse_shared_cases(self) -> None:
        """Grouping by panel member would part the rows of such a case, and no partition would see the fault."""
        spread = {"split_out": self.table.npartitions}
        members = self.table[[*self.case, self.panel]].drop_duplicates(**spread).groupby(self.case).size(**spread)
        if len(shared := members[members > 1].map_partitions(lambda part: part.head(1)).compute()):
            raise ChoiceKitError(
                f"The panel column '{self.panel}' varies within case {shared.index[0]}. {ONE_GROUP_REMEDY}"
            )

    def _adopt(self, parts: Parts[Any]) -> None:
        """Keep the parts that have any case, and settle the alternatives over them."""
        found = parts.collect(lambda part: part and (part.nobs, part.alternatives))
        self._parts: DaskParts[Any] = DaskParts(
            [piece for piece, facts in zip(parts.pieces, found, strict=True) if facts]
        )
        self.nobs = sum(facts[0] for facts in found if facts)
        labels = pd.Series([label for facts in found if facts for label in facts[1]])
        dtype = self.table.dtypes.get(self.alt)
        is_ordered = isinstance(dtype, pd.CategoricalDtype) and labels.isin(dtype.categories).all()
        self._alternatives = encode(labels.astype(dtype) if is_ordered else labels).labels.tolist()
        self._spell_outside_as_found()
        if self.label_case == "raise":
            check_spelling(self.alt, self._alternatives, LABEL_CASE_REMEDY)

    def by_row(self, function: Callable[[Any], pd.Series]) -> Any:
        """A Dask Series with the frame's own partitions, order and index."""
        series = ("probability", float)
        if not self._is_shuffled:
            return self._parts.frame_of(function, series)

        def with_positions(part: ChoiceData) -> pd.DataFrame:
            return pd.DataFrame({"value": function(part).to_numpy(), _POSITION: part.table[_POSITION].to_numpy()})

        divisions = [number * _PARTITION_SIZE for number in range(self.table.npartitions + 1)]
        values = self._parts.frame_of(with_positions, {"value": float, _POSITION: "int64"})
        in_order = values.set_index(_POSITION, divisions=divisions).to_delayed()
        pieces = map(dask.delayed(_on_index), in_order, self.table.index.to_delayed())
        return dask.dataframe.from_delayed(list(pieces), meta=series, verify_meta=False)

    @property
    def parts(self) -> Parts[Self]:
        return self._parts

    @property
    def frame(self) -> Any:
        """The Dask frame, as it was given."""
        return self.table

    def local(self, purpose: str) -> NoReturn:
        raise ChoiceKitError(
            f"{purpose} needs local data, and these are partitioned with Dask. Build a ChoiceData from a pandas "
            "sample of whole cases or panel members, and pass that."
        )

    def without(self, find: Callable[[Any], Any]) -> tuple[Self, None]:
        def rest(part: ChoiceData) -> ChoiceData | None:
            cases = find(part)
            return part if cases is None else None if cases.all() else part.subset(~cases)

        data = copy.copy(self)
        data._adopt(self.parts.map(rest))
        return data, None

    def require_choices(self) -> None:
        self.parts.collect(ChoiceData.require_choices)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("sets", "outcome"):
            self.local("This")
        raise AttributeError(name)


def _without_categories(table: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    return table.astype({name: table[name].cat.categories.dtype for name in names})


def _with_positions(table: pd.DataFrame, partition_info: dict[str, int]) -> pd.DataFrame:
    return table.assign(**{_POSITION: partition_info["number"] * _PARTITION_SIZE + np.arange(len(table))})


def _on_index(values: pd.DataFrame, index: pd.Index) -> pd.Series:
    return pd.Series(values["value"].sort_index().to_numpy(), index, name="probability")


def _overlap(pieces: Parts[Any], key: Any) -> bool:
    """Whether a value of a column may be in two partitions."""
    spans = sorted(span for span in pieces.collect(partial(_span, key=key)) if span)
    if not spans:
        raise ChoiceKitError("The data have no rows. Check the file or the filter that made them.")
    return any(before[1] >= after[0] for before, after in pairwise(spans))


def _span(table: pd.DataFrame, key: Any) -> tuple[Any, Any] | None:
    """The lowest and highest key."""
    keys = table[key].dropna()
    if not len(table):
        return None
    if not len(keys):
        raise ChoiceKitError(f"Column '{key}' has missing values. Every row needs its case and panel member.")
    keys = keys.astype(keys.cat.categories.dtype) if keys.dtype == "category" else keys
    return keys.min(), keys.max()
