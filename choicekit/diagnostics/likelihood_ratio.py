"""The likelihood-ratio test, and the conditions under which likelihoods can be compared."""

import numpy as np
from scipy.special import chdtrc

from choicekit.diagnostics.chi_squared import ChiSquaredTest
from choicekit.diagnostics.containment import contains_variables, have_rows, relation_of_errors
from choicekit.errors import ChoiceKitError, listing
from choicekit.progress import with_progress
from choicekit.results.fit import Fit, checked

_UNRELATED = "neither model is a special case of the other"
NO_LIKELIHOOD = "two-stage least squares maximises no likelihood. Test a weight or a λ with wald_test"


def is_two_stage(fit: Fit) -> bool:
    return fit.specification.first_stage is None and fit.covariance is not None and fit.covariance.checks is not None


def same_data(one: Fit, other: Fit) -> bool:
    """Whether two likelihoods are of the same observations. The baselines serve as a fingerprint of the choices."""
    if one.specification.explains != other.specification.explains or one.nobs != other.nobs:
        return False
    return all(
        np.isclose(one.measures.get(key, 0), other.measures.get(key, 0), rtol=1e-8) for key in ("llequal", "llnull")
    )


@with_progress
def lr_test(small: Fit, large: Fit) -> ChiSquaredTest:
    """The likelihood-ratio test of a model against a larger one that contains it.

    There is no p-value where the chi-squared distribution does not hold: under clustering, weights or counts, or
    for a number of classes. For variances of zero, it comes from the chi-bar-squared distribution.

    Parameters
    ----------
    small, large : Fit

    Returns
    -------
    ChiSquaredTest
        With `statistic`, `df` and `pvalue`.

    Examples
    --------
    >>> travel = ck.examples.load("travelmode")
    >>> small, large = (ck.MultinomialLogit(formula, travel).fit() for formula in ("wait", "wait + cost"))
    >>> round(ck.lr_test(small, large).pvalue, 4)
    0.0002
    """
    df = checked(large, "lr_test").df_model - checked(small, "lr_test").df_model
    for fit in (small, large):
        fit.require_covariance("lr_test")
    if is_two_stage(small) or is_two_stage(large):
        raise ChoiceKitError(f"There is no likelihood ratio, since {NO_LIKELIHOOD}.")
    if not same_data(small, large):
        raise ChoiceKitError(
            f"The two fits are not likelihoods of the same observations ({small.nobs:,} and {large.nobs:,} cases), so "
            "their ratio means nothing. Fit both on the same data."
        )
    if df <= 0:
        raise ChoiceKitError(
            f"lr_test takes the smaller model first, but these have {small.df_model} and {large.df_model} parameters. "
            "For models that do not contain each other, use compare."
        )
    statistic = 2 * (large.llf - small.llf)
    pvalue, note = _verdict(small, large, statistic, df)
    if not have_rows(small, large):
        note += " Without local data, the variables were compared by their names and ranges."
    alerts = tuple(dict.fromkeys(small.alerts + large.alerts))
    return ChiSquaredTest("Likelihood-ratio test", statistic, df, float(pvalue), note, alerts)


def _verdict(small: Fit, large: Fit, statistic: float, df: int) -> tuple[float, str]:
    relation = relation_of_errors(small, large)
    if relation == "other classes":
        reason = "the number of classes is not a standard hypothesis, so the ratio is not chi-squared; compare by BIC"
        return np.nan, f"No p-value: {reason}."
    if relation == "allocations":
        reason = (
            "in the smaller model the allocations are at a bound or have no effect, so the ratio is not chi-squared"
        )
        return np.nan, f"No p-value: {reason}. Compare by BIC."
    if relation == "unclaimed":
        return np.nan, f"No p-value: {large.specification.kind} does not say that it contains the logit."
    if relation == "unrelated":
        return np.nan, f"No p-value: {_UNRELATED}."
    if not contains_variables(large, small):
        return np.nan, f"No p-value: {_UNRELATED}, as far as their variables show. Use compare."
    if why := _not_a_likelihood(small) or _not_a_likelihood(large) or _clustered(small, large):
        added = large.params.index.difference(small.params.index, sort=False)
        example = f", for example on {listing(added, 3)}" if len(added) else ""
        return np.nan, f"No p-value: {why}, so the ratio is not chi-squared. Use wald_test on the larger fit{example}."
    tail = chdtrc(df, max(statistic, 0))
    if relation == "boundary":
        with_one_fewer = chdtrc(df - 1, max(statistic, 0)) if df > 1 else float(statistic <= 0)
        return (tail + with_one_fewer) / 2, (
            "A variance or share of 0 is on the boundary, so this is not a standard test. The p-value is from an equal "
            f"mixture of chi-squared distributions with {df - 1} and {df} df: exact for one, and cautious "
            "for more."
        )
    if statistic < -1e-4:
        return (
            np.nan,
            "No p-value: the larger model fits worse, so it is at a local maximum. Start it from the smaller.",
        )
    return tail, "It assumes that the likelihood's units are independent."


def _not_a_likelihood(fit: Fit) -> str | None:
    """Why a fit's likelihood is not that of independent observations at their maximum, if it is not."""
    roles = fit.specification.sample.roles
    if roles.count is not None:
        return "units sold are not independent choices"
    if roles.weight is not None:
        return "with sampling weights the likelihood is only a pseudo-likelihood"
    return "a penalised fit is not at the likelihood's maximum" if fit.require_estimation("lr_test").penalty else None


def _clustered(small: Fit, large: Fit) -> str | None:
    own_units = [large.specification.sample.roles.panel] if large.specification.by_person else []
    for fit in (small, large):
        groups = list(fit.require_covariance("lr_test").groups)
        if groups and groups != own_units:
            return f"cases are clustered by {listing(groups, quote=False)}"
    return None
