"""Fewer cases that stand for all: a weighted sample, or one of each kind."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.data.parts import Parts

_WORK = 1e7
"""How many logit probabilities the widths of an answer's intervals may take before they come from a sample."""
FEWEST_CASES, _MOST_CASES = 500, 10_000
_FEWEST_WITH_EACH_ALTERNATIVE = 100
NOTE = "The intervals' widths come from a weighted sample of the cases."


class Membership(NamedTuple):
    """Who belongs to which group, in one part of the data."""

    chances: Array
    """(case,)"""
    mass: Array
    """(case,)"""
    cases: Array
    groups: Array
    """A group for each of `cases`."""


def chances_for(parts: Parts[Cases], alternatives: list[Label], work_per_cell: float) -> Parts[Array] | None:
    """Each case's chance of being in the sample, by its mass; None where all the cases are quick enough."""
    count, cell_count = parts.sum(lambda cases: (cases.nobs, cases.cell_count))
    affordable = _WORK / (work_per_cell * cell_count / count)
    if count < 2 * max(affordable, FEWEST_CASES):
        return None
    wanted, masses = np.clip(affordable, FEWEST_CASES, _MOST_CASES), parts.map(lambda cases: cases.case_mass())
    total = masses.sum(np.sum)
    if min(parts.collect(lambda cases: cases.set_sizes.min())) == len(alternatives):
        return masses.map(lambda mass: np.minimum(wanted * mass / total, 1))

    def by_alternative(part: tuple[Cases, Array]) -> Membership:
        cases, mass = part
        cells, places = cases.cells(), np.array(positions(cases.alternatives, alternatives))
        groups = cells.alternatives if cases.alternatives == alternatives else places[cells.alternatives]
        return Membership(wanted * mass / total, mass, cells.cases, groups)

    return covering(parts.paired(masses).map(by_alternative), len(alternatives), _FEWEST_WITH_EACH_ALTERNATIVE)


def covering(parts: Parts[Membership], size: int, fewest: int = FEWEST_CASES) -> Parts[Array] | None:
    """With chances raised until each of `size` groups has enough."""
    is_thin = parts.sum(lambda part: np.bincount(part.groups, part.chances[part.cases], size)) < fewest

    def of_thin_groups(part: Membership) -> Membership:
        is_kept = is_thin[part.groups]
        return part._replace(cases=part.cases[is_kept], groups=part.groups[is_kept])

    thin = parts.map(of_thin_groups)
    totals = np.maximum(thin.sum(lambda part: np.bincount(part.groups, part.mass[part.cases], size)), 1e-300)

    def raise_chances(part: Membership) -> Array:
        chances = part.chances.copy()
        np.maximum.at(chances, part.cases, fewest * part.mass[part.cases] / totals[part.groups])
        return np.minimum(chances, 1)

    raised = thin.map(raise_chances)
    expected, count = raised.sum(lambda chances: (chances.sum(), len(chances)))
    return None if expected / count > 0.5 else raised


def lots_at(ranks: range) -> Array:
    """A case is in the sample if its lot, which goes by its rank among the cases, is below its chance."""
    return np.random.Generator(np.random.PCG64(0).advance(ranks.start)).random(len(ranks))


@lru_cache(maxsize=1)
def _lots(count: int) -> Array:
    return lots_at(range(count))


def sampled(cases: Cases, chances: Array, lots: Array | None = None) -> Cases:
    """The same chances always give the same cases, so two scenarios can be compared on one sample.

    It is scaled to the mass of all the cases. A part of the data brings its `lots`, and leaves that to the whole.
    """
    is_kept, mass = (_lots(cases.nobs) if lots is None else lots) < chances, cases.case_mass()
    weights = mass[is_kept] / chances[is_kept]
    return cases.subset(is_kept).with_mass(weights * (mass.sum() / weights.sum()) if lots is None else weights)


def merged(cases: Cases, columns: list[Label], person: Array) -> Cases:
    """One case for all that have the same person and the same values in some columns, with their summed mass."""
    cells = cases.cells()
    by_row = pd.util.hash_pandas_object(cases.table[columns], index=False).to_numpy()
    by_cell = pd.util.hash_array(by_row[cells.rows] + cells.alternatives.astype(np.uint64))
    hashes = np.add.reduceat(by_cell, np.cumsum(cases.set_sizes) - cases.set_sizes) + pd.util.hash_array(person)
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) > 0.9 * cases.nobs:
        return cases
    is_first = np.zeros(cases.nobs, bool)
    is_first[firsts] = True
    return cases.subset(is_first).with_mass(np.bincount(kinds, cases.case_mass())[kinds[is_first]])
