"""Several fits side by side."""

from collections.abc import Mapping

import pandas as pd

from choicekit.diagnostics.likelihood_ratio import no_likelihood_verdict, same_data
from choicekit.display.document import Document, Heading, Section, Table, Text
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, listing
from choicekit.results import summary
from choicekit.results.fit import Fit


def compare(fits: Mapping[str, Fit]) -> Document:
    """Estimates, standard errors and measures of fit, with a column for each model.

    Parameters
    ----------
    fits : dict
        Fits by name.

    Returns
    -------
    Document
        Its `to_frame` has a row for each parameter, each standard error and each measure.
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise ChoiceKitError(
            "compare takes fits by name, such as {'logit': logit, 'nested': nested}. Call .fit() on each model."
        )
    for name, fit in fits.items():
        fit.estimated(f"Comparing '{name}'")
    names = list(dict.fromkeys(name for fit in fits.values() for name in fit.model.names))
    of_choices = any(fit.model.explains == "choices" for fit in fits.values())
    apart = [name for name, fit in fits.items() if of_choices and fit.model.explains != "choices"]
    columns = {}
    for name, fit in fits.items():
        estimates = pd.DataFrame({"": fit.params, " (s.e.)": fit.bse}).reindex(names).stack()
        measures = summary.measures(fit).iloc[: 0 if name in apart else None]
        counts = pd.Series({"Cases": fit.nobs, "Parameters": fit.df_model})
        columns[name] = pd.concat([estimates.set_axis(estimates.index.map("".join)), counts, measures])
    frame = pd.concat(columns, axis=1)
    formats = summary.MEASURE_FORMATS | {"Cases": "count", "Parameters": "count"}
    shown = frame.apply(lambda row: row.map(lambda value: cell(value, formats.get(row.name, "number"))), axis=1)
    errors = slice(1, 2 * len(names), 2)
    shown.iloc[errors] = shown.iloc[errors].map(lambda words: f"({words})" if words else "")
    shown.index = pd.Index(
        [label if at % 2 == 0 or at >= 2 * len(names) else "" for at, label in enumerate(shown.index)]
    )
    kinds = {name: summary.describe_errors(fit.estimated("compare")[1]) for name, fit in fits.items()}
    described = listing((f"{kind} for {name}" for name, kind in kinds.items()), 30, quote=False)
    notes: list[Section] = [
        Text(
            "Standard errors are in brackets: "
            f"{next(iter(kinds.values())) if len(set(kinds.values())) == 1 else described}."
        )
    ]
    for name in apart:
        notes.append(
            Text(f"The likelihood of {name} is of {fits[name].model.explains}, not of choices, so it is left out.")
        )
    if len({fit.model.title for fit in fits.values()}) > 1:
        notes.append(
            Text("Each kind of model has its own scale, so compare ratios of weights and not the weights themselves.")
        )
    alerts = [
        Text(f"{name} DID NOT CONVERGE, so its column holds no estimates.", "alert")
        for name, fit in fits.items()
        if not fit.converged
    ]
    rivals = {name: fit for name, fit in fits.items() if name not in apart and fit.converged}
    return Document([Heading("Comparison"), *alerts, Table(frame, shown=shown), *_verdict(rivals), *notes])


def _verdict(fits: Mapping[str, Fit]) -> list[Section]:
    if len(fits) < 2:
        return []
    first = next(iter(fits.values()))
    if not all(same_data(first, fit) for fit in fits.values()):
        return [
            Text(
                "These fits are not all on the same observations, so their likelihoods, AIC and BIC cannot be "
                "compared.",
                "alert",
            )
        ]
    if reason := next(filter(None, map(no_likelihood_verdict, fits.values())), None):
        return [Text(f"AIC and BIC give no verdict here: {reason}.")]
    best, second = sorted(fits, key=lambda name: fits[name].bic)[:2]
    repeated = first.model.sample.members is not None and not fits[best].model.by_person
    caution = (
        " BIC treats a panel member's choices as independent, so it overstates the evidence for larger models."
        * repeated
    )
    return [Text(f"BIC is lowest for {best}, by {fits[second].bic - fits[best].bic:,.1f}.{caution}", "lead")]
