"""Columns of labels (ids, alternatives, categories, yes or no) as integer codes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.names import fold, text
from choicekit.errors import ChoiceKitError, listing

FLAGS = dict.fromkeys(["1", "yes", "y", "true", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "예"], 1)
FLAGS |= dict.fromkeys(["0", "no", "n", "false", "f", "falsch", "nein", "faux", "non", "falso", "아니오", "아니요"], 0)


class Coded(NamedTuple):
    """A code for each row, -1 where it is missing, and the sorted labels that the codes stand for."""

    codes: Array
    labels: pd.Index


def encode(column: pd.Series) -> Coded:
    """Code a column in sorted order, or in its own order if it is categorical."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu" and len(column):
        # Integer ids usually fill their range, and counting them is several times faster than hashing.
        values = column.to_numpy()
        low, high = int(values.min()), int(values.max())
        if high - low <= 2 * len(values) and high < 2**63:
            shifted = np.subtract(values, low, dtype=np.intp) if low else values.astype(np.intp, copy=False)
            seen = np.zeros(high - low + 1, bool)
            seen[shifted] = True
            return Coded(
                shifted if seen.all() else (np.cumsum(seen) - 1)[shifted], pd.Index(np.flatnonzero(seen) + low)
            )
    try:
        codes, labels = column.array.factorize()
        labels = pd.Index(labels, tupleize_cols=False)
    except TypeError as error:
        raise ChoiceKitError(f"Column '{column.name}' holds lists or the like. Give each cell one value.") from error
    try:
        order = labels.argsort()
    except TypeError:
        order = labels.map(text).argsort()
    rank = np.full(len(order) + 1, -1)
    rank[order] = np.arange(len(order))
    return Coded(rank[codes], _plain_labels(labels[order]))


def _plain_labels(labels: pd.Index) -> pd.Index:
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.astype(labels.categories.dtype)
    if labels.dtype.kind == "f" and labels.dtype.itemsize < 8:
        # A float32 0.1 would widen to 0.10000000149, and match nothing that a user types.
        return pd.Index(labels.to_numpy(np.float32).astype(str).astype(float))
    return labels


def combined(keys: list[Coded], names: Sequence[Label]) -> Coded:
    """One code for each combination of several columns' values that occurs."""
    if len(keys) == 1:
        return keys[0]
    codes = keys[0].codes
    for key in keys[1:]:
        codes = encode(pd.Series(codes * len(key.labels) + key.codes)).codes
    example = np.empty(codes.max() + 1, np.intp)
    example[codes] = np.arange(len(codes))
    return Coded(codes, pd.MultiIndex([key.labels for key in keys], [key.codes[example] for key in keys], names=names))


def used_only(coded: Coded, rows: Array | None) -> Coded:
    """Keep the labels that occur in the given rows."""
    if rows is None:
        return coded
    seen = np.zeros(len(coded.labels) + 1, bool)
    seen[coded.codes[rows]] = True
    seen[-1] = False
    return Coded(np.where(seen, np.cumsum(seen) - 1, -1)[coded.codes], coded.labels[seen[:-1]])


def typed_labels(labels: Sequence[Label] | pd.Index, column: pd.Series) -> pd.Index:
    """Some of a column's labels, as categories if it has those, so that `united` knows their order."""
    return pd.Index(labels, dtype=column.dtype if column.dtype == "category" else None, tupleize_cols=False)


def united(by_part: Sequence[pd.Index]) -> pd.Index:
    """The `typed_labels` of several parts of a table, in the order that the whole table would give them."""
    longest = max(by_part, key=len)
    if len(by_part) > 1:
        labels = encode(pd.concat([each.to_series() for each in by_part if len(each)] or [longest.to_series()])).labels
        if len(labels) > len(longest):
            return labels
    return _plain_labels(longest)


def spelling_variants(labels: Iterable[Label]) -> list[list[Label]]:
    """The groups of labels that differ only by letter case or padding."""
    groups = defaultdict(list)
    for label in labels:
        groups[fold(label)].append(label)
    return [group for group in groups.values() if len(group) > 1]


def check_spelling(name: Label, labels: Iterable[Label], remedy: str) -> None:
    if variants := spelling_variants(labels):
        raise ChoiceKitError(
            f"Column '{name}' has labels that differ only by letter case, padding or Unicode form: "
            f"{listing(variants[0])}. {remedy}"
        )


def merge_spellings(column: pd.Series) -> pd.Series:
    """Write each label in its commonest spelling."""
    by_frequency = column.value_counts().sort_index(key=lambda labels: labels.map(text))
    by_frequency = by_frequency.sort_values(ascending=False, kind="stable").index
    changes = {variant: group[0] for group in spelling_variants(by_frequency) for variant in group[1:]}
    return respelt(column, changes) if changes else column


def respelt(column: pd.Series, changes: Mapping[str, str]) -> pd.Series:
    """A column with some labels replaced. A categorical one keeps its order."""
    values = column.astype(object).replace(changes)
    if column.dtype != "category":
        return values.infer_objects()
    categories = dict.fromkeys(changes.get(label, label) for label in column.cat.categories)
    return values.astype(pd.CategoricalDtype(list(categories), column.cat.ordered))


def to_flags(column: pd.Series) -> Array:
    """1 for yes, 0 for no, -1 for missing and 2 for anything else."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        yes = values == 1
        flags = yes.astype(np.int8)
        if np.count_nonzero(values) != np.count_nonzero(yes):
            flags[(values != 0) & ~yes] = 2
            flags[np.isnan(values)] = -1
        return flags
    codes, labels = encode(column)
    return np.array([*(FLAGS.get(fold(label).removesuffix(".0"), 2) for label in labels), -1], np.int8)[codes]


def is_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype) or column.dtype.kind == "U"


def has_text_labels(column: pd.Series) -> bool:
    """Whether it is text, or categories that are named by text."""
    return is_text(column.cat.categories if column.dtype == "category" else column)


def stable_hashes(labels: pd.Index) -> Array:
    """A number for each label that depends on nothing else, so that random draws follow a person anywhere."""
    return pd.util.hash_pandas_object(labels, index=False).to_numpy()
