"""Model files. Those in format_1/ were written once, from simulated data, and must open in every later release."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulation import data_of, logit, logit_frame

import choicekit as ck
from choicekit.results import saving

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.filterwarnings("ignore:These data lack the outside option")
@pytest.mark.parametrize("name", EXPECTED["predictions"])
class TestFormat1:
    @pytest.fixture(params=["as written", "saved again"])
    def fit(self, name, path, request):
        fit = ck.load(FOLDER / f"{name}.json")
        fit.save(path)
        return fit if request.param == "as written" else ck.load(path)

    def test_its_predictions(self, fit, name):
        predicted = np.ravel(fit.predict(pd.DataFrame(EXPECTED["rows"])))
        np.testing.assert_allclose(
            predicted, EXPECTED["predictions"][name], atol=5e-3 if name in ("probit", "mixed") else 1e-10
        )

    def test_its_errors(self, fit, name):
        np.testing.assert_allclose(fit.bse.fillna(0), EXPECTED["errors"][name], rtol=1e-6)

    def test_its_summary(self, fit):
        assert "Log-likelihood" in str(fit)


def test_no_respondent_is_in_the_file_and_it_does_not_grow_with_them(path):
    sizes = []
    for cases in (300, 3000):
        frame = logit_frame(cases, tasks=3).assign(person=lambda f: "secret" + f["person"].astype(str))
        logit(frame, "bs(price, df=4) | scale(income)", panel="person").save(path)
        assert "secret" not in path.read_text()
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_odd_labels_and_given_weights(path):
    frame = logit_frame().assign(alt=lambda f: pd.to_datetime(f["alt"].map("abcd".index), unit="D"))
    model = ck.NestedLogit("price", data_of(frame), nests={1: frame["alt"].unique()[:2]})
    given = model.with_params(dict.fromkeys(model.specification.parameters.names, 0.5))
    given.save(path)
    assert ck.load(path).predict(frame).equals(given.predict())


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: text.replace('"theta": [-', '"theta": ['), "has changed"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer"),
        (lambda text: "[1, 2]", "not a choicekit model"),
    ],
)
def test_a_damaged_or_newer_file(damage, words, path):
    logit(logit_frame()).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ck.ChoiceKitError, match=words):
        ck.load(path)


@pytest.mark.parametrize(("old", "new"), [("`price`", "open('made', 'w')"), ("MultinomialLogit", "read")])
def test_a_forged_file_runs_no_code(old, new, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    logit(logit_frame()).save(path)
    document = json.loads(path.read_text().replace(old, new))
    path.write_text(json.dumps(document | {"sha256": saving._checksum(document["content"])}))
    with pytest.raises(ck.ChoiceKitError, match="damaged"):
        ck.load(path)
    assert os.listdir() == [path.name]


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ck.ChoiceKitError, match="No space"):
        logit(logit_frame()).save(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]
