"""The formula functions that learn from the data once, and then apply what they learnt to any data.

Each learns through sums over the data, so that partitioned data give the same state as local data.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, TypedDict, TypeVar

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.errors import ChoiceKitError, check_count

T = TypeVar("T")


class Collect(Protocol):
    def __call__(self, function: Callable[[Array], T]) -> list[T]:
        """Apply a function to the argument's values in each part of the data."""


class Learnt(TypedDict, total=False):
    """What one call has learnt. Each function has keys of its own."""

    mean: float
    sd: float
    powers: int
    shifts: list[float]
    norms: list[float]
    knots: list[float]
    degree: int


class Transform(NamedTuple):
    learn: Callable[..., Learnt]
    apply: Callable[[Array, Learnt], Array]


def width_of(state: Learnt) -> int | None:
    """How many columns a polynomial or spline makes; None for the other functions."""
    if "knots" in state:
        return len(state["knots"]) + state["degree"] - 2
    return len(state["shifts"]) if "shifts" in state else state.get("powers")


def _mean(collect: Collect, function: Callable[[Array], Array]) -> float:
    total, size = np.sum(collect(lambda x: (function(x).sum(), len(x))), axis=0)
    return float(total / size)


def _learn_center(collect: Collect) -> Learnt:
    return {"mean": _mean(collect, np.asarray), "sd": 1.0}


def _learn_scale(collect: Collect) -> Learnt:
    mean = _mean(collect, np.asarray)
    squares, size = np.sum(collect(lambda x: (np.square(x - mean).sum(), len(x))), axis=0)
    if not squares > 0:
        raise ChoiceKitError("it has the same value in every row")
    return {"mean": mean, "sd": float(np.sqrt(squares / (size - 1)))}


def _standardise(x: Array, state: Learnt) -> Array:
    return (x - state["mean"]) / state["sd"]


def _polynomials(x: Array, state: Learnt) -> list[Array]:
    """Monic orthogonal polynomials of degree 0 upwards, by their three-term recurrence."""
    columns, norms = [np.ones_like(x)], state["norms"]
    for degree, shift in enumerate(state["shifts"]):
        below = norms[degree] / norms[degree - 1] * columns[-2] if degree else 0
        columns.append((x - shift) * columns[-1] - below)
    return columns


def _moments(x: Array, state: Learnt) -> tuple[float, float]:
    square = _polynomials(x, state)[-1] ** 2
    return square.sum(), x @ square


def _learn_poly(collect: Collect, degree: int = 1, raw: bool = False) -> Learnt:
    check_count("its degree", degree, 1, 20)
    if raw:
        return {"powers": degree}
    if len(np.unique(np.concatenate(collect(lambda x: pd.unique(x)[: degree + 1])))) <= degree:
        raise ChoiceKitError("its degree must be below the number of distinct values")
    state: Learnt = {"shifts": [], "norms": []}
    for _ in range(degree + 1):
        norm, moment = np.sum(collect(partial(_moments, state=state)), axis=0)
        state = {"shifts": [*state["shifts"], float(moment / norm)], "norms": [*state["norms"], float(norm)]}
    return {"shifts": state["shifts"][:-1], "norms": state["norms"]}


def _poly(x: Array, state: Learnt) -> Array:
    if "powers" in state:
        return x ** np.arange(1, state["powers"] + 1)[:, None]
    return np.array(_polynomials(x, state)[1:]) / np.sqrt(state["norms"][1:])[:, None]


def _learn_bs(collect: Collect, df: int | None = None, knots: list[float] | None = None, degree: int = 3) -> Learnt:
    check_count("its degree", degree, 1, 5)
    counts = pd.concat(collect(lambda x: pd.Series(x).value_counts())).groupby(level=0).sum()
    values, ends = counts.index.to_numpy(), counts.to_numpy().cumsum()
    if knots is None:
        inner = check_count("its df", degree if df is None else df, degree, 50) - degree
        # Quantiles from the counts of distinct values, interpolated as R's are.
        ranks = np.linspace(0, ends[-1] - 1, inner + 2)[1:-1]
        below, above = (values[np.searchsorted(ends, rank, "right")] for rank in (np.floor(ranks), np.ceil(ranks)))
        knots = list(below + ranks % 1 * (above - below))
    knots = [values[0], *sorted(knots), values[-1]]
    if not (np.diff(knots) > 0).all():
        raise ChoiceKitError("its knots must differ and lie inside the range of the data; lower df or give knots=[...]")
    return {"knots": [float(knot) for knot in knots], "degree": degree}


def _bs(x: Array, state: Learnt) -> Array:
    """A B-spline basis less its first column. Beyond the range of the data, the end pieces continue, as in R."""
    from scipy.interpolate import BSpline

    degree = state["degree"]
    knots = np.pad(state["knots"], degree, mode="edge")
    return BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)(x).T


TRANSFORMS = {
    "center": Transform(_learn_center, _standardise),
    "scale": Transform(_learn_scale, _standardise),
    "poly": Transform(_learn_poly, _poly),
    "bs": Transform(_learn_bs, _bs),
}
