"""A kernel on all the blocks."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks, Shard, sum_by_group
from choicekit.estimation.progress import count_pass
from choicekit.kernels.base import Kernel, Terms

Prepared = tuple[Block, Any]


class Likelihood:
    def __init__(self, kernel: Kernel, blocks: Blocks[Block]) -> None:
        self.kernel = kernel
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

    def score_products(self, theta: Array, clustered: bool, groups: Array | None = None) -> tuple[Array, int]:
        """Σ ss′ over independent units or over clusters, and how many there are.

        Clusters are panel members, unless `groups` codes each case of local data. None straddles two parts.
        """
        if clustered:
            return self.prepared.shards.sum(partial(_cluster_products, kernel=self.kernel, theta=theta, groups=groups))
        return self.prepared.sum(partial(_unit_products, kernel=self.kernel, theta=theta))


def _pair(item: Block | Prepared) -> Prepared:
    return item if isinstance(item, tuple) else (item, None)


def _evaluate(item: Block | Prepared, kernel: Kernel, theta: Array, order: int) -> Terms:
    # A trial step may overflow. The optimiser sees that in the value and steps back.
    with np.errstate(all="ignore"):
        return kernel.evaluate(theta, *_pair(item), order)


def _unit_products(item: Block | Prepared, kernel: Kernel, theta: Array) -> tuple[Array, int]:
    scores = kernel.scores(theta, *_pair(item))
    return scores @ scores.T, scores.shape[1]


def _cluster_products(shard: Shard[Any], kernel: Kernel, theta: Array, groups: Array | None) -> tuple[Array, int]:
    def codes(item: Block | Prepared) -> Any:
        block = _pair(item)[0]
        return block.members if groups is None else groups[block.units]

    count = int(max(codes(item).max() for item in shard.items)) + 1
    sums = sum_by_group(shard, lambda item: (kernel.scores(theta, *_pair(item)), codes(item)), count)
    return sums.T @ sums, count
