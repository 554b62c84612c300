"""Choosing a search, and the draws that it starts with."""

from dataclasses import replace

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.optimiser import Search
from choicekit.estimation.parameters import Parameters
from choicekit.estimation.simulated.accuracy import (
    Point,
    Simulated,
)
from choicekit.estimation.simulated.few import fit_few
from choicekit.estimation.simulated.many import fit_many
from choicekit.kernels.mixed import Mixed

_FEW_PARAMETERS = 30


def fit_simulated(
    kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search, parameters: Parameters, draws: int | None
) -> Simulated:
    """`draws` is None to take as many as the simulation error calls for."""
    cases = sum(blocks.collect(lambda block: np.count_nonzero(block.mass)))
    start = Point(replace(kernel, draws=draws or (256 if cases < 10_000 else 128)), theta, search, steps=0)
    fit = fit_few if len(theta) <= _FEW_PARAMETERS else fit_many
    return fit(start, blocks, parameters, may_add_draws=draws is None)
