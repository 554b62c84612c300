"""Files to choice data."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from choicekit.data.choice_data import ChoiceData
from choicekit.data.frames import to_pandas
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.paths import FileName, to_path
from choicekit.readers import cells, labelled, workbooks
from choicekit.readers.delimited import read_delimited

PARQUET_SUFFIXES = (".parquet", ".pq")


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
    alternatives: Sequence[Any] | None = None,
    label_case: str = "raise",
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ChoiceData:
    """Read a CSV, TSV, Excel, Parquet, Stata or SPSS file, in long layout or, without `alt`, in wide layout.

    The named columns show where the header is and what separates it, so titles, empty rows, semicolons, decimal
    commas and currency signs need no options. What has two readings is an error that names the option to settle it.

    Parameters
    ----------
    path : str or path
        The file's extension gives its format. An unknown one is read as text, which may be compressed (.gz, .bz2, .xz
        or .zip).
    case, alt, choice, panel, weight, available, count, label_case
        As for `ChoiceData`.
    alternatives : list, optional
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
    """
    ids = [case] if isinstance(case, str) else list(case or [])
    labels = [name for name in (*ids, alt, choice, panel) if name is not None]
    wanted = labels + [name for name in (weight, available, count) if name is not None]
    table = read_table(path, cells.Reading(wanted, labels, decimal, dayfirst, alt, choice), encoding, sheet)
    if alt is None:
        return ChoiceData.from_wide(table, choice, case, panel, weight, available, count, alternatives, label_case)
    if case is None:
        raise ChoiceKitError(
            "Long data need case=, the column that says which rows make up one choice. The file has "
            f"{listing(table.columns, 20)}."
        )
    return ChoiceData(table, case, alt, choice, panel, weight, available, count, label_case)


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
        codecs.lookup(encoding or "utf-8")
    except (LookupError, TypeError):
        raise ChoiceKitError(f"There is no encoding {encoding!r}. Try 'utf-8', 'cp1252' or 'cp949'.") from None
    try:
        if not file.exists():
            raise ChoiceKitError(f"There is no file '{path}'. Check its name and folder.")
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
