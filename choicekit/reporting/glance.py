"""The data at a glance."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from choicekit.aliases import Label
from choicekit.data.cases import Cases
from choicekit.data.labels import is_text
from choicekit.data.names import text
from choicekit.display.numbers import cell
from choicekit.display.sections import Section, Table
from choicekit.errors import listing

_MOST_ROWS, _MOST_MEANS = 60, 6


def alternatives(data: Cases, columns: Iterable[Label]) -> list[Section]:
    """How often each alternative was on offer and chosen, and its means of some numeric columns."""
    cells = data.cells()
    rows, codes = cells.rows, cells.alternatives
    chosen = None if data.outcome is None else data.outcome.first_picks()[cells.places]
    if data.shelf is None and chosen is not None:  # A regression's row belongs to the outcome that it had.
        rows, codes, chosen = rows[chosen], codes[chosen], chosen[chosen]
    labels = pd.Index(data.alternatives, name=data.roles.alt or data.roles.choice)
    table = pd.DataFrame({"cases": np.bincount(codes, minlength=len(labels))}, labels)
    if chosen is not None:
        weights = 1 if data.case_weight is None else data.case_weight[data.case_of_row[rows]]
        totals = np.bincount(codes, chosen * weights, len(labels))
        table["share chosen"] = totals / (totals.sum() or np.nan)
    for name in list(columns)[:_MOST_MEANS]:
        values = (
            data.numbers(name) if data.product_rows is None else np.where(data.product_rows, data.numbers(name), np.nan)
        )
        table[f"mean {name}"] = pd.Series(values[rows], dtype=float).groupby(codes).mean().to_numpy()
    if len(table) > _MOST_ROWS:
        table = table.nlargest(_MOST_ROWS, "cases" if chosen is None else "share chosen")
        table.index.name = f"the top {_MOST_ROWS} of {len(labels):,}"
    return [Table(table, {"cases": "count", "share chosen": "percent"})]


def columns(table: pd.DataFrame) -> list[Section]:
    """Each column's kind, gaps and values, which is what one needs in order to name the roles."""
    described = [
        {"kind": _kind(column), "missing": column.isna().sum(), "distinct": column.nunique(), "values": _values(column)}
        for _, column in table.items()
    ]
    return [Table(pd.DataFrame(described, pd.Index(table.columns, name="column")), "count")]


def _kind(column: pd.Series) -> str:
    if is_text(column):
        return "text"
    if column.dtype.kind in "biuf":
        return "number"
    return "date" if column.dtype.kind == "M" else "category"


def _values(column: pd.Series) -> str:
    distinct = column.dropna().drop_duplicates()
    if column.dtype.kind in "iuf" and len(distinct) > 4:
        return " to ".join(text(end) if float(end).is_integer() else cell(end) for end in (column.min(), column.max()))
    first = listing((text(value)[:24] for value in distinct.iloc[:5]), 5, quote=False)
    return f"{first}, …" if len(distinct) > 5 else first
