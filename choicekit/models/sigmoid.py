"""The picture of a binary regression: its fitted curve, beside the observed shares."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import text
from choicekit.data.roles import role_column
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut, Layout
from choicekit.errors import ChoiceKitError
from choicekit.results.claims import View
from choicekit.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CASES = 2000
"""The curve along a column is averaged over about this many."""


def draw_sigmoid(fit: Fit, ax: "Axes | None", x: str | None) -> "Axes":
    """Against the log-odds, or along a column with the other variables as they are."""
    from scipy.special import expit

    from choicekit.display import plots

    data, design = fit.require_training("The sigmoid").cases.local("The sigmoid"), fit.specification.design
    if len(data.alternatives) != 2:
        raise ChoiceKitError("A sigmoid needs two outcomes. For more, plot Market(fit).marginal_effects(column).")
    column = role_column(data.table, "x", x)
    if column is None and len(design.variables.columns) == len(design.variables.numeric_columns) == 1:
        column = design.variables.numeric_columns[0]
    whole = _as_one_block(fit, data)
    if column is None:
        along = fit.specification.utility.values(fit.theta, whole)[1]
        grid = pd.Index(np.linspace(along.min(), along.max(), 80), name="fitted log-odds")
        log_odds = pd.DataFrame({"estimate": grid, "lower": np.nan, "upper": np.nan}, grid)
    else:
        along = data.numbers(column)
        log_odds = _log_odds_along(fit, data, column, np.linspace(along.min(), along.max(), 60))
    ylabel = f"probability that {data.roles.choice} is {text(design.alternatives[1])}"
    points = _observed_shares(along, whole)
    title = "Fitted sigmoid, with observed shares"
    return plots.curves({"fitted": expit(log_odds)}, title, ylabel, ax, points=points, percent=True)


def _as_one_block(fit: Fit, data: Cases) -> Block:
    return BlockBuilder(fit.specification.design, data, Layout()).build(Cut(np.arange(data.nobs), is_aligned=True))


def _log_odds_along(fit: Fit, data: Cases, column: Label, grid: Array) -> pd.DataFrame:
    sample = data.subset(np.isin(np.arange(data.nobs), np.linspace(0, data.nobs - 1, _MOST_CASES).astype(int)))
    blocks = [_as_one_block(fit, sample.with_values({sample.column_name(column): value})) for value in grid]

    def log_odds(theta: Array) -> Array:
        shares = np.array([fit.specification.kernel.probabilities(theta, block) @ block.mass for block in blocks])
        return np.log(np.maximum(shares, 1e-300)) @ [-1, 1]

    return fit.derive(View(log_odds, list(grid)), "").to_frame().rename_axis(column)


def _observed_shares(along: Array, block: Block) -> pd.Series:
    """By each value, or by tenth if there are many, at the bin's mean."""
    has_few_values = len(np.unique(along)) <= 12
    bins = along if has_few_values else pd.qcut(along, min(10, len(along) // 5 + 1), duplicates="drop")
    table = pd.DataFrame({"x": along, "y": block.chosen[1], "one": 1})
    sums = table.mul(block.mass, axis=0).groupby(bins, observed=True).sum()
    return pd.Series((sums["y"] / sums["one"]).to_numpy(), sums["x"] / sums["one"])
