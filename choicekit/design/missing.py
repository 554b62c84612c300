"""Missing values: refusing them, or leaving out their cases whole."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.source import Source
from choicekit.design.variables import Variables
from choicekit.errors import ChoiceKitError, listing

Missing = Literal["raise", "drop"]
Data = TypeVar("Data", bound=Source)

_REMEDY = "Fill it in, or pass missing='drop' to leave out whole cases (--missing drop on the command line)."


@dataclass(frozen=True)
class Completeness:
    """What a case must have: the variables and, `with_outcome`, an answer."""

    variables: Variables
    missing: Missing
    with_outcome: bool = False

    def gaps(self, data: Cases) -> dict[Label, Array]:
        """For each column with missing values where they matter, a mask of those rows."""
        found = {}
        if self.with_outcome and data.outcome is not None and data.outcome.unanswered is not None:
            found[data.roles.outcome] = data.outcome.unanswered
        for name, is_numeric in self.variables.columns.items():
            if is_numeric and data.is_finite(name):
                continue
            is_missing = np.isnan(data.numbers(name)) if is_numeric else data.coded(name).codes < 0
            if data.product_rows is not None:
                is_missing &= data.product_rows
            if is_missing.any():
                found[name] = is_missing
        return found

    def incomplete_cases(self, data: Cases) -> Array | None:
        """A mask of the cases to leave out, or None if there are none."""
        gaps = self.gaps(data)
        if not gaps:
            return None
        cases = np.zeros(data.nobs, bool)
        for name, rows in gaps.items():
            if self.missing == "raise":
                data.refuse_rows(rows, f"Column '{name}' has a missing value", _REMEDY + data.gap_advice(rows))
            cases[data.case_of_row[rows]] = True
        return cases

    def _count_incomplete(self, data: Cases) -> int:
        cases = self.incomplete_cases(data)
        return 0 if cases is None else int(cases.sum())

    def complete_cases(self, data: Data) -> Data:
        dropped = data.parts.sum(self._count_incomplete)
        if dropped == data.nobs:
            lacking = data.parts.first(lambda part: list(self.gaps(part)))
            raise ChoiceKitError(
                f"Every case has a missing value in {listing(lacking)}, so none is left. Fill them in or use other "
                "variables."
            )
        return data.without(self.incomplete_cases) if dropped else data
