"""Opening a saved model. This sits above the models, since it must find them by name."""

from typing import cast

from choicekit import registry
from choicekit.errors import ChoiceKitError, brief
from choicekit.models.base import Model
from choicekit.paths import FileName
from choicekit.progress import with_progress
from choicekit.results import saving
from choicekit.results.fit import Fit


@with_progress
def load(path: FileName) -> Fit:
    """Open a file written by `Fit.save`. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Fit
        It has its summary and tests, predicts on new data, and serves ``Market(fit, data)``.

    Examples
    --------
    >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
    >>> fit.save("model.json")
    >>> ck.load("model.json").params.equals(fit.params)
    True
    """
    content = saving.read(path)
    try:
        kind = content["model"]["kind"]
        model_class = cast(type[Model] | None, registry.model_class(kind))
        if model_class is not None:
            return model_class.fit_class.restored(saving.restore(content, model_class.specification_class))
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise ChoiceKitError(f"'{path}' is damaged or comes from a newer choicekit: {error}.") from error
    raise ChoiceKitError(
        f"'{path}' holds a {brief(kind)}, which this program has not defined. If it is a model of your own, define its "
        "class first. Otherwise the file is damaged or comes from a newer choicekit."
    )
