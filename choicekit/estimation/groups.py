"""The kinds of parameter. Each group owns its names, its transform, its null value and its bounds.

Every method takes and gives only the group's own values. `values` are in the kernel's form and `params` as reported.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from choicekit.aliases import Array
from choicekit.errors import ChoiceKitError, listing


@dataclass(frozen=True)
class Group:
    """Parameters such as weights, which may have any value and are reported as the kernel uses them."""

    names: Sequence[str]

    null: ClassVar[float] = 0.0
    """What the summary tests against."""
    null_is_on_boundary: ClassVar[bool] = False
    joint_subject: ClassVar[str | None] = None
    """What they describe together, if `reported` is not linear. They can then be held only together."""

    def start(self) -> Array:
        """The values from which a search begins, by default those at which they have no effect."""
        return np.full(len(self.names), self.null)

    def reported(self, values: Array) -> Array:
        return values

    def working(self, params: Array) -> Array:
        """The inverse of `reported`. It refuses values that the model cannot have."""
        return params

    def admits(self, values: Array) -> bool:
        """Whether the likelihood is defined here."""
        return True

    def bounds_reached(self, values: Array, curvatures: Array) -> dict[int, float]:
        """Those that have reached a bound, each with the value to hold it at."""
        return {}

    def runaways(self, values: Array) -> dict[int, str]:
        """Those that are on their way to a limit that is no estimate, each with that limit in words."""
        return {}


class Positive(Group):
    """Scales such as a nest's λ, which have no effect at 1."""

    null = 1.0

    def working(self, params: Array) -> Array:
        for name, value in zip(self.names, params, strict=True):
            if not value > 0:
                raise ChoiceKitError(f"'{name}' must be above 0, not {value:g}.")
        return params

    def admits(self, values: Array) -> bool:
        return bool((values > 0).all())

    def runaways(self, values: Array) -> dict[int, str]:
        return {at: "0" if value < 1 else "infinity" for at, value in enumerate(values) if not 1e-4 < value < 1e3}


class StandardDeviations(Group):
    null_is_on_boundary = True

    def working(self, params: Array) -> Array:
        for name, value in zip(self.names, params, strict=True):
            if value < 0:
                raise ChoiceKitError(f"'{name}' is a standard deviation, so it cannot be {value:g}.")
        return params

    def bounds_reached(self, values: Array, curvatures: Array) -> dict[int, float]:
        """Those that are 0 but for simulation noise. Every score vanishes there, so they have no standard error."""
        squared_z = values**2 * curvatures
        return dict.fromkeys(np.flatnonzero((values < 0) | ((squared_z > 0) & (squared_z < 0.02))).tolist(), 0.0)


@dataclass(frozen=True)
class CholeskyFactor(Group):
    """A covariance matrix: estimated as its lower factor, row by row, and reported as deviations and correlations."""

    is_normalised: bool = False
    """Whether the first standard deviation is 1, and so no parameter."""

    null_is_on_boundary = True
    joint_subject = "one covariance matrix"

    @classmethod
    def over(cls, labels: Sequence[str], is_normalised: bool = False) -> Self:
        pairs = [(row, column) for row in range(len(labels)) for column in range(row)]
        names = [f"sd:{label}" for label in labels] + [f"corr:{labels[column]}:{labels[row]}" for row, column in pairs]
        return cls(names[is_normalised:], is_normalised)

    @property
    def size(self) -> int:
        return int(np.sqrt(2 * (len(self.names) + self.is_normalised)))

    def _whole(self, values: Array) -> Array:
        return np.append(1, values) if self.is_normalised else values

    def root(self, values: Array) -> Array:
        root = np.zeros((self.size, self.size))
        root[np.tril_indices(self.size)] = self._whole(values)
        return root

    def values_of(self, root: Array) -> Array:
        return root[np.tril_indices(self.size)][self.is_normalised :]

    def start(self) -> Array:
        return self.values_of(np.eye(self.size))

    def reported(self, values: Array) -> Array:
        root = self.root(values)
        deviations = np.linalg.norm(root, axis=1)
        unit_rows = root / np.maximum(deviations, 1e-300)[:, None]
        correlations = (unit_rows @ unit_rows.T)[np.tril_indices(self.size, -1)]
        return np.append(deviations, correlations)[self.is_normalised :]

    def working(self, params: Array) -> Array:
        if not self.names:
            return params
        deviations, correlations = np.split(self._whole(params), [self.size])
        matrix = np.eye(self.size) * (1 + 1e-13)  # The excess lets a correlation be exactly 1.
        matrix[np.tril_indices(self.size, -1)] = correlations
        if (deviations < 0).any() or np.linalg.eigvalsh(matrix).min() <= 0:
            raise ChoiceKitError(
                f"{listing(self.names)} do not form a covariance matrix. Standard deviations must not be negative, "
                "and the correlations must lie between -1 and 1 and agree with each other."
            )
        return self.values_of(deviations[:, None] * np.linalg.cholesky(matrix))


