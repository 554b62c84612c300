"""Discrete-choice models for marketing analysts.

Names are imported on first use, so that importing the package and asking the command line for help are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

_HOMES = {
    "ChoiceData": "data.choice_data",
    "read": "readers.files",
    "examples": "examples",
    "MultinomialLogit": "models.logit",
    "LogisticRegression": "models.logistic",
    "NestedLogit": "models.nested",
    "MultinomialProbit": "models.probit",
    "AttractionModel": "models.attraction",
    "ContextLogit": "models.context",
    "MixedLogit": "models.mixed",
    "LatentClassLogit": "models.latent",
    "load": "loading",
    "odds_ratios": "diagnostics.ratios",
    "wtp": "diagnostics.ratios",
    "importances": "diagnostics.importance",
    "iia_test": "diagnostics.iia",
    "compare": "diagnostics.comparison",
    "lr_test": "diagnostics.likelihood_ratio",
    "wald_test": "diagnostics.wald",
    "validate": "diagnostics.validation",
    "Market": "market.market",
    "report": "reporting.report",
    "ChoiceKitError": "errors",
    "ChoiceKitWarning": "errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from choicekit import examples as examples
    from choicekit.data.choice_data import ChoiceData as ChoiceData
    from choicekit.diagnostics.comparison import compare as compare
    from choicekit.diagnostics.iia import iia_test as iia_test
    from choicekit.diagnostics.importance import importances as importances
    from choicekit.diagnostics.likelihood_ratio import lr_test as lr_test
    from choicekit.diagnostics.ratios import odds_ratios as odds_ratios
    from choicekit.diagnostics.ratios import wtp as wtp
    from choicekit.diagnostics.validation import validate as validate
    from choicekit.diagnostics.wald import wald_test as wald_test
    from choicekit.errors import ChoiceKitError as ChoiceKitError
    from choicekit.errors import ChoiceKitWarning as ChoiceKitWarning
    from choicekit.loading import load as load
    from choicekit.market.market import Market as Market
    from choicekit.models.attraction import AttractionModel as AttractionModel
    from choicekit.models.context import ContextLogit as ContextLogit
    from choicekit.models.latent import LatentClassLogit as LatentClassLogit
    from choicekit.models.logistic import LogisticRegression as LogisticRegression
    from choicekit.models.logit import MultinomialLogit as MultinomialLogit
    from choicekit.models.mixed import MixedLogit as MixedLogit
    from choicekit.models.nested import NestedLogit as NestedLogit
    from choicekit.models.probit import MultinomialProbit as MultinomialProbit
    from choicekit.readers.files import read as read
    from choicekit.reporting.report import report as report


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'choicekit' has no attribute '{name}'")
    module = import_module(f"choicekit.{_HOMES[name]}")
    return globals().setdefault(name, module if name == _HOMES[name] else getattr(module, name))


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
