"""The latent-class logit: each person belongs to one of several classes, each with a logit of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.kernels.base import Kernel, Posterior, Terms, softmax
from choicekit.kernels.logit import Logit
from choicekit.kernels.products import weighted_squares


@dataclass(frozen=True)
class LatentClass(Kernel):
    """`theta` has each class's weights, then the membership weights of each class but the first."""

    classes: int
    expected: bool = False
    """Give the information as if classes were known, which turns Newton steps into EM steps."""

    @property
    def prediction_cost(self) -> int:
        return self.classes

    def split(self, theta: Array) -> tuple[Array, Array]:
        """The weights as (class, weight) and the membership weights as (class, variable), with the first's at 0."""
        end = self.classes * self.utility.size
        membership = theta[end:].reshape(self.classes - 1, -1) if self.classes > 1 else np.empty((0, 1))
        return theta[:end].reshape(self.classes, -1), np.vstack([np.zeros(membership.shape[1]), membership])

    def membership(self, theta: Array, personal: Array) -> tuple[Array, Array]:
        """Class log-probabilities and probabilities before any choice is seen, as (class, person)."""
        membership = self.split(theta)[1]
        logs = membership[:, :1] + membership[:, 1:] @ personal
        return logs, softmax(logs)[0]

    def prepare(self, block: Block) -> tuple[Array, Array, Array]:
        """Which cases are not padding, their outcomes, and each person's sum of the chosen variables."""
        real = (block.rows.max(axis=0) >= 0).astype(float)
        outcome = block.outcome * real
        return real, outcome, _by_person(self.utility.case_sums(outcome, block), block)

    def _expect(self, theta: Array, block: Block, prepared: Any) -> tuple[list[Array], Array, Array, Array]:
        """Each class's choice probabilities, the prior, the posterior and each person's log-likelihood."""
        joint, prior = self.membership(theta, block.personal[:, :: block.tasks])
        shares = []
        for index, weights in enumerate(self.split(theta)[0]):
            logs, within = Logit(self.utility).log_probabilities(weights, block)
            joint[index] += _by_person(np.einsum("jn,jn->n", prepared[1], logs), block)
            shares.append(within)
        return shares, prior, *softmax(joint)

    def _derivatives(self, theta: Array, block: Block, prepared: Any, order: int) -> tuple[float, Array, Any]:
        shares, prior, posterior, logs = self._expect(theta, block, prepared)
        real, _, chosen = prepared
        weight, size, end = block.mass[:: block.tasks], self.utility.size, self.classes * self.utility.size
        personal = np.vstack([np.ones(len(weight)), block.personal[:, :: block.tasks]])
        scores, information = np.empty((len(theta), len(weight))), np.zeros((len(theta), len(theta)))

        def membership_scores(belonging: Array) -> Array:
            return ((belonging - prior)[1:, None] * personal).reshape(-1, len(weight))

        scores[end:] = membership_scores(posterior)
        for index, within in enumerate(shares):
            own, mass = slice(index * size, (index + 1) * size), posterior[index] * weight
            means = self.utility.case_sums(within * real, block)
            known = chosen - _by_person(means, block)
            scores[own] = known * posterior[index]
            if order < 2:
                continue
            by_case = np.repeat(mass, block.tasks) * real
            information[own, own] = self.utility.gram(within * by_case, block) - weighted_squares(means, by_case)
            joining = membership_scores(np.eye(self.classes)[:, index, None])
            information[end:, end:] += weighted_squares(joining, prior[index] * weight)
            if not self.expected:
                # Not knowing the class costs the variance, over classes, of the scores that knowing it would give.
                places, stacked = np.r_[own, end : len(theta)], np.vstack([known, joining])
                information[np.ix_(places, places)] -= weighted_squares(stacked, mass)
        if order > 1 and not self.expected:
            information += weighted_squares(scores, weight)
        return float(logs @ weight), scores * weight, information if order > 1 else None

    def evaluate(self, theta: Array, block: Block, prepared: Any, order: int) -> Terms:
        if order == 0:
            return Terms(float(self._expect(theta, block, prepared)[3] @ block.mass[:: block.tasks]))
        value, scores, information = self._derivatives(theta, block, prepared, order)
        return Terms(value, scores.sum(axis=1), information)

    def scores(self, theta: Array, block: Block, prepared: Any) -> Array:
        return self._derivatives(theta, block, prepared, 1)[1]

    def prior(self, theta: Array, personal: Array) -> Posterior:
        return self._with_chances(personal, self.membership(theta, personal.T)[1])

    def posterior(self, theta: Array, block: Block, prepared: Any) -> Posterior:
        return self._with_chances(block.personal.T[:: block.tasks], self._expect(theta, block, prepared)[2])

    def _with_chances(self, personal: Array, chances: Array) -> Posterior:
        return Posterior(personal, np.empty((len(personal), 0, self.classes)), chances.T)

    def _chances_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array:
        """(class, case). Where a scenario has changed what predicts the class, as few people move as that needs."""
        chances = posterior.chances[person].T
        if not len(block.personal):
            return chances
        before = self.membership(theta, posterior.personal[person].T)[1]
        after = self.membership(theta, block.personal)[1]
        leaving = chances * np.maximum(before - after, 0) / np.maximum(before, 1e-300)
        gains = np.maximum(after - before, 0)
        return chances - leaving + leaving.sum(axis=0) * gains / np.maximum(gains.sum(axis=0), 1e-300)

    def _mixed_probabilities(self, theta: Array, block: Block, chances: Array) -> Array:
        within = [Logit(self.utility).probabilities(weights, block) for weights in self.split(theta)[0]]
        return np.einsum("cn,cjn->jn", chances, within)

    def _mixed_surplus(self, theta: Array, block: Block, chances: Array, price: int) -> Array:
        within = [Logit(self.utility).surplus(weights, block, price) for weights in self.split(theta)[0]]
        return (chances * within).sum(axis=0)

    def probabilities(self, theta: Array, block: Block) -> Array:
        return self._mixed_probabilities(theta, block, self.membership(theta, block.personal)[1])

    def probabilities_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array:
        return self._mixed_probabilities(theta, block, self._chances_given(theta, block, posterior, person))

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        return self._mixed_surplus(theta, block, self.membership(theta, block.personal)[1], price)

    def surplus_given(self, theta: Array, block: Block, posterior: Posterior, person: Array, price: int) -> Array:
        return self._mixed_surplus(theta, block, self._chances_given(theta, block, posterior, person), price)


def _by_person(values: Array, block: Block) -> Array:
    return np.dot(values.reshape(-1, block.tasks), np.ones(block.tasks)).reshape(*values.shape[:-1], -1)
