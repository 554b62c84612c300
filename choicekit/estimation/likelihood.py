"""A kernel on all the blocks."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.clusters import Clusters
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks, Shard, sum_by_group
from choicekit.estimation.optimiser import Optimum, Search, maximise
from choicekit.estimation.progress import count_pass
from choicekit.kernels.base import Kernel, Terms

Prepared = tuple[Block, Any]


class Likelihood:
    def __init__(self, kernel: Kernel, blocks: Blocks[Block]) -> None:
        self.kernel, self.blocks = kernel, blocks
        if type(kernel).prepare is Kernel.prepare:
            self.prepared: Blocks[Any] = blocks
        else:
            self.prepared = blocks.map(lambda block: (block, kernel.prepare(block)))

    def with_kernel(self, kernel: Kernel) -> Self:
        """Another kernel that prepares blocks in the same way."""
        other = copy.copy(self)
        other.kernel = kernel
        return other

    def __call__(self, theta: Array, order: int = 2) -> Terms:
        if not self.kernel.admits(theta):
            return Terms(-np.inf)
        count_pass()
        return self.prepared.sum(partial(_evaluate, kernel=self.kernel, theta=theta, order=order))

    def maximise_after(self, sample: "Likelihood", guess: Optimum, search: Search) -> Optimum:
        """Climb from a sample's maximum. Its information, scaled up, makes all but the last pass a cheap one."""
        mass, sample_mass = (
            sum(each.prepared.collect(lambda item: _pair(item)[0].mass.sum())) for each in (self, sample)
        )
        terms = self(guess.theta, 1)._replace(information=guess.information * (mass / sample_mass))
        # A sample that had a maximum shows that every direction has plenty of data, so the last step may be longer.
        search = replace(search, tolerance=search.tolerance * 1e3)
        near = maximise(
            self,
            guess.theta,
            replace(search, maxiter=min(search.maxiter, 6), tolerance=search.tolerance * 300),
            terms,
            secant=True,
        )
        optimum = maximise(self, near.theta, search)
        return optimum._replace(iterations=near.iterations + optimum.iterations)

    def unit_score_products(self, theta: Array) -> tuple[Array, int]:
        """Σ ss′ over the independent units, and how many there are."""
        return self.prepared.sum(partial(_unit_products, kernel=self.kernel, theta=theta))

    def cluster_scores(self, theta: Array, clusters: Clusters) -> Array:
        """(cluster, parameter). The parts must number the clusters alike, as they do when there are few."""
        add_up = partial(_cluster_scores, kernel=self.kernel, theta=theta, count=clusters.count)
        return self.prepared.shards.paired(clusters.codes).sum(add_up)

    def cluster_score_products(self, theta: Array, clusters: Clusters) -> Array:
        """Σ ss′ over clusters. Where none is in two parts, only the products travel."""
        if not clusters.is_per_part:
            scores = self.cluster_scores(theta, clusters)
            return scores.T @ scores
        return self.prepared.shards.paired(clusters.codes).sum(partial(_own_products, kernel=self.kernel, theta=theta))

    def cluster_information(self, theta: Array, clusters: Clusters, code: int) -> Array:
        """The negative Hessian of one cluster's cases."""
        add_up = partial(_cluster_information, kernel=self.kernel, theta=theta, code=code)
        return self.blocks.shards.paired(clusters.codes).sum(add_up)


def _pair(item: Block | Prepared) -> Prepared:
    return item if isinstance(item, tuple) else (item, None)


def _evaluate(item: Block | Prepared, kernel: Kernel, theta: Array, order: int) -> Terms:
    # A trial step may overflow. The optimiser sees that in the value and steps back.
    with np.errstate(all="ignore"):
        return kernel.evaluate(theta, *_pair(item), order)


def _unit_scores(item: Block | Prepared, kernel: Kernel, theta: Array) -> Array:
    """A kernel that scores cases may be on blocks whose units are people."""
    block, prepared = _pair(item)
    scores = kernel.scores(theta, block, prepared)
    return scores if scores.shape[1] == len(block.units) else scores.reshape(len(scores), -1, block.tasks).sum(axis=2)


def _unit_products(item: Block | Prepared, kernel: Kernel, theta: Array) -> tuple[Array, int]:
    scores = _unit_scores(item, kernel, theta)
    return np.dot(scores, scores.T), scores.shape[1]


def _cluster_scores(part: tuple[Shard[Any], Array], kernel: Kernel, theta: Array, count: int) -> Array:
    shard, codes = part
    return sum_by_group(shard, lambda item: (_unit_scores(item, kernel, theta), codes[_pair(item)[0].units]), count)


def _own_products(part: tuple[Shard[Any], Array], kernel: Kernel, theta: Array) -> Array:
    scores = _cluster_scores(part, kernel, theta, count=int(part[1].max()) + 1)
    return scores.T @ scores


def _cluster_information(part: tuple[Shard[Block], Array], kernel: Kernel, theta: Array, code: int) -> Array:
    shard, codes = part

    def information(block: Block) -> Array:
        is_inside = codes[block.units] == code
        if not is_inside.any():
            return np.zeros((len(theta), len(theta)))
        own = block.of_units(is_inside)
        return _evaluate((own, kernel.prepare(own)), kernel, theta, order=2).information

    return shard.sum(information)
