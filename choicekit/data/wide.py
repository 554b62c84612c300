"""Wide tables, with one row for each case, to long ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicekit.data.names import as_list, check_name, find, fold, matches, new_name, positions, text
from choicekit.data.numbers import holds_numbers
from choicekit.errors import ChoiceKitError, listing

AVAILABILITY_NAMES = ("av", "avail", "available", "availability")
_SEPARATORS = "._ -:"

Family = dict[str, Any]
"""The columns of one variable, by the folded label of their alternative."""


class Long(NamedTuple):
    table: pd.DataFrame
    roles: dict[str, Any]
    remarks: tuple[str, ...]
    filled: dict[str, list[Any]]
    """For each variable, the alternatives that had no column for it."""


def lengthen(
    table: pd.DataFrame,
    choice: str | None,
    case: str | Sequence[str] | None,
    available: str | None,
    count: str | None,
    alternatives: Sequence[Any] | Mapping[Any, Any] | None,
    keep: Sequence[str | None],
) -> Long:
    """Stack the columns of each variable. `keep` names columns that are never split."""
    columns = list(table.columns)
    for role, name in {"choice": choice, "available": available, "count": count}.items():
        check_name(name, f"{role}= takes the name of a column, or the shared name of several")
    codes = alternatives if isinstance(alternatives, Mapping) else {}
    alternatives = _listed(alternatives)
    if table.columns.has_duplicates:
        raise ChoiceKitError(f"More than one column is called '{columns[table.columns.duplicated().argmax()]}'.")
    ids = [find(name, columns) for name in as_list(case)]
    named = find(choice, columns) if choice is not None and matches(choice, columns) else None
    if codes and named is not None:
        table[named] = _decoded(table[named], codes)
    whole = {*ids, named, *(find(name, columns) for name in keep if name is not None)}
    headers = [column for column in columns if column not in whole]
    chosen = [] if named is None else [label for label, seen in table[named].value_counts().items() if seen]
    labels, families = _find_families(headers, chosen if alternatives is None else alternatives, alternatives is None)
    # A choice written as "choice2" or "Option 2" goes with the columns price2, time2 and so on.
    numbered = [re.fullmatch(r"(\D+)(\d+)", text(label)) for label in chosen]
    if (
        not set(map(_key, chosen)) & set(labels)
        and all(numbered)
        and len({fold(each[1]) for each in numbered if each}) == 1
    ):
        numbers = {label: int(each[2]) for label, each in zip(chosen, numbered, strict=True) if each}
        table[named] = table[named].astype(object).map(numbers)
        return lengthen(table, choice, case, available, count, alternatives, keep)
    if len(labels) < 2 or not families:
        raise ChoiceKitError(
            "Found no columns such as price.A, price_A, A_price or price1 for the alternatives "
            f"{listing(alternatives or chosen) or 'in the data'} among {listing(headers, 12)}. If the table has one "
            "row per alternative, name that column with alt=. Otherwise rename the columns to one of those forms, "
            "with the labels as the choice column has them, or list the labels with alternatives=. If the choice "
            "column has codes, name them: alternatives={1: 'train', 2: 'car'} (--alternatives 1=train,2=car)."
        )
    # A lone match such as car_owner may be about the chooser, so it also stays under its own name.
    split = {column for family in families.values() for column in family.values() if len(family) > 1}
    rows = np.repeat(np.arange(len(table)), len(labels))
    long = table[[column for column in columns if column not in split]].iloc[rows].reset_index(drop=True)
    families = {name: family for name, family in families.items() if len(family) > 1 or not matches(name, columns)}
    if clashes := [name for name in families if matches(name, long.columns)]:
        raise ChoiceKitError(
            f"'{clashes[0]}' is both a column and the shared name of {listing(families[clashes[0]].values())}. "
            "Rename one of them."
        )
    if not ids:
        ids = [new_name("case", [*long.columns, *families])]
        long.insert(0, ids[0], rows + 1)
    alt = new_name("alt", [*long.columns, *families])
    long.insert(len(ids), alt, pd.Index(list(labels.values())).take(np.tile(np.arange(len(labels)), len(table))))
    if named is not None and table[named].dtype == "category":
        order = [label for label in table[named].cat.categories if label in labels.values()]
        long[alt] = pd.Categorical(long[alt], [*order, *(label for label in labels.values() if label not in order)])
    available = available or next((name for name in families if fold(name) in AVAILABILITY_NAMES), None)
    remarks = [f"Availability is read from the '{available}' columns."] if available else []
    filled = {}
    for name, family in families.items():
        is_availability = available is not None and fold(name) == fold(available)
        long[name] = _stack(table, family, labels, 1 if is_availability else 0)
        if len(family) < len(labels) and not is_availability:
            filled[name] = [label for key, label in labels.items() if key not in family]
            remarks.append(f"'{name}' has no column for {listing(filled[name])}, so it adds nothing to their utility.")
    roles = {"case": ids, "alt": alt, "choice": choice, "available": available, "count": count}
    return Long(long, roles, tuple(remarks), filled)


def _listed(alternatives: Any) -> list[Any] | None:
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


def _decoded(choices: pd.Series, labels: Mapping[Any, Any]) -> pd.Series:
    """The choice column with labels for its codes. Any other code stays, and so leaves its case without a choice."""
    codes, written = choices.factorize()
    places = positions(written.tolist(), list(labels), loose=True)
    names = list(labels.values())
    decoded = [text(code) if place < 0 else names[place] for code, place in zip(written, places, strict=True)]
    return pd.Series(np.array([*decoded, None], object)[codes], choices.index).infer_objects()


def names_in_headers(headers: Sequence[Any], labels: Sequence[Any]) -> bool:
    """Whether any header has one of these labels at either end."""
    return not set(map(_key, labels)).isdisjoint(_key(label) for header in headers for _, label in _cuts(header))


def has_family(headers: Sequence[Any], name: Any) -> bool:
    """Whether any header is this variable's for some alternative."""
    return any(fold(variable) == fold(name) for header in headers for variable, _ in _cuts(header))


