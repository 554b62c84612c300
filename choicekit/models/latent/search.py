"""Finding a latent-class logit's best maximum among several, and telling whether it is one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import entr

from choicekit.aliases import Array
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.errors import ChoiceKitError, listing
from choicekit.estimation.identification import collinear_set, weakest_direction
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Optimum, Search, invert, maximise
from choicekit.kernels.logit import Logit
from choicekit.models.latent.block_order import BlockOrder
from choicekit.models.latent.specification import LatentSpecification
from choicekit.models.problem import Problem, Solution
from choicekit.progress import set_stage

_MOST_STARTS = 100
"""Unless the user asks for more."""


class ClassSearch:
    def __init__(self, specification: LatentSpecification, problem: Problem, data: Source) -> None:
        self.specification, self.problem = specification, problem
        self.order = BlockOrder(data, problem.blocks, specification.design, specification.layout)
        self.kernel, self.parameters = specification.make_kernel(), specification.parameters
        self.people = specification.sample.members or specification.sample.cases
        if self.people < 2 * self.kernel.classes:
            raise ChoiceKitError(f"{self.people} people are too few for {self.kernel.classes} classes.")
        self._check_membership()
        weights = specification.varying
        held_in_all = [weight for weight in weights if set(self.parameters.belonging_to(weight)) <= set(problem.fixed)]
        self.logit, self.logit_search = problem.on(self.order.as_one_table()).logit(dict.fromkeys(held_in_all, 0.0))
        self.pooled_information = Likelihood(Logit(self.kernel.utility), problem.blocks)(self.logit.theta).information
        self.likelihood = Likelihood(self.kernel, problem.blocks)
        self.em = self.likelihood.with_kernel(replace(self.kernel, takes_em_steps=True))

    def solve(self) -> Solution:
        problem = self.problem
        ends, search = self._climb_from_starts()
        best = max(ends, key=lambda end: end.value).theta
        # A value that the user fixed belongs to one class, so the classes then keep their numbers.
        can_reorder = not problem.ties and len(problem.fixed) == len(problem.inert) * self.kernel.classes
        optimum = maximise(self.likelihood, self._by_size(best) if can_reorder else best, search)
        sizes = self._sizes(optimum.theta)
        return problem.conclude(optimum, search, self._fault(optimum.theta, sizes, search)).noting(
            f"{_at_best(ends)} of {len(ends)} starts reached this maximum (seed {self.specification.options.seed}).",
            starts=len(ends),
            starts_at_best=_at_best(ends),
            entropy=self._entropy(optimum.theta),
            sizes=sizes,
            size_slopes=self._size_slopes(optimum),
        )

    def _check_membership(self) -> None:
        def squares(block: Block) -> Array:
            predictors = np.vstack([np.ones(len(block.units)), block.unit_personal])
            return predictors @ predictors.T

        if (involved := collinear_set(self.problem.blocks.sum(squares))) is not None:
            names = np.array(["the constant", *self.specification.design.personal_names])[involved]
            raise ChoiceKitError(f"In membership=, {listing(names)} cannot be told apart or do not vary. Take one out.")

    def _starts(self) -> Iterator[Array]:
        """Each class starts part of the way from the pooled logit to one random person's own one-step estimate.

        On scanner panels, that finds the best maximum several times more often than normal noise does.
        """
        pooled, search, options = self.logit.theta, self.logit_search, self.specification.options
        # Everyone is drawn at once, so that one pass fetches their scores.
        generator = np.random.default_rng(options.seed)
        draws = [
            (generator.uniform(0.2, 0.8), generator.choice(self.people, options.classes, replace=False))
            for _ in range(options.starts or (_MOST_STARTS if options.classes > 1 else 1))
        ]
        reaches, people = map(np.array, zip(*draws, strict=True))
        scores = self.order.scores(people, Logit(self.kernel.utility), pooled)
        covariance = search.whole(invert(search.free(self.pooled_information)))
        steps = scores @ covariance.T * self.people  # (start, class, weight)
        for weights in pooled + reaches[:, None, None] * steps:
            yield np.append(weights, np.zeros(len(self.parameters) - weights.size))

    def _climb_from_starts(self) -> tuple[list[Optimum], Search]:
        ends: list[Optimum] = []
        for start in self._starts():
            set_stage(f"start {len(ends) + 1}")
            is_users = bool(self.problem.start) and not ends
            theta, search = self.problem.begin(start, use_start=is_users)
            if not is_users:  # EM is sure-footed far from a maximum, and Newton is fast near one.
                theta = maximise(self.em, theta, search.brief(4, tolerance=1.0), last_order=0).theta
            ends.append(maximise(self.likelihood, theta, search.brief(60, tolerance=1e-3)))
            if len(ends) >= self._starts_wanted(ends):
                break
        return ends, search

    def _starts_wanted(self, ends: list[Optimum]) -> int:
        """By default, starts that disagree call for more of them, and so does a best maximum that few reach."""
        if self.specification.options.starts or self.kernel.classes == 1:
            return self.specification.options.starts or 1
        if _at_best(ends) == len(ends):
            return 25
        return 50 if _at_best(ends) >= 3 else _MOST_STARTS

    def _sizes(self, theta: Array) -> Array:
        return self.specification.sizes(theta, self.problem.blocks)

    def _by_size(self, theta: Array) -> Array:
        order = np.argsort(-self._sizes(theta), kind="stable")
        weights, membership = (each[order] for each in self.kernel.split(theta))
        own = np.append(weights, (membership - membership[0])[1:])
        return np.append(own, theta[len(own) :])

    def _size_slopes(self, optimum: Optimum) -> Array:
        """∂ sizes / ∂ membership weights. They are kept so that a loaded fit has intervals for its sizes."""
        theta, places = optimum.theta, np.arange(self.parameters.weight_count, len(self.parameters))
        steps = 1e-6 / np.sqrt(np.maximum(np.abs(np.diagonal(optimum.information))[places] / self.people, 1e-12))
        nudged = theta + np.eye(len(theta))[places] * steps[:, None]
        return np.transpose([self._sizes(each) - self._sizes(theta) for each in nudged]) / steps

    def _fault(self, theta: Array, sizes: Array, search: Search) -> str | None:
        """An empty class, or one whose choices are predicted perfectly, so that a weight has no finite value."""
        if_known, names, size = self.em(theta).information, self.parameters.names, self.kernel.utility.size
        for index, name in enumerate(self.specification.class_names):
            if sizes[index] * self.people < 0.5:
                return f"{name} is empty. Use fewer classes."
            free = np.array([weight for weight in range(size) if index * size + weight not in search.held], int)
            if not len(free):
                continue
            own = index * size + free
            share, involved = weakest_direction(if_known[np.ix_(own, own)], self.pooled_information[np.ix_(free, free)])
            if share < 1e-7 * sizes[index]:
                return (
                    f"{name} ({sizes[index]:.0%} of people) is separated: some of its choices are predicted perfectly, "
                    f"so {listing(names[place] for place in own[involved])} can grow without end. Use fewer classes, "
                    "or hold a weight with fixed=."
                )
        for place in range(self.parameters.weight_count, len(names)):
            if place not in search.held and abs(if_known[place, place]) < 1e-9:
                return f"'{names[place]}' can grow without end: the membership variables predict the class perfectly."
        return None

    def _entropy(self, theta: Array) -> float:
        """1 if everyone's class is certain, and 0 if the choices say nothing about it."""
        kernel = self.specification.mixture_kernel(theta)

        def entropy_and_mass(block: Block, prepared: object) -> Array:
            by_person = entr(kernel.posterior(theta, block, prepared).chances).sum(axis=1)
            return np.array([by_person @ block.unit_mass, block.unit_mass.sum()])

        total, mass = self.likelihood.sum(entropy_and_mass)
        return 1 - total / mass / np.log(self.kernel.classes) if self.kernel.classes > 1 else np.nan


def _at_best(ends: list[Optimum]) -> int:
    best = max(end.value for end in ends)
    return sum(end.value > best - 0.01 for end in ends)
