"""Data with one row per observation, as logistic regression takes them."""

from typing import Any, Self

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.frames import to_pandas
from choicekit.data.labels import check_spelling, is_text
from choicekit.data.names import positions
from choicekit.errors import listing


class Observations(Cases):
    """Each row is a case, and every outcome is on offer in it. The outcomes are those seen, unless they are given."""

    def __init__(
        self, frame: Any, outcome: Any, panel: Any = None, weight: Any = None, alternatives: list[Any] | None = None
    ) -> None:
        self.table, self._read = to_pandas(frame), {}
        self.nobs = len(self.table)
        self.choice = self.role_column("The outcome", outcome)
        self.panel = self.role_column("panel", panel)
        self.weight = self.role_column("weight", weight)
        self._given = alternatives
        self._alternatives = self.coded(self.choice).labels.tolist() if alternatives is None else alternatives
        if self.choice is not None:
            self.outcome_codes, seen = self.coded(self.choice)
            if is_text(self.column(self.choice)):
                check_spelling(self.choice, seen, "Spell each outcome one way, or make the column categorical.")
            if alternatives is not None:
                known = np.array([*positions(seen.tolist(), alternatives), -1])[self.outcome_codes]
                problem = f"Column '{self.choice}' has an outcome that the model has not seen"
                self.refuse_rows((known < 0) & (self.outcome_codes >= 0), problem, f"It knows {listing(alternatives)}.")
                self.outcome_codes = known
        self._read_panel_and_weight()

    @property
    def case_of_row(self) -> Array:
        return np.arange(self.nobs)

    @property
    def case_rows(self) -> Array:
        return np.arange(self.nobs)

    @property
    def case_labels(self) -> pd.Index:
        return self.table.index

    def describe_row(self, row: int) -> str:
        return f"the row labelled {self.table.index[row]}"

    def by_case(self, values: Array, what: str, remedy: str) -> Array:
        return values

    def missing_choices(self) -> dict[str, Array]:
        lacking = self.choice is not None and self.outcome_codes.min() < 0
        return {self.choice: self.outcome_codes < 0} if lacking else {}

    def for_prediction(self, table: pd.DataFrame, weight: str) -> Self:
        return type(self)(table, None, self.panel, weight, self.alternatives)

    def rebuilt(self, table: pd.DataFrame) -> Self:
        return type(self)(table, self.choice, self.panel, self.weight, self._given)
