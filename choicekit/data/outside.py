"""Rows for the outside option, "bought nothing"."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicekit.data.names import matches
from choicekit.errors import ChoiceKitError

if TYPE_CHECKING:
    from choicekit.data.choice_data import ChoiceData


def add_rows(data: "ChoiceData", label: Any, market_size: str | None) -> pd.DataFrame:
    """The table with a row for each case after the old rows: case-level columns copied, attributes 0 or empty."""
    if data.outside is not None or matches(label, data.alternatives):
        existing = label if data.outside is None else data.outside
        raise ChoiceKitError(f"The data already have an alternative '{existing}', so no outside option was added.")
    table, sets = data.frame, data.sets
    new = table.iloc[sets.first_rows].copy()
    for name, column in table.items():
        if sets.varies(data.coded(name).codes).any():
            zero = np.zeros(data.nobs, bool if column.dtype.kind == "b" else int)
            new[name] = zero if column.dtype.kind in "biuf" else column.array.take(zero - 1, allow_fill=True)
    if data.available is not None:
        table[data.available], new[data.available] = True if sets.offered is None else sets.offered, True
    if data.count is not None:
        new[data.count] = _unsold(data, market_size)
    elif data.outcome is not None:
        _refuse_unknown_names(data, label)
        table[data.choice], new[data.choice] = data.outcome.astype(int), 1 - sets.case_sums(data.outcome).astype(int)
    return append_alternative(table, new, data.alt, label)


def append_alternative(table: pd.DataFrame, new: pd.DataFrame, alt: Any, label: Any) -> pd.DataFrame:
    """The table with a new alternative's rows at the end, keeping a categorical order."""
    if table[alt].dtype == "category":
        table = table.copy(deep=False)
        if label not in table[alt].cat.categories:
            table[alt] = table[alt].cat.add_categories([label])
        new[alt] = pd.Categorical([label] * len(new), dtype=table[alt].dtype)
    else:
        new[alt] = label
    return pd.concat([table, new], ignore_index=True)


def _unsold(data: "ChoiceData", market_size: str | None) -> Any:
    if market_size is None:
        raise ChoiceKitError("With counts, name the column of potential buyers in each case: market_size=...")
    size = data.numbers(market_size)
    assert data.case_units is not None
    problem = f"The market size '{market_size}' is missing or below the units sold"
    data.refuse_rows(~(size >= data.case_units[data.case_of_row]), problem, "Correct it.")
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
