"""Finding which columns of a wide table are one variable's, and whose each is."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from choicekit.aliases import Label
from choicekit.data.names import fold, text
from choicekit.errors import ChoiceKitError, listing

_SEPARATORS = "._ -:"

Family = dict[str, Label]
"""The columns of one variable, by the `label_key` of their alternative."""


def names_in_headers(headers: Sequence[Label], labels: Sequence[Label]) -> bool:
    """Whether any header has one of these labels at either end."""
    return not set(map(label_key, labels)).isdisjoint(
        label_key(label) for header in headers for _, label in _cuts(header)
    )


def has_family(headers: Sequence[Label], name: Label) -> bool:
    """Whether any header is this variable's for some alternative."""
    return any(fold(variable) == fold(name) for header in headers for variable, _ in _cuts(header))


def labels_of_family(headers: Sequence[Label], name: Label) -> list[Label]:
    """The alternatives for which a variable has a column."""
    cuts = [label for header in headers for variable, label in _cuts(header) if fold(variable) == fold(name)]
    return [int(label) if label.isdecimal() else label for label in dict.fromkeys(cuts)]


def _cuts(header: Label) -> list[tuple[str, str]]:
    return [cut for style in (_label_last, _label_first) for cut in style(text(header).strip())]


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


def label_key(label: Label) -> str:
    folded = fold(label)
    return str(int(folded)) if folded.isdecimal() else re.sub(f"[{re.escape(_SEPARATORS)}]+", " ", folded)


def find_families(
    headers: list[Label], known: Sequence[Label], discover: bool
) -> tuple[dict[str, Label], dict[str, Family]]:
    """The alternatives by folded label, and the columns of each variable."""
    labels: dict[str, Label] = {} if len(known) else _guess_labels(headers)
    for label in known:
        labels.setdefault(label_key(label), label)
    found: dict[str, tuple[str, Family]] = {}
    left = []
    for header in headers:
        cuts = _cuts(header)
        if cut := next((cut for cut in cuts if label_key(cut[1]) in labels), None):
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
            unchosen[label_key(cut[1])].append((header, cut))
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


def _enter(found: dict[str, tuple[str, Family]], header: Label, variable: str, label: str) -> None:
    family = found.setdefault(fold(variable), (variable, {}))[1]
    if label_key(label) in family:
        raise ChoiceKitError(f"Columns '{family[label_key(label)]}' and '{header}' mean the same thing. Remove one.")
    family[label_key(label)] = header


def _guess_labels(headers: list[Label]) -> dict[str, Label]:
    """With no choice column to go by, take the labels from the headers, if only one side of them can be."""

    def shared(style: Callable[[str], Iterator[tuple[str, str]]]) -> dict[str, Label]:
        by_variable = defaultdict(list)
        for header in headers:
            for variable, label in list(style(text(header).strip()))[:1]:
                by_variable[fold(variable)].append(int(label) if label.isdecimal() else label)
        return {label_key(label): label for label in max(by_variable.values(), key=len, default=[])}

    last, first = shared(_label_last), shared(_label_first)
    dotted = any("." in text(header) for header in headers)
    if len(last) > 1 and len(first) > 1 and not dotted and not any(map(str.isdecimal, [*last, *first])):
        raise ChoiceKitError(
            f"The alternatives could be {listing(last.values())} or {listing(first.values())}. "
            "List them with alternatives=."
        )
    return first if len(last) < 2 or (len(first) > 1 and all(map(str.isdecimal, first))) else last
