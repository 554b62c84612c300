"""What a fitted mixed logit adds to a fit."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from choicekit.arrays import Array
from choicekit.display.estimate import Estimate
from choicekit.results.alerts import refuse_undeclared_outside
from choicekit.results.mixture import MixtureFit
from choicekit.results.records import View

if TYPE_CHECKING:
    from choicekit.models.mixed import MixedLogit


_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


@dataclass(frozen=True, repr=False, eq=False)
class MixedFit(MixtureFit):
    """A fitted mixed logit."""

    model: "MixedLogit"

    def wtp_distribution(self, price: str) -> Estimate:
        """How willingness to pay is spread over people.

        It is given by quantiles, which exist even where the mean does not, as with a normal price weight.

        Parameters
        ----------
        price : str
            The price's weight, which must be a generic one.

        Returns
        -------
        Estimate
            A row for each attribute and a column for each quantile.
        """
        self.require_converged("wtp_distribution")
        model = self.model
        refuse_undeclared_outside(model.undeclared_outside, "Willingness to pay")
        place, slope = model.linear_price(price, "The distribution")
        people = model.sampled_people("wtp_distribution with shift=")
        others = [weight for weight in range(model.weight_count) if weight != place]

        def ratios(theta: Array) -> Array:
            tastes = model.kernel.tastes.weights(model.raw_tastes(theta, model.population(theta, people)))[0]
            return -tastes[others] / (slope * tastes[place])

        kind = model.kernel.tastes.random.get(place, "lognormal")
        note = "" if "lognormal" in kind else "Some people's price weight may be near 0, so the mean may not exist."
        view = View(
            lambda theta: _smooth_quantiles(ratios(theta)),
            [model.names[each] for each in others],
            [f"{each:.0%}" for each in _QUANTILES],
            note,
        )
        table = self.derive(view, f"Willingness to pay across people, in units of {price}: quantiles")
        return replace(table, alerts=self.alerts_with(model.design.weight_column(place)))


def _smooth_quantiles(values: Array) -> Array:
    """Means of the draws around each quantile, since one order statistic has too rough a derivative."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    return np.array(
        [
            ordered[:, round((level - 0.004) * count) : round((level + 0.004) * count)].mean(axis=1)
            for level in _QUANTILES
        ]
    ).T
