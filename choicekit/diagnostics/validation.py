"""Scores on cases that the model was not fitted to."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data import history
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.data.observations import Observations
from choicekit.display.document import Displayable, Heading, Section, Table, Text
from choicekit.display.estimate import LOWER, UPPER, Z
from choicekit.errors import ChoiceKitError, check_count, check_option, check_share
from choicekit.models.base import Model
from choicekit.results.fit import Fit
from choicekit.results.mixture import MixtureFit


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
        formats = {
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

    def plot(self, ax: Any = None) -> Any:
        """Draw the calibration: a well-calibrated model lies on the diagonal.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from choicekit.display import plots

        return plots.calibration(self.calibration, "Calibration on held-out data", ax)


class _Cells(NamedTuple):
    """Every alternative of every case, in the order of `predict`'s values."""

    case: Array
    alt: Array
    offered: Array
    chosen: Array
    """The weight of the choices that went to it."""


def validate(
    model: Model | Fit,
    by: str = "member",
    folds: int = 5,
    holdout: float | None = None,
    order: str | None = None,
    seed: int = 0,
    **fit_options: Any,
) -> Validation:
    """Refit a model on part of its data and score it on the rest, beside two baselines. No case is ever split.

    Parameters
    ----------
    model : model or Fit
        A fit is refitted with its own fixed parameters and penalty.
    by : {"member", "time"}
        "member" holds out whole panel members, or cases if there is no panel. "time" holds out the last cases of
        each member, or of the data if there is no panel; a mixture then uses each member's earlier choices.
    folds : int
        The number of folds in cross-validation by member.
    holdout : float, optional
        Hold out this share once, in place of cross-validation. By time it is 0.2 by default.
    order : str, optional
        The column of numbers or dates that gives the time, if numeric case ids do not.
    seed : int
    **fit_options
        Passed to `fit`.

    Returns
    -------
    Validation
    """
    check_option("by", by, ["member", "time"])
    if holdout is not None:
        check_share("holdout", holdout)
    if isinstance(model, Fit):
        penalty = model.estimated("validate")[0].penalty
        fit_options = {"fixed": model.held} | ({"penalty": penalty} if penalty else {}) | fit_options
        model = model.model  # type: ignore[assignment]
    if not isinstance(model, Model):
        raise ChoiceKitError(f"validate takes a model or a fit, not {type(model).__name__}.")
    model.check_fit_options(fit_options, ["by", "folds", "holdout", "order", "seed"])
    data = model.estimation_data("validate").local("validate")
    order = data.role_column("order", order)
    data.require_choices()
    tests, method = (
        _split_by_time(data, holdout or 0.2, order) if by == "time" else _split_by_member(data, folds, holdout, seed)
    )
    cells, previous = _cells(data), _previous(data, order)
    predictions = {
        name: np.zeros(len(cells.case))
        for name in ["model", "market share", "same as last time"][: 2 + (previous is not None)]
    }
    fit_options.setdefault("cov", "hessian")  # Scores need no standard errors, and this kind is free.
    for test in tests:
        train, held = data.subset(~test), test[cells.case]
        try:
            fit = model.on(train).fit(**fit_options)
            fit.require_converged("Scoring")
            known = {"history": train} if by == "time" and isinstance(fit, MixtureFit) and data.panel else {}
            predictions["model"][held] = _flat(fit.predict_as_offered(data.subset(test), **known), data)
        except ChoiceKitError as error:
            raise ChoiceKitError(f"With part of the data held out, the model failed. {error}") from error
        for name, values in _baselines(cells, ~held, previous).items():
            predictions[name][held] = values[held]
    scored = np.any(tests, axis=0)[cells.case] & cells.offered
    cells = _Cells(*(values[scored] for values in cells))
    scores = pd.DataFrame({name: _score(values[scored], cells) for name, values in predictions.items()}).T
    if model.layout.by_person:
        uses_own = by == "time" and data.panel is not None
        tastes = "each person's own tastes, from their earlier choices" if uses_own else "the population's tastes"
        method += f" Predictions use {tastes}."
    clusters = cells.case if data.members is None else data.members.codes[cells.case]
    return Validation(scores, _calibration(predictions["model"][scored], cells, clusters), method)


def _flat(prediction: Any, data: Cases) -> Array:
    return (
        (prediction if prediction.ndim == 1 else prediction.reindex(columns=data.alternatives, fill_value=0))
        .to_numpy()
        .ravel()
    )


def _split_by_member(data: Cases, folds: int, holdout: float | None, seed: int) -> tuple[list[Array], str]:
    units = np.arange(data.nobs) if data.members is None else data.members.codes
    count, what = int(units.max()) + 1, "cases" if data.members is None else "panel members"
    rank = np.random.default_rng(check_count("seed", seed, 0, 2**32)).permutation(count)[units]
    if holdout is None:
        return [
            rank % folds == fold for fold in range(check_count("folds", folds, 2, count))
        ], f"{folds}-fold cross-validation over {count:,} {what} (seed {seed})."
    held = min(max(round(holdout * count), 1), count - 1)
    return [rank < held], f"{held:,} of {count:,} {what} were held out (seed {seed})."


