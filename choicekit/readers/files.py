"""Files to choice data."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from choicekit.aliases import Label
from choicekit.data.choice_data import ChoiceData
from choicekit.data.frames import to_pandas
from choicekit.data.names import as_list, find
from choicekit.data.roles import LabelCase
from choicekit.errors import ChoiceKitError, brief, check_option, listing
from choicekit.paths import FileName, to_path
from choicekit.progress import with_progress
from choicekit.readers import cells, labelled, workbooks
from choicekit.readers.delimited import read_delimited
from choicekit.readers.surveys.layouts import CHO_SUFFIX, is_only_a_survey, use_read_survey

PARQUET_SUFFIXES = (".parquet", ".pq")


@with_progress
def read(
    path: FileName,
    case: str | Sequence[str] | None = None,
    alt: str | None = None,
    choice: str | None = None,
    panel: str | None = None,
    weight: str | None = None,
    available: str | None = None,
    count: str | None = None,
    *,
    rank: str | None = None,
    worst: str | None = None,
    buy: str | None = None,
    outside: Label = None,
    alternatives: Sequence[Label] | Mapping[Label, Label] | None = None,
    label_case: LabelCase = "raise",
    decimal: Literal[".", ","] | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ChoiceData:
    """Read a CSV, TSV, Excel, Parquet, Stata or SPSS file.

    The layout is long if `alt` is named or the case ids repeat, and otherwise wide.

    The named columns show where the header is and what separates it, so titles, empty rows, semicolons, decimal
    commas and currency signs need no options. What has two readings is an error that names the option to settle it.

    Parameters
    ----------
    path : str or path
        The file's extension gives its format. An unknown one is read as text, which may be compressed (.gz, .bz2, .xz
        or .zip).
    case, alt, choice, panel, weight, available, count, rank, worst, buy, outside, label_case
        As for `ChoiceData`.
    alternatives : list or dict, optional
        As for `ChoiceData.from_wide`.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1.200 when nothing else in the file settles it.
    dayfirst : bool, optional
        Read dates such as 01/02/2024 this way. By default they stay text until they are used as an order.
    encoding : str, optional
        Such as "cp949" or "cp1252". It is never guessed: by default a text file is UTF-8 unless it has a byte-order
        mark, and a Stata or SPSS file is what it declares.
    sheet : str, optional
        Of a workbook. By default, the one that has the named columns.

    Returns
    -------
    ChoiceData

    Examples
    --------
    >>> ck.examples.load("coffee").frame.to_csv("coffee.csv", sep=";", decimal=",", index=False)
    >>> ck.read("coffee.csv", case="trip", alt="brand", choice="bought", panel="household").nobs
    1200
    """
    roles = {"alt": alt, "choice": choice, "panel": panel, "weight": weight, "available": available, "count": count}
    roles |= {role: name for role, name in {"rank": rank, "worst": worst, "buy": buy}.items() if name is not None}
    reading = cells.Reading.for_roles(case, roles, decimal=decimal, dayfirst=dayfirst)
    table = read_table(path, reading, encoding, sheet)
    if is_only_a_survey(table):
        raise use_read_survey(path)
    return to_choice_data(table, case, alternatives, **roles, label_case=label_case, outside=outside)


def to_choice_data(
    table: pd.DataFrame, case: Label = None, alternatives: Label = None, alt: Label = None, **roles: Label
) -> ChoiceData:
    """A file's table as choice data, in the layout that the named columns show."""
    ids = [find(name, list(table.columns)) for name in as_list(case)]
    if alt is None and (alternatives is not None or not ids or not table.duplicated(ids).any()):
        return ChoiceData.from_wide(table, case=case, alternatives=alternatives, **roles)
    if not ids:
        raise ChoiceKitError(
            "Long data need case=, the column that says which rows make up one choice. The file has "
            f"{listing(table.columns, 20)}."
        )
    if alternatives is not None:
        raise ChoiceKitError("alternatives= (--alternatives) is for wide files, and alt= makes this a long one.")
    return ChoiceData(table, case, alt, **roles)


def read_table(
    path: FileName, reading: cells.Reading, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """A file as a frame, with its numbers as numbers and its labels intact."""
    check_option("decimal", reading.decimal, [None, ".", ","])
    check_option("dayfirst", reading.dayfirst, [None, True, False])
    if hasattr(path, "columns"):
        raise ChoiceKitError(f"read takes a file's path, not {type(path).__name__}. For a frame, use ChoiceData.")
    file = to_path(path)
    suffix = file.suffix.lower()
    try:
        codecs.lookup("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError):
        raise ChoiceKitError(f"There is no encoding {brief(encoding)}. Try 'utf-8', 'cp1252' or 'cp949'.") from None
    try:
        if not file.exists():
            raise ChoiceKitError(f"There is no file '{path}'. Check its name and folder.")
        if suffix == CHO_SUFFIX:
            raise use_read_survey(path)
        if suffix in workbooks.SUFFIXES:
            return workbooks.read_workbook(file, reading, sheet)
        if suffix in PARQUET_SUFFIXES:
            return _read_parquet(file)
        if suffix in labelled.SUFFIXES:
            return labelled.read_labelled(file, reading, encoding)
        return read_delimited(file, reading, encoding or "utf-8")
    except ChoiceKitError:
        raise
    except Exception as error:  # Each reader has errors of its own, and all mean the same to the user.
        reason = getattr(error, "strerror", None) or str(error).strip()
        remedy = "Check that it is one, and is whole."
        if isinstance(error, PermissionError):
            remedy = "Check the permissions of the file and its folders."
        elif suffix in labelled.SUFFIXES:
            remedy += " If its text is in an older code page, name that with encoding=."
        raise ChoiceKitError(f"Cannot read '{path}' as a {suffix or 'text'} file: {reason}. {remedy}") from error


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow.parquet

    table = to_pandas(pyarrow.parquet.read_table(file))
    is_unnamed = all(name is None or name in table for name in table.index.names)
    return table.reset_index(drop=is_unnamed)
