"""A model with values for its parameters, as users see it: its summary, alerts, predictions, plots and file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from choicekit.aliases import Frame
from choicekit.data.outside import undeclared_message
from choicekit.data.roles import Role
from choicekit.data.source import Source
from choicekit.display.document import Displayable, Document
from choicekit.display.estimate import LOWER, UPPER, Estimate
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, check_option, warn
from choicekit.paths import FileName
from choicekit.progress import with_progress
from choicekit.results import instruments, saving, summary
from choicekit.results.alerts import wrong_sign
from choicekit.results.blank_rows import refuse_misread_outside
from choicekit.results.claims import View
from choicekit.results.prediction import Predictor
from choicekit.results.sample import Observed
from choicekit.results.statistics import Statistics
from choicekit.results.training import LoadedModel, NamedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from choicekit.results.worths.averages import Averages
    from choicekit.results.worths.respondents import Respondents
    from choicekit.results.worths.utilities import Scale


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Statistics, Displayable):
    """What `fit`, `with_params` and `load` return. It is immutable, and uses statsmodels' names.

    After `with_params` it has no covariance, so it predicts but gives no standard errors.
    """

    default_model_infos: ClassVar = {"Cases": lambda fit: str(fit.nobs), "Log-likelihood": lambda fit: f"{fit.llf:.2f}"}
    """The rows that statsmodels' `summary_col` adds."""
    has_posterior: ClassVar[bool] = False
    """Whether it is a sample of a posterior, and so has no maximum of the likelihood to test or compare."""

    @property
    def model(self) -> NamedModel:
        return self.training or LoadedModel(self.specification)

    @property
    def observed(self) -> Observed:
        return self.require_training("This").observed if self.saved is None else self.saved.observed

    # A model's own commentary, which a subclass gives.

    def model_alerts(self) -> list[str]:
        """What is wrong with the estimates of this model's own parameters."""
        return []

    def price_alerts(self, price: str) -> list[str]:
        if self.specification.design.describes_chooser(price):
            return []
        return wrong_sign(self.specification, self.observed.support, self.theta, price)

    def comments(self) -> list[Section]:
        """What the summary adds below the estimates."""
        nulls = self.specification.parameters.nulls
        return [Text(f"{name} is tested against {null:g}.") for name, null in nulls.items() if null]

    def scale_notes(self) -> dict[str, str]:
        """For each parameter that is not read like a weight, a few words for its label in a plot."""
        nulls = self.specification.parameters.nulls
        return {name: f"no effect at {null:g}" for name, null in nulls.items() if null}

    def draw_model(self, ax: "Axes | None", x: str | None) -> "Axes":
        raise ChoiceKitError(f"{self.specification.kind} has no picture of its own. Use plot() for the coefficients.")

    def describe_errors(self) -> str:
        return summary.describe_errors(self.require_covariance("Describing the errors"))

    def main_names(self) -> list[str]:
        """The parameters that plots and comparisons show."""
        return self.specification.parameters.names

    def measure_notes(self) -> list[str]:
        return summary.describe_measures(self.specification, self.complexity, self.df_model)

    # Instruments.

    def instrument_alerts(self) -> list[str]:
        checks = None if self.covariance is None else self.covariance.checks
        return [] if checks is None else instruments.instrument_alerts(checks.reduced_form, {})

    def instrument_sections(self) -> list[Section]:
        checks, stage = None if self.covariance is None else self.covariance.checks, self.specification.first_stage
        sections: list[Section] = list(map(Text, instruments.describe_exogeneity(self.specification)))
        if checks is not None:
            sections += instruments.first_stage_sections(checks.reduced_form)
        if checks is not None and stage is not None:
            if checks.markets is not None:
                words = f"Shoppers share {checks.markets:,} sets of prices, so the first stage is clustered by those."
                sections.append(Text(words))
            sections += instruments.exogeneity_test(self.params, self.cov_params(), stage, self.uncertainty.df)
        return sections

    # Alerts.

    @cached_property
    def alerts(self) -> tuple[str, ...]:
        """What is wrong with the estimates, such as a λ above 1. Every table that is drawn from them repeats these."""
        return self.alerts_with(self.specification.price)

    def alerts_with(self, price: str | None) -> tuple[str, ...]:
        """The alerts, taking this column for the price."""
        alerts = []
        if self.observed.undeclared_outside is not None:
            alerts.append(undeclared_message(self.observed.undeclared_outside))
        alerts += self.model_alerts() + self.instrument_alerts()
        if price is not None:
            alerts += self.price_alerts(price)
        return tuple(alerts)

    def require_converged(self, purpose: str) -> None:
        if self.estimation is not None and self.estimation.failure:
            raise ChoiceKitError(f"{purpose} needs a fit that converged. This one did not: {self.estimation.failure}")

    def _warn_if_unconverged(self) -> None:
        if self.estimation is not None and self.estimation.failure:
            warn(f"This comes from a fit that did not converge: {self.estimation.failure}")

    # Tables.

    def derive(self, view: View, title: str) -> Estimate:
        """A view's values with their intervals."""
        interval = self.uncertainty.interval(self.uncertainty.evaluate(view.function))
        notes = (view.note,) if view.note else ()
        return Estimate.shaped(interval, view.rows, view.columns, title, notes=notes, alerts=self.alerts)

    def labelled_measures(self) -> pd.Series:
        values = self.measures | {"llf": self.llf, "aic": self.aic, "bic": self.bic}
        return pd.Series({label: values[key] for key, (label, _) in summary.MEASURES.items() if key in values})

    @with_progress
    def summary(self) -> Document:
        """The estimates, the measures of fit and anything that needs care, as a table.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> list(fit.summary().to_frame())
        ['estimate', 'std. error', 't', 'p', '95% lower', '95% upper']
        """
        return Document(self.sections())

    def sections(self) -> list[Section]:
        specification, estimation = self.specification, self.estimation
        top: list[Section] = [Heading(f"{specification.title}: {specification.formula}")]
        alerts = [Text(words, "alert") for words in self.alerts]
        if estimation is None or self.covariance is None:
            given = Text("These weights were given, not estimated.")
            return [*top, Table(self.params.to_frame("value")), given, *alerts, *self.comments()]
        if estimation.failure:
            top.append(Text(f"DID NOT CONVERGE, so these are not estimates: {estimation.failure}", "alert"))
        errors = f"Standard errors are {self.describe_errors()}."
        statistic = "z" if self.uncertainty.df is None else "t"
        columns = {"estimate": self.params, "std. error": self.bse, statistic: self.tvalues, "p": self.pvalues}
        estimates = pd.DataFrame(columns).join(self.conf_int().set_axis([LOWER, UPPER], axis=1))
        measures = self.labelled_measures()
        return [
            *top,
            Text(" ".join([*summary.describe_sample(specification), errors])),
            Table(estimates, {statistic: "hundredths", "p": "p"}),
            *alerts,
            *map(Text, summary.describe_independence(specification, self.covariance)),
            *map(Text, summary.describe_estimation(estimation, has_profile=self.profile is not None)),
            *map(Text, summary.describe_scale(specification, self.params)),
            *self.comments(),
            *([Table(measures.to_frame("value"), summary.MEASURE_FORMATS, header=False)] if len(measures) else []),
            *map(Text, self.measure_notes()),
            *self.instrument_sections(),
        ]

    @with_progress
    def plot(
        self, kind: Literal["coefficients", "model"] = "coefficients", ax: "Axes | None" = None, x: str | None = None
    ) -> "Axes":
        """Draw the fit.

        Parameters
        ----------
        kind : {"coefficients", "model"}
            The estimates with their intervals, or the model's own picture: the tree of a nested logit, the chains of
            a hierarchical one, or the fitted sigmoid of a binary `LogisticRegression`.
        ax : matplotlib.axes.Axes, optional
        x : str, optional
            The column along which the sigmoid is drawn, or the parameter whose chains are.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.plot().get_title()
        'Multinomial logit: estimates'
        """
        check_option("kind", kind, ["coefficients", "model"])
        self._warn_if_unconverged()
        if kind == "model":
            return self.draw_model(ax, x)
        params = self.params[self.main_names()]
        unknown = np.full((2, len(params)), np.nan)
        lower, upper = unknown if self.estimation is None else self.conf_int().loc[params.index].to_numpy().T
        title = f"{self.specification.title}: estimates"
        notes = self.scale_notes()
        labels = [f"{name} ({notes[name]})" if name in notes else name for name in params.index]
        return Estimate.shaped((params.to_numpy(), lower, upper), labels, None, title, alerts=self.alerts).plot(ax)

    # Conjoint and MaxDiff.

    @with_progress
    def utilities(self, by: str | None = None, scale: "Scale | None" = None, data: Frame = None) -> "Averages":
        """The utility of every level, the base included: each person's, then averaged.

        Parameters
        ----------
        by : str, optional
            A column of segments, or "class" for each latent class.
        scale : {"utility", "differences", "scores"}, optional
            Zero-centred utilities; the same, scaled so that each person's attributes have ranges that average 100;
            or a MaxDiff's scores, which sum to 100 and are its default.
        data : ChoiceData, optional
            The people and their choices, which a loaded model needs. By default, the estimation data.

        Returns
        -------
        Averages

        Examples
        --------
        >>> fit = ck.MultinomialLogit(".", ck.examples.load("conjoint")).fit()
        >>> fit.utilities().estimate["cancelling"].round(2).to_dict()
        {'no': -0.47, 'yes': 0.47}
        """
        from choicekit.results.worths.utilities import utilities

        return utilities(self, by, scale, data)

    def respondents(self, level: float = 0.95, seed: int = 0, data: Frame = None) -> "Respondents":
        """Who may have answered carelessly: at random, or with one position throughout. Nobody is removed.

        Parameters
        ----------
        level : float
            The share of random answerers that the cut-off catches. It is found by simulating them on the same tasks.
        seed : int
        data : ChoiceData, optional
            As for `utilities`.

        Returns
        -------
        Respondents

        Examples
        --------
        >>> list(ck.MultinomialLogit(".", ck.examples.load("conjoint")).fit().respondents().frame)
        ['tasks', 'root likelihood', 'cut-off', 'is below', 'always picks']
        """
        from choicekit.results.worths.respondents import respondents

        return respondents(self, level, seed, data)

    # New data.

    def accept(self, data: Frame, roles: Sequence[Role] = ()) -> Source:
        accepted = self.specification.accept(data, roles, None if self.training is None else self.training.cases)
        if accepted.is_local:
            refuse_misread_outside(accepted.local("This"), self.specification.design, lambda: self.observed)
        else:  # A worker cannot ask the fit, so what was observed goes along.
            design, observed = self.specification.design, self.observed
            accepted.parts.collect(lambda part: refuse_misread_outside(part, design, lambda: observed))
        return accepted

    def _to_predict(self, data: Frame) -> Source:
        self._warn_if_unconverged()
        return self.require_training("predict without data").given if data is None else self.accept(data)

    @with_progress
    def predict(self, data: Frame = None) -> Frame:
        """Choice probabilities.

        Parameters
        ----------
        data : ChoiceData or DataFrame, optional
            New cases, with any subset of the alternatives and no need for a choice column. Columns and
            alternatives are matched by name. If the model has an outside option, every case is offered it, with or
            without a row. By default, the estimation data.

        Returns
        -------
        Series
            On the long frame's own index: 0 where an alternative is unavailable, and NaN in cases that
            ``missing="drop"`` removes. `LogisticRegression` gives a frame with a column for each outcome.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.predict(ck.examples.load("coffee").frame.head(3)).round(2).tolist()
        [0.53, 0.35, 0.12]
        """
        return self.predictor().by_row(self._to_predict(data))

    def predictor(self, history: Frame = None) -> Predictor:
        """Only a model in which people differ has a use for their `history`."""
        return Predictor(self.specification, self.theta)

    # The file.

    @with_progress
    def save(self, path: FileName) -> None:
        """Write the estimates, their covariance and the frozen formula as JSON, with no respondent rows.

        Parameters
        ----------
        path : str or path
            The file is replaced atomically. Open it with `choicekit.load`.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> fit.save("model.json")
        """
        saving.write(self.content(), path)

    def content(self) -> saving.Content:
        content = saving.Content(
            self.specification, self.params.to_dict(), self.theta, self.observed, self.estimation, self.covariance
        )
        if self.estimation is not None:
            content = replace(content, measures=self.measures, complexity=self.complexity, profile=self.profile)
        return content

    @classmethod
    def restored(cls, saved: saving.Content) -> Self:
        return cls(saved.model, saved.theta, None, saved.estimation, saved.covariance, saved)


def checked(fit: object, purpose: str) -> Fit:
    """A fit from which figures may be derived."""
    if not isinstance(fit, Fit):
        raise ChoiceKitError(f"{purpose} takes a fit, not {type(fit).__name__}. Call .fit() on the model first.")
    fit.require_converged(purpose)
    return fit
