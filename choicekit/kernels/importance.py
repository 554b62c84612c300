"""Where a person's draws go, and the weights that correct for putting them there.

Someone who always chooses alike has a posterior that is steep on one side and as wide as the prior on the other.
Draws of the posterior's own width miss that side. So most draws are Student's t around the mode, widened more the
tighter the posterior is, and one in eight has the prior's width, which keeps every weight bounded.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, ndtri, stdtrit

from choicekit.arrays import Array
from choicekit.kernels.devices import array_module
from choicekit.kernels.draws import BITS, keyed_digits, sobol_digits

_TAIL_DF, _WIDENING = 8, 1.05
_TIGHTNESS = 0.4
"""The power of the precision that sets the width; 0.5 would be the posterior's own."""
_GRID_BITS = 16


class Proposal(NamedTuple):
    """Each array has a leading axis of people."""

    mode: Any
    """(person, dimension, 1)"""
    spread: Any
    """(person, dimension, dimension)"""
    inverse: Any
    log_volume: Any
    shifts: Any
    """(person, dimension, 1): each person's own scrambling of the shared Sobol points."""


def propose(mode: Any, curvature: Any, keys: Array, seed: int, device: str) -> Proposal:
    """The symmetric root is used because it is unique, so rounding cannot turn anyone's draws."""
    xp = array_module(device)
    precisions, axes = xp.linalg.eigh(curvature)
    widths = (_WIDENING * xp.maximum(precisions, 1) ** -_TIGHTNESS)[:, None]
    shifts = keyed_digits(keys, mode.shape[1], seed)[:, :, None] >> (BITS - _GRID_BITS)
    spread, inverse = (axes * widths) @ axes.transpose(0, 2, 1), (axes / widths) @ axes.transpose(0, 2, 1)
    return Proposal(mode, spread, inverse, xp.log(widths).sum(axis=2), xp.asarray(shifts.astype(np.intp)))


@lru_cache(maxsize=2)
def _quantiles(device: str) -> tuple[Any, Any]:
    """Grids of t and of normal quantiles. Looking a draw up is many times faster than computing it."""
    xp, levels = array_module(device), (np.arange(2**_GRID_BITS) + 0.5) / 2**_GRID_BITS
    return xp.asarray(stdtrit(_TAIL_DF, levels)), xp.asarray(ndtri(levels))


def draw(proposal: Proposal, count: int, seed: int, device: str) -> tuple[Any, Any]:
    """Draws as (person, dimension, draw), and the log of the standard normal's density over theirs."""
    xp, (student, normal) = array_module(device), _quantiles(device)
    mode, dimensions, wide = proposal.mode, proposal.mode.shape[1], count // 8
    places = proposal.shifts ^ xp.asarray(
        (sobol_digits(dimensions, count, seed) >> (BITS - _GRID_BITS)).astype(np.intp)
    )
    standard = student.take(places)
    standard[:, :, :wide] = proposal.inverse @ (normal.take(places[:, :, :wide]) - mode / 2)
    draws = mode + proposal.spread @ standard
    # The three densities, each without the normal's constant.
    prior = (draws * draws).sum(axis=1) / -2
    around = prior + (mode.transpose(0, 2, 1) @ draws)[:, 0] / 2 - (mode * mode).sum(axis=1) / 8
    constant = dimensions * (betaln(0.5, _TAIL_DF / 2) + np.log(_TAIL_DF / (2 * np.pi)) / 2)
    tails = (
        xp.log((1 + standard * standard / _TAIL_DF).prod(axis=1)) * (-(_TAIL_DF + 1) / 2)
        - proposal.log_volume
        - constant
    )
    return draws, prior - tails - xp.log(1 - wide / count + wide / count * xp.exp(xp.minimum(around - tails, 700)))
