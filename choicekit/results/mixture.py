"""Results of models in which people differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.names import positions
from choicekit.design.block import Block
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut, Layout
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError
from choicekit.estimation.blocks import build_shard
from choicekit.results.fit import Fit
from choicekit.results.records import FittedModel

Posterior = tuple[Array, Array]
"""People's possible tastes as (person, weight, possibility), and their probabilities as (person, possibility)."""


class MixtureModel(FittedModel, Protocol):
    layout: Layout

    @property
    def varying(self) -> list[int]:
        """The weights that differ between people."""

    def kernel_at(self, theta: Array) -> Any: ...

    def raw_tastes(self, theta: Array, tastes: Array) -> Array:
        """Posterior tastes on the scale of the reported parameters."""


@dataclass(frozen=True, repr=False, eq=False)
class MixtureFit(Fit):
    """A fit that can also learn about each person from their choices."""

    model: MixtureModel

    def _history(self, history: Any, purpose: str) -> Cases:
        data = self.model.estimation_data(purpose) if history is None else self.model.accept(history, ["choice"])
        data = self.model.complete(data.local(purpose), choices=True)[0]
        data.require_choices()
        return data

    def _posteriors(self, data: Cases) -> Iterator[tuple[Array, Posterior]]:
        """Block by block, the positions of some people and their posterior."""
        kernel = self.model.kernel_at(self.theta)

        def posterior(block: Block) -> tuple[Array, Posterior]:
            people = block.units if block.members is None else block.members
            return people, kernel.posterior(self.theta, block, kernel.prepare(block))

        # Small blocks, taken one at a time, since a posterior has every draw of every person in it.
        return map(posterior, build_shard(data, self.model.design, replace(self.model.layout, numbers=40_000)).items)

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
        table = np.empty((3, len(people), len(varying)))
        for who, (tastes, chances) in self._posteriors(data):
            tastes = self.model.raw_tastes(self.theta, tastes)[:, varying]
            order = tastes.argsort(axis=2)
            ordered = np.take_along_axis(tastes, order, 2)
            below = np.take_along_axis(chances[:, None], order, 2).cumsum(axis=2)
            bounds = [
                np.take_along_axis(ordered, (below < level).sum(axis=2, keepdims=True), 2)[..., 0]
                for level in (0.025, 0.975)
            ]
            mean = np.einsum("ukr,ur->uk", tastes, chances)
            # With classes, nearly all the mass can sit on one value while the mean lies just beside it.
            table[:, who] = mean, np.minimum(bounds[0], mean), np.maximum(bounds[1], mean)
        names = [self.model.design.names[weight] for weight in varying]
        return Estimate.shaped(
            (table[0], table[1], table[2]), people, names, "Part-worths of each person, given their choices"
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
        if history is None:
            return super().predict(data)
        self._warn_if_unconverged()
        earlier = self._history(history, "predict with history=")

        def personalise(builder: BlockBuilder, shares: Array) -> None:
            members = builder.data.local("predict with history=").members
            if members is None or earlier.members is None:
                raise ChoiceKitError("To tell who is who, both the data and the history need panel=.")
            known = np.array(positions(members.labels.tolist(), earlier.members.labels.tolist()))[members.codes]
            if (known < 0).all():
                raise ChoiceKitError("No panel member in the data appears in the history. Check that their ids match.")
            order = np.argsort(known, kind="stable")
            starts = np.searchsorted(known[order], np.arange(len(earlier.members.labels) + 1))
            for who, (tastes, chances) in self._posteriors(earlier):
                cases = np.concatenate([order[starts[person] : starts[person + 1]] for person in who])
                person = np.repeat(np.arange(len(who)), starts[who + 1] - starts[who])
                for start in range(0, len(cases), 256):
                    some = slice(start, start + 256)
                    block = builder.build(Cut(cases[some], None, 1, aligned=False))
                    posterior = tastes[person[some]], chances[person[some]]
                    shares[block.rows] = self.model.kernel_at(self.theta).probabilities(self.theta, block, posterior)

        return self.model.predict(self.theta, data, personalise)


def people_of(data: Cases) -> pd.Index:
    return data.case_labels if data.members is None else data.members.labels.rename(data.panel)
