"""A sample of a hierarchical logit's posterior, as a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Frame
from choicekit.data.cases import Cases
from choicekit.design.block import Block
from choicekit.display.estimate import LOWER, UPPER, Estimate
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, check_flag, listing
from choicekit.estimation.bayes import chains, convergence
from choicekit.estimation.bayes.people import People
from choicekit.estimation.bayes.population import PopulationSteps
from choicekit.estimation.blocks import build_shard
from choicekit.estimation.complexity import Complexity
from choicekit.estimation.uncertainty import Draws, NoUncertainty, Uncertainty, quantiles
from choicekit.models.hierarchical.people import SampledPeople
from choicekit.models.hierarchical.specification import HierarchicalSpecification
from choicekit.models.mixed.fit import MixedFit
from choicekit.paths import FileName
from choicekit.progress import with_progress
from choicekit.results import saving, summary
from choicekit.results.people import NEEDS_PANEL, History
from choicekit.results.saving import Individuals
from choicekit.threads import single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def steps_for(specification: HierarchicalSpecification, blocks: Sequence[Block]) -> PopulationSteps:
    assert specification.prior is not None
    people = People(blocks, specification.utility, specification.ordering)
    return PopulationSteps(people, specification.prior, specification.shifts)


def individuals_of(cases: Cases, people: People, tastes: Array, means: Array) -> Individuals:
    """In the order of the panel members."""
    assert cases.members is not None
    order = np.argsort(people.members)
    return Individuals(cases.members.labels.tolist(), people.drivers[order, 1:], tastes[order], means[order])


@dataclass(frozen=True, repr=False, eq=False)
class HierarchicalFit(MixedFit):
    """`params` and `bse` are posterior means and standard deviations, and every interval is a posterior interval."""

    specification: HierarchicalSpecification
    individuals: Individuals | None = None

    has_posterior = True
    price_remedy = "Keep its sign with order={{'{price}': 'lower'}}."

    @property
    def _chains(self) -> Array:
        """(chain, draw, parameter), as `theta`."""
        return self.require_estimation("Draws").details["draws"]

    @cached_property
    def uncertainty(self) -> Uncertainty:
        if self.estimation is None:
            return NoUncertainty(self.theta)
        return Draws(self.theta, np.concatenate(self._chains), self.estimation.details["paired"].astype(int))

    @property
    def draws(self) -> pd.DataFrame:
        """The parameters' draws, indexed by chain and draw. Long chains are thinned."""
        index = pd.MultiIndex.from_product(map(range, self._chains.shape[:2]), names=["chain", "draw"])
        return pd.DataFrame(self._at_points[1:], index, self.specification.parameters.names, copy=True)

    def require_covariance(self, purpose: str) -> NoReturn:
        raise ChoiceKitError(
            f"{purpose} is for fits by maximum likelihood. Under hierarchical Bayes, read probabilities from "
            "fit.draws, "
            "and compare models on held-out tasks with compare(fits, holdout=...)."
        )

    @property
    def cov_type(self) -> str:
        return "posterior"

    @property
    def complexity(self) -> Complexity:
        """The likelihood is given each person's own tastes, so AIC and BIC mean nothing."""
        return Complexity(np.nan, self.nobs)

    # People.

    def history_from(self, cases: Cases | None) -> History | None:
        """The fit's own people, or those of other choices."""
        training = self.training
        if cases is None or (training is not None and cases.table is training.cases.table):
            if self.individuals is not None or training is None:
                return None if self.individuals is None else SampledPeople(self.specification, self.individuals)
            cases = training.cases.local("Part-worths")
        if cases.members is None:
            raise ChoiceKitError(NEEDS_PANEL)
        specification, points = self.specification, self.uncertainty.economical().points
        steps = steps_for(specification, build_shard(cases, specification.design, specification.layout).items)
        with single_threaded_blas():
            theta = points[1:] if len(points) > 1 else np.repeat(points, 256, axis=0)
            tastes = chains.sample_newcomers(steps, theta, specification.options.seed)
        means = steps.people.weights(tastes.mT).mean(axis=1)
        return SampledPeople(specification, individuals_of(cases, steps.people, tastes, means))

    @with_progress
    def partworths(self, history: Frame = None) -> Estimate:
        """Each person's weights: the posterior mean, and the central 95% of the posterior.

        Parameters
        ----------
        history : ChoiceData, optional
            Other people's choices, which are read in the light of this population. By default, the fit's own people.

        Returns
        -------
        Estimate
            A row for each person and a column for each weight.

        Examples
        --------
        >>> ck.HierarchicalLogit("price | 0", ck.examples.load("coffee")).fit().partworths().estimate.shape
        (150, 1)
        """
        self.require_converged("partworths")
        known, specification = History.of(self, history, "partworths without history="), self.specification
        assert isinstance(known, SampledPeople)
        bounds = [
            quantiles(specification.tastes(self.theta, each).T, 0.05).mT for _, each in known.posteriors(self.theta)
        ]
        lower, upper = np.concatenate(bounds, axis=1)
        interval = known.individuals.means, lower, upper
        title = "Part-worths of each person, given their choices"
        return Estimate.shaped(interval, known.people, specification.weight_names, title, alerts=self.alerts)

    # The summary.

    def model_alerts(self) -> list[str]:
        return []

    def describe_errors(self) -> str:
        return "posterior standard deviations"

    def labelled_measures(self) -> pd.Series:
        figures = self.require_estimation("Measuring the fit").details["root_likelihoods"]
        return pd.Series(figures, ["Root likelihood", "Root likelihood by chance"])

    def sections(self) -> list[Section]:
        specification, estimation = self.specification, self.estimation
        if estimation is None:
            return super().sections()
        columns = {"mean": self.params, "std. deviation": self.bse}
        table = pd.DataFrame(columns).join(self.conf_int().set_axis([LOWER, UPPER], axis=1))
        failure = f"DID NOT CONVERGE, so these are not estimates: {estimation.failure}"
        run = f"{chains.CHAINS} chains of {estimation.iterations:,} iterations, after {chains.WARM_UP} of warm-up"
        return [
            Heading(f"{specification.title}: {specification.formula}"),
            *([Text(failure, "alert")] if estimation.failure else []),
            Text(" ".join([*summary.describe_sample(specification), "These sum up the population's posterior."])),
            *self._ordered_weights(),
            Table(table[~table.index.isin(self._correlations)]),
            *(Text(words, "alert") for words in self.alerts),
            Text(f"{run} (seed {specification.options.seed}): {convergence.describe(estimation.details['mixing'])}."),
            *self.comments(),
            Table(self.labelled_measures().to_frame("value"), header=False),
            Text("The root likelihood is the typical probability of a person's own choices, given their part-worths."),
        ]

    def _ordered_weights(self) -> list[Section]:
        order = self.specification.options.order
        if not order:
            return []
        words = (
            f"Those are the mean weights, with the order of {listing(order, quote=False)} kept, as in every answer. "
            "The parameters below are those before it is imposed, so they may break it."
        )
        return [Table(self.derive(self.specification.weights(), "").to_frame()), Text(words)]

    @property
    def _correlations(self) -> Sequence[str]:
        return self.specification.parameters.groups[2].names[len(self.specification.weight_names) :]

    def comments(self) -> list[Section]:
        specification, options = self.specification, self.specification.options
        prior = "depends on no unit or base level" if options.prior is None else f"is as given: {options.prior}"
        notes = [f"The prior {prior}." + (" The correlations are in params." if self._correlations else "")]
        if specification.sample.roles.weight is not None:
            notes.append(
                "The sampling weights count in the people's average and in markets, and not in the parameters."
            )
        table = self.spread_of_tastes().drop(columns="distribution")
        if self.estimation is not None:
            table.insert(0, "people's average", self.estimation.details["averages"])
        return [*map(Text, notes), Table(table, {"above 0": "percent"})]

    def main_names(self) -> list[str]:
        correlations = set(self._correlations)
        return [name for name in self.params.index if name not in correlations]

    def draw_model(self, ax: "Axes | None", x: str | None) -> "Axes":
        """The chains of one parameter, by default that on whose mean they disagree most."""
        from choicekit.display import plots

        draws = self.draws[self.main_names()] if x is None else self.draws
        if x is None:
            name = (draws.groupby("chain").mean().std() / draws.std()).idxmax()
        else:
            name = draws.columns[next(iter(self.specification.parameters.by_position({x: 0}, "x=")))]
        return plots.chains(draws[name].unstack("chain"), name, ax)

    # The file.

    @with_progress
    def save(self, path: FileName, people: bool = False) -> None:
        """Write the population's draws and the frozen formula as JSON.

        Parameters
        ----------
        path : str or path
            The file is replaced atomically. Open it with `choicekit.load`.
        people : bool
            Also write each person's id, part-worths and ``shift=`` variables, so that a loaded model knows them.

        Examples
        --------
        >>> ck.HierarchicalLogit("price | 0", ck.examples.load("coffee")).fit().save("model.json", people=True)
        """
        if check_flag("people", people) and self.individuals is None:
            raise ChoiceKitError("This fit knows no people to save. Leave out people=True.")
        saving.write(replace(self.content(), individuals=self.individuals if people else None), path)

    @classmethod
    def restored(cls, saved: saving.Content) -> Self:
        return replace(super().restored(saved), individuals=saved.individuals)
