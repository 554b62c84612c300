"""Opening a saved model. This sits above the models, since it must find them by name."""

from os import PathLike

import choicekit
from choicekit.errors import ChoiceKitError
from choicekit.models.base import Model
from choicekit.results import saving
from choicekit.results.fit import Fit


def load(path: str | PathLike[str]) -> Fit:
    """Open a file written by `Fit.save`. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Fit
        It has its summary and tests, predicts on new data, and serves ``Market(fit, data)``.
    """
    content = saving.read(path)
    try:
        name = content["model"]["class"]
        kind = getattr(choicekit, name) if name in choicekit.__all__ else None
        if not (isinstance(kind, type) and issubclass(kind, Model)):
            raise ChoiceKitError(f"it holds a model of the unknown kind '{name}'")
        model = kind.from_json(content["model"])
        fit = kind.results(model, **saving.restore_fields(content))
        if list(fit.params.index) != list(content["params"]):
            raise ChoiceKitError("its parameters are not those of its formula")
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise ChoiceKitError(f"'{path}' is damaged or comes from a newer choicekit: {error}") from error
    return fit
