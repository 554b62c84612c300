"""Reading a formula into its parts and terms. This is the only user of formulaic."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from choicekit.data.names import find, matches
from choicekit.errors import ChoiceKitError

if TYPE_CHECKING:  # formulaic takes a while to import, and a loaded model does not need it.
    from formulaic.parser.types import ASTNode, Factor, Term, Token

MAX_TERMS = 3000
FUNCTION_NAMES = ("log", "log1p", "exp", "sqrt", "abs", "center", "scale", "poly", "bs", "C", "I")
_QUOTED = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|\^""")
_PLACEHOLDER = re.compile(r"__quoted_(\d+)__")
_NAME = r"[A-Za-z]\w*"
_SUM_OF_COLUMNS = re.compile(
    rf"(?!.*__)((?P<outcome>{_NAME}) *~ *)?(?P<columns>{_NAME}( *\+ *{_NAME}){{,99}})(?P<zero> *\| *0)?", re.ASCII
)

Factors = tuple[str, ...]
"""The expressions that a term multiplies. A bare column is always in backticks."""


@dataclass(frozen=True)
class Part:
    terms: list[Factors]
    intercept: bool = True


class FormulaParts(NamedTuple):
    generic: Part
    chooser: Part
    specific: Part
    personal: Part
    """Not written in the formula: what shifts a person's tastes or class."""
    scale: Part = Part([])
    """Nor is this: what the scale of utility depends on."""

    @property
    def codes(self) -> list[str]:
        return [code for part in self for term in part.terms for code in term]


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: str | None
    parts: list[Part]


def hide_quoted(code: str, keep_strings: bool = False) -> tuple[str, list[str]]:
    """Swap quoted text for plain names, so that no parser trips on what users call their columns."""
    hidden: dict[str, int] = {}
    numbers = count()

    def hide(match: re.Match[str]) -> str:
        if match[0] == "^":
            return "**"  # A power, as in R; Python would read it as exclusive or.
        if keep_strings and match[0][0] != "`":
            return match[0]
        if match[0] not in hidden:
            hidden[match[0]] = next(numbers)
        return f"__quoted_{hidden[match[0]]}__"

    if _PLACEHOLDER.search(code):
        raise ChoiceKitError("Names such as __quoted_0__ are reserved in formulas. Rename the column.")
    return _QUOTED.sub(hide, code), list(hidden)


def show_quoted(code: str, hidden: list[str]) -> str:
    return _PLACEHOLDER.sub(lambda match: hidden[int(match[1])], code)


def label(expression: str) -> str:
    """An expression as parameter names show it."""
    return expression[1:-1] if re.fullmatch(r"`[^`]*`", expression) else expression


def with_dot_expanded(text: str, attributes: Sequence[str]) -> str:
    """A dot stands for all the attributes of survey data."""
    if not attributes or not isinstance(text, str):
        return text
    names = " + ".join(name if name.isidentifier() else f"`{name}`" for name in attributes)
    dot = rf"{_QUOTED.pattern}|(?<![\w.)`])\.(?![\w.])"
    is_alone = re.fullmatch(r"\s*\.\s*(\|.*)?", text)
    return re.sub(dot, lambda found: found[0] if found[0] != "." else names if is_alone else f"({names})", text)


def parse(text: object) -> Formula:
    if not isinstance(text, str):
        raise ChoiceKitError(
            f"The formula comes first and is text, such as 'price + display', not {type(text).__name__}."
        )
    return _sum_of_columns(text) or _parse(text)


def _sum_of_columns(text: str) -> Formula | None:
    """The commonest formula has nothing to expand, and importing formulaic takes far longer than a small fit."""
    if not (found := _SUM_OF_COLUMNS.fullmatch(text)):
        return None
    names = dict.fromkeys(name.strip() for name in found["columns"].split("+"))
    no_constants = [Part([], intercept=False)] if found["zero"] else []
    return Formula(text, found["outcome"], [Part([(f"`{name}`",) for name in names]), *no_constants])


@lru_cache(maxsize=64)
def _parse(text: str) -> Formula:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    code, hidden = hide_quoted(text)
    try:
        parser = DefaultFormulaParser()
        if _most_terms(parser.get_ast(code)) > 10 * MAX_TERMS:
            raise ChoiceKitError(
                f"The formula expands to more than the limit of {MAX_TERMS:,} terms. Use fewer interactions."
            )
        sides = parser.get_terms(code)
    except ChoiceKitError:
        raise
    except (FormulaicError, SyntaxError, ValueError, TypeError, AttributeError, RecursionError) as error:
        reason = show_quoted(str(error).splitlines()[0], hidden)
        reason = (
            "'.' stands only for the attributes that read_survey found; list the columns."
            if "`.` operator" in reason
            else reason
        )
        raise ChoiceKitError(
            f"Cannot read the formula '{text}': {reason} A formula looks like 'price + display | income | time'. "
            "Put backticks around a name with spaces or signs, and write 1 for an empty second part."
        ) from error
    left, right = (sides.lhs, sides.rhs) if "lhs" in sides else (None, sides.root)
    parts = [_part(terms, hidden) for terms in (right if isinstance(right, tuple) else [right])]
    return Formula(text, None if left is None else _outcome(left, hidden), parts)


