"""The nested logit."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, matches, positions, text
from choicekit.display.document import Section, Text
from choicekit.errors import ChoiceKitError, check_flag, listing
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import maximise
from choicekit.kernels.nested import Nest, Nested
from choicekit.models.base import UNRELATED, Model
from choicekit.models.problem import Problem
from choicekit.results.fit import Fit
from choicekit.results.records import Estimation, View


@dataclass
class _Branch:
    """A nest as the user gave it: alternative codes, and the nests inside it."""

    name: str
    leaves: list[int]
    branches: list["_Branch"]

    def walk(self) -> list["_Branch"]:
        return [self, *(each for branch in self.branches for each in branch.walk())]

    def members(self) -> frozenset[int]:
        return frozenset(code for branch in self.walk() for code in branch.leaves)


class NestedLogit(Model):
    """A logit in which the alternatives of a nest are closer substitutes.

    Utilities are divided by the nest's λ inside it, as utility maximisation requires. λ = 1 is the plain logit.

    Parameters
    ----------
    formula, data, missing, base
        As for `MultinomialLogit`.
    nests : dict
        Such as ``{"ground": ["bus", "train"]}``. A nest may hold a dict of nests, alone or in its list.
        Alternatives that are not listed stand alone.
    shared_lambda : bool
        Estimate one λ for all nests.
    """

    title = "Nested logit"
    kernel: Nested

    def __init__(
        self,
        formula: str,
        data: ChoiceData,
        missing: str = "raise",
        *,
        nests: Mapping[str, Any] | None,
        shared_lambda: bool = False,
        base: Any = None,
    ) -> None:
        if nests is None:
            raise ChoiceKitError(
                "nests is None. If it came from iia_test(fit).suggested_nests, the test found no tree that the data "
                "support: keep the logit, try MixedLogit, or name nests of your own, such as {'ground': ['bus', "
                "'train']}."
            )
        if not isinstance(nests, Mapping) or not nests:
            raise ChoiceKitError(
                "nests is a dict from each nest's name to its members, such as {'ground': ['bus', 'train']}."
            )
        super().__init__(
            formula, data, missing, nests=nests, shared_lambda=check_flag("shared_lambda", shared_lambda), base=base
        )

    def _read(self, name: str, contents: Any, seen: dict[Any, str]) -> _Branch:
        branch = _Branch(name, [], [])
        listed = isinstance(contents, Iterable) and not isinstance(contents, Mapping | str)
        for item in contents if listed else [contents]:
            if isinstance(item, Mapping):
                branch.branches += [self._read(text(key), inner, seen) for key, inner in item.items()]
                continue
            code = self.design.code_of(item)
            if code in seen:
                raise ChoiceKitError(
                    f"'{item}' is listed twice, in nest '{seen[code]}' and in '{name}'. It can be in one only."
                )
            seen[code] = name
            branch.leaves.append(code)
        if not branch.leaves and not branch.branches:
            raise ChoiceKitError(f"Nest '{name}' is empty. Give it members or remove it.")
        return branch

    def _written(self, branch: _Branch) -> list[Any]:
        inner = {each.name: self._written(each) for each in branch.branches}
        return [self.design.labels[code] for code in branch.leaves] + [inner] * bool(inner)

    def _configure(self) -> None:
        seen: dict[int, str] = {}
        self._root = self._read("", self.options["nests"], seen)
        self.options["nests"] = self._written(self._root)[0]
        given = [branch.name for branch in self._root.walk()[1:]]
        if twice := [name for name in given if given.count(name) > 1]:
            raise ChoiceKitError(f"Two nests are called '{twice[0]}'. Give each its own name.")
        self._root.leaves = [code for code in range(len(self.design.labels)) if code not in seen]
        # A nest with one child has no choice inside it, so its λ has no effect.
        self._real = [branch.name for branch in self._root.walk()[1:] if len(branch.leaves) + len(branch.branches) > 1]
        shared = self.options["shared_lambda"]
        lambdas = ["lambda"] * bool(self._real) if shared else [f"lambda:{name}" for name in self._real]
        self.names = self.weight_names + lambdas
        self._place = {name: self.weight_count + (0 if shared else at) for at, name in enumerate(self._real)}
        self.kernel = Nested(self._utility(), self._nests())

    def _nests(self) -> list[Nest]:
        """The tree for the kernel, children first, with nests of one dissolved into their parents."""
        nests: list[Nest] = []
        unknown = len(self.design.labels)

        def add(branch: _Branch) -> tuple[list[int], list[int]]:
            below = [add(each) for each in branch.branches]
            leaves = branch.leaves + [code for codes, _ in below for code in codes] + [unknown] * (branch is self._root)
            children = [child for _, inner in below for child in inner]
            if branch is not self._root and branch.name not in self._place:
                return leaves, children
            parameter = None if branch is self._root else self._place[branch.name]
            nests.append(Nest(np.isin(np.arange(unknown + 1), leaves), children, parameter))
            return [], [len(nests) - 1]

        add(self._root)
        return nests

    @property
    def nulls(self) -> dict[str, float]:
        return dict.fromkeys(self.names[self.weight_count :], 1.0)

    def working(self, params: Array) -> Array:
        for name, value in zip(self.nulls, params[self.weight_count :], strict=True):
            if not value > 0:
                raise ChoiceKitError(f"'{name}' must be above 0, not {value:g}.")
        return super().working(params)

    def _estimate(self, problem: Problem, **how: Any) -> tuple[Array, Estimation]:
        for branch in self._root.walk()[1:]:
            place = self._place.get(branch.name)
            whole = len(branch.members()) == len(self.design.alternatives)
            if whole and place is not None and place not in problem.fixed:
                raise ChoiceKitError(
                    f"Nest '{branch.name}' holds every alternative, so its λ cannot be told from the scale of the "
                    "weights. Leave at least one alternative out of it."
                )
        logit = problem.logit(problem.fixed_weights())[0]
        theta, search = problem.begin(np.append(logit.theta, np.ones(len(self.nulls))))
        likelihood, optimum = Likelihood(self.kernel, problem.blocks), None
        if (blocks := problem.blocks.sample(2 * len(theta))) is not None:
            sample = Likelihood(self.kernel, blocks)
            guess = maximise(
                sample, theta, replace(search, maxiter=min(search.maxiter, 15), tolerance=search.tolerance * 1e7)
            )
            if not guess.failure and (np.abs(np.log(guess.theta[self.weight_count :])) < 2.5).all():
                optimum = likelihood.maximise_after(sample, guess, search)
        optimum = optimum or maximise(likelihood, theta, search)
        fault = None
        for place in set(self._place.values()) - set(problem.fixed):
            if not 1e-4 < optimum.theta[place] < 1e3:
                fault = (
                    f"'{self.names[place]}' runs off to {'0' if optimum.theta[place] < 1 else 'infinity'}, so the "
                    "data do not support this nest. Try another tree, shared_lambda=True, or hold it with fixed=."
                )
        return problem.conclude(optimum, search, self.kernel, fault)

    def alerts(self, fit: Fit) -> list[str]:
        alerts = []

        def check(branch: _Branch, ceiling: float, above: str) -> None:
            if branch.name in self._place and branch is not self._root:
                value = fit.theta[self._place[branch.name]]
                if value > ceiling + 1e-9:
                    words = f"The λ of '{branch.name}' is {value:.3f}, above {above}. That is outside the range that "
                    words += "utility maximisation allows: its members are no closer substitutes than the rest."
                    alerts.append(words)
                ceiling, above = (value, f"that of its parent '{branch.name}'") if value < ceiling else (ceiling, above)
            for each in branch.branches:
                check(each, ceiling, above)

        check(self._root, 1.0, "1")
        return alerts

    def comments(self, fit: Fit) -> list[Section]:
        branches = self._root.walk()[1:]
        members = {
            each.name: [self.design.labels[code] for code in each.leaves] + [inner.name for inner in each.branches]
            for each in branches
        }
        tree = "; ".join(f"{name} holds {listing(inside, 12, quote=False)}" for name, inside in members.items())
        notes = [(f"Nests: {tree}. Each λ is tested against 1, the plain logit; a lower λ means closer substitutes.")]
        if single := [each.name for each in branches if each.name not in self._place]:
            notes.append(f"λ is fixed at 1 for {listing(single)}, since a nest of one has no choice inside it.")
        return list(map(Text, notes))

    def log_odds(self) -> View:
        """β/λ for each weight that compares two alternatives of one nest."""
        nests = [branch for branch in self._root.walk()[1:] if len(branch.leaves) > 1]
        if not nests:
            return super().log_odds()
        specific = self.kernel.utility.specific.start

        def applies(place: int, code: int | None, nest: _Branch) -> bool:
            if self.design.outside_constant and place == self.design.shape[0] - 1:
                return self.design.code_of(self.design.variables.outside) in nest.leaves
            return code is None or (code in nest.leaves and (place >= specific or 0 in nest.leaves))

        mask: Any = np.array(
            [[applies(place, code, nest) for nest in nests] for place, (_, code) in enumerate(self.design.weights)]
        )
        rows, places = np.flatnonzero(mask.any(axis=1)), [self._place[nest.name] for nest in nests]
        if one_lambda := len(set(places)) == 1:
            mask, places = mask.any(axis=1, keepdims=True), places[:1]
        return View(
            lambda theta: np.where(mask[rows], self.uncentred(theta)[rows, None] / theta[places], np.nan),
            [self.names[row] for row in rows],
            None if one_lambda else [nest.name for nest in nests],
            "Within-nest odds ratios, exp(β/λ): they hold between two alternatives of "
            f"{listing(nest.name for nest in nests)}{', each within itself' * (len(nests) > 1)}, and not across nests.",
        )

    def _named_nests(self) -> set[frozenset[str]]:
        nests = [branch for branch in self._root.walk()[1:] if branch.name in self._place]
        return {frozenset(text(self.design.labels[code]) for code in nest.members()) for nest in nests}

    def restricted_by(self, small: Model, held: dict[str, float]) -> str:
        if not isinstance(small, NestedLogit):
            return super().restricted_by(small, held)
        mine, theirs = self._named_nests(), small._named_nests()
        if self.options["shared_lambda"]:
            return "inside" if theirs == mine and len(small.nulls) == 1 else UNRELATED
        return "inside" if theirs <= mine else UNRELATED

    def with_copy(self, label: Any, like: Any, nest: str | None = None) -> Self:
        """The new alternative joins the named nest, by default that of the one it is like; "" is on its own."""
        model = super().with_copy(label, like)
        model._root = copy.deepcopy(self._root)
        branches = {branch.name: branch for branch in model._root.walk()}
        if nest is None:
            code = positions([like], self.design.labels, loose=True)[0]
            home = next((branch for branch in branches.values() if code in branch.leaves), model._root)
        else:
            home = branches[nest if matches(nest, [""]) else find(nest, list(branches)[1:], "nest")]
        home.leaves.append(len(self.design.labels))
        model.kernel = replace(model.kernel, nests=model._nests())
        return model

    def plot(self, fit: Fit, ax: Any, **options: Any) -> Any:
        from choicekit.display import plots

        def drawn(branch: _Branch) -> dict[str, Any]:
            values = {name: fit.theta[place] for name, place in self._place.items()}
            nests = {f"{each.name}\nλ = {values.get(each.name, 1):.2f}": drawn(each) for each in branch.branches}
            return nests | {text(self.design.labels[code]): None for code in branch.leaves}

        return plots.tree(drawn(self._root), "Nests: a lower λ means closer substitutes", ax)


def with_nests(logit: Fit, nests: Mapping[str, Any], **options: Any) -> Fit:
    """A logit's formula, data and settings, fitted as a nested logit."""
    model, data = logit.model, logit.model.estimation_data("A nested logit")
    if not isinstance(data, ChoiceData):
        raise ChoiceKitError("Nests need long choice data, not a regression on one row for each observation.")
    return logit.refit(NestedLogit(model.formula, data, nests=nests, base=model.design.alternatives[0]), **options)
