"""The data at a glance."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.labels import is_text
from choicekit.data.names import text
from choicekit.data.observations import Observations
from choicekit.display.document import Section, Table
from choicekit.display.numbers import cell
from choicekit.errors import listing

_MOST_ROWS, _MOST_MEANS = 60, 6


def alternatives(data: Cases, columns: Iterable[Any]) -> list[Section]:
    """How often each alternative was on offer and chosen, and its means of some numeric columns."""
    chosen: Any
    if isinstance(data, Observations):
        rows, codes, chosen = np.arange(data.nobs), data.outcome_codes, np.ones(data.nobs)
    else:
        assert isinstance(data, ChoiceData)
        rows = data.sets.rows
        codes, chosen = data.sets.alts.codes[rows], None if data.outcome is None else data.outcome[rows]
    labels = pd.Index(data.alternatives, name=data.alt or data.choice)
    table = pd.DataFrame({"cases": np.bincount(codes, minlength=len(labels))}, labels)
    if chosen is not None:
        weights = 1 if data.case_weight is None else data.case_weight[data.case_of_row[rows]]
        totals = np.bincount(codes, chosen * weights, len(labels))
        table["share chosen"] = totals / (totals.sum() or np.nan)
    for name in list(columns)[:_MOST_MEANS]:
        values = np.where(True if (products := data.product_rows()) is None else products, data.numbers(name), np.nan)
        table[f"mean {name}"] = pd.Series(values[rows], dtype=float).groupby(codes).mean().to_numpy()
    if len(table) > _MOST_ROWS:
        table = table.nlargest(_MOST_ROWS, table.columns[int(chosen is not None)])
        table.index.name = f"the top {_MOST_ROWS} of {len(labels):,}"
    return [Table(table, {"cases": "count", "share chosen": "percent"})]


def columns(table: pd.DataFrame) -> list[Section]:
    """Each column's kind, gaps and values, which is what one needs in order to name the roles."""

    def describe(column: pd.Series) -> dict[str, Any]:
        distinct, kind = column.dropna().drop_duplicates(), column.dtype.kind
        if kind in "iuf" and len(distinct) > 4:
            values = " to ".join(
                text(end) if float(end).is_integer() else cell(end) for end in (column.min(), column.max())
            )
        else:
            values = listing((text(value)[:24] for value in distinct.iloc[:5]), 5, quote=False) + ", …" * (
                len(distinct) > 5
            )
        words = "text" if is_text(column) else "number" if kind in "biuf" else "date" if kind == "M" else "category"
        return {"kind": words, "missing": column.isna().sum(), "distinct": len(distinct), "values": values}

    described = pd.DataFrame([describe(column) for _, column in table.items()], pd.Index(table.columns, name="column"))
    return [Table(described, "count")]
