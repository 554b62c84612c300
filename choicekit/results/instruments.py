"""What a summary says about instruments, and about having none."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from choicekit.design.control import FirstStage
from choicekit.display.numbers import Format, cell
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import listing
from choicekit.estimation.instrumented import WEAK, ReducedForm
from choicekit.estimation.uncertainty import joint_pvalue
from choicekit.results.specification import Specification

_MOST_SHOWN = 30


def describe_exogeneity(specification: Specification) -> list[str]:
    """Store data without instruments rest on an assumption that is often false."""
    price = specification.price
    if specification.sample.roles.count is None or specification.options.instruments or price is None:
        return []
    return [
        f"With no instruments, this assumes that {price} does not follow the demand that the model cannot see. If "
        "sellers charge more where demand is high, its weight is too weak and best prices come out too high. "
        f"AggregateLogit, MultinomialLogit and NestedLogit take instruments={{'{price}': ['cost']}}."
    ]


def first_stage_sections(reduced: ReducedForm) -> list[Section]:
    sections: list[Section] = []
    for place, (name, f) in enumerate(zip(reduced.endogenous, reduced.f_statistics(), strict=True)):
        # The regressor of a λ is minus the log of the share within the nest.
        is_nest = name.partition(":")[0] == "lambda"
        estimates, errors = reduced.coefficients[place] * (-1 if is_nest else 1), reduced.errors[place]
        table = pd.DataFrame(
            {"estimate": estimates, "std. error": errors, "t": estimates / np.maximum(errors, 1e-300)},
            reduced.instruments,
        )
        formats: dict[str, Format] = {"t": "hundredths"}
        figures = f"F = {f:,.1f}, and the effective F" if reduced.can_be_tested else "The effective F"
        given = ", given the other endogenous variables," if len(reduced.endogenous) > 1 else ""
        verdict = f"which is weak (under {WEAK})" if reduced.is_weak[place] else f"which passes the bar of {WEAK}"
        words = f"{figures}{given} is {reduced.strengths[place]:,.1f}, {verdict}. Errors are as the fit's."
        if len(table) > _MOST_SHOWN:
            words += f" These are the first {_MOST_SHOWN} of {len(table):,} instruments."
        subject = f"the log share within the nest, for {name}" if is_nest else name
        sections += [Heading(f"First stage of {subject}"), Table(table.head(_MOST_SHOWN), formats), Text(words)]
    return sections


def exogeneity_test(params: pd.Series, covariance: pd.DataFrame, stage: FirstStage, df: int | None) -> list[Section]:
    """Wald's test that the residuals have no weight."""
    names = [name for name in stage.residuals if covariance.loc[name, name] > 0]
    if not names:
        return []
    statistic = params[names] @ np.linalg.solve(covariance.loc[names, names], params[names])
    pvalue = joint_pvalue(statistic, len(names), df)
    verdict = "so the instruments are needed" if pvalue < 0.05 else "so the data do not show that they are needed"
    shown = "< 0.001" if pvalue < 0.001 else f"= {pvalue:.3f}"
    words = f"χ² = {statistic:.2f} on {len(names)} df, p {shown}, {verdict}. The standard errors allow for both steps."
    return [Text(f"Test that {listing(stage.endogenous, quote=False)} is exogenous: {words}")]


def instrument_alerts(reduced: ReducedForm, robust_intervals: Mapping[str, tuple[float, float]]) -> list[str]:
    alerts = []
    for place in np.flatnonzero(reduced.is_weak).tolist():
        name = reduced.endogenous[place]
        words = f"The instruments for {name} are weak (effective F = {reduced.strengths[place]:.1f})."
        if name in robust_intervals:
            low, high = map(cell, robust_intervals[name])
            words += (
                f" Its own interval, {low} to {high}, is Anderson and Rubin's, which stays valid. Every other interval,"
            )
        else:
            words += " Its estimate may be biased, and every interval,"
        alerts.append(f"{words} such as a market answer's, may be too narrow.")
    return alerts
