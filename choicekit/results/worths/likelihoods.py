"""Each person's root likelihood, and answers that are given at random."""

import numpy as np

from choicekit.aliases import Array, Label
from choicekit.data.cases import Cases
from choicekit.data.outcomes import BestWorst, Ranking
from choicekit.design.block import Block
from choicekit.estimation.blocks import build_shard
from choicekit.kernels.base import softmax
from choicekit.progress import count_pass
from choicekit.results.people import Fitted, History, find_members


def root_likelihoods(fit: Fitted, cases: Cases, history: History | None) -> tuple[Array, Array]:
    """Each person's, averaged over their possible tastes, and how many picks they made."""
    specification, theta = fit.specification, fit.theta
    assert cases.members is not None
    person, count = cases.members.codes, len(cases.members.labels)
    blocks, picks, sums = build_shard(cases, specification.design, specification.layout).items, *np.zeros((2, count))

    def add(totals: Array, block: Block, by_column: Array) -> None:
        totals += np.bincount(person[block.cases], by_column * (block.mass > 0), count)

    for block in blocks:
        add(picks, block, np.ones(len(block.mass)))
    if history is None:
        for block in blocks:
            add(
                sums,
                block,
                np.log((specification.kernel.probabilities(theta, block) * block.chosen).sum(axis=0) + 1e-300),
            )
        return np.exp(sums / np.maximum(picks, 1)), picks
    known, kernel = history.learn(theta[None]), history.mixture.mixture_kernel(theta)
    places = find_members(cases, history.people)
    for whole in blocks:
        units = np.arange(len(whole.units))
        for start in range(0, len(units), 25):  # A few people at a time, since each has hundreds of draws.
            block = whole.of_units(units // 25 == start // 25)
            posterior, who = known.at(0, places[block.units]), person[block.units]
            logs = kernel.kinds_given(theta, block, posterior, np.arange(len(who)).repeat(block.tasks)).utilities(block)
            softmax(logs)
            by_column = np.einsum("jnr,jn->rn", logs, block.chosen * (block.mass > 0))
            sums[who] = np.vecdot(np.exp(block.sum_by_unit(by_column) / np.maximum(picks[who], 1)).T, posterior.chances)
            count_pass()
    return sums, picks


def answered_at_random(cases: Cases, rng: np.random.Generator) -> Cases:
    """With the answers shuffled within each case. In a dual response, "none" is no pick."""
    roles = cases.roles
    mask = cases.offered_rows if roles.buy is None else cases.product_rows
    rows = np.arange(len(cases.table)) if mask is None else np.flatnonzero(mask)
    source, case = np.arange(len(cases.table)), cases.case_of_row[rows]
    source[rows[np.argsort(case, kind="stable")]] = rows[np.argsort(case + rng.random(len(rows)))]
    table = cases.table.copy(deep=False)
    for name, answers in _answers(cases).items():
        table[name] = answers[source]
    return cases.rebuilt(table)


def _answers(cases: Cases) -> dict[Label, Array]:
    """By column, with a value for each row, even where the column names the pick in every row of its case."""
    roles, outcome = cases.roles, cases.outcome
    assert outcome is not None
    if roles.rank is not None:
        return {roles.rank: cases.table[roles.rank].to_numpy()}
    if isinstance(outcome, BestWorst):
        return {roles.choice: outcome.is_best, roles.worst: outcome.is_worst}
    if isinstance(outcome, Ranking):  # A dual response ranks the pick and "none".
        return {roles.choice: np.isfinite(outcome.ranks) & cases.product_rows}
    return {roles.choice: outcome.first_picks()}
