"""CSV and its relatives."""

import codecs
import csv
import io
import warnings
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import webencodings

from choicekit.data import cells
from choicekit.data.numbers import read_numbers
from choicekit.errors import ChoiceKitError

SEPARATORS = ",;\t|"


def _decode(file: Path, encoding: str) -> str:
    """The file's text. A byte-order mark overrides the stated encoding."""
    remedy = (
        "Name its encoding, such as encoding='cp949' for Korean or encoding='cp1252' for Western European text "
        "(--encoding on the command line), or save it as UTF-8."
    )
    try:
        content = webencodings.decode(
            file.read_bytes(), webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict"
        )[0]
    except LookupError as error:
        raise ChoiceKitError(f"There is no encoding '{encoding}'. {remedy}") from error
    except UnicodeError as error:
        raise ChoiceKitError(f"'{file.name}' is not text in {encoding}. {remedy}") from error
    if "\0" in content[:4096]:
        raise ChoiceKitError(f"'{file.name}' is not text in {encoding}; it may be utf-16-le. {remedy}")
    return content


def _head(content: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the position in the text at which each ends."""
    top, rows, ends = io.StringIO(content[:2_000_000], newline=""), [], []
    try:
        for row in islice(
            csv.reader(iter(top.readline, ""), delimiter=separator, skipinitialspace=True), 2 * cells.HEAD_ROWS
        ):
            rows.append(row)
            ends.append(top.tell())
    except csv.Error:
        pass  # With the wrong separator, a quote can swallow the rest. The rows before it still count.
    return rows, ends


def read_delimited(file: Path, reading: cells.Reading, encoding: str) -> pd.DataFrame:
    """Let pandas' fast parser type the plain columns, and read as text those on which it could go wrong."""
    content = _decode(file, encoding)
    heads = {separator: _head(content, separator) for separator in SEPARATORS if separator in content[:100_000]}
    if not heads:
        raise ChoiceKitError(
            f"'{file.name}' has no columns separated by commas, semicolons, tabs or bars. Save it as CSV."
        )
    headers = {
        separator: cells.find_header(rows[: cells.HEAD_ROWS], reading.wanted) for separator, (rows, _) in heads.items()
    }
    separator = max(headers, key=lambda separator: headers[separator][:2])
    (rows, ends), start = heads[separator], headers[separator].row
    names, body = rows[start], [row for row in rows[start + 1 :] if any(cell.strip() for cell in row)]
    if not body:
        raise ChoiceKitError(f"'{file.name}' has no rows below its header.")
    if (
        len(body) > 1
        and all(len(row) == len(names) + 1 and row[-1].strip() for row in body[:-1])
        and len({row[0] for row in body}) == len(body)
    ):
        names = ["", *names]  # R writes row names with no heading.
    samples = [pd.Series(column, dtype="str") for column in zip_longest(*body, fillvalue="")][: len(names)]
    is_label = [reading.is_label(name) for name in names]
    numbers = {at: read_numbers(sample) for at, sample in enumerate(samples) if not is_label[at]}
    decimal = reading.decimal or cells.settled_mark(list(numbers.values()))
    raw = content[ends[start] :].encode()
    del content

    def parse(**options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Such a column is read again, as text.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            try:
                return pd.read_csv(
                    io.BytesIO(raw), sep=separator, header=None, names=range(len(names)), index_col=False,
                    keep_default_na=False, na_values=[""], skipinitialspace=True, **options,
                )  # fmt: skip
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                raise ChoiceKitError(
                    f"A row of '{file.name}' does not fit its header of {len(names)} columns. Look for an unclosed quote, or "
                    f"an unquoted '{separator}' inside a value. Counting from below the header: {str(error).strip()}"
                ) from error

    plain = [r"-?(?:0|[1-9][0-9]{0,17})" if label else r"[-+0-9.,eE\s]*|True|False|TRUE|FALSE" for label in is_label]
    as_text = {at for at, sample in enumerate(samples) if not sample.str.fullmatch(plain[at]).all()}
    table = parse(dtype=dict.fromkeys(as_text, "str"), decimal=decimal or ".")
    # A float may be a long id, or a "1.200" that nothing at the top settled; a mixed column has text further down.
    doubtful = [
        at for at, dtype in table.dtypes.items()
        if at not in as_text and (dtype == object or (dtype.kind == "f" and (is_label[at] or decimal is None)))
    ]  # fmt: skip
    if doubtful:
        table[doubtful] = parse(dtype="str", usecols=doubtful)
    return cells.tidy(table, names, reading, decimal)
