"""A logit with context effects."""

from collections.abc import Mapping
from typing import Any

from choicekit.data.choice_data import ChoiceData
from choicekit.design.formula import single_expression
from choicekit.design.set_terms import ContextTerms, SetTerms
from choicekit.display.document import Section, Text
from choicekit.errors import ChoiceKitError, check_option, listing
from choicekit.models.base import Model
from choicekit.models.logit import MultinomialLogit
from choicekit.results.fit import Fit
from choicekit.results.records import View


class ContextLogit(MultinomialLogit):
    """A logit whose utility gains three terms that depend on the rest of the choice set.

    `compromise` is nearness to the middle of the set, `attraction` is dominating less being dominated, and
    `similarity` is nearness to the closest rival that is neither. The idea is Rooderkerk, van Heerde and Bijmolt's;
    the definitions, in docs/models.md, are choicekit's own.

    Parameters
    ----------
    formula, data, missing, base
        As for `MultinomialLogit`.
    attributes : dict
        The columns on which alternatives are compared, and what is better:
        ``{"price": "lower", "quality": "higher"}``.
    """

    title = "Context logit"
    assumes_iia = False

    def __init__(
        self, formula: str, data: ChoiceData, missing: str = "raise", *, attributes: Mapping[str, str], base: Any = None
    ) -> None:
        if not isinstance(attributes, Mapping) or not attributes:
            raise ChoiceKitError("attributes says what is better, such as {'price': 'lower', 'quality': 'higher'}.")
        for name, better in attributes.items():
            check_option(f"attributes['{name}']", better, ["lower", "higher"])
        Model.__init__(self, formula, data, missing, attributes=dict(attributes), base=base)

    def _set_terms(self, alternatives: int) -> SetTerms:
        attributes = self.options["attributes"].items()
        return ContextTerms(
            {single_expression(name): 1.0 if better == "higher" else -1.0 for name, better in attributes}
        )

    def log_odds(self) -> View:
        note = "exp(β): the factor by which one more unit multiplies the odds, with the context terms held as they are."
        return self.weights()._replace(note=note)

    def without_surplus(self, price: int) -> str:
        return "utility that depends on the choice set is no measure of welfare"

    def comments(self, fit: Fit) -> list[Section]:
        compared = listing(
            (f"{name} ({better} is better)" for name, better in self.options["attributes"].items()), quote=False
        )
        return [Text(f"The context terms compare {compared}, each in its standard deviations.")]
