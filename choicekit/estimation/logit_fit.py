"""Fitting a logit, and proving on the way that its estimates exist. Every other model starts from this fit."""

from functools import partial

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.identification import collinear_set
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Objective, Optimum, Search, invert, is_positive, maximise, scaled
from choicekit.estimation.separation import Undecided, separating_direction
from choicekit.kernels.base import Terms
from choicekit.kernels.logit import Logit


class NoEstimate(Exception):
    """The estimates do not exist. `involved` masks the free parameters at fault; the model names them."""

    def __init__(self, involved: Array, separated: bool) -> None:
        self.involved, self.separated = involved, separated


def identified(likelihood: Likelihood, search: Search) -> Terms:
    """The terms at equal shares, where the information is singular only if the variables are."""
    terms = likelihood(np.zeros(likelihood.kernel.utility.size))
    if (involved := collinear_set(search.free(terms.information))) is not None:
        raise NoEstimate(involved, separated=False)
    return terms


def _surely_finite(optimum: Optimum, equal: Terms, blocks: Blocks[Block], search: Search) -> bool:
    """Whether the fit itself rules out separation, at no further pass over the data.

    Along a separating direction, the share of the equal-shares information that is left is at most the Newton
    decrement times twice the widest choice set over the lightest weight.
    """
    if optimum.failure:
        return False
    reach = max(blocks.collect(lambda block: len(block.cells) / block.mass[block.mass > 0].min(initial=np.inf)))
    floor = max(4 * reach * optimum.decrement, 1e-6)
    return is_positive(scaled(search.free(optimum.information - floor * equal.information))[0])


def _sample_maximum(kernel: Logit, sample: Blocks[Block], theta: Array, search: Search) -> Optimum | None:
    """If a sample has a finite maximum then so do all the data, and the sample's is close to theirs."""
    # Loose, but tight enough for `_surely_finite`, whose bound grows with the width of the choice sets.
    loose = search.tolerance * max(1e5 / kernel.utility.alternatives, 1)
    try:
        optimum, if_separated = _climb(kernel, sample, theta, search.brief(12, loose))
    except NoEstimate:
        return None
    return optimum if if_separated is None else None


def _climb(
    kernel: Logit, blocks: Blocks[Block], theta: Array, search: Search, rough: bool = False
) -> tuple[Optimum, Terms | None]:
    """The optimum, and the terms at equal shares if separation is still possible."""
    sample = blocks.sample(len(theta))
    if sample is not None and (guess := _sample_maximum(kernel, sample, theta, search)) is not None:
        if rough:
            return guess, None
        return Likelihood(kernel, blocks).maximise_after(Likelihood(kernel, sample), guess, search), None
    likelihood = Likelihood(kernel, blocks)
    equal = identified(likelihood, search)
    optimum = maximise(likelihood, theta, search, None if theta.any() else equal)
    return optimum, None if _surely_finite(optimum, equal, blocks, search) else equal


def fit_logit(kernel: Logit, blocks: Blocks[Block], theta: Array, search: Search, costs: Array, rough: bool) -> Optimum:
    """Maximum likelihood, or with `rough` perhaps only a sample's.

    `costs` say how reluctantly each free parameter is blamed for separation.
    """
    optimum, equal = _climb(kernel, blocks, theta, search, rough)
    if equal is not None:
        scales = scaled(search.free(equal.information) / blocks.mass)[1]
        gradient = search.free(equal.gradient)
        try:
            involved = separating_direction(kernel.utility, blocks, search, gradient, scales, costs)
        except Undecided:
            raise ChoiceKitError(
                "The estimates may not exist: some choices are predicted almost perfectly, and the check for "
                "separation could not finish. Look for a rare level, an extreme value or a variable that was recorded "
                "after the choice, or use fit(penalty='firth')."
            ) from None
        if involved is not None:
            raise NoEstimate(involved, separated=True)
    return optimum


def firth_objective(likelihood: Likelihood, basis: Array | None) -> Objective:
    """The log-likelihood plus ½ log det I, with I over the free directions. The information is without the penalty."""
    kernel, search = Logit(likelihood.kernel.utility), Search(maxiter=0, tolerance=0, basis=basis)

    def penalised(theta: Array, order: int) -> Terms:
        value, gradient, information = likelihood(theta)
        free_information = search.free(information)
        if not is_positive(scaled(free_information)[0]):
            return Terms(-np.inf)
        if order:
            covariance = search.whole(invert(free_information))
            gradient = gradient + likelihood.blocks.sum(partial(kernel.penalty_gradient, theta, covariance=covariance))
        return Terms(value + np.linalg.slogdet(free_information)[1] / 2, gradient, information)

    return penalised


def fit_firth(kernel: Logit, blocks: Blocks[Block], theta: Array, search: Search) -> Optimum:
    """Maximise Firth's penalised likelihood. The optimum's value and information are without the penalty."""
    likelihood = Likelihood(kernel, blocks)
    identified(likelihood, search)
    optimum = maximise(firth_objective(likelihood, search.basis), theta, search, secant=True)
    plain = likelihood(optimum.theta)
    return optimum._replace(value=plain.value, information=plain.information)
