"""Score tests of a logit against nests and against random tastes, with one p-value for all of them.

Each test asks whether an artificial variable z has a weight. For a nest, z is minus the log of an alternative's
probability within it (McFadden 1987). For a random taste, it is half the squared distance of the variable from its
expectation (McFadden and Train 2000). Neither needs another fit.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from choicekit.aliases import Array
from choicekit.data.parts import Parts
from choicekit.design.block import Block
from choicekit.diagnostics.iia.pools import Pools
from choicekit.estimation.blocks import Blocks, Shard, sum_by_group
from choicekit.kernels.logit import Logit

REPLICATIONS = 1999
FEWEST_GROUPS = 10
EXPECTED_SIDE = 0.9
"""The part of the significance level that is spent on λ below 1 and on positive variances."""


class Hypotheses(NamedTuple):
    paired: Array
    """The codes of the alternatives whose pairs are tested."""
    nests: list[Array]
    """For each test, every alternative code's nest, from 0, or -1. The nests of one test share a λ."""
    tastes: int
    """How many of a block's generic and per-alternative variables are tested."""


class Scores(NamedTuple):
    statistics: Array
    """Positive for closer substitutes or differing tastes; NaN where the model leaves nothing to test."""
    pvalues: Array
    """Adjusted for all the tests."""


def _variables(block: Block, shares: Array, hypotheses: Hypotheses) -> list[Array]:
    """The artificial variables of nests and tastes, each (slot, case), signed so that a positive weight is expected."""
    variables = []
    for nests in hypotheses.nests:
        own, cases = nests[block.alts], shares.shape[1]
        groups = (own + 1) * cases + np.arange(cases)  # (slot, case): a number for each nest of each case
        totals = np.bincount(groups.ravel(), shares.ravel())[groups]
        variables.append(np.log((shares + 1e-300) / (totals + 1e-300)) * (own >= 0) * block.present)
    for values in np.concatenate([block.generic, block.specific])[: hypotheses.tastes]:
        variables.append(np.square(values - (values * shares).sum(axis=0)) / 2)
    return variables


def _pairs(block: Block, shares: Array, paired: Array) -> tuple[Array, Array, Array]:
    """Where each alternative is (alternative, slot, case), its probability, and z as (alternative, partner, case)."""
    places = np.broadcast_to(block.alts == paired[:, None, None], (len(paired), *shares.shape))
    own = _at(places, shares) + 1e-300
    return places, own, np.log(own[:, None] / (own[:, None] + own))


def _at(places: Array, values: Array) -> Array:
    slots, cases = places.argmax(axis=1), np.arange(values.shape[1])
    return values[slots, cases] * places[np.arange(len(places))[:, None], slots, cases]


def _both_ways(values: Array) -> Array:
    one, other = np.triu_indices(len(values), 1)
    return values[one, other] + values[other, one]


def _overlap(block: Block, kernel: Logit, theta: Array, hypotheses: Hypotheses) -> Array:
    """The covariance of each z with the model's variables, as (test, weight)."""
    shares = kernel.probabilities(theta, block)
    means = kernel.utility.case_sums(shares, block)  # (weight, case)
    places, own, z = _pairs(block, shares, hypotheses.paired)
    by_pair = [
        (z[at] * (own[at] * block.mass)) @ (kernel.utility.case_sums(places[at] * block.present * 1.0, block) - means).T
        for at in range(len(own))
    ]
    others = [
        kernel.utility.total(shares * block.mass * (values - (values * shares).sum(axis=0)), block)
        for values in _variables(block, shares, hypotheses)
    ]
    return np.vstack([_both_ways(np.array(by_pair)), *others])


def _scores(block: Block, kernel: Logit, theta: Array, hypotheses: Hypotheses) -> Array:
    """Each case's score for every test and then for every weight."""
    shares = kernel.probabilities(theta, block)
    residuals = (block.chosen - shares) * block.mass
    places, _, z = _pairs(block, shares, hypotheses.paired)
    others = [(values * residuals).sum(axis=0) for values in _variables(block, shares, hypotheses)]
    return np.vstack(
        [_both_ways(z * _at(places, residuals)[:, None]), *others, kernel.utility.case_sums(residuals, block)]
    )


def _pool_scores(
    part: tuple[Shard[Block], Array], count: int, kernel: Logit, theta: Array, hypotheses: Hypotheses
) -> Array:
    """(pool, test and then weight), from one part's blocks and its cases' pools."""
    shard, pools = part
    return sum_by_group(shard, lambda block: (_scores(block, kernel, theta, hypotheses), pools[block.cases]), count)