def _cuts(header: Any) -> list[tuple[str, str]]:
    return [cut for style in (_label_last, _label_first) for cut in style(text(header).strip())]


def _stack(table: pd.DataFrame, family: Family, labels: dict[str, Any], absent: int) -> Any:
    numeric = all(holds_numbers(table[column]) for column in family.values())
    filler = pd.Series(np.full(len(table), absent if numeric or absent else "(none)"))
    pieces = [table[family[key]] if key in family else filler for key in labels]
    if numeric:
        pieces = [piece.astype(float) if piece.dtype.kind == "b" else piece for piece in pieces]
    order = np.arange(len(table) * len(labels)).reshape(len(labels), -1).T.ravel()
    return pd.concat(pieces, ignore_index=True).array.take(order)


def _label_last(header: str) -> Iterator[tuple[str, str]]:
    """The ways to cut a header into (variable, label), with the longest label first."""
    for cut, character in enumerate(header[1:-1], 1):
        if character in _SEPARATORS:
            yield header[:cut].rstrip(_SEPARATORS), header[cut + 1 :].strip()
    # Without a separator: all the trailing digits, so that price10 is never price1 with 0; or camel case.
    if glued := re.fullmatch(r"(.*[^\W\d_])(\d+)|(.*[a-z])([A-Z][a-z]*)", header):
        yield glued[1] or glued[3], glued[2] or glued[4]


def _label_first(header: str) -> Iterator[tuple[str, str]]:
    for cut in reversed(range(1, len(header) - 1)):
        if header[cut] in _SEPARATORS:
            yield header[cut + 1 :].lstrip(_SEPARATORS), header[:cut].strip()


def _key(label: Any) -> str:
    folded = fold(label)
    return str(int(folded)) if folded.isdecimal() else re.sub(f"[{re.escape(_SEPARATORS)}]+", " ", folded)


def _find_families(
    headers: list[Any], known: Sequence[Any], discover: bool
) -> tuple[dict[str, Any], dict[str, Family]]:
    """The alternatives by folded label, and the columns of each variable."""
    labels: dict[str, Any] = {} if len(known) else _guess_labels(headers)
    for label in known:
        labels.setdefault(_key(label), label)
    found: dict[str, tuple[str, Family]] = {}
    left = []
    for header in headers:
        cuts = _cuts(header)
        if cut := next((cut for cut in cuts if _key(cut[1]) in labels), None):
            _enter(found, header, *cut)
        else:
            left.append((header, cuts))
    if not discover:
        return labels, dict(found.values())
    # An alternative that nobody chose is not in the choice column, but its columns must not be lost.
    shared = {name for name, (_, family) in found.items() if len(family) > 1} or set(found)
    unchosen = defaultdict(list)
    for header, cuts in left:
        if cut := next((cut for cut in cuts if fold(cut[0]) in shared), None):
            unchosen[_key(cut[1])].append((header, cut))
    numbered = not any(isinstance(label, str) for label in labels.values())
    for key, columns in unchosen.items():
        # With several variables, a full set of columns is convincing. With one, price_paid looks just like a brand.
        if len(shared) == 1 and not (key.isdecimal() or len(key) == 1):
            raise ChoiceKitError(
                f"Column '{columns[0][0]}' could describe an alternative '{columns[0][1][1]}' that was never chosen, "
                "or be something else. List the alternatives with alternatives=."
            )
        if len(columns) > min(len(shared) - 1, 1) and 2 * len(columns) > len(shared):
            labels[key] = int(key) if numbered and key.isdecimal() else columns[0][1][1]
            for header, cut in columns:
                _enter(found, header, *cut)
    # A chosen label without any column is a typing error or "bought nothing": its case is left without a choice.
    described = sorted({key for _, family in found.values() for key in family})
    return {key: labels[key] for key in described}, dict(found.values())


def _enter(found: dict[str, tuple[str, Family]], header: Any, variable: str, label: str) -> None:
    family = found.setdefault(fold(variable), (variable, {}))[1]
    if _key(label) in family:
        raise ChoiceKitError(f"Columns '{family[_key(label)]}' and '{header}' mean the same thing. Remove one.")
    family[_key(label)] = header


def _guess_labels(headers: list[Any]) -> dict[str, Any]:
    """With no choice column to go by, take the labels from the headers, if only one side of them can be."""

    def shared(style: Callable[[str], Iterator[tuple[str, str]]]) -> dict[str, Any]:
        by_variable = defaultdict(list)
        for header in headers:
            for variable, label in list(style(text(header).strip()))[:1]:
                by_variable[fold(variable)].append(int(label) if label.isdecimal() else label)
        return {_key(label): label for label in max(by_variable.values(), key=len, default=[])}

    last, first = shared(_label_last), shared(_label_first)
    dotted = any("." in text(header) for header in headers)
    if len(last) > 1 and len(first) > 1 and not dotted and not any(map(str.isdecimal, [*last, *first])):
        raise ChoiceKitError(
            f"The alternatives could be {listing(last.values())} or {listing(first.values())}. "
            "List them with alternatives=."
        )
    return first if len(last) < 2 or (len(first) > 1 and all(map(str.isdecimal, first))) else last
