"""The model file: versioned JSON. docs/architecture.md describes the format."""

import hashlib
import json
import os
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from choicekit import __version__
from choicekit.data.names import text
from choicekit.errors import ChoiceKitError
from choicekit.estimation.complexity import Complexity
from choicekit.estimation.covariance import Covariance
from choicekit.paths import to_path, write_file
from choicekit.results.migrations import MIGRATIONS
from choicekit.results.records import Estimation

if TYPE_CHECKING:
    from choicekit.results.fit import Fit

FORMAT, VERSION = "choicekit model", 2


def plain(value: Any) -> Any:
    """A value in JSON's own types. What JSON lacks becomes null (NaN) or text (a date used as a label)."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {text(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else text(value)


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save(fit: "Fit", path: str | os.PathLike[str]) -> None:
    content = {"model": fit.model.to_json(), "params": fit.params.to_dict(), "theta": fit.theta}
    if fit.estimation is not None and fit.covariance is not None:
        estimation = {
            each.name: getattr(fit.estimation, each.name) for each in fields(Estimation) if each.name != "kernel"
        }
        content |= {"estimation": estimation, "covariance": fit.covariance._asdict(), "measures": fit.measures}
        content |= {"complexity": fit.complexity._asdict(), "profile": fit.profile}
    content = plain(content)
    header = {"format": FORMAT, "version": VERSION, "written_by": f"choicekit {__version__}"}
    document = header | {"sha256": _checksum(content), "content": content}
    write_file(path, json.dumps(document, ensure_ascii=False, allow_nan=False).encode())


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked content of a model file."""
    file = to_path(path)
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise ChoiceKitError(f"Cannot open '{path}': {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ChoiceKitError(f"'{path}' is damaged or is not a model file: it is not complete JSON.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ChoiceKitError(f"'{path}' is not a choicekit model file. Such a file comes from fit.save(path).")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ChoiceKitError(
            f"'{path}' has format version {version}, which is newer than this choicekit's ({VERSION}). Upgrade "
            "choicekit."
        )
    if version not in (*MIGRATIONS, VERSION) or document.get("sha256") != _checksum(document.get("content")):
        raise ChoiceKitError(
            f"'{path}' is damaged: it has changed since it was saved. Restore it, or save the fit again."
        )
    try:
        for older in range(int(version), VERSION):
            MIGRATIONS[older](document["content"])
    except (KeyError, TypeError, AttributeError) as error:
        raise ChoiceKitError(f"'{path}' is damaged: it lacks {error}.") from error
    return document["content"]


def restore_fields(content: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Fit` other than its model."""
    restored: dict[str, Any] = {"theta": np.array(content["theta"], float)}
    if "estimation" in content:
        estimation, covariance = content["estimation"], content["covariance"]
        numbers = {"bread": np.array(estimation["bread"], float), "llf": float(np.array(estimation["llf"], float))}
        restored["estimation"] = Estimation(**estimation | numbers)
        restored["covariance"] = Covariance(**covariance | {"matrix": np.array(covariance["matrix"], float)})
        restored["saved_complexity"] = Complexity(**content["complexity"])
        restored["saved_profile"] = content["profile"] and np.array(content["profile"], float)
        restored["saved_measures"] = {
            name: np.nan if value is None else value for name, value in content["measures"].items()
        }
    return restored
