"""Dates as people write them."""

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.errors import ChoiceKitError

DAY_AND_MONTH = r"\s*([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?([0-9]{4}|[0-9]{2})\.?([ T].*)?"
"""A date whose first two numbers could be the day and the month, and any time after it."""
_KOREAN = r"([0-9]{4})\s*[년.]\s*([0-9]{1,2})\s*[월.]\s*([0-9]{1,2})\s*[일.]?"
_SHORT_YEAR_FIRST = r"^([0-9]{2})\s*[년./-]\s*([0-9]{1,2})\s*[월./-]\s*([0-9]{1,2})(?![0-9])\s*[일.]?(.*)"


def to_dates(column: pd.Series, dayfirst: bool | None = None) -> Array:
    """Read a column of text as dates. One date such as 25/12/2024 settles the order for all."""
    codes, cells = column.factorize()
    texts = pd.Series(cells.astype(str)).str.strip().str.replace(_KOREAN, r"\1-\2-\3 ", regex=True)
    year_first = _with_short_year_first(texts) if dayfirst is None else None
    if year_first is None:
        dates = _with_year_last(column.name, texts, dayfirst)
    else:
        _refuse_if_year_could_be_last(column.name, texts, year_first)
        dates = year_first
    # Without a year, "Jan" or "week 3" would be given an arbitrary one.
    if (unread := dates.isna() | ~texts.str.contains(r"[0-9]{4}|[0-9]+\D+[0-9]{2}|년")).any():
        raise ChoiceKitError(
            f"Column '{column.name}' has '{texts[unread.idxmax()]}', which is neither a number nor a full date. "
            "Correct it, or give the order as numbers."
        )
    return dates.dt.tz_localize(None).array.take(codes, allow_fill=True).to_numpy()


def _parsed(texts: pd.Series, dayfirst: bool = False) -> pd.Series:
    return pd.to_datetime(texts, format="mixed", dayfirst=dayfirst, errors="coerce", utc=True).dt.as_unit("us")


def _with_short_year_first(texts: pd.Series) -> pd.Series | None:
    """The dates read as 24.01.13 for 13 January 2024, if all of them can be."""
    parts = texts.str.extract(_SHORT_YEAR_FIRST)
    if parts[0].isna().any() or (parts[1].astype(int) > 12).any():
        return None
    year, month, day, time = (parts[place].fillna("") for place in range(4))
    century = np.where(year.astype(int) < 69, "20", "19")  # As in POSIX.
    dates = _parsed(century.astype(object) + year.astype(object) + "-" + month + "-" + day + " " + time)
    return None if dates.isna().any() else dates


def _refuse_if_year_could_be_last(name: object, texts: pd.Series, year_first: pd.Series) -> None:
    """Dates serve as an order, so two readings that agree on the order need no question."""
    if not texts.str.fullmatch(DAY_AND_MONTH).all():
        return
    first = texts.str.extract(DAY_AND_MONTH)[0].astype(int)
    readings = [True, False] if first.max() <= 12 else [True] if first.max() <= 31 else []
    for dayfirst in readings:
        year_last = _parsed(texts, dayfirst)
        if year_last.notna().all() and not year_last.rank().equals(year_first.rank()):
            raise ChoiceKitError(
                f"Column '{name}' is ambiguous: '{texts.iloc[0]}' could have the year first or last. If it is last, "
                "pass dayfirst=True or dayfirst=False (--dayfirst or --monthfirst on the command line). If it is "
                "first, write it with four digits, or convert the column with pandas.to_datetime(format=...)."
            )


def _with_year_last(name: object, texts: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Dates with a year of four digits may also have it first."""
    is_open = texts.str.fullmatch(DAY_AND_MONTH)
    parts = texts[is_open].str.extract(DAY_AND_MONTH)
    first, second = parts[0].astype(int), parts[1].astype(int)
    if dayfirst is None:
        is_settled = (first > 12).any() or (second > 12).any()
        if not is_settled and (first != second).any():
            raise ChoiceKitError(
                f"Column '{name}' is ambiguous: '{texts[(first != second).idxmax()]}' could have the day or the "
                "month first. Pass dayfirst=True or dayfirst=False (--dayfirst or --monthfirst on the command line)."
            )
        dayfirst = bool((first > 12).any())
    month = second if dayfirst else first
    if (month > 12).any():
        raise ChoiceKitError(
            f"Column '{name}' has '{texts[(month > 12).idxmax()]}', which cannot have the "
            f"{'day' if dayfirst else 'month'} first. Write all the dates one way, and check dayfirst=."
        )
    # Year-first dates are parsed apart, since pandas would swap their day and month too.
    return pd.concat([_parsed(texts[is_open], dayfirst), _parsed(texts[~is_open])]).sort_index()
