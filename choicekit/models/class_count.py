"""Comparing numbers of latent classes."""

from typing import Any

import pandas as pd

from choicekit.display.document import Comparison, Heading, Table, Text
from choicekit.errors import quietly
from choicekit.models.base import Model


def compare_classes(model: Model, fit_options: dict[str, Any]) -> Comparison:
    rows = {}
    for classes in range(1, model.options["classes"] + 1):
        with quietly():  # The table says which fits failed.
            fit = model.on(model.estimation_data("compare_classes"), classes=classes).fit(**fit_options)
        estimation = fit.estimated("compare_classes")[0]
        details = estimation.details
        rows[classes] = {
            "log-likelihood": fit.llf,
            "parameters": fit.df_model,
            "BIC": fit.bic,
            "entropy": details["entropy"],
            "smallest class": min(details["sizes"]),
            "starts at best": f"{details['starts_at_best']} of {details['starts']}",
            "problem": (estimation.failure or "").split(":")[0].split(". ")[0],
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("classes")
    formats = {
        "log-likelihood": "hundredths",
        "parameters": "count",
        "BIC": "hundredths",
        "entropy": "hundredths",
        "smallest class": "percent",
    }
    converged = table.loc[table["problem"] == "", "BIC"]
    best = int(converged.idxmin()) if len(converged) else None
    verdict = "No fit converged."
    if best is not None:
        verdict = f"Among the fits that converged, BIC is lowest with {best} {'class' if best == 1 else 'classes'}."
    return Comparison(
        [
            Heading("How many classes?"),
            Table(table, formats),
            Text(verdict, "lead"),
            Text("Entropy near 1 means that people are assigned to classes with confidence."),
        ],
        best,
    )
