"""The report as one HTML page that needs no other file."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib.style
from markupsafe import Markup

from choicekit.display import plots, render
from choicekit.reporting.chapters import Chapter


def _image(draw: Callable[[Any], Any]) -> dict[str, str]:
    """A figure as SVG. Its words stay text, so the reader's browser supplies fonts that this machine may lack."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "choicekit"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        ax, file = draw(plots.OFFSCREEN), io.BytesIO()
        ax.figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return {"data": base64.b64encode(file.getvalue()).decode(), "title": ax.get_title()}


def to_page(title: str, chapters: list[Chapter]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("choicekit.reporting", "."), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"image": _image, "sections": lambda sections: Markup(render.to_html(sections, style=False))}
    return (
        environment.get_template("page.html")
        .render(title=title, chapters=chapters, style=Markup(render.STYLE))
        .encode()
    )
