"""The long sums in a mixed logit's Hessian. Each gives a (piece, piece) matrix, summed over people and draws.

A piece pairs a weight with a factor, and `factors` are (person, factor, draw). It runs on NumPy and on CuPy arrays.
"""

from collections.abc import Iterable

import numpy as np

from choicekit.aliases import Array
from choicekit.kernels.devices import module_of
from choicekit.kernels.tastes import Pieces


def over_rows(pieces: Pieces, variables: Array, shares: Array, factors: Array) -> Array:
    """Σ share · (xf)(xf)′, for variables (person, row, weight) and shares (person, row, draw).

    Summing over draws first keeps the pairs of weights out of that long sum.
    """
    xp, kinds, size = module_of(factors), factors.shape[1], variables.shape[2]
    moved, factor_of = xp.asarray(pieces.columns), xp.asarray(pieces.factors)
    by_row = xp.empty((*shares.shape[:2], kinds, kinds))  # (person, row, factor, factor)
    for first in range(kinds):
        pairs = factors[:, first, None] * factors[:, first:]  # (person, second factor, draw)
        by_row[:, :, first, first:] = by_row[:, :, first:, first] = shares @ pairs.transpose(0, 2, 1)
    rows = variables.reshape(-1, size)  # (person and row, weight)
    by_second = by_row.reshape(len(rows), kinds, kinds)[:, :, factor_of] * rows[:, None, moved]
    products = rows.T @ by_second.reshape(len(rows), kinds * len(moved))
    return products.reshape(size, kinds, len(moved))[moved, factor_of]


def over_terms(pieces: Pieces, batches: Iterable[Array], count: int, factors: Array) -> Array:
    """Σ (vf)(vf)′, for `count` terms that come in batches (person, term, weight, draw)."""
    xp, size, kinds = module_of(factors), int(pieces.columns.max()) + 1, factors.shape[1]
    if (size * (kinds + 1)) ** 2 > count * len(pieces.columns) ** 2:
        moved, by_piece = xp.asarray(pieces.columns), factors.take(xp.asarray(pieces.factors), axis=1)
        terms = (batch[:, term] for batch in batches for term in range(batch.shape[1]))
        total = xp.zeros((len(moved), len(moved)))
        for term in terms:
            values = term.take(moved, axis=1)  # (person, piece, draw)
            values *= by_piece
            total += (values @ values.transpose(0, 2, 1)).sum(axis=0)
        return total
    # Correlated tastes pair most weights with most factors, so it is less work to sum over the terms first.
    of_weights = sum(map(_pair_products, batches))
    sums = (of_weights @ _pair_products(factors[:, None]).transpose(0, 2, 1)).sum(axis=0)
    return sums[xp.asarray(_pair_places(pieces.columns, size)), xp.asarray(_pair_places(pieces.factors, kinds))]


def _pair_products(values: Array) -> Array:
    """(person, term, row, draw) to (person, pair of rows, draw), summed over the terms."""
    xp = module_of(values)
    return xp.concatenate(
        [xp.einsum("ptd,ptrd->prd", values[:, :, row], values[:, :, row:]) for row in range(values.shape[2])], axis=1
    )


def _pair_places(rows: Array, size: int) -> Array:
    """Where `_pair_products` puts each two of some rows."""
    places, (first, second) = np.empty((size, size), int), np.triu_indices(size)
    places[first, second] = places[second, first] = np.arange(len(first))
    return places[np.ix_(rows, rows)]
