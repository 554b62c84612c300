"""Results that can be shown."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from choicekit.display import render
from choicekit.display.sections import Section, Table
from choicekit.progress import with_progress


class Displayable(ABC):
    """Prints in a terminal, shows in a notebook, and converts to a frame, Markdown and LaTeX."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The headings, tables and sentences that are shown."""

    def to_frame(self) -> pd.DataFrame:
        """The main table, with its numbers unrounded.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> list(ck.odds_ratios(fit).to_frame())
        ['estimate', '95% lower', '95% upper']
        """
        return next(each.frame for each in self.sections() if isinstance(each, Table) and each.header).copy()

    def to_markdown(self) -> str:
        """Everything that is shown, as Markdown.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> ck.odds_ratios(fit).to_markdown().splitlines()[0]
        '**Odds ratios**'
        """
        return render.to_markdown(self.sections())

    def to_latex(self) -> str:
        """Everything that is shown, as LaTeX that needs no package.

        Examples
        --------
        >>> fit = ck.MultinomialLogit("price + display", ck.examples.load("coffee")).fit()
        >>> "tabular" in ck.odds_ratios(fit).to_latex()
        True
        """
        return render.to_latex(self.sections())

    @with_progress
    def _repr_html_(self) -> str:
        return render.to_html(self.sections())

    @with_progress
    def __repr__(self) -> str:
        return render.to_text(self.sections())


@dataclass(frozen=True, repr=False)
class Document(Displayable):
    """A result that is only there to be read."""

    contents: list[Section]

    def sections(self) -> list[Section]:
        return list(self.contents)


@dataclass(frozen=True, repr=False)
class Comparison(Document):
    """Fits side by side.

    Attributes
    ----------
    best : label or None
        The fit with the lowest BIC; None where the likelihoods cannot be compared.
    """

    best: Hashable | None
