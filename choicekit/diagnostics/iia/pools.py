"""The independent units that the IIA test resamples, pooled where they are many."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.clusters import Clusters
from choicekit.data.parts import Parts
from choicekit.data.ranks import by_case_rank, by_rank, case_keys
from choicekit.data.source import Source

MOST_POOLS = 2000
"""More independent units than this are pooled, which bounds the bootstrap's cost and loses next to nothing."""


@dataclass(frozen=True)
class Pools:
    """A unit's pool goes by its rank, so the bootstrap draws the same cases however the data are parted."""

    units: int
    codes: Parts[Array]
    """For each part of the data, the pool of each of its cases."""

    @classmethod
    def of_cases(cls, data: Source) -> Self:
        return cls(data.nobs, by_case_rank(data.parts, partial(_pools, units=data.nobs)))

    @classmethod
    def of_clusters(cls, data: Source, columns: list[Label], clusters: Clusters) -> Self:
        parts, pools = data.parts.paired(clusters.codes), partial(_pools, units=clusters.count)
        return cls(
            clusters.count, by_rank(parts, lambda part: part[1], lambda part: case_keys(part[0], columns), pools)
        )

    @property
    def count(self) -> int:
        return min(self.units, MOST_POOLS)


def _pools(ranks: range, units: int) -> Array:
    """At random, since neighbouring ranks may share a store or a week."""
    pools = np.resize(np.arange(MOST_POOLS, dtype=np.int16), units)  # Two bytes a unit, since a shuffle needs them all.
    if units > MOST_POOLS:
        np.random.default_rng(0).shuffle(pools)
    return pools[ranks.start : ranks.stop]
