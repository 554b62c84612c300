"""Nests as users write them, and as a tree."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypedDict

from choicekit.aliases import Frame, Label
from choicekit.data.names import text
from choicekit.design.design import Design
from choicekit.errors import ChoiceKitError, brief
from choicekit.models.nested.columns import nest_columns, nests_from

Nests = Mapping[str, Label]
"""From each nest's name to its members: an alternative, a dict of nests, or a list of either."""
ROOT = ""


class NestSettings(TypedDict):
    nests: dict[str, list[Label]]
    columns: list[str]
    is_crossed: bool


def read_nests(nests: object, data: Frame) -> NestSettings:
    """From a dict, from a column that has one value for each product, or from a list of such columns."""
    if columns := nest_columns(nests, data):
        is_crossed = not isinstance(nests, str)
        found = nests_from(data, columns, is_crossed)
        return {"nests": found, "columns": columns, "is_crossed": is_crossed}
    if not isinstance(nests, Mapping) or not nests:
        raise ChoiceKitError(
            "nests is a dict from each nest's name to its members, such as {'ground': ['bus', 'train']}; the name of a "
            f"column that gives each product's nest; or a list of columns to cross. {brief(nests)} is none of those."
        )
    return {"nests": dict(nests), "columns": [], "is_crossed": False}


@dataclass(frozen=True)
class Branch:
    """A nest, or the root."""

    name: str
    leaves: tuple[Label, ...]
    branches: tuple[Self, ...]

    @classmethod
    def read(cls, contents: Label, name: str = ROOT) -> Self:
        is_list = isinstance(contents, Iterable) and not isinstance(contents, Mapping | str)
        items = list(contents) if is_list else [contents]
        inner = [pair for item in items if isinstance(item, Mapping) for pair in item.items()]
        leaves = [item for item in items if not isinstance(item, Mapping)]
        return cls(name, tuple(leaves), tuple(cls.read(members, text(key)) for key, members in inner))

    def written(self) -> dict[str, list[Label]]:
        """The nests inside it, as `read` takes them."""
        return {each.name: [*each.leaves, *([each.written()] if each.branches else [])] for each in self.branches}

    @property
    def nests(self) -> list[Self]:
        """Those inside it at any depth, each before its own."""
        return [each for branch in self.branches for each in (branch, *branch.nests)]

    @property
    def members(self) -> list[Label]:
        """The alternatives under it, at any depth."""
        return [label for each in (self, *self.nests) for label in each.leaves]

    @property
    def has_a_choice(self) -> bool:
        """With only one child there is no choice inside it, so its λ has no effect."""
        return len(self.leaves) + len(self.branches) > 1

    def spelt_as(self, design: Design) -> Self:
        leaves = tuple(design.labels[design.code_of(label)] for label in self.leaves)
        return replace(self, leaves=leaves, branches=tuple(each.spelt_as(design) for each in self.branches))

    def check(self) -> None:
        names = Counter(nest.name for nest in self.nests)
        for nest in self.nests:
            if not nest.leaves and not nest.branches:
                raise ChoiceKitError(f"Nest '{nest.name}' is empty. Give it members or remove it.")
            if not nest.name.strip():
                raise ChoiceKitError("A nest needs a name, such as {'ground': ['bus', 'train']}.")
            if names[nest.name] > 1:
                raise ChoiceKitError(f"Two nests are called '{nest.name}'. Give each its own name.")
            if len(set(nest.leaves)) < len(nest.leaves):
                raise ChoiceKitError(f"Nest '{nest.name}' lists an alternative twice. Give each once.")
        flat = {nest.name for nest in self.branches if not nest.branches}
        for label, homes in self.shared.items():
            if not flat.issuperset(homes):
                raise ChoiceKitError(
                    f"'{label}' is listed twice, in nest '{homes[0]}' and in '{homes[1]}'. Nests may overlap only if "
                    "they hold no other nest and are inside none."
                )

    @property
    def shared(self) -> dict[Label, list[str]]:
        """The alternatives that are in several nests, with those."""
        homes: dict[Label, list[str]] = {}
        for nest in self.nests:
            for label in nest.leaves:
                homes.setdefault(label, []).append(nest.name)
        return {label: names for label, names in homes.items() if len(names) > 1}
