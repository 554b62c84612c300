"""Attribute importances, as in conjoint analysis."""

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame, Label
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError
from choicekit.progress import with_progress
from choicekit.results.fit import Fit, checked
from choicekit.results.worths.averages import Averages
from choicekit.results.worths.panel import Panel

_MOST_VALUES = 101
"""A curved effect of a number with more values than this is taken at as many quantiles."""


def _shares_of_ranges(utilities: dict[Label, Array], weights: Array) -> Array:
    ranges = np.stack([np.ptp(each, axis=2) for each in utilities.values()], axis=2)
    return ranges / np.maximum(ranges.sum(axis=2, keepdims=True), 1e-300)


@with_progress
def importances(fit: Fit, by: str | None = None, data: Frame = None) -> Averages:
    """Attribute importances: each person's, then averaged.

    An attribute's importance is the range of its part-worths over the values in the data, as a share of the sum of
    those ranges. A person's part-worths include their own tastes, where the model has them, and their own chooser
    variables; other attributes are at their means.

    Parameters
    ----------
    fit : Fit
    by : str, optional
        A column of segments, or "class" for each latent class.
    data : ChoiceData, optional
        The people and their choices, which a loaded model needs. By default, the estimation data.

    Returns
    -------
    Averages

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> ck.importances(fit).estimate.round(2).to_dict()
    {'price': 0.63, 'display': 0.07, 'brand': 0.31}
    """
    panel = Panel(checked(fit, "importances"), data, by, "importances", _MOST_VALUES)
    if not fit.specification.design.generic or not panel.pieces:
        raise ChoiceKitError("Importances need attributes, in the first part of the formula.")
    note = "Each person's, then averaged. They depend on the range of each attribute in the data."
    if sum(column.is_binary for name, column in (fit.observed.support or {}).items() if name in panel.pieces) > 1:
        note += " Each 0/1 column counts as an attribute; if some are levels of one, make them one category."
    table = Estimate.shaped(
        panel.average(_shares_of_ranges, is_share=True),
        list(panel.pieces),
        panel.columns,
        "Attribute importances",
        notes=(note, *panel.describe_segments()),
        kind="percent",
        chart="bars",
        alerts=fit.alerts,
    )
    return Averages.of(table, panel.each_person(_shares_of_ranges, pd.Index(list(panel.pieces))), panel.about_people())
