"""People whose choices show their own tastes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.design.block import Block
from choicekit.estimation.blocks import Shard, build_shard
from choicekit.kernels.base import Mixture, Posterior
from choicekit.results.records import FittedModel

_BLOCK_NUMBERS = 40_000
"""Blocks are small here, since a posterior has every draw of every person in them."""


class MixtureModel(FittedModel, Protocol):
    @property
    def varying(self) -> list[int]:
        """The weights that differ between people."""

    def kernel_at(self, theta: Array, people: int | None = None) -> Mixture:
        """With a number of `people`, one whose posteriors are small enough to keep for all of them at once."""

    def tastes(self, theta: Array, posterior: Posterior) -> Array:
        """(person, weight, possibility), on the scale of the reported parameters."""

    def utility_weights(self, theta: Array, posterior: Posterior) -> Array:
        """The same as weights of utility, which they are already except in willingness-to-pay space."""


def people_of(data: Cases) -> pd.Index:
    """The panel members, or else the cases."""
    return data.case_labels if data.members is None else data.members.labels.rename(data.panel)


def _blocks(model: MixtureModel, history: Cases) -> Shard[Block]:
    return build_shard(history, model.design, replace(model.layout, numbers=_BLOCK_NUMBERS))


def _who(block: Block) -> Array:
    return block.units if block.members is None else block.members


def posteriors(model: MixtureModel, theta: Array, history: Cases) -> Iterator[tuple[Array, Posterior]]:
    """A few people at a time: their positions in `people_of`, and their posterior."""
    kernel = model.kernel_at(theta)
    for block in _blocks(model, history).items:
        yield _who(block), kernel.posterior(theta, block, kernel.prepare(block))


@dataclass(frozen=True)
class KnownPeople:
    """Panel members' posteriors at several values of the parameters, on the same draws so that they move smoothly."""

    labels: pd.Index
    posterior: Posterior
    """At the first point."""
    changes: Array
    """(point, person, possibility): the chances less those at the first point."""

    @classmethod
    def learn(cls, model: MixtureModel, points: Array, history: Cases) -> Self:
        labels = people_of(history)
        kernel = model.kernel_at(points[0], people=len(labels))

        def of_block(block: Block) -> tuple[Array, Posterior, Array]:
            prepared = kernel.prepare(block)
            first = kernel.posterior(points[0], block, prepared)
            changes = np.zeros((len(points), *first.chances.shape), np.float32)
            for point, theta in enumerate(points[1:], 1):
                changes[point] = kernel.posterior(theta, block, prepared).chances - first.chances
            return _who(block), first, changes

        who, found, changes = zip(*_blocks(model, history).each(of_block), strict=True)
        return cls(labels[np.concatenate(who)], Posterior.joined(found), np.concatenate(changes, axis=1))

    def at(self, point: int, people: Array | slice = slice(None)) -> Posterior:
        posterior = self.posterior.of(people)
        return posterior._replace(chances=posterior.chances + self.changes[point, people])

    def find(self, data: Cases) -> Array:
        """For each case, the position of its panel member here, or -1."""
        if data.members is None:
            return np.full(data.nobs, -1)
        return np.array(positions(data.members.labels.tolist(), self.labels.tolist()))[data.members.codes]
