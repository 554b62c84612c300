"""Running one piece of array code on NumPy or on CuPy. Once data are on a device, their arrays say which."""

from types import ModuleType
from typing import Literal, get_args

import numpy as np
import scipy.special
from array_api_compat import array_namespace, is_cupy_array, to_device

from choicekit.aliases import Array
from choicekit.errors import ChoiceKitError, check_option, import_extra

Device = Literal["cpu", "gpu"]


def device_module(device: Device) -> ModuleType:
    return np if device == "cpu" else import_extra("cupy", "gpu", "device='gpu'")


def module_of(values: Array) -> ModuleType:
    return array_namespace(values, use_compat=False)


def normal_cdf(values: Array) -> Array:
    special = import_extra("cupyx.scipy.special", "gpu", "device='gpu'") if is_cupy_array(values) else scipy.special
    return special.ndtr(values)


def to_host(values: Array) -> Array:
    return to_device(values, "cpu")


def check_device(device: Device) -> None:
    check_option("device", device, get_args(Device))
    module = device_module(device)
    try:
        module.zeros(1)
    except (RuntimeError, OSError, ImportError) as error:
        raise ChoiceKitError(f"device='gpu' found no usable NVIDIA GPU ({error}). Use device='cpu'.") from error
