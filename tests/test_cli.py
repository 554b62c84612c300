"""The command line."""

import io
import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from simulation import logit, segmented_frame

from choicekit.cli import main

FRAME = segmented_frame(100, 6).replace({"alt": {"d": "=d"}}).eval("units = choice * 5 + 1")
DATA = "data.csv --case case --alt alt --choice choice"
FIT = f"fit {DATA} --formula 'price + quality'"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_json_matches_python():
    answer, fit = json.loads(run(f"{FIT} --panel person --iia --json").stdout), logit(FRAME, panel="person")
    assert answer["params"] == pytest.approx(fit.params.to_dict())
    assert answer["bse"] == pytest.approx(fit.bse.to_dict())
    assert answer["llf"] == pytest.approx(fit.llf)
    assert set(answer["iia"]["hausman"]) == {"a", "b", "c", "=d"}


@pytest.mark.parametrize(
    ("line", "parameter"),
    [
        (f"{FIT} --nest top=a,low --nest low=b,c --iia", "lambda:low"),
        (f"{FIT} --model probit --draws 16", "corr:a:b"),
        (f"{FIT} --attribute price=lower --attribute quality=higher", "compromise"),
        (f"{FIT} --panel person --random price=-lognormal --shift price=income --draws 32", "price:income"),
        (f"{FIT} --panel person --classes 2 --starts 2 --seed 3", "membership:class2"),
        (
            f"fit {DATA} --panel person --loyalty 0.8 --formula 'price + loyalty' --fixed price=-1 --penalty firth",
            "loyalty",
        ),
        ("fit data.csv --case case --alt alt --count units --formula quality --cross 'log(price)'", "log(price)[a]:b"),
        ("fit data.csv --formula 'choice ~ price' --panel person", "Intercept"),
    ],
)
def test_every_model_fits_saves_predicts_and_runs_a_scenario(line, parameter):
    assert parameter in run(f"{line} --save model.json").stdout
    loyalty = " --loyalty 0.8" * ("loyalty" in line)
    predicted = pd.read_csv(io.StringIO(run(f"predict model.json data.csv{loyalty}").stdout))
    assert predicted.filter(like="probability").sum(axis=None) == pytest.approx(2400 if "~" in line else 600)
    assert "Scenario: price × 1.1" in run(f"scenario model.json data.csv --scale price=1.1{loyalty}").stdout


def test_predict_needs_no_choice_and_writes_no_formulas():
    run(f"{FIT} --save model.json")
    FRAME.drop(columns="choice").to_csv("new.csv", index=False, sep=";", decimal=",")
    run("predict model.json new.csv --output out.csv")
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written["probability"], logit(FRAME).predict())
    assert written["alt"][3] == "'=d"


def test_a_chained_scenario_with_an_outside_option():
    FRAME.query("alt != 'c'").to_csv("data.csv", index=False)
    run(f"{FIT} --outside none --save model.json")
    changes = "--calibrate a=0.3 --add new=a --set price:new=2 --remove b --elasticities price --best-price a=1"
    shown = run(f"scenario model.json data.csv {changes}").stdout
    for words in ("30.0%", "none", "Cannibalisation", "Elasticities to price", "Best price"):
        assert words in shown


def test_na_is_no_outcome_of_a_regression():
    FRAME.assign(choice=FRAME["choice"].astype("Int64").mask(FRAME.index < 5)).to_csv(
        "data.csv", index=False, na_rep="NA"
    )
    answer = json.loads(run("fit data.csv --formula 'choice ~ price' --missing drop --json").stdout)
    assert (list(answer["params"]), answer["dropped"]) == (["Intercept", "price"], 5)


def test_inspect():
    assert "2,400 rows" in run("inspect data.csv").stdout
    assert "share chosen" in run(f"inspect {DATA}").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (FIT.replace("data.csv", "absent.csv"), "no file"),
        (FIT.replace("price", "prise"), "Did you mean 'price'"),
        (FIT.replace("--choice choice", ""), "--choice"),
        (f"{FIT} --nest a,b", "NAME=VALUE"),
        (f"{FIT} --nest x=y,a --nest y=x,b", "inside itself"),
        (f"{FIT} --model nested", "needs --nest"),
        (f"{FIT} --draws 10", "--draws is not an option"),
        (f"{FIT} --save data.csv", "overwrite the input"),
        ("predict data.csv data.csv", "not a model file"),
    ],
)
def test_bad_input_gives_one_message(line, words):
    result = run(line, status=1)
    assert words in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


def test_no_convergence_has_its_own_status():
    assert json.loads(run(f"{FIT} --maxiter 1 --json", status=3).stdout)["converged"] is False


@pytest.mark.parametrize("command", ["", *main.commands])
def test_the_example_in_each_help_runs(command):
    examples = [
        line.strip() for line in run(f"{command} --help").stdout.splitlines() if line.strip().startswith("choicekit ")
    ]
    assert examples
    for example in examples:
        run(example.removeprefix("choicekit "))


def test_help_imports_nothing_heavy():
    code = "import sys, choicekit.cli; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
