"""Numbers as people write them: decimal commas, thousands marks and currency signs."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.labels import is_text
from choicekit.errors import ChoiceKitError

MISSING_WORDS = ["", ".", "na", "n/a", "#n/a", "nan", "null", "<na>"]
_UNIT = r"(?:[A-Z]{1,2})?[$€£¥₩₹¢￦￥%]|원|円|USD|EUR|GBP|KRW|JPY|CHF|CAD|AUD|kr\.?|zł|Kč"
_SPACES = " '’\u00a0\u202f\u2009"


def _pattern(decimal: str, thousands: str) -> str:
    mark = f"[{thousands}{_SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}})"
    return rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?|[+-]?[iI]nf"


def plain_marks(cells: Collection[str]) -> list[str]:
    """The decimal marks under which all of a few cells are numbers, with no currency sign."""
    return [
        decimal
        for decimal, thousands in (".,", ",.")
        if all(map(re.compile(_pattern(decimal, thousands)).fullmatch, cells))
    ]


class Readings(NamedTuple):
    """The distinct texts of a column, read with a decimal point and with a decimal comma (NaN where that fails)."""

    codes: Array
    texts: pd.Series
    values: dict[str, Array]
    missing: Array
    units: list[str]
    """An example of each currency or percent sign among the numbers."""

    def fits(self, decimal: str) -> bool:
        return bool((self.missing | ~np.isnan(self.values[decimal])).all())

    def marks(self) -> list[str]:
        """The decimal marks under which the whole column is numbers."""
        return (
            [decimal for decimal in ".," if self.fits(decimal)]
            if not self.missing.all() and len(self.units) < 2
            else []
        )

    def _differing(self) -> Array:
        """Which texts are different numbers under the two marks."""
        return ~self.missing & (self.values["."] != self.values[","])

    def is_unambiguous(self, decimal: str | None) -> bool:
        """Whether the whole column is numbers that have one reading, or one under the given mark."""
        marks = self.marks()
        return len(marks) == 1 or (len(marks) == 2 and (decimal is not None or not self._differing().any()))

    def numeric(self) -> Array:
        """Which texts are numbers under either mark."""
        return ~np.isnan(self.values["."]) | ~np.isnan(self.values[","])

    def mostly_numeric(self) -> bool:
        """Whether this looks like a number column, perhaps with stray words, and not like a category."""
        rows = np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))
        numeric = self.numeric()
        # A few sizes such as "16 GB" are a category, but many different ones are amounts with a unit.
        if len(self.texts) > 12:
            numeric = numeric | self.texts.str.fullmatch(r"[0-9][0-9.,]* ?[^0-9]{1,8}").to_numpy()
        return bool(rows[numeric].sum() > rows[~numeric & ~self.missing].sum())

    def column(self, name: object, decimal: str | None = None) -> Array:
        """The numbers, if there is only one way to read them. `decimal` settles a column that has two."""
        marks = self.marks() or (["."] if self.missing.all() else [])
        if len(self.units) > 1:
            raise ChoiceKitError(
                f"Column '{name}' mixes units, as in '{self.units[0]}' and '{self.units[1]}'. Convert them to one."
            )
        if not marks:
            words = self.texts[~self.numeric() & ~self.missing]
            if len(words):
                raise ChoiceKitError(
                    f"Column '{name}' should hold numbers but has the text '{words.iloc[0]}'. Correct it, or leave "
                    f"the cell empty. If the column is a category, write C({name}) in the formula."
                )
            point, comma = (self.texts[np.isnan(self.values[mark]) & ~self.missing].iloc[0] for mark in ",.")
            raise ChoiceKitError(
                f"Column '{name}' mixes decimal marks, as in '{point}' and '{comma}'. Write them all one way."
            )
        if len(marks) == 2 and not self.is_unambiguous(decimal):
            first = int(self._differing().argmax())
            raise ChoiceKitError(
                f"Column '{name}' is ambiguous: '{self.texts.iloc[first]}' could be {self.values['.'][first]:g} or "
                f"{self.values[','][first]:g}. Say which mark is the decimal one: read the file with decimal='.' or "
                "decimal=',' (--decimal on the command line)."
            )
        return np.append(self.values[decimal if decimal in marks else marks[0]], np.nan)[self.codes]


def read_numbers(column: pd.Series) -> Readings:
    """Read a column of text, or of text mixed with real numbers as in a spreadsheet, both ways."""
    codes, cells = column.factorize()
    texts = pd.Series(cells.astype(str)).str.strip()
    wide = texts.str.contains("[０-９]")  # Korean and Japanese keyboards can type digits at full width.
    signed = texts.mask(wide, texts[wide].str.normalize("NFKC")).str.replace("−", "-")
    bare = signed.str.replace(rf"[{_SPACES}]*(?:{_UNIT})[{_SPACES}]*", "", regex=True)
    marked = bare != signed
    units = signed[marked].str.extract(f"({_UNIT})")[0].reindex(texts.index)
    # (5) and 5- are negative in accounts, while 5,- is a whole price.
    bare = bare.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"[.,][-–]+$", "", regex=True)
    bare = bare.str.replace(r"^([0-9.,]+)-$", r"-\1", regex=True)
    values = {}
    for decimal, thousands in (".,", ",."):
        valid = bare.where(bare.str.fullmatch(f"(?:{_pattern(decimal, thousands)})"))
        plain = valid.str.replace(f"[{re.escape(thousands)}{_SPACES}]", "", regex=True).str.replace(decimal, ".")
        values[decimal] = plain.astype(float).to_numpy() / np.where(units == "%", 100, 1)
    # No price in won or yen has three decimals, and those who put $ or £ first do not write a decimal comma.
    grouped = ~np.isnan(values["."] + values[","]) & (
        signed.str.contains(r"[₩￦원¥￥円]|KRW|JPY|^\W?[$£][0-9]+,").to_numpy()
    )
    values["."][grouped] = values[","][grouped] = np.where(
        np.abs(values["."]) > np.abs(values[","]), values["."], values[","]
    )[grouped]
    if cells.dtype == object:
        real = np.array(
            [isinstance(cell, int | float | np.number) or hasattr(cell, "as_tuple") for cell in cells], bool
        )
        for reading in values.values():
            reading[real] = cells[real].astype(float)
    examples = texts[~np.isnan(np.fmax(*values.values())) & marked].groupby(units).first().tolist()
    return Readings(codes, texts, values, texts.str.lower().isin(MISSING_WORDS).to_numpy(), examples)


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant as numbers, though it may be stored as text or as Python objects."""
    return column.dtype.kind in "biuf" or (is_text(column) and read_numbers(column).mostly_numeric())


def to_numbers(column: pd.Series) -> Array:
    """A column as a NumPy array of numbers, with NaN where it is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "mMc":
        raise ChoiceKitError(
            f"Column '{column.name}' holds dates or times, not numbers. Make a number of it, such as days since "
            f"the start, or write C({column.name}) to use it as a category."
        )
    return read_numbers(column.astype(object) if column.dtype == "category" else column).column(column.name)
