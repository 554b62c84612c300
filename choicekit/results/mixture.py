"""Results of models in which people differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError
from choicekit.results.fit import Fit
from choicekit.results.people import KnownPeople, MixtureModel, people_of, posteriors


@dataclass(frozen=True, repr=False, eq=False)
class MixtureFit(Fit):
    """A fit that can also learn about each person from their choices."""

    model: MixtureModel

    def _history(self, history: Any, purpose: str) -> Cases:
        if history is None:
            data = self.model.estimation_data(purpose).local(purpose)
            data.require_choices()
            return data
        data = self.model.accept(history, ["choice"]).local(purpose)
        if data.count is not None:
            raise ChoiceKitError(
                "history= needs each person's single choices, and these data have counts. Give each unit that was "
                "bought a case of its own, with choice=."
            )
        if data.has_cases_without_choice():
            data = self.model.with_outside_option(data)
        data = self.model.complete(data, choices=True)[0]
        data.require_choices()
        return data

    def known_people(self, points: Array, history: Any = None) -> KnownPeople | None:
        data = self._history(history, "Each person's own tastes")
        if data.members is None and history is not None:
            raise ChoiceKitError("To tell who is who, both the data and the history need panel=.")
        return None if data.members is None else KnownPeople.learn(self.model, points, data)

    def partworths(self, history: Any = None) -> Estimate:
        """Each person's weights, given their choices.

        Parameters
        ----------
        history : ChoiceData, optional
            The choices to learn from. By default, the estimation data.

        Returns
        -------
        Estimate
            A row for each person and a column for each weight that varies: the posterior mean, and the central
            95% of the posterior. The population's parameters are taken as known.
        """
        self.require_converged("partworths")
        data, varying = self._history(history, "partworths without history="), self.model.varying
        people = people_of(data)
        means, lower, upper = np.empty((3, len(people), len(varying)))
        for who, posterior in posteriors(self.model, self.theta, data):
            tastes = self.model.tastes(self.theta, posterior)[:, varying]
            means[who] = np.einsum("pkr,pr->pk", tastes, posterior.chances)
            lower[who], upper[who] = _quantiles(tastes, posterior.chances, [0.025, 0.975])
        # With classes, nearly all the mass can sit on one value while the mean lies just beside it.
        interval = means, np.minimum(lower, means), np.maximum(upper, means)
        names = [self.model.design.names[weight] for weight in varying]
        return Estimate.shaped(
            interval, people, names, "Part-worths of each person, given their choices", alerts=self.alerts
        )

    def predict(self, data: Any = None, history: Any = None) -> Any:
        """Choice probabilities, for new people or for known ones.

        Parameters
        ----------
        data : ChoiceData or DataFrame, optional
            The cases to predict. By default, the estimation data.
        history : ChoiceData, optional
            Earlier choices. Panel members who appear in it are predicted from their own posterior tastes, and
            everyone else from the population's.

        Returns
        -------
        Series
            On the long frame's own index.
        """
        self._warn_if_unconverged()
        return self._predict(data, history, as_offered=False)

    def predict_as_offered(self, data: Any, history: Any = None) -> Any:
        return self._predict(data, history, as_offered=True)

    def _predict(self, data: Any, history: Any, as_offered: bool) -> Any:
        if history is None:
            return self.model.predict(self.theta, data, as_offered=as_offered)
        earlier, kernel = self._history(history, "predict with history="), self.model.kernel_at(self.theta)

        def personalise(builder: BlockBuilder, shares: Array) -> None:
            members = builder.data.members
            if members is None or earlier.members is None:
                raise ChoiceKitError("To tell who is who, both the data and the history need panel=.")
            known = np.array(positions(members.labels.tolist(), earlier.members.labels.tolist()))[members.codes]
            if (known < 0).all():
                raise ChoiceKitError("No panel member in the data appears in the history. Check that their ids match.")
            order = np.argsort(known, kind="stable")
            starts = np.searchsorted(known[order], np.arange(len(earlier.members.labels) + 1))
            for who, posterior in posteriors(self.model, self.theta, earlier):
                cases = np.concatenate([order[starts[person] : starts[person + 1]] for person in who])
                person = np.repeat(np.arange(len(who)), starts[who + 1] - starts[who])
                if len(cases):
                    block = builder.build(Cut(cases, None, 1, aligned=False))
                    shares[block.rows] = kernel.probabilities_given(self.theta, block, posterior, person)

        return self.model.predict(self.theta, data, personalise, as_offered)


def _quantiles(values: Array, chances: Array, levels: list[float]) -> list[Array]:
    """Of values (person, weight, possibility) with chances (person, possibility), each as (person, weight)."""
    order = values.argsort(axis=2)
    ordered = np.take_along_axis(values, order, 2)
    below = np.take_along_axis(chances[:, None], order, 2).cumsum(axis=2)
    return [np.take_along_axis(ordered, (below < level).sum(axis=2, keepdims=True), 2)[..., 0] for level in levels]
