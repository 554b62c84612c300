"""The likelihoods that a fit is measured against."""

from functools import partial

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.kernels.base import Kernel, softmax


def by_alternative(values: Array, block: Block, size: int) -> Array:
    """The weighted sum of (slot, case) values for each alternative code."""
    weighted = (values @ block.mass)[:, None] if block.alts.shape[1] == 1 else values * block.mass
    return np.bincount(block.alts.ravel(), weighted.ravel(), size)


def chosen_totals(blocks: Blocks[Block], size: int) -> tuple[Array, Array]:
    """How much each alternative was chosen, and how much it was on offer."""
    return blocks.sum(
        lambda block: (by_alternative(block.outcome, block, size), by_alternative(block.present, block, size))
    )


def equal_shares(blocks: Blocks[Block]) -> float:
    return -blocks.sum(lambda block: float(block.mass @ np.log(block.present.sum(axis=0))))


def _constants_terms(block: Block, constants: Array) -> tuple[float, Array]:
    logs = np.broadcast_to(constants[block.alts], block.rows.shape) + (0 if block.offset is None else block.offset)
    shares = softmax(logs)[0]
    return float((block.outcome * logs).sum(axis=0) @ block.mass), by_alternative(shares, block, len(constants))


def constants_only(blocks: Blocks[Block], size: int) -> float:
    """The highest likelihood of a logit with constants alone, for any number of alternatives.

    It needs no Hessian, and with complete choice sets the start is the answer.
    """
    chosen, offered = chosen_totals(blocks, size)
    # The constant of an alternative that nobody chose is as good as minus infinity.
    start = np.where(chosen > 0, np.log(np.maximum(chosen, 1e-300) / np.maximum(offered, 1e-300)), -200)
    scales = np.sqrt(np.where(chosen > 0, chosen, np.inf))

    def loss(moves: Array) -> tuple[float, Array]:
        value, expected = blocks.sum(partial(_constants_terms, constants=start + moves / scales))
        return -value, (expected - chosen) / scales

    value, gradient = loss(np.zeros(size))
    if gradient @ gradient < 1e-9:
        return -value
    from scipy.optimize import minimize

    return -float(
        minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"ftol": 1e-12, "gtol": 1e-6}).fun
    )


def hits(block: Block, kernel: Kernel, theta: Array) -> tuple[float, float]:
    """The weight of the choices that went to the likeliest alternative, with ties shared; and of all choices."""
    shares = kernel.probabilities(theta, block)
    best = shares >= shares.max(axis=0) * (1 - 1e-9)
    hit = (best * block.outcome).sum(axis=0) / best.sum(axis=0)
    return float(hit @ block.mass), float(block.mass.sum())
