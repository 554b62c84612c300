"""The manual and the notebooks run, and print what they say."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient

from choicekit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_and_links(page, tmp_path, monkeypatch, capsys):
    """A text block is the output of the Python block before it. Blocks marked py are for other software."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": __name__}
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if kind == "python":
            capsys.readouterr()
            exec(block, names)
        elif kind == "text":
            assert " ".join(block.split()) in " ".join(capsys.readouterr().out.split())
        elif kind == "sh":
            for arguments in re.findall(r"(?:^|/)choicekit (.*)", block, re.MULTILINE):
                result = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)
                assert result.exit_code == 0, result.output
    plt.close("all")
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []


def test_the_reference_is_current():
    written = runpy.run_path(ROOT / "docs/write_reference.py")["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == written, "Run python docs/write_reference.py"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_saved_executed_and_still_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "ChoiceKitWarning" in output.get("text", "")]
