"""The result of a chi-squared test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from choicekit.display.document import Displayable
from choicekit.display.sections import Heading, Section, Table, Text


@dataclass(frozen=True, repr=False)
class ChiSquaredTest(Displayable):
    """A test. Where its distribution does not hold, `pvalue` is NaN and `note` says why."""

    title: str
    statistic: float
    df: int
    pvalue: float
    note: str
    alerts: tuple[str, ...] = ()

    def sections(self) -> list[Section]:
        frame = pd.DataFrame({"statistic": self.statistic, "df": self.df, "pvalue": self.pvalue}, ["χ²"])
        table = Table(frame, {"statistic": "hundredths", "df": "count", "pvalue": "p"})
        note = Text(self.note, "alert" if np.isnan(self.pvalue) else "note")
        return [Heading(self.title), table, *(Text(words, "alert") for words in self.alerts), note]
