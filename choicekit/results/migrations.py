"""Bringing the content of an older model file up to the current format."""

from collections.abc import Callable
from typing import Any

from choicekit.data.labels import spelling_variants
from choicekit.data.names import as_list

Content = dict[str, Any]


def _from_1(content: Content) -> None:
    """What format 1 did not record is set so that the model gives the figures that it gave."""
    model = content["model"]
    design, sample = model["design"], model["sample"]
    labels = [design["alternatives"], *design["levels"].values()]
    sample["roles"]["label_case"] = "keep" if any(map(spelling_variants, labels)) else "raise"
    sample |= {"weightless": 0, "is_labelled": True, "market_size": None, "choice_codes": {}, "history": {}}
    sample |= {"rules_out_outside": False, "default_groups": as_list(sample["roles"]["panel"])}
    design |= {"outside_constant": False, "outside_terms": [], "compared_levels": {}}
    if covariance := content.get("covariance"):
        covariance |= {name: as_list(covariance[name]) for name in ("groups", "units")} | {"df": None}
        estimated = len(content["theta"]) - len(content["estimation"]["fixed"])
        content["complexity"] = {"parameters": estimated, "units": sample["cases"], "groups": None}
        content["profile"] = None
    model |= {"support": None, "undeclared_outside": None, "predicts_among_buyers": design["outside"] is not None}


MIGRATIONS: dict[int, Callable[[Content], None]] = {1: _from_1}
"""For each older version, the step to the next."""
