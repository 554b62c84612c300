"""Several fits side by side."""

from collections.abc import Mapping

import pandas as pd

from choicekit.diagnostics.likelihood_ratio import same_data
from choicekit.display.document import Comparison, Heading, Section, Table, Text
from choicekit.display.numbers import cell
from choicekit.errors import ChoiceKitError, listing
from choicekit.results import summary
from choicekit.results.fit import Fit


def compare(fits: Mapping[str, Fit]) -> Comparison:
    """Estimates, standard errors and measures of fit, with a column for each model.

    Parameters
    ----------
    fits : dict
        Fits by name.

    Returns
    -------
    Comparison
        Its `to_frame` has a row for each parameter, each standard error and each measure. `best` is the name of the
        fit with the lowest BIC, or None if there is no verdict.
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
        counts = pd.Series({"Cases": fit.nobs, "Parameters": fit.df_model}, dtype=float)
        if fit.complexity.groups is not None and name not in apart:
            counts["Parameters, as AIC and BIC count them"] = fit.complexity.parameters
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
    if any(fit.model.layout.by_person for fit in fits.values()):
        notes.append(Text("Hit rates use the population's tastes, and not each person's own."))
    alerts = [
        Text(f"{name} DID NOT CONVERGE, so its column holds no estimates.", "alert")
        for name, fit in fits.items()
        if not fit.converged
    ]
    rivals = {name: fit for name, fit in fits.items() if name not in apart and fit.converged}
    best, verdict = _verdict(rivals)
    return Comparison([Heading("Comparison"), *alerts, Table(frame, shown=shown), *verdict, *notes], best)


def _verdict(fits: Mapping[str, Fit]) -> tuple[str | None, list[Section]]:
    if len(fits) < 2:
        return None, []
    if reason := why_incomparable(list(fits.values())):
        return None, [Text(f"The likelihoods, AIC and BIC of these fits cannot be compared: {reason}.", "alert")]
    best, second = sorted(fits, key=lambda name: fits[name].bic)[:2]
    words = f"BIC is lowest for {best}, by {fits[second].bic - fits[best].bic:,.1f}."
    if (groups := fits[best].complexity.groups) is not None:
        words += f" It allows for {f'clustering by {listing(groups, quote=False)}' if groups else 'the weights'}."
    return best, [Text(words, "lead")]


def why_incomparable(fits: list[Fit]) -> str | None:
    first = fits[0]
    if not all(same_data(first, fit) for fit in fits):
        return "they are not all on the same observations"
    if any(fit.estimated("compare")[0].penalty for fit in fits):
        return "a penalised fit is not at the likelihood's maximum"
    for fit in fits:
        sample = fit.model.sample
        if fit.complexity.groups is None and (sample.default_groups or not sample.is_unweighted):
            return "one was saved by choicekit 0.1, whose BIC does not allow for clusters or weights; fit it again"
    if any(fit.complexity[1:] != first.complexity[1:] for fit in fits):
        return "they are not clustered alike; give them the same panel= or groups="
    return None
