"""Each panel member's earlier choices: their order, loyalty and switching."""

from collections.abc import Callable
from numbers import Real

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.dates import to_dates
from choicekit.data.labels import encode
from choicekit.data.long import LongCases
from choicekit.data.numbers import read_numbers
from choicekit.data.roles import HistoryColumn
from choicekit.errors import ChoiceKitError, brief, check_option

_MOST_SWITCHING = 5000


def ids_give_order(data: Cases) -> bool:
    """Case codes follow the sorted ids, so they give the order if one number or date makes the id."""
    ids = [data.column(name) for name in data.roles.case if name != data.roles.panel]
    return len(ids) == 1 and not data.origin.case_ids_are_positions and ids[0].dtype.kind in "iufM"


def time_ranks(data: Cases, order: Label, dayfirst: bool | None = None) -> Array:
    """Each case's rank in a column of numbers, dates or ordered categories, or else by its id."""
    check_option("dayfirst", dayfirst, [None, True, False])
    if order is None:
        if not ids_give_order(data):
            raise ChoiceKitError(
                "Nothing says in which order the cases happened: the data have no single numeric case id, and row "
                "position is never used. Name a column of numbers or dates with order= (--order on the command line)."
            )
        return np.arange(data.nobs)
    column = data.column(order)
    if column.dtype.kind not in "biufmM" and not getattr(column.dtype, "ordered", False):
        column = column.astype(object)
        numbers = read_numbers(column)
        column = pd.Series(numbers.column(order) if numbers.mostly_numeric() else to_dates(column, dayfirst))
    ranks = encode(column).codes
    what = f"The order column '{order}'"
    is_missing = data.where_cases_are_described(ranks < 0)
    data.refuse_rows(is_missing, f"{what} has a missing value", "Fill it in or remove the case.")
    return data.by_case(ranks, what, "Give each case one time.")


def _sequence(data: LongCases, settings: HistoryColumn) -> tuple[Array, Array]:
    """The cases sorted by panel member and time, and how many earlier cases the member has at each."""
    if data.members is None or data.roles.choice is None:
        raise ChoiceKitError("Earlier choices need data with panel= and choice=, to know who chose what.")
    data.require_choices()
    ranks = time_ranks(data, settings.order, settings.dayfirst)
    members = data.members.codes
    cases = np.lexsort((ranks, members))
    is_same_member = members[cases[1:]] == members[cases[:-1]]
    is_tied = is_same_member & (ranks[cases[1:]] == ranks[cases[:-1]])
    if is_tied.any():
        one, other = (data.case_labels[case] for case in cases[is_tied.argmax() :][:2])
        raise ChoiceKitError(
            f"Cases {one} and {other} belong to one panel member and have the same '{settings.order}', so neither is "
            "known to be the earlier. Use a finer order column, such as a time or a trip number."
        )
    position = np.arange(len(cases))
    members_start = np.maximum.accumulate(np.where(np.append(False, is_same_member), 0, position))
    return cases, position - members_start


def _is_chosen(data: LongCases) -> Array:
    assert data.outcome is not None
    return data.outcome.first_picks()


def _chosen_codes(data: LongCases) -> Array:
    is_chosen, chosen = _is_chosen(data), np.empty(data.nobs, np.intp)
    chosen[data.case_of_row[is_chosen]] = data.sets.alts.codes[is_chosen]
    return chosen


def check_smoothing(smoothing: object) -> None:
    if not isinstance(smoothing, Real) or not 0 <= float(smoothing) < 1:
        raise ChoiceKitError(f"smoothing must be at least 0 and below 1, not {brief(smoothing)}. About 0.8 is usual.")


def loyalty(data: LongCases, settings: HistoryColumn) -> Array:
    """Smoothed earlier choices for each row, in memory proportional to the rows."""
    cases, earlier = _sequence(data, settings)
    assert data.members is not None
    assert settings.smoothing is not None
    case_time = np.empty(data.nobs, np.intp)
    case_time[cases] = earlier
    row_time = case_time[data.case_of_row]

    # A track is one member's dealings with one alternative. Between its purchases, loyalty only decays.
    pairs = data.members.codes[data.case_of_row] * (len(data.alternatives) + 1) + data.sets.alts.codes + 1
    track, tracks = encode(pd.Series(pairs))
    level = np.full(len(tracks), settings.start)
    level_time = np.zeros(len(tracks), np.intp)
    decay = settings.smoothing ** np.arange(earlier.max() + 1)

    # Everyone's first cases are taken together, then everyone's second, and so on.
    by_time = np.argsort(row_time.astype(np.min_scalar_type(earlier.max())), kind="stable")
    is_chosen, values = _is_chosen(data), np.empty(len(track))
    for now, rows in enumerate(np.split(by_time, np.cumsum(np.bincount(row_time))[:-1])):
        values[rows] = level[track[rows]] * decay[now - level_time[track[rows]]]
        bought = rows[is_chosen[rows]]
        level[track[bought]] = settings.smoothing * values[bought] + 1 - settings.smoothing
        level_time[track[bought]] = now + 1
    return values


def previous_choices(data: LongCases, settings: HistoryColumn) -> Array:
    """For each case, the code of the member's previous choice, or -1."""
    cases, earlier = _sequence(data, settings)
    previous = np.empty(data.nobs, np.intp)
    previous[cases] = np.where(earlier > 0, np.roll(_chosen_codes(data)[cases], 1), -1)
    return previous


def last_choice(data: LongCases, settings: HistoryColumn) -> Array:
    previous = previous_choices(data, settings)[data.case_of_row]
    return ((previous == data.sets.alts.codes) & (previous >= 0)).astype(int)


COLUMNS: dict[str, Callable[[LongCases, HistoryColumn], Array]] = {"loyalty": loyalty, "last_choice": last_choice}
"""The columns that are made from earlier choices, by name."""


def switching(data: LongCases, settings: HistoryColumn) -> pd.DataFrame:
    labels = data.alternatives
    size = len(labels)
    if size > _MOST_SWITCHING:
        raise ChoiceKitError(
            f"A switching matrix of {size:,} alternatives has {size**2:,} cells; the limit is {_MOST_SWITCHING:,}."
        )
    previous = previous_choices(data, settings)
    has_previous = previous >= 0
    pairs = previous * size + _chosen_codes(data)
    switches = np.bincount(pairs[has_previous], data.case_mass()[has_previous], size**2).reshape(size, size)
    counts = pd.DataFrame(switches, pd.Index(labels, name="previous"), pd.Index(labels, name="next"))
    return counts.div(counts.sum(axis=1), axis=0)
