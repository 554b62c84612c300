"""Covariance matrices as Cholesky factors, which are estimated, and as deviations and correlations, which are shown."""

import numpy as np

from choicekit.arrays import Array
from choicekit.errors import ChoiceKitError, listing


def names(labels: list[str]) -> list[str]:
    """The standard deviations, then the correlations."""
    pairs = zip(*np.tril_indices(len(labels), -1), strict=True)
    return [f"sd:{label}" for label in labels] + [f"corr:{labels[column]}:{labels[row]}" for row, column in pairs]


def root_of(entries: Array) -> Array:
    """The lower triangular matrix with these entries, row by row."""
    root = np.zeros((int(np.sqrt(2 * len(entries))),) * 2)
    root[np.tril_indices(len(root))] = entries
    return root


def shown(entries: Array) -> Array:
    root = root_of(entries)
    deviations = np.linalg.norm(root, axis=1)
    unit = root / np.maximum(deviations, 1e-300)[:, None]
    return np.append(deviations, (unit @ unit.T)[np.tril_indices(len(root), -1)])


def entries_of(values: Array, parameter_names: list[str]) -> Array:
    """The inverse of `shown`."""
    size = int(np.sqrt(2 * len(values)))
    matrix = np.eye(size) * (1 + 1e-13)
    matrix[np.tril_indices(size, -1)] = values[size:]
    if (values[:size] < 0).any() or np.linalg.eigvalsh(matrix).min() <= 0:
        raise ChoiceKitError(
            f"{listing(parameter_names)} do not form a covariance matrix. Standard deviations must not be negative, "
            "and the correlations must lie between -1 and 1 and agree with each other."
        )
    return (values[:size, None] * np.linalg.cholesky(matrix))[np.tril_indices(size)]
