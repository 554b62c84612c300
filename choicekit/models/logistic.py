"""Binary logistic and softmax regression: the logit with only a chooser part."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import text
from choicekit.data.observations import Observations
from choicekit.design.building import BlockBuilder
from choicekit.design.formula import Formula, Part
from choicekit.design.layout import Cut
from choicekit.errors import ChoiceKitError
from choicekit.models.base import Model
from choicekit.models.logit import MultinomialLogit
from choicekit.results.fit import Fit
from choicekit.results.records import View


class LogisticRegression(MultinomialLogit):
    """Binary logistic or softmax regression, on one row for each observation.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x1 + x2"``.
    data : DataFrame
        A pandas, Polars or Arrow table.
    missing : {"raise", "drop"}
        Whether a missing value is an error or removes its row.
    base : label, optional
        The outcome that the others are measured against. By default, the first in sorted order.
    weight, panel : str, optional
        The columns of sampling weights, and of whom each row belongs to.
    """

    title = "Logistic regression"

    def __init__(
        self,
        formula: str,
        data: Any,
        missing: str = "raise",
        *,
        base: Any = None,
        weight: str | None = None,
        panel: str | None = None,
    ) -> None:
        Model.__init__(self, formula, data, missing, base=base, weight=weight, panel=panel)

    def _source(self, formula: Formula, data: Any) -> Cases:
        if formula.outcome is None or len(formula.parts) > 1:
            raise ChoiceKitError(
                "LogisticRegression takes a formula of one part that names the outcome: 'y ~ x1 + x2'."
            )
        if isinstance(data, ChoiceData):
            raise ChoiceKitError(
                "LogisticRegression takes a frame with one row per observation. For ChoiceData, use MultinomialLogit."
            )
        if isinstance(data, Observations):
            return data
        rows = Observations(data, formula.outcome, self.options["panel"], self.options["weight"])
        outcomes = rows.coded(rows.choice).labels
        if outcomes.dtype.kind in "iuf" and (len(outcomes) > 50 or (len(outcomes) > 2 and (outcomes % 1 != 0).any())):
            raise ChoiceKitError(
                f"'{rows.choice}' looks like a measurement, with {len(outcomes):,} different numbers, and logistic "
                "regression is for a few outcomes. Group it; or, if they are labels, make them text."
            )
        return rows

    def _parts(self, formula: Formula) -> list[Part]:
        none = Part([], intercept=True)
        return [none, formula.parts[0], none, none]

    @property
    def weight_names(self) -> list[str]:
        labels, constants = self.design.alternatives, self.design.constant_positions
        return [
            ("Intercept" if place < constants.stop else name) + f":{text(labels[code or 0])}" * (len(labels) > 2)
            for place, (name, code) in enumerate(self.design.weights)
        ]

    def log_odds(self) -> View:
        outcome = "its outcome" if len(self.design.alternatives) > 2 else text(self.design.alternatives[1])
        note = (
            f"exp(β): the factor by which one more unit multiplies the odds of {outcome} against "
            f"{text(self.design.alternatives[0])}."
        )
        return self.weights()._replace(note=note)

    def accept(self, data: Any, roles: Sequence[str] = ()) -> Cases:
        if isinstance(data, Observations):
            return data
        found = self.roles_in(data, roles)
        return Observations(data, found.get("choice"), None, found.get("weight"), self.sample.alternatives)

    def plot(self, fit: Fit, ax: Any, **options: Any) -> Any:
        """The sigmoid against the log-odds, or along the column `x` with the other variables as they are."""
        from scipy.special import expit

        from choicekit.display import plots

        data = self.estimation_data("The sigmoid")
        if not isinstance(data, Observations) or len(data.alternatives) != 2:
            raise ChoiceKitError("A sigmoid needs two outcomes. For more, plot Market(fit).marginal_effects(column).")
        outcome, numeric = (
            self.design.alternatives[1],
            [name for name, is_number in self.design.variables.columns().items() if is_number],
        )
        name = data.role_column("x", options.get("x")) or (
            numeric[0] if len(self.design.variables.columns()) == len(numeric) == 1 else None
        )
        some = np.unique(np.linspace(0, data.nobs - 1, 2000).astype(int))

        def blocks(data: Cases, cases: Any) -> Any:
            return BlockBuilder(self.design, data, self.layout).build(Cut(cases, None, 1, aligned=True))

        if name is None:
            along = self.kernel.utility.values(fit.theta, blocks(data, np.arange(data.nobs)))[1]
            grid = np.linspace(along.min(), along.max(), 80)
            curve = pd.DataFrame(
                {"estimate": expit(grid), "lower": np.nan, "upper": np.nan}, pd.Index(grid, name="fitted log-odds")
            )
        else:
            along, sample = data.numbers(name), data.subset(np.isin(np.arange(data.nobs), some))
            grid = np.linspace(along.min(), along.max(), 60)
            changed = [
                blocks(sample.with_values({sample.column_name(name): value}), np.arange(len(some))) for value in grid
            ]

            def log_odds(theta: Any) -> Any:
                shares = np.array([self.kernel.probabilities(theta, block) @ block.mass for block in changed])
                return np.log(np.maximum(shares, 1e-300)) @ [-1, 1]

            curve = expit(fit.derive(View(log_odds, list(grid)), "").to_frame().rename_axis(name))
        table = pd.DataFrame({"x": along, "y": data.outcome_codes == data.alternatives.index(outcome), "one": 1})
        bins = along if len(np.unique(along)) <= 12 else pd.qcut(along, min(10, data.nobs // 5 + 1), duplicates="drop")
        sums = table.mul(data.case_mass(), axis=0).groupby(bins, observed=True).sum()
        points = pd.Series((sums["y"] / sums["one"]).to_numpy(), sums["x"] / sums["one"])
        ylabel = f"probability that {data.choice} is {text(outcome)}"
        return plots.curves(
            {"fitted": curve}, "Fitted sigmoid, with observed shares", ylabel, ax, points=points, percent=True
        )
