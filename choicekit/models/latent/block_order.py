"""Where each unit would stand in the blocks of one whole table.

A likelihood with several maxima must be climbed from the same starts however the data are parted. Those come from a
sample of the blocks and from random units, so both are picked by these places.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.parts import Parts
from choicekit.data.ranks import by_rank, case_keys
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.design.building import footprint
from choicekit.design.design import Design
from choicekit.design.layout import Layout, block_shapes, is_dense, shape_classes
from choicekit.estimation.blocks import Blocks, Shard, sample_step
from choicekit.estimation.likelihood import unit_scores
from choicekit.kernels.logit import Logit

_Part = tuple[Cases, Shard[Block]]
_Placed = tuple[Shard[Block], Array]
"""One part's blocks, and the places of their units."""


@dataclass(frozen=True)
class BlockOrder:
    """For blocks that are laid out `by_person`."""

    data: Source
    blocks: Blocks[Block]
    design: Design
    layout: Layout

    def scores(self, places: Array, kernel: Logit, theta: Array) -> Array:
        """(*places.shape, weight): those of the units at some places."""
        wanted = np.unique(places)
        found = self._placed.collect(partial(_scores_at, wanted, kernel, theta))
        found_places, scores = (np.concatenate(each) for each in zip(*found, strict=True))
        return scores[np.argsort(found_places)][np.searchsorted(wanted, places)]

    def as_one_table(self) -> Blocks[Block]:
        """The blocks, with the `sample` that they would have as one part."""
        return self.blocks if len(self.blocks.shards.pieces) == 1 else _SampledInOrder(self.blocks.shards, self)

    def sample(self, parameters: int) -> Blocks[Block] | None:
        census = pd.concat(self._parts.collect(partial(_census, width=self._width)))
        units, tasks = block_shapes(census, self.layout, *footprint(self.design))  # (block,)
        step = sample_step([(units * tasks).tolist()], parameters)
        if step is None:
            return None
        shards = self._placed.map(partial(_in_sampled_blocks, ends=np.cumsum(units), step=step))
        return Blocks(shards.where(lambda shard: bool(shard.items)))

    @property
    def _parts(self) -> Parts[_Part]:
        return self.data.parts.paired(self.blocks.shards)

    @cached_property
    def _width(self) -> int | None:
        """Of every unit, if each alternative has a slot of its own."""
        cells, width = self.data.parts.sum(lambda part: int(part.set_sizes.sum())), len(self.data.alternatives)
        return width if is_dense(cells, self.data.nobs, width) else None

    @cached_property
    def _placed(self) -> Parts[_Placed]:
        places = by_rank(self._parts, _own_places, partial(_keys, width=self._width), _as_array)
        return self.blocks.shards.paired(places)


@dataclass(frozen=True)
class _SampledInOrder(Blocks[Block]):
    order: BlockOrder

    def sample(self, parameters: int) -> Blocks[Block] | None:
        return self.order.sample(parameters)


def _as_array(ranks: range) -> Array:
    return np.arange(ranks.start, ranks.stop)


def _own_places(part: _Part) -> Array:
    return np.arange(sum(len(block.units) for block in part[1].items))


def _units(part: _Part, width: int | None) -> pd.DataFrame:
    """A row for each, in the order of the part's own blocks."""
    cases, shard = part

    def of_block(block: Block) -> pd.DataFrame:
        tasks = (block.cells.max(axis=0) >= 0).reshape(-1, block.tasks).sum(axis=1)
        sizes = cases.set_sizes[block.cases].reshape(-1, block.tasks)  # (unit, task)
        widths = sizes.max(axis=1) if width is None else np.full(len(tasks), width)
        shapes = shape_classes(widths, tasks)
        return pd.DataFrame({"shape": shapes, "tasks": tasks, "width": widths, "case": block.units})

    return pd.concat(map(of_block, shard.items), ignore_index=True)


def _keys(part: _Part, width: int | None) -> pd.DataFrame:
    """What `cuts` sorts units by: the class of their shape, their number of columns, and their id."""
    units, roles = _units(part, width), part[0].roles
    ids = case_keys(part[0], roles.case if roles.panel is None else [roles.panel]).iloc[units["case"]]
    return pd.concat([units[["shape", "tasks"]], ids.reset_index(drop=True)], axis=1, ignore_index=True)


def _census(part: _Part, width: int | None) -> pd.DataFrame:
    return _units(part, width).groupby(["shape", "tasks", "width"]).size().reset_index(name="units")


def _by_block(shard: Shard[Block], mask: Array) -> list[tuple[Block, Array]]:
    """The blocks that have any of the units which a mask picks, each with its own piece of the mask."""
    masks = np.split(mask, np.cumsum([len(block.units) for block in shard.items])[:-1])
    return [(block, own) for block, own in zip(shard.items, masks, strict=True) if own.any()]


def _in_sampled_blocks(part: _Placed, ends: Array, step: int) -> Shard[Block]:
    shard, places = part
    is_sampled = np.searchsorted(ends, places, side="right") % step == step // 2
    return Shard([block.of_units(mask) for block, mask in _by_block(shard, is_sampled)])


def _scores_at(wanted: Array, kernel: Logit, theta: Array, part: _Placed) -> tuple[Array, Array]:
    """Those of the wanted places that a part has, and their scores as (unit, weight)."""
    shard, places = part
    is_wanted = np.isin(places, wanted)
    scores = [unit_scores(kernel, theta, block, None).T[mask] for block, mask in _by_block(shard, is_wanted)]
    return places[is_wanted], np.vstack([np.empty((0, len(theta))), *scores])
