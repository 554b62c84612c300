"""The arrays that kernels work on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array

ABSENT = -1e30
"""The utility of an empty slot. It is finite so that a probability of zero times it is zero, not NaN."""


@dataclass(frozen=True)
class Block:
    """A few hundred cases, laid out (variable, slot, case) so that they stay in cache and sums run along rows.

    A slot holds one alternative of a case. Where choice sets are alike, each alternative has its own slot and
    `alts` has one column. Where they are sparse, slots are filled from the top and `alts` has a column for each
    case, so that memory follows the rows. Alternative 0 is the base.
    """

    generic: Array
    """(variable, slot, case)"""
    chooser: Array
    """(variable, case), with the constants as a row of ones"""
    specific: Array
    """(variable, slot, case)"""
    personal: Array
    """(variable, case): what shifts a person's tastes or class"""
    alts: Array
    """(slot, 1) or (slot, case)"""
    offset: Array | None
    """(slot, case), added to utility: `ABSENT` in empty slots"""
    outcome: Any
    """(slot, case): each slot's share of what was chosen; None in data without choices"""
    mass: Array
    """(case,): the sampling weight times the units sold; 0 in padding"""
    cases: Array
    """(case,): positions among the data's cases; padding repeats a real one"""
    rows: Array
    """(slot, case): where each cell's result goes; -1 in empty slots and padding"""
    tasks: int = 1
    """How many cases in a row belong to one person, for kernels whose unit is the person"""
    members: Array | None = None
    """(unit,): panel member codes"""
    keys: Array | None = None
    """(unit,): hashes of ids, which seed each unit's draws"""

    @property
    def units(self) -> Array:
        """A case of each independent unit."""
        return self.cases[:: self.tasks]

    @property
    def present(self) -> Array:
        return np.ones(self.rows.shape, bool) if self.offset is None else self.offset > ABSENT / 2

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 0) for value in vars(self).values())

    def shifted(self, offset: Array) -> Self:
        """With more added to the utilities."""
        offset = np.broadcast_to(offset, self.rows.shape)
        return replace(self, offset=offset if self.offset is None else self.offset + offset)

    def of_units(self, wanted: Array) -> Self:
        """Only the units that a mask keeps."""
        if wanted.all():
            return self
        cases = np.repeat(wanted, self.tasks)
        by_case = ["generic", "chooser", "specific", "personal", "offset", "outcome", "mass", "cases", "rows"]
        masks = dict.fromkeys(by_case, cases) | {"members": wanted, "keys": wanted}
        if self.alts.shape[1] > 1:
            masks["alts"] = cases
        arrays = {name: getattr(self, name) for name in masks}
        kept: dict[str, Any] = {
            name: values.compress(masks[name], axis=-1) for name, values in arrays.items() if values is not None
        }
        return replace(self, **kept)

    def select(self, wanted: Array) -> Self:
        """Only the alternatives that a mask over their codes keeps."""
        keep = wanted[self.alts]
        if keep.shape[1] == 1:
            slots = np.flatnonzero(keep)
            return self._slots(lambda values: values.take(slots, axis=-2))
        keep &= self.present
        order = np.argsort(~keep, axis=0, kind="stable")[: keep.sum(axis=0).max()]
        return self.shifted(np.where(keep, 0, ABSENT))._slots(
            lambda values: values[..., order, np.arange(keep.shape[1])],
            outcome=None if self.outcome is None else self.outcome * keep,
            rows=np.where(keep, self.rows, -1),
        )

    def _slots(self, take: Any, **sources: Array | None) -> Self:
        names = ("generic", "specific", "alts", "offset", "outcome", "rows")
        arrays: dict[str, Any] = {name: getattr(self, name) for name in names} | sources
        taken: dict[str, Any] = {name: None if values is None else take(values) for name, values in arrays.items()}
        return replace(self, **taken)
