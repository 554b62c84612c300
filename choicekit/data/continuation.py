"""Carrying panel members' history on from earlier data, so that a later slice of a panel does not start afresh."""

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.long import LongCases
from choicekit.data.names import positions
from choicekit.data.roles import Origin, Roles

_MEMBER, _ALT, _CHOSEN = "choicekit member", "choicekit alternative", "choicekit choice"


def _member_places(data: Cases, among: Cases) -> Array:
    """For each case, the position of its panel member among those of other data, or -1."""
    assert data.members is not None
    assert among.members is not None
    return np.array(positions(data.members.labels.tolist(), among.members.labels.tolist()))[data.members.codes]


def can_continue(data: Cases, earlier: Cases) -> bool:
    """Whether any panel member is in both, and their cases can be put in one order."""
    if earlier.members is None or earlier.roles.choice is None or len(data.roles.case) != len(earlier.roles.case):
        return False
    return bool((_member_places(data, earlier) >= 0).any())


def _choices(data: Cases, new: Cases, order: Label) -> pd.DataFrame:
    """Who chose what and when, with members and alternatives numbered as in the new data."""
    assert data.outcome is not None
    codes, labels = data.coded(data.roles.alt)
    places = np.array(new.match_labels(labels.tolist(), new.coded(new.roles.alt).labels.tolist()))
    places = np.where(places < 0, -1 - np.arange(len(places)), places)  # Those that the new data lack stay apart.
    columns = {own: data.column(name).array for own, name in zip(new.roles.case, data.roles.case, strict=True)}
    if order is not None:
        columns[order] = data.column(order).array[data.case_rows[data.case_of_row]]
    members = _member_places(data, new)[data.case_of_row]
    return pd.DataFrame(columns | {_MEMBER: members, _ALT: places[codes], _CHOSEN: data.outcome.first_picks()})


def with_earlier_cases(data: Cases, earlier: Cases, order: Label) -> LongCases:
    """The data's own rows, and then the other cases that its panel members have in the earlier data."""
    own, others = _choices(data, data, order), _choices(earlier, data, order)
    key = [_MEMBER, *(name for name in data.roles.case if name != data.roles.panel)]
    is_repeated = pd.MultiIndex.from_frame(others[key]).isin(pd.MultiIndex.from_frame(own[key]))
    table = pd.concat([own, others[(others[_MEMBER] >= 0) & ~is_repeated]], ignore_index=True)
    return LongCases.of(table, Roles(tuple(key), _ALT, _CHOSEN, panel=_MEMBER), Origin())
