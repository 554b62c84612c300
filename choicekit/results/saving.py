"""The model file: versioned JSON. docs/architecture.md describes the format."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, make_dataclass, replace
from typing import cast

import numpy as np

from choicekit import __version__
from choicekit.aliases import Array, Json, Label
from choicekit.data.names import text
from choicekit.errors import ChoiceKitError
from choicekit.estimation.complexity import Complexity
from choicekit.estimation.covariance import Covariance
from choicekit.paths import FileName, to_path, write_file
from choicekit.results.estimation import Estimation
from choicekit.results.migrations import MIGRATIONS
from choicekit.results.sample import Observed
from choicekit.results.specification import Specification

FORMAT, VERSION = "choicekit model", 2
_UNSAVED = {"kernel", "set_terms", "launches", "placements", "aliases"}
"""Fields that are made again from the rest, or that only a scenario fills."""


@dataclass(frozen=True)
class Individuals:
    """What a hierarchical logit has learnt about each person. A file holds it only if the user asks."""

    labels: list[Label]
    personal: Array
    """(person, variable)"""
    tastes: Array
    """(person, weight, draw), before any ordering"""
    means: Array
    """(person, weight), after it"""


@dataclass(frozen=True)
class Content:
    """Everything that a file holds. The fields from `estimation` on are None for weights that were given."""

    model: Specification
    params: dict[str, float]
    theta: Array
    observed: Observed
    estimation: Estimation | None = None
    covariance: Covariance | None = None
    measures: dict[str, float] | None = None
    complexity: Complexity | None = None
    profile: Array | None = None
    individuals: Individuals | None = None


def plain(value: object, non_finite: Callable[[float], str | None] = str) -> Json:
    """A value in JSON's own types. A date that is used as a label becomes text."""
    if isinstance(value, Individuals):  # As text, these millions of numbers would take many seconds.
        packed = base64.b64encode(value.tastes.astype("<f4").tobytes()).decode()
        value = vars(value) | {"tastes": {"shape": value.tastes.shape, "float32": packed}}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if np.isfinite(value) else non_finite(value)
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value) if each.name not in _UNSAVED}
    if isinstance(value, Mapping):
        return {text(key): plain(each, non_finite) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, non_finite) for each in value]
    return value if value is None or isinstance(value, str | int) else text(value)


def _checksum(content: Json) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write(content: Content, path: FileName) -> None:
    written = plain(content)
    header = {"format": FORMAT, "version": VERSION, "written_by": f"choicekit {__version__}"}
    document = header | {"sha256": _checksum(written), "content": written}
    write_file(path, json.dumps(document, ensure_ascii=False, allow_nan=False).encode())


def read(path: FileName) -> Json:
    """The content of a model file, checked and brought up to the current format."""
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
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ChoiceKitError(f"'{path}' is damaged: it lacks {error}.") from error
    return document["content"]


def restore(written: Json, specification_class: type[Specification]) -> Content:
    """Every value is checked against its field's annotation."""
    import msgspec

    def to_array(kind: type, value: Json) -> Array:
        if isinstance(value, dict):
            return np.frombuffer(base64.b64decode(value["float32"]), "<f4").reshape(value["shape"])
        return np.array(value, float)

    # Which specification it is, and so which options it has, was known only once the file was open.
    typed = make_dataclass("Content", [("model", specification_class)], bases=(Content,), frozen=True)
    content = cast(Content, msgspec.convert(written, typed, strict=False, dec_hook=to_array))
    model = content.model
    design = replace(model.design, set_terms=model.options.set_terms(len(model.sample.alternatives)))
    content = replace(content, model=replace(model, design=design))
    if content.model.parameters.names != list(content.params) or len(content.theta) != len(content.params):
        raise ChoiceKitError("its parameters are not those of its formula")
    return content
