"""Choice data that Dask holds in partitions. Each partition becomes ordinary choice data on its worker."""

import copy
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NoReturn, Self, TypeVar, cast

import dask
import dask.dataframe
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from choicekit.aliases import Array, Frame, Label
from choicekit.data.cases import ONE_GROUP_REMEDY, Cases
from choicekit.data.description import describe
from choicekit.data.frames import assigned
from choicekit.data.labels import check_spelling, encode
from choicekit.data.long import with_outside_as_spelt
from choicekit.data.parts import Parts
from choicekit.data.roles import LABEL_CASE_REMEDY, Origin, Roles
from choicekit.errors import ChoiceKitError
from choicekit.threads import as_worker

T = TypeVar("T")
U = TypeVar("U")
_Work = tuple[Cases, Callable[[Cases], pd.Series | pd.DataFrame]]

_POSITION = "choicekit row position"
"""It goes with the rows through a shuffle: the partition's number times `_PARTITION_SIZE`, plus the row's."""
_PARTITION_SIZE = 2**40
_ONLY_LOCAL = ("with_outside_option", "with_loyalty", "with_last_choice", "switching")


class DaskParts(Parts[T]):
    """Pieces that workers hold. Dask knows how each was made, so it rebuilds those that a lost worker had."""

    def _tasks(self, function: Callable[[T], object]) -> list[Delayed]:
        # Wrapped, so that Dask neither hashes the function's state nor looks inside it for collections.
        call = dask.delayed(partial(_apply, function, _nesting(self.pieces[0])), traverse=False, pure=False)
        # What is inside a tuple would cost Dask an optimisation each, and a lazy result would lose its hold on it.
        return [dask.delayed(operator.call, pure=False)(call, *_leaves(piece)) for piece in self.pieces]

    def map(self, function: Callable[[T], U]) -> "DaskParts[U]":
        return DaskParts(list(dask.persist(*self._tasks(function))))

    def collect(self, function: Callable[[T], U]) -> list[U]:
        return list(dask.compute(*self._tasks(function)))

    def to_frame(self, function: Callable[[T], pd.Series | pd.DataFrame], meta: object) -> Frame:
        return dask.dataframe.from_delayed(self._tasks(function), meta=meta, verify_meta=False)


def _leaves(piece: object) -> list[object]:
    """The items of a piece that `paired` or `crossed` made, at any depth."""
    return [leaf for item in piece for leaf in _leaves(item)] if isinstance(piece, tuple | list) else [piece]


def _nesting(piece: object) -> object:
    """The same tuples and lists, with None for each leaf."""
    return type(piece)(map(_nesting, piece)) if isinstance(piece, tuple | list) else None


def _nested(nesting: object, leaves: Iterator[object]) -> object:
    if isinstance(nesting, tuple | list):
        return type(nesting)([_nested(item, leaves) for item in nesting])
    return next(leaves)


def _apply(function: Callable[[T], U], nesting: object, *leaves: object) -> U:
    with as_worker():
        return function(cast(T, _nested(nesting, iter(leaves))))


