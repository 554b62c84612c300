"""From command-line options to data."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from choicekit import examples
from choicekit.cli.options import EXAMPLE, Options, pairs, pick, refuse_idle, split
from choicekit.data.choice_data import COLUMN_ROLES, ChoiceData
from choicekit.data.names import find, matches
from choicekit.data.wide import has_family
from choicekit.errors import ChoiceKitError
from choicekit.paths import to_path
from choicekit.readers import labelled, workbooks
from choicekit.readers.cells import Reading
from choicekit.readers.files import PARQUET_SUFFIXES, read_table, to_choice_data
from choicekit.results.records import FittedModel

FOR_CHOICE_DATA = ("alternatives", "outside", "no_outside", "market_size", "loyalty", "order", "label_case")
"""The options, besides roles, that mean nothing for a plain table."""


def is_example(options: Options) -> bool:
    return bool(options["file"].startswith(EXAMPLE))


def _example(options: Options) -> ChoiceData:
    refuse_idle(
        options, ["alternatives", "decimal", "dayfirst", "encoding", "sheet"], "an example is not read from a file"
    )
    return examples.load(options["file"].removeprefix(EXAMPLE))


def table_of(options: Options, reading: Reading) -> pd.DataFrame:
    """The file as a frame, without roles."""
    if is_example(options):
        return _example(options).frame
    suffix = to_path(options["file"]).suffix.lower()
    if suffix not in workbooks.SUFFIXES:
        refuse_idle(options, ["sheet"], "only a workbook has sheets")
    if suffix in (*workbooks.SUFFIXES, *PARQUET_SUFFIXES):
        refuse_idle(options, ["encoding"], f"a {suffix} file has a fixed encoding")
    if suffix in (*PARQUET_SUFFIXES, *labelled.SUFFIXES):
        refuse_idle(options, ["decimal"], f"a {suffix} file stores numbers as numbers")
    reading = reading._replace(**pick(options, "decimal", "dayfirst"))
    return read_table(options["file"], reading, **pick(options, "encoding", "sheet"))


def choice_data(options: Options) -> ChoiceData:
    """The file with the roles that the options name."""
    roles = pick(options, *COLUMN_ROLES)
    if "outside" not in options:
        refuse_idle(options, ["market_size"], "it sizes the option that --outside adds")
    if is_example(options):
        example = _example(options)
        own = {role: name for role, name in example.roles().items() if name is not None and role in COLUMN_ROLES}
        data = _with_roles(example.frame, own | roles, options)
        data.credit = example.credit
    else:
        data = _with_roles(table_of(options, _reading(roles)), roles, options)
    if "outside" in options and data.outside is None:
        data = data.with_outside_option(options["outside"], options.get("market_size"))
    else:
        refuse_idle(options, ["market_size"], "the data have their own rows for the outside option")
    return _with_loyalty(data, options)


def _reading(roles: Options, variables: Sequence[str] = ()) -> Reading:
    reading = Reading.for_roles(roles.get("case"), {role: name for role, name in roles.items() if role != "case"})
    return reading._replace(wanted=[*reading.wanted, *variables])


def _with_roles(table: pd.DataFrame, roles: Options, options: Options) -> ChoiceData:
    """Rows that have the label of --outside are declared to be it."""
    if "no_outside" in options and "outside" in options:
        raise ChoiceKitError("Give --outside or --no-outside, not both.")
    roles = roles | pick(options, "label_case") | ({"outside": False} if "no_outside" in options else {})
    if "alternatives" in options:
        labels = split(options["alternatives"])
        roles["alternatives"] = pairs(labels, "alternatives") if all("=" in label for label in labels) else labels
    label = options.get("outside")
    if label is not None and "alt" in roles and matches(label, table[find(roles["alt"], list(table.columns))].unique()):
        roles["outside"] = label
    data = to_choice_data(table, **roles)
    if label is not None and data.outside is None and matches(label, data.alternatives):
        return data.declaring_outside(label)
    return data


def _with_loyalty(data: ChoiceData, options: Options) -> ChoiceData:
    return data.with_loyalty(options["loyalty"], **pick(options, "order", "dayfirst")) if "loyalty" in options else data


def refuse_idle_loyalty(options: Options, variables: Sequence[str]) -> None:
    if not matches("loyalty", variables):
        refuse_idle(options, ["loyalty"], "it adds the column loyalty, and the formula does not use that")


def data_for(model: FittedModel, options: Options, for_market: bool) -> Any:
    """New data for a saved model, whose columns have their old roles unless the options give others."""
    sample, variables = model.sample, list(model.design.variables.columns())
    if sample.roles["alt"] is None:
        refuse_idle(options, [*COLUMN_ROLES, *FOR_CHOICE_DATA], "a regression's columns keep the roles of its fit")
        return table_of(options, Reading(variables, keep_padding=True))
    refuse_idle_loyalty(options, variables)
    refuse_idle(options, ["no_outside"], "a saved model keeps what its fit was told")
    outside = model.design.variables.outside
    if outside is None:
        refuse_idle(options, ["outside", "market_size"], "the model was fitted without an outside option")
    else:
        options = {"outside": outside} | options
    if "order" in options and "loyalty" in sample.history:
        options = {"loyalty": sample.history["loyalty"]["smoothing"]} | options
    if "loyalty" not in options:
        refuse_idle(options, ["order"], "it orders the cases for --loyalty")

    given = pick(options, *COLUMN_ROLES)
    fitted = {role: sample.roles[role] for role in COLUMN_ROLES if sample.roles[role] is not None}
    table = table_of(options, _reading(fitted | given, variables))
    roles = _roles_found(model, table, given)
    # A file of plans may leave these empty, so they are read only where they count.
    makes_history = "loyalty" in options or any(
        matches(name, variables) and not matches(name, table) for name in sample.history
    )
    if not makes_history and not (for_market and model.layout.by_person):
        roles.pop("choice", None)
    if not for_market:
        roles.pop("count", None)
    data = _with_roles(table, roles | given, {"label_case": sample.roles["label_case"]} | options)
    data.market_size = options.get("market_size")
    if "loyalty" in options and outside is not None:
        data = data.with_outside_option(outside)
    return model.accept(_with_loyalty(data, options))


def _roles_found(model: FittedModel, table: pd.DataFrame, given: Options) -> Options:
    """The roles of the fit that a table has columns for, in long layout or in wide."""
    sample = model.sample
    roles = model.roles_in(table, COLUMN_ROLES[1:])
    has_ids = all(matches(name, table.columns) for name in sample.roles["case"])
    if "alt" in roles | given or not sample.is_labelled:
        return roles | {"case": sample.roles["case"]}
    for role in ("choice", "available", "count"):
        if sample.roles[role] is not None and has_family(list(table.columns), sample.roles[role]):
            roles[role] = sample.roles[role]
    products = [label for label in sample.alternatives if label != model.design.variables.outside]
    roles["alternatives"] = sample.choice_codes or products
    return roles | ({"case": sample.roles["case"]} if has_ids else {})
