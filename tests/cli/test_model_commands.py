import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from tests.models.bkt import reference


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    parts = (
        reference.simulate_skill(reference.DEFAULT_VALUES, 40, 5, rng, skill=name)
        for name in ("$x^2$", "<b>")
    )
    pl.concat(parts).write_csv("log.csv")
    return tmp_path


def run_json_command(capsys, command):
    assert run_command_line([*command.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_fit_then_predict(working_directory, capsys):
    fit = run_json_command(
        capsys, "fit log.csv --model forget --fixed slip=0.1 --bounds guess=0:0.2 -o m.json"
    )
    assert fit["model"] == "forget"
    assert fit["log_likelihood"] == pytest.approx(sum(s["log_likelihood"] for s in fit["skills"]))
    for skill in fit["skills"]:
        assert skill.keys() >= {"skill", "prior", "learn", "intervals", "converged", "flags"}
        assert (skill["slip"], skill["guess"] <= 0.2) == (0.1, True)
    scores = run_json_command(capsys, "predict m.json log.csv -o out.csv --mastery now.csv")
    assert scores.keys() >= {"auc", "rmse", "log_loss", "accuracy"}
    rows = pl.read_csv("out.csv")
    assert rows["correct"].equals(pl.read_csv("log.csv")["correct"])
    assert ((rows["correct"] - rows["p_correct"]) ** 2).mean() == pytest.approx(scores["rmse"] ** 2)
    assert len(pl.read_csv("now.csv")) == 80


@pytest.mark.parametrize("models", ["--model standard ability", "--model standard --model ability"])
def test_evaluate_takes_several_models(working_directory, capsys, models):
    rows = run_json_command(capsys, f"evaluate log.csv {models} --split time --folds 2")["models"]
    assert [row["model"] for row in rows] == ["standard", "ability"]
    assert rows[0].keys() >= {"auc", "rmse", "log_loss", "realism_auc"}


def test_prediction_page_names_no_student(working_directory):
    page = forreal.fit("log.csv").predict("log.csv").save("out.html").read_text()
    assert "log_loss" in page or "log loss" in page.lower()
    assert ">00017<" not in page and '"00017"' not in page


@pytest.mark.parametrize("skills", [1, 3, 40])
def test_fit_plot_layout_depends_on_the_skill_count(working_directory, skills):
    rng = np.random.default_rng(1)
    parts = [
        reference.simulate_skill(reference.DEFAULT_VALUES, 25, 4, rng, skill=f"$x^{k}$")
        for k in range(skills)
    ]
    svg = forreal.fit(pl.concat(parts), "forget").save("fit.svg").read_text()
    assert "forget" in svg
    assert ("$x^0$" in svg) == (skills < 40)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit log.csv --fixed slip=1.5", "slip cannot be fixed at 1.5"),
        ("fit log.csv --fixed slip", "--fixed slip=0.1"),
        ("fit log.csv --fixed slip=0.1 --fixed slip=0.2", "twice"),
        ("fit log.csv --bounds guess=0.3", "--bounds guess=0:0.3"),
        ("fit log.csv --modle forget", "--modle"),
        ("fit log.csv --correct corect", "corect"),
        ("predict log.csv log.csv", "log.csv is not valid JSON"),
        ("predict m.json log.csv -o m.json", "it is an input"),
        ("predict m.json log.csv --mastery log.csv", "it is an input"),
        ("predict m.json log.csv --mastery a.csv -o a.csv", "a file of its own"),
        ("evaluate log.csv --split item", "item"),
    ],
)
def test_invalid_option_is_named_in_the_error(working_directory, capsys, command, message):
    forreal.fit("log.csv").save("m.json")
    assert run_command_line(command.split()) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_standard_fit_imports_no_general_optimizer(working_directory):
    script = (
        "import sys, forreal; forreal.fit('log.csv').save('m.json'); "
        "print([name for name in sys.modules if 'bkt.general' in name or name == 'pydantic'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