def _split_by_time(data: Cases, holdout: float, order: str | None) -> tuple[list[Array], str]:
    ranks = history.time_ranks(data, order)
    members = np.zeros(data.nobs, int) if data.members is None else data.members.codes
    # Cases at one time stay on one side, and everyone's first time is kept for fitting.
    before = pd.Series(ranks).groupby(members).rank(method="min").to_numpy() - 1
    test = (before >= (1 - holdout) * np.bincount(members)[members] - 1e-9) & (before > 0)
    if not test.any():
        raise ChoiceKitError(
            f"A holdout of {holdout:.0%} by time leaves no case to score. Raise it, or split by member."
        )
    whose = "the" if data.members is None else "each panel member's"
    return [test], f"The last {holdout:.0%} of {whose} cases were held out: {test.sum():,} of {data.nobs:,}."


def _cells(data: Cases) -> _Cells:
    weight = np.ones(data.nobs) if data.case_weight is None else data.case_weight
    if isinstance(data, Observations):
        case, alt = np.divmod(np.arange(data.nobs * len(data.alternatives)), len(data.alternatives))
        return _Cells(case, alt, np.ones(len(case), bool), (data.outcome_codes[case] == alt) * weight[case])
    assert isinstance(data, ChoiceData)
    assert data.outcome is not None
    offered = np.ones(len(data.table), bool) if data.sets.offered is None else data.sets.offered
    chosen = np.where(offered, data.outcome * weight[data.case_of_row], 0)
    return _Cells(data.case_of_row, np.maximum(data.sets.alts.codes, 0), offered, chosen)


def _previous(data: Cases, order: str | None) -> Array | None:
    """Each case's previous choice, where the data say what that is."""
    if not isinstance(data, ChoiceData) or data.members is None or data.choice is None:
        return None
    if order is None and not history.ids_give_order(data):
        return None
    return history.previous_choices(data, order, None)


def _baselines(cells: _Cells, train: Array, previous: Array | None) -> dict[str, Array]:
    """Half a choice is added to each count, so that nothing is ever called impossible."""
    half = 0.5 * cells.chosen[cells.chosen > 0].min()
    counts = np.bincount(cells.alt, cells.chosen * train) + half
    shares = counts[cells.alt] * cells.offered
    baselines = {"market share": shares / np.bincount(cells.case, shares)[cells.case]}
    if previous is not None:
        last = (previous[cells.case] == cells.alt) & cells.offered
        rest = np.bincount(cells.case, shares * ~last)[cells.case]
        can_repeat = (np.bincount(cells.case, last)[cells.case] > 0) & (rest > 0)
        repeat = ((cells.chosen * train) @ (last & can_repeat) + half) / (
            (cells.chosen * train) @ can_repeat + 2 * half
        )
        loyal = np.where(last, repeat, (1 - repeat) * shares / np.where(rest > 0, rest, 1))
        baselines["same as last time"] = np.where(can_repeat, loyal, baselines["market share"])
    return baselines


def _score(predicted: Array, cells: _Cells) -> dict[str, float]:
    total, mass = cells.chosen.sum(), np.bincount(cells.case, cells.chosen)[cells.case]
    top = np.zeros(cells.case.max() + 1)
    np.maximum.at(top, cells.case, predicted)
    best = predicted >= top[cells.case] * (1 - 1e-9)
    table = _calibration(predicted, cells)
    return {
        "log-loss": -cells.chosen @ np.log(np.maximum(predicted, 1e-300)) / total,
        "hit rate": cells.chosen @ (best / np.bincount(cells.case, best)[cells.case]) / total,
        "share error": np.abs(np.bincount(cells.alt, predicted * mass - cells.chosen))[np.unique(cells.alt)].mean()
        / total,
        "calibration error": np.average((table["predicted"] - table["observed"]).abs(), weights=table["weight"]),
    }


def _calibration(predicted: Array, cells: _Cells, clusters: Array | None = None) -> pd.DataFrame:
    """`clusters` code each cell's independent unit, for the intervals."""
    mass, tenth = np.bincount(cells.case, cells.chosen)[cells.case], np.minimum(predicted * 10, 9).astype(int)
    weight, expected, seen, squares = (
        np.bincount(tenth, values, 10) for values in (mass, predicted * mass, cells.chosen, mass**2)
    )
    used = weight > 0
    observed, size = seen[used] / weight[used], weight[used] ** 2 / squares[used]
    if clusters is not None:
        # A household's repeated choices are worth fewer independent cases, by as much as they agree with each other.
        residuals = cells.chosen - mass * (seen / np.maximum(weight, 1e-300))[tenth]
        totals = np.bincount(clusters * 10 + tenth, residuals, 10 * (clusters.max() + 1)).reshape(-1, 10)
        variance = np.square(totals).sum(axis=0)[used] / weight[used] ** 2
        worth = np.divide(observed * (1 - observed), variance, out=size.copy(), where=variance > 1e-20)
        size = np.minimum(size, worth)
    # Wilson's interval, on the number of independent cases that the weights are worth.
    centre, margin = (
        observed + Z**2 / (2 * size),
        Z * np.sqrt(np.maximum(observed * (1 - observed), 0) / size + Z**2 / (4 * size**2)),
    )
    lower, upper = (centre - margin) / (1 + Z**2 / size), (centre + margin) / (1 + Z**2 / size)
    columns = {
        "predicted": expected[used] / weight[used],
        "observed": observed,
        LOWER: lower,
        UPPER: upper,
        "weight": weight[used],
    }
    return pd.DataFrame(columns, [f"{10 * at}–{10 * at + 10}%" for at in np.flatnonzero(used)])
