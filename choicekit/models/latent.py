"""The latent-class logit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import entr

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.choice_data import ChoiceData
from choicekit.design import formula as formulas
from choicekit.design.block import Block
from choicekit.design.formula import Formula, Part
from choicekit.design.layout import Layout
from choicekit.design.terms import MAX_PARAMETERS
from choicekit.display.document import Comparison, Section, Text
from choicekit.errors import ChoiceKitError, check_count, listing
from choicekit.estimation.identification import collinear_set, weakest_direction
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, Search, invert, maximise
from choicekit.estimation.progress import set_stage
from choicekit.kernels.base import Posterior
from choicekit.kernels.latent import LatentClass
from choicekit.kernels.logit import Logit
from choicekit.models import refusals
from choicekit.models.base import Model
from choicekit.models.class_count import compare_classes
from choicekit.models.latent_fit import LatentClassFit
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, View


class LatentClassLogit(Model):
    """People fall into classes, each with logit weights of its own.

    Parameters
    ----------
    formula, data, missing, base
        As for `MultinomialLogit`.
    classes : int
    membership : str, optional
        Chooser variables that predict the class, such as ``"income + age"``.
    starts : int, optional
        How many seeded starts to try. By default 25 if they all agree, and otherwise 50 to 100.
    seed : int
    """

    title = "Latent-class logit"
    layout = Layout(by_person=True)
    results = LatentClassFit
    kernel: LatentClass

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: str = "raise",
        *,
        classes: int,
        membership: str | None = None,
        starts: int | None = None,
        seed: int = 0,
        base: Any = None,
    ) -> None:
        options = {"classes": check_count("classes", classes, 1, 30), "seed": check_count("seed", seed, 0, 2**32)}
        if membership is not None and not isinstance(membership, str | list | tuple):
            raise ChoiceKitError("membership names chooser variables, such as 'income + age'.")
        starts = None if starts is None else check_count("starts", starts, 1, 10_000)
        super().__init__(formula, data, missing, **options, membership=membership, starts=starts, base=base)

    def _source(self, formula: Formula, data: Any) -> Cases:
        return refusals.without_counts(super()._source(formula, data).local("LatentClassLogit"), "LatentClassLogit")

    def _parts(self, formula: Formula) -> list[Part]:
        membership = self.options["membership"] if self.options["classes"] > 1 else None
        return [
            *super()._parts(formula)[:3],
            Part(formulas.personal_terms(membership) if membership else [], intercept=True),
        ]

    def _configure(self) -> None:
        self.class_names = [f"class{number + 1}" for number in range(self.options["classes"])]
        predictors = ["membership", *(f"membership:{name}" for name in self.design.personal_names)]
        self.names = [f"{name}:{each}" for each in self.class_names for name in self.weight_names]
        self.names += [f"{name}:{each}" for each in self.class_names[1:] for name in predictors]
        if len(self.names) > MAX_PARAMETERS:
            raise ChoiceKitError(f"These classes need {len(self.names):,} parameters; the limit is {MAX_PARAMETERS:,}.")
        self.kernel = LatentClass(self._utility(), self.options["classes"])

    @property
    def weight_count(self) -> int:
        return self.options["classes"] * len(self.design.weights)

    def places_of(self, weight: int) -> list[int]:
        return list(range(weight, self.weight_count, len(self.design.weights)))

    @property
    def varying(self) -> list[int]:
        return list(range(len(self.design.weights)))

    def uncentred(self, theta: Array, direction: int = 1) -> Array:
        weights, membership = self.kernel.split(theta)
        if self.design.personal_centres is not None:
            membership[:, 0] -= direction * membership[:, 1:] @ self.design.personal_centres
        return np.concatenate([*(self.design.reported(each, direction) for each in weights), membership[1:].ravel()])

    def kernel_at(self, theta: Array, people: int | None = None) -> LatentClass:
        return self.kernel

    def tastes(self, theta: Array, posterior: Posterior) -> Array:
        by_class = self.weights().function(theta)
        return np.broadcast_to(by_class, (len(posterior.chances), *by_class.shape))

    def utility_weights(self, theta: Array, posterior: Posterior) -> Array:
        return self.tastes(theta, posterior)

    def sizes(self, theta: Array) -> Array:
        """Each class's weighted share of people."""
        if not self.design.personal:
            return self.kernel.membership(theta, np.empty((0, 1)))[1][:, 0]

        def totals(block: Block) -> Array:
            return self.kernel.membership(theta, block.personal[:, :: block.tasks])[1] @ block.mass[:: block.tasks]

        sizes = np.sum(self.blocks("The sizes of the classes").collect(totals), axis=0)
        return sizes / sizes.sum()

    def _by_size(self, theta: Array) -> Array:
        order = np.argsort(-self.sizes(theta), kind="stable")
        weights, membership = (each[order] for each in self.kernel.split(theta))
        return np.append(weights, (membership - membership[0])[1:])

    def _check_membership(self, problem: Problem) -> None:
        def squares(block: Block) -> Array:
            predictors = np.vstack([np.ones(len(block.units)), block.personal[:, :: block.tasks]])
            return predictors @ predictors.T

        if (involved := collinear_set(problem.blocks.sum(squares))) is not None:
            names = np.array(["the constant", *self.design.personal_names])[involved]
            raise ChoiceKitError(f"In membership=, {listing(names)} cannot be told apart or do not vary. Take one out.")

    def _starts(self, problem: Problem, logit: Array, pooled: Array, free: Search) -> Iterator[Array]:
        """Each class starts part of the way from the pooled logit to one random person's own one-step estimate.

        On scanner panels, that finds the best maximum several times more often than normal noise does.
        """
        kernel, generator = Logit(self.kernel.utility), np.random.default_rng(self.options["seed"])

        def scores(block: Block) -> Array:
            return kernel.scores(logit, block, None).reshape(len(logit), -1, block.tasks).sum(axis=2)

        by_person = np.hstack(problem.blocks.collect(scores))
        steps = (free.whole(invert(free.free(pooled))) @ by_person * by_person.shape[1]).T
        while True:
            weights = logit + generator.uniform(0.2, 0.8) * generator.choice(steps, self.kernel.classes, replace=False)
            yield np.append(weights, np.zeros(len(self.names) - self.weight_count))

    def _has_searched_enough(self, ends: list[Optimum]) -> bool:
        """By default, starts that disagree call for more of them, and so does a best maximum that few reach."""
        if self.options["starts"] or self.kernel.classes == 1:
            return len(ends) >= (self.options["starts"] or 1)
        wanted = 25 if _at_best(ends) == len(ends) else 50 if _at_best(ends) >= 3 else 100
        return len(ends) >= wanted

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        people = self.sample.members or self.sample.cases
        if people < 2 * self.kernel.classes:
            raise ChoiceKitError(f"{people} people are too few for {self.kernel.classes} classes.")
        self._check_membership(problem)
        held_in_all = [weight for weight in self.varying if set(self.places_of(weight)) <= set(problem.fixed)]
        logit, free = problem.logit(dict.fromkeys(held_in_all, 0.0))
        pooled = Likelihood(Logit(self.kernel.utility), problem.blocks)(logit.theta).information
        full, ends = Likelihood(self.kernel, problem.blocks), list[Optimum]()
        expected = full.with_kernel(replace(self.kernel, expected=True))
        for start in self._starts(problem, logit.theta, pooled, free):
            set_stage(f"start {len(ends) + 1}")
            is_users = bool(problem.start) and not ends
            theta, search = problem.begin(start, use_start=is_users)
            if not is_users:  # EM is sure-footed far from a maximum, and Newton is fast near one.
                theta = maximise(expected, theta, replace(search, maxiter=min(search.maxiter, 4), tolerance=1.0)).theta
            ends.append(maximise(full, theta, replace(search, maxiter=min(search.maxiter, 60), tolerance=1e-3)))
            if self._has_searched_enough(ends):
                break
        best = max(ends, key=lambda end: end.value)
        # A value that the user fixed belongs to one class, so the classes then keep their numbers.
        can_reorder = len(problem.fixed) == len(problem.inert) * self.kernel.classes
        optimum = maximise(full, self._by_size(best.theta) if can_reorder else best.theta, search)
        reached, sizes = _at_best(ends), self.sizes(optimum.theta)
        note = f"{reached} of {len(ends)} starts reached this maximum (seed {self.options['seed']})."
        details = {
            "starts": len(ends),
            "starts_at_best": reached,
            "entropy": self._entropy(full, optimum.theta),
            "sizes": sizes.tolist(),
            "size_slopes": self._size_slopes(optimum, people).tolist(),
        }
        fault = self._fault(expected(optimum.theta).information, pooled, sizes * people, search)
        return problem.conclude(optimum, search, self.kernel, fault, notes=[note], details=details)

    def _size_slopes(self, optimum: Optimum, people: int) -> Array:
        """∂ sizes / ∂ membership weights. They are kept so that a loaded fit has intervals for its sizes."""
        theta, places = optimum.theta, np.arange(self.weight_count, len(self.names))
        steps = 1e-6 / np.sqrt(np.maximum(np.abs(np.diagonal(optimum.information))[places] / people, 1e-12))
        moves = np.eye(len(theta))[places] * steps[:, None]
        return np.transpose([self.sizes(theta + move) - self.sizes(theta) for move in moves]) / steps

    def _fault(self, known: Array, pooled: Array, people: Array, search: Search) -> str | None:
        """An empty class, or one whose choices are predicted perfectly, so that a weight has no finite value."""
        size = len(pooled)
        for index, name in enumerate(self.class_names):
            if people[index] < 0.5:
                return f"{name} is empty. Use fewer classes."
            free = np.array([at for at in range(size) if index * size + at not in search.held], int)
            if not len(free):
                continue
            own = index * size + free
            share, involved = weakest_direction(known[np.ix_(own, own)], pooled[np.ix_(free, free)])
            if share < 1e-7 * people[index] / people.sum():
                culprits = [self.names[index * size + at] for at in free[involved]]
                return (
                    f"{name} ({people[index] / people.sum():.0%} of people) is separated: some of its choices are "
                    f"predicted perfectly, so {listing(culprits)} can grow without end. Use fewer classes, or hold a "
                    "weight with fixed=."
                )
        for place in range(self.weight_count, len(self.names)):
            if place not in search.held and abs(known[place, place]) < 1e-9:
                return (
                    f"'{self.names[place]}' can grow without end: the membership variables predict the class perfectly."
                )
        return None

    def _entropy(self, likelihood: Likelihood, theta: Array) -> float:
        """1 if everyone's class is certain, and 0 if the choices say nothing about it."""

        def doubt(item: Any) -> Array:
            weight = item[0].mass[:: item[0].tasks]
            return np.array([entr(self.kernel.posterior(theta, *item).chances).sum(axis=1) @ weight, weight.sum()])

        total, people = likelihood.prepared.sum(doubt)
        return 1 - total / people / np.log(self.kernel.classes) if self.kernel.classes > 1 else np.nan

    def compare_classes(self, **fit_options: Any) -> Comparison:
        """Fit 1 class, 2 classes and so on up to this model's number, and compare them by BIC and entropy.

        Parameters
        ----------
        **fit_options
            Passed to `fit`.

        Returns
        -------
        Comparison
            A table with a row for each number of classes; `to_frame` gives its numbers, and `best` is the number
            with the lowest BIC.
        """
        self.check_fit_options(fit_options)
        return compare_classes(self, fit_options)

    def weights(self) -> View:
        def by_class(theta: Array) -> Array:
            return self.uncentred(theta)[: self.weight_count].reshape(self.kernel.classes, -1).T

        return View(by_class, self.weight_names, self.class_names)

    def as_logit_weights(self, held: dict[str, float]) -> dict[str, float]:
        """The weights that are held at one value in every class."""
        by_class = {name: [held.get(f"{name}:{each}") for each in self.class_names] for name in self.weight_names}
        return {name: first for name, (first, *rest) in by_class.items() if first is not None and set(rest) <= {first}}

    def log_odds(self) -> View:
        return self.weights()._replace(note="Within-person odds ratios, exp(β), for a member of each class.")

    def alerts(self, fit: Fit) -> list[str]:
        if fit.estimation is None or self.kernel.classes == 1 or fit.estimation.details["starts_at_best"] > 1:
            return []
        return ["Only one start reached this maximum, so a better one may exist. Raise starts=."]

    def comments(self, fit: Fit) -> list[Section]:
        if fit.estimation is None:
            return []
        details = fit.estimation.details
        sizes = listing(
            (f"{name} {size:.1%}" for name, size in zip(self.class_names, details["sizes"], strict=True)),
            30,
            quote=False,
        )
        entropy = (
            f" Entropy is {details['entropy']:.2f}, where 1 is certainty about everyone's class."
            if self.kernel.classes > 1
            else ""
        )
        return [Text(f"Shares of people: {sizes}. membership is the log-odds of a class against class1.{entropy}")]

    def restricted_by(self, small: Model, held: dict[str, float]) -> str:
        if getattr(small.kernel, "classes", 1) != self.kernel.classes:
            return "the number of classes is not a standard hypothesis, so the ratio is not chi-squared; compare by BIC"
        return super().restricted_by(small, held)


def _at_best(ends: list[Optimum]) -> int:
    best = max(end.value for end in ends)
    return sum(end.value > best - 0.01 for end in ends)
