"""The likelihood-ratio test, and the conditions under which likelihoods can be compared."""

import numpy as np
from scipy.special import chdtrc

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.design.block import Block
from choicekit.design.layout import Layout
from choicekit.diagnostics.chi_squared import ChiSquaredTest
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.covariance import square_root
from choicekit.estimation.optimiser import invert
from choicekit.kernels.logit import Logit
from choicekit.models.base import UNRELATED
from choicekit.results.fit import Fit, checked


def same_data(one: Fit, other: Fit) -> bool:
    """Whether two likelihoods are of the same observations. The baselines serve as a fingerprint of the choices."""
    if one.model.explains != other.model.explains or one.nobs != other.nobs:
        return False
    return all(
        np.isclose(one.measures.get(key, 0), other.measures.get(key, 0), rtol=1e-8) for key in ("llequal", "llnull")
    )


def no_likelihood_verdict(fit: Fit) -> str | None:
    """Why a fit's likelihood is not that of independent observations at their maximum, if it is not."""
    if fit.model.sample.roles["count"] is not None:
        return "units sold are not independent choices"
    if fit.model.sample.roles["weight"] is not None:
        return "with sampling weights the likelihood is only a pseudo-likelihood"
    return "a penalised fit is not at the likelihood's maximum" if fit.estimated("This")[0].penalty else None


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
    """
    df = checked(large, "lr_test").df_model - checked(small, "lr_test").df_model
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
    statistic, relation = 2 * (large.llf - small.llf), large.model.restricted_by(small.model, small.held)
    reason = no_likelihood_verdict(small) or no_likelihood_verdict(large) or _clustered(small, large)
    if relation not in ("inside", "boundary"):
        pvalue, note = np.nan, f"No p-value: {relation}."
    elif not _contains(large, small):
        pvalue, note = np.nan, f"No p-value: {UNRELATED}, as far as their variables show. Use compare."
    elif reason:
        added = [name for name in large.model.names if name not in small.model.names]
        example = f", for example on {listing(added, 3)}" * bool(added)
        pvalue, note = (
            np.nan,
            f"No p-value: {reason}, so the ratio is not chi-squared. Use wald_test on the larger fit{example}.",
        )
    elif relation == "boundary":
        tail = chdtrc(df - 1, max(statistic, 0)) if df > 1 else float(statistic <= 0)
        pvalue = (chdtrc(df, max(statistic, 0)) + tail) / 2
        note = (
            "A variance of 0 is on the boundary, so this is not a standard test. The p-value is from an equal "
            f"mixture of chi-squared distributions with {df - 1} and {df} df: exact for one variance, and cautious "
            "for more."
        )
    elif statistic < -1e-4:
        pvalue, note = (
            np.nan,
            "No p-value: the larger model fits worse, so it is at a local maximum. Start it from the smaller.",
        )
    else:
        pvalue, note = chdtrc(df, max(statistic, 0)), "It assumes that the likelihood's units are independent."
    return ChiSquaredTest("Likelihood-ratio test", statistic, df, float(pvalue), note)


def _clustered(small: Fit, large: Fit) -> str | None:
    for fit in (small, large):
        groups = fit.estimated("lr_test")[1].groups
        if groups and not (large.model.by_person and list(groups) == [large.model.sample.roles["panel"]]):
            return f"cases are clustered by {listing(groups, quote=False)}"
    return None


def _contains(large: Fit, small: Fit) -> bool:
    """Whether the larger model, with what it holds fixed, can take on the smaller one's estimates."""
    mine, theirs = large.model.design, small.model.design
    if theirs.set_terms not in (None, mine.set_terms) or not set(theirs.personal_names) <= set(mine.personal_names):
        return False
    # The smaller model has what it lacks at its null value.
    agree = {
        name: (name in small.held or name not in small.model.names)
        and np.isclose(value, small.held.get(name, large.model.nulls.get(name, 0)))
        for name, value in large.held.items()
    }
    if not all(same for name, same in agree.items() if name not in mine.names):
        return False
    try:
        return _reproduces_utility(large, small)
    except ChoiceKitError:  # Without local data, the names are all there is to go by.
        return all(agree.values()) and set(theirs.names) <= set(mine.names)


def _reproduces_utility(large: Fit, small: Fit) -> bool:
    """Regress the smaller model's utilities on the larger one's variables.

    Names cannot settle this: poly(price, 2) contains price, while two columns called loyalty may differ.
    """
    places, utilities = [], []
    for fit in (small, large):
        data, utility = fit.model.estimation_data("lr_test").local("lr_test"), fit.model.kernel.utility
        blocks = Blocks.build(data, fit.model.design, Layout())
        is_long = isinstance(data, ChoiceData)
        cells = np.zeros(len(data.table) * (1 if is_long else len(data.alternatives)) + 1)
        for block in blocks.collect(lambda block: block):
            cells[block.rows] = utility.values(fit.theta, block, offset=False)
        places.append(data.sets.rows if isinstance(data, ChoiceData) else np.arange(len(cells) - 1))
        utilities.append(cells)
    target = -utilities[1]
    target[places[1]] += utilities[0][places[0]]

    def normal_equations(block: Block) -> tuple[float, Array, Array]:
        sizes, gaps = block.present.sum(axis=0), target[block.rows] * block.present
        gaps = (gaps - gaps.sum(axis=0) / sizes) * block.present
        return (
            np.square(gaps).sum(),
            utility.total(gaps, block),
            Logit(utility).information(block.present / sizes, sizes, block),
        )

    squares, products, gram = blocks.sum(normal_equations)
    free = square_root(large.estimated("lr_test")[0].bread[: utility.size, : utility.size])
    explained = products @ free @ invert(free.T @ gram @ free) @ free.T @ products
    return bool(squares - explained <= 1e-8 * squares + 1e-14 * large.nobs)
