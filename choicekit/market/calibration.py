"""Moving the constants until the market has known shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.names import find
from choicekit.errors import ChoiceKitError
from choicekit.market.demand import Demand

_PROBE, _TOLERANCE = 1e-6, 1e-9


@dataclass(frozen=True)
class _Targets:
    """Shares are matched as log-odds against the alternatives whose constants stay, which is nearly linear."""

    demand: Demand
    moved: Array
    log_odds: Array

    def shifted(self, demand: Demand, shifts: Array) -> Demand:
        """With shifts (point, moved alternative) added to the constants."""
        offsets = np.zeros((len(shifts), len(demand.cases.alternatives)))
        offsets[:, self.moved] = shifts
        return replace(demand, offsets=offsets if demand.offsets is None else demand.offsets + offsets)

    def gaps(self, demand: Demand, shifts: Array) -> Array:
        shares = np.maximum(self.shifted(demand, shifts).shares(), 1e-300)
        rest = np.delete(shares, self.moved, axis=1).sum(axis=1, keepdims=True)
        return np.log(shares[:, self.moved] / rest) - self.log_odds

    def at_estimate(self, shifts: Array) -> Array:
        """The gaps for each of several trials, in one pass."""
        return self.gaps(self.demand.at(np.zeros(len(shifts), int)), shifts)

    def jacobian(self, shift: Array) -> Array:
        gaps = self.at_estimate(np.vstack([shift, shift + _PROBE * np.eye(len(shift))]))
        return (gaps[1:] - gaps[0]).T / _PROBE


def calibrated(demand: Demand, shares: Mapping[Label, float]) -> Demand:
    from scipy.optimize import root

    labels = demand.cases.alternatives
    wanted = {labels.index(find(label, labels, "alternative")): share for label, share in shares.items()}
    total, names_all = sum(wanted.values()), len(wanted) == len(labels)
    if not wanted or min(wanted.values()) <= 0 or (abs(total - 1) > 0.0051 if names_all else total >= 1):
        raise ChoiceKitError(
            f"Known shares are fractions above 0. They sum to 1 if every alternative has one, and to less otherwise; "
            f"these sum to {total:g}."
        )
    # Only differences matter, so with a target for everyone the last constant stays where it is.
    moved = np.array(list(wanted)[: len(labels) - 1], int)
    if not len(moved):
        return demand
    fractions = np.array([wanted[place] for place in moved]) / (total if names_all else 1)
    targets = _Targets(demand, moved, np.log(fractions / (1 - fractions.sum())))

    solved = root(
        lambda shift: targets.at_estimate(shift[None])[0],
        np.zeros(len(moved)),
        jac=targets.jacobian,
        method="lm",
        tol=1e-13,
    )
    if not np.abs(solved.fun).max() < _TOLERANCE:
        raise ChoiceKitError(
            f"No constants give '{labels[moved[np.abs(solved.fun).argmax()]]}' its share. An alternative cannot win "
            "more than the cases in which it is on offer, nor less than those in which it is alone."
        )
    # The other points are near the estimate, so its Jacobian serves them all.
    inverse, shifts = np.linalg.pinv(targets.jacobian(solved.x)), np.tile(solved.x, (len(demand.points), 1))
    for _ in range(50):
        gaps = targets.gaps(demand, shifts)
        shifts = shifts - gaps @ inverse.T
        if np.abs(gaps).max() < 100 * _TOLERANCE:
            break
    return targets.shifted(demand, shifts)
