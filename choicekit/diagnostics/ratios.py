"""Odds ratios and willingness to pay."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.design.slopes import utility_slopes
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.uncertainty import critical_value
from choicekit.results.alerts import refuse_undeclared_outside
from choicekit.results.fit import Fit, checked


def odds_ratios(fit: Fit) -> Estimate:
    """The odds ratios, where the model gives them a meaning.

    They are exp(β) in a logit, exp(β/λ) within a nest, and within-person in a mixture. A probit has none.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    Estimate
        By parameter name, with a column for each nest or class if they differ.
    """
    log_odds = checked(fit, "odds_ratios").derive(fit.model.log_odds(), "Odds ratios")
    if fit.profile is not None:
        bounds = fit.conf_int()
        log_odds = replace(log_odds, lower=bounds[0].rename(None), upper=bounds[1].rename(None))
    return log_odds.transformed(np.exp, "ratio")


def wtp(fit: Fit, price: str, at: float | Mapping[str, Any] | None = None) -> Estimate:
    """Willingness to pay, −β / (∂V/∂price), with Fieller intervals.

    Parameters
    ----------
    fit : Fit
    price : str
        The price column.
    at : float or dict, optional
        Where to take the slope, if it is not constant: a price, or values by column, such as
        ``{"price": 80, "income": 40}``. If price has a weight for each alternative, name one under the
        alternative column.

    Returns
    -------
    Estimate
        By parameter name. The bounds are infinite if the price weight is too weak for finite ones.
    """
    model, weights = checked(fit, "wtp").model, fit.model.weights()
    refuse_undeclared_outside(model.undeclared_outside, "Willingness to pay")
    price = model.design.variables.name_of(price)
    slopes, involved = utility_slopes(model.design, price, at, model.sample.roles["alt"])
    if involved.all():
        raise ChoiceKitError(f"The model has nothing but '{price}' in it, so there is nothing to put a price on.")
    answers = fit.uncertainty.evaluate(weights.function)
    values, changes = answers[0], fit.uncertainty.deviations(answers)
    critical = critical_value(fit.uncertainty.df)
    slope, slope_changes = -slopes @ values, -slopes @ changes
    if not slope.all():
        raise ChoiceKitError(f"Utility does not change with '{price}' there, so willingness to pay is undefined.")
    gain, gain_changes = values[~involved], changes[:, ~involved]
    # Fieller: the values w for which gain − w·slope is not significantly different from 0.
    square = slope**2 - critical**2 * np.square(slope_changes).sum(axis=0)
    middle = gain * slope - critical**2 * (gain_changes * slope_changes[:, None]).sum(axis=0)
    radius = np.sqrt(np.maximum(middle**2 - square * (gain**2 - critical**2 * np.square(gain_changes).sum(axis=0)), 0))
    lower, upper = (np.where(square > 0, (middle + sign * radius) / square, sign * np.inf) for sign in (-1, 1))
    if not len(changes):
        lower = upper = np.full(gain.shape, np.nan)
    notes = [weights.note] if weights.note else []
    if model.design.set_terms:
        notes.append("The terms that depend on the choice set are held as they are.")
    if any(len(term.factors) > 1 for terms in model.design.term_lists for term in terms):
        notes.append(
            "Each row values one weight, so a variable's interactions add to its row: these are not total effects."
        )
    if model.design.constants and model.design.shape[1]:
        notes.append(f"A constant's value is the premium over {model.design.alternatives[0]}.")
    alerts = fit.alerts_with(price)

    def where(is_faulty: Array) -> str:
        return "Here" if weights.columns is None else f"In {listing(np.array(weights.columns)[is_faulty], quote=False)}"

    if (square <= 0).any():
        words = f"the weight of {price} is not significantly different from 0, so no finite bounds exist"
        notes.append(f"{where(square <= 0)} {words}.")
    if (slope < 0).any():
        alerts += (f"{where(slope < 0)} utility rises with {price}, so these ratios are not willingness to pay.",)
    names = [name for name, is_price in zip(weights.rows, involved, strict=True) if not is_price]
    title = f"Willingness to pay, in units of {price}" + (f", at {at}" if at is not None else "")
    return Estimate.shaped(
        (gain / slope, lower, upper), names, weights.columns, title, notes=tuple(notes), alerts=alerts
    )
