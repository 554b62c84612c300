"""CSV and its relatives."""

import codecs
import csv
import io
import re
import warnings
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import webencodings

from choicekit.data.numbers import plain_marks
from choicekit.errors import ChoiceKitError
from choicekit.readers import cells

SEPARATORS = {",": ".", ";": ",", "\t": None, "|": None}
"""Each with the decimal mark that usually goes with it."""
_TOP_BYTES = 2**18
_ALMOST_WHOLE = re.compile(r"[+0][0-9]+")


def _undecodable(file: Path, encoding: str) -> ChoiceKitError:
    return ChoiceKitError(
        f"'{file.name}' is not text in the encoding '{encoding}'. Name its encoding, such as encoding='cp949' for "
        "Korean or encoding='cp1252' for Western European text (--encoding on the command line), or save it as UTF-8."
    )


def _top(file: Path, encoding: str) -> tuple[str, str]:
    """The start of the file as text, and its encoding. A byte-order mark overrides the stated one."""
    decoder = webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")
    with file.open("rb") as stream:
        start = stream.read(_TOP_BYTES)
    top = decoder.decode(start, final=len(start) < _TOP_BYTES)
    if "\0" in top:
        raise UnicodeError
    return top if len(start) < _TOP_BYTES else top[: top.rfind("\n") + 1] or top, decoder.encoding.codec_info.name


def _first_rows(top: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    # With the wrong separator, a quote can swallow the rest. The rows before it still count.
    with suppress(csv.Error):
        for row in islice(
            csv.reader(io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True), cells.HEAD_ROWS
        ):
            rows.append(row)
    return rows


def read_delimited(file: Path, reading: cells.Reading, encoding: str) -> pd.DataFrame:
    if file.suffix.lower() in (".gz", ".zip", ".bz2", ".xz"):
        raise ChoiceKitError(f"'{file.name}' is compressed. Unpack it first.")
    try:
        return _read(file, reading, *_top(file, encoding))
    except (UnicodeError, LookupError) as error:
        raise _undecodable(file, encoding) from error


def _read(file: Path, reading: cells.Reading, top: str, encoding: str) -> pd.DataFrame:
    """Let pandas' fast parser type the plain columns, and read as text those on which it could go wrong."""
    heads = {separator: _first_rows(top, separator) for separator in SEPARATORS if separator in top}
    if not heads:
        raise ChoiceKitError(
            f"'{file.name}' has no columns separated by commas, semicolons, tabs or bars. Save it as CSV."
        )
    headers = {separator: cells.find_header(rows, reading.wanted) for separator, rows in heads.items()}
    separator = max(headers, key=lambda separator: headers[separator][:2])
    rows, start = heads[separator], headers[separator].row
    names, body = rows[start], [row for row in rows[start + 1 :] if "".join(row).strip()]
    if not body:
        raise ChoiceKitError(f"'{file.name}' has no rows below its header.")
    if all(len(row) == len(names) + 1 for row in body) and any(row[-1].strip() for row in body):
        if len({row[0] for row in body}) < len(body):
            raise ChoiceKitError(
                f"The rows of '{file.name}' have one more field than its header. Look for an unquoted '{separator}'."
            )
        names = ["", *names]  # R writes row names with no heading.
    samples = [{cell.strip() for cell in column} - {""} for column in zip_longest(*body, fillvalue="")][: len(names)]
    is_label = [reading.is_label(name) for name in names]
    marks = {at: plain_marks(sample) for at, sample in enumerate(samples) if not is_label[at]}
    decimal = reading.decimal or cells.settled_mark(marks.values())
    settled = reading.decimal is not None or (decimal is not None and decimal == SEPARATORS[separator])

    def parse(**options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Such a column is read again, as text.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            try:
                return pd.read_csv(
                    file,
                    sep=separator,
                    encoding=encoding,
                    skiprows=start + 1,
                    header=None,
                    names=range(len(names)),
                    index_col=False,
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=f'{separator} "' in top,
                    compression=None,
                    lineterminator=None if "\n" in top or "\r" not in top else "\r",
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                raise ChoiceKitError(
                    f"A row of '{file.name}' does not fit its header of {len(names)} columns. Look for an unclosed "
                    f"quote, or an unquoted '{separator}' inside a value. {str(error).strip()}"
                ) from error

    # Labels such as 007 would become numbers. Naming a type slows the parser, so the others are left to it.
    as_text = [at for at, sample in enumerate(samples) if is_label[at] and any(map(_ALMOST_WHOLE.fullmatch, sample))]
    table = parse(dtype=dict.fromkeys(as_text, "str"), decimal=decimal or ".")
    # A float may be a long id, or a "1.200" that nothing at the top settled; a mixed column has text further down.
    doubtful = [
        at
        for at, column in table.items()
        if column.dtype == "object"
        or (column.dtype.kind == "f" and (is_label[at] or not (settled or marks.get(at) == [decimal])))
    ]
    if doubtful:
        table[doubtful] = parse(dtype="str", usecols=doubtful)
    return cells.tidy(table, names, reading, SEPARATORS[separator], decimal or "")
