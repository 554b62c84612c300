"""Finding a tree that the data support, from the score tests of pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.names import text
from choicekit.errors import ChoiceKitError, quietly
from choicekit.models.nested import with_nests
from choicekit.results.fit import Fit

Groups = frozenset[frozenset[int]]
"""Nests, as sets of alternative codes."""


def candidate_trees(closeness: Array, codes: Array) -> list[Groups]:
    """Join the groups whose pairs are closest on average, and keep the trees at several thresholds."""
    groups, steps = [[at] for at in range(len(codes))], []
    means = np.nan_to_num(closeness) - np.diag(np.full(len(codes), np.inf))
    while len(groups) > 2 and means.max() > 1:
        one, other = sorted(np.unravel_index(means.argmax(), means.shape))
        height, sizes = means.max(), [len(groups[one]), len(groups[other])]
        means[one] = means[:, one] = np.average(means[[one, other]], axis=0, weights=sizes)
        means = np.delete(np.delete(means, other, 0), other, 1)
        groups[one] += groups.pop(other)
        steps.append((height, frozenset(frozenset(codes[group].tolist()) for group in groups if len(group) > 1)))
    if not steps:
        return []
    thresholds = [1, 2, 3, *(steps[0][0] * share for share in (0.3, 0.6, 1))]
    trees = ([tree for height, tree in steps if height >= threshold] for threshold in thresholds)
    return list(dict.fromkeys(reached[-1] for reached in trees if reached))


def best_tree(fit: Fit, candidates: list[Groups], proposed: Mapping[str, Any] | None, alpha: float) -> Fit | None:
    """Among the trees whose every λ is below 1 by a robust Wald test, the fit with the lowest BIC."""
    model, covariance = fit.model, fit.estimated("iia_test")[1]
    data, labels = model.estimation_data("suggested_nests"), model.design.alternatives
    groups = covariance.groups or model.sample.default_groups
    errors = {"cov": "cluster" if groups else "robust", "groups": groups}

    def fitted(nests: Mapping[str, Any]) -> Fit | None:
        with quietly():
            try:
                return with_nests(fit, nests, **errors, start=fit.params, maxiter=40)
            except ChoiceKitError:
                return None  # This tree cannot be estimated, which only rules it out.

    def weak(nested: Fit) -> list[str]:
        return [name for name in nested.model.nulls if not nested.conf_int(alpha)[1][name] < 1]

    found = [nested] if proposed and (nested := fitted(proposed)) and nested.converged and not weak(nested) else []
    tried: set[Groups] = set()
    for tree in candidates:
        while tree and tree not in tried:
            tried.add(tree)
            members = sorted(
                (sorted(nest, key=lambda code: data.alternatives.index(labels[code])) for nest in tree), key=min
            )
            names = [
                "+".join(text(labels[code]) for code in nest) if len(nest) < 4 else f"nest{at}"
                for at, nest in enumerate(members, 1)
            ]
            nested = fitted({name: [labels[code] for code in nest] for name, nest in zip(names, members, strict=True)})
            if nested is None or not nested.converged:
                break
            if not (failing := weak(nested)):
                found.append(nested)
            tree = frozenset(
                frozenset(nest) for name, nest in zip(names, members, strict=True) if f"lambda:{name}" not in failing
            )
    return min(found, key=lambda nested: nested.bic, default=None)
