"""Sums of products over a long axis, which are most of the work in a Hessian."""

import numpy as np

from choicekit.aliases import Array

_SMALL_RESULT, _SMALL_WORK = 1200, 900_000
"""Up to these sizes OpenBLAS multiplies without first repacking its inputs, which is about three times faster."""


def inner(left: Array, right: Array) -> Array:
    """(..., i, n) and (j, n) to (..., i, j), summed over n.

    Unlike ``@``, `np.dot` lets other threads run even when the result is small.
    """
    rows, (columns, length) = left.shape[-2], right.shape
    if left is right or rows * columns > _SMALL_RESULT or min(rows, columns) < 2:
        return np.dot(left, right.T) if left.ndim == 2 else left @ right.T
    piece = min(_SMALL_WORK // (rows * columns), 2000, length)
    whole = length - length % piece
    lefts = left[..., :whole].reshape(*left.shape[:-1], -1, piece).swapaxes(-2, -3)
    sums = (lefts @ right[:, :whole].reshape(columns, -1, piece).transpose(1, 2, 0)).sum(axis=-3)
    return sums if whole == length else sums + left[..., whole:] @ right[:, whole:].T


def squares(values: Array) -> Array:
    """Σ over n of vv′, for values (i, n). The symmetric routine saves work only on large results."""
    return inner(values.copy() if len(values) ** 2 <= _SMALL_RESULT else values, values)


def weighted_squares(values: Array, weight: Array) -> Array:
    """The same with weights of zero or more."""
    if len(values) ** 2 <= _SMALL_RESULT:
        return inner(values * weight, values)
    return squares(values * np.sqrt(weight))


def squares_by_weight(values: Array, weights: Array) -> Array:
    """The same for each of some weights (m, n), as (m, i, i)."""
    if 2 * len(weights) <= len(values):
        return np.array([weighted_squares(values, weight) for weight in weights])
    # With many weights, it is less work to form each product of two variables once.
    sums = np.empty((len(weights), len(values), len(values)))
    for first, variable in enumerate(values):
        sums[:, first, first:] = sums[:, first:, first] = inner(weights, variable * values[first:])
    return sums
