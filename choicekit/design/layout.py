"""Cutting cases into blocks, and choosing a slot for each of their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.observations import Observations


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


class Cut(NamedTuple):
    """The cases of one block. `real` is false for padding."""

    cases: Array
    real: Array | None
    tasks: int
    aligned: bool


class Placement(NamedTuple):
    """Where a block's values come from. `sources` are table rows, valid even where `present` is false."""

    sources: Array | None
    case_sources: Array | slice
    alts: Array
    present: Array | None
    rows: Array
    outcome: Array | None


def cuts(data: Cases, layout: Layout, per_slot: int, per_case: int) -> Iterator[Cut]:
    """Blocks of about the wanted size, in which padding at most doubles the size."""
    width = len(data.alternatives)
    sizes = data.sets.sizes if isinstance(data, ChoiceData) else None
    aligned = sizes is None or 2 * sizes.sum() >= width * data.nobs
    per_slot += layout.extra_width + 3
    by_person = layout.by_person and data.members is not None
    if aligned and not by_person:
        for cases in _even_pieces(np.arange(data.nobs), width * per_slot + per_case, layout.numbers):
            yield Cut(cases, None, 1, aligned)
        return
    person = data.members.codes if by_person and data.members is not None else np.arange(data.nobs)
    order, tasks = np.argsort(person, kind="stable"), np.bincount(person)
    starts = np.cumsum(tasks) - tasks
    widths = np.full(len(tasks), width) if aligned or sizes is None else np.maximum.reduceat(sizes[order], starts)
    # People of similar shape share blocks.
    shape = np.floor(np.log(widths) / np.log(1.4)) * 1000 + np.floor(np.log(tasks) / np.log(1.4))
    for kind in np.unique(shape):
        alike = np.flatnonzero(shape == kind)
        alike = alike[np.argsort(tasks[alike], kind="stable")]
        numbers_each = int(tasks[alike].max()) * (int(widths[alike].max()) * per_slot + per_case)
        for people in _even_pieces(alike, numbers_each, layout.numbers):
            steps, last = np.arange(tasks[people].max()), tasks[people, None] - 1
            real = (steps <= last).ravel()
            cases = order[starts[people, None] + np.minimum(steps, last)].ravel()
            yield Cut(cases, None if real.all() else real, len(steps), aligned)


def _even_pieces(items: Array, numbers_each: int, budget: int) -> list[Array]:
    pieces = min(len(items), -(-len(items) * numbers_each // budget))
    return np.array_split(items, pieces) if pieces > 1 else [items]


def place(data: Cases, cut: Cut, codes: Array) -> Placement:
    """Find the rows of a block. `codes` gives the design's code for each of the data's alternatives."""
    order = np.argsort(codes, kind="stable")
    if isinstance(data, Observations):
        span = slice(cut.cases[0], cut.cases[-1] + 1)
        chosen = None if data.choice is None else (data.outcome_codes[span] == order[:, None]).astype(float)
        cells = np.add(
            cut.cases * len(codes),
            order[:, None],
            dtype=np.min_scalar_type(-data.nobs * len(codes) - 1),
            casting="unsafe",
        )
        return Placement(None, span, codes[order, None], None, cells, chosen)
    assert isinstance(data, ChoiceData)
    sets = data.sets
    starts, sizes = sets.starts[cut.cases], sets.sizes[cut.cases]
    present: Array | None = None
    if sizes.min() == len(codes):
        sources, alts = sets.rows.take(starts + order[:, None]), codes[order, None]
    else:
        steps = np.arange(sizes.max())[:, None]
        sources = sets.rows.take(starts + np.minimum(steps, sizes - 1))
        if cut.aligned:
            grid = np.full((len(codes), len(starts)), -1)
            grid[np.argsort(order)[sets.alts.codes[sources]], np.arange(len(starts))] = sources
            present = grid >= 0
            sources, alts = np.where(present, grid, sources[0]), codes[order, None]
        else:
            alts, present = codes[sets.alts.codes[sources]], None if sizes.min() == len(steps) else steps < sizes
    rows = sources if present is None else np.where(present, sources, -1)
    rows = rows if cut.real is None else np.where(cut.real, rows, -1)
    outcome = None
    if data.outcome is not None:
        outcome = data.outcome.take(sources).astype(float, copy=False)
        if present is not None:
            outcome *= present
        if data.case_units is not None:
            units = data.case_units[cut.cases]
            outcome /= np.where(units > 0, units, 1)
    return Placement(sources, sets.first_rows[cut.cases], alts, present, rows, outcome)
