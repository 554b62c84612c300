"""Data that a model was not built on, read as its own data were."""

from collections.abc import Sequence
from dataclasses import replace

from choicekit.aliases import Array, Frame, Label
from choicekit.data.cases import Cases
from choicekit.data.choice_data import with_roles
from choicekit.data.continuation import can_continue
from choicekit.data.labels import to_flags
from choicekit.data.names import matches
from choicekit.data.roles import Role
from choicekit.data.source import Source, is_source
from choicekit.design.design import Design
from choicekit.errors import ChoiceKitError, listing, warn
from choicekit.results.sample import Sample

_FEWEST_CASES_EACH = 4


def columns_of(frame: Frame) -> list[Label]:
    return list(getattr(frame, "column_names", getattr(frame, "columns", [])))


def roles_in(frame: Frame, sample: Sample, wanted: Sequence[Role]) -> dict[str, Label]:
    """The wanted roles of the estimation data whose columns a plain frame has too."""
    return {role: name for role, name in sample.roles.columns(wanted).items() if matches(name, columns_of(frame))}


def accept(data: Frame, sample: Sample, design: Design, roles: Sequence[Role], earlier: Source | None) -> Source:
    outside = design.variables.outside
    if is_source(data):
        _refuse_new_gaps(data, sample, design)
        return _with_history(_with_size(_with_outside_declared(data, outside), sample), sample, design, earlier)
    wanted: list[Role] = ["alt", "panel", "available", *roles]
    if history_to_make(columns_of(data), sample, design):
        wanted.append("choice")
    found = roles_in(data, sample, wanted)
    if sample.roles.is_labelled:
        found["alt"] = sample.roles.alt
    found["outside"] = False if sample.roles.rules_out_outside else outside
    rows = with_roles(data, sample.roles.case, label_case=sample.roles.label_case, **found)
    return _with_history(_with_size(rows, sample), sample, design, earlier)


def _with_size(data: Source, sample: Sample) -> Source:
    """A market size that was given as one number, such as 1 for shares, holds for new data too."""
    column, size = sample.origin.market_size, sample.origin.size_of_every_market
    if size is None or matches(data.origin.market_size or column, data.table.columns):
        return data
    return data.mapped(lambda part: part.with_values({column: size}))


def offering_outside(data: Cases, sample: Sample, design: Design) -> Cases:
    """With a row in every case for the model's outside option, if it has one."""
    outside = design.variables.outside
    if outside is None or data.shelf is None:
        return data
    sizes = matches(data.origin.market_size or sample.origin.market_size, data.table.columns)
    return data.shelf.offering_outside(outside, sizes[0] if sizes and data.roles.count is not None else None)


def has_outcomes(data: Cases, sample: Sample) -> bool:
    """Whether anything was chosen or sold in them, though their column for that may have no role."""
    names = matches(data.roles.outcome or sample.roles.outcome, data.table.columns)
    return bool(names) and bool((to_flags(data.column(names[0])) != 0)[data.column(names[0]).notna()].any())


def answered_cases(data: Source, design: Design) -> Source | None:
    """Those cases that say what was chosen, if any do. A file of plans may have 0 or nothing in every row."""
    if data.roles.count is not None or not any(data.parts.collect(_has_picks)):
        return None
    return data.without(_unanswered) if design.variables.outside is None else data


def _has_picks(data: Cases) -> bool:
    return data.outcome is not None and bool(data.outcome.first_picks().any())


def _unanswered(data: Cases) -> Array | None:
    rows = None if data.outcome is None else data.outcome.unanswered
    return None if rows is None else rows[data.case_rows]


def _refuse_new_gaps(data: Source, sample: Sample, design: Design) -> None:
    """A wide table that lacks a column which the estimation data had must not pass for one with zeros."""
    for name, labels in data.origin.filled.items():
        before = [label for each in matches(name, sample.origin.filled) for label in sample.origin.filled[each]]
        new = [label for label in labels if not matches(label, [*before, design.variables.outside])]
        if new and matches(name, design.variables.columns):
            raise ChoiceKitError(
                f"These wide data have no '{name}' column for {listing(new)}, which the model's data had. Add it."
            )


def _with_outside_declared(data: Source, outside: Label) -> Source:
    own = data.roles.outside
    if own is None:
        return data if outside is None else data.with_roles(replace(data.roles, outside=outside))
    if outside is None:
        raise ChoiceKitError(
            f"These data have the outside option '{own}', and the model was fitted without one. Fit it "
            "again on data that declare it with outside=, or add it with with_outside_option."
        )
    if not matches(own, [outside]):
        raise ChoiceKitError(f"These data call the outside option '{own}', and the model '{outside}'.")
    return data


def history_to_make(columns: Sequence[Label], sample: Sample, design: Design) -> list[str]:
    """The columns of earlier choices that the model reads and some data lack."""
    used = design.variables.columns
    return [name for name in sample.origin.history if matches(name, used) and not matches(name, columns)]


def _with_history(data: Source, sample: Sample, design: Design, earlier: Source | None) -> Source:
    """Make the columns of earlier choices that the model reads, as they were made for the fit."""
    for name, settings in data.origin.history.items():
        fitted = sample.origin.history.get(name, settings).smoothing
        if settings.smoothing != fitted and matches(name, design.variables.columns):
            raise ChoiceKitError(
                f"The model was fitted on {name} with a smoothing of {fitted}, and these data have "
                f"{settings.smoothing}. Leave it out, and it is made as it was for the fit."
            )
    for name in history_to_make(list(data.table.columns), sample, design):
        cases = data.local(f"Making the column '{name}'")
        if cases.shelf is None or cases.roles.panel is None or cases.roles.choice is None:
            raise ChoiceKitError(
                f"The model reads '{name}', which is made from earlier choices. Give these data the columns "
                f"'{sample.roles.panel}' and '{sample.roles.choice}', or a column '{name}' of their own."
            )
        known = earlier.local(name) if earlier is not None and earlier.is_local else None
        if known is None or not can_continue(cases, known):
            known = None
            _check_whole_histories(cases, sample, name)
        data = cases.with_values({name: cases.shelf.history_column(name, sample.origin.history[name], known)})
    return data


def _check_whole_histories(cases: Cases, sample: Sample, name: str) -> None:
    """With nothing earlier to go on from, a late slice of a panel would make everyone a first-time buyer."""
    assert cases.members is not None
    own, fitted = cases.nobs / len(cases.members.labels), sample.cases / (sample.members or sample.cases)
    if own >= fitted / 2:
        return
    message = (
        f"The model reads '{name}', which is made from earlier choices, and these data have only {own:.1f} cases for "
        f"each panel member, against {fitted:.1f} in the fit. Give each member's earlier cases too, or a column "
        f"'{name}'. If these are their first cases, make it with with_{name}."
    )
    if own < _FEWEST_CASES_EACH:
        raise ChoiceKitError(message)
    warn(message)
