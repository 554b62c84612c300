"""Wald tests of linear restrictions."""

import ast
import re
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, fdtrc

from choicekit.arrays import Array
from choicekit.design.formula import respell
from choicekit.diagnostics.chi_squared import ChiSquaredTest
from choicekit.errors import ChoiceKitError, unknown
from choicekit.estimation.identification import independent_columns
from choicekit.estimation.optimiser import invert
from choicekit.results.fit import Fit, checked
from choicekit.results.summary import describe_errors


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
    if not isinstance(hypothesis, str | list | tuple) or not all(isinstance(each, str) for each in hypothesis):
        raise ChoiceKitError(
            "wald_test takes equations as text, such as 'display = feature' or 'price = -1, feature = 0'."
        )
    text = hypothesis if isinstance(hypothesis, str) else ", ".join(hypothesis)
    rows = _restrictions(text, fit.model.names, fit.model.nulls)
    gaps, spread = rows @ np.append(fit.params, 1), rows[:, :-1] @ fit.cov_params().to_numpy() @ rows[:, :-1].T
    if covariance.df is not None and len(rows) > covariance.df:
        raise ChoiceKitError(
            f"{len(rows)} restrictions cannot be tested together on {covariance.df + 1} clusters, which allow at most "
            f"{covariance.df}. Test fewer at a time."
        )
    if not independent_columns(spread).all():
        raise ChoiceKitError(
            f"'{text}' cannot be tested: a restriction repeats the others, or involves only fixed parameters. Leave "
            "it out."
        )
    statistic = float(gaps @ invert(spread) @ gaps)
    note = f"Standard errors are {describe_errors(covariance)}."
    pvalue = wald_pvalue(statistic, len(rows), covariance.df)
    if covariance.df is not None:
        note += " The p-value allows for their number, as Hotelling's test does."
    return ChiSquaredTest(f"Wald test: {text}", statistic, len(rows), pvalue, note)


def wald_pvalue(statistic: float, restrictions: int, df: int | None) -> float:
    """From χ²; or from Hotelling's T², if the covariance was estimated with `df` degrees of freedom."""
    if df is None:
        return float(chdtrc(restrictions, statistic))
    spare = df - restrictions + 1
    return float(fdtrc(restrictions, spare, statistic * spare / (restrictions * df)))


def _restrictions(text: str, names: list[str], nulls: dict[str, float]) -> Array:
    """Each restriction as coefficients on the parameters and a last one on the constant 1, which sum to 0."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    code = re.sub(
        rf"(?<![\w:.])`?({known})`?(?![\w:.\[(])", lambda match: f" _{names.index(match[1])}_ ", respell(text)
    )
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
