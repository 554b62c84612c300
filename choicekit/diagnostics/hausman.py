"""The Hausman–McFadden test: under IIA, dropping alternatives leaves the other estimates as they were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from choicekit.arrays import Array
from choicekit.data.clusters import Clusters
from choicekit.design.block import ABSENT, Block
from choicekit.diagnostics.wald import wald_pvalue
from choicekit.estimation.covariance import square_root, two_way
from choicekit.estimation.likelihood import Likelihood
from choicekit.estimation.optimiser import Search, invert, maximise
from choicekit.kernels.logit import Logit
from choicekit.results.fit import Fit


def _without(block: Block, dropped: Array) -> Block:
    """The block with some alternatives gone, and with no weight on the choices that went to them."""
    gone = dropped[block.alts]
    outcome = block.outcome * ~gone
    kept = outcome.sum(axis=0)
    return replace(block.shifted(ABSENT * gone), outcome=outcome / np.where(kept > 0, kept, 1), mass=block.mass * kept)


@dataclass(frozen=True)
class _Influence(Logit):
    """Its scores are each case's pull on the restricted estimates, less its pull on the full ones."""

    dropped: Array
    restricted: Array
    on_restricted: Array
    on_full: Array

    def scores(self, theta: Array, block: Block, prepared: Any) -> Array:
        inner = Logit.scores(self, self.restricted, _without(block, self.dropped), None)
        return self.on_restricted @ inner - self.on_full @ Logit.scores(self, theta, block, None)


def hausman(fit: Fit, dropped: Array, clusters: Sequence[Clusters], assumption_fails: str | None) -> dict[str, Any]:
    """One row of the table. `dropped` masks alternative codes.

    It works in coordinates where the full fit's information is the identity, and keeps the directions in which the
    restricted data still have any. That leaves out what is no longer identified, and moves the base if it is dropped.
    """
    row: dict[str, Any] = dict.fromkeys(["statistic", "df", "pvalue", "robust_statistic", "robust_pvalue"], np.nan)
    estimation = fit.estimated("iia_test")[0]
    kernel, blocks = fit.model.kernel, fit.model.blocks("iia_test")
    likelihood = Likelihood(kernel, blocks.map(partial(_without, dropped=dropped)))
    whitened, start = square_root(estimation.bread), likelihood(fit.theta)
    shares, axes = np.linalg.eigh(whitened.T @ start.information @ whitened)
    basis = whitened @ axes[:, shares > 1e-8]
    if not basis.shape[1]:
        return row | {"note": "no parameter stays identified"}
    optimum = maximise(likelihood, fit.theta, Search(40, 1e-10 * max(-fit.llf / fit.nobs, 1), basis), start)
    information = basis.T @ optimum.information @ basis
    if (
        optimum.failure
        or np.linalg.eigvalsh(information / np.sqrt(np.outer(*[shares[shares > 1e-8]] * 2))).min() < 1e-6
    ):
        return row | {"note": "the estimates without it do not exist (separation)"}
    scales = np.linalg.norm(basis, axis=1, keepdims=True) + 1e-300
    change = np.linalg.lstsq(basis / scales, (optimum.theta - fit.theta) / scales[:, 0])[0]
    variance = invert(information)
    statistic, df = _quadratic_form(change, variance - np.eye(len(change)))
    if not df:
        return row | {"note": "dropping it cannot change the estimates"}
    influence = _Influence(kernel.utility, dropped, optimum.theta, variance @ basis.T, basis.T)
    spread, robust_df = _robust_variance(Likelihood(influence, blocks), fit.theta, clusters)
    row |= {"statistic": statistic, "df": df, "note": ""}
    if robust_df >= df:
        robust, rank = _quadratic_form(change, spread)
        row |= {"robust_statistic": robust, "robust_pvalue": wald_pvalue(robust, rank, robust_df)}
    if statistic < 0:
        row["note"] = "negative"
    elif assumption_fails is None:
        row["pvalue"] = chdtrc(df, statistic)
    return row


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
