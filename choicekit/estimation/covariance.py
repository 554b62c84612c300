"""The three covariances of the estimates."""

from typing import NamedTuple

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.errors import ChoiceKitError, check_option
from choicekit.estimation.likelihood import Likelihood

KINDS = ["hessian", "robust", "cluster"]


class Covariance(NamedTuple):
    matrix: Array
    kind: str
    groups: str | None = None
    """The column whose values are the clusters."""
    units: int | None = None
    """How many independent units or clusters the sandwich is over."""


def choose_kind(data: Cases, kind: str | None, groups: str | None) -> tuple[str, str | None]:
    """Apply the defaults, and refuse what cannot be computed before any time is spent."""
    if kind is None and (groups is not None or data.panel is not None):
        kind = "cluster"
    elif kind is None:
        kind = "hessian" if data.weight is None and data.count is None else "robust"
    check_option("cov", kind, KINDS)
    if kind != "cluster":
        if groups is not None:
            raise ChoiceKitError(f"groups= names clusters, so it goes with cov='cluster', not with '{kind}'.")
        return kind, None
    if groups is None and data.panel is None:
        raise ChoiceKitError("Clustered errors need clusters: give the data a panel=, or name a column with groups=.")
    return kind, data.panel if groups is None else data.column_name(groups)


def sandwich(
    likelihood: Likelihood, theta: Array, bread: Array, free: int, data: Cases, groups: str | None, by_person: bool
) -> Covariance:
    """The sandwich over the likelihood's units, or over the clusters in the column `groups`."""
    codes = None
    if groups is not None and groups != data.panel:
        codes = data.local("Clustering by a column other than the panel").groups(groups, "groups").codes
        if by_person:
            data.check_by_member(
                codes, f"The groups column '{groups}'", "This model's clusters must hold whole people."
            )
    meat, units = likelihood.score_products(theta, groups is not None, codes)
    if units <= free:
        what, others = (f"clusters in '{groups}'", "'robust' or cov='hessian'") if groups else ("units", "'hessian'")
        raise ChoiceKitError(
            f"There are only {units} {what} for {free} parameters, too few for these standard errors. "
            f"Use cov={others}, or a smaller model."
        )
    matrix = bread @ meat @ bread * (units / (units - 1))
    return Covariance((matrix + matrix.T) / 2, "robust" if groups is None else "cluster", groups, units)


def square_root(covariance: Array) -> Array:
    """Columns L with LL′ equal to the covariance: independent one-standard-error moves of the parameters."""
    scales = np.sqrt(np.maximum(np.diagonal(covariance), 0))
    moving = scales > 0
    variances, axes = np.linalg.eigh((covariance[moving][:, moving] / scales[moving]) / scales[moving, None])
    real = variances > 1e-15 * variances.max(initial=0)
    root = np.zeros((len(covariance), real.sum()))
    root[moving] = scales[moving, None] * axes[:, real] * np.sqrt(variances[real])
    return root
