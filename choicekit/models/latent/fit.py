"""What a fitted latent-class logit adds to a fit."""

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.display.estimate import Estimate
from choicekit.display.sections import Section, Text
from choicekit.errors import listing
from choicekit.models.latent.specification import LatentSpecification
from choicekit.progress import with_progress
from choicekit.results.claims import View
from choicekit.results.mixture import MixtureFit
from choicekit.results.people import History


class LatentClassFit(MixtureFit):
    """A fitted latent-class logit. Its classes are ordered by size."""

    specification: LatentSpecification

    @with_progress
    def class_probabilities(self, history: Frame = None) -> pd.DataFrame:
        """Each person's probability of belonging to each class, given their choices.

        Parameters
        ----------
        history : ChoiceData, optional
            The choices to learn from. By default, the estimation data.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> coffee = ck.examples.load("coffee")
        >>> fit = ck.LatentClassLogit("price | 0", coffee, classes=2, starts=3).fit()
        >>> fit.class_probabilities().shape
        (150, 2)
        """
        self._warn_if_unconverged()
        choices = History.of(self, history, "class_probabilities without history=")
        table = np.empty((len(choices.people), self.specification.options.classes))
        for who, posterior in choices.posteriors(self.theta):
            table[who] = posterior.chances
        return pd.DataFrame(table, choices.people, self.specification.class_names)

    def segments(self) -> Estimate:
        """The classes side by side: each one's share of people, and its weights.

        Examples
        --------
        >>> coffee = ck.examples.load("coffee")
        >>> fit = ck.LatentClassLogit("price | 0", coffee, classes=2, starts=3).fit()
        >>> list(fit.segments().estimate.index)
        ['share of people', 'price']
        """
        self.require_converged("segments")
        weights = self.specification.weights()

        def sizes_and_weights(theta: Array) -> Array:
            return np.vstack([self._sizes(theta), weights.function(theta)])

        return self.derive(View(sizes_and_weights, ["share of people", *weights.rows], weights.columns), "Segments")

    def _sizes(self, theta: Array) -> Array:
        specification = self.specification
        if not specification.design.personal:
            return specification.sizes(theta, None)
        if self.estimation is None:
            return specification.sizes(theta, self.require_training("The sizes of the classes").blocks)
        # Sizes that depend on chooser variables are linearised when the model is fitted, so a saved fit has them too.
        moved = (theta - self.theta)[specification.parameters.weight_count :]
        return self.estimation.details["sizes"] + self.estimation.details["size_slopes"] @ moved

    def model_alerts(self) -> list[str]:
        is_alone = self.estimation is not None and self.estimation.details["starts_at_best"] == 1
        if is_alone and self.specification.options.classes > 1:
            return ["Only one start reached this maximum, so a better one may exist. Raise starts=."]
        return []

    def comments(self) -> list[Section]:
        if self.estimation is None:
            return []
        details, names = self.estimation.details, self.specification.class_names
        sizes = [f"{name} {size:.1%}" for name, size in zip(names, details["sizes"], strict=True)]
        words = f"Shares of people: {listing(sizes, 30, quote=False)}."
        words += " membership is the log-odds of a class against class1."
        if len(names) > 1:
            words += f" Entropy is {details['entropy']:.2f}, where 1 is certainty about everyone's class."
        return [Text(words)]
