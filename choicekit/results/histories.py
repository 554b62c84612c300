"""Bringing people's choices to the part of some data that has those people."""

from functools import partial

import pandas as pd

from choicekit.aliases import Frame
from choicekit.data.cases import Cases
from choicekit.data.parts import Parts
from choicekit.data.roles import ANSWER_ROLES
from choicekit.data.source import Source
from choicekit.errors import ChoiceKitError
from choicekit.results.people import (
    NEEDS_PANEL,
    ChoiceHistory,
    Fitted,
    History,
    SamplesPeople,
    complete_choices,
    find_members,
)
from choicekit.results.specification import Specification

Histories = Parts[History | None]
"""For each part of some data. A partition has None if nobody in it is known."""


def histories_for(data: Source, fit: Fitted, choices: Frame, purpose: str, is_training: bool = False) -> Histories:
    """`choices` are as for `History.of`. With `is_training`, the data have the parts of the estimation data."""
    if data.is_local:
        return Parts([History.of(fit, choices, purpose)])
    source = None if fit.training is None else fit.training.cases
    if choices is not None:
        source = choices = fit.accept(choices, ANSWER_ROLES)
    specification = fit.specification
    if source is None or source.is_local or specification.mixture is None or isinstance(fit, SamplesPeople):
        history = History.of(fit, choices, purpose)
        if not history.has_panel:
            raise ChoiceKitError(NEEDS_PANEL)
        return data.parts.map(lambda part: history if knows_anyone(history, part) else None)

    if source.roles.panel is None:
        raise ChoiceKitError(NEEDS_PANEL)
    if choices is not None:
        source = complete_choices(specification, source)
    make = partial(_history, specification, source.parts.sum(lambda part: len(_members(part))))
    if is_training and choices is None:
        return source.parts.map(lambda part: make([part]))
    return data.parts.map(_members).crossed(source.parts, _cases_of).map(make)


def knows_anyone(history: History | None, cases: Cases) -> bool:
    return history is not None and bool((find_members(cases, history.people) >= 0).any())


def _members(part: Cases) -> pd.Index:
    return pd.Index([]) if part.members is None else part.members.labels


def _cases_of(people: pd.Index, choices: Cases) -> Cases | None:
    is_theirs = find_members(choices, people) >= 0
    return choices.subset(is_theirs) if is_theirs.any() else None


def _history(specification: Specification, headcount: int, pieces: list[Cases | None]) -> History | None:
    found = [piece for piece in pieces if piece is not None]
    if not found:
        return None
    cases = found[0] if len(found) == 1 else found[0].rebuilt(pd.concat([piece.table for piece in found]))
    cases.require_choices()
    assert specification.mixture is not None
    return ChoiceHistory(specification, specification.mixture, cases, has_panel=True, headcount=headcount)
