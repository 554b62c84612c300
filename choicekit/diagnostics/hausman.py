"""The Hausman–McFadden test: under IIA, dropping alternatives leaves the other estimates as they were."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from choicekit.arrays import Array
from choicekit.design.block import ABSENT, Block
from choicekit.estimation.covariance import square_root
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


def hausman(fit: Fit, dropped: Array, assumption_fails: str | None) -> dict[str, Any]:
    """One row of the table. `dropped` masks alternative codes.

    It works in coordinates where the full fit's information is the identity, and keeps the directions in which the
    restricted data still have any. That leaves out what is no longer identified, and moves the base if it is dropped.
    """
    row: dict[str, Any] = dict.fromkeys(["statistic", "df", "pvalue", "robust_statistic", "robust_pvalue"], np.nan)
    estimation, covariance = fit.estimated("iia_test")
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
    data, groups = fit.model.estimation_data("iia_test"), covariance.groups or fit.model.sample.roles["panel"]
    codes = None if groups is None else data.groups(groups, "groups").codes
    products, units = Likelihood(influence, blocks).score_products(fit.theta, groups is not None, codes)
    row |= {"statistic": statistic, "df": df, "note": ""}
    if units > df:
        robust, robust_df = _quadratic_form(change, products * units / (units - 1))
        row |= {"robust_statistic": robust, "robust_pvalue": chdtrc(robust_df, robust)}
    if statistic < 0:
        row["note"] = "negative"
    elif assumption_fails is None:
        row["pvalue"] = chdtrc(df, statistic)
    return row


def _quadratic_form(change: Array, variance: Array) -> tuple[float, int]:
    """change′ variance⁺ change, and the variance's rank."""
    sizes, axes = np.linalg.eigh(variance)
    real = np.abs(sizes) > 1e-9 * max(np.abs(sizes).max(), 1)
    return float(np.square(change @ axes[:, real]) @ (1 / sizes[real])), int(real.sum())
