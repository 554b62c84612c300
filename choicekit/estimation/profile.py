"""Intervals and tests from the profile of a penalised likelihood, which is far from quadratic under separation."""

from dataclasses import dataclass, replace

import numpy as np

from choicekit.aliases import Array
from choicekit.estimation.optimiser import Objective, Search, maximise

_TOLERANCE = 1e-4
"""How near a bound's signed root comes to its target."""


@dataclass(frozen=True)
class Profile:
    """The highest value of an objective as one linear function of `theta`, row·theta, leaves its estimate."""

    objective: Objective
    theta: Array
    """The maximum."""
    peak: float
    root: Array
    """A square root of the inverse information, whose columns span the free directions."""
    row: Array

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.row @ self.root))

    def signed_root(self, shift: float) -> float:
        """The square root of the likelihood-ratio statistic, where the function is this far from its estimate."""
        loading = self.row @ self.root
        # A quadratic objective would have its best point here; the directions at right angles keep the function fixed.
        start = self.theta + shift * self.root @ loading / (loading @ loading)
        others = self.root @ np.linalg.svd(loading[None])[2][1:].T
        search = Search(maxiter=200, tolerance=1e-6, basis=others)
        best = maximise(self.objective, start, search if others.size else replace(search, maxiter=0), secant=True)
        return float(np.sqrt(max(2 * (self.peak - best.value), 0)))

    def reach(self, target: float, side: int) -> float:
        """How far the function goes to one side before the signed root is at the target."""
        inner, inner_root = 0.0, 0.0
        outer, outer_root = np.inf, np.inf
        distance = target * self.standard_error
        for _ in range(100):
            root = self.signed_root(side * distance)
            if abs(root - target) < _TOLERANCE:
                break
            if root < target:
                inner, inner_root = distance, root
            else:
                outer, outer_root = distance, root
            if outer == np.inf:
                distance *= min(target / max(root, 1e-9), 3)
            else:
                # The signed root is nearly linear, so interpolating does well. Each step still shrinks the bracket.
                distance = inner + (outer - inner) * np.clip(
                    (target - inner_root) / (outer_root - inner_root), 0.02, 0.98
                )
        return side * distance
