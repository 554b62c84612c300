"""Which hypotheses the IIA test puts to a logit, and what their score tests find."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.clusters import Clusters
from choicekit.data.names import positions, text
from choicekit.data.source import Source
from choicekit.design.block import Block
from choicekit.design.design import Design
from choicekit.diagnostics.iia.nest_search import PRODUCTS, outside_of
from choicekit.diagnostics.iia.pools import Pools
from choicekit.diagnostics.iia.score_tests import FEWEST_GROUPS, Hypotheses, between_people, score_tests
from choicekit.estimation.baselines import chosen_totals
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.covariance import find_clusters
from choicekit.kernels.logit import Logit
from choicekit.kernels.scale import Scaled
from choicekit.models.nested.columns import levels_by_product
from choicekit.models.nested.tree import Branch, Nests
from choicekit.results.fit import Fit

MOST_ALTERNATIVES = 40
"""Beyond this, pairs are tested and alternatives dropped only among the most chosen."""
_CLEAR = 3.0
_LEADERS = 3


def mask_of(design: Design, labels: list[Label]) -> Array:
    return np.isin(np.arange(len(design.alternatives)), [design.code_of(label) for label in labels])


@dataclass(frozen=True)
class Evidence:
    scores: pd.DataFrame
    """The kind, z and adjusted p-value of every test that could be made, strongest first."""
    popular: Array
    """The codes of the most chosen alternatives, in the data's order."""
    leaders: Array
    """The same, or only the first few of them where there are too many alternatives to test every pair."""
    paired: Array
    """Those of them whose pairs are tested."""
    closeness: Array
    """The z of each pair, in the order of `itertools.combinations`."""
    has_three: bool
    """Whether any case has more than two alternatives."""
    groups: list[Label]
    clusters: list[Clusters]
    units: int
    """How many independent units there are to resample."""

    @classmethod
    def of(cls, fit: Fit, nests: Nests | None, columns: list[str], seed: int) -> Self:
        training, design = fit.require_training("iia_test"), fit.specification.design
        data, labels = training.cases, design.alternatives
        groups = list(fit.require_covariance("iia_test").groups or fit.specification.sample.default_groups)
        clusters = find_clusters(data, groups)
        most_chosen = np.argsort(-chosen_totals(training.blocks, len(labels))[0], kind="stable")[:MOST_ALTERNATIVES]
        popular = np.array([code for code in positions(data.alternatives, labels) if code in most_chosen])
        leaders = popular if len(labels) <= MOST_ALTERNATIVES else most_chosen[:_LEADERS]

        # "Bought nothing" is no brand's close substitute, so it is tested only against all the products together.
        outside = outside_of(fit)
        is_product = np.array([label != outside for label in labels])
        paired = popular[is_product[popular]]
        proposed = {nest.name: mask_of(design, nest.members) for nest in Branch.read(nests or {}).nests}
        if not any((mask == is_product).all() for mask in proposed.values()):
            proposed[PRODUCTS] = is_product
        proposed = {name: mask for name, mask in proposed.items() if 1 < mask.sum() < len(labels)}
        generic, _, specific = design.column_names
        tastes = (generic + specific)[:MOST_ALTERNATIVES]
        pairs = [f"{text(labels[one])} and {text(labels[other])}" for one, other in combinations(paired, 2)]
        kinds = ["pair"] * len(pairs) + ["nest"] * len(proposed) + ["column"] * len(columns) + ["taste"] * len(tastes)

        has_three = max(training.blocks.collect(lambda block: block.present.sum(axis=0).max())) > 2
        groupings = _groupings(data, groups, clusters)
        units = groupings[0].units
        z, p = np.full((2, len(kinds)), np.nan)
        if has_three and units >= FEWEST_GROUPS:
            by_test = [mask - 1 for mask in proposed.values()] + [_nests_of(data, labels, name) for name in columns]
            logit = _at_its_scale(fit)
            z, p = score_tests(*logit, Hypotheses(paired, by_test, len(tastes)), groupings, seed)
        names = pd.Index([*pairs, *proposed, *columns, *tastes], name="test")
        scores = pd.DataFrame({"kind": kinds, "z": z, "pvalue": p}, names)
        strongest_first = scores.iloc[np.lexsort((-np.abs(z), p))].dropna()
        return cls(strongest_first, popular, leaders, paired, z[: len(pairs)], has_three, groups, clusters, units)

    @property
    def pvalue(self) -> float:
        return float(self.scores["pvalue"].min())

    def organising_columns(self, alpha: float) -> list[str]:
        """Those whose products are closer substitutes, the clearest first."""
        scores = self.scores[(self.scores["kind"] == "column") & (self.scores["z"] > 0)]
        return list(scores[scores["pvalue"] <= alpha].sort_values("z", ascending=False).index)

    def differing_tastes(self, alpha: float) -> list[str]:
        scores = self.scores
        return list(scores.index[(scores["kind"] == "taste") & (scores["z"] > 0) & (scores["pvalue"] <= alpha)])


def _nests_of(data: Source, labels: list[Label], column: str) -> Array:
    levels = levels_by_product(data, column)
    return pd.factorize(pd.Series([levels.get(label) for label in labels], dtype=object))[0]


def _at_its_scale(fit: Fit) -> tuple[Logit, Blocks[Block], Array, Array]:
    """A plain logit with its blocks, weights and bread. Taking the scale as known makes the tests a little cautious."""
    kernel, blocks = Logit(fit.specification.utility), fit.require_training("iia_test").blocks
    bread, scaled, size = fit.require_estimation("iia_test").bread, fit.specification.kernel, kernel.utility.size
    if not isinstance(scaled, Scaled):
        return kernel, blocks, fit.theta, bread
    given_scale = bread[:size, :size] - bread[:size, size:] @ np.linalg.pinv(bread[size:, size:]) @ bread[size:, :size]
    theta = fit.theta  # The fit itself must not travel with the function.
    return kernel, blocks.map(lambda block: scaled.split(theta, block)[1]), theta[:size], given_scale


def tastes_that_last(fit: Fit) -> list[str]:
    """On a panel, the generic weights that clearly differ between people, the clearest first."""
    training, specification = fit.require_training("iia_test"), fit.specification
    if training.cases.roles.panel is None:
        return []
    z = between_people(*_at_its_scale(fit)[:3], training.cases.parts.map(_member_codes))
    generic = specification.design.column_names[0]
    return [generic[place] for place in np.argsort(-z[: len(generic)]).tolist() if z[place] > _CLEAR]


def _member_codes(part: Cases) -> Array:
    assert part.members is not None
    return part.members.codes


def _groupings(data: Source, groups: list[Label], clusters: list[Clusters]) -> list[Pools]:
    """One for each way of clustering. Of two ways, the coarser is resampled, if it has enough clusters."""
    if not clusters:
        return [Pools.of_cases(data)]
    ways = [Pools.of_clusters(data, [name], each) for name, each in zip(groups, clusters, strict=False)]
    ways.sort(key=lambda each: (each.units < FEWEST_GROUPS, each.units))
    return ways + [Pools.of_clusters(data, groups, pairs) for pairs in clusters[2:]]
