"""Fisher scoring for a mixed logit with many parameters, on draws that are centred afresh at every step.

Its Hessian costs ten gradients or more. On few draws it is also too noisy to steer by, and so is the likelihood
itself at any distance from where the draws were centred. The gradient at that centre is not.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, Search, bfgs_update, newton_step
from choicekit.kernels.base import Kernel
from choicekit.kernels.mixed import Mixed, People
from choicekit.kernels.tastes import Tastes
from choicekit.progress import count_pass

_MEMORY = 12
"""How many past steps correct the information."""
_LEAST_VARIANCE = 0.3
"""Added to the variance of a posterior mean draw. Without it, steps on a spread near 0 would be far too long."""
_VALUE_NOISE = 3.0
"""How far the log-likelihood may fall in a good step, because the draws have moved."""


@dataclass(frozen=True)
class Scored:
    likelihood: Likelihood
    theta: Array
    gradient: Array
    information: Array

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.gradient).all() and np.isfinite(self.information).all())

    @cached_property
    def value(self) -> float:
        """It takes another pass, which most steps do without."""
        return self.likelihood(self.theta, 0).value


def _moments(
    kernel: Kernel[People], tastes: Tastes, theta: Array, block: Block, people: People
) -> tuple[Array, Array, float]:
    """The gradient, and the weighted products of each person's scores for the means and scales, and their drivers."""
    mass = block.unit_mass
    with np.errstate(all="ignore"):
        weighted = kernel.scores(theta, block, people)  # (parameter, person)
    scores = weighted / np.where(mass > 0, mass, 1)
    of_means, of_scales = scores[: tastes.size], scores[len(tastes.places[0]) :]
    # Under a normal prior, the posterior mean of a draw is its loadings times the scores of the means.
    mean_draws = tastes.matrix(theta, len(block.unit_personal))[:, 1 : 1 + len(tastes.random)].T @ of_means
    joint = np.vstack([of_means, np.ones_like(mass), mean_draws, block.unit_personal, of_scales])
    return weighted.sum(axis=1), (joint * mass) @ joint.T, mass.sum()


def scoring_terms(kernel: Mixed, blocks: Blocks[Block], theta: Array) -> Scored:
    """With an information that is positive, and needs only a few people to a taste however many parameters there are.

    A parameter's score is about that of its weight's mean times its driver. If both are normal, the covariance of
    two such products follows from their second moments (Isserlis's theorem).
    """
    likelihood, tastes = Likelihood(replace(kernel, anchor=theta), blocks), kernel.tastes
    gradient, products, mass = likelihood.sum(partial(_moments, likelihood.kernel, tastes, theta))
    weights, drivers = tastes.places[0], tastes.size + tastes.places[1]  # Each parameter's two rows in `products`.
    draws = tastes.size + 1 + np.arange(len(tastes.random))
    products[draws, draws] += _LEAST_VARIANCE * mass
    crossed = products[np.ix_(weights, drivers)] * np.isin(drivers, draws)
    of_tastes = (products[np.ix_(weights, weights)] * products[np.ix_(drivers, drivers)] + crossed * crossed.T) / mass
    scales = slice(len(products) - kernel.scale_count, None)
    information = np.pad(of_tastes, (0, kernel.scale_count))
    information[len(weights) :, len(weights) :] = products[scales, scales]
    count_pass()
    return Scored(likelihood, theta, gradient, information)


def climb_by_scoring(kernel: Mixed, blocks: Blocks[Block], theta: Array, search: Search) -> Optimum:
    """Come near the top. Whether it is one, and how high, is left for the exact Hessian's pass to say."""
    terms, length, steps = scoring_terms(kernel, blocks, theta), 1.0, 0
    if not terms.is_finite:
        return Optimum(theta, np.nan, terms.information, 0, None)
    past: list[tuple[Array, Array]] = []  # Each move, and the fall in the gradient over it.
    while True:
        information = terms.information
        for move, fall in past[-_MEMORY:]:
            information = bfgs_update(information, move, fall)
        step = search.whole(newton_step(search.free(terms.gradient), search.free(information))[0])
        decrement = float(step @ terms.gradient)
        if decrement < search.tolerance or steps == search.maxiter:
            return Optimum(theta, np.nan, information, steps, None, decrement)
        move, steps = length * step, steps + 1
        trial = scoring_terms(kernel, blocks, theta + move)
        is_short = move @ terms.gradient < _VALUE_NOISE
        is_sound = trial.is_finite and (is_short or trial.value > terms.value - _VALUE_NOISE)
        if is_sound:
            past.append((move, terms.gradient - trial.gradient))
        # A small gain shows in the slopes at both ends, and is lost in the noise of the values.
        if is_sound and move @ (terms.gradient + trial.gradient) > 0:
            theta, terms, length = theta + move, trial, min(2 * length, 1)
        else:
            length /= 2
