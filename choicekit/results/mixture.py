"""Results of models in which people differ."""

from functools import partial

import numpy as np

from choicekit.aliases import Array, Frame
from choicekit.design.building import BlockBuilder
from choicekit.design.layout import Cut
from choicekit.display.estimate import Estimate
from choicekit.errors import ChoiceKitError
from choicekit.progress import with_progress
from choicekit.results.fit import Fit
from choicekit.results.histories import histories_for
from choicekit.results.people import NEEDS_PANEL, History, find_members
from choicekit.results.prediction import Predictor

_NOBODY_KNOWN = "No panel member in the data appears in the history. Check that their ids match."


class MixtureFit(Fit):
    """A fit that can also learn about each person from their choices."""

    @with_progress
    def partworths(self, history: Frame = None) -> Estimate:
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

        Examples
        --------
        >>> coffee = ck.examples.load("coffee")
        >>> fit = ck.MixedLogit("price + display", coffee, random={"price": "-lognormal"}).fit()
        >>> fit.partworths().estimate.shape
        (150, 1)
        """
        self.require_converged("partworths")
        choices = History.of(self, history, "partworths without history=")
        varying = choices.mixture.varying
        means, lower, upper = np.empty((3, len(choices.people), len(varying)))
        for who, posterior in choices.posteriors(self.theta):
            tastes = choices.mixture.tastes(self.theta, posterior)[:, varying]
            means[who] = np.einsum("pkr,pr->pk", tastes, posterior.chances)
            lower[who], upper[who] = _quantiles(tastes, posterior.chances, [0.025, 0.975])
        # With classes, nearly all the mass can sit on one value while the mean lies just beside it.
        interval = means, np.minimum(lower, means), np.maximum(upper, means)
        names = [self.specification.design.names[weight] for weight in varying]
        title = "Part-worths of each person, given their choices"
        return Estimate.shaped(interval, choices.people, names, title, alerts=self.alerts)

    @with_progress
    def predict(self, data: Frame = None, history: Frame = None) -> Frame:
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

        Examples
        --------
        >>> coffee = ck.examples.load("coffee")
        >>> fit = ck.LatentClassLogit("price | 0", coffee, classes=2, starts=3).fit()
        >>> len(fit.predict(coffee, history=coffee))
        4800
        """
        if history is None:
            return super().predict(data)
        cases, theta = self._to_predict(data), self.theta
        histories = histories_for(cases, self, history, "predict with history=")
        if not any(histories.collect(lambda known: known is not None)):
            raise ChoiceKitError(NEEDS_PANEL if cases.roles.panel is None else _NOBODY_KNOWN)
        adjustments = histories.map(lambda known: None if known is None else partial(_personalise, known, theta))
        return self.predictor().by_row(cases, adjustments)

    def predictor(self, history: Frame = None) -> Predictor:
        if history is None:
            return super().predictor()
        choices = History.of(self, history, "predict with history=")
        return Predictor(self.specification, self.theta, partial(_personalise, choices, self.theta))


def _personalise(history: History, theta: Array, builder: BlockBuilder, shares: Array) -> None:
    """Overwrite the probabilities of the people whom the history knows."""
    if builder.data.members is None or not history.has_panel:
        raise ChoiceKitError(NEEDS_PANEL)
    known = find_members(builder.data, history.people)
    if (known < 0).all():
        raise ChoiceKitError(_NOBODY_KNOWN)
    by_person = np.argsort(known, kind="stable")
    starts = np.searchsorted(known[by_person], np.arange(len(history.people) + 1))
    kernel = history.mixture.mixture_kernel(theta)
    for who, posterior in history.posteriors(theta):
        cases = np.concatenate([by_person[starts[person] : starts[person + 1]] for person in who])
        person = np.repeat(np.arange(len(who)), starts[who + 1] - starts[who])
        if len(cases):
            block = builder.build(Cut(cases))
            shares[block.cells] = kernel.probabilities_given(theta, block, posterior, person)


def _quantiles(values: Array, chances: Array, levels: list[float]) -> list[Array]:
    """Of values (person, weight, possibility) with chances (person, possibility), each as (person, weight)."""
    order = values.argsort(axis=2)
    ordered = np.take_along_axis(values, order, 2)
    below = np.take_along_axis(chances[:, None], order, 2).cumsum(axis=2)
    return [np.take_along_axis(ordered, (below < level).sum(axis=2, keepdims=True), 2)[..., 0] for level in levels]
