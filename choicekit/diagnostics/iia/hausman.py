"""The Hausman–McFadden test: under IIA, dropping alternatives leaves the other estimates as they were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from choicekit.aliases import Array
from choicekit.data.clusters import Clusters
from choicekit.design.block import ABSENT, Block
from choicekit.diagnostics.wald import wald_pvalue
from choicekit.estimation.covariance import square_root, two_way
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Search, invert, maximise
from choicekit.kernels.logit import Logit
from choicekit.results.fit import Fit


class HausmanRow(NamedTuple):
    statistic: float = np.nan
    df: float = np.nan
    pvalue: float = np.nan
    robust_statistic: float = np.nan
    robust_pvalue: float = np.nan
    note: str = ""


def _without(block: Block, dropped: Array) -> Block:
    """The block with some alternatives gone, and with no weight on the choices that went to them."""
    is_gone = dropped[block.alts]
    chosen = block.chosen * ~is_gone
    kept = chosen.sum(axis=0)
    return replace(block.shifted(ABSENT * is_gone), chosen=chosen / np.where(kept > 0, kept, 1), mass=block.mass * kept)


@dataclass(frozen=True)
class _Influence(Logit):
    """Its scores are each case's pull on the restricted estimates, less its pull on the full ones."""

    dropped: Array
    restricted: Array
    on_restricted: Array
    on_full: Array

    def scores(self, theta: Array, block: Block, prepared: None) -> Array:
        inner = Logit.scores(self, self.restricted, _without(block, self.dropped), None)
        return self.on_restricted @ inner - self.on_full @ Logit.scores(self, theta, block, None)


def hausman(fit: Fit, dropped: Array, clusters: Sequence[Clusters], has_classic_pvalue: bool) -> HausmanRow:
    """One row of the table. `dropped` masks alternative codes.

    It works in coordinates where the full fit's information is the identity, and keeps the directions in which the
    restricted data still have any. That leaves out what is no longer identified, and moves the base if it is dropped.
    """
    kernel, blocks = Logit(fit.specification.utility), fit.require_training("iia_test").blocks
    restricted = Likelihood(kernel, blocks.map(partial(_without, dropped=dropped)))
    whitener, start = square_root(fit.require_estimation("iia_test").bread), restricted(fit.theta)
    shares_left, axes = np.linalg.eigh(whitener.T @ start.information @ whitener)
    is_identified = shares_left > 1e-8
    if not is_identified.any():
        return HausmanRow(note="no parameter stays identified")
    basis = whitener @ axes[:, is_identified]  # (parameter, direction)

    optimum = maximise(restricted, fit.theta, Search(40, 1e-10 * max(-fit.llf / fit.nobs, 1), basis), start)
    information, at_start = basis.T @ optimum.information @ basis, np.sqrt(shares_left[is_identified])
    if optimum.failure or np.linalg.eigvalsh(information / np.outer(at_start, at_start)).min() < 1e-6:
        return HausmanRow(note="the estimates without it do not exist (separation)")

    scales = np.linalg.norm(basis, axis=1) + 1e-300
    change = np.linalg.lstsq(basis / scales[:, None], (optimum.theta - fit.theta) / scales)[0]  # (direction,)
    variance = invert(information)
    statistic, df = _quadratic_form(change, variance - np.eye(len(change)))
    if not df:
        return HausmanRow(note="dropping it cannot change the estimates")
    pvalue = chdtrc(df, statistic) if has_classic_pvalue and statistic >= 0 else np.nan
    row = HausmanRow(statistic, df, pvalue, note="negative" if statistic < 0 else "")

    influence = _Influence(kernel.utility, dropped, optimum.theta, variance @ basis.T, basis.T)
    robust_variance, robust_df = _robust_variance(Likelihood(influence, blocks), fit.theta, clusters)
    robust, rank = _quadratic_form(change, robust_variance)
    if not rank or robust_df < df:
        return row
    return row._replace(robust_statistic=robust, robust_pvalue=wald_pvalue(robust, rank, robust_df))


def _robust_variance(influence: Likelihood, theta: Array, clusters: Sequence[Clusters]) -> tuple[Array, int]:
    """The variance of the change in the estimates, and its degrees of freedom."""
    if not clusters:
        products, units = influence.unit_score_products(theta)
        return products * units / (units - 1), units - 1
    one_way = [influence.cluster_score_products(theta, each) * each.count / (each.count - 1) for each in clusters]
    return one_way[0] if len(one_way) == 1 else two_way(*one_way), min(each.count for each in clusters) - 1


def _quadratic_form(change: Array, variance: Array) -> tuple[float, int]:
    """change′ variance⁺ change, and the variance's rank."""
    sizes, axes = np.linalg.eigh(variance)
    real = np.abs(sizes) > 1e-9 * max(np.abs(sizes).max(), 1)
    return float(np.square(change @ axes[:, real]) @ (1 / sizes[real])), int(real.sum())
