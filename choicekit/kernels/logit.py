"""The multinomial logit, which is also binary and softmax regression."""

from dataclasses import dataclass

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.kernels.base import NOT_COMPUTED, Kernel, Terms, log_sum_exp, softmax
from choicekit.kernels.products import squares, squares_by_weight, weighted_squares
from choicekit.kernels.slopes import Slopes, normalised_exp

_FEW_OUTCOMES = 12
"""Up to here, a regression's information is quicker to sum by pairs of outcomes."""


@dataclass(frozen=True)
class Logit(Kernel[None]):
    def log_probabilities(self, theta: Array, block: Block) -> tuple[Array, Array]:
        """The log-probabilities and the probabilities."""
        logs = self.utility.values(theta, block)
        return logs, softmax(logs)[0]

    def information(self, shares: Array, weight: Array, block: Block) -> Array:
        """Σ over cases of weight times the covariance of x under the shares."""
        is_regression = self.utility.chooser == slice(0, self.utility.size) and self.utility.size > 0
        if is_regression and len(shares) <= _FEW_OUTCOMES and self.utility.has_a_slot_for_each(block):
            return _regression_information(shares, weight, block.chooser)
        if len(shares) == 2:
            # With two slots the covariance is a single square, which takes a third of the work.
            gaps = self.utility.case_sums(np.broadcast_to([[-1.0], [1.0]], shares.shape) * block.present, block)
            return weighted_squares(gaps, shares[0] * shares[1] * weight)
        means = self.utility.case_sums(shares * np.sqrt(weight), block)
        return self.utility.gram(shares * weight, block) - squares(means)

    def evaluate(self, theta: Array, block: Block, prepared: None, order: int) -> Terms:
        logs, shares = self.log_probabilities(theta, block)
        chosen = block.chosen * block.mass
        value = float(np.vdot(chosen, logs))
        if order == 0:
            return Terms(value)
        gradient = self.utility.total(chosen - shares * block.mass, block)
        return Terms(value, gradient, self.information(shares, block.mass, block) if order > 1 else NOT_COMPUTED)

    def scores(self, theta: Array, block: Block, prepared: None) -> Array:
        return self.utility.case_sums((block.chosen - self.probabilities(theta, block)) * block.mass, block)

    def probabilities(self, theta: Array, block: Block) -> Array:
        return normalised_exp(self.utility.values(theta, block))

    def slopes(self, theta: Array, block: Block, tangent: Block) -> Slopes:
        return self.kinds(theta, block).logit_slopes(block, tangent)

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        return log_sum_exp(self.utility.values(theta, block)) / -theta[price]

    def penalty_gradient(self, theta: Array, block: Block, covariance: Array) -> Array:
        """One block's part of the gradient of ½ log det I, given the inverse of the whole information I."""
        shares = self.probabilities(theta, block)
        deviations = self.utility.dense(block) - self.utility.case_sums(shares, block)[:, None]
        flat = deviations.reshape(len(theta), -1)
        leverages = np.einsum("pm,pm->m", covariance @ flat, flat)
        return flat @ (leverages * (shares * block.mass).ravel()) / 2


def _regression_information(shares: Array, weight: Array, variables: Array) -> Array:
    """The covariance of two outcomes' indicators is minus the product of their shares, and each row sums to 0."""
    outcomes, size = np.arange(len(shares)), len(variables) * (len(shares) - 1)
    ones, others = np.triu_indices(len(shares), 1)
    sums = np.zeros((len(shares), len(shares), len(variables), len(variables)))
    sums[ones, others] = sums[others, ones] = -squares_by_weight(variables, (shares * weight)[ones] * shares[others])
    sums[outcomes, outcomes] = -sums.sum(axis=1)
    return sums[1:, 1:].transpose(2, 0, 3, 1).reshape(size, size)  # The weights run (variable, outcome).
