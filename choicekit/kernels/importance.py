"""Where a person's draws go, and the weights that correct for putting them there.

Someone who always chooses alike has a posterior that is steep on one side and as wide as the prior on the other.
Draws of the posterior's own width miss that side. So most draws are Student's t around the posterior's mean, widened
more the tighter the posterior is, and one in eight has the prior's width, which keeps every weight bounded.
"""

from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtri, stdtrit

from choicekit.aliases import Array
from choicekit.kernels.devices import module_of
from choicekit.kernels.draws import BITS, keyed_digits, sobol_digits

_TIGHTNESS = 0.4
"""The power of the precision that sets the width; 0.5 would be the posterior's own."""
_GRID_BITS = 16


class Proposal(NamedTuple):
    centre: Array
    """(person, dimension, 1)"""
    spread: Array
    """(person, dimension, dimension)"""
    inverse_spread: Array
    log_volume: Array
    """(person, 1): the log determinant of the spread"""
    shifts: Array
    """(person, dimension, 1): each person's own scrambling of the shared Sobol points"""


def propose(mode: Array, curvature: Array, keys: Array, seed: int) -> Proposal:
    """The symmetric root is used because it is unique, so rounding cannot turn anyone's draws."""
    xp = module_of(mode)
    precisions, axes = xp.linalg.eigh(curvature)
    widths = (xp.maximum(precisions, 1) ** -_TIGHTNESS)[:, None]  # (person, 1, axis)
    shifts = keyed_digits(keys, mode.shape[1], seed)[:, :, None] >> (BITS - _GRID_BITS)
    return Proposal(
        mode,
        spread=(axes * widths) @ axes.transpose(0, 2, 1),
        inverse_spread=(axes / widths) @ axes.transpose(0, 2, 1),
        log_volume=xp.log(widths).sum(axis=2),
        shifts=xp.asarray(shifts.astype(np.intp)),
    )


def nearer_the_mean(proposal: Proposal, draws: Array, chances: Array) -> Array:
    """A better centre, from a pilot's draws (person, dimension, draw) and their posterior chances (person, draw).

    A skewed posterior's mean is some way from its mode. The move there is shrunk by the share that is noise.
    """
    move = draws @ chances[:, :, None] - proposal.centre
    squared_length = ((proposal.inverse_spread @ move) ** 2).sum(axis=(1, 2))
    noise = 2 * draws.shape[1] * (chances * chances).sum(axis=1)  # Doubled, since a pilot overrates its own precision.
    return proposal.centre + move * (squared_length / (squared_length + noise))[:, None, None]


def _tail_df(dimensions: int) -> int:
    """Each dimension's heavy tails waste some draws, and the waste multiplies, so many get lighter ones."""
    return max(8, 2 * dimensions)


@lru_cache(maxsize=4)
def _quantiles(xp: ModuleType, df: int) -> tuple[Array, Array]:
    """Grids of t and of normal quantiles. Looking a draw up is many times faster than computing it."""
    levels = (np.arange(2**_GRID_BITS) + 0.5) / 2**_GRID_BITS
    return xp.asarray(stdtrit(df, levels)), xp.asarray(ndtri(levels))


def draw(proposal: Proposal, count: int, seed: int) -> tuple[Array, Array]:
    """Draws as (person, dimension, draw), and the log of the standard normal's density over theirs."""
    centre, xp = proposal.centre, module_of(proposal.centre)
    dimensions, wide = centre.shape[1], count // 8
    df = _tail_df(dimensions)
    student, normal = _quantiles(xp, df)

    # The wide draws are normal around half the centre. All are kept in the t's own coordinates, for its density.
    points = sobol_digits(dimensions, count, seed) >> (BITS - _GRID_BITS)
    places = proposal.shifts ^ xp.asarray(points.astype(np.intp))
    standard = student.take(places)
    standard[:, :, :wide] = proposal.inverse_spread @ (normal.take(places[:, :, :wide]) - centre / 2)
    draws = proposal.spread @ standard
    draws += centre

    # The three log densities, as (person, draw), each without the normal's constant.
    of_prior = xp.einsum("pkd,pkd->pd", draws, draws) / -2
    of_wide = of_prior + (centre.transpose(0, 2, 1) @ draws)[:, 0] / 2 - (centre * centre).sum(axis=1) / 8
    constant = dimensions * (betaln(0.5, df / 2) + np.log(df / (2 * np.pi)) / 2)
    tails = xp.log((1 + standard * standard / df).prod(axis=1)) * (-(df + 1) / 2)
    of_student = tails - proposal.log_volume - constant

    mixture_over_student = 1 - wide / count + wide / count * xp.exp(xp.minimum(of_wide - of_student, 700))
    return draws, of_prior - of_student - xp.log(mixture_over_student)
