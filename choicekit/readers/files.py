"""Files to choice data."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, matches
from choicekit.data.wide import names_in_headers
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.readers import cells
from choicekit.readers.delimited import read_delimited

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read(
    path: str | PathLike[str],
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
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> ChoiceData:
    """Read a CSV, TSV, Excel, Parquet, Stata or SPSS file, in long layout or, without `alt`, in wide layout.

    The named columns show where the header is and what separates it, so titles, empty rows, semicolons, decimal
    commas and currency signs need no options. What has two readings is an error that names the option to settle it.

    Parameters
    ----------
    path : str or path
        The file's extension gives its format. An unknown one is read as text.
    case, alt, choice, panel, weight, available, count, label_case
        As for `ChoiceData`.
    alternatives : list, optional
        As for `ChoiceData.from_wide`.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1.200 when nothing else in the file settles it.
    dayfirst : bool, optional
        Read dates such as 01/02/2024 this way. By default they stay text until they are used as an order.
    encoding : str
        Of a text file with no byte-order mark, such as "cp949" or "cp1252". It is never guessed.
    sheet : str, optional
        Of a workbook. By default, the one that has the named columns.

    Returns
    -------
    ChoiceData
    """
    ids = [case] if isinstance(case, str) else list(case or [])
    labels = [name for name in (*ids, alt, choice, panel) if name is not None]
    wanted = labels + [name for name in (weight, available, count) if name is not None]
    table = read_table(
        path,
        cells.Reading(wanted, labels, decimal, dayfirst, [name for name in (alt, choice) if name]),
        encoding,
        sheet,
        alt,
        choice,
    )
    if alt is None:
        return ChoiceData.from_wide(table, choice, case, panel, weight, available, count, alternatives, label_case)
    if case is None:
        raise ChoiceKitError(
            "Long data need case=, the column that says which rows make up one choice. The file has "
            f"{listing(table.columns, 20)}."
        )
    return ChoiceData(table, case, alt, choice, panel, weight, available, count, label_case)


def read_table(
    path: str | PathLike[str],
    reading: cells.Reading,
    encoding: str = "utf-8",
    sheet: str | None = None,
    alt: str | None = None,
    choice: str | None = None,
) -> pd.DataFrame:
    """A file as a frame, with its numbers as numbers and its labels intact."""
    check_option("decimal", reading.decimal, [None, ".", ","])
    if not isinstance(path, str | PathLike):
        raise ChoiceKitError(f"read takes a file's path, not {type(path).__name__}. For a frame, use ChoiceData.")
    file = Path(path).expanduser().absolute()
    suffix = file.suffix.lower()
    if not file.exists():
        raise ChoiceKitError(f"There is no file '{path}'. Check its name and folder.")
    try:
        if suffix in SPREADSHEETS:
            return _read_workbook(file, reading, sheet)
        if suffix in (".parquet", ".pq"):
            table = pd.read_parquet(file)
            return table.reset_index(drop=all(name is None or name in table for name in table.index.names))
        if suffix in (".dta", ".sav", ".zsav"):
            return _read_labelled(file, alt, choice)
        return read_delimited(file, reading, encoding)
    except ChoiceKitError:
        raise
    except Exception as error:  # Each reader has errors of its own, and all mean the same to the user.
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise ChoiceKitError(
            f"Cannot read '{path}' as a {suffix or 'text'} file: {reason}. Check that it is one, and is whole."
        ) from error


def _sheet_rows(book: Any, name: str, merges: bool) -> list[list[Any]]:
    """A sheet's cells. A value that is merged down a column, as case ids often are, belongs to each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _read_workbook(file: Path, reading: cells.Reading, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(file) as book:
        names = book.sheet_names if sheet is None else [find(sheet, book.sheet_names, "sheet")]
        sheets = {
            name: rows for name in names if (rows := _sheet_rows(book, name, merges=file.suffix.lower() != ".ods"))
        }
    if not sheets:
        raise ChoiceKitError(f"'{file.name}' is empty.")
    headers = {name: cells.find_header(rows[: cells.HEAD_ROWS], reading.wanted) for name, rows in sheets.items()}
    best = [name for name, header in headers.items() if header.found == max(each.found for each in headers.values())]
    if len(best) > 1:
        raise ChoiceKitError(
            f"The data could be on sheet {listing(best)} of '{file.name}'. Name one with sheet= (--sheet on the "
            "command line)."
        )
    rows, start = sheets[best[0]], headers[best[0]].row
    table = pd.DataFrame(rows[start + 1 :], columns=range(len(rows[start])), dtype=object).replace("", None)
    return cells.tidy(table.infer_objects(), rows[start], reading)


def _read_labelled(file: Path, alt: str | None, choice: str | None) -> pd.DataFrame:
    """Stata and SPSS. A column becomes a category only if every value has a label, and 0/1 columns stay numbers."""
    import pyreadstat

    table, facts = (pyreadstat.read_dta if file.suffix.lower() == ".dta" else pyreadstat.read_sav)(str(file))
    labels: dict[Any, Any] = dict(facts.variable_value_labels)
    alt, choice = (next(iter(matches(name, table.columns)), None) if name else None for name in (alt, choice))
    if alt in labels and choice is not None and choice not in labels and not table[choice].isin([0, 1]).all():
        labels[choice] = labels[alt]
    for name, column in list(table.items()):
        values, names = set(column.dropna().unique()), labels.get(name, {})
        stays_coded = values <= {0, 1} and name != alt and not (name == choice and names == labels.get(alt))
        if name == choice and alt is None:
            # A wide file's headers have either the codes or the labels, and the choice must be written the same way.
            stays_coded = not names_in_headers(list(table.columns), list(names.values()))
        if values and values <= set(names) and not stays_coded and len(set(names.values())) == len(names):
            table[name] = pd.Categorical(column.map(names), [names[code] for code in sorted(values)])
        elif pd.api.types.is_string_dtype(column):
            table[name] = column.str.strip().replace("", None)
        else:
            table[name] = cells.whole_if_possible(column)
    return table
