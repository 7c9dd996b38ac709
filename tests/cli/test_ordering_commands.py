import json
from pathlib import Path

import polars as pl
import pytest

from forreal.cli.main import run_command_line


@pytest.fixture
def run_json(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in an empty directory and parses its JSON."""
    monkeypatch.chdir(tmp_path)

    def run_command(command):
        capsys.readouterr()
        assert run_command_line([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run_command


def test_order_and_next_recover_true_order_of_simulated_log(run_json):
    summary = run_json("simulate step --policy ordered --students 7 -o log.csv --truth truth.csv")
    assert summary["attempts"] == pl.read_csv("log.csv").height == 700
    truth = pl.read_csv("truth.csv").sort("difficulty")["item"].to_list()
    profile = run_json("order log.csv -o profile.svg")
    assert (profile["slope"], profile["intercept"]) == (1, 0)
    assert [row["item"] for row in profile["items"]] == truth
    assert run_json("next log.csv --policy ordered")["order"] == truth
    assert run_json("next log.csv --items truth.csv --policy ordered")["order"] == sorted(truth)


def test_order_each_profiles_files_separately(run_json):
    run_json("simulate step --students 50 -o fixed.csv")
    run_json("simulate step --students 50 --policy random -o random.parquet")
    fixed, random = run_json("order --each fixed.csv random.parquet -o overlay.svg")["logs"]
    assert random["slope"] < 0.4 < fixed["slope"]


def test_saved_scenario_races_like_built_in_scenario(run_json):
    assert run_command_line(["scenario", "steep", "-o", "mine.toml"]) == 0
    command = "race steep mine.toml --policy random --policy window:05 --runs 2 --students 30"
    results = run_json(command + " -o race.svg")["results"]
    assert [row["policy"] for row in results] == ["random", "window:05"] * 2
    assert results[1]["regret"] == results[3]["regret"] < results[0]["regret_full_order"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate step --policy best", "epsilon-greedy:0.05"),
        ("simulate step -o same.csv --truth same.csv", "both name"),
        ("simulate step -o log.png --truth truth.csv", "must end in"),
        ("race", "needs a scenario"),
        ("order --each", "No log"),
        ("next existing.csv", "--items"),
        ("next existing.csv --items absent.csv", "does not exist"),
        ("next --items existing.csv -o existing.csv", "is an input"),
        ("scenario step -o existing.csv", ".toml"),
        ("reproduce ordering -o existing.csv", "is a file"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(command, message, run_json, capsys):
    Path("existing.csv").write_text("student,item\n")
    assert run_command_line(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.read_text() for path in Path().iterdir()] == ["student,item\n"]
