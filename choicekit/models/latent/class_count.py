"""Comparing numbers of latent classes."""

from collections.abc import Mapping

import pandas as pd

from choicekit.display.document import Comparison
from choicekit.display.numbers import Format
from choicekit.display.sections import Heading, Section, Table, Text
from choicekit.results.fit import Fit

_FORMATS: dict[str, Format] = {
    "log-likelihood": "hundredths",
    "parameters": "count",
    "BIC": "hundredths",
    "entropy": "hundredths",
    "smallest class": "percent",
}


def _row(fit: Fit) -> dict[str, float | str]:
    estimation = fit.require_estimation("compare_classes")
    details = estimation.details
    return {
        "log-likelihood": fit.llf,
        "parameters": fit.df_model,
        "BIC": fit.bic,
        "entropy": float(details["entropy"]),
        "smallest class": details["sizes"].min(),
        "starts at best": f"{details['starts_at_best']:.0f} of {details['starts']:.0f}",
        "problem": (estimation.failure or "").split(":")[0].split(". ")[0],
    }


def class_comparison(fits: Mapping[int, Fit]) -> Comparison:
    table = pd.DataFrame.from_dict({classes: _row(fit) for classes, fit in fits.items()}, orient="index")
    best = min(
        (classes for classes, fit in fits.items() if fit.converged), key=lambda each: fits[each].bic, default=None
    )
    verdict = "No fit converged."
    if best is not None:
        verdict = f"Among the fits that converged, BIC is lowest with {best} {'class' if best == 1 else 'classes'}."
    sections: list[Section] = [
        Heading("How many classes?"),
        Table(table.rename_axis("classes"), _FORMATS),
        Text(verdict, "lead"),
        Text("Entropy near 1 means that people are assigned to classes with confidence."),
    ]
    return Comparison(sections, best)
