"""Running one piece of array code on NumPy or on CuPy."""

from types import ModuleType
from typing import Any

import numpy as np
import scipy.special

from choicekit.arrays import Array
from choicekit.errors import ChoiceKitError, check_option, import_extra


def array_module(device: str) -> ModuleType:
    check_option("device", device, ["cpu", "gpu"])
    return np if device == "cpu" else import_extra("cupy", "gpu", "device='gpu'")


def special_module(device: str) -> ModuleType:
    return scipy.special if device == "cpu" else import_extra("cupyx.scipy.special", "gpu", "device='gpu'")


def check_device(device: str) -> None:
    module = array_module(device)
    try:
        module.zeros(1)
    except (RuntimeError, OSError, ImportError) as error:
        raise ChoiceKitError(f"device='gpu' found no usable NVIDIA GPU ({error}). Use device='cpu'.") from error


def to_host(values: Any) -> Array:
    return values.get() if hasattr(values, "get") else values
