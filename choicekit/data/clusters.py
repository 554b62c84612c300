"""Groups of cases that are not independent, such as a household's trips or a week's stores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import Coded, combined
from choicekit.data.parts import Parts
from choicekit.data.source import Source

FEW = 50
"""With fewer clusters than this, the plain sandwich is too small."""
_FEWEST_BY_DEFAULT = 5
"""Fewer stores than this are taken as the whole population, since they cannot show how stores vary."""


@dataclass(frozen=True)
class Clusters:
    count: int
    codes: Parts[Array]
    """For each part of the data, the cluster of each of its cases."""
    is_per_part: bool
    """Whether each part numbers its own clusters, which it can when no cluster is in two parts."""

    @classmethod
    def of(cls, data: Source, columns: Sequence[Label]) -> Self:
        """The clusters that the values of some columns form together."""
        coded = data.parts.map(partial(_coded, columns=columns))
        count = coded.sum(lambda part: len(part.labels))
        if len(coded.pieces) == 1 or (data.roles.panel in columns and count >= FEW):
            return cls(count, coded.map(lambda part: part.codes), is_per_part=True)
        first, *others = coded.collect(lambda part: part.labels)
        labels = first.append(others).unique()
        return cls(len(labels), coded.map(partial(_codes_among, labels=labels)), is_per_part=False)


def _coded(part: Cases, columns: Sequence[Label]) -> Coded:
    if part.members is not None and list(columns) == [part.roles.panel]:
        return part.members
    return combined([part.groups(name, "groups") for name in columns], columns)


def _codes_among(part: Coded, labels: pd.Index) -> Array:
    return np.asarray(labels.get_indexer(part.labels))[part.codes]


def default_groups(data: Source) -> tuple[Label, ...]:
    """The panel; or for sales by store and week, both of those, since stores share a week's shocks."""
    panel = () if data.roles.panel is None else (data.roles.panel,)
    if data.roles.count is None or len(data.roles.case) < 2:
        return panel
    counts = {name: Clusters.of(data, [name]).count for name in data.roles.case}
    finest = sorted(counts, key=lambda name: counts[name])[-2:]
    keys = [name for name in data.roles.case if name in finest and counts[name] >= _FEWEST_BY_DEFAULT]
    if not panel or data.roles.panel in keys:
        return tuple(keys)
    return (*panel, *[name for name in keys if name != data.roles.panel][-1:])
