"""Refitting a model on part of its data, and the table of how it does on the rest."""

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Unpack, cast

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.roles import role_column
from choicekit.diagnostics.validation import scoring, splits
from choicekit.display.document import Displayable
from choicekit.display.numbers import Format
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, check_option, check_share
from choicekit.models.base import FitOptions, Model, model_of
from choicekit.progress import with_progress
from choicekit.results.fit import Fit, checked
from choicekit.results.new_data import offering_outside
from choicekit.results.people import find_members

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Displayable):
    """The result of `validate`.

    Attributes
    ----------
    scores : DataFrame
        Log-loss, hit rate, share error and calibration error, for the model and each baseline.
    calibration : DataFrame
        The share that was chosen, by tenth of the predicted probability.
    """

    scores: pd.DataFrame
    calibration: pd.DataFrame
    method: str

    def sections(self) -> list[Section]:
        formats: dict[str, Format] = {
            "log-loss": "thousandths",
            "hit rate": "percent",
            "share error": "percent",
            "calibration error": "percent",
        }
        note = (
            "Lower is better, except for the hit rate. Share error is the mean gap between predicted and observed "
            "market shares, and calibration error that between predicted probabilities and how often they came true."
        )
        return [Heading("Fit on held-out data"), Table(self.scores, formats), Text(self.method), Text(note)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the calibration: a well-calibrated model lies on the diagonal.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.validate(fit).plot().get_title()
        'Calibration on held-out data'
        """
        from choicekit.display import plots

        return plots.calibration(self.calibration, "Calibration on held-out data", ax)


@with_progress
def validate(
    model: Model | Fit,
    by: Literal["member", "time"] = "member",
    folds: int = 5,
    holdout: float | ChoiceData | None = None,
    order: str | None = None,
    seed: int = 0,
    **fit_options: Unpack[FitOptions],
) -> Validation:
    """Refit a model on part of its data and score it on the rest, beside two baselines. No case is ever split.

    Parameters
    ----------
    model : model or Fit
        A fit is refitted with its own fixed parameters, constraints and penalty.
    by : {"member", "time"}
        "member" holds out whole panel members, or cases if there is no panel. "time" holds out the last cases of
        each member, or of the data if there is no panel; a mixture then uses each member's earlier choices.
    folds : int
        The number of folds in cross-validation by member.
    holdout : float or ChoiceData, optional
        Hold out this share once, in place of cross-validation. By time it is 0.2 by default. Or other cases to score
        a fit on as it is, such as a survey's ``data.holdout``; a mixture then uses each person's own tastes.
    order : str, optional
        The column of numbers or dates that gives the time, if numeric case ids do not.
    seed : int
    **fit_options
        Passed to `fit`.

    Returns
    -------
    Validation

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.validate(fit).scores["hit rate"].round(2).to_dict()
    {'model': 0.46, 'market share': 0.24, 'same as last time': 0.25}
    """
    check_option("by", by, ["member", "time"])
    if isinstance(holdout, Cases):
        return _on_other_cases(model.fit(**fit_options) if isinstance(model, Model) else model, holdout)
    if holdout is not None:
        check_share("holdout", holdout)
    if isinstance(model, Fit):
        fit_options = _options_of(model) | fit_options
        model = model_of(model, "validate")
    if not isinstance(model, Model):
        raise ChoiceKitError(f"validate takes a model or a fit, not {type(model).__name__}.")
    model.check_fit_options(fit_options, ["by", "folds", "holdout", "order", "seed"])
    if model.specification.first_stage is None and "cov" in inspect.signature(model.fit).parameters:
        fit_options.setdefault("cov", "hessian")  # Scores need no standard errors, and this kind is free.
    data = model.cases.local("validate")
    order = role_column(data.table, "order", order)
    data.require_choices()
    split = (
        splits.by_time(data, holdout or 0.2, order) if by == "time" else splits.by_member(data, folds, holdout, seed)
    )
    is_mixture = model.specification.mixture is not None
    uses_own_tastes = is_mixture and by == "time" and data.members is not None

    answers = scoring.Answers.of(data)
    previous = None if data.shelf is None else data.shelf.previous_choices(order)
    predictions = {"model": np.zeros(data.cell_count)}
    for is_held in split.held_out:
        is_own = is_held[answers.case]
        own = answers.places[is_own]
        predictions["model"][own] = _refit_and_predict(model, data, is_held, uses_own_tastes, fit_options)
        for name, values in scoring.baselines(answers, ~is_held, previous).items():
            predictions.setdefault(name, np.zeros(data.cell_count))[own] = values[is_own]

    is_scored = np.any(split.held_out, axis=0)
    answers = answers.of_cases(is_scored)
    method = split.method
    if is_mixture:
        tastes = (
            "each person's own tastes, from their earlier choices" if uses_own_tastes else "the population's tastes"
        )
        method += f" Predictions use {tastes}."
    return _scored(predictions, answers, data, method)


def _scored(predictions: dict[str, Array], answers: scoring.Answers, data: Cases, method: str) -> Validation:
    scores = {name: scoring.scores(by_cell, answers) for name, by_cell in predictions.items()}
    clusters = answers.case if data.members is None else data.members.codes[answers.case]
    method += " Only the first pick of each case is scored." if data.roles.has_stages else ""
    return Validation(pd.DataFrame(scores).T, scoring.calibration(predictions["model"], answers, clusters), method)


def _on_other_cases(fit: Fit, holdout: Cases) -> Validation:
    specification = checked(fit, "validate").specification
    cases = offering_outside(fit.accept(holdout).local("validate"), specification.sample, specification.design)
    cases = specification.completeness(with_outcome=True).complete_cases(cases)
    cases.require_choices()
    training = None if fit.training is None else fit.training.cases.local("validate")
    people = None if training is None or specification.mixture is None else training.members
    is_known = people is not None and bool((find_members(cases, people.labels) >= 0).any())
    answers, equal = scoring.Answers.of(cases), np.zeros(cases.cell_count)
    equal[answers.places] = 1 / cases.set_sizes[answers.case]
    method = f"{cases.nobs:,} cases that the fit has not seen."
    if specification.mixture is not None:
        method += (
            " Predictions use each person's own tastes." if is_known else " Predictions use the population's tastes."
        )
    return _scored(
        {"model": fit.predictor(training if is_known else None).by_cell(cases), "chance": equal}, answers, cases, method
    )


def _options_of(fit: Fit) -> FitOptions:
    options = {
        "fixed": fit.held,
        "penalty": fit.require_estimation("validate").penalty,
        "constraints": [each.written() for each in fit.ties],
    }
    return cast(FitOptions, {name: value for name, value in options.items() if value})


def _refit_and_predict(model: Model, data: Cases, is_held: Array, uses_own_tastes: bool, options: FitOptions) -> Array:
    """For the held-out cases' cells that are on offer, one case after another."""
    training, held_out = data.subset(~is_held), data.subset(is_held)
    try:
        fit = model.on(training).fit(**options)
        fit.require_converged("Scoring")
        by_cell = fit.predictor(training if uses_own_tastes else None).by_cell(held_out)
    except ChoiceKitError as error:
        raise ChoiceKitError(f"With part of the data held out, the model failed. {error}") from error
    return by_cell[held_out.cells().places]
