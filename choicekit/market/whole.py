"""A market as a whole: a `Demand` for each part of its data, and what they must agree on. Local data are one part."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import Coded, typed_labels, united
from choicekit.data.parts import Parts
from choicekit.data.ranks import by_case_rank
from choicekit.estimation.uncertainty import Uncertainty
from choicekit.market import sampling
from choicekit.market.accounts import Accounts
from choicekit.market.demand import GROUP, Demand, Demands, with_groups_covered, with_sketch
from choicekit.market.offers import Whole


class Outline(NamedTuple):
    """What every part has alike, and a table needs."""

    alternatives: list[Label]
    outside: Label
    accounts: Accounts
    uncertainty: Uncertainty
    is_sampled: bool
    """Whether the widths of intervals come from a sample of the cases."""


def outline_of(parts: Demands) -> Outline:
    def of_part(demand: Demand) -> Outline:
        offers, is_sampled = demand.offers, demand.chances is not None and len(demand.points) > 1
        return Outline(offers.alternatives, offers.outside, offers.accounts, demand.uncertainty, is_sampled)

    return parts.first(of_part)


def alternatives_of(parts: Parts[Cases]) -> list[Label]:
    if len(parts.pieces) == 1:
        return parts.first(lambda cases: cases.alternatives)
    return united(parts.collect(lambda cases: typed_labels(cases.alternatives, cases.column(cases.roles.alt)))).tolist()


def joined(parts: Demands, alternatives: list[Label]) -> Demands:
    """Demands that were made part by part, as one market with one sketch."""
    if len(parts.pieces) == 1:
        return with_sketch(parts)
    whole = Whole(alternatives, _chooser_columns(parts), _compared_levels(parts))
    lots = by_case_rank(parts.map(lambda demand: demand.cases), sampling.lots_at)

    def as_a_part(pair: tuple[Demand, Array]) -> Demand:
        return replace(pair[0], offers=replace(pair[0].offers, whole=whole), lots=pair[1])

    return with_sketch(parts.paired(lots).map(as_a_part))


def relisted(parts: Demands) -> Demands:
    """After a step that may have added or removed alternatives."""
    if len(parts.pieces) == 1:
        return parts
    alternatives = alternatives_of(parts.map(lambda demand: demand.cases))

    def of_part(demand: Demand) -> Demand:
        whole = demand.offers.whole
        assert whole is not None
        return replace(demand, offers=replace(demand.offers, whole=whole._replace(alternatives=alternatives)))

    return parts.map(of_part)


def labels_of(groups: Parts[Coded]) -> pd.Index:
    """Those of all the parts, from each one's `typed_labels`, which are named for their column."""
    by_part = groups.collect(lambda coded: coded.labels)
    return united(by_part).rename(by_part[0].name)


def grouped(parts: Demands, groups: Parts[Coded], labels: pd.Index) -> Demands:
    """Ready for sums by those labels, from each part's own codes by row."""
    if len(groups.pieces) == 1:
        codes = groups.map(lambda coded: coded.codes)
    else:
        codes = groups.map(lambda coded: np.append(labels.get_indexer(coded.labels), -1)[coded.codes])
    marked = parts.paired(codes).map(lambda pair: pair[0].with_column(GROUP, pair[1]))
    return with_groups_covered(marked, codes, len(labels))


def _chooser_columns(parts: Demands) -> list[Label]:
    """Of the columns that the formula leaves open, those that vary between cases and never within one."""

    def of_part(demand: Demand) -> dict[Label, tuple[bool, list[Label]]]:
        offers, cases = demand.offers, demand.offers.origin
        names = filter(offers.is_in_interactions_only, offers.specification.design.variables.columns)
        return {
            cases.column_name(name): (cases.varies_within_cases(name), cases.coded(name).labels[:2].tolist())
            for name in names
        }

    by_part, found = parts.collect(of_part), []
    for name in by_part[0]:
        varies, values = zip(*(part[name] for part in by_part), strict=True)
        if not any(varies) and len(set().union(*values)) > 1:
            found.append(name)
    return found


def _compared_levels(parts: Demands) -> dict[str, list[Label]]:
    def of_part(demand: Demand) -> dict[str, list[Label]]:
        variables = demand.offers.specification.design.variables
        names = [name for name in dict(variables.comparisons) if not variables.is_numeric(name)]
        return {name: demand.offers.levels_of(name) for name in names}

    by_part = parts.collect(of_part)
    return {name: list(dict.fromkeys(level for part in by_part for level in part[name])) for name in by_part[0]}
