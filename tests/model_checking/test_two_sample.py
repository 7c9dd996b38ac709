"""`check` with `against`: the permutation test between two logs."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal import InputError
from forreal.cli.main import run_command_line
from forreal.model_checking.causes import Cause
from studies.realism_logs import MASTERY_STOP, DataGeneratingProcess


@pytest.mark.parametrize("measure", ["correct", "time"])
def test_p_values_are_uniform_for_logs_from_one_process(measure):
    first, second = (
        DataGeneratingProcess(
            student_count, item_count=6, has_times=True, **MASTERY_STOP
        ).simulate_log(student_count, skill_count=60)
        for student_count in (80, 30)
    )
    check = forreal.check(first, against=second, measure=measure, twins=19)
    p_values = np.array([verdict.p_value for verdict in check.verdicts])
    assert (p_values <= 0.05).sum() < 7
    assert 0.4 < p_values.mean() < 0.65
    assert check.realism_auc == pytest.approx(0.5, abs=0.03)


def test_identical_logs_are_indistinguishable():
    log = DataGeneratingProcess(item_count=5).simulate_log(0)
    verdict = forreal.check(log, against=log).verdicts[0]
    assert (verdict.distinguishable, verdict.realism_auc) == (False, 0.5)


@pytest.mark.parametrize(
    ("process", "cause"),
    [
        (DataGeneratingProcess(item_count=10, position_effect=1.2), Cause.LEARNING_CURVE),
        (DataGeneratingProcess(item_count=10, difficulty_sd=1), Cause.ITEM_DIFFERENCES),
        (DataGeneratingProcess(item_count=10, length=9), Cause.SEQUENCE_LENGTH),
    ],
)
def test_evidence_includes_true_cause(process: DataGeneratingProcess, cause):
    verdict = forreal.check(
        DataGeneratingProcess(item_count=10).simulate_log(0), against=process.simulate_log(1)
    ).verdicts[0]
    assert verdict.p_value <= 0.01
    assert verdict.realism_auc > 0.55
    assert cause in [evidence.code for evidence in verdict.evidence]


def test_measure_defaults_to_time_if_one_log_has_no_answers():
    first, second = (
        DataGeneratingProcess(100, has_times=True).simulate_log(seed).to_frame() for seed in (0, 1)
    )
    slower = second.drop("correct").with_columns(pl.col("log_time") + np.log(2))
    verdict = forreal.check(first, against=slower).verdicts[0]
    (overall,) = (evidence for evidence in verdict.evidence if evidence.cause == "overall level")
    assert overall.twins / overall.real == pytest.approx(2, rel=0.15)
    assert " s in the other" in overall.text


def test_skills_are_matched_by_name():
    first = DataGeneratingProcess(40).simulate_log(0, skill_count=3).to_frame()
    second = first.filter(
        (pl.col("skill") == "k1") | (pl.col("student") == "0"), pl.col("skill") != "k0"
    )
    skills = forreal.check(first, against=second).to_dict()["skills"]
    assert [(skill["skip_reason"], skill["note"]) for skill in skills] == [
        ("missing-from-other-log", "the other log does not have this skill"),
        (None, None),
        ("too-few-students", "one log has only 1 student, and each needs 10"),
    ]
    with pytest.raises(InputError, match="share no skill"):
        forreal.check(first, against=first.with_columns(skill=pl.lit("z") + pl.col("skill")))


def test_result_is_invariant_to_ids():
    frames = [
        DataGeneratingProcess(60, item_count=5, **MASTERY_STOP).simulate_log(seed).to_frame()
        for seed in (0, 1)
    ]
    renamed = [frame.with_columns(pl.col("student", "item").hash(1).cast(str)) for frame in frames]
    expected, actual = (forreal.check(one, against=other) for one, other in (frames, renamed))
    assert actual.to_dict() == expected.to_dict()


@pytest.mark.parametrize("other_column", ["who", "student"])
def test_read_options_apply_to_other_log_only_if_they_fit(other_column):
    first, second = (DataGeneratingProcess(40).simulate_log(seed).to_frame() for seed in (0, 1))
    check = forreal.check(
        first.rename({"student": "who"}),
        against=second.rename({"student": other_column}),
        twins=19,
        student="who",
    )
    assert check.to_dict() == forreal.check(first, against=second, twins=19).to_dict()


def test_other_log_object_is_filtered_but_not_parsed_again():
    frame = DataGeneratingProcess(40, item_count=4, has_times=True).simulate_log(0).to_frame()
    frame = frame.with_columns(seconds=1000 * pl.col("log_time").exp()).drop("log_time")
    other_log = forreal.read(frame, time_unit="ms")
    check = forreal.check(
        frame, against=other_log, measure="time", twins=19, time_unit="ms", where="item!=0"
    )
    assert check.realism_auc == pytest.approx(0.5, abs=0.01)
    assert not check.told_apart


def test_command_reads_export_and_twin_with_different_columns(tmp_path, capsys):
    log = DataGeneratingProcess(100).simulate_log(0)
    log.to_frame().rename({"student": "who"}).write_csv(tmp_path / "log.csv")
    forreal.twin(log).save(tmp_path / "twin.csv")
    command = f"check {tmp_path}/log.csv --student who --against {tmp_path}/twin.csv --json -o "
    assert run_command_line(f"{command}{tmp_path}/out.svg".split()) == 0
    assert json.loads(capsys.readouterr().out)["skills"][0]["distinguishable"] is False
    assert run_command_line(f"{command}{tmp_path}/twin.csv".split()) == 2  # it is an input
