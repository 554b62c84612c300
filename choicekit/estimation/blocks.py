"""All the blocks of a data set, wherever they live, and sums over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.parts import Parts, add_all
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.design import Design
from choicekit.design.layout import Layout
from choicekit.errors import ChoiceKitError
from choicekit.threads import parallel, stripes

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Shard(Generic[T]):
    """The blocks of one local table."""

    items: Sequence[T]

    def each(self, function: Callable[[T], U]) -> Iterator[U]:
        for results in parallel(lambda stripe: [function(item) for item in stripe], stripes(self.items)):
            yield from results

    def map(self, function: Callable[[T], U]) -> "Shard[U]":
        return Shard(list(self.each(function)))

    def sum(self, function: Callable[[T], U]) -> U:
        return add_all(parallel(lambda stripe: add_all(map(function, stripe)), stripes(self.items)))

    def __sizeof__(self) -> int:
        """Dask asks, to know when to spill to disk."""
        return _bytes(self.items)


def _bytes(item: object) -> int:
    return sum(map(_bytes, item)) if isinstance(item, list | tuple) else getattr(item, "nbytes", 0)


def _total_weight(data: Cases) -> float:
    return data.nobs if data.case_weight is None else data.case_weight.sum()


def build_shard(data: Cases, design: Design, layout: Layout, weight_scale: float = 1.0) -> Shard[Block]:
    builder = BlockBuilder(design, data, layout, weight_scale)
    return Shard(builder.cuts).map(builder.build)


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """A shard for each part of the data. Only parameters and sums travel between parts."""

    shards: Parts[Shard[T]]

    @staticmethod
    def build(data: Source, design: Design, layout: Layout) -> "Blocks[Block]":
        """Blocks for estimation, with sampling weights rescaled to a mean of one."""
        total = data.parts.sum(_total_weight)
        if not total > 0:
            raise ChoiceKitError(f"Every weight in column '{data.roles.weight}' is zero. Check the column.")
        build = partial(build_shard, design=design, layout=layout, weight_scale=data.nobs / total)
        return Blocks(data.parts.map(build))

    @cached_property
    def mass(self: "Blocks[Block]") -> float:
        return sum(self.collect(lambda block: block.mass.sum()))

    def map(self, function: Callable[[T], U]) -> "Blocks[U]":
        return Blocks(self.shards.map(partial(Shard.map, function=function)))

    def sum(self, function: Callable[[T], U]) -> U:
        return self.shards.sum(partial(Shard.sum, function=function))

    def collect(self, function: Callable[[T], U]) -> list[U]:
        """A small result for each block. It is for quick functions, so it starts no threads."""
        return [each for part in self.shards.collect(lambda shard: list(map(function, shard.items))) for each in part]

    def sample(self: "Blocks[Block]", parameters: int) -> "Blocks[Block] | None":
        """Up to one block in twelve, from which a large fit gets its start; None if that is too few cases."""
        step = sample_step(self.shards.collect(lambda shard: [len(block.cases) for block in shard.items]), parameters)
        if step is None:
            return None
        return Blocks(self.shards.map(lambda shard: Shard(shard.items[min(step, len(shard.items)) // 2 :: step])))


def sample_step(sizes: list[list[int]], parameters: int) -> int | None:
    """One block in this many makes a sample. `sizes` are the numbers of columns in each part's blocks."""
    step = min(max(map(len, sizes)), 12)
    return None if step < 5 or sum(map(sum, sizes)) < step * 15 * parameters else step


def group_sums(values: Array, groups: Array) -> tuple[Array, Array]:
    """The groups that occur, and the sums of (variable, unit) values over each, as (group, variable)."""
    if (groups[1:] < groups[:-1]).any():
        order = np.argsort(groups, kind="stable")
        groups, values = groups[order], values[:, order]
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    return groups[starts], (values if len(starts) == len(groups) else np.add.reduceat(values, starts, axis=1)).T


def sum_by_group(shard: Shard[T], function: Callable[[T], tuple[Array, Array]], size: int) -> Array:
    """Add up (variable, unit) values by the group codes that `function` gives with them, as (group, variable)."""
    totals = None
    for groups, sums in shard.each(lambda item: group_sums(*function(item))):
        totals = np.zeros((size, sums.shape[1])) if totals is None else totals
        totals[groups] += sums
    assert totals is not None
    return totals
