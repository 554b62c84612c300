"""Odds ratios and willingness to pay."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.design.design import Design
from choicekit.design.slopes import trend_of_levels, utility_slopes
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError, listing
from choicekit.progress import with_progress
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

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.odds_ratios(fit).estimate[["price", "display"]].round(2).to_dict()
    {'price': 0.39, 'display': 1.71}
    """
    specification = checked(fit, "odds_ratios").specification
    log_odds = fit.derive(specification.at_each_scale(specification.log_odds()), "Odds ratios")
    if fit.profile is not None:
        bounds = fit.conf_int()
        log_odds = replace(log_odds, lower=bounds[0].rename(None), upper=bounds[1].rename(None))
    if controls := fit.specification.design.controls:
        words = f"{listing(controls, quote=False)} stands for unobserved appeal, and is nothing that a seller can set."
        log_odds = replace(log_odds, notes=(*log_odds.notes, words))
    return log_odds.transformed(np.exp, "ratio")


@with_progress
def wtp(fit: Fit, price: str, at: float | Mapping[str, Label] | None = None) -> Estimate:
    """Willingness to pay, −β / (∂V/∂price), with Fieller intervals.

    Parameters
    ----------
    fit : Fit
    price : str
        The price column. If it was fitted as levels that are amounts, the slope is that of a line through them.
    at : float or dict, optional
        Where to take the slope, if it is not constant: a price, or values by column, such as
        ``{"price": 80, "income": 40}``. If price has a weight for each alternative, name one under the
        alternative column.

    Returns
    -------
    Estimate
        By parameter name. The bounds are infinite if the price weight is too weak for finite ones.

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.wtp(fit, "price").estimate[["display"]].round(2).to_dict()
    {'display': 0.56}
    """
    specification = checked(fit, "wtp").specification
    design, weights = specification.design, specification.weights()
    refuse_undeclared_outside(fit.observed.undeclared_outside, "Willingness to pay")
    price = design.variables.name_of(price)
    trend = None if at is not None or price in specification.sample.origin.coded else trend_of_levels(design, price)
    slopes, has_price = trend or utility_slopes(design, price, at, specification.sample.roles.alt)
    has_price |= np.isin(design.names, design.controls)  # A residual is nothing to pay for.
    if has_price.all():
        raise ChoiceKitError(f"The model has nothing but '{price}' in it, so there is nothing to put a price on.")
    at_points = fit.uncertainty.evaluate(weights.function)  # (point, weight, kind of person)
    value_of_money = -slopes @ at_points  # (point, kind of person)
    if not value_of_money[0].all():
        raise ChoiceKitError(f"Utility does not change with '{price}' there, so willingness to pay is undefined.")
    interval = fit.uncertainty.ratio_interval(at_points[:, ~has_price], value_of_money[:, None])

    def where(is_faulty: Array) -> str:
        return "Here" if weights.columns is None else f"In {listing(np.array(weights.columns)[is_faulty], quote=False)}"

    notes = [*filter(None, [weights.note]), *_caveats(design)]
    if trend is not None:
        notes.append(f"Money is valued by the straight line that best fits the levels of {price}.")
    if (is_unbounded := np.isinf(interval.upper[0])).any():
        words = f"the weight of {price} is not significantly different from 0, so no finite bounds exist"
        notes.append(f"{where(is_unbounded)} {words}.")
    alerts = fit.alerts_with(price)
    if (likes_paying := value_of_money[0] < 0).any():
        alerts += (f"{where(likes_paying)} utility rises with {price}, so these ratios are not willingness to pay.",)
    names = [name for name, is_price in zip(weights.rows, has_price, strict=True) if not is_price]
    title = f"Willingness to pay, in units of {price}" + ("" if at is None else f", at {at}")
    return Estimate.shaped(interval, names, weights.columns, title, notes=tuple(notes), alerts=alerts)


def _caveats(design: Design) -> Iterator[str]:
    if design.set_terms is not None:
        yield "The terms that depend on the choice set are held as they are."
    if any(len(term.factors) > 1 for term in design.utility_terms):
        yield "Each row values one weight, so a variable's interactions add to its row: these are not total effects."
    if design.constants:
        yield f"A constant's value is the premium over {design.alternatives[0]}."
