"""Excel and OpenDocument workbooks."""

import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from choicekit.data.names import find
from choicekit.errors import ChoiceKitError, listing
from choicekit.readers import cells

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The (row, column) of a merged range's first and last cells."""


def read_workbook(file: Path, reading: cells.Reading, sheet: str | None) -> pd.DataFrame:
    """The named sheet, or else the one that has the most of the wanted columns."""
    sheets = _sheets(file, sheet)
    if not sheets:
        raise ChoiceKitError(f"'{file.name}' is empty.")
    headers = {name: cells.find_header(rows[: cells.HEAD_ROWS], reading.wanted) for name, rows in sheets.items()}
    most_found = max(header.found for header in headers.values())
    best = [name for name, header in headers.items() if header.found == most_found]
    if len(best) > 1:
        raise ChoiceKitError(
            f"The data could be on sheet {listing(best)} of '{file.name}'. Name one with sheet= (--sheet on the "
            "command line)."
        )
    rows, start = sheets[best[0]], headers[best[0]].row
    table = pd.DataFrame(rows[start + 1 :], columns=range(len(rows[start])), dtype=object)
    return cells.tidy(table.mask(table == "").infer_objects(), rows[start], reading)


def _sheets(file: Path, sheet: str | None) -> dict[str, list[list[object]]]:
    """The cells of each sheet that has any."""
    from python_calamine import CalamineWorkbook

    # calamine reports merged cells for every format but this one.
    is_ods = file.suffix.lower() == ".ods"
    ods_merges = _ods_merges(file) if is_ods else {}
    sheets = {}
    with CalamineWorkbook.from_path(file) as book:
        for name in book.sheet_names if sheet is None else [find(sheet, book.sheet_names, "sheet")]:
            content = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            rows: list[list[object]] = [list(row) for row in content.to_python(skip_empty_area=False)]
            _fill_down(rows, ods_merges.get(name, []) if is_ods else content.merged_cell_ranges)
            if rows:
                sheets[name] = rows
    return sheets


def _fill_down(rows: list[list[object]], merges: list[Merge]) -> None:
    """A value that is merged down a column, as case ids often are, belongs to each of its rows."""
    for (top, left), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            if row[left : left + 1] != [""]:
                break  # pandas writes OpenDocument ranges that are too long.
            row[left] = rows[top][left]


def _ods_merges(file: Path) -> dict[str, list[Merge]]:
    """Each sheet's cells that span several rows. The format writes a run of equal rows or cells once, with a count."""
    merges = defaultdict(list)
    sheet, row, column = "", 0, 0
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            match event, element.tag.removeprefix(_TABLE):
                case "start", "table":
                    sheet, row = element.get(f"{_TABLE}name"), 0
                case "start", "table-cell" | "covered-table-cell":
                    height = int(element.get(f"{_TABLE}number-rows-spanned", 1))
                    if height > 1:
                        merges[sheet].append(((row, column), (row + height - 1, column)))
                    column += int(element.get(f"{_TABLE}number-columns-repeated", 1))
                case "end", "table-row":
                    row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                    column = 0
                    element.clear()
    return merges
