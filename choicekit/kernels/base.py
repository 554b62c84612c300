"""What every likelihood provides, and what some provide besides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from choicekit.aliases import Array
from choicekit.design.block import Block
from choicekit.errors import NotProvided
from choicekit.kernels.slopes import Kinds, Slopes
from choicekit.kernels.utility import Utility

Prepared = TypeVar("Prepared")
NOT_COMPUTED: Array = np.empty(0)
"""In place of a derivative of a higher order than was asked for."""


class Terms(NamedTuple):
    """A log-likelihood, its gradient and its negative Hessian. They add up over blocks."""

    value: float
    gradient: Array = NOT_COMPUTED
    information: Array = NOT_COMPUTED

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self)


@dataclass(frozen=True)
class Kernel(ABC, Generic[Prepared]):
    """A likelihood on one block. `theta` starts with the weights of `utility`.

    Only `probabilities` is required. Analytic `scores`, and then an `evaluate` with the exact Hessian, make it faster.
    """

    utility: Utility
    scale_count: int = field(default=0, kw_only=True)
    """How many parameters of scale follow its own in `theta`. `with_scale` gives the kernel that takes those too."""

    @property
    def noise(self) -> float:
        """What part of a scenario's movement may be simulation noise, and so run the wrong way."""
        return 0.0

    @abstractmethod
    def probabilities(self, theta: Array, block: Block) -> Array:
        """The choice probabilities, as (slot, case)."""

    def prepare(self, block: Block) -> Prepared:
        """What can be worked out once for a block. It comes back as `prepared`."""
        return cast(Prepared, None)

    def scores(self, theta: Array, block: Block, prepared: Prepared) -> Array:
        """Each case's or each unit's part of the gradient, as (parameter, case or unit)."""
        steps = 1e-5 * np.maximum(np.abs(theta), 1e-3)
        rises = [self._by_case(theta + move, block) - self._by_case(theta - move, block) for move in np.diag(steps)]
        return np.array(rises) / (2 * steps[:, None])

    def evaluate(self, theta: Array, block: Block, prepared: Prepared, order: int) -> Terms:
        """The weighted log-likelihood, with derivatives up to the given order."""
        value = float(self._by_case(theta, block).sum())
        return Terms(value) if order == 0 else outer_product_terms(value, self.scores(theta, block, prepared), block)

    def _by_case(self, theta: Array, block: Block) -> Array:
        logs = np.log(np.maximum(self.probabilities(theta, block), 1e-300))
        return (block.chosen * logs).sum(axis=0) * block.mass

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        """Each case's expected maximum utility, in units of the variable whose weight is at `price`."""
        raise NotProvided("this model defines none")

    def slopes(self, theta: Array, block: Block, tangent: Block) -> Slopes:
        """The derivatives of the probabilities along a tangent. Without them, a market takes differences."""
        raise NotProvided("this model has no analytic slopes")

    def kinds(self, theta: Array, block: Block) -> Kinds:
        return Kinds(np.ones((1, 1)), lambda cases: self.utility.values(theta, cases)[..., None])

    # What `Scaled` needs. These serve a kernel that scores each case, and whose weights come first in `theta`.

    def without_scale(self) -> Self:
        return replace(self, scale_count=0)

    def scale_anchor(self) -> Array:
        """The parameters of scale at which blocks are prepared."""
        return np.zeros(self.scale_count)

    def stretch(self, prepared: Prepared, block: Block, factors: Array) -> Prepared:
        """What was prepared, for the block whose variables are now larger by these (case,) factors."""
        return self.prepare(block)

    def scale_scores(self, theta: Array, block: Block, prepared: Prepared) -> Array:
        """(case,): the derivative of the weighted log-likelihood by the log of each case's scale."""
        return theta[: self.utility.size] @ self.scores(theta, block, prepared)[: self.utility.size]

    def rough(self) -> Self:
        """With fewer draws in a prediction, which is enough for the width of an interval or the start of a search."""
        return self

    @property
    def prediction_cost(self) -> int:
        """Roughly how many times more work a probability is than a logit's."""
        return 1

    @property
    def paths(self) -> int:
        """How many its `slopes` have."""
        return 1


def outer_product_terms(value: float, scores: Array, block: Block) -> Terms:
    """With the outer product of the cases' scores for the information (BHHH), which can only guide a search."""
    unweighted = scores / np.where(block.mass > 0, block.mass, 1)
    return Terms(value, scores.sum(axis=1), unweighted @ scores.T)


class Posterior(NamedTuple):
    """The tastes that some people may have, and how likely each is. Every array has a first axis of people."""

    personal: Array
    """(person, variable): the values of what shifts tastes or class, as they were when the person chose."""
    draws: Array
    """(person, dimension, possibility): standard normal draws. Classes have no dimension."""
    chances: Array
    """(person, possibility)"""

    def of(self, people: Array | slice) -> "Posterior":
        return Posterior(*(values[people] for values in self))

    @staticmethod
    def joined(pieces: Iterable["Posterior"]) -> "Posterior":
        return Posterior(*map(np.concatenate, zip(*pieces, strict=True)))


class MixtureKernel(Protocol[Prepared]):
    """A kernel in which people differ. `person` gives each case's position in the posterior."""

    def prepare(self, block: Block) -> Prepared: ...

    def prior(self, theta: Array, personal: Array) -> Posterior:
        """What is known of people with these variables, (person, variable), before any choice is seen."""

    def posterior(self, theta: Array, block: Block, prepared: Prepared) -> Posterior: ...

    def probabilities_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array: ...

    def surplus_given(self, theta: Array, block: Block, posterior: Posterior, person: Array, price: int) -> Array: ...

    def kinds_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Kinds:
        """Each of these kinds chooses by a logit."""


def softmax(values: Array) -> tuple[Array, Array]:
    """Probabilities along the first axis, and the log-sum. `values` become log-probabilities, in place."""
    top = values.max(axis=0)
    values -= top
    shares = np.exp(values)
    total = shares.sum(axis=0)
    shares *= 1 / total
    log_total = np.log(total)
    values -= log_total
    return shares, top + log_total


def log_sum_exp(values: Array) -> Array:
    """The log-sum alone. It overwrites `values`."""
    top = values.max(axis=0)
    values -= top
    return top + np.log(np.exp(values, out=values).sum(axis=0))
