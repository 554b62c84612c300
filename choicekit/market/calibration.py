"""Moving the constants until the market has known shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.names import find
from choicekit.errors import ChoiceKitError
from choicekit.market.state import State


def calibrated(state: State, shares: Mapping[Any, float]) -> State:
    labels = state.data.alternatives
    targets = {labels.index(find(label, labels, "alternative")): share for label, share in shares.items()}
    total, everyone = sum(targets.values()), len(targets) == len(labels)
    if not targets or min(targets.values()) <= 0 or (abs(total - 1) > 0.0051 if everyone else total >= 1):
        raise ChoiceKitError(
            f"Known shares are fractions above 0. They sum to 1 if every alternative has one, and to less otherwise; "
            f"these sum to {total:g}."
        )
    # Only differences matter, so with a target for everyone the last constant stays where it is.
    moved = np.array(list(targets)[: len(labels) - 1])
    wanted = np.array(list(targets.values()))[: len(moved)] / (total if everyone else 1)
    directions = np.eye(len(labels))[moved]

    def gaps(points: Array, offsets: Array) -> Array:
        found = np.maximum(state.with_points(points, offsets).shares(), 1e-300)
        rest = np.delete(found, moved, axis=1).sum(axis=1, keepdims=True)
        return np.log(found[:, moved] / rest) - np.log(wanted / (1 - wanted.sum()))

    state.blocks  # noqa: B018 - built once here, and shared by every trial
    start = np.zeros((len(state.points), len(labels))) if state.offsets is None else state.offsets
    shift, probes = np.zeros(len(labels)), np.vstack([np.zeros(len(labels)), 1e-6 * directions])
    lengths = 0.5 ** np.arange(8)[:, None]
    for _ in range(60):
        found = gaps(state.points[[0] * len(probes)], start[0] + shift + probes)
        slopes = np.linalg.pinv((found[1:] - found[0]) / 1e-6)
        if np.abs(found[0]).max() < 1e-11:
            offsets = start + shift
            for _ in range(2):
                offsets = offsets - gaps(state.points, offsets) @ slopes @ directions
            return state.with_points(state.points, offsets)
        step = found[0] @ slopes @ directions
        trials = shift - lengths * step * min(1, 10 / max(np.abs(step).max(), 1e-300))
        shift = trials[np.square(gaps(state.points[[0] * len(trials)], start[0] + trials)).sum(axis=1).argmin()]
    raise ChoiceKitError(
        f"No constants give '{labels[moved[np.abs(found[0]).argmax()]]}' its share. An alternative cannot win more "
        "than the cases in which it is on offer, nor less than those in which it is alone."
    )
