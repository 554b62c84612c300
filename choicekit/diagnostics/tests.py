"""Wald and likelihood-ratio tests."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from choicekit.arrays import Array
from choicekit.design.layout import Layout
from choicekit.display.document import Displayable, Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, listing, unknown
from choicekit.estimation.blocks import Blocks
from choicekit.estimation.identification import independent_columns
from choicekit.estimation.optimiser import invert
from choicekit.kernels.logit import Logit
from choicekit.models.base import UNRELATED
from choicekit.results.fit import Fit, checked
from choicekit.results.summary import describe_errors


@dataclass(frozen=True, repr=False)
class ChiSquaredTest(Displayable):
    """A test. Where its distribution does not hold, `pvalue` is NaN and `note` says why."""

    title: str
    statistic: float
    df: int
    pvalue: float
    note: str

    def sections(self) -> list[Section]:
        frame = pd.DataFrame({"statistic": self.statistic, "df": self.df, "pvalue": self.pvalue}, ["χ²"])
        table = Table(frame, {"statistic": "hundredths", "df": "count", "pvalue": "p"})
        return [Heading(self.title), table, Text(self.note, "alert" if np.isnan(self.pvalue) else "note")]


def wald_test(fit: Fit, hypothesis: str | Sequence[str]) -> ChiSquaredTest:
    """Test linear restrictions on the parameters, with the fit's own covariance.

    Parameters
    ----------
    fit : Fit
    hypothesis : str or list of str
        Such as ``"display = feature"`` or ``"display = 0, lambda:ground = 1"``. A name alone is tested as the
        summary tests it.

    Returns
    -------
    ChiSquaredTest
        With `statistic`, `df` and `pvalue`.
    """
    covariance = checked(fit, "wald_test").estimated("wald_test")[1]
    text = hypothesis if isinstance(hypothesis, str) else ", ".join(hypothesis)
    rows = _restrictions(text, fit.model.names, fit.model.nulls)
    gaps, spread = rows @ np.append(fit.params, 1), rows[:, :-1] @ fit.cov_params().to_numpy() @ rows[:, :-1].T
    if not independent_columns(spread).all():
        raise ChoiceKitError(
            f"'{text}' cannot be tested: a restriction repeats the others, or involves only fixed parameters. Leave "
            "it out."
        )
    statistic = float(gaps @ invert(spread) @ gaps)
    note = f"Standard errors are {describe_errors(covariance)}."
    return ChiSquaredTest(f"Wald test: {text}", statistic, len(rows), float(chdtrc(len(rows), statistic)), note)


def _restrictions(text: str, names: list[str], nulls: dict[str, float]) -> Array:
    """Each restriction as coefficients on the parameters and a last one on the constant 1, which sum to 0."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    code = re.sub(rf"(?<![\w:.])`?({known})`?(?![\w:.\[(])", lambda match: f" _{names.index(match[1])}_ ", text)
    if stray := re.search(r"(?<![\w.])(?!_\d+_)[^\W\d][^\s=,+*/-]*", code):
        raise unknown("parameter", stray[0], names)
    basis = np.eye(len(names) + 1)

    def linear(node: ast.expr) -> Array:
        match node:
            case ast.Name(name):
                return basis[int(name.strip("_"))]
            case ast.Constant(int() | float() as number):
                return number * basis[-1]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return linear(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return linear(left) + linear(right) * (-1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(left, ast.Mult(), right) if not (linear(left)[:-1].any() and linear(right)[:-1].any()):
                return linear(left) * linear(right)[-1] if linear(left)[:-1].any() else linear(right) * linear(left)[-1]
            case ast.BinOp(left, ast.Div(), right) if not linear(right)[:-1].any() and linear(right)[-1]:
                return linear(left) / linear(right)[-1]
        raise SyntaxError

    rows = []
    try:
        for equation in re.split("[,;]", code):
            sides = [linear(ast.parse(side.strip(), mode="eval").body) for side in re.split("==?", equation)]
            if len(sides) == 1:
                sides.append(basis[-1] * (sides[0][:-1] @ [nulls.get(name, 0.0) for name in names]))
            rows += [sides[0] - side for side in sides[1:]]
    except SyntaxError as error:
        raise ChoiceKitError(
            f"Cannot read '{text}'. Write linear equations, such as 'a = b' or '2*a - b = 1, c = 0'."
        ) from error
    return np.array(rows)


def same_data(one: Fit, other: Fit) -> bool:
    """Whether two likelihoods are of the same observations. The baselines serve as a fingerprint of the choices."""
    if one.model.explains != other.model.explains or one.nobs != other.nobs:
        return False
    return all(
        np.isclose(one.measures.get(key, 0), other.measures.get(key, 0), rtol=1e-8) for key in ("llequal", "llnull")
    )


def no_likelihood_verdict(fit: Fit) -> str | None:
    """Why a fit's likelihood is not that of independent observations at their maximum, if it is not."""
    if fit.model.sample.roles["count"] is not None:
        return "units sold are not independent choices"
    if fit.model.sample.roles["weight"] is not None:
        return "with sampling weights the likelihood is only a pseudo-likelihood"
    return "a penalised fit is not at the likelihood's maximum" if fit.estimated("This")[0].penalty else None


def lr_test(small: Fit, large: Fit) -> ChiSquaredTest:
    """The likelihood-ratio test of a model against a larger one that contains it.

    There is no p-value where the chi-squared distribution does not hold: under clustering, weights or counts, or
    for a number of classes. For variances of zero, it comes from the chi-bar-squared distribution.

    Parameters
    ----------
    small, large : Fit

    Returns
    -------
    ChiSquaredTest
        With `statistic`, `df` and `pvalue`.
    """
    df = checked(large, "lr_test").df_model - checked(small, "lr_test").df_model
    if not same_data(small, large):
        raise ChoiceKitError(
            f"The two fits are not likelihoods of the same observations ({small.nobs:,} and {large.nobs:,} cases), so "
            "their ratio means nothing. Fit both on the same data."
        )
    if df <= 0:
        raise ChoiceKitError(
            f"lr_test takes the smaller model first, but these have {small.df_model} and {large.df_model} parameters. "
            "For models that do not contain each other, use compare."
        )
    statistic, relation = 2 * (large.llf - small.llf), large.model.restricted_by(small.model)
    reason = no_likelihood_verdict(small) or no_likelihood_verdict(large) or _clustered(small, large)
    if relation not in ("inside", "boundary"):
        pvalue, note = np.nan, f"No p-value: {relation}."
    elif not _spans(large, small):
        pvalue, note = np.nan, f"No p-value: {UNRELATED}, as far as their variables show. Use compare."
    elif reason:
        added = [name for name in large.model.names if name not in small.model.names]
        example = f", for example on {listing(added, 3)}" * bool(added)
        pvalue, note = (
            np.nan,
            f"No p-value: {reason}, so the ratio is not chi-squared. Use wald_test on the larger fit{example}.",
        )
    elif relation == "boundary":
        tail = chdtrc(df - 1, max(statistic, 0)) if df > 1 else float(statistic <= 0)
        pvalue = (chdtrc(df, max(statistic, 0)) + tail) / 2
        note = (
            "A variance of 0 is on the boundary, so this is not a standard test. The p-value is from an equal "
            f"mixture of chi-squared distributions with {df - 1} and {df} df: exact for one variance, and cautious "
            "for more."
        )
    elif statistic < -1e-4:
        pvalue, note = (
            np.nan,
            "No p-value: the larger model fits worse, so it is at a local maximum. Start it from the smaller.",
        )
    else:
        pvalue, note = chdtrc(df, max(statistic, 0)), "It assumes that the likelihood's units are independent."
    return ChiSquaredTest("Likelihood-ratio test", statistic, df, float(pvalue), note)


def _clustered(small: Fit, large: Fit) -> str | None:
    for fit in (small, large):
        groups = fit.estimated("lr_test")[1].groups
        if groups is not None and not (large.model.by_person and groups == large.model.sample.roles["panel"]):
            return f"cases are clustered by {groups}"
    return None


def _spans(large: Fit, small: Fit) -> bool:
    """Whether the larger model's variables can reproduce any utility of the smaller one's."""
    free_small = set(small.model.names) - set(small.estimated("lr_test")[0].fixed)
    held = large.estimated("lr_test")[0].fixed
    if any(
        name in free_small or not np.isclose(large.params[name], small.params.get(name, large.model.nulls.get(name, 0)))
        for name in held
    ):
        return False
    if set(small.model.design.names) <= set(large.model.design.names):
        return True
    try:
        tables = [fit.model.estimation_data("lr_test").local("lr_test") for fit in (small, large)]
    except ChoiceKitError:
        return False
    # Other names may still span the same space, as poly(price, 2) does price: regress one utility on the other design.
    cells = np.zeros(len(tables[0].table) * (1 if tables[0].alt else len(tables[0].alternatives)) + 1)
    utility, weights = small.model.kernel.utility, small.theta[: small.model.kernel.utility.size]
    for block in Blocks.build(tables[0], small.model.design, Layout()).collect(lambda block: block):
        cells[block.rows] = utility.values(weights, block, offset=False)
    kernel = Logit(large.model.kernel.utility)

    def normal_equations(block: Any) -> tuple[float, Array, Array]:
        sizes = block.present.sum(axis=0)
        target = cells[block.rows] * block.present
        target = (target - target.sum(axis=0) / sizes) * block.present
        return (
            np.square(target).sum(),
            kernel.utility.total(target, block),
            kernel.information(block.present / sizes, sizes, block),
        )

    squares, products, gram = Blocks.build(tables[1], large.model.design, Layout()).sum(normal_equations)
    keep = independent_columns(gram)
    return bool(products[keep] @ invert(gram[keep][:, keep]) @ products[keep] >= squares * (1 - 1e-9))
