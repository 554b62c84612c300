"""What a fit is charged for its parameters when it is compared with another.

AIC and BIC assume independent observations. Under clustering, weights or counts, a useless parameter raises the
log-likelihood by more than they allow for. Its expected gain is its part of tr(H·V), with H the information and V
the sandwich covariance (Takeuchi), so that is the count of parameters; and the sample size is that of the clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.estimation.covariance import Covariance, in_coordinates, square_root


@dataclass(frozen=True)
class Complexity:
    parameters: float
    units: int
    """The number of independent observations or clusters."""
    groups: Sequence[Label] | None = None
    """The clusters that it allows for: none under weights alone, and None if it allows for nothing."""


def effective_complexity(classical: Array, sandwich: Covariance, estimated: int) -> Complexity:
    """`classical` is the inverse information. A parameter that ended on a boundary is not in it, and counts as one."""
    parameters = float(estimated)
    if np.isfinite(sandwich.matrix).all():
        root = square_root(classical)
        parameters += np.trace(in_coordinates(root, sandwich.matrix)) - root.shape[1]
    return Complexity(float(parameters), min(sandwich.units), list(sandwich.groups))
