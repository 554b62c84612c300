"""Wide tables, with one row for each case, to long ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.headers import Family, find_families, label_key, labels_of_family
from choicekit.data.names import as_list, check_name, find, fold, matches, new_name, positions, text
from choicekit.data.numbers import holds_numbers
from choicekit.data.roles import Origin
from choicekit.errors import ChoiceKitError, listing

AVAILABILITY_NAMES = ("av", "avail", "available", "availability")


class Long(NamedTuple):
    table: pd.DataFrame
    case: list[Label]
    alt: str
    available: str | None
    origin: Origin


def lengthen(
    table: pd.DataFrame,
    choice: str | None,
    case: str | Sequence[str] | None,
    available: str | None,
    count: str | None,
    alternatives: Sequence[Label] | Mapping[Label, Label] | None,
    keep: Sequence[str | None],
) -> Long:
    """Stack the columns of each variable. `keep` names columns that are never split."""
    for role, name in {"choice": choice, "available": available, "count": count}.items():
        check_name(name, f"{role}= takes the name of a column, or the shared name of several")
    columns = list(table.columns)
    if table.columns.has_duplicates:
        raise ChoiceKitError(f"More than one column is called '{columns[table.columns.duplicated().argmax()]}'.")
    ids = [find(name, columns) for name in as_list(case)]
    # The choice is either one column, or the shared name of a 0/1 column for each alternative.
    choice_column = find(choice, columns) if choice is not None and matches(choice, columns) else None
    listed = _listed(alternatives)
    if not listed and choice_column is None and (choice or count) is not None:
        listed = labels_of_family(columns, choice or count) or listed
    codes = alternatives if isinstance(alternatives, Mapping) else {}
    if codes and choice_column is not None:
        table[choice_column] = _decoded(table[choice_column], codes)
    whole = {*ids, choice_column, *(find(name, columns) for name in keep if name is not None)}
    labels, families = _labels_and_families(
        table, [name for name in columns if name not in whole], choice_column, listed
    )

    long, families = _shared_columns(table, families, len(labels))
    if not ids:
        ids = [new_name("case", [*long.columns, *families])]
        long.insert(0, ids[0], np.repeat(np.arange(len(table)) + 1, len(labels)))
    alt = new_name("alt", [*long.columns, *families])
    choices = None if choice_column is None else table[choice_column]
    long.insert(len(ids), alt, _alternative_column(list(labels.values()), len(table), choices))

    available = available or next((name for name in families if fold(name) in AVAILABILITY_NAMES), None)
    remarks = [f"Availability is read from the '{available}' columns."] if available else []
    filled = {}
    for name, family in families.items():
        is_availability = available is not None and fold(name) == fold(available)
        long[name] = _stack(table, family, labels, absent=1 if is_availability else 0)
        if len(family) < len(labels) and not is_availability:
            filled[name] = [label for key, label in labels.items() if key not in family]
            remarks.append(f"'{name}' has no column for {listing(filled[name])}, so it adds nothing to their utility.")
    choice_codes = {text(code): label for code, label in codes.items()}
    origin = Origin(None, tuple(remarks), filled, choice_codes, case_ids_are_positions=case is None)
    return Long(long, ids, alt, available, origin)


def _labels_and_families(
    table: pd.DataFrame, headers: list[Label], choice: Label, listed: list[Label] | None
) -> tuple[dict[str, Label], dict[str, Family]]:
    chosen = [] if choice is None else [label for label, times in table[choice].value_counts().items() if times]
    labels, families = find_families(headers, chosen if listed is None else listed, discover=listed is None)
    numbers = _option_numbers(chosen)
    if numbers and set(map(label_key, chosen)).isdisjoint(labels):
        table[choice] = table[choice].astype(object).map(numbers)
        return _labels_and_families(table, headers, choice, listed)
    if len(labels) < 2 or not families:
        raise ChoiceKitError(
            "Found no columns such as price.A, price_A, A_price or price1 for the alternatives "
            f"{listing(listed or chosen) or 'in the data'} among {listing(headers, 12)}. If the table has one "
            "row per alternative, name that column with alt=. Otherwise rename the columns to one of those forms, "
            "with the labels as the choice column has them, or list the labels with alternatives=. If the choice "
            "column has codes, name them: alternatives={1: 'train', 2: 'car'} (--alternatives 1=train,2=car)."
        )
    return labels, families


def _option_numbers(chosen: list[Label]) -> dict[Label, int]:
    """A choice written as "choice2" or "Option 2" goes with the columns price2, time2 and so on."""
    found = {label: match for label in chosen if (match := re.fullmatch(r"(\D+)(\d+)", text(label)))}
    is_one_word = len({fold(match[1]) for match in found.values()}) == 1
    return {label: int(match[2]) for label, match in found.items()} if len(found) == len(chosen) and is_one_word else {}


def _shared_columns(
    table: pd.DataFrame, families: dict[str, Family], size: int
) -> tuple[pd.DataFrame, dict[str, Family]]:
    """The columns that are repeated on each row of a case, and the families that are to be stacked beside them."""
    # A lone match such as car_owner may be about the chooser, so it also stays under its own name.
    split = {column for family in families.values() for column in family.values() if len(family) > 1}
    shared = table[[column for column in table.columns if column not in split]]
    families = {
        name: family for name, family in families.items() if len(family) > 1 or not matches(name, table.columns)
    }
    for name, family in families.items():
        if matches(name, shared.columns):
            raise ChoiceKitError(
                f"'{name}' is both a column and the shared name of {listing(family.values())}. Rename one of them."
            )
    return shared.iloc[np.repeat(np.arange(len(table)), size)].reset_index(drop=True), families


def _alternative_column(labels: list[Label], cases: int, choices: pd.Series | None) -> pd.Index | pd.Categorical:
    """A categorical choice column passes on its order."""
    column = pd.Index(labels).take(np.tile(np.arange(len(labels)), cases))
    if choices is None or choices.dtype != "category":
        return column
    order = [label for label in choices.cat.categories if label in labels]
    return pd.Categorical(column, [*order, *(label for label in labels if label not in order)])


def _listed(alternatives: object) -> list[Label] | None:
    if alternatives is None:
        return None
    if isinstance(alternatives, str):
        return alternatives.split(",")
    if not isinstance(alternatives, Iterable):
        raise ChoiceKitError("alternatives is a list of labels, or a dict from the choice column's codes to labels.")
    labels = list(alternatives.values() if isinstance(alternatives, Mapping) else alternatives)
    for label in labels:
        check_name(label, "An alternative is given by its label")
    return list(dict.fromkeys(labels))


def _decoded(choices: pd.Series, labels: Mapping[Label, Label]) -> pd.Series:
    """The choice column with labels for its codes. Label other code stays, and so leaves its case without a choice."""
    codes, written = choices.factorize()
    places = positions(written.tolist(), list(labels), loose=True)
    names = list(labels.values())
    decoded = [text(code) if place < 0 else names[place] for code, place in zip(written, places, strict=True)]
    return pd.Series(np.array([*decoded, None], object)[codes], choices.index).infer_objects()


def _stack(table: pd.DataFrame, family: Family, labels: dict[str, Label], absent: int) -> Array:
    numeric = all(holds_numbers(table[column]) for column in family.values())
    filler = pd.Series(np.full(len(table), absent if numeric or absent else "(none)"))
    pieces = [table[family[key]] if key in family else filler for key in labels]
    if numeric:
        pieces = [piece.astype(float) if piece.dtype.kind == "b" else piece for piece in pieces]
    order = np.arange(len(table) * len(labels)).reshape(len(labels), -1).T.ravel()
    return pd.concat(pieces, ignore_index=True).array.take(order)
