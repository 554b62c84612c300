"""A nested logit's tree, its λ, and what they mean."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.names import find, matches, text
from choicekit.design.design import Design
from choicekit.design.layout import Layout
from choicekit.errors import ChoiceKitError, NotProvided, listing
from choicekit.estimation.groups import Allocation, Positive
from choicekit.estimation.parameters import Parameters
from choicekit.kernels.nested import Nested
from choicekit.kernels.nests import Nest
from choicekit.models.logit import LogitSpecification
from choicekit.models.nested.columns import levels_by_product, nest_name
from choicekit.models.nested.tree import ROOT, Branch
from choicekit.results.claims import ErrorStructure, View
from choicekit.results.options import Options
from choicekit.results.specification import LinearUtility


class _Home(NamedTuple):
    nests: list[str]
    allocation: Allocation | None


@dataclass(frozen=True, kw_only=True)
class NestedOptions(Options):
    nests: dict[str, list[Label]]
    shared_lambda: bool
    columns: list[str] = field(default_factory=list)
    """Those that the nests came from."""
    is_crossed: bool = False
    """Whether each of those has one λ and one allocation."""

    def settled(self, design: Design) -> Self:
        tree = Branch.read(self.nests).spelt_as(design)
        tree.check()
        return replace(self, nests=tree.written())


@dataclass(frozen=True)
class NestedSpecification(LinearUtility):
    options: NestedOptions

    @property
    def title(self) -> str:  # type: ignore[override]
        return "Cross-nested logit" if self.allocations else "Nested logit"

    @property
    def layout(self) -> Layout:
        """The kernel works on one nest at a time, so a block can be larger and stay in cache."""
        usual = super().layout
        return replace(usual, numbers=int(usual.numbers * np.clip(len(self.nests or ()) // 5, 1.4, 8)))

    @property
    def nest_columns(self) -> list[str]:
        return self.options.columns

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
        owners = {nest.name: nest.name for nest in self.tree.nests if nest.has_a_choice}
        if self.options.is_crossed:
            with_a_choice = set(map(self.column_of, owners))
            owners = {nest: self.column_of(nest) for nest in self.nests if self.column_of(nest) in with_a_choice}
        return {nest: "lambda" if self.options.shared_lambda else f"lambda:{owner}" for nest, owner in owners.items()}

    def column_of(self, nest: str) -> str:
        return max((column for column in self.nest_columns if nest.startswith(nest_name(column, "", True))), key=len)

    @cached_property
    def allocations(self) -> dict[Label, Allocation]:
        """For each shared alternative; or under the key None, for all the products of crossed columns."""
        if self.options.is_crossed:
            names = [f"alpha:{column}" for column in self.nest_columns[:-1]]
            return {None: Allocation(names)} if names else {}
        shared = self.tree.shared
        return {label: Allocation([f"alpha:{text(label)}:{nest}" for nest in shared[label][:-1]]) for label in shared}

    def place_of(self, nest: str) -> int:
        return self.parameters.names.index(self.lambdas[nest], self.parameters.weight_count)

    def make_parameters(self) -> Parameters:
        lambdas = Positive(list(dict.fromkeys(self.lambdas.values())))
        return Parameters.of(self.design, lambdas, *self.allocations.values())

    def parts(self, theta: Array) -> dict[Label, dict[str, float]]:
        """For each of the `allocations`, its part in each nest or column."""
        params, shared, found = self.parameters.reported(theta), self.tree.shared, {}
        for label, group in self.allocations.items():
            parts = params[self.parameters.places_of(group)]
            homes = self.nest_columns if label is None else shared[label]
            found[label] = dict(zip(homes, [*parts, max(1 - parts.sum(), 0)], strict=True))
        return found

    def nest_levels(self, column: str) -> dict[Label, str]:
        is_crossed = self.options.is_crossed
        own = [nest for nest in self.nests if not is_crossed or self.column_of(nest) == column]
        prefix = nest_name(column, "", is_crossed)
        return {label: nest.removeprefix(prefix) for nest in own for label in self.nests[nest]}

    def placed(self, cases: Cases) -> Self:
        columns = [column for column in self.nest_columns if matches(column, cases.table.columns)]
        if not columns:
            return self
        placements = {}
        for column in columns:
            levels = levels_by_product(cases, column, is_strict=False)
            nests = {level: self._nest_called(column, level) for level in set(levels.values())}
            placements[column] = self.design.placements.get(column, {}) | {
                text(label): nests[level] for label, level in levels.items()
            }
        return replace(self, design=replace(self.design, placements=self.design.placements | placements))

    def _nest_called(self, column: str, level: str) -> str:
        """A crossed column has one λ for all its values, so a new value is a new nest."""
        if not self.options.is_crossed:
            return find(level, list(self.nests), f"nest in column '{column}' called")
        name = nest_name(column, level, True)
        return next(iter(matches(name, self.nests)), name)

    def with_launch(self, label: Label, like: Label, nest: str | None) -> Self:
        """The new alternative joins the named nest, by default that of the one it is like; "" is on its own."""
        if nest is not None and self.options.is_crossed and not matches(nest, [ROOT]):
            raise ChoiceKitError(f"A launch joins the nests that its {listing(self.nest_columns)} name. Give it those.")
        if nest is not None:
            nest = ROOT if matches(nest, [ROOT]) else find(nest, [each.name for each in self.tree.nests], "nest")
        return super().with_launch(label, like, nest)

    @property
    def nest_of_all_products(self) -> str | None:
        products = {label for label in self.design.alternatives if label != self.design.variables.outside}
        return next((nest.name for nest in self.tree.branches if set(nest.members) == products), None)

    def _homes(self) -> list[_Home]:
        """Those of each alternative code, and last of any alternative which the model has not seen."""
        design, by_label = self.design, dict[Label, list[str]]()
        for nest in self.tree.nests:
            for label in nest.leaves:
                by_label.setdefault(label, []).append(nest.name)
        of_unseen = _Home([ROOT if self.nest_of_all_products is None else self.nest_of_all_products], None)

        def as_placed(label: Label, home: _Home) -> _Home:
            named = [design.placements.get(column, {}).get(text(label)) for column in self.nest_columns]
            if named and None not in named:
                return _Home(cast(list[str], named), self.allocations.get(None))
            if len(named) != len(home.nests):
                return home
            return home._replace(nests=[new or old for new, old in zip(named, home.nests, strict=True)])

        homes = []
        for label in design.alternatives:
            nests = by_label.get(label, [ROOT])
            allocation = self.allocations.get(label) or self.allocations.get(None) if len(nests) > 1 else None
            homes.append(as_placed(label, _Home(nests, allocation)))
        for launch in design.launches:
            by_default = as_placed(launch.label, homes[launch.like] if launch.like >= 0 else of_unseen)
            homes.append(by_default if launch.nest is None else _Home([launch.nest], None))
        return [*homes, of_unseen]

    def _lambda_place(self, nest: str) -> int | None:
        if self.options.is_crossed and nest not in self.nests:  # A launch brought it.
            nest = next(each for each in self.nests if self.column_of(each) == self.column_of(nest))
        return self.place_of(nest) if nest in self.lambdas else None

    def make_kernel(self) -> Nested:
        """The kernel's list has children first, and nests of one dissolved into their parents."""
        homes, nests = self._homes(), list[Nest]()
        members = defaultdict[str, Array](lambda: np.zeros(len(homes), bool))
        splits = defaultdict[str, dict[int, Array]](lambda: defaultdict(lambda: np.zeros(len(homes))))
        for code, home in enumerate(homes):
            places = [] if home.allocation is None else self.parameters.places_of(home.allocation)
            for turn, name in enumerate(home.nests):
                members[name][code] = True
                for earlier, place in enumerate(places[: turn + 1]):
                    splits[name][place][code] = 1 if earlier == turn else -1

        def add(branch: Branch) -> tuple[Array, list[int]]:
            """It gives what the branch hands to its parent: a mask of leaves, and nests."""
            leaves, children = members[branch.name], []
            for inner in branch.branches:
                inner_leaves, inner_nests = add(inner)
                leaves |= inner_leaves
                children += inner_nests
            parameter = None if branch.name == ROOT else self._lambda_place(branch.name)
            if branch.name != ROOT and parameter is None and not splits[branch.name]:
                return leaves, children
            nests.append(Nest(leaves, children, parameter, dict(splits[branch.name])))
            return np.zeros(len(homes), bool), [len(nests) - 1]

        known = {ROOT, *(nest.name for nest in self.tree.nests)}
        add(
            replace(
                self.tree,
                branches=(*self.tree.branches, *(Branch(name, (), ()) for name in members if name not in known)),
            )
        )
        return Nested(self.utility, nests, scale_count=self.scale_count)

    def logit_values(self, held: Mapping[str, float]) -> dict[str, float]:
        return dict(held)

    @property
    def errors(self) -> ErrorStructure:
        if self.allocations:
            return ErrorStructure("cross-nested")
        nests = frozenset(frozenset(map(text, nest.members)) for nest in self.tree.nests if nest.has_a_choice)
        return ErrorStructure(
            "nested",
            contains_logit=True,
            describes_options=True,
            nests=nests,
            shares_lambda=self.options.shared_lambda or self.options.is_crossed,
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
        if self.allocations:
            raise NotProvided(
                "Where nests overlap, the odds between two alternatives depend on the others, so there are no odds "
                "ratios. Use Market(fit).elasticities(column)."
            )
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
