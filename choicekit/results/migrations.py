"""Bringing the content of an older model file up to the current format."""

from collections.abc import Callable

from choicekit.aliases import Json
from choicekit.data.labels import spelling_variants
from choicekit.data.names import as_list


def _from_1(content: Json) -> None:
    """What format 1 did not record is set so that the model gives the figures that it gave."""
    model = content["model"]
    design, sample = model["design"], model["sample"]
    model["kind"] = model.pop("class")
    model["predicts_among_buyers"] = design["outside"] is not None
    content["observed"] = {"support": None}

    design["variables"] = {name: design.pop(name) for name in ("levels", "states", "outside")}
    design["variables"]["codes"] = design.pop("expressions")
    design.update(zip(("generic", "chooser", "specific", "personal"), design.pop("terms"), strict=True))

    roles = sample["roles"]
    labels = [design["alternatives"], *design["variables"]["levels"].values()]
    roles["label_case"] = "keep" if any(map(spelling_variants, labels)) else "raise"
    roles["outside"] = design["variables"]["outside"]
    sample["origin"] = {"remarks": sample.pop("remarks"), "filled": sample.pop("filled")}
    sample["weightless"] = 0
    sample["default_groups"] = as_list(roles["panel"])

    # It wrote null for NaN, where null now means that there is no such value.
    content["params"] = _with_nans(content["params"])
    if "estimation" in content:
        estimation, covariance = content["estimation"], content["covariance"]
        estimation.update(_with_nans({"llf": estimation["llf"]}))
        content["measures"] = _with_nans(content["measures"])
        covariance.update({name: as_list(covariance[name]) for name in ("groups", "units")})
        content["complexity"] = {
            "parameters": len(content["theta"]) - len(estimation["fixed"]),
            "units": sample["cases"],
        }


def _with_nans(numbers: Json) -> Json:
    return {name: "nan" if value is None else value for name, value in numbers.items()}


MIGRATIONS: dict[int, Callable[[Json], None]] = {1: _from_1}
"""For each older version, the step to the next."""
