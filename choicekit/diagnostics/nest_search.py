"""Finding a tree that the data support, from the score tests of pairs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from choicekit.arrays import Array
from choicekit.data.names import matches, text
from choicekit.errors import ChoiceKitError, quietly
from choicekit.models.nested import with_nests
from choicekit.results.fit import Fit

Groups = frozenset[frozenset[int]]
"""Nests, as sets of alternative codes."""


PRODUCTS = "products"
"""The name of the nest of all products, against the outside option."""


def members_in(contents: Any) -> list[Any]:
    """The alternatives under a nest, at any depth."""
    if isinstance(contents, Mapping):
        return members_in(list(contents.values()))
    is_list = isinstance(contents, Iterable) and not isinstance(contents, str)
    return [label for item in contents for label in members_in(item)] if is_list else [contents]


def all_nests(contents: Any) -> dict[str, list[Any]]:
    """Every nest of a tree, at any depth, with all the alternatives under it."""
    if isinstance(contents, Mapping):
        inner = all_nests(list(contents.values()))
        return {text(name): members_in(inside) for name, inside in contents.items()} | inner
    inside = contents if isinstance(contents, list | tuple) else []
    return {name: members for item in inside for name, members in all_nests(item).items()}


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


def outside_of(fit: Fit) -> Any:
    """The outside option's label, declared or not; None if there is none."""
    declared = fit.model.design.variables.outside
    return declared if declared in fit.model.design.alternatives else fit.model.undeclared_outside


def _mixes_outside(tree: Mapping[str, Any], outside: Any) -> bool:
    return any(len(members) > 1 and matches(outside, members) for members in all_nests(tree).values())


def best_tree(fit: Fit, candidates: list[Groups], proposed: Mapping[str, Any] | None, alpha: float) -> Fit | None:
    """Among the trees whose every λ is below 1 by a robust Wald test, the fit with the lowest BIC."""
    model, covariance = fit.model, fit.estimated("iia_test")[1]
    outside = outside_of(fit)
    labels, order = model.design.alternatives, model.sample.alternatives
    products = frozenset(code for code, label in enumerate(labels) if label != outside)
    if outside is not None:
        # Each tree is also tried inside a nest of all products, and so is that nest alone.
        candidates = [*candidates, *(tree | {products} for tree in [frozenset(), *candidates])]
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

    def is_sound(nested: Fit) -> bool:
        return nested.converged and not weak(nested) and not nested.model.alerts(nested)

    def name_of(nest: frozenset[int], number: int) -> str:
        if nest == products:
            return PRODUCTS
        return "+".join(map(text, members_of(nest))) if len(nest) < 4 else f"nest{number}"

    def members_of(nest: frozenset[int]) -> list[Any]:
        return sorted((labels[code] for code in nest), key=order.index)

    def written(names: dict[frozenset[int], str]) -> dict[str, Any]:
        inner = {name: members_of(nest) for nest, name in names.items() if nest != products}
        if products not in names:
            return inner
        loose = members_of(products.difference(*(nest for nest in names if nest != products)))
        return {PRODUCTS: [*loose, inner] if inner else loose}

    found = []
    if proposed and (nested := fitted(proposed)) and is_sound(nested) and not _mixes_outside(proposed, outside):
        found.append(nested)
    tried: set[Groups] = set()
    for tree in candidates:
        while tree and tree not in tried:
            tried.add(tree)
            names = {nest: name_of(nest, number) for number, nest in enumerate(sorted(tree, key=min), 1)}
            nested = fitted(written(names))
            if nested is None or not nested.converged:
                break
            if is_sound(nested):
                found.append(nested)
            tree = frozenset(nest for nest, name in names.items() if f"lambda:{name}" not in weak(nested))
    return min(found, key=lambda nested: nested.bic, default=None)
