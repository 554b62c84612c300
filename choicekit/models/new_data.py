"""Data that a model was not built on, read as its own data were."""

from collections.abc import Sequence
from typing import Any

from choicekit.data import history
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import matches
from choicekit.design.design import Design
from choicekit.errors import ChoiceKitError, listing
from choicekit.results.records import Sample


def columns_of(frame: Any) -> list[Any]:
    return list(getattr(frame, "column_names", getattr(frame, "columns", [])))


def roles_in(frame: Any, sample: Sample, wanted: Sequence[str]) -> dict[str, Any]:
    """The wanted roles of the estimation data whose columns a plain frame has too."""
    roles = {role: sample.roles[role] for role in wanted}
    return {role: name for role, name in roles.items() if name is not None and matches(name, columns_of(frame))}


def accept(data: Any, sample: Sample, design: Design, roles: Sequence[str]) -> ChoiceData:
    """A plain frame gets its ids, its availability and the further `roles`, where it has them."""
    outside = design.variables.outside
    if isinstance(data, ChoiceData):
        _refuse_new_gaps(data, sample, design)
        return _with_history(_with_outside_declared(data, outside), sample, design)
    needs_choices = "choice" not in roles and bool(_history_to_make(columns_of(data), sample, design))
    found = roles_in(data, sample, ["alt", "panel", "available", *roles, *(["choice"] if needs_choices else [])])
    if sample.is_labelled:
        found["alt"] = sample.roles["alt"]
    rows = ChoiceData.of_part(
        data,
        case=sample.roles["case"],
        label_case=sample.roles["label_case"],
        outside=False if sample.rules_out_outside else outside,
        **found,
    )
    return _with_history(rows, sample, design)


def _refuse_new_gaps(data: ChoiceData, sample: Sample, design: Design) -> None:
    """A wide table that lacks a column which the estimation data had must not pass for one with zeros."""
    for name, labels in data.filled.items():
        before = [label for each in matches(name, sample.filled) for label in sample.filled[each]]
        new = [label for label in labels if not matches(label, [*before, design.variables.outside])]
        if new and matches(name, design.variables.columns()):
            raise ChoiceKitError(
                f"These wide data have no '{name}' column for {listing(new)}, which the model's data had. Add it."
            )


def _with_outside_declared(data: ChoiceData, outside: Any) -> ChoiceData:
    if data.outside is None:
        return data if outside is None else data.declaring_outside(outside)
    if outside is None:
        raise ChoiceKitError(
            f"These data have the outside option '{data.outside}', and the model was fitted without one. Fit it "
            "again on data that declare it with outside=, or add it with with_outside_option."
        )
    if not matches(data.outside, [outside]):
        raise ChoiceKitError(f"These data call the outside option '{data.outside}', and the model '{outside}'.")
    return data


def _history_to_make(columns: list[Any], sample: Sample, design: Design) -> list[str]:
    used = design.variables.columns()
    return [name for name in sample.history if matches(name, used) and not matches(name, columns)]


def _with_history(data: ChoiceData, sample: Sample, design: Design) -> ChoiceData:
    """Make the columns of earlier choices that the model reads, as they were made for the fit."""
    for name, settings in data.history.items():
        fitted = sample.history.get(name, settings).get("smoothing")
        if settings.get("smoothing") != fitted and matches(name, design.variables.columns()):
            raise ChoiceKitError(
                f"The model was fitted on {name} with a smoothing of {fitted}, and these data have "
                f"{settings['smoothing']}. Leave it out, and it is made as it was for the fit."
            )
    for name in _history_to_make(list(data.table.columns), sample, design):
        whole = data.local(f"Making the column '{name}'")
        if whole.panel is None or whole.choice is None:
            raise ChoiceKitError(
                f"The model reads '{name}', which is made from earlier choices. Give these data the columns "
                f"'{sample.roles['panel']}' and '{sample.roles['choice']}', or a column '{name}' of their own."
            )
        if whole.outside is not None:
            whole = whole.with_outside_option(whole.outside)
        values = history.COLUMNS[name](whole, **sample.history[name])
        data = data.with_values({name: values[: len(data.table)]})
    return data
