"""What a fitted mixed logit adds to a fit."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from choicekit.aliases import Array
from choicekit.design.slopes import linear_weight
from choicekit.display.estimate import Estimate
from choicekit.display.sections import Section, Table, Text
from choicekit.errors import listing
from choicekit.estimation.uncertainty import joint_pvalue
from choicekit.models.mixed.specification import POPULATION, MixedSpecification
from choicekit.progress import with_progress
from choicekit.results.alerts import refuse_undeclared_outside
from choicekit.results.claims import View
from choicekit.results.mixture import MixtureFit

_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_MANY_LIKE_PAYING = 0.2


class MixedFit(MixtureFit):
    """A fitted mixed logit."""

    specification: MixedSpecification
    price_remedy: ClassVar[str] = "Make its taste '-lognormal'."

    @with_progress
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

        Examples
        --------
        >>> coffee = ck.examples.load("coffee")
        >>> fit = ck.MixedLogit("price + display", coffee, random={"price": "-lognormal"}).fit()
        >>> list(fit.wtp_distribution("price").estimate)
        ['5%', '25%', '50%', '75%', '95%']
        """
        self.require_converged("wtp_distribution")
        refuse_undeclared_outside(self.observed.undeclared_outside, "Willingness to pay")
        specification, names = self.specification, self.specification.weight_names
        linear, people = specification.linear_price(price, "The distribution"), self._sampled_people()
        left_out = [names[linear.place], *specification.design.controls]
        others = [weight for weight, name in enumerate(names) if name not in left_out]

        def quantiles(theta: Array) -> Array:
            weights = specification.taste_model.weights(specification.population(theta, people))[0]
            return _smooth_quantiles(-weights[others] / (linear.slope * weights[linear.place]))

        has_mean = "lognormal" in specification.random.get(linear.place, "lognormal")
        note = "" if has_mean else "Some people's price weight may be near 0, so the mean may not exist."
        view = View(quantiles, [names[each] for each in others], [f"{level:.0%}" for level in _QUANTILES], note)
        table = self.derive(view, f"Willingness to pay across people, in units of {price}: quantiles")
        return replace(table, alerts=self.alerts_with(linear.column))

    def _sampled_people(self) -> Array | None:
        """The personal variables of a weighted sample of the estimation data's people, if the model has any."""
        if not self.specification.design.personal:
            return None
        blocks = self.require_training("wtp_distribution with shift=").blocks
        mass = np.concatenate(blocks.collect(lambda block: block.unit_mass))
        personal = np.hstack(blocks.collect(lambda block: block.unit_personal)).T
        generator = np.random.default_rng(self.specification.options.seed)
        return personal[generator.choice(len(mass), POPULATION, p=mass / mass.sum())]

    @property
    def _correlated_deviations(self) -> list[str]:
        names, correlated = self.specification.weight_names, self.specification.correlated
        return [f"sd:{names[weight]}" for weight in correlated] if len(correlated) > 1 else []

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`, except for the standard deviations of correlated tastes.

        Such a deviation is the length of a row of k estimates, so noise alone makes its square a χ² with up to k df.
        """
        pvalues = super().pvalues
        if names := self._correlated_deviations:
            pvalues[names] = joint_pvalue(self.tvalues[names] ** 2, len(names), self.uncertainty.df)
        return pvalues

    def model_alerts(self) -> list[str]:
        if self.estimation is None:
            return []
        alerts, names = [], self._correlated_deviations
        if self.estimation.details["simulation_error"] > 0.5:
            alerts.append(
                "The simulation error is not small beside the standard errors. Leave draws= out, or raise it."
            )
        if names and self.converged:
            is_doubtful = (self.pvalues[names] > 0.05) & (self.tvalues[names] > 1.96)
            if doubtful := is_doubtful.index[is_doubtful].tolist():
                alerts.append(
                    f"{listing(doubtful, quote=False)} may be 0, whatever the interval says: noise alone gives "
                    "correlated tastes that much spread. The correlations of such a taste mean nothing. Try leaving it "
                    "out of random=."
                )
        return alerts

    def price_alerts(self, price: str) -> list[str]:
        """Also of a price weight that has the right sign at median tastes, but not for many people."""
        at_median, linear = super().price_alerts(price), linear_weight(self.specification.design, price)
        if at_median or linear is None or linear.place not in self.specification.random:
            return at_median
        rising = np.mean(self.specification.population(self.theta)[0, linear.place] * linear.slope > 0)
        if rising < _MANY_LIKE_PAYING:
            return []
        return [
            f"Utility rises with {price} for {rising:.0%} of people, which is the wrong sign for a price and "
            "overstates what a higher one earns. " + self.price_remedy.format(price=price)
        ]

    def scale_notes(self) -> dict[str, str]:
        names = self.specification.weight_names
        return {names[weight]: "log of its size" for weight in self.specification.taste_model.signs}

    def comments(self) -> list[Section]:
        specification = self.specification
        tastes, names = specification.taste_model, specification.weight_names
        notes = [
            "A standard deviation of 0 is on the boundary, so its p-value is only a guide; lr_test allows for that."
        ]
        if tastes.price is not None:
            notes.append(
                f"In willingness-to-pay space: every parameter but those of {names[tastes.price]} is in its units."
            )
        if tastes.signs:
            lognormal = listing((names[weight] for weight in tastes.signs), quote=False)
            notes.append(f"For {lognormal}, the parameters are those of the log of the taste's size.")
        if specification.design.personal:
            notes.append("The spread below is among people with typical values of the variables that shift the means.")
        return [*map(Text, notes), Table(self.spread_of_tastes(), {"above 0": "percent"})]

    def spread_of_tastes(self) -> pd.DataFrame:
        specification = self.specification
        tastes, names = specification.taste_model, specification.weight_names
        drawn = specification.population(self.theta)[0, specification.varying]
        index = pd.Index([names[weight] for weight in specification.varying], name="taste")
        table = pd.DataFrame({"distribution": list(tastes.random.values())}, index)
        table[["5%", "median", "95%"]] = np.quantile(drawn, [0.05, 0.5, 0.95], axis=1).T
        table["above 0"] = (drawn > 0).mean(axis=1)
        return table


def _smooth_quantiles(values: Array) -> Array:
    """Means of the draws around each quantile, since one order statistic has too rough a derivative."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    windows = [slice(round((level - 0.004) * count), round((level + 0.004) * count)) for level in _QUANTILES]
    return np.transpose([ordered[:, window].mean(axis=1) for window in windows])
