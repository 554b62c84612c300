"""Nests that columns of the data name."""

from functools import partial

import numpy as np
import pandas as pd

from choicekit.aliases import Frame, Label
from choicekit.data.cases import Cases
from choicekit.data.labels import typed_labels, united
from choicekit.data.names import as_list, matches, text
from choicekit.data.source import Source, is_source
from choicekit.errors import ChoiceKitError

_ONE_NEST = "Give each product one nest."


def nest_columns(nests: object, data: Frame) -> list[str]:
    """The columns that ``nests=`` names, if it is not a dict."""
    names = as_list(nests)
    if not is_source(data) or not all(isinstance(name, str) and matches(name, data.table.columns) for name in names):
        return []
    columns = [text(matches(name, data.table.columns)[0]) for name in names]
    if len(set(columns)) < len(columns):
        raise ChoiceKitError("nests= names one column twice. Give each once.")
    return columns


def levels_by_product(data: Source, column: str, is_strict: bool = True) -> dict[Label, str]:
    """In the order of the levels. Unless it `is_strict`, a product with no value is left out."""
    by_part, names = zip(*data.parts.collect(partial(_levels, column=column, is_strict=is_strict)), strict=True)
    levels: dict[Label, str] = {}
    for found in by_part:
        for label, level in found.items():
            if levels.setdefault(label, level) != level:
                raise ChoiceKitError(f"Column '{column}' puts '{label}' in a second nest. {_ONE_NEST}")
    ranks = {text(name): rank for rank, name in enumerate(united(names))}
    products = [label for label in data.alternatives if label in levels]
    return {label: levels[label] for label in sorted(products, key=lambda label: ranks[levels[label]])}


def _levels(cases: Cases, column: str, is_strict: bool) -> tuple[dict[Label, str], pd.Index]:
    """Each product's level in one part of the data, and the levels in their order."""
    (codes, names), (alts, labels) = cases.coded(column), cases.coded(cases.roles.alt)
    is_product = np.ones(len(codes), bool) if cases.product_rows is None else cases.product_rows
    homes = np.full(len(labels), -1)
    homes[alts[is_product]] = codes[is_product]
    problem = f"Column '{column}' is missing, or puts a product in a second nest,"
    is_faulty = is_product & ((codes != homes[alts]) | (codes < 0) & is_strict)
    cases.refuse_rows(is_faulty, problem, _ONE_NEST)
    levels = {label: text(names[home]) for label, home in zip(labels.tolist(), homes, strict=True) if home >= 0}
    return levels, typed_labels(names[np.unique(homes[homes >= 0])], cases.column(column))


def nest_name(column: str, level: str, is_crossed: bool) -> str:
    return f"{column}: {level}" if is_crossed else level


def nests_from(data: Source, columns: list[str], is_crossed: bool) -> dict[str, list[Label]]:
    nests: dict[str, list[Label]] = {}
    for column in columns:
        for label, level in levels_by_product(data, column).items():
            nests.setdefault(nest_name(column, level, is_crossed), []).append(label)
    return nests
