"""Sections as terminal text, HTML, Markdown and LaTeX. In each, whatever users wrote stays text."""

import html
import re
import textwrap

from choicekit.display.sections import Heading, Section, Table, Text

_NUMBER = re.compile(r"[(<+-]*[\d,]+(\.\d+)?(e[+-]\d+)?[%)]?")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    "λ": r"$\lambda$", "β": r"$\beta$", "χ": r"$\chi$", "²": "$^2$", "∞": r"$\infty$", "−": "$-$", "–": "--",
    "×": r"$\times$",
}  # fmt: skip

# Colours are inherited or translucent, so that light and dark themes both work.
STYLE = """
.choicekit{font-variant-numeric:tabular-nums;line-height:1.4}
.choicekit .ck-heading{font-weight:600;font-size:1.08em;margin:.9em 0 .3em}
.choicekit .ck-scroll{overflow-x:auto;margin:.3em 0 .6em}
.choicekit .ck-scroll table{border-collapse:collapse;border:0;margin:0;color:inherit;font-size:.95em;table-layout:auto}
.choicekit .ck-scroll table tbody tr:nth-child(n){background:none}
.choicekit .ck-scroll table tbody tr:hover{background:rgba(128,128,128,.12)}
.choicekit .ck-scroll th,.choicekit .ck-scroll td{padding:.18em .7em;text-align:right;white-space:pre;max-width:none}
.choicekit .ck-scroll .ck-left{text-align:left;white-space:normal;word-break:keep-all}
.choicekit .ck-scroll tbody th{font-weight:400;min-width:7em}
.choicekit .ck-scroll thead th{border-bottom:1px solid rgba(128,128,128,.7);font-weight:600;white-space:normal}
.choicekit p{margin:.3em 0;max-width:52em;text-align:left}
.choicekit .ck-note{font-size:.9em;opacity:.8}
.choicekit .ck-alert{border-left:4px solid #d9822b;background:rgba(217,130,43,.13);padding:.4em .7em}
"""


def printable(words: str) -> str:
    """Line breaks and terminal control codes in a label are spelt out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], words)


def _width(words: str) -> int:
    """In a terminal, where a Korean syllable takes two places."""
    from wcwidth import wcswidth

    return wcswidth(words)


def _tails(rows: list[list[str]], table: Table) -> list[list[int]]:
    """For each cell, how many places to leave after it so that decimal points line up."""
    lengths = [
        [len(re.sub(r"^[(<+-]*[\d,]+", "", each)) if _NUMBER.fullmatch(each) else None for each in row] for row in rows
    ]
    lengths[0] = [None] * len(rows[0])
    most = [max((length or 0 for length in column), default=0) for column in zip(*lengths, strict=True)]
    textual = table.textual()
    return [[0 if n is None or textual[at] else most[at] - n for at, n in enumerate(row)] for row in lengths]


def _text_table(table: Table) -> str:
    rows = [[printable(each) for each in row] for row in table.rows()]
    rows = [
        [each + " " * n for each, n in zip(*pair, strict=True)] for pair in zip(rows, _tails(rows, table), strict=True)
    ]
    rows = rows if table.header else rows[1:]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(each)) for each, width in zip(row, widths, strict=True)]
        cells = [each + gap if left else gap + each for each, gap, left in zip(row, gaps, table.textual(), strict=True)]
        lines.append("  ".join(cells).rstrip())
    if table.header:
        lines.insert(1, "-" * (sum(widths) + 2 * len(widths) - 2))
    return "\n".join(lines)


def to_text(sections: list[Section]) -> str:
    pieces, previous = [], None
    for section in sections:
        if isinstance(section, Table):
            words = _text_table(section)
        elif isinstance(section, Heading):
            words = f"{printable(section.words)}\n{'=' * _width(printable(section.words))}"
        else:
            mark = "! " if section.style == "alert" else ""
            words = textwrap.fill(mark + printable(section.words), 100)
        if previous is not None:
            is_small_print = all(isinstance(each, Text) and each.style == "note" for each in (section, previous))
            pieces.append("\n" if is_small_print or isinstance(previous, Heading) else "\n\n")
        pieces.append(words)
        previous = section
    return "".join(pieces)


def _html_table(table: Table) -> str:
    rows, lines = table.rows(), []
    for number, (row, tails) in enumerate(zip(rows, _tails(rows, table), strict=True)):
        cells = []
        for place, (each, tail, left) in enumerate(zip(row, tails, table.textual(), strict=True)):
            tag = "td" if number and place else "th"
            style = ' class="ck-left"' if left else ""
            # Spaces as wide as a digit or a point, which work even where a page strips the style sheet.
            padding = "&#8199;" * tail if "." in each or not tail else "&#8200;" + "&#8199;" * (tail - 1)
            cells.append(f"<{tag}{style}>{html.escape(each)}{padding}</{tag}>")
        lines.append(f"<tr>{''.join(cells)}</tr>")
    head = f"<thead>{lines[0]}</thead>" if table.header else ""
    return f'<div class="ck-scroll"><table>{head}<tbody>{"".join(lines[1:])}</tbody></table></div>'


def to_html(sections: list[Section], style: bool = True) -> str:
    pieces = [f"<style>{STYLE}</style>"] if style else []
    for section in sections:
        if isinstance(section, Table):
            pieces.append(_html_table(section))
        elif isinstance(section, Heading):
            pieces.append(f'<div class="ck-heading">{html.escape(section.words)}</div>')
        else:
            pieces.append(f'<p class="ck-{section.style}">{html.escape(section.words)}</p>')
    # The two extra classes keep MathJax from reading "$5 or $6" as a formula.
    return f'<div class="choicekit tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def _markdown(words: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", html.escape(printable(words), quote=False))


def to_markdown(sections: list[Section]) -> str:
    pieces = []
    for section in sections:
        if isinstance(section, Table):
            head, *body = ([_markdown(each) for each in row] for row in section.rows())
            rule = [":--" if left else "--:" for left in section.textual()]
            rows = [head if section.header else [""] * len(head), rule, *body]
            pieces.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        else:
            bold = isinstance(section, Heading) or section.style == "alert"
            pieces.append(f"**{_markdown(section.words)}**" if bold else _markdown(section.words))
    return "\n\n".join(pieces) + "\n"


def _latex(words: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in printable(words))
    return re.sub(r"^(\(?)-(?=[\d$])", r"\1$-$", escaped)


def to_latex(sections: list[Section]) -> str:
    pieces = []
    for section in sections:
        if isinstance(section, Table):
            head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in section.rows())
            columns = "".join("l" if left else "r" for left in section.textual())
            top = [r"\hline", head] if section.header else []
            pieces.append(
                "\n".join([rf"\begin{{tabular}}{{{columns}}}", *top, r"\hline", *body, r"\hline", r"\end{tabular}"])
            )
        else:
            bold = isinstance(section, Heading) or section.style == "alert"
            pieces.append(rf"\textbf{{{_latex(section.words)}}}" if bold else _latex(section.words))
    return "\n\n".join(rf"\noindent {piece}" for piece in pieces) + "\n"
