"""What every result shows: headings, tables and sentences, independent of where they are printed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from choicekit.data.names import text
from choicekit.display.numbers import cell


@dataclass(frozen=True)
class Heading:
    words: str


@dataclass(frozen=True)
class Text:
    words: str
    style: str = "note"
    """One of "note" for small print, "lead" for a finding and "alert" for what must not be missed."""


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    formats: Mapping[str, str] | str = field(default_factory=dict)
    """A kind from `numbers.FORMATS` for all cells, or by column or row label."""
    header: bool = True
    shown: pd.DataFrame | None = None
    """Cells already written as text, where they differ in shape from the frame."""

    def kind(self, row: object, column: object) -> str:
        if isinstance(self.formats, str):
            return self.formats
        return self.formats.get(str(column)) or self.formats.get(str(row), "number")

    def rows(self) -> list[list[str]]:
        """The header row, then the body, each starting with the row's label."""
        frame = self.frame if self.shown is None else self.shown
        body = [
            [
                row_label(row),
                *(cell(value, self.kind(row, column)) for column, value in zip(frame, values, strict=True)),
            ]
            for row, values in zip(frame.index, frame.to_numpy(object), strict=True)
        ]
        corner = ", ".join(text(name) for name in frame.index.names if name is not None)
        return [[corner, *map(row_label, frame.columns)], *body]

    def textual(self) -> list[bool]:
        """Which columns hold words, and so align left."""
        if self.shown is not None:
            return [True] + [False] * len(self.shown.columns)
        return [True, *(isinstance(kind, pd.StringDtype) for kind in self.frame.dtypes)]


Section = Heading | Text | Table


def row_label(label: object) -> str:
    return ", ".join(map(text, label)) if isinstance(label, tuple) else text(label)


class Displayable(ABC):
    """Prints in a terminal, shows in a notebook, and converts to a frame, Markdown and LaTeX."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The headings, tables and sentences that are shown."""

    def to_frame(self) -> pd.DataFrame:
        """The main table, with its numbers unrounded."""
        return next(each.frame for each in self.sections() if isinstance(each, Table) and each.header).copy()

    def to_markdown(self) -> str:
        """Everything that is shown, as Markdown."""
        from choicekit.display.render import to_markdown

        return to_markdown(self.sections())

    def to_latex(self) -> str:
        """Everything that is shown, as LaTeX that needs no package."""
        from choicekit.display.render import to_latex

        return to_latex(self.sections())

    def _repr_html_(self) -> str:
        from choicekit.display.render import to_html

        return to_html(self.sections())

    def __repr__(self) -> str:
        from choicekit.display.render import to_text

        return to_text(self.sections())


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