class PartitionedData:
    """What `ChoiceData` gives for a Dask frame, regrouped so that no case or panel member straddles partitions."""

    is_local = False

    def __init__(
        self, frame: Frame, roles: Roles, origin: Origin, build: Callable[[pd.DataFrame, Roles, Origin], Cases]
    ) -> None:
        if roles.label_case == "merge":
            raise ChoiceKitError("label_case='merge' needs local data. Unify the spelling in the Dask frame first.")
        self.table, self.roles, self.origin, self._build = _with_known_categories(frame), roles, origin, build
        tables: DaskParts[pd.DataFrame] = DaskParts(self.table.to_delayed())
        if roles.panel not in (None, *roles.case) and _overlap(tables, roles.case[0]):
            self._refuse_shared_cases()
        key = roles.case[0] if roles.panel is None else roles.panel
        self._is_shuffled = _overlap(tables, key)
        if self._is_shuffled:
            numbered = self.table.map_partitions(_with_positions, meta=self.table._meta.assign(**{_POSITION: 0}))
            tables = DaskParts(numbered.shuffle(on=key).to_delayed())
        self._adopt(tables.map(lambda table: build(table, roles, origin) if len(table) else None))

    def _refuse_shared_cases(self) -> None:
        """Grouping by panel member would part the rows of such a case, and no partition would see the fault."""
        case, panel, spread = list(self.roles.case), self.roles.panel, {"split_out": self.table.npartitions}
        members = self.table[[*case, panel]].drop_duplicates(**spread).groupby(case).size(**spread)
        shared = members[members > 1].map_partitions(lambda part: part.head(1)).compute()
        if len(shared):
            raise ChoiceKitError(f"The panel column '{panel}' varies within case {shared.index[0]}. {ONE_GROUP_REMEDY}")

    def _adopt(self, parts: DaskParts[Cases | None]) -> None:
        """Keep the parts that have any case, and settle the alternatives over them."""
        found = parts.collect(lambda part: (0, []) if part is None else (part.nobs, part.alternatives))
        pieces = [piece for piece, (cases, _) in zip(parts.pieces, found, strict=True) if cases]
        self.parts = DaskParts(cast(list[Cases], pieces))
        self.nobs = sum(cases for cases, _ in found)
        labels = pd.Series([label for _, alternatives in found for label in alternatives])
        dtype = self.table.dtypes.get(self.roles.alt)
        if isinstance(dtype, pd.CategoricalDtype) and labels.isin(dtype.categories).all():
            labels = labels.astype(dtype)
        self._alternatives = encode(labels).labels.tolist()
        self.roles = with_outside_as_spelt(self.roles, self._alternatives)
        if self.roles.label_case == "raise":
            check_spelling(self.roles.alt, self._alternatives, LABEL_CASE_REMEDY)

    @property
    def alternatives(self) -> list[Label]:
        return list(self._alternatives)

    @property
    def frame(self) -> Frame:
        """The Dask frame."""
        return self.table

    def assign(self, **columns: object) -> Self:
        """Add or replace columns, as for local data."""
        return type(self)(assigned(self.table, columns), self.roles, self.origin, self._build)

    def with_roles(self, roles: Roles) -> Self:
        return type(self)(self.table, roles, self.origin, self._build)

    def without(self, find: Callable[[Cases], Array | None]) -> Self:
        def rest(part: Cases) -> Cases | None:
            cases = find(part)
            if cases is None:
                return part
            return None if cases.all() else part.subset(~cases)

        return self.mapped(rest)

    def mapped(self, function: Callable[[Cases], Cases | None]) -> Self:
        data = copy.copy(self)
        data._adopt(self.parts.map(function))
        return data

    def by_row(self, functions: Parts[Callable[[Cases], pd.Series | pd.DataFrame]]) -> Frame:
        """A Dask Series with the frame's own partitions, order and index."""
        series, parts = ("probability", float), cast(DaskParts[_Work], self.parts.paired(functions))
        if not self._is_shuffled:
            return parts.to_frame(lambda work: work[1](work[0]), series)

        def with_positions(work: _Work) -> pd.DataFrame:
            part, function = work
            return pd.DataFrame({"value": function(part).to_numpy(), _POSITION: part.table[_POSITION].to_numpy()})

        divisions = [number * _PARTITION_SIZE for number in range(self.table.npartitions + 1)]
        values = parts.to_frame(with_positions, {"value": float, _POSITION: "int64"})
        in_order = values.set_index(_POSITION, divisions=divisions).to_delayed()
        pieces = map(dask.delayed(_on_index), in_order, self.table.index.to_delayed())
        return dask.dataframe.from_delayed(list(pieces), meta=series, verify_meta=False)

    def local(self, purpose: str, *_: object, **__: object) -> NoReturn:
        raise ChoiceKitError(
            f"{purpose} needs local data, and these are partitioned with Dask. Build a ChoiceData from a pandas "
            "sample of whole cases or panel members, and pass that."
        )

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        """Whoever calls a method of local data is told why there is none here."""
        if name not in _ONLY_LOCAL:
            raise AttributeError(name)
        return partial(self.local, name)

    def __repr__(self) -> str:
        return describe(self, members=None)


def _with_known_categories(frame: Frame) -> Frame:
    """Categories that each partition made for itself have no one order, so they become plain labels."""
    unknown = [name for name, dtype in frame.dtypes.items() if dtype == "category" and not frame[name].cat.known]

    def as_labels(table: pd.DataFrame) -> pd.DataFrame:
        return table.astype({name: table[name].cat.categories.dtype for name in unknown})

    return frame.map_partitions(as_labels) if unknown else frame


def _with_positions(table: pd.DataFrame, partition_info: dict[str, int]) -> pd.DataFrame:
    return table.assign(**{_POSITION: partition_info["number"] * _PARTITION_SIZE + np.arange(len(table))})


def _on_index(values: pd.DataFrame, index: pd.Index) -> pd.Series:
    return pd.Series(values["value"].sort_index().to_numpy(), index, name="probability")


def _overlap(tables: Parts[pd.DataFrame], key: Label) -> bool:
    """Whether a value of a column may be in two partitions."""
    spans = sorted(span for span in tables.collect(partial(_span, key=key)) if span)
    if not spans:
        raise ChoiceKitError("The data have no rows. Check the file or the filter that made them.")
    return any(before[1] >= after[0] for before, after in pairwise(spans))


def _span(table: pd.DataFrame, key: Label) -> tuple[Label, Label] | None:
    """The lowest and highest key."""
    if not len(table):
        return None
    keys = table[key].dropna()
    if not len(keys):
        raise ChoiceKitError(f"Column '{key}' has missing values. Every row needs its case and panel member.")
    if keys.dtype == "category":
        keys = keys.astype(keys.cat.categories.dtype)
    return keys.min(), keys.max()
