"""Cutting cases into blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.cases import Cases

_SIMILAR = 1.4
"""Units share a block if their numbers of columns, and of slots, are within about this factor."""


@dataclass(frozen=True)
class Layout:
    """What a kernel needs of its blocks."""

    by_person: bool = False
    """Keep each panel member's cases together, padded to an equal number within a block."""
    simulated: bool = False
    """Give each unit a key for its draws."""
    named: bool = False
    """The kernel has parameters of its own for each alternative, so an unknown one is an error."""
    extra_width: int = 0
    """Numbers that the kernel holds for each slot of a case, beyond the variables."""
    numbers: int = 800_000
    """The size of a block. Smaller ones leave threads waiting for the interpreter; larger ones fall out of cache."""
    with_outcome: bool = True

    def for_prediction(self) -> Self:
        """One column for each case, whoever it belongs to and whatever was chosen."""
        return replace(self, by_person=False, simulated=False, with_outcome=False)

    def size_of(self, tasks: int, width: int, per_slot: int, per_case: int) -> int:
        """How many numbers a unit takes, with that many columns and slots."""
        return tasks * (width * (per_slot + self.extra_width + 3) + per_case)


class Cut(NamedTuple):
    """The columns of one block."""

    cases: Array
    is_aligned: bool = False
    """Whether each alternative gets a slot of its own."""
    stages: Array | None = None
    """Which stage of its case each column is; None for the first."""
    is_real: Array | None = None
    """False for padding."""
    tasks: int = 1


def cuts(data: Cases, layout: Layout, per_slot: int, per_case: int) -> Iterator[Cut]:
    """Blocks of about the wanted size, in which padding at most doubles the size.

    `per_slot` and `per_case` are how many numbers the variables take.
    """
    width = len(data.alternatives)
    is_aligned = is_dense(int(data.set_sizes.sum()), data.nobs, width)
    members = data.members if layout.by_person else None
    stage_counts = data.outcome.stage_counts if layout.with_outcome and data.outcome is not None else None
    if is_aligned and members is None and stage_counts is None:
        for cases in _even_pieces(np.arange(data.nobs), layout.size_of(1, width, per_slot, per_case), layout.numbers):
            yield Cut(cases, is_aligned=True)
        return

    # List the columns, one for each stage of each case, with each unit's next to each other.
    unit_of_case = np.arange(data.nobs) if members is None else members.codes
    cases, stages = np.argsort(unit_of_case, kind="stable"), None
    if stage_counts is not None:
        counts = stage_counts[cases]
        stages = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        cases = np.repeat(cases, counts)
    tasks = np.bincount(unit_of_case[cases])
    starts = np.cumsum(tasks) - tasks
    widths = np.full(len(tasks), width) if is_aligned else np.maximum.reduceat(data.set_sizes[cases], starts)

    for alike in _similar_units(widths, tasks):
        numbers_each = layout.size_of(int(tasks[alike].max()), int(widths[alike].max()), per_slot, per_case)
        for units in _even_pieces(alike, numbers_each, layout.numbers):
            # A unit with fewer columns than the others repeats its last one.
            steps, last = np.arange(tasks[units].max()), tasks[units, None] - 1
            columns = (starts[units, None] + np.minimum(steps, last)).ravel()
            is_real = (steps <= last).ravel()
            yield Cut(
                cases[columns],
                is_aligned,
                stages=None if stages is None else stages[columns],
                is_real=None if is_real.all() else is_real,
                tasks=len(steps),
            )


def block_shapes(census: pd.DataFrame, layout: Layout, per_slot: int, per_case: int) -> tuple[Array, Array]:
    """The units and the tasks of each block that `cuts` would make, from how many units have each shape.

    The `census` has the columns shape, tasks, width and units.
    """
    units, tasks = [], []
    for _, alike in census.sort_values("tasks").groupby("shape"):
        count = int(alike["units"].sum())
        numbers_each = layout.size_of(int(alike["tasks"].max()), int(alike["width"].max()), per_slot, per_case)
        pieces = _piece_count(count, numbers_each, layout.numbers)
        sizes = count // pieces + (np.arange(pieces) < count % pieces)  # As `array_split` has them.
        units.append(sizes)
        tasks.append(alike["tasks"].to_numpy()[np.searchsorted(alike["units"].cumsum(), np.cumsum(sizes))])
    return np.concatenate(units), np.concatenate(tasks)


def is_dense(cells: int, cases: int, alternatives: int) -> bool:
    """Whether a slot for every alternative would at most double the cells."""
    return 2 * cells >= alternatives * cases


def shape_classes(widths: Array, tasks: Array) -> Array:
    """A number for each unit, which those that may share a block have in common."""
    return np.floor(np.log(widths) / np.log(_SIMILAR)) * 1000 + np.floor(np.log(tasks) / np.log(_SIMILAR))


def _similar_units(widths: Array, tasks: Array) -> Iterator[Array]:
    shapes = shape_classes(widths, tasks)
    for shape in np.unique(shapes):
        alike = np.flatnonzero(shapes == shape)
        yield alike[np.argsort(tasks[alike], kind="stable")]


def _piece_count(items: int, numbers_each: int, budget: int) -> int:
    count = -(-items * numbers_each // budget)
    return min(items, 4 if count == 3 else count)  # Three would leave one of two or four cores idle.


def _even_pieces(items: Array, numbers_each: int, budget: int) -> list[Array]:
    pieces = _piece_count(len(items), numbers_each, budget)
    return np.array_split(items, pieces) if pieces > 1 else [items]
