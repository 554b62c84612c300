"""Whose tastes a market's cases have: the model's distribution, or each known person's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicekit.aliases import Array, Frame
from choicekit.data.cases import Cases
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.kernels.base import MixtureKernel, Posterior
from choicekit.results.fit import Fit
from choicekit.results.new_data import answered_cases
from choicekit.results.people import History, KnownPeople, find_members
from choicekit.results.specification import Specification


@dataclass(frozen=True)
class Population:
    """Choices at each of the uncertainty's points. `person` is each case's place among the known people, or -1."""

    uncertainty: Uncertainty
    known: KnownPeople | None = None

    @cached_property
    def points(self) -> Array:
        return self.uncertainty.points

    def people_in(self, data: Cases) -> Array:
        return np.full(data.nobs, -1) if self.known is None else find_members(data, self.known.labels)

    def probabilities(self, model: Specification, point: int, block: Block, person: Array) -> Array:
        """The choice probabilities, as (slot, case)."""
        theta = self.points[point]

        def of_known(kernel: MixtureKernel, cases: Block, posterior: Posterior, who: Array) -> Array:
            return kernel.probabilities_given(theta, cases, posterior, who)

        return self._by_case(
            model, point, block, person, lambda cases: model.kernel.probabilities(theta, cases), of_known
        )

    def surplus(self, model: Specification, point: int, block: Block, person: Array, price: int) -> Array:
        """Each case's consumer surplus."""
        theta = self.points[point]

        def of_known(kernel: MixtureKernel, cases: Block, posterior: Posterior, who: Array) -> Array:
            return kernel.surplus_given(theta, cases, posterior, who, price)

        return self._by_case(
            model, point, block, person, lambda cases: model.kernel.surplus(theta, cases, price), of_known
        )

    def _by_case(
        self,
        model: Specification,
        point: int,
        block: Block,
        person: Array,
        of_strangers: Callable[[Block], Array],
        of_known: Callable[[MixtureKernel, Block, Posterior, Array], Array],
    ) -> Array:
        is_known = person >= 0
        if self.known is None or model.mixture is None or not is_known.any():
            return of_strangers(block)
        people, places = np.unique(person[is_known], return_inverse=True)
        kernel = model.mixture.mixture_kernel(self.points[point])
        own = of_known(kernel, block.of_units(is_known), self.known.at(point, people), places)
        if is_known.all():
            return own
        values = np.empty((*own.shape[:-1], len(person)))
        values[..., is_known] = own
        values[..., ~is_known] = of_strangers(block.of_units(~is_known))
        return values


def population_of(fit: Fit, cases: Cases, given: Frame, history: Frame) -> Population:
    """People are known from `history`; by default from the estimation data, or failing that the `given` data."""
    uncertainty = fit.uncertainty.economical()
    choices = None
    if history is None:
        choices = _own_choices(fit, cases, given)
    elif history is not False:
        choices = History.of(fit, history, "Each person's own tastes")
    if choices is None:
        return Population(uncertainty)
    known = KnownPeople.learn(choices, uncertainty.points)
    if (find_members(cases, known.labels) < 0).all():
        raise ChoiceKitError("No panel member of the market appears in the history. Check panel= and their ids.")
    return Population(uncertainty, known)


def _own_choices(fit: Fit, cases: Cases, given: Frame) -> History | None:
    if fit.specification.mixture is None or cases.members is None:
        return None
    own = None if fit.training is None else fit.training.cases
    if own is not None and own.is_local and own.roles.outcome is not None and own.roles.panel is not None:
        choices = History.of(fit, None, "Market")
        if (find_members(cases, choices.people) >= 0).any():
            return choices
    if given is None:
        return None
    answered = answered_cases(fit.accept(given, ["choice"]).local("Market"), fit.specification.design)
    return None if answered is None else History.of(fit, answered, "Market")
