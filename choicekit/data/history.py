"""Each panel member's earlier choices: their order, loyalty and switching."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.dates import to_dates
from choicekit.data.labels import encode
from choicekit.data.numbers import read_numbers
from choicekit.errors import ChoiceKitError, brief, check_option

if TYPE_CHECKING:
    from choicekit.data.choice_data import ChoiceData


def ids_give_order(data: Cases) -> bool:
    """Case codes follow the sorted ids, so they give the order if one number or date makes the id."""
    ids = [data.column(name) for name in data.case if name != data.panel]
    return len(ids) == 1 and not data.case_ids_are_positions and ids[0].dtype.kind in "iufM"


def time_ranks(data: Cases, order: str | None, dayfirst: bool | None = None) -> Array:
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
    data.refuse_rows(
        data.where_cases_are_described(ranks < 0),
        f"The order column '{order}' has a missing value",
        "Fill it in or remove the case.",
    )
    return data.by_case(ranks, f"The order column '{order}'", "Give each case one time.")


def sequence(data: "ChoiceData", order: str | None, dayfirst: bool | None) -> tuple[Array, Array]:
    """The cases sorted by panel member and time, and how many earlier cases the member has at each."""
    if data.members is None or data.choice is None:
        raise ChoiceKitError("Earlier choices need data with panel= and choice=, to know who chose what.")
    data.require_choices()
    ranks = time_ranks(data, order, dayfirst)
    members = data.members.codes
    cases = np.lexsort((ranks, members))
    same_member = members[cases[1:]] == members[cases[:-1]]
    if (tied := same_member & (ranks[cases[1:]] == ranks[cases[:-1]])).any():
        one, other = (data.case_labels[case] for case in cases[tied.argmax() :][:2])
        raise ChoiceKitError(
            f"Cases {one} and {other} belong to one panel member and have the same '{order}', so neither is known "
            "to be the earlier. Use a finer order column, such as a time or a trip number."
        )
    position = np.arange(len(cases))
    return cases, position - np.maximum.accumulate(np.where(np.append(False, same_member), 0, position))


def _chosen(data: "ChoiceData") -> Array:
    chosen = np.empty(data.nobs, np.intp)
    chosen[data.case_of_row[data.outcome]] = data.sets.alts.codes[data.outcome]
    return chosen


def loyalty(data: "ChoiceData", smoothing: float, start: float, order: str | None, dayfirst: bool | None) -> Array:
    """Smoothed earlier choices for each row, from `start` on a first case, in memory proportional to the rows."""
    if not isinstance(smoothing, int | float | np.number) or not 0 <= smoothing < 1:
        raise ChoiceKitError(f"smoothing must be at least 0 and below 1, not {brief(smoothing)}. About 0.8 is usual.")
    cases, earlier = sequence(data, order, dayfirst)
    assert data.members is not None
    time = np.empty(data.nobs, np.intp)
    time[cases] = earlier
    # A track is one member's dealings with one alternative. Between its purchases, loyalty only decays.
    row_time = time[data.case_of_row]
    pairs = data.members.codes[data.case_of_row] * (len(data.alternatives) + 1) + data.sets.alts.codes + 1
    track, tracks = encode(pd.Series(pairs))
    level, since = np.full(len(tracks), start), np.zeros(len(tracks), np.intp)
    values = np.empty(len(track))
    by_time = np.argsort(row_time.astype(np.min_scalar_type(earlier.max())), kind="stable")
    decay = float(smoothing) ** np.arange(earlier.max() + 1)
    assert data.outcome is not None
    for now, rows in enumerate(np.split(by_time, np.cumsum(np.bincount(row_time))[:-1])):
        values[rows] = level[track[rows]] * decay[now - since[track[rows]]]
        bought = rows[data.outcome[rows]]
        level[track[bought]], since[track[bought]] = smoothing * values[bought] + 1 - smoothing, now + 1
    return values


def previous_choices(data: "ChoiceData", order: str | None, dayfirst: bool | None) -> Array:
    """For each case, the code of the member's previous choice, or -1."""
    cases, earlier = sequence(data, order, dayfirst)
    previous = np.empty(data.nobs, np.intp)
    previous[cases] = np.where(earlier > 0, np.roll(_chosen(data)[cases], 1), -1)
    return previous


def last_choice(data: "ChoiceData", order: str | None, dayfirst: bool | None) -> Array:
    previous = previous_choices(data, order, dayfirst)[data.case_of_row]
    return ((previous == data.sets.alts.codes) & (previous >= 0)).astype(int)


COLUMNS: dict[str, Callable[..., Array]] = {"loyalty": loyalty, "last_choice": last_choice}
"""The columns that are made from earlier choices, by name."""


def switching(data: "ChoiceData", order: str | None, dayfirst: bool | None) -> pd.DataFrame:
    size = len(data.alternatives)
    if size > 5000:
        raise ChoiceKitError(f"A switching matrix of {size:,} alternatives has {size**2:,} cells; the limit is 5,000.")
    previous = previous_choices(data, order, dayfirst)
    repeat = previous >= 0
    moves = np.bincount((previous * size + _chosen(data))[repeat], data.case_mass()[repeat], size**2)
    index, columns = (pd.Index(data.alternatives, name=name) for name in ("previous", "next"))
    counts = pd.DataFrame(moves.reshape(size, size), index, columns)
    return counts.div(counts.sum(axis=1), axis=0)
