"""A kernel on all the blocks."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Generic, Self, TypeVar

import numpy as np

from choicekit.aliases import Array
from choicekit.data.clusters import Clusters
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks, Shard, sum_by_group
from choicekit.estimation.optimiser import Optimum, Search, maximise, newton_step
from choicekit.kernels.base import Kernel, Prepared, Terms
from choicekit.kernels.scale import with_scale
from choicekit.progress import count_pass

T = TypeVar("T")
Shards = tuple[Shard[Block], Shard[Prepared]]
"""The blocks of one part of the data, and what the kernel prepared from each."""


class Likelihood(Generic[Prepared]):
    """Where `admits` says that parameters are impossible, the likelihood is zero."""

    def __init__(
        self, kernel: Kernel[Prepared], blocks: Blocks[Block], admits: Callable[[Array], bool] | None = None
    ) -> None:
        self.kernel, self.blocks, self._admits = with_scale(kernel), blocks, admits
        self._parts = blocks.shards.paired(blocks.map(self.kernel.prepare).shards)

    def with_kernel(self, kernel: Kernel[Prepared]) -> Self:
        """Another kernel that prepares blocks in the same way."""
        other = copy.copy(self)
        other.kernel = with_scale(kernel)
        return other

    def sum(self, function: Callable[[Block, Prepared], T]) -> T:
        return self._parts.sum(lambda shards: _zipped(shards).sum(lambda pair: function(*pair)))

    def __call__(self, theta: Array, order: int = 2) -> Terms:
        if self._admits is not None and not self._admits(theta):
            return Terms(-np.inf)
        count_pass()
        return self.sum(partial(_evaluate, self.kernel, theta, order))

    def maximise_after(self, sample: "Likelihood[Prepared]", guess: Optimum, search: Search) -> Optimum:
        """Climb from a sample's maximum. Its information, scaled up, makes all but the last pass a cheap one."""
        factor = self.blocks.mass / sample.blocks.mass

        # A sample that had a maximum shows that every direction has plenty of data, so the last step may be longer.
        search = search.loosened(1e3)
        theta, terms = guess.theta, self(guess.theta, 1)._replace(information=factor * guess.information)
        # With few cases to a parameter, the sample's Hessian is off because its estimates are. A step mends those.
        if search.maxiter and sum(sample.blocks.collect(lambda block: len(block.cases))) < 100 * len(theta):
            ahead = theta + search.whole(newton_step(search.free(terms.gradient), search.free(terms.information))[0])
            if (there := self(ahead, 1)).is_finite and there.value > terms.value:
                theta, terms = ahead, there._replace(information=factor * sample(ahead).information)
        rough = replace(search.loosened(300), maxiter=min(search.maxiter, 7))
        near = maximise(self, theta, rough, terms, secant=True)
        return maximise(self, near.theta, search).after(near)

    def unit_score_products(self, theta: Array) -> tuple[Array, int]:
        """Σ ss′ over the independent units, and how many there are."""
        return self.sum(partial(_unit_products, self.kernel, theta))

    def cluster_scores(self, theta: Array, clusters: Clusters) -> Array:
        """(cluster, parameter). The parts must number the clusters alike, as they do when there are few."""
        return self._parts.paired(clusters.codes).sum(partial(_cluster_scores, self.kernel, theta, clusters.count))

    def cluster_score_products(self, theta: Array, clusters: Clusters) -> Array:
        """Σ ss′ over clusters. Where none is in two parts, only the products travel."""
        if not clusters.is_per_part:
            scores = self.cluster_scores(theta, clusters)
            return scores.T @ scores
        return self._parts.paired(clusters.codes).sum(partial(_own_products, self.kernel, theta))

    def cluster_information(self, theta: Array, clusters: Clusters, code: int) -> Array:
        """The negative Hessian of one cluster's cases."""
        return self.blocks.shards.paired(clusters.codes).sum(partial(_cluster_information, self.kernel, theta, code))


# These are plain functions, so that sending one to a worker does not send the blocks along.


def _zipped(shards: Shards[Prepared]) -> Shard[tuple[Block, Prepared]]:
    blocks, prepared = shards
    return Shard(list(zip(blocks.items, prepared.items, strict=True)))


def _evaluate(kernel: Kernel[Prepared], theta: Array, order: int, block: Block, prepared: Prepared) -> Terms:
    # A trial step may overflow. The optimiser sees that in the value and steps back.
    with np.errstate(all="ignore"):
        return kernel.evaluate(theta, block, prepared, order)


def unit_scores(kernel: Kernel[Prepared], theta: Array, block: Block, prepared: Prepared) -> Array:
    """(parameter, unit). A kernel that scores cases may be on blocks whose units are people."""
    scores = kernel.scores(theta, block, prepared)
    return scores if scores.shape[1] == len(block.units) else block.sum_by_unit(scores)


def _unit_products(kernel: Kernel[Prepared], theta: Array, block: Block, prepared: Prepared) -> tuple[Array, int]:
    scores = unit_scores(kernel, theta, block, prepared)
    return np.dot(scores, scores.T), scores.shape[1]


def _cluster_scores(kernel: Kernel[Prepared], theta: Array, count: int, part: tuple[Shards[Prepared], Array]) -> Array:
    shards, codes = part

    def scores_and_clusters(pair: tuple[Block, Prepared]) -> tuple[Array, Array]:
        return unit_scores(kernel, theta, *pair), codes[pair[0].units]

    return sum_by_group(_zipped(shards), scores_and_clusters, count)


def _own_products(kernel: Kernel[Prepared], theta: Array, part: tuple[Shards[Prepared], Array]) -> Array:
    scores = _cluster_scores(kernel, theta, int(part[1].max()) + 1, part)
    return scores.T @ scores


def _cluster_information(kernel: Kernel[Prepared], theta: Array, code: int, part: tuple[Shard[Block], Array]) -> Array:
    shard, codes = part

    def information(block: Block) -> Array:
        is_inside = codes[block.units] == code
        if not is_inside.any():
            return np.zeros((len(theta), len(theta)))
        own = block.of_units(is_inside)
        return _evaluate(kernel, theta, 2, own, kernel.prepare(own)).information

    return shard.sum(information)
