"""Whether the data can tell the parameters apart, going by an information matrix."""

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.optimiser import is_positive, scaled

SINGULAR = 1e-11
"""A column that earlier ones explain up to this share of its variance is collinear with them."""


def independent_columns(information: Array) -> Array:
    """A mask of the columns that the earlier ones do not span."""
    unit, _ = scaled(information)
    keep = np.ones(len(unit), bool)
    if is_positive(unit, SINGULAR):
        return keep
    root = np.zeros_like(unit)
    for column in range(len(unit)):
        rest = unit[column:, column] - root[column:, :column] @ root[column, :column]
        keep[column] = rest[0] > SINGULAR * len(unit)
        if keep[column]:
            root[column:, column] = rest / np.sqrt(rest[0])
    return keep


def collinear_set(information: Array) -> Array | None:
    """A mask of the first set of columns that are collinear. One column alone has no variation."""
    keep = independent_columns(information)
    if keep.all():
        return None
    unit, last = scaled(information)[0], int(keep.argmin())
    involved = np.arange(len(unit)) == last
    involved[:last] = np.abs(np.linalg.solve(unit[:last, :last], unit[:last, last])) > 1e-5
    return involved


def weakest_direction(information: Array, reference: Array) -> tuple[float, Array]:
    """The least share of a reference information that is left in any direction, and the columns that it involves."""
    from scipy.linalg import eigh

    unit, scales = scaled(reference)
    shares, axes = eigh(information / scales / scales[:, None], unit)
    direction = np.abs(axes[:, 0])
    return float(shares[0]), direction > 0.1 * direction.max()
