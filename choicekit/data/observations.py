"""Data with one row per observation, as logistic regression takes them."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.data.cases import MASS_COLUMN, Cases, Cells
from choicekit.data.frames import to_pandas
from choicekit.data.labels import check_spelling, is_text
from choicekit.data.names import positions
from choicekit.data.outcomes import Category, Slots
from choicekit.data.roles import Origin, Roles, role_column
from choicekit.errors import listing


class Observations(Cases):
    """Each row is a case, and every outcome is on offer in it. The outcomes are those seen, unless they are given."""

    def __init__(
        self,
        frame: Frame,
        outcome: Label = None,
        panel: Label = None,
        weight: Label = None,
        alternatives: list[Label] | None = None,
    ) -> None:
        table = to_pandas(frame)
        self.origin = Origin()
        self._given_alternatives = alternatives
        roles = Roles(
            choice=role_column(table, "The outcome", outcome),
            panel=role_column(table, "panel", panel),
            weight=role_column(table, "weight", weight),
        )
        self._index(table, roles)

    def _index(self, table: pd.DataFrame, roles: Roles) -> None:
        self._hold(table)
        self.roles, self.nobs = roles, len(table)
        if self._given_alternatives is not None:
            self._alternatives = self._given_alternatives
        elif roles.choice is not None:
            self._alternatives = self.coded(roles.choice).labels.tolist()
        self.outcome = None if roles.choice is None else self._read_outcome(roles.choice)
        self._read_panel_and_weight()

    def _read_outcome(self, name: Label) -> Category:
        written, seen = self.coded(name)
        if is_text(self.column(name)):
            check_spelling(name, seen, "Spell each outcome one way, or make the column categorical.")
        codes = written
        if self._given_alternatives is not None:
            codes = np.array([*positions(seen.tolist(), self._alternatives), -1])[written]
            problem = f"Column '{name}' has an outcome that the model has not seen"
            self.refuse_rows((codes < 0) & (written >= 0), problem, f"It knows {listing(self._alternatives)}.")
        return Category(codes, len(self._alternatives), unanswered=codes < 0 if codes.min() < 0 else None)

    def rebuilt(self, table: pd.DataFrame, roles: Roles | None = None) -> Self:
        data = copy.copy(self)
        data._index(to_pandas(table), roles or self.roles)
        return data

    def with_mass(self, mass: Array) -> Self:
        table = self.table.assign(**{MASS_COLUMN: mass})
        return self.rebuilt(table, replace(self.roles, choice=None, weight=MASS_COLUMN))

    @property
    def case_of_row(self) -> Array:
        return np.arange(self.nobs)

    @property
    def case_rows(self) -> Array:
        return np.arange(self.nobs)

    @property
    def case_labels(self) -> pd.Index:
        return self.table.index

    @property
    def set_sizes(self) -> Array:
        return np.broadcast_to(len(self._alternatives), self.nobs)

    @property
    def cell_count(self) -> int:
        return self.nobs * len(self._alternatives)

    def cells(self) -> Cells:
        places = np.arange(self.cell_count)
        cases, alternatives = np.divmod(places, len(self._alternatives))
        return Cells(places, cases, alternatives, rows=cases)

    def slots(self, cases: Array, order: Array, is_aligned: bool) -> Slots:
        # A slice spares a copy of every column, and a small type halves the memory of a binary model's cells.
        is_run = cases[-1] - cases[0] + 1 == len(cases)
        rows = slice(cases[0], cases[-1] + 1) if is_run else cases
        dtype = np.min_scalar_type(-self.cell_count - 1)
        cells = np.add(cases * len(order), order[:, None], dtype=dtype, casting="unsafe")
        return Slots(cases, None, rows, order[:, None], None, cells)

    def labelled(self, by_cell: Array) -> pd.DataFrame:
        return pd.DataFrame(by_cell.reshape(self.nobs, -1), self.table.index, self._alternatives)

    def describe_row(self, row: int) -> str:
        return f"the row labelled {self.table.index[row]}"

    def check_by_case(self, values: Array, what: str, remedy: str) -> None:
        """A case has one row, so nothing can vary in it."""
