"""Whose tastes a market's cases have: the model's distribution, or each known person's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError
from choicekit.kernels.base import Kernel, Mixture, Posterior
from choicekit.results.fit import Fit
from choicekit.results.people import KnownPeople


@dataclass(frozen=True)
class Population:
    """Choices at each of some values of the parameters. `person` is each case's place among the known people, or -1."""

    points: Array
    """(point, parameter)"""
    known: KnownPeople | None = None

    def people_in(self, data: Cases) -> Array:
        return np.full(data.nobs, -1) if self.known is None else self.known.find(data)

    def probabilities(self, kernel: Kernel, point: int, block: Block, person: Array) -> Array:
        """The choice probabilities, as (slot, case)."""
        theta = self.points[point]
        return self._by_case(
            point,
            block,
            person,
            lambda cases: kernel.probabilities(theta, cases),
            lambda *given: cast(Mixture, kernel).probabilities_given(theta, *given),
        )

    def surplus(self, kernel: Kernel, point: int, block: Block, person: Array, price: int) -> Array:
        """Each case's consumer surplus."""
        theta = self.points[point]
        return self._by_case(
            point,
            block,
            person,
            lambda cases: kernel.surplus(theta, cases, price),
            lambda cases, posterior, who: cast(Mixture, kernel).surplus_given(theta, cases, posterior, who, price),
        )

    def _by_case(
        self,
        point: int,
        block: Block,
        person: Array,
        of_strangers: Callable[[Block], Array],
        of_known: Callable[[Block, Posterior, Array], Array],
    ) -> Array:
        is_known = person >= 0
        if self.known is None or not is_known.any():
            return of_strangers(block)
        people, places = np.unique(person[is_known], return_inverse=True)
        own = of_known(block.of_units(is_known), self.known.at(point, people), places)
        if is_known.all():
            return own
        values = np.empty((*own.shape[:-1], len(person)))
        values[..., is_known] = own
        values[..., ~is_known] = of_strangers(block.of_units(~is_known))
        return values


def population_of(fit: Fit, points: Array, cases: Cases, given: Any, history: Any) -> Population:
    """People are known from `history`; by default from the estimation data, or failing that the `given` data."""
    if history is False:
        return Population(points)
    if history is not None:
        known = fit.known_people(points, history)
        if known is None:
            raise ChoiceKitError("history= is for models in which people differ, such as MixedLogit.")
        if (known.find(cases) < 0).all():
            raise ChoiceKitError("No panel member of the market appears in the history. Check panel= and their ids.")
        return Population(points, known)
    if not fit.model.layout.by_person or cases.members is None:
        return Population(points)
    own = fit.model.estimation_data("Market") if fit.model.has_data else None
    if own is not None and own.is_local and own.has_choices:
        known = fit.known_people(points)
        if known is not None and (known.find(cases) >= 0).any():
            return Population(points, known)
    answered = None if given is None else fit.model.answered_cases(given)
    return Population(points, None if answered is None else fit.known_people(points, answered))
