"""Finding a direction in which a logit's likelihood rises for ever.

One exists if some weights never give a rival more utility than what was chosen, and sometimes give it less. That
is a linear program with a constraint for each row. Few constraints bind, so it starts with none and adds the rows
that the current answer breaks, which keeps it small on any amount of data.
"""

from functools import partial

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.optimiser import Search
from choicekit.kernels.utility import Utility

_ROUNDING = 1e-9
_ROUNDS = 300
_SOLVED, _INFEASIBLE = 0, 2


class Undecided(Exception):
    """The linear program failed, so separation is neither shown nor ruled out."""


def _cheapest_direction(costs: Array, rows: Array) -> Array | None:
    """The direction with the least Σ cost·|weight| that values the first row at 1 and no other below 0, if any."""
    from scipy.optimize import linprog

    # Each weight is a positive part less a negative part.
    constraints, bounds = np.hstack([-rows, rows]), np.append(-1, np.zeros(len(rows) - 1))
    for method in ("highs", "highs-ipm"):
        options = {"primal_feasibility_tolerance": 1e-10}
        answer = linprog(np.tile(costs, 2), constraints, bounds, method=method, options=options)
        if answer.status == _SOLVED:
            return answer.x[: len(costs)] - answer.x[len(costs) :]
        if answer.status == _INFEASIBLE:
            return None
    raise Undecided


def _broken_rows(block: Block, utility: Utility, direction: Array, most: int) -> tuple[Array, Array]:
    """The worst differences, chosen less rival, that the direction values below zero, and how far below."""
    values, cases = utility.values(direction, block, offset=False), np.arange(len(block.cases))
    contrast = np.zeros(values.shape)
    contrast[np.where(block.chosen > 0, values, np.inf).argmin(axis=0), cases] += 1
    contrast[np.where(block.present, values, -np.inf).argmax(axis=0), cases] -= 1
    rows = utility.case_sums(contrast * block.present * (block.mass > 0), block)
    breach = -(direction @ rows) / (np.abs(direction) @ np.abs(rows) + 1e-300)
    broken = np.flatnonzero(breach > _ROUNDING)
    worst = broken[np.argsort(-breach[broken], kind="stable")]
    worst = worst[np.unique(np.linspace(0, len(worst) - 1, min(most, len(worst))).astype(int))]
    return rows.T[worst], breach[worst]


def separating_direction(
    utility: Utility, blocks: Blocks[Block], search: Search, gradient: Array, scales: Array, costs: Array
) -> Array | None:
    """A mask of the fewest free parameters that separate the choices, or None if none do.

    `gradient` is the likelihood's at equal shares, which is positive along any separating direction. `scales` are
    the free variables' rough sizes, and `costs` how reluctantly each is named.
    """
    size, last = len(gradient), None
    cuts, most = np.empty((0, size)), max((100 + 2 * size) // len(blocks.collect(lambda _: 0)), 2)
    for _ in range(_ROUNDS):
        if len(cuts):
            # Typical sizes among the rows, since one outlier can dominate a variance.
            sizes = np.ma.median(np.ma.masked_equal(np.abs(cuts), 0), axis=0)
            scales = np.where(np.ma.getmaskarray(sizes), scales, np.ma.getdata(sizes))
        rows = np.vstack([gradient, cuts]) / scales
        rows /= np.abs(rows).max(axis=1, keepdims=True) + 1e-300
        found = _cheapest_direction(costs, rows)
        if found is None:
            return None
        found[np.abs(found) < 1e-11 * np.abs(found).max()] = 0
        direction = search.whole(found / scales)
        broken = blocks.collect(partial(_broken_rows, utility=utility, direction=direction, most=most))
        new, worst = np.vstack([rows for rows, _ in broken]), max(breach.max(initial=0) for _, breach in broken)
        if not len(new) or (last is not None and np.allclose(direction, last, rtol=1e-9, atol=0)):
            return found != 0 if worst < 1e-6 else None
        cuts, last = np.vstack([cuts, new if search.basis is None else new @ search.basis]), direction
    raise Undecided
