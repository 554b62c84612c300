"""From command-line options to data and to a fit."""

import inspect
from typing import Any

import choicekit
from choicekit import examples
from choicekit.cli.commands import MODELS
from choicekit.data.choice_data import ChoiceData
from choicekit.data.names import find, matches, text
from choicekit.design import formula
from choicekit.errors import ChoiceKitError
from choicekit.readers.cells import Reading
from choicekit.readers.files import read, read_table
from choicekit.results.fit import Fit

Options = dict[str, Any]
EXAMPLE = "example:"
ROLES = ("case", "alt", "choice", "panel", "weight", "available", "count")
_IMPLIED_BY = {
    "nests": "nested",
    "random": "mixed",
    "classes": "latent",
    "attributes": "context",
    "cross": "attraction",
}
_FOR_MODELS = (
    *_IMPLIED_BY,
    "base",
    "missing",
    "shared_lambda",
    "correlated",
    "shift",
    "wtp_space",
    "membership",
    "starts",
    "draws",
)
_FOR_FITS = ("cov", "groups", "fixed", "penalty", "maxiter", "device")


def pick(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def pairs(items: tuple[str, ...], flag: str) -> dict[str, str]:
    """NAME=VALUE options as a dict."""
    found: dict[str, str] = {}
    for item in items:
        name, sign, value = (part.strip() for part in item.partition("="))
        if not (name and sign and value) or name in found:
            raise ChoiceKitError(f"--{flag} takes NAME=VALUE, once for each name, and '{item}' does not fit that.")
        found[name] = value
    return found


def number(value: str, flag: str) -> float:
    try:
        return float(value)
    except ValueError:
        raise ChoiceKitError(f"--{flag} needs a number, such as 0.9, not '{value}'.") from None


def _split(labels: str) -> list[str]:
    return [label.strip() for label in labels.split(",") if label.strip()]


def _tree(items: tuple[str, ...]) -> dict[str, Any]:
    """Nests, where a member that names another nest is that nest."""
    flat = {name: _split(members) for name, members in pairs(items, "nest").items()}
    inner = {member for name, members in flat.items() for member in members if member in flat and member != name}

    def contents(name: str, above: tuple[str, ...]) -> list[Any]:
        if name in above:
            raise ChoiceKitError(f"Nest '{name}' is inside itself.")
        return [
            {each: contents(each, (*above, name))} if each in inner and each != name else each for each in flat[name]
        ]

    trees = {name: contents(name, ()) for name in flat}
    return {name: tree for name, tree in trees.items() if name not in inner}


def plain_table(options: Options, names: list[str], labels: list[str], alt: str | None = None) -> Any:
    """A file as a frame, without roles."""
    if options["file"].startswith(EXAMPLE):
        return examples.load(options["file"].removeprefix(EXAMPLE)).frame
    reading = Reading(
        names + labels, labels, options.get("decimal"), options.get("dayfirst"), alt, keep_padding=bool(names)
    )
    return read_table(options["file"], reading, **pick(options, "encoding", "sheet"))


def choice_data(options: Options) -> ChoiceData:
    roles = pick(options, *ROLES, "label_case")
    if options["file"].startswith(EXAMPLE):
        data = examples.load(options["file"].removeprefix(EXAMPLE))
        data = data.rebuilt(data.table, **roles) if roles else data
    else:
        labels: Options = {"alternatives": _split(options["alternatives"])} if "alternatives" in options else {}
        data = read(options["file"], **roles, **labels, **pick(options, "decimal", "dayfirst", "encoding", "sheet"))
    if "outside" in options:
        data = data.with_outside_option(options["outside"], options.get("market_size"))
    if "loyalty" in options:
        data = data.with_loyalty(options["loyalty"], **pick(options, "order", "dayfirst"))
    return data


def data_for(fit: Fit, options: Options) -> Any:
    """New data for a saved model, whose columns have their old roles unless the options give others."""
    model = fit.model
    roles, variables = model.sample.roles, list(model.design.variables.columns())
    if roles["alt"] is None:
        return plain_table(options, variables, [])
    ids, outside = [*roles["case"], roles["alt"]], model.design.variables.outside
    table = plain_table(options, variables, ids, roles["alt"])
    known = model.roles_in(table, ROLES[1:])
    is_long = "alt" in known | options
    if is_long or all(matches(name, table.columns) for name in roles["case"]):
        known["case"] = roles["case"]
    if "loyalty" not in options:
        known.pop("choice", None)  # Predictions do not need it, and a file of plans may leave it empty.
    if not is_long:
        known["alternatives"] = ",".join(text(label) for label in model.sample.alternatives if label != outside)
    labels = table[find((known | options)["alt"], list(table.columns))].unique() if is_long else []
    if outside is not None and not matches(outside, labels):
        known["outside"] = outside
    return choice_data(known | options)


def fitted(options: Options) -> Fit:
    implied = [model for name, model in _IMPLIED_BY.items() if name in options]
    outcome = formula.parse(options["formula"]).outcome
    is_regression = (
        outcome is not None and not pick(options, "alt", "choice", "count") and not options["file"].startswith(EXAMPLE)
    )
    name = options.get("model") or next(iter(implied), "logistic" if is_regression else "logit")
    model_class = getattr(choicekit, MODELS[name])
    given = pick(options, *_FOR_MODELS, *_FOR_FITS)
    given |= {
        key: pairs(given[key], key.removesuffix("s"))
        for key in ("random", "shift", "attributes", "fixed")
        if key in given
    }
    given |= {"nests": _tree(given["nests"])} if "nests" in given else {}
    given |= (
        {"fixed": {key: number(value, "fixed") for key, value in given["fixed"].items()}} if "fixed" in given else {}
    )
    takes, fit_takes = inspect.signature(model_class).parameters, inspect.signature(model_class.fit).parameters
    given |= pick(options, *(key for key in ("seed", "weight", "panel") if key in takes))
    flags = {
        key: "--" + {"nests": "nest", "attributes": "attribute"}.get(key, key.replace("_", "-"))
        for key in [*given, *takes]
    }
    if strays := [key for key in given if key not in takes and key not in fit_takes]:
        raise ChoiceKitError(f"{flags[strays[0]]} is not an option of the {name} model.")
    if lacking := [key for key, each in list(takes.items())[2:] if each.default is each.empty and key not in given]:
        raise ChoiceKitError(f"The {name} model needs {flags[lacking[0]]}.")
    if name == "logistic":
        data = plain_table(options, [], [label for label in (outcome, options.get("panel")) if label])
    elif not options["file"].startswith(EXAMPLE) and not pick(options, "choice", "count"):
        if outcome is None:
            raise ChoiceKitError("Name the column that says what was chosen with --choice, or units sold with --count.")
        data = choice_data(options | {"choice": outcome})
    else:
        data = choice_data(options)
    model = model_class(options["formula"], data, **{key: value for key, value in given.items() if key in takes})
    return model.fit(**pick(given, *_FOR_FITS))
