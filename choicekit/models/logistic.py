"""Binary logistic and softmax regression: the logit with only a chooser part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from choicekit.aliases import Frame, Label
from choicekit.data.names import text
from choicekit.data.observations import Observations
from choicekit.data.roles import Role
from choicekit.data.source import Source, is_source
from choicekit.design.formula import Formula, FormulaParts, Part
from choicekit.design.missing import Missing
from choicekit.errors import ChoiceKitError
from choicekit.estimation.parameters import Parameters
from choicekit.models.logit import LogitSpecification, MultinomialLogit
from choicekit.models.sigmoid import draw_sigmoid
from choicekit.results.claims import View
from choicekit.results.fit import Fit
from choicekit.results.new_data import roles_in
from choicekit.results.options import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True)
class RegressionOptions(Options):
    weight: Label = None
    panel: Label = None

    def parts(self, formula: Formula) -> FormulaParts:
        return FormulaParts(generic=Part([]), chooser=formula.parts[0], specific=Part([]), personal=Part([]))


@dataclass(frozen=True)
class RegressionSpecification(LogitSpecification):
    options: RegressionOptions
    title = "Logistic regression"

    @property
    def weight_names(self) -> list[str]:
        design, names = self.design, []
        for place, (variable, code) in enumerate(design.weights):
            name = "Intercept" if place in design.constant_positions else variable
            names.append(name if len(design.alternatives) == 2 else f"{name}:{text(design.alternatives[code or 0])}")
        return names

    def make_parameters(self) -> Parameters:
        return Parameters.of(self.design, weight_names=self.weight_names)

    def log_odds(self) -> View:
        base, *others = map(text, self.design.alternatives)
        outcome = "its outcome" if len(others) > 1 else others[0]
        note = f"exp(β): the factor by which one more unit multiplies the odds of {outcome} against {base}."
        return self.weights()._replace(note=note)

    def accept(self, data: Frame, roles: Sequence[Role] = (), earlier: Source | None = None) -> Source:
        found = roles_in(data, self.sample, roles)
        return Observations(data, found.get("choice"), None, found.get("weight"), self.sample.alternatives)


class RegressionFit(Fit):
    def draw_model(self, ax: "Axes | None", x: str | None) -> "Axes":
        return draw_sigmoid(self, ax, x)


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

    Examples
    --------
    >>> alto = ck.examples.load("coffee").frame.query("brand == 'Alto'")
    >>> ck.LogisticRegression("bought ~ price", alto).fit().params.round(2).to_dict()
    {'Intercept': 5.33, 'price': -0.91}
    """

    specification_class = RegressionSpecification
    fit_class = RegressionFit

    def __init__(
        self,
        formula: str,
        data: Frame,
        missing: Missing = "raise",
        *,
        base: Label = None,
        weight: str | None = None,
        panel: str | None = None,
    ) -> None:
        self.build(formula, data, missing, RegressionOptions(base=base, weight=weight, panel=panel))

    def source(self, formula: Formula, data: Frame, options: Options) -> Source:
        if formula.outcome is None or len(formula.parts) > 1:
            raise ChoiceKitError(
                "LogisticRegression takes a formula of one part that names the outcome: 'y ~ x1 + x2'."
            )
        if is_source(data):
            if data.roles.alt is None:
                return data
            raise ChoiceKitError(
                "LogisticRegression takes a frame with one row per observation. For ChoiceData, use MultinomialLogit."
            )
        columns = cast(RegressionOptions, options)
        rows = Observations(data, formula.outcome, columns.panel, columns.weight)
        _refuse_measurement(rows)
        return rows


def _refuse_measurement(rows: Observations) -> None:
    outcomes = rows.coded(rows.roles.choice).labels
    if outcomes.dtype.kind in "iuf" and (len(outcomes) > 50 or (len(outcomes) > 2 and (outcomes % 1 != 0).any())):
        raise ChoiceKitError(
            f"'{rows.roles.choice}' looks like a measurement, with {len(outcomes):,} different numbers, and logistic "
            "regression is for a few outcomes. Group it; or, if they are labels, make them text."
        )
