"""What a fitted latent-class logit adds to a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from choicekit.arrays import Array
from choicekit.display.estimate import Estimate
from choicekit.results.mixture import MixtureFit
from choicekit.results.people import people_of, posteriors
from choicekit.results.records import View

if TYPE_CHECKING:
    from choicekit.models.latent import LatentClassLogit


@dataclass(frozen=True, repr=False, eq=False)
class LatentClassFit(MixtureFit):
    """A fitted latent-class logit. Its classes are ordered by size."""

    model: "LatentClassLogit"

    def class_probabilities(self, history: Any = None) -> pd.DataFrame:
        """Each person's probability of belonging to each class, given their choices.

        Parameters
        ----------
        history : ChoiceData, optional
            The choices to learn from. By default, the estimation data.

        Returns
        -------
        DataFrame
        """
        self._warn_if_unconverged()
        data = self._history(history, "class_probabilities without history=")
        table = np.empty((len(people_of(data)), self.model.kernel.classes))
        for who, posterior in posteriors(self.model, self.theta, data):
            table[who] = posterior.chances
        return pd.DataFrame(table, people_of(data), self.model.class_names)

    def segments(self) -> Estimate:
        """The classes side by side: each one's share of people, and its weights."""
        self.require_converged("segments")
        model, weights = self.model, self.model.weights()
        view = View(
            lambda theta: np.vstack([self._sizes(theta), weights.function(theta)]),
            ["share of people", *weights.rows],
            model.class_names,
        )
        return self.derive(view, "Segments")

    def _sizes(self, theta: Array) -> Array:
        model = self.model
        if self.estimation is None or not model.design.personal:
            return model.sizes(theta)
        # Sizes that depend on chooser variables are linearised when the model is fitted, so a saved fit has them too.
        details = self.estimation.details
        return (
            np.array(details["sizes"]) + np.array(details["size_slopes"]) @ (theta - self.theta)[model.weight_count :]
        )
