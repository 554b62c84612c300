"""Data that a model can be built on: local, or in partitions."""

from collections.abc import Callable
from typing import Protocol, Self, TypeGuard

import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.data.cases import Cases
from choicekit.data.parts import Parts
from choicekit.data.roles import Origin, Roles


class Source(Protocol):
    """Whatever needs the rows goes through `parts`, and so runs where they are."""

    roles: Roles
    origin: Origin
    nobs: int
    is_local: bool

    @property
    def table(self) -> Frame:
        """For its columns and their types."""

    @property
    def alternatives(self) -> list[Label]: ...

    @property
    def parts(self) -> Parts[Cases]: ...

    def local(self, purpose: str) -> Cases:
        """These data, for work that cannot run on partitions."""

    def without(self, find: Callable[[Cases], Array | None]) -> Self:
        """Less the cases that `find` masks in each part."""

    def mapped(self, function: Callable[[Cases], Cases]) -> Self:
        """With each part changed. Only the `parts` are sure to have any new rows, columns or roles."""

    def by_row(self, functions: Parts[Callable[[Cases], pd.Series | pd.DataFrame]]) -> Frame:
        """A result for every row, in the table's own order, from a function for each part."""

    def with_roles(self, roles: Roles) -> Self: ...


def is_source(data: object) -> TypeGuard[Source]:
    """Whether a user has given data with roles, and not a plain frame."""
    return isinstance(getattr(data, "roles", None), Roles)


def require_choices(data: Source) -> None:
    data.parts.collect(lambda part: part.require_choices())
