"""The summary of a fit."""

from typing import TYPE_CHECKING

import pandas as pd

from choicekit.data.clusters import FEW
from choicekit.data.names import text
from choicekit.display.document import Heading, Section, Table, Text
from choicekit.display.estimate import LOWER, UPPER
from choicekit.errors import listing
from choicekit.estimation.covariance import Covariance
from choicekit.results.records import FittedModel

if TYPE_CHECKING:
    from choicekit.results.fit import Fit

MEASURES = {
    "llf": ("Log-likelihood", "thousandths"),
    "llequal": ("Log-likelihood, equal shares", "thousandths"),
    "llnull": ("Log-likelihood, constants only", "thousandths"),
    "r2_equal": ("McFadden's R² against equal shares", "thousandths"),
    "r2_null": ("McFadden's R² against constants only", "thousandths"),
    "r2": ("R² of log-centred shares", "thousandths"),
    "aic": ("AIC", "hundredths"),
    "bic": ("BIC", "hundredths"),
    "hit_rate": ("Hit rate", "percent"),
}
MEASURE_FORMATS = dict(MEASURES.values())


def measures(fit: "Fit") -> pd.Series:
    """The measures of fit that the model has, by their labels."""
    values = fit.measures | {"llf": fit.llf, "aic": fit.aic, "bic": fit.bic}
    return pd.Series({label: values[key] for key, (label, _) in MEASURES.items() if key in values})


def describe_measures(fit: "Fit") -> list[str]:
    notes = []
    parameters, units, groups = fit.complexity
    if groups is not None:
        allowed_for = f"{units:,} clusters" if groups else "the weights or counts"
        notes.append(f"AIC and BIC allow for {allowed_for}: the {fit.df_model} parameters count as {parameters:,.1f}.")
    if fit.model.layout.by_person:
        notes.append("The hit rate uses the population's tastes, and not each person's own.")
    return notes


def describe_errors(covariance: Covariance) -> str:
    if covariance.kind == "cluster":
        counts = " and ".join(f"{count:,}" for count in covariance.units)
        method = ", by the jackknife" if covariance.df is not None and min(covariance.units) < FEW else ""
        return f"clustered by {listing(covariance.groups, quote=False)} ({counts} clusters{method})"
    return "robust (sandwich)" if covariance.kind == "robust" else "from the Hessian"


def describe_sample(model: FittedModel) -> list[str]:
    sample, roles = model.sample, model.sample.roles
    people = f" by {sample.members:,} panel members" if sample.members else ""
    has_base = model.design.shape[1] > 0
    base = f"; the base is {text(model.design.alternatives[0])}" * has_base
    lines = [
        (
            f"{sample.cases:,} cases{people}, {len(sample.alternatives):,} "
            f"{'alternatives' if roles['alt'] else 'outcomes'}{base}."
        )
    ]
    if sample.dropped:
        given = sample.cases + sample.dropped + sample.weightless
        lines.append(f"Cases dropped for missing values: {sample.dropped:,} of {given:,}.")
    if sample.weightless:
        lines.append(f"Cases left out for having no weight or no sales: {sample.weightless:,}.")
    if roles["weight"] is not None:
        lines.append(f"Weighted by {roles['weight']}, rescaled to a mean of one.")
    if roles["count"] is not None:
        lines.append(f"Units sold are in {roles['count']}.")
    return lines + sample.remarks


def sections(fit: "Fit") -> list[Section]:
    model, estimation = fit.model, fit.estimation
    top: list[Section] = [Heading(f"{model.title}: {model.formula}")]
    alerts = [Text(words, "alert") for words in fit.alerts]
    if estimation is None or fit.covariance is None:
        table = Table(fit.params.to_frame("value"))
        return [*top, table, Text("These weights were given, not estimated."), *alerts, *model.comments(fit)]
    if estimation.failure:
        top.append(Text(f"DID NOT CONVERGE, so these are not estimates: {estimation.failure}", "alert"))
    top.append(Text(" ".join([*describe_sample(model), f"Standard errors are {describe_errors(fit.covariance)}."])))
    bounds = fit.conf_int()
    statistic = "z" if fit.covariance.df is None else "t"
    columns = {"estimate": fit.params, "std. error": fit.bse, statistic: fit.tvalues, "p": fit.pvalues}
    frame = pd.DataFrame(columns | {LOWER: bounds[0], UPPER: bounds[1]})
    notes = [f"Held fixed, not estimated: {listing(estimation.fixed, quote=False)}."] * bool(estimation.fixed)
    if estimation.penalty:
        method = "Wald's" if fit.profile is None else "from the profile of the penalised likelihood"
        notes.append(
            f"Estimated with Firth's penalty, which the log-likelihood omits. Tests and intervals are {method}."
        )
    return [
        *top,
        Table(frame, {statistic: "hundredths", "p": "p"}),
        *alerts,
        *map(Text, notes + estimation.notes),
        *model.comments(fit),
        Table(measures(fit).to_frame("value"), MEASURE_FORMATS, header=False),
        *map(Text, describe_measures(fit)),
    ]
