"""Designing a conjoint or a MaxDiff, and trying it out before fieldwork."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.choice_data import ChoiceData
from choicekit.design.order import Order, read_order
from choicekit.design.profiles import Profiles, Prohibitions
from choicekit.display.document import Displayable
from choicekit.display.files import write_table
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, check_count, check_flag, check_seed, listing
from choicekit.estimation.identification import collinear_set
from choicekit.experiments import efficiency, fieldwork, inputs
from choicekit.experiments.balance import balance_sections
from choicekit.experiments.coding import NONE_WEIGHT, Coding, by_name
from choicekit.experiments.inputs import Amounts, Levels
from choicekit.experiments.rules import Dominance
from choicekit.experiments.sample_size import ALIKE_NOTE, SampleSize, for_power, for_precision
from choicekit.experiments.search import Search
from choicekit.paths import FileName, check_writable, to_path
from choicekit.progress import progress, with_progress
from choicekit.readers.surveys import sawtooth, tasks
from choicekit.threads import single_threaded_blas

_MOST_TASKS, _MOST_SIMULATED_ROWS = 30_000, 10_000_000
_SHOWN_PEOPLE = 300


class Experiment(Displayable):
    """Choice tasks with the lowest D-error that a search finds. No task repeats a concept.

    Parameters
    ----------
    attributes : dict or list
        Each attribute's levels. A list of items gives a MaxDiff, in which people pick the best and the worst.
    alternatives : int
        The concepts, or items, in a task.
    tasks : int
        For each person, besides any `holdout`.
    versions : int
        Different questionnaires, which are dealt out among the people.
    params : dict, optional
        The weights that you expect, named as in a fit: ``{"size[T.large]": 0.5, "asc:none": -1}``. The rest are 0. An
        attribute's own name, as in ``{"price": -0.1}``, makes it a straight line.
    prohibit : list, optional
        Combinations that no concept may have, such as ``[{"size": "large", "price": [1, 2]}]``. In a MaxDiff, items
        that may not share a set: ``[["a", "b"]]``.
    seed : int
    none : bool
        Offer "none" in every task.
    interactions : list of str, optional
        Such as ``["brand:price"]``.
    holdout : int or DataFrame
        Fixed tasks that everyone sees: how many, or a row for each concept with its ``task`` and attributes.
    order : dict, optional
        What is better, as for `HierarchicalLogit`. No concept is then beaten on everything by another of its task.
    uncertainty : float or dict, optional
        The standard errors of `params`. The D-error is then averaged over normal draws of the weights.

    Attributes
    ----------
    d_error : float
        det(I)^(−1/k) of one version, averaged over the versions. It is infinite where one version is too short to
        estimate every weight, though all of them together can.
    params : Series

    Examples
    --------
    >>> plan = ck.Experiment({"size": ["s", "m", "l"], "price": [2, 3, 4]}, alternatives=3, tasks=6)
    >>> round(plan.d_error, 3)
    0.866
    """

    def __init__(
        self,
        attributes: Levels,
        alternatives: int = 3,
        tasks: int = 12,
        versions: int = 1,
        params: Mapping[str, float] | None = None,
        prohibit: Prohibitions | Sequence[Sequence[Label]] | None = None,
        seed: int = 0,
        *,
        none: bool = False,
        interactions: Sequence[str] | str | None = None,
        holdout: int | pd.DataFrame = 0,
        order: Order | None = None,
        uncertainty: Amounts | None = None,
    ) -> None:
        levels = inputs.read_levels(attributes)
        self._is_maxdiff, self._seed = not isinstance(attributes, Mapping), check_seed(seed)
        profiles = Profiles.of(levels, None if self._is_maxdiff else cast(Prohibitions, prohibit))
        apart = inputs.items_apart(levels[sawtooth.ITEM], prohibit) if self._is_maxdiff else None
        check_count("alternatives", alternatives, 3 if self._is_maxdiff else 2, 20)
        check_count("tasks", tasks, 1, 500)
        check_count("versions", versions, 1, _MOST_TASKS // tasks)
        if self._is_maxdiff and (check_flag("none", none) or order or not isinstance(holdout, int) or holdout):
            raise ChoiceKitError(
                "A MaxDiff takes no none=, order= or holdout=. Validate it on each person's last sets."
            )
        named = by_name("params=", {} if params is None else params)
        if NONE_WEIGHT in named and not check_flag("none", none):
            raise ChoiceKitError(f"params= has '{NONE_WEIGHT}', so offer that with none=True, or leave it out.")
        self._coding = coding = Coding.of(profiles, interactions, check_flag("none", none), list(named))
        self.params = pd.Series(coding.vector(named), coding.names)
        self._uncertainty = inputs.amounts(coding, "uncertainty", uncertainty)
        self._dominance = Dominance.of(profiles, read_order(order), apart)

        rng = np.random.default_rng(seed)
        allowed = inputs.allowed_profiles(profiles, alternatives, rng)
        efficiency.refuse_inestimable(coding, allowed)
        if versions * tasks * (alternatives + coding.has_none - 1) < len(coding.names):
            raise ChoiceKitError(
                f"{versions * tasks} tasks cannot estimate {len(coding.names)} weights. Raise versions= or tasks=."
            )
        search = Search(coding, self._dominance, allowed, self.params.to_numpy(), self._uncertainty, rng)
        with progress("Experiment"), single_threaded_blas():
            if isinstance(holdout, pd.DataFrame):
                self._holdout = inputs.given_tasks(holdout, profiles, alternatives)
            elif check_count("holdout", holdout, 0, 100):
                # Efficient tasks are close contests, in which even the true model would score little above chance.
                zeros = np.zeros(len(coding.names))
                neutral = replace(search, weights=zeros, uncertainty=zeros, rng=rng.spawn(1)[0])
                self._holdout = neutral.designs(1, holdout, alternatives)[0]
            else:
                self._holdout = np.empty((0, alternatives, len(profiles.levels)), np.int16)
            self._designs = search.designs(versions, tasks, alternatives)
            self.d_error = float(np.mean(list(map(efficiency.d_error, self._informations(self._uncertainty)))))
        self._check_found()

    def _check_found(self) -> None:
        if self._dominance.faulty_tasks(self._designs)[0] or self._dominance.faulty_tasks(self._holdout)[0]:
            raise ChoiceKitError(
                "A task repeats a concept, or breaks prohibit=. Lower alternatives=, or correct holdout=."
            )
        pooled = sum(each[0] for each in self._informations(0 * self._uncertainty))
        if (involved := collinear_set(np.asarray(pooled))) is not None:
            raise ChoiceKitError(
                f"No design was found that can estimate {listing(self.params.index[involved])}. Raise versions= or "
                "tasks=, and check order= and the size of params=."
            )

    def _informations(self, deviations: Array) -> Iterator[Array]:
        """For each version, at draws of the weights."""
        versions = len(self._designs)
        count = int(2 ** np.clip(12 - np.ceil(np.log2(versions)), 3, 9))
        draws = efficiency.normal_draws(self.params.to_numpy(), deviations, versions, count, self._seed)
        for design, own in zip(self._designs, draws, strict=True):
            yield efficiency.informations(self._coding.of_tasks(design), own, self._is_maxdiff)

    def _errors(self, spread: Amounts | None) -> pd.Series:
        """Of the mean weights, from one person, whose own deviation from the means adds to the noise."""
        deviations = inputs.amounts(self._coding, "spread", spread)
        identity, total = np.eye(len(deviations)), np.zeros((len(deviations),) * 2)
        with single_threaded_blas():
            for information in self._informations(deviations):
                # This is (I⁻¹ + Σ)⁻¹, in a form that needs no inverse of I.
                total += np.linalg.solve(information * deviations**2 + identity, information).mean(axis=0)
        return pd.Series(np.sqrt(len(self._designs) * np.diag(np.linalg.inv(total))), self.params.index)

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each concept: ``version``, ``task``, ``concept`` and the attributes. Fixed tasks are version 0."""
        ids, levels = fieldwork.concept_rows(self._designs, self._holdout)
        return pd.DataFrame(ids, columns=["version", "task", "concept"]).join(self._coding.profiles.frame(levels - 1))

    def sections(self) -> list[Section]:
        versions, count, concepts, _ = self._designs.shape
        size = f"{versions:,} version{'s' if versions > 1 else ''} of {count} tasks, each with {concepts} "
        size += "items." if self._is_maxdiff else "concepts and none." if self._coding.has_none else "concepts."
        if len(self._holdout):
            size += f" Everyone also sees {len(self._holdout)} fixed, which the figures below leave out."
        averaged = ", averaged over the uncertain weights" if self._uncertainty.any() else ""
        quality = f"The D-error is {self.d_error:.4g}{averaged}."
        if np.isinf(self.d_error):
            quality = "One version alone cannot estimate every weight, so it has no D-error. Together they can."
        sections: list[Section] = [Heading("MaxDiff design" if self._is_maxdiff else "Conjoint design")]
        sections.append(Text(f"{size} {quality}", "lead"))
        if dominated := self._dominance.faulty_tasks(self._designs)[1]:
            sections.append(Text(f"In {dominated:,} tasks, a dominated concept could not be avoided.", "alert"))
        if straight := self._coding.straight:
            words = f"A straight line favours the end levels of {listing(straight)}, so fit it as a number too."
            sections.append(Text(words))
        errors = self._errors(None) / np.sqrt(_SHOWN_PEOPLE)
        return [
            *sections,
            Table(pd.DataFrame({"expected weight": self.params, f"std. error with {_SHOWN_PEOPLE} people": errors})),
            Text("The errors are those of a plain logit. sample_size allows for people who differ."),
            *balance_sections(self._designs, self._coding.profiles.levels, self._is_maxdiff),
        ]

    @with_progress
    def sample_size(
        self,
        precision: Amounts | None = None,
        power: float | None = None,
        effect: Amounts | None = None,
        spread: Amounts | None = None,
    ) -> SampleSize:
        """How many people are needed, for a precision or for a power. Each weight compares a level with the base.

        Parameters
        ----------
        precision : float or dict, optional
            Half the width of each weight's 95% interval, in units of utility. For a straight line, a single number
            applies across its range, here and below.
        power : float, optional
            The chance that an effect is significant at 5%, such as 0.8.
        effect : float or dict, optional
            The smallest that is worth finding. By default, each weight of `params` that is not 0.
        spread : float or dict, optional
            The standard deviation of each weight between people; about 1 is common. The answer is then for the means
            of a `HierarchicalLogit`, and otherwise for a plain logit.

        Returns
        -------
        SampleSize

        Examples
        --------
        >>> plan = ck.Experiment({"size": ["s", "m", "l"], "price": [2, 3, 4]}, alternatives=3, tasks=6)
        >>> plan.sample_size(power=0.8, effect=0.2).people
        197
        """
        if (precision is None) == (power is None) or (effect is not None and power is None):
            raise ChoiceKitError("Give either precision=, such as 0.1, or power=, such as 0.8, with any effect=.")
        note = "It allows for the spread between people, approximately." if spread is not None else ALIKE_NOTE
        if precision is not None:
            return for_precision(self._errors(spread), inputs.aims(self._coding, "precision", precision), note)
        assert power is not None
        expected = self.params[(self.params != 0) & (self.params.index != NONE_WEIGHT)]
        effects = expected if effect is None else inputs.aims(self._coding, "effect", effect)
        return for_power(self._errors(spread), effects, power, note)

    @with_progress
    def simulate(
        self,
        people: int,
        params: Mapping[str, float] | pd.DataFrame | None = None,
        spread: Amounts | None = None,
        seed: int = 0,
        path: FileName | None = None,
    ) -> ChoiceData:
        """Answers from simulated people, who take the versions in turn.

        Parameters
        ----------
        people : int
        params : dict or DataFrame, optional
            Their weights, by default the experiment's. A frame has a row for each person, and is repeated if short.
        spread : float or dict, optional
            The standard deviation of each person's own normal deviation from those.
        seed : int
        path : str or path, optional
            Also write the answers there, as a survey tool would export them.

        Returns
        -------
        ChoiceData
            As `read_survey` gives it.

        Examples
        --------
        >>> ck.Experiment({"size": ["s", "l"], "price": [2, 3, 4]}, tasks=4).simulate(50, {"size[T.l]": 1}).nobs
        200
        """
        coding, rng = self._coding, np.random.default_rng(check_seed(seed))
        fixed = np.broadcast_to(self._holdout, (len(self._designs), *self._holdout.shape))
        shown = np.concatenate([self._designs, fixed], axis=1)
        check_count("people", people, 1, _MOST_SIMULATED_ROWS // shown[0, :, :, 0].size)
        given = self.params if params is None else params
        rows = given.to_dict("records") if isinstance(given, pd.DataFrame) and len(given) else [given]
        weights = np.resize(
            [coding.vector(by_name("params=", row)) for row in rows[:people]], (people, len(self.params))
        )
        weights += inputs.amounts(coding, "spread", spread) * rng.normal(size=weights.shape)
        versions = np.arange(people) % len(shown)
        utilities = np.empty((people, shown.shape[1], shown.shape[2] + coding.has_none))
        for version, design in enumerate(shown):
            utilities[version :: len(shown)] = np.inner(weights[version :: len(shown)], coding.of_tasks(design))
        if self._is_maxdiff:
            responses = fieldwork.maxdiff_responses(versions, utilities, shown[versions, :, :, 0], rng)
        else:
            responses = fieldwork.conjoint_responses(versions, utilities, len(self._holdout), rng)
        if path is not None:
            write_table(responses, path)
        answered = replace(sawtooth.read_responses(responses, self._design_table(), None), has_none=coding.has_none)
        data = tasks.choice_data(answered, coding.profiles.levels, [], None)
        data = data.assign(**{name: partial(_as_amounts, name, each) for name, each in coding.straight.items()})
        return data.with_origin(replace(data.origin, remarks=(*data.origin.remarks, "The answers are simulated.")))

    def _design_table(self) -> pd.DataFrame:
        return fieldwork.design_table(
            self._designs, self._holdout, list(self._coding.profiles.levels), self._is_maxdiff
        )

    @with_progress
    def save(self, path: FileName, labels: FileName | None = None) -> None:
        """Write the design in the layout that Sawtooth's software imports, and `read_survey` takes as ``design=``.

        Parameters
        ----------
        path : str or path
            A ``.csv`` or ``.xlsx`` file. Levels are numbered from 1, in the order in which they were given.
        labels : str or path, optional
            Also write the levels' names there, for `read_survey`'s ``labels=``.

        Examples
        --------
        >>> ck.Experiment({"size": ["s", "l"], "price": [2, 3, 4]}, tasks=4).save("design.csv", labels="labels.csv")
        """
        check_writable(to_path(path))
        if labels is not None:
            if to_path(labels).resolve() == to_path(path).resolve():
                raise ChoiceKitError("The design and its labels need a file each. Give labels= another name.")
            write_table(fieldwork.label_table(self._coding.profiles.levels), labels)
        write_table(self._design_table(), path)


def _as_amounts(name: str, amounts: Array, frame: pd.DataFrame) -> Array:
    return np.append(amounts, np.nan)[frame[name].cat.codes]
