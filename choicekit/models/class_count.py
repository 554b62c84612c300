"""Comparing numbers of latent classes."""

from typing import Any

import pandas as pd

from choicekit.display.document import Document, Heading, Table, Text
from choicekit.errors import quietly
from choicekit.models.base import Model


def compare_classes(model: Model, fit_options: dict[str, Any]) -> Document:
    rows = {}
    options: dict[str, Any] = {"cov": "hessian"} | fit_options
    for classes in range(1, model.options["classes"] + 1):
        with quietly():  # The table says which fits failed.
            fit = model.on(model.estimation_data("compare_classes"), classes=classes).fit(**options)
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
    best = table.loc[table["problem"] == "", "BIC"].idxmin()
    verdict = f"Among the fits that converged, BIC is lowest with {best} class{'es' * int(best > 1)}."
    return Document(
        [
            Heading("How many classes?"),
            Table(table, formats),
            Text(verdict, "lead"),
            Text("Entropy near 1 means that people are assigned to classes with confidence."),
        ]
    )