@lru_cache(maxsize=2)
def _resamples(size: int, seed: int) -> Array:
    """How often each unit is drawn in each bootstrap sample."""
    drawn = np.random.default_rng(seed).integers(size, size=(REPLICATIONS, size))
    drawn += size * np.arange(REPLICATIONS)[:, None]  # Each sample counts in a range of its own.
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)


def score_tests(
    kernel: Logit,
    blocks: Blocks[Block],
    theta: Array,
    bread: Array,
    hypotheses: Hypotheses,
    groupings: Sequence[Pools],
    seed: int,
) -> Scores:
    """The tests of all pairs, then the nests, then the tastes.

    `groupings` pool the independent units. For two-way clusters there are three: the one to resample, the
    other, and their pairs.
    """
    overlap = blocks.sum(partial(_overlap, kernel=kernel, theta=theta, hypotheses=hypotheses))

    def sums_by(pools: Pools) -> tuple[Array, Array]:
        """The raw scores, and the efficient ones: less what the estimated weights absorb. Each is (group, test)."""
        of_part = partial(_pool_scores, count=pools.count, kernel=kernel, theta=theta, hypotheses=hypotheses)
        sums = blocks.shards.paired(pools.codes).sum(of_part)
        raw = sums[:, : len(overlap)]
        return raw, raw - sums[:, len(overlap) :] @ (bread @ overlap.T)

    raw, scores = sums_by(groupings[0])
    spread = scores.std(axis=0)
    variances = len(scores) * spread**2  # Of each test's total score.
    if len(groupings) > 1:
        second, pairs = (sums_by(pools)[1] for pools in groupings[1:])
        variances += np.maximum(len(second) * second.var(axis=0) - len(pairs) * pairs.var(axis=0), 0)
    is_testable = spread > 1e-6 * np.sqrt(np.square(raw).mean(axis=0)) + 1e-200
    statistics, pvalues = np.full((2, len(overlap)), np.nan)
    if is_testable.any():
        statistics[is_testable] = scores.sum(axis=0)[is_testable] / np.sqrt(variances[is_testable])
        standardised = scores[:, is_testable] / spread[is_testable]
        pvalues[is_testable] = _adjusted_pvalues(statistics[is_testable], standardised, seed)
    return Scores(statistics, pvalues)


def _adjusted_pvalues(observed: Array, scores: Array, seed: int) -> Array:
    """How often the most extreme of all the tests is beyond each observed one, from scores (unit, test).

    Resampling whole statistics, variance and all, reproduces their skewness, which a normal threshold ignores.
    """
    size = len(scores)
    centred = (scores - scores.mean(axis=0)).astype(np.float32)
    counts = _resamples(size, seed)  # (replication, unit)
    means = counts @ centred / size
    variances = np.maximum(counts @ np.square(centred) / size - np.square(means), 1e-12)
    under_null = means * np.sqrt(size / variances)  # (replication, test)

    def tail(side: int) -> Array:
        extremes = np.sort((side * under_null).max(axis=1))
        return (1 + REPLICATIONS - np.searchsorted(extremes, side * observed)) / (1 + REPLICATIONS)

    return np.minimum(np.minimum(tail(1) / EXPECTED_SIDE, tail(-1) / (1 - EXPECTED_SIDE)), 1)


def between_people(kernel: Logit, blocks: Blocks[Block], theta: Array, members: Parts[Array]) -> Array:
    """For each weight, a z for whether a person's scores agree with each other, as they do where tastes differ.

    One choice hardly shows a taste, so this finds far more than the tests above. It says nothing about IIA in a case.
    """
    people, total, squares = blocks.shards.paired(members).sum(partial(_agreement, kernel=kernel, theta=theta))
    mean = total / people
    spread = np.sqrt(np.maximum(squares / people - np.square(mean), 0))
    return mean * np.sqrt(people) / np.maximum(spread, 1e-300)


def _agreement(part: tuple[Shard[Block], Array], kernel: Logit, theta: Array) -> tuple[int, Array, Array]:
    """How many people a part has; and by weight, the sum of their scores' cross products, and of those squared."""
    shard, person = part

    def scores_and_squares(block: Block) -> tuple[Array, Array]:
        scores = kernel.scores(theta, block, None)
        return np.vstack([scores, np.square(scores)]), person[block.cases]

    sums, squares = np.split(sum_by_group(shard, scores_and_squares, int(person.max()) + 1), 2, axis=1)
    cross_products = np.square(sums) - squares  # (person, weight)
    return len(sums), cross_products.sum(axis=0), np.square(cross_products).sum(axis=0)
