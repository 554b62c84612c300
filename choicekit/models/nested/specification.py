"""A nested logit's tree, its λ, and what they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.names import find, matches, text
from choicekit.design.design import Design
from choicekit.errors import listing
from choicekit.estimation.groups import Positive
from choicekit.estimation.parameters import Parameters
from choicekit.kernels.nested import Nest, Nested
from choicekit.models.logit import LogitSpecification
from choicekit.models.nested.tree import ROOT, Branch
from choicekit.results.claims import ErrorStructure, View
from choicekit.results.options import Options
from choicekit.results.specification import LinearUtility


@dataclass(frozen=True, kw_only=True)
class NestedOptions(Options):
    nests: dict[str, list[Label]]
    shared_lambda: bool

    def settled(self, design: Design) -> Self:
        tree = Branch.read(self.nests).spelt_as(design)
        tree.check()
        return replace(self, nests=tree.written())


@dataclass(frozen=True)
class NestedSpecification(LinearUtility):
    options: NestedOptions
    title = "Nested logit"

    @property
    def nests(self) -> dict[str, list[Label]]:
        return self.options.nests

    @cached_property
    def tree(self) -> Branch:
        """As it was fitted, with the alternatives that are in no nest at the root."""
        tree = Branch.read(self.options.nests)
        nested = set(tree.members)
        return replace(tree, leaves=tuple(label for label in self.design.alternatives if label not in nested))

    @cached_property
    def lambdas(self) -> dict[str, str]:
        """The name of its λ, for each nest that has one."""
        real = [nest.name for nest in self.tree.nests if nest.has_a_choice]
        return {name: "lambda" if self.options.shared_lambda else f"lambda:{name}" for name in real}

    def place_of(self, nest: str) -> int:
        return self.parameters.names.index(self.lambdas[nest], self.parameters.weight_count)

    def make_parameters(self) -> Parameters:
        return Parameters.of(self.design, Positive(list(dict.fromkeys(self.lambdas.values()))))

    def with_launch(self, label: Label, like: Label, nest: str | None) -> Self:
        """The new alternative joins the named nest, by default that of the one it is like; "" is on its own."""
        if nest is not None:
            nest = ROOT if matches(nest, [ROOT]) else find(nest, [each.name for each in self.tree.nests], "nest")
        return super().with_launch(label, like, nest)

    @property
    def nest_of_all_products(self) -> str | None:
        products = {label for label in self.design.alternatives if label != self.design.variables.outside}
        return next((nest.name for nest in self.tree.branches if set(nest.members) == products), None)

    def _homes(self) -> list[str]:
        """The nest of each alternative code, and last that of any alternative which the model has not seen."""
        by_label = {label: nest.name for nest in self.tree.nests for label in nest.leaves}
        homes = [by_label.get(label, ROOT) for label in self.design.alternatives]
        of_unseen = ROOT if self.nest_of_all_products is None else self.nest_of_all_products
        for launch in self.design.launches:
            by_default = homes[launch.like] if launch.like >= 0 else of_unseen
            homes.append(by_default if launch.nest is None else launch.nest)
        return [*homes, of_unseen]

    def make_kernel(self) -> Nested:
        """The kernel's list has children first, and nests of one dissolved into their parents."""
        homes, nests = np.array(self._homes(), object), list[Nest]()

        def add(branch: Branch) -> tuple[Array, list[int]]:
            """It gives what the branch hands to its parent: a mask of leaves, and nests."""
            leaves, children = homes == branch.name, []
            for inner in branch.branches:
                inner_leaves, inner_nests = add(inner)
                leaves |= inner_leaves
                children += inner_nests
            if branch is not self.tree and branch.name not in self.lambdas:
                return leaves, children
            nests.append(Nest(leaves, children, None if branch is self.tree else self.place_of(branch.name)))
            return np.zeros(len(homes), bool), [len(nests) - 1]

        add(self.tree)
        return Nested(self.utility, nests)

    def logit_values(self, held: Mapping[str, float]) -> dict[str, float]:
        return dict(held)

    @property
    def errors(self) -> ErrorStructure:
        nests = frozenset(frozenset(map(text, nest.members)) for nest in self.tree.nests if nest.has_a_choice)
        return ErrorStructure(
            "nested", contains_logit=True, describes_options=True, nests=nests, shares_lambda=self.options.shared_lambda
        )

    def _compares_within(self, place: int, nest: Branch) -> bool:
        """Whether a weight bears on the odds between two alternatives of a nest."""
        design, code = self.design, self.design.weights[place].alternative
        if design.outside_constant and place == design.shape[0] - 1:
            return design.variables.outside in nest.leaves
        if code is None:
            return True
        is_against_base = place < self.kernel.utility.specific.start
        return design.labels[code] in nest.leaves and (not is_against_base or design.labels[0] in nest.leaves)

    def log_odds(self) -> View:
        """β/λ for each weight that compares two alternatives of one nest."""
        nests = [nest for nest in self.tree.nests if len(nest.leaves) > 1]
        if not nests:
            return self.weights()._replace(note=LogitSpecification.odds_note)
        weights = range(len(self.design.weights))
        applies = np.array([[self._compares_within(place, nest) for nest in nests] for place in weights])
        rows = np.flatnonzero(applies.any(axis=1))
        places = [self.place_of(nest.name) for nest in nests]
        columns: list[str] | None = [nest.name for nest in nests]
        if len(set(places)) == 1:
            applies, places, columns = applies.max(axis=1, keepdims=True), places[:1], None

        def within_nests(theta: Array) -> Array:
            return np.where(applies[rows], self.parameters.uncentred(theta)[rows, None] / theta[places], np.nan)

        which = listing(nest.name for nest in nests) + (", each within itself" if len(nests) > 1 else "")
        note = (
            f"Within-nest odds ratios, exp(β/λ): they hold between two alternatives of {which}, and not across nests."
        )
        return View(within_nests, [self.weight_names[row] for row in rows], columns, note)
