"""`by_cohort` and `--by`: one analysis for each cohort."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line


@pytest.fixture
def log_path(tmp_path):
    """Versions 2 and 10 have answers; version <b> has none, and one student has no version."""
    rng = np.random.default_rng(0)
    versions = np.repeat(["10"] * 20 + ["2"] * 20 + ["<b>", ""], 4)
    correct = np.where(versions == "<b>", "", rng.integers(0, 2, len(versions)).astype(str))
    columns = {
        "student": np.repeat(np.arange(42), 4),
        "item": np.tile(list("abcd"), 42),
        "skill": np.tile(["x", "x~~y", "y", "y"], 42),
        "correct": correct,
        "version": versions,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def test_cohort_result_equals_result_of_where_filter(log_path):
    results = forreal.by_cohort(log_path, forreal.fit, by="version")
    assert list(results.results) == ["2", "10"]
    assert (
        results["10"].to_dict() == forreal.fit(forreal.read(log_path, where="version=10")).to_dict()
    )
    assert "answer" in results.skipped["<b>"]
    assert results.log["unusable"]["no cohort"] == 4


def test_summary_frame_groups_rows_by_item(log_path):
    frame = forreal.by_cohort(log_path, forreal.order, by="version").to_summary_frame()
    assert frame.select("item", "cohort").rows()[:3] == [("a", "2"), ("a", "10"), ("a", "<b>")]


def test_by_skill_counts_multi_skill_attempt_in_each_cohort(log_path):
    results = forreal.by_cohort(log_path, forreal.inspect, by="skill").to_dict()["cohorts"]
    assert [(entry["cohort"], entry["attempts"]) for entry in results] == [("x", 84), ("y", 126)]


@pytest.mark.parametrize("file_name", ["out.csv", "out.json", "out.html", "out.png"])
def test_command_saves_every_cohort(log_path, capsys, file_name):
    output_path = log_path.with_name(file_name)
    arguments = ["order", str(log_path), "--by", "version", "--json", "-o", str(output_path)]
    assert run_command_line(arguments) == 0
    document = json.loads(capsys.readouterr().out)
    assert [entry["cohort"] for entry in document["cohorts"]] == ["2", "10", "<b>"]
    expected_bytes = {"out.html": b"version = &lt;b&gt;", "out.png": b"PNG"}.get(file_name, b"<b>")
    assert expected_bytes in output_path.read_bytes()


def test_save_rejects_model_file_for_several_cohorts(log_path):
    with pytest.raises(forreal.InputError, match="with where="):
        forreal.by_cohort(log_path, forreal.fit, by="version").save(
            log_path.with_name("model.json")
        )


def test_command_rejects_model_file_for_several_cohorts(log_path, capsys):
    output_path = log_path.with_name("model.json")
    assert run_command_line(["fit", str(log_path), "--by", "version", "-o", str(output_path)]) == 2
    assert "with --where" in capsys.readouterr().err


def test_by_cohort_accepts_read_options(log_path):
    results = forreal.by_cohort(log_path, forreal.order, by="version", where="version!=2")
    assert list(results.results) == ["10", "<b>"]


def test_by_cohort_raises_if_every_cohort_is_skipped(log_path):
    with pytest.raises(forreal.InputError, match="No cohort can be analysed"):
        forreal.by_cohort(forreal.read(log_path, by="version", correct="none"), forreal.fit)
