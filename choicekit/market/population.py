"""Whose tastes a market's cases have: the model's distribution, or each known person's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.data.parts import Parts
from choicekit.data.roles import ANSWER_ROLES
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.kernels.base import Kernel, MixtureKernel, Posterior
from choicekit.kernels.slopes import Kinds, Slopes, normalised_exp
from choicekit.results.fit import Fit
from choicekit.results.histories import Histories, histories_for, knows_anyone
from choicekit.results.new_data import answered_cases
from choicekit.results.people import KEPT_DRAWS, NEEDS_PANEL, History, Known
from choicekit.results.specification import Specification

_DRAWN_PATHS = 64
_ROUGH_DRAWS = 8192
"""About how many posterior draws a rough population keeps, over all its people."""


@dataclass(frozen=True)
class Strangers:
    """The choosers of one block at one point, of whom only the model's distribution is known."""

    kernel: Kernel
    theta: Array

    def probabilities(self, block: Block) -> Array:
        return self.kernel.probabilities(self.theta, block)

    def for_repeated_use(self, block: Block) -> Callable[[Block], Array]:
        """The `probabilities` of any block on the same cases."""
        return self.probabilities

    def slopes(self, block: Block, tangent: Block) -> Slopes:
        return self.kernel.slopes(self.theta, block, tangent)

    def kinds(self, block: Block) -> Kinds:
        return self.kernel.kinds(self.theta, block)

    def surplus(self, block: Block, price: int) -> Array:
        return self.kernel.surplus(self.theta, block, price)


@dataclass(frozen=True)
class Acquaintances:
    """The same for people whose own choices are known. `person` is each case's place in the posterior."""

    kernel: MixtureKernel
    theta: Array
    posterior: Posterior
    person: Array

    def probabilities(self, block: Block) -> Array:
        return self.kernel.probabilities_given(self.theta, block, self.posterior, self.person)

    def for_repeated_use(self, block: Block) -> Callable[[Block], Array]:
        kinds = self.kinds(block)
        return lambda other: np.vecdot(normalised_exp(kinds.utilities(other)), kinds.chances)

    def slopes(self, block: Block, tangent: Block) -> Slopes:
        return self.kinds(block).logit_slopes(block, tangent)

    def kinds(self, block: Block) -> Kinds:
        return self.kernel.kinds_given(self.theta, block, self.posterior, self.person)

    def surplus(self, block: Block, price: int) -> Array:
        return self.kernel.surplus_given(self.theta, block, self.posterior, self.person, price)


Choosers = Strangers | Acquaintances


@dataclass(frozen=True)
class Population:
    """Choosers at each of the uncertainty's points."""

    uncertainty: Uncertainty
    size: int
    """That of `theta`. The uncertainty may have more, which is a first stage's."""
    is_simulated: bool
    """Whether choices take draws. All of them then go to the estimate, and the other points are `rough`'s."""
    history: History | None = None
    is_rough: bool = False

    @cached_property
    def points(self) -> Array:
        return self.uncertainty.points[:, : self.size]

    @cached_property
    def rough(self) -> Self:
        return replace(self, is_simulated=False, is_rough=True) if self.is_simulated else self

    @property
    def people(self) -> pd.Index | None:
        """The panel members whose tastes are known."""
        return None if self.history is None else self.history.people

    @property
    def is_drawn(self) -> bool:
        return self.history is not None and self.history.is_drawn

    @cached_property
    def _known(self) -> Known:
        assert self.history is not None
        points = self.points[:1] if self.is_simulated else self.points
        return self.history.learn(points, _ROUGH_DRAWS if self.is_rough else KEPT_DRAWS)

    def learnt(self) -> Self:
        """With the people's tastes worked out, which threads must not each start on."""
        if self.history is not None:
            self._known  # noqa: B018
        return self

    def kernel_of(self, model: Specification) -> Kernel:
        return model.kernel.rough() if self.is_rough else model.kernel

    def paths(self, model: Specification) -> int:
        """How many numbers a cell takes. Drawn people have one draw at most points, where small blocks waste time."""
        return _DRAWN_PATHS if self.is_drawn else self.kernel_of(model).paths

    def cost(self, model: Specification) -> int:
        """Of one probability at a point that is not the estimate, as a multiple of a logit's."""
        return 1 if self.is_drawn else self.rough.kernel_of(model).prediction_cost

    def choosers(self, model: Specification, point: int, person: Array) -> Choosers:
        """`person` is each case's place among the known people, or -1 for all of them."""
        theta = self.points[point]
        if model.mixture is None or person[0] < 0:
            return Strangers(self.kernel_of(model), theta)
        people, places = np.unique(person, return_inverse=True)
        return Acquaintances(model.mixture.mixture_kernel(theta), theta, self._known.at(point, people), places)


def populations_of(fit: Fit, cases: Source, given: Frame, history: Frame) -> Parts[Population]:
    """One for each part. People are known from `history`; by default from the estimation data, or else the `given`."""
    histories = None
    if history is None:
        histories = _own_choices(fit, cases, given)
    elif history is not False:
        histories = histories_for(cases, fit, history, "Each person's own tastes")
        if not all(histories.collect(lambda known: known is None or known.has_panel)):
            raise ChoiceKitError(NEEDS_PANEL)
        if not _knows_anyone(histories, cases):
            raise ChoiceKitError("No panel member of the market appears in the history. Check panel= and their ids.")
    kernel = fit.specification.kernel
    strangers = Population(
        fit.joint_uncertainty.economical(), len(fit.theta), is_simulated=kernel.rough() is not kernel
    )
    if histories is None:
        return cases.parts.map(lambda _: strangers)
    return histories.map(lambda known: replace(strangers, history=known))


def _knows_anyone(histories: Histories, cases: Source) -> bool:
    return any(histories.paired(cases.parts).collect(lambda pair: knows_anyone(*pair)))


def _own_choices(fit: Fit, cases: Source, given: Frame) -> Histories | None:
    if fit.specification.mixture is None or cases.roles.panel is None:
        return None
    own = None if fit.training is None else fit.training.cases
    # Partitioned choices stay with the workers, so they serve only a market that is there too.
    is_in_reach = own is not None and (own.is_local or not cases.is_local)
    has_own = own is not None and is_in_reach and own.roles.outcome is not None and own.roles.panel is not None
    if has_own or History.kept_by(fit) is not None:
        histories = histories_for(cases, fit, None, "Market", is_training=given is None)
        if _knows_anyone(histories, cases):
            return histories
    answered = None if given is None else answered_cases(fit.accept(given, ANSWER_ROLES), fit.specification.design)
    return None if answered is None else histories_for(cases, fit, answered, "Market without history=False")
