"""The manual and the notebooks run, and print what they say."""

import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient
from simulation import squeezed

import choicekit as ck
from choicekit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = runpy.run_path(ROOT / "docs/write_reference.py")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
@pytest.mark.slow
def test_examples(page, tmp_path, monkeypatch, capsys):
    """A text block is the output of the Python block before it. Blocks marked py are for other software."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL):
        if kind == "python":
            capsys.readouterr()
            exec(block, names)
        elif kind == "text":
            assert squeezed(block) in squeezed(capsys.readouterr().out)
        elif kind == "sh":
            for arguments in re.findall(r"(?:^|/)choicekit (.*)", block, re.MULTILINE):
                result = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)
                assert result.exit_code == 0, result.output
    plt.close("all")


@each_page
def test_links(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", REFERENCE["public_calls"]())
def test_each_public_call_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = inspect.getdoc(REFERENCE["public_calls"]()[name])
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(docstring, {"ck": ck}, name, None, 0))
    plt.close("all")
    assert (outcome.failed, outcome.attempted > 0) == (0, True)


def test_the_reference_is_current():
    written = REFERENCE["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == written, "Run python docs/write_reference.py"


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem, scope="class")
class TestNotebooks:
    @pytest.fixture(scope="class")
    @classmethod
    def outputs(cls, path, tmp_path_factory):
        notebook = nbformat.read(path, as_version=4)
        NotebookClient(
            notebook, timeout=120, resources={"metadata": {"path": tmp_path_factory.mktemp("run")}}
        ).execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    def test_they_are_saved_executed(self, path):
        assert all(cell.execution_count for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code")

    def test_they_show_tables(self, outputs):
        assert any("text/html" in output.get("data", {}) for output in outputs)

    def test_they_raise_no_warning(self, outputs):
        assert not [output.text for output in outputs if "ChoiceKitWarning" in output.get("text", "")]
