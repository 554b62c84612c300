"""Matching the names that users type to the columns and labels that the data have."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from choicekit.aliases import Label
from choicekit.errors import ChoiceKitError, listing, unknown

PRIVATE = "choicekit "
"""How the names of the columns that users never see begin."""


def is_private(column: Label) -> bool:
    return isinstance(column, str) and column.startswith(PRIVATE)


def fold(name: Label) -> str:
    """A name without its letter case, padding or Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", text(name)).casefold().split())


def text(label: Label) -> str:
    """A label as it is matched and printed, so that 1, 1.0 and "1" name the same thing."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def matches(name: Label, known: Iterable[Label]) -> list[Label]:
    """Those that equal the name, else those that differ from it only by case or padding."""
    known, wanted = list(known), text(name)
    exact = [candidate for candidate in known if text(candidate) == wanted]
    return exact or [candidate for candidate in known if fold(candidate) == fold(name)]


def check_name(name: Label, need: str) -> None:
    """Refuse a column of values, a list or the like where one name is needed."""
    if not isinstance(name, Hashable) or type(name).__module__.startswith("choicekit"):
        raise ChoiceKitError(f"{need}, and not a {type(name).__name__}.")


def as_list(names: Label) -> list[Label]:
    """No name, one name or several, as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple) else [names]


def find(name: Label, known: Sequence[Label], kind: str = "column") -> Label:
    """The one column or label that a name means."""
    check_name(name, f"Give one {kind.removesuffix(' called')} by its name")
    found = matches(name, known)
    if not found:
        raise unknown(kind, name, (each for each in known if not is_private(each)))
    if len(found) > 1:
        raise ChoiceKitError(f"'{name}' matches more than one {kind}: {listing(found)}. Rename or remove all but one.")
    return found[0]


def find_column(frame: pd.DataFrame, name: Label) -> Label:
    check_name(name, "A column is given by its name")
    columns = frame.columns.tolist()
    if name not in columns and name in frame.index.names:
        raise ChoiceKitError(f"'{name}' is in the frame's index, not among its columns. Call reset_index() first.")
    return find(name, columns)


def positions(labels: Sequence[Label], known: Sequence[Label], loose: bool = False) -> list[int]:
    """Where each label stands among the known ones, or -1. `loose` forgives letter case and padding."""
    index = {text(label): position for position, label in enumerate(known)}
    found = [index.get(text(label), -1) for label in labels]
    if loose and -1 in found:
        folded = positions([fold(label) for label in labels], [fold(label) for label in known])
        return [exact if exact >= 0 else near for exact, near in zip(found, folded, strict=True)]
    return found


def new_name(name: str, taken: Sequence[Label]) -> str:
    """A name for an added column that matches none of the others."""
    return new_name(name + "_", taken) if matches(name, taken) else name


def find_each(names: Label, known: Sequence[Label], kind: str) -> list[Label]:
    """The distinct labels that one name, or several, mean."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    by_text = {text(label): label for label in known}
    found = (
        by_text[text(name)] if text(name) in by_text else find(name, known, kind)
        for name in (names if several else [names])
    )
    return list(dict.fromkeys(found))
