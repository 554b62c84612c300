"""Dates as people write them."""

import pandas as pd

from choicekit.arrays import Array
from choicekit.errors import ChoiceKitError

DAY_AND_MONTH = r"\s*[0-9]{1,2}[./-] ?[0-9]{1,2}[./-] ?(?:[0-9]{4}|[0-9]{2})(?:[ T].*)?"
_KOREAN = r"([0-9]{4})\s*[년.]\s*([0-9]{1,2})\s*[월.]\s*([0-9]{1,2})\s*[일.]?"


def to_dates(column: pd.Series, dayfirst: bool | None = None) -> Array:
    """Read a column of text as dates. One date such as 25/12/2024 settles the order for all."""
    codes, cells = column.factorize()
    texts = pd.Series(cells.astype(str)).str.strip().str.replace(_KOREAN, r"\1-\2-\3 ", regex=True)
    open_order = texts.str.fullmatch(DAY_AND_MONTH)
    first, second = (texts[open_order].str.extract(r"([0-9]+)\D+([0-9]+)").astype(int)[n] for n in (0, 1))
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if dayfirst is None and not (day_first or month_first) and (first != second).any():
        raise ChoiceKitError(
            f"Column '{column.name}' is ambiguous: '{texts[(first != second).idxmax()]}' could have the day or the "
            "month first. Pass dayfirst=True or dayfirst=False (--dayfirst or --monthfirst on the command line)."
        )
    dayfirst = bool(day_first) if dayfirst is None else dayfirst
    if (impossible := (second if dayfirst else first) > 12).any():
        raise ChoiceKitError(
            f"Column '{column.name}' has '{texts[impossible.idxmax()]}', which cannot have the "
            f"{'day' if dayfirst else 'month'} first. Write all the dates one way, and check dayfirst=."
        )
    # Year-first dates are parsed apart, since pandas would swap their day and month too.
    dates = pd.concat(
        pd.to_datetime(texts[rows], format="mixed", dayfirst=swap, errors="coerce", utc=True).dt.as_unit("us")
        for rows, swap in ((open_order, dayfirst), (~open_order, False))
    ).sort_index()
    # Without a year, "Jan" or "week 3" would be given an arbitrary one.
    if (unread := dates.isna() | ~texts.str.contains(r"[0-9]{4}|[0-9]+\D+[0-9]{2}")).any():
        raise ChoiceKitError(
            f"Column '{column.name}' has '{texts[unread.idxmax()]}', which is neither a number nor a full date. "
            "Correct it, or give the order as numbers."
        )
    return dates.dt.tz_localize(None).array.take(codes, allow_fill=True).to_numpy()