class Simplex(Group):
    """Shares of a whole, whose last part is the rest and no parameter. The kernel has log-odds against that part."""

    null_is_on_boundary = True
    joint_subject = "the shares of one whole"
    _NONE = -40.0
    """The log-odds that stand for a share of 0."""

    def reported(self, values: Array) -> Array:
        return np.where(values > self._NONE, np.exp(values - np.logaddexp.reduce(np.append(values, 0))), 0)

    def working(self, params: Array) -> Array:
        if (params < 0).any() or params.sum() >= 1:
            raise ChoiceKitError(f"Shares are 0 or more and sum to less than 1. Correct {listing(self.names)}.")
        return np.log(params / (1 - params.sum()), out=np.full(len(params), self._NONE), where=params > 0)

    def bounds_reached(self, values: Array, curvatures: Array) -> dict[int, float]:
        return dict.fromkeys(np.flatnonzero(self.reported(values) < 1e-4).tolist(), self._NONE)

    def runaways(self, values: Array) -> dict[int, str]:
        return {at: "1" for at, share in enumerate(self.reported(values)) if share > 1 - 1e-6}


class Allocation(Group):
    """The parts of an alternative in its nests, but for the last, which is the rest.

    The kernel has the log-odds by which each nest takes from what the earlier ones left, so any part can reach 0 or 1.
    """

    null_is_on_boundary = True
    joint_subject = "the parts of one whole"
    _ALL, _NEARLY_ALL = 60.0, 8.0

    def start(self) -> Array:
        """Equal parts."""
        return -np.log(np.arange(len(self.names), 0, -1))

    def reported(self, values: Array) -> Array:
        taken = np.where(np.abs(values) < self._ALL, (1 + np.tanh(values / 2)) / 2, values > 0)
        return taken * np.append(1, np.cumprod(1 - taken)[:-1])

    def working(self, params: Array) -> Array:
        if (params < 0).any() or params.sum() > 1 + 1e-12:
            raise ChoiceKitError(f"Allocations are 0 or more and sum to at most 1. Correct {listing(self.names)}.")
        left = 1 - np.cumsum(params)
        odds = np.maximum(params, 1e-300) / np.where(left > 1e-12, left, 1e-200)
        return np.clip(np.log(odds), -self._ALL, self._ALL)

    def bounds_reached(self, values: Array, curvatures: Array) -> dict[int, float]:
        """Once a nest has taken all that was left, the later ones have nothing to take."""
        is_late = np.append(False, np.cumsum(values > self._NEARLY_ALL)[:-1] > 0)
        bounds = np.where(is_late, -self._ALL, np.copysign(self._ALL, values))
        return {at: bounds[at] for at in np.flatnonzero(is_late | (np.abs(values) > self._NEARLY_ALL)).tolist()}