def _most_terms(tree: "ASTNode | Token | None") -> float:
    """A bound on the terms that a parsed formula expands to, so that a huge one is refused before it is expanded."""
    total, pending = 0.0, [tree]
    while pending:
        node = pending.pop()
        operator, operands = getattr(node, "operator", None), list(getattr(node, "args", []))
        if operator is None:
            total += 1
        elif operator.symbol in ("*", ":"):
            left, right = map(_most_terms, operands)
            total += left * right + (left + right if operator.symbol == "*" else 0)
        elif operator.symbol == "**":
            total += min(_most_terms(operands[0]), 1e6) ** min(float(getattr(operands[1], "token", 1)), 40)
        else:
            pending.extend(operands)
    return total


def _expression(factor: "Factor", hidden: list[str]) -> str:
    code = show_quoted(factor.expr, hidden)
    if factor.eval_method.value == "literal":
        raise ChoiceKitError(
            f"The formula multiplies a term by {code}. Write arithmetic inside I(), as in I({code} * x)."
        )
    return f"`{code}`" if factor.eval_method.value == "lookup" and code[0] != "`" else code


def _part(terms: Collection["Term"], hidden: list[str]) -> Part:
    variables = [term for term in terms if [factor.expr for factor in term.factors] != ["1"]]
    factors = [tuple(_expression(factor, hidden) for factor in term.factors) for term in variables]
    return Part(sorted(factors, key=len), intercept=len(variables) < len(terms))


def _outcome(side: Collection["Term"], hidden: list[str]) -> str:
    terms = [] if isinstance(side, tuple) else _part(side, hidden).terms
    if len(terms) != 1 or len(terms[0]) != 1 or label(terms[0][0]) == terms[0][0]:
        raise ChoiceKitError("The left side of a formula is the name of one column: the one that says what was chosen.")
    return label(terms[0][0])


def single_expression(name: str) -> str:
    """A column's name, whatever it contains, or a call such as ``log(price)``, as an expression."""
    if re.match(r"(np\.)?(log|log1p|exp|sqrt|abs|center|scale|I)\(|`", str(name)):
        return parse(name).parts[0].terms[0][0]
    return f"`{name}`"


def _calls(text: str) -> Iterator[tuple[int, int]]:
    """Where each outermost call, such as ``log(price)``, starts and ends."""
    depth = start = 0
    for token in re.finditer(rf"{_QUOTED.pattern}|[\w.]*\(|\)", text):
        if token[0].endswith("("):
            if depth or token[0] != "(":
                start = start if depth else token.start()
                depth += 1
        elif token[0] == ")" and depth:
            depth -= 1
            if not depth:
                yield start, token.end()


def respell(text: str) -> str:
    """A text with each call in it spelt as parameter names have it: ``I(price/10)`` as ``I(price / 10)``."""
    for start, end in reversed(list(_calls(text))):
        if not re.match(rf"(np\.)?({'|'.join(FUNCTION_NAMES)})\(", text[start:end]):
            continue  # It is part of a label.
        with suppress(ChoiceKitError):
            text = text[:start] + label(parse(text[start:end]).parts[0].terms[0][0]) + text[end:]
    return text


def find_parameter(name: str, names: list[str]) -> str:
    """The parameter that a user means, who may spell its term as their formula did."""
    if not isinstance(name, str) or matches(name, names):
        return find(name, names, "parameter")

    def factors(each: str) -> list[str]:
        return sorted(factor.strip() for factor in each.replace("`", "").split(":"))

    alike = [each for each in names if factors(each) == factors(respell(name))]
    return alike[0] if len(alike) == 1 else find(respell(name), names, "parameter")


def personal_terms(text: str | Sequence[str]) -> list[Factors]:
    """The terms of a one-part formula, or of a list of column names."""
    formula = parse(" + ".join(map(single_expression, text)) if isinstance(text, list | tuple) else text)
    if formula.outcome is not None or len(formula.parts) > 1:
        raise ChoiceKitError(f"'{text}' should only list chooser variables, such as 'income + age'.")
    return formula.parts[0].terms
