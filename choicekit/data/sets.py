"""The choice sets in a long table: which rows make up each case, and which of them was chosen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.labels import Coded, combined, to_flags, used_only
from choicekit.data.names import fold, positions
from choicekit.errors import ChoiceKitError, listing

if TYPE_CHECKING:
    from choicekit.data.choice_data import ChoiceData


@dataclass(frozen=True)
class ChoiceSets:
    """The rows on offer, sorted by case and then by alternative. The table itself is never reordered.

    Case `n` is the table rows `rows[starts[n]:starts[n + 1]]`. `cases` and `alts` code every row of the table.
    """

    cases: Coded
    alts: Coded
    offered: Array | None
    rows: Array
    starts: Array
    products: Array | None
    """A mask of the rows on offer, less the outside option's; None for all rows."""

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def first_rows(self) -> Array:
        """The row from which each case's own values are read: a product's, since the outside option's may be empty."""
        first = self.rows[self.starts[:-1]]
        if self.products is None:
            return first
        second = self.rows[np.minimum(self.starts[:-1] + 1, self.starts[1:] - 1)]
        return np.where(self.products[first], first, second)

    @cached_property
    def describes_case(self) -> Array:
        """A mask of the rows that must have their case's own values, such as its weight."""
        if self.products is None:
            return np.ones(len(self.cases.codes), bool)
        mask = self.products.copy()
        mask[self.first_rows] = True
        return mask

    def varies(self, values: Array) -> Array:
        """A mask of the products' rows that differ from the first row of their case."""
        differs = values != values[self.first_rows][self.cases.codes]
        return differs if self.products is None else differs & self.products

    def case_sums(self, values: Array) -> Array:
        return np.add.reduceat(values[self.rows], self.starts[:-1], dtype=float)


def places_in_case(data: "ChoiceData") -> Array:
    """Each row's place among those of its case, from 1, which is all that names an unlabelled alternative."""
    keys = pd.DataFrame({place: data.coded(name).codes for place, name in enumerate(data.case)})
    return keys.groupby(list(keys.columns), sort=False).cumcount().to_numpy() + 1


def find_sets(data: "ChoiceData") -> ChoiceSets:
    """Index the table, refusing missing ids, repeated rows and cases with nothing on offer."""
    keys = [data.coded(name) for name in (*data.case, data.alt)]
    for name, key in zip((*data.case, data.alt), keys, strict=True):
        if key.codes.min() < 0:
            row = int(key.codes.argmin())
            cells = listing((f"{value}" for value in data.table.iloc[row].dropna()), 6) or "nothing"
            raise ChoiceKitError(
                f"Column '{name}' has a missing value in data row {row + 1:,}, which holds {cells}. Every row needs "
                "its case and alternative, so remove any row of totals, units or notes. If the label is 'None' or "
                "'NA', load the file with choicekit.read, which keeps such labels."
            )
    cases, alts = combined(keys[:-1], data.case), keys[-1]
    pair = cases.codes * len(alts.labels) + alts.codes
    if (pair[1:] > pair[:-1]).all():
        rows = np.arange(len(pair))
    else:
        rows = _sorting_order(pair, len(cases.labels) * len(alts.labels))
        ordered = pair[rows]
        if len(rows) < len(pair) or (ordered[1:] == ordered[:-1]).any():
            raise ChoiceKitError(
                f"There is more than one row for {data.describe_row(int(pd.Index(pair).duplicated().argmax()))}. "
                "Remove the duplicate. If case ids repeat across people or stores, name both columns: case=[...]."
            )
    offered = None if data.available is None else _offered(data)
    if offered is not None:
        rows = rows[offered[rows]]
    sizes = np.bincount(cases.codes if offered is None else cases.codes[rows], minlength=len(cases.labels))
    if not sizes.all():
        raise ChoiceKitError(
            f"Nothing is available in case {cases.labels[int(sizes.argmin())]}, going by column '{data.available}'. "
            "Correct the column or remove the case."
        )
    products = offered
    if data.outside is not None:
        is_product = alts.codes != data.match_labels([data.outside], alts.labels.tolist())[0]
        products = is_product if offered is None else is_product & offered
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return ChoiceSets(cases, used_only(alts, offered), offered, rows, starts, products)


def _sorting_order(keys: Array, bound: int) -> Array:
    """Sort by placing each key where it belongs when the keys are dense; repeats then collapse."""
    if bound > 4 * len(keys):
        return np.argsort(keys)
    places = np.full(bound, -1)
    places[keys] = np.arange(len(keys))
    return places[places >= 0]


def _offered(data: "ChoiceData") -> Array | None:
    flags = to_flags(data.column(data.available))
    data.refuse_rows(
        (flags < 0) | (flags > 1),
        f"The availability column '{data.available}' is neither yes nor no",
        "Use 1 and 0, yes and no, or true and false.",
        offered_only=False,
    )
    return None if flags.all() else flags == 1


def find_chosen(data: "ChoiceData") -> tuple[Array, Array | None]:
    """A mask of the chosen rows, from a column of yes and no or of the chosen alternative's name.

    The second mask is of the cases whose choice is missing altogether, if there are any. The model decides on those.
    """
    sets, column = data.sets, data.column(data.choice)
    flags = to_flags(column)
    chosen, unanswered = flags == 1, None
    if flags.min() < 0 and (blank := (sets.case_sums(flags >= 0) == 0)[sets.cases.codes]).any():
        flags[blank], unanswered = 0, blank
    picks = np.bincount(sets.cases.codes[chosen], minlength=data.nobs)
    if (flags.max() > 1 or picks.max() > 1) and (named := _named_rows(data)) is not None:
        chosen = named
    else:
        problem = f"The choice column '{data.choice}'"
        if flags.min() < 0 or flags.max() > 1:
            data.refuse_rows(flags < 0, f"{problem} has a missing value", "Write 0 in the rows that were not chosen.")
            data.refuse_rows(
                flags > 1,
                f"{problem} has the value '{column.iloc[int((flags > 1).argmax())]}'",
                "Use 1 and 0, yes and no, true and false, or the chosen alternative's name on every row of the case. "
                "For units sold, use count= instead.",
            )
        if picks.max() > 1:
            raise ChoiceKitError(
                f"{problem} marks {picks.max()} alternatives as chosen in case {data.case_labels[int(picks.argmax())]}"
                f"{more_cases(picks > 1)}. Each case has one choice: split the case, or use count= for units bought."
            )
    if sets.offered is not None:
        problem = f"The chosen alternative is not available (column '{data.available}')"
        data.refuse_rows(chosen & ~sets.offered, problem, "Correct one of the two columns.", offered_only=False)
    return chosen, unanswered


def more_cases(bad: Array) -> str:
    others = int(bad.sum()) - 1
    return f" (and in {others:,} more case{'s' * (others > 1)})" if others else ""


def _named_rows(data: "ChoiceData") -> Array | None:
    """The rows that the choice column names, if it holds one alternative's name throughout each case."""
    sets, (codes, names), alts = data.sets, data.coded(data.choice), data.coded(data.alt)
    meant = np.array([*positions(names.tolist(), alts.labels.tolist(), loose=True), -1])
    only_ones = len(names) == 1 and fold(names[0]) == "1"
    if only_ones or (meant < 0).all() or sets.varies(meant[codes]).any():
        return None
    # A name that is no alternative leaves its case without a choice, which `with_outside_option` can mean.
    return meant[codes] == alts.codes
