"""The outside option, "bought nothing": adding its rows, and noticing rows that were not declared as such."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.names import fold
from choicekit.errors import ChoiceKitError

if TYPE_CHECKING:
    from choicekit.data.choice_data import ChoiceData

_WORDS_FOR_NONE = {"none", "neither", "nothing", "no", "outside", "opt", "optout", "nobuy", "nochoice", "없음", "keine"}


def cases_without(data: "ChoiceData", label: Any) -> Array:
    """A mask of the cases that have no row for an alternative, available or not."""
    codes, labels = data.coded(data.alt)
    own = np.array(data.match_labels(labels.tolist(), [label])) == 0
    return np.bincount(data.case_of_row[own[codes]], minlength=data.nobs) == 0


def add_rows(data: "ChoiceData", label: Any, market_size: str | None) -> pd.DataFrame:
    """The table with a row after the old ones for each case that lacks it: attributes 0 or empty, the rest copied."""
    table, sets = data.frame, data.sets
    new = table.iloc[sets.first_rows].copy()
    for name, column in table.items():
        if data.varies_within_cases(name):
            zero = np.zeros(data.nobs, bool if column.dtype.kind == "b" else int)
            new[name] = zero if column.dtype.kind in "biuf" else column.array.take(zero - 1, allow_fill=True)
    if data.available is not None:
        table[data.available] = True if sets.offered is None else sets.offered
        new[data.available] = True
    if data.count is not None:
        new[data.count] = _unsold(data, market_size)
    elif data.outcome is not None:
        _refuse_unknown_names(data, label)
        table[data.choice] = data.outcome.astype(int)
        new[data.choice] = 1 - sets.case_sums(data.outcome).astype(int)
    return append_alternative(table, new[cases_without(data, label)], data.alt, label)


def append_alternative(table: pd.DataFrame, new: pd.DataFrame, alt: Any, label: Any) -> pd.DataFrame:
    """The table with a new alternative's rows at the end, keeping a categorical order."""
    table, new = table.copy(deep=False), new.copy(deep=False)
    if table[alt].dtype == "category":
        if label not in table[alt].cat.categories:
            table[alt] = table[alt].cat.add_categories([label])
        new[alt] = pd.Categorical([label] * len(new), dtype=table[alt].dtype)
    else:
        new[alt] = pd.Series([label], dtype=None if isinstance(label, Real | str) else object).array.repeat(len(new))
    return pd.concat([table, new], ignore_index=True)


def _unsold(data: "ChoiceData", market_size: str | None) -> Array:
    if market_size is None:
        raise ChoiceKitError(
            "With counts, the outside option needs the column of potential buyers in each case: "
            "with_outside_option(market_size=...) (--market-size on the command line)."
        )
    size = data.numbers(market_size)
    assert data.case_units is not None
    is_too_small = ~(size >= data.case_units[data.case_of_row]) & data.sets.describes_case
    data.refuse_rows(is_too_small, f"The market size '{market_size}' is missing or below the units sold", "Correct it.")
    return data.by_case(size, f"The market size '{market_size}'", "Give each case one size.") - data.case_units


def _refuse_unknown_names(data: "ChoiceData", label: Any) -> None:
    """Cases without a choice must agree on how they say so; a second spelling is probably a mistyped brand."""
    assert data.outcome is not None
    empty = data.sets.case_sums(data.outcome) == 0
    written = data.table[data.choice].iloc[data.sets.first_rows[empty]].dropna().unique()
    if len({str(word).strip().casefold() for word in written}) > 1:
        raise ChoiceKitError(
            f"Cases without a choice say both '{written[0]}' and '{written[1]}' in column '{data.choice}'. Correct "
            f"any that is a mistyped alternative, and write \"bought nothing\" one way, such as '{label}'."
        )


def find_undeclared(data: "ChoiceData", attributes: Mapping[str, bool]) -> Any:
    """The label of an alternative that has no attributes where the others do, or None.

    `attributes` are a model's columns, and whether each is read as numbers. A product can be 0 in all of those, as
    a car is in waiting time. So unless the label itself says "none", no other column may describe it either.
    """
    alternatives = data.alternatives
    rows = data.sets.rows
    alts = data.sets.alts.codes[rows]
    is_candidate = np.ones(len(alternatives), bool)
    has_gap = np.zeros(len(alternatives), bool)
    rivals_change = False
    # Numbers come first, since a price rules out every product at once.
    for name, is_numeric in sorted(attributes.items(), key=lambda item: not item[1]):
        if is_numeric:
            values = np.nan_to_num(data.numbers(name)[rows])
            filled = np.bincount(alts[values != 0], minlength=len(alternatives))
            is_own_dummy = (filled == filled.sum()) & np.isin(values[values != 0][:1], 1).all()
            is_empty = (filled == 0) | is_own_dummy
            if (is_empty >= is_candidate).all() or data.sets.varies(data.numbers(name)).any():
                is_candidate &= is_empty
            has_gap |= filled == 0
            if not is_candidate.any():
                return None
        if data.varies_within_cases(name):
            is_constant, is_private = _constant_and_private(data.coded(name).codes[rows], alts, len(alternatives))
            is_candidate &= is_constant
            has_gap |= is_private & (not is_numeric)
            rivals_change |= not is_constant.all()
    if not rivals_change:
        return None
    for code in np.flatnonzero(is_candidate):
        words = "".join(letter if letter.isalpha() else " " for letter in fold(alternatives[code])).split()
        if _WORDS_FOR_NONE.intersection(words) or (has_gap[code] and not _is_described(data, rows[alts == code])):
            return alternatives[code]
    return None


def _constant_and_private(codes: Array, alts: Array, size: int) -> tuple[Array, Array]:
    """Whether each alternative has one value throughout, and whether no other alternative ever has that value."""
    example = np.zeros(size, codes.dtype)
    example[alts] = codes
    is_constant = np.bincount(alts[codes != example[alts]], minlength=size) == 0
    uses = np.bincount(codes + 1)
    return is_constant, is_constant & (uses[example + 1] == np.bincount(alts, minlength=size))


def _is_described(data: "ChoiceData", rows: Array) -> bool:
    """Whether any column that tells alternatives apart changes over these rows. Row numbers do not count."""
    for name, column in data.table.items():
        if name in (data.choice, data.count, data.available, *data.history):
            continue
        if not isinstance(column.iloc[rows[0]], Hashable) or column.iloc[rows].nunique() < 2:
            continue
        is_row_id = column.dtype.kind != "f" and len(data.coded(name).labels) == len(column)
        if not is_row_id and data.varies_within_cases(name):
            return True
    return False


def undeclared_message(label: Any) -> str:
    return (
        f"'{label}' has no attributes in any case, so it looks like \"bought nothing\" and not like a product that is "
        f"free. Declare it with outside={label!r} in ChoiceData or read (--outside on the command line), and fit "
        "again. If it is a product, pass outside=False (--no-outside)."
    )
