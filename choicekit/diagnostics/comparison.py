"""Several fits side by side."""

from collections.abc import Iterator, Mapping

import pandas as pd

from choicekit.data.choice_data import ChoiceData
from choicekit.diagnostics.likelihood_ratio import NO_LIKELIHOOD, is_two_stage, same_data
from choicekit.diagnostics.validation.validate import validate
from choicekit.display.document import Comparison
from choicekit.display.numbers import Format, cell
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.errors import ChoiceKitError, listing
from choicekit.progress import with_progress
from choicekit.results import summary
from choicekit.results.fit import Fit


@with_progress
def compare(fits: Mapping[str, Fit], holdout: ChoiceData | None = None) -> Comparison:
    """Estimates, standard errors and measures of fit, with a column for each model.

    Parameters
    ----------
    fits : dict
        Fits by name.
    holdout : ChoiceData, optional
        Cases that none of them has seen, such as a survey's ``data.holdout``. They are scored as by `validate`, and
        the lowest log-loss then decides. Hierarchical Bayes can be compared in no other way.

    Returns
    -------
    Comparison
        Its `to_frame` has a row for each parameter, each standard error and each measure. `best` is the name of the
        fit with the lowest BIC, or None if there is no verdict.

    Examples
    --------
    >>> coffee = ck.examples.load("coffee")
    >>> fits = {formula: ck.MultinomialLogit(formula, coffee).fit() for formula in ("price", "price + display")}
    >>> ck.compare(fits).best
    'price + display'
    """
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise ChoiceKitError(
            "compare takes fits by name, such as {'logit': logit, 'nested': nested}. Call .fit() on each model."
        )
    for name, fit in fits.items():
        fit.require_estimation(f"Comparing '{name}'")
    of_choices = any(fit.specification.explains == "choices" for fit in fits.values())
    left_out = [name for name, fit in fits.items() if of_choices and fit.specification.explains != "choices"]
    alerts = [
        Text(f"{name} DID NOT CONVERGE, so its column holds no estimates.", "alert")
        for name, fit in fits.items()
        if not fit.converged
    ]
    if holdout is None:
        best, verdict = _verdict({name: fit for name, fit in fits.items() if name not in left_out and fit.converged})
    else:
        best, verdict = _held_out({name: fit for name, fit in fits.items() if fit.converged}, holdout)
    notes = map(Text, _notes(fits, left_out))
    table = _table(fits, left_out)
    return Comparison([Heading("Comparison"), *alerts, table, *_own_alerts(fits), *verdict, *notes], best)


def _own_alerts(fits: Mapping[str, Fit]) -> Iterator[Text]:
    for words in dict.fromkeys(words for fit in fits.values() for words in fit.alerts):
        names = listing((name for name, fit in fits.items() if words in fit.alerts), quote=False)
        yield Text(f"In {names}: {words}", "alert")


def _column(fit: Fit, parameters: list[str], has_measures: bool) -> pd.Series:
    estimates, errors = fit.params, fit.bse
    column: dict[str, float | None] = {}
    for name in parameters:
        column |= {name: estimates.get(name), f"{name} (s.e.)": errors.get(name)}
    column |= {"Cases": fit.nobs, "Parameters": fit.df_model}
    if has_measures:
        if fit.complexity.groups is not None and "BIC" in fit.labelled_measures():
            column["Parameters, as AIC and BIC count them"] = fit.complexity.parameters
        column |= fit.labelled_measures().to_dict()
    return pd.Series(column, dtype=float)


def _table(fits: Mapping[str, Fit], left_out: list[str]) -> Table:
    parameters = list(dict.fromkeys(name for fit in fits.values() for name in fit.main_names()))
    columns = {name: _column(fit, parameters, name not in left_out) for name, fit in fits.items()}
    frame = pd.concat(columns, axis=1, sort=False)
    formats: dict[str, Format] = {**summary.MEASURE_FORMATS, "Cases": "count", "Parameters": "count"}
    shown = frame.apply(lambda row: row.map(lambda value: cell(value, formats.get(row.name, "number"))), axis=1)
    is_error = shown.index.isin([f"{name} (s.e.)" for name in parameters])
    shown[is_error] = shown[is_error].map(lambda words: f"({words})" if words else "")
    return Table(frame, shown=shown.set_axis(shown.index.where(~is_error, "")))


def _notes(fits: Mapping[str, Fit], left_out: list[str]) -> Iterator[str]:
    kinds = {name: fit.describe_errors() for name, fit in fits.items()}
    if len(set(kinds.values())) == 1:
        errors = next(iter(kinds.values()))
    else:
        errors = listing((f"{kind} for {name}" for name, kind in kinds.items()), 30, quote=False)
    yield f"Standard errors are in brackets: {errors}."
    for name in left_out:
        yield f"The likelihood of {name} is of {fits[name].specification.explains}, not of choices, so it is left out."
    if len({fit.specification.title for fit in fits.values()}) > 1:
        yield "Each kind of model has its own scale, so compare ratios of weights and not the weights themselves."
    if any(fit.specification.mixture and not fit.has_posterior for fit in fits.values()):
        yield "Hit rates in the fits' own data use the population's tastes, and not each person's own."


def _held_out(fits: Mapping[str, Fit], holdout: ChoiceData) -> tuple[str | None, list[Section]]:
    if not isinstance(holdout, ChoiceData):
        raise ChoiceKitError(f"holdout= takes ChoiceData that the fits have not seen, not {type(holdout).__name__}.")
    if not fits:
        return None, []
    scores = pd.DataFrame({name: validate(fit, holdout=holdout).scores.loc["model"] for name, fit in fits.items()}).T
    losses = scores["log-loss"].sort_values()
    words = f"On {holdout.nobs:,} held-out cases, with each known person's own tastes where the model has them"
    sections: list[Section] = [Text(f"{words}:"), Table(scores, {"hit rate": "percent"})]
    if len(fits) < 2:
        return None, sections
    verdict = f"Held-out log-loss is lowest for {losses.index[0]}, by {losses.iloc[1] - losses.iloc[0]:.3f}."
    return losses.index[0], [*sections, Text(verdict, "lead")]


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
    if any(fit.has_posterior for fit in fits):
        return "hierarchical Bayes maximises no likelihood. Give holdout=, with tasks that the fits have not seen"
    if any(map(is_two_stage, fits)):
        return NO_LIKELIHOOD
    if not all(same_data(first, fit) for fit in fits):
        return "they are not all on the same observations"
    if any(fit.require_estimation("compare").penalty for fit in fits):
        return "a penalised fit is not at the likelihood's maximum"
    for fit in fits:
        sample = fit.specification.sample
        if fit.complexity.groups is None and (sample.default_groups or sample.roles.is_weighted):
            return "one was saved by choicekit 0.1, whose BIC does not allow for clusters or weights; fit it again"
    if any(
        (fit.complexity.units, fit.complexity.groups) != (first.complexity.units, first.complexity.groups)
        for fit in fits
    ):
        return "they are not clustered alike; give them the same panel= or groups="
    return None
