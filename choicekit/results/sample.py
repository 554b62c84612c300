"""What a model remembers of its data, with no respondent in it."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from choicekit.aliases import Label
from choicekit.data.cases import Cases
from choicekit.data.clusters import default_groups
from choicekit.data.roles import Origin, Roles
from choicekit.data.source import Source
from choicekit.design.design import Design
from choicekit.design.support import Support, observe, outside_has_attributes, undeclared_outside


@dataclass(frozen=True)
class Sample:
    """The estimation data in outline."""

    cases: int
    members: int | None
    dropped: int
    weightless: int
    """The cases that were left out for having no weight or no units sold."""
    alternatives: list[Label]
    """In the data's order."""
    roles: Roles
    origin: Origin
    default_groups: list[Label]
    """The columns whose values mark cases that are not independent."""

    @classmethod
    def of(cls, used: Source, dropped: int, weightless: int) -> Self:
        members = None if used.roles.panel is None else used.parts.sum(_member_count)
        groups = list(default_groups(used))
        return cls(used.nobs, members, dropped, weightless, used.alternatives, used.roles, used.origin, groups)


def _member_count(part: Cases) -> int:
    return 0 if part.members is None else len(part.members.labels)


@dataclass(frozen=True)
class Observed:
    """What the columns were like. It takes a pass over the data, so it is made only when it is needed."""

    support: Support | None
    """None for a format 1 file, which did not record it."""
    undeclared_outside: Label = None
    """An alternative that the data show to be "bought nothing" though they do not declare it."""
    outside_has_attributes: bool = False
    """Whether the ignored cells of the outside option looked like a product's."""

    @classmethod
    def of(cls, used: Source, design: Design) -> Self:
        support = observe(design, used)
        return cls(
            support,
            used.parts.first(partial(undeclared_outside, design=design)),
            used.parts.first(partial(outside_has_attributes, design=design, support=support)),
        )
