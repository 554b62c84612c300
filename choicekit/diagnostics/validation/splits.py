"""Which cases are held out. No case is ever split."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data import history
from choicekit.data.cases import Cases
from choicekit.errors import ChoiceKitError, check_count, check_seed


class Split(NamedTuple):
    held_out: list[Array]
    """A mask of cases for each refit."""
    method: str


def by_member(data: Cases, folds: int, holdout: float | None, seed: int) -> Split:
    units = np.arange(data.nobs) if data.members is None else data.members.codes
    what = "cases" if data.members is None else "panel members"
    count = int(units.max()) + 1
    rank = np.random.default_rng(check_seed(seed)).permutation(count)[units]
    if holdout is None:
        masks = [rank % folds == fold for fold in range(check_count("folds", folds, 2, count))]
        return Split(masks, f"{folds}-fold cross-validation over {count:,} {what} (seed {seed}).")
    held = min(max(round(holdout * count), 1), count - 1)
    return Split([rank < held], f"{held:,} of {count:,} {what} were held out (seed {seed}).")


def by_time(data: Cases, holdout: float, order: Label) -> Split:
    ranks = history.time_ranks(data, order)
    members = np.zeros(data.nobs, int) if data.members is None else data.members.codes
    # Cases at one time stay on one side, and everyone's first time is kept for fitting.
    earlier = pd.Series(ranks).groupby(members).rank(method="min").to_numpy() - 1
    is_late = (earlier >= (1 - holdout) * np.bincount(members)[members] - 1e-9) & (earlier > 0)
    if not is_late.any():
        raise ChoiceKitError(
            f"A holdout of {holdout:.0%} by time leaves no case to score. Raise it, or split by member."
        )
    whose = "the" if data.members is None else "each panel member's"
    return Split(
        [is_late], f"The last {holdout:.0%} of {whose} cases were held out: {is_late.sum():,} of {data.nobs:,}."
    )
