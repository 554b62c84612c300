"""What every likelihood provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from choicekit.arrays import Array
from choicekit.design.block import Block
from choicekit.kernels.utility import Utility


class Terms(NamedTuple):
    """A log-likelihood, its gradient and its negative Hessian. They add up over blocks."""

    value: float
    gradient: Any = None
    information: Any = None


@dataclass(frozen=True)
class Kernel(ABC):
    """A likelihood on one block. `theta` starts with the weights of `utility`."""

    utility: Utility

    def prepare(self, block: Block) -> Any:
        """What can be worked out once for a block. It comes back as `prepared`."""
        return None

    @property
    def prediction_cost(self) -> int:
        """Roughly how many times more work a probability is than a logit's."""
        return 1

    def admits(self, theta: Array) -> bool:
        """Whether the likelihood is defined at these parameters."""
        return True

    @abstractmethod
    def evaluate(self, theta: Array, block: Block, prepared: Any, order: int) -> Terms:
        """The weighted log-likelihood, with derivatives up to the given order."""

    @abstractmethod
    def scores(self, theta: Array, block: Block, prepared: Any) -> Array:
        """Each independent unit's share of the gradient, as (parameter, unit)."""

    @abstractmethod
    def probabilities(self, theta: Array, block: Block) -> Array:
        """The choice probabilities, as (slot, case)."""

    def surplus(self, theta: Array, block: Block, price: int) -> Array:
        """Each case's expected maximum utility, in units of the variable whose weight is at `price`."""
        raise NotImplementedError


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


class Mixture(Protocol):
    """A kernel in which people differ. `person` gives each case's position in the posterior."""

    def prepare(self, block: Block) -> Any: ...

    def prior(self, theta: Array, personal: Array) -> Posterior:
        """What is known of people with these variables, (person, variable), before any choice is seen."""

    def posterior(self, theta: Array, block: Block, prepared: Any) -> Posterior: ...

    def probabilities_given(self, theta: Array, block: Block, posterior: Posterior, person: Array) -> Array: ...

    def surplus_given(self, theta: Array, block: Block, posterior: Posterior, person: Array, price: int) -> Array: ...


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
