"""Wald tests of linear restrictions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc

from choicekit.design.restrictions import as_text, linear_restrictions
from choicekit.diagnostics.chi_squared import ChiSquaredTest
from choicekit.errors import ChoiceKitError
from choicekit.estimation.identification import independent_columns
from choicekit.estimation.optimiser import invert
from choicekit.results.fit import Fit, checked
from choicekit.results.summary import describe_errors


def wald_test(fit: Fit, hypothesis: str | Sequence[str]) -> ChiSquaredTest:
    """Test linear restrictions on the parameters, with the fit's own covariance.

    Parameters
    ----------
    fit : Fit
    hypothesis : str or list of str
        Such as ``"display = feature"`` or ``"display = 0, lambda:ground = 1"``. A name alone is tested against 0,
        or a λ against 1.

    Returns
    -------
    ChiSquaredTest
        With `statistic`, `df` and `pvalue`.

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> round(ck.wald_test(fit, "display = -price").statistic, 1)
    17.4
    """
    covariance = checked(fit, "wald_test").require_covariance("wald_test")
    text = as_text(hypothesis, "wald_test")
    parameters = fit.specification.parameters
    rows, values = linear_restrictions(text, parameters.names, parameters.nulls)
    gaps = rows @ fit.params.to_numpy() - values
    spread = rows @ fit.cov_params().to_numpy() @ rows.T
    if covariance.df is not None and len(rows) > covariance.df:
        raise ChoiceKitError(
            f"{len(rows)} restrictions cannot be tested together on {covariance.df + 1} clusters, which allow at most "
            f"{covariance.df}. Test fewer at a time."
        )
    # Along a constraint of the fit, only rounding is left of the variance.
    is_imposed = np.diagonal(spread) <= 1e-12 * (abs(rows) @ fit.bse.fillna(0).to_numpy()) ** 2
    if is_imposed.any() or not independent_columns(spread).all():
        raise ChoiceKitError(
            f"'{text}' cannot be tested: a restriction repeats the others or the fit's constraints, or involves only "
            "fixed parameters. Leave it out."
        )
    statistic = float(gaps @ invert(spread) @ gaps)
    note = f"Standard errors are {describe_errors(covariance)}."
    pvalue = wald_pvalue(statistic, len(rows), covariance.df)
    if covariance.df is not None:
        note += " The p-value allows for their number, as Hotelling's test does."
    if fit.profile is not None:
        note += " With Firth's penalty, the summary's test of one parameter is the more reliable."
    return ChiSquaredTest(f"Wald test: {text}", statistic, len(rows), pvalue, note, fit.alerts)


def wald_pvalue(statistic: float, restrictions: int, df: int | None) -> float:
    """From χ²; or from Hotelling's T², if the covariance was estimated with `df` degrees of freedom."""
    if df is None:
        return float(chdtrc(restrictions, statistic))
    spare = df - restrictions + 1
    return float(fdtrc(restrictions, spare, statistic * spare / (restrictions * df)))
