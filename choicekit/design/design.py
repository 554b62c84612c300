"""A formula frozen on its estimation data, with the names and order of its weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from choicekit.arrays import Array
from choicekit.data.cases import Cases
from choicekit.data.names import find, matches, positions, text
from choicekit.design.expression import Expression
from choicekit.design.formula import Part
from choicekit.design.set_terms import SetTerms
from choicekit.design.terms import MAX_PARAMETERS, Term, independent_terms
from choicekit.design.variables import Variables
from choicekit.errors import ChoiceKitError, listing


@dataclass(frozen=True)
class Design:
    """The linear part of utility.

    Its weights are ordered generic, chooser (each for every alternative but the base, constants first), then
    per-alternative. Blocks hold chooser and per-alternative variables less their `centres`, so that a large
    offset costs no precision; `reported` moves the difference back into the constants.
    """

    variables: Variables
    generic: list[Term]
    chooser: list[Term]
    specific: list[Term]
    personal: list[Term]
    """Not part of utility: the variables that shift a person's tastes or class."""
    constants: bool
    alternatives: list[Any]
    """The base comes first."""
    set_terms: SetTerms | None = None
    outside_constant: bool = False
    """Whether the outside option has a constant though the products have none. It is the last generic weight."""
    outside_terms: tuple[str, ...] = ()
    """The expressions that name the outside option, whose terms alone add to its utility."""
    centres: Array | None = None
    """One for each weight."""
    personal_centres: Array | None = None
    copies: dict[Any, int] = field(default_factory=dict)
    """Alternatives added by a scenario, each with the code of the one whose weights it shares."""

    @classmethod
    def freeze(
        cls, parts: list[Part], variables: Variables, data: Cases, alternatives: list[Any], set_terms: SetTerms | None
    ) -> Self:
        generic, chooser, specific, personal = parts
        categories = set(variables.levels)
        design = cls(
            variables,
            # Only differences between alternatives matter, so these two parts act as if they had an intercept.
            independent_terms(generic.terms, categories, True, _crossed_chooser_variables(generic, variables, data)),
            independent_terms(chooser.terms, categories, chooser.intercept),
            independent_terms(specific.terms, categories, intercept=True),
            independent_terms(personal.terms, categories, intercept=True),
            chooser.intercept,
            alternatives,
            set_terms,
            outside_constant=not chooser.intercept and variables.outside in alternatives,
            outside_terms=tuple(
                code
                for code, expression in variables.expressions.items()
                for name, value in expression.equated
                if variables.outside is not None and matches(name, [data.alt]) and matches(value, [variables.outside])
            ),
        )
        sizes = [sum(term.size(variables) for term in terms) for terms in design.term_lists]
        cross = len(set_terms.names(list(map(text, alternatives)))[1]) if set_terms else 0
        total = (
            sizes[0] + (sizes[1] + design.constants + cross) * (len(alternatives) - 1) + sizes[2] * len(alternatives)
        )
        if total > MAX_PARAMETERS:
            raise ChoiceKitError(
                f"This formula needs {total:,} parameters for {len(alternatives):,} alternatives, and a covariance "
                f"matrix of {8 * total**2 / 2**30:,.1f} GiB; the limit is {MAX_PARAMETERS:,}. Leave out the constants "
                "with '| 0' and describe the alternatives by their attributes, or group the levels of a category."
            )
        return design

    @property
    def term_lists(self) -> tuple[list[Term], list[Term], list[Term]]:
        return self.generic, self.chooser, self.specific

    @cached_property
    def column_names(self) -> tuple[list[str], list[str], list[str]]:
        """The variables in each of a block's three arrays."""
        generic, chooser, specific = (
            [name for term in terms for name in term.names(self.variables)] for terms in self.term_lists
        )
        added = self.set_terms.names(list(map(text, self.alternatives))) if self.set_terms else ([], [])
        outside = [f"asc:{text(self.variables.outside)}"] if self.outside_constant else []
        return generic + added[0] + outside, ["asc"] * self.constants + chooser + added[1], specific

    @cached_property
    def personal_names(self) -> list[str]:
        return [name for term in self.personal for name in term.names(self.variables)]

    @cached_property
    def weights(self) -> list[tuple[str, int | None]]:
        """The variable of each weight, and the code of the alternative that it belongs to, if any."""
        generic, chooser, specific = self.column_names
        codes = range(len(self.alternatives))
        return [
            *((name, None) for name in generic),
            *((name, code) for name in chooser for code in codes[1:]),
            *((name, code) for name in specific for code in codes),
        ]

    @cached_property
    def names(self) -> list[str]:
        return [name if code is None else f"{name}:{text(self.alternatives[code])}" for name, code in self.weights]

    @cached_property
    def weight_terms(self) -> list[str]:
        """Each weight's term, without its level or alternative: "asc" for a constant, and "size" for size[T.big]."""
        terms = {
            name: ":".join(self.variables.expressions[code].label for code in term.factors)
            for part in self.term_lists
            for term in part
            for name in term.names(self.variables)
        }
        if self.outside_constant:
            terms[self.column_names[0][-1]] = "asc"
        return [terms.get(name, name) for name, _ in self.weights]

    @property
    def shape(self) -> tuple[int, int, int]:
        generic, chooser, specific = map(len, self.column_names)
        return generic, chooser, specific

    @property
    def constant_positions(self) -> slice:
        return slice(self.shape[0], self.shape[0] + self.constants * (len(self.alternatives) - 1))

    @cached_property
    def labels(self) -> list[Any]:
        """The alternative for each code."""
        return [*self.alternatives, *self.copies]

    @property
    def owners(self) -> Array:
        """For each code, the alternative whose weights it uses."""
        return np.array([*range(len(self.alternatives)), *self.copies.values()])

    @cached_property
    def _code_by_text(self) -> dict[str, int]:
        return {text(label): code for code, label in enumerate(self.labels)}

    def code_of(self, alternative: Any) -> int:
        """The code of an alternative that a user named."""
        code = self._code_by_text.get(text(alternative))
        return self._code_by_text[text(find(alternative, self.labels, "alternative"))] if code is None else code

    def with_copy(self, label: Any, like: Any) -> Self:
        """With one more alternative, which has the weights of another and is that one to the formula."""
        code = positions([like], self.labels, loose=True)[0]
        # An alternative that the model has not seen has no weights of its own, so any owner will do for its copy.
        owner = int(self.owners[code]) if code >= 0 else 0
        aliases = self.variables.aliases
        aliases = aliases | {text(label): aliases.get(text(like), text(like))}
        return replace(self, copies=self.copies | {label: owner}, variables=replace(self.variables, aliases=aliases))

    def split(self, values: Array) -> tuple[Array, Array]:
        """A value for each weight, as (chooser variable, alternative but the base) and (variable, alternative)."""
        (generic, chooser, specific), size = self.shape, len(self.alternatives)
        end = generic + chooser * (size - 1)
        return values[generic:end].reshape(chooser, size - 1), values[end:].reshape(specific, size)

    def reported(self, weights: Array, direction: int = 1) -> Array:
        """Weights on centred variables as weights on the raw ones; the reverse with a direction of -1."""
        if self.centres is None:
            return weights
        chooser, specific = (shift.sum(axis=0) for shift in self.split(weights[: len(self.centres)] * self.centres))
        weights = weights.copy()
        weights[self.constant_positions] -= direction * (chooser + specific[1:] - specific[0])
        return weights

    def codes(self, data: Cases, named: bool = False) -> Array:
        """The code of each of the data's alternatives. An unknown one, where allowed, gets the code after the last."""
        codes = np.array(data.match_labels(data.alternatives, self.labels))
        if (named or any(self.shape[1:])) and (codes < 0).any():
            raise ChoiceKitError(
                f"The model has not seen the alternative {listing(np.array(data.alternatives, object)[codes < 0])}, "
                f"and has parameters of its own for each of {listing(self.labels)}. Use one of those names, or "
                "launch a new product with Market(fit).add(name, like=...)."
            )
        return np.where(codes < 0, len(self.labels), codes)

    def reading(self, column: Any, terms: list[Term]) -> list[Term]:
        """The terms that depend on a column."""
        expressions = self.variables.expressions
        return [term for term in terms if any(matches(column, expressions[code].columns) for code in term.factors)]

    def main_effects(self, column: Any, terms: list[Term]) -> list[Term]:
        """The terms that depend on a column and on no other."""
        expressions = self.variables.expressions
        read = self.reading(column, terms)
        return [
            term for term in read if len({name for code in term.factors for name in expressions[code].columns}) == 1
        ]

    def weight_column(self, weight: int) -> str:
        """The column behind a generic weight whose term reads only one."""
        name = self.column_names[0][weight]
        term = next(term for term in self.generic if name in term.names(self.variables))
        return self.variables.expressions[term.factors[0]].columns[0]

    def describes_chooser(self, column: Any) -> bool:
        """Whether the formula takes a column as one value for the whole case."""
        return bool(self.reading(column, self.chooser + self.personal))

    @property
    def attributes(self) -> dict[str, bool]:
        """The columns that the formula reads for each alternative, and whether each is read as numbers."""
        columns = self.variables.columns()
        return {name: is_numeric for name, is_numeric in columns.items() if not self.describes_chooser(name)}

    @property
    def set_columns(self) -> list[str]:
        """The columns that context terms or cross effects read."""
        codes = self.set_terms.expressions if self.set_terms else []
        return [name for code in codes for name in self.variables.expressions[code].columns]

    def to_json(self) -> dict[str, Any]:
        def terms(part: list[Term]) -> list[dict[str, Any]]:
            return [{"factors": term.factors, "full": term.full} for term in part]

        return {
            "expressions": list(self.variables.expressions),
            "levels": self.variables.levels,
            "states": self.variables.states,
            "outside": self.variables.outside,
            "compared_levels": self.variables.compared_levels,
            "outside_constant": self.outside_constant,
            "outside_terms": self.outside_terms,
            "terms": [terms(part) for part in (*self.term_lists, self.personal)],
            "constants": self.constants,
            "alternatives": self.alternatives,
            "centres": None if self.centres is None else self.centres.tolist(),
            "personal_centres": None if self.personal_centres is None else self.personal_centres.tolist(),
        }

    @classmethod
    def from_json(cls, state: dict[str, Any], set_terms: SetTerms | None) -> Self:
        expressions = {code: Expression(code) for code in state["expressions"]}
        variables = Variables(expressions, state["levels"], state["states"], state["outside"], state["compared_levels"])
        generic, chooser, specific, personal = (
            [Term(tuple(term["factors"]), tuple(term["full"])) for term in part] for part in state["terms"]
        )
        design = cls(
            variables, generic, chooser, specific, personal, state["constants"], state["alternatives"], set_terms
        )
        centres: dict[str, Any] = {
            name: state[name] and np.array(state[name]) for name in ("centres", "personal_centres")
        }
        outside_terms = tuple(state["outside_terms"])
        return replace(design, outside_constant=state["outside_constant"], outside_terms=outside_terms, **centres)


def _crossed_chooser_variables(generic: Part, variables: Variables, data: Cases) -> set[str]:
    """The factors of interactions that never vary within a case. Beside an outside option, even those tell."""
    if variables.outside is not None or not data.has_choices:
        return set()

    def varies(name: str) -> bool:
        return any(data.parts.collect(lambda part: part.varies_within_cases(name)))

    crossed = {code for factors in generic.terms if len(factors) > 1 for code in factors}
    return {code for code in crossed if not any(map(varies, variables.expressions[code].columns))}
