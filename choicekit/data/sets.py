"""The choice sets in a long table: which rows make up each case."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.labels import Coded, combined, to_flags, used_only
from choicekit.data.outcomes import Slots
from choicekit.errors import ChoiceKitError, listing


@dataclass(frozen=True)
class ChoiceSets:
    """The rows on offer, sorted by case and then by alternative. The table itself is never reordered.

    Case `n` is the table rows `rows[starts[n]:starts[n + 1]]`. `cases` and `alts` code every row of the table.
    """

    cases: Coded
    alts: Coded
    rows: Array
    starts: Array
    offered: Array | None
    """A mask of the table's rows; None for all."""
    products: Array | None
    """The same, less the outside option's."""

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

    def differs(self, values: Array) -> Array:
        """A mask of the products' rows that differ from the first row of their case."""
        differs = values != values[self.first_rows][self.cases.codes]
        return differs if self.products is None else differs & self.products

    def case_sums(self, values: Array) -> Array:
        return np.add.reduceat(values[self.rows], self.starts[:-1], dtype=float)

    def slots(self, cases: Array, order: Array, is_aligned: bool) -> Slots:
        starts, sizes = self.starts[cases], self.sizes[cases]
        case_rows = self.first_rows[cases]
        if sizes.min() == len(order):  # Every case offers everything.
            rows = self.rows.take(starts + order[:, None])
            return Slots(cases, rows, case_rows, order[:, None], None, rows)
        # Fill the slots from the top, and repeat a case's last row in those that are left.
        steps = np.arange(sizes.max())[:, None]
        rows = self.rows.take(starts + np.minimum(steps, sizes - 1))
        if not is_aligned:
            present = None if sizes.min() == len(steps) else steps < sizes
            cells = rows if present is None else np.where(present, rows, -1)
            return Slots(cases, rows, case_rows, self.alts.codes[rows], present, cells)
        slot_of_alternative = np.argsort(order)
        cells = np.full((len(order), len(cases)), -1)
        cells[slot_of_alternative[self.alts.codes[rows]], np.arange(len(cases))] = rows
        present = cells >= 0
        return Slots(cases, np.where(present, cells, rows[0]), case_rows, order[:, None], present, cells)


def places_in_case(data: Cases) -> Array:
    """Each row's place among those of its case, from 1, which is all that names an unlabelled alternative."""
    keys = pd.DataFrame({place: data.coded(name).codes for place, name in enumerate(data.roles.case)})
    return keys.groupby(list(keys.columns), sort=False).cumcount().to_numpy() + 1


def find_sets(data: Cases) -> ChoiceSets:
    """Index the table, refusing missing ids, repeated rows and cases with nothing on offer."""
    roles = data.roles
    _refuse_missing_ids(data)
    cases = combined([data.coded(name) for name in roles.case], roles.case)
    alts = data.coded(roles.alt)
    rows = _sorted_rows(data, cases, alts)
    offered = None if roles.available is None else _offered(data)
    if offered is not None:
        rows = rows[offered[rows]]
    sizes = np.bincount(cases.codes if offered is None else cases.codes[rows], minlength=len(cases.labels))
    if not sizes.all():
        raise ChoiceKitError(
            f"Nothing is available in case {cases.labels[int(sizes.argmin())]}, going by column '{roles.available}'. "
            "Correct the column or remove the case."
        )
    products = offered
    if roles.outside is not None:
        is_product = alts.codes != data.match_labels([roles.outside], alts.labels.tolist())[0]
        products = is_product if offered is None else is_product & offered
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return ChoiceSets(cases, used_only(alts, offered), rows, starts, offered, products)


def _refuse_missing_ids(data: Cases) -> None:
    for name in (*data.roles.case, data.roles.alt):
        codes = data.coded(name).codes
        if codes.min() < 0:
            row = int(codes.argmin())
            cells = listing(data.table.iloc[row].dropna(), 6) or "nothing"
            raise ChoiceKitError(
                f"Column '{name}' has a missing value in data row {row + 1:,}, which holds {cells}. Every row needs "
                "its case and alternative, so remove any row of totals, units or notes. If the label is 'None' or "
                "'NA', load the file with choicekit.read, which keeps such labels."
            )


def _sorted_rows(data: Cases, cases: Coded, alts: Coded) -> Array:
    keys = cases.codes * len(alts.labels) + alts.codes
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(keys))
    rows = _sorting_order(keys, bound=len(cases.labels) * len(alts.labels))
    ordered = keys[rows]
    if len(rows) < len(keys) or (ordered[1:] == ordered[:-1]).any():
        repeat = int(pd.Index(keys).duplicated().argmax())
        raise ChoiceKitError(
            f"There is more than one row for {data.describe_row(repeat)}. Remove the duplicate. If case ids repeat "
            "across people or stores, name both columns: case=[...]."
        )
    return rows


def _sorting_order(keys: Array, bound: int) -> Array:
    """Sort by placing each key where it belongs when the keys are dense; repeats then collapse."""
    if bound > 4 * len(keys):
        return np.argsort(keys)
    places = np.full(bound, -1)
    places[keys] = np.arange(len(keys))
    return places[places >= 0]


def _offered(data: Cases) -> Array | None:
    flags = to_flags(data.column(data.roles.available))
    data.refuse_rows(
        (flags < 0) | (flags > 1),
        f"The availability column '{data.roles.available}' is neither yes nor no",
        "Use 1 and 0, yes and no, or true and false.",
        offered_only=False,
    )
    return None if flags.all() else flags == 1
