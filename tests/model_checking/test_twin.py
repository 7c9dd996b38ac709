from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.models.bkt.spec import FEATURE_NAMES
from studies.realism_logs import MASTERY_STOP, DataGeneratingProcess


def get_answer_strings(log):
    """Each student's answers in a skill, as text such as 0111."""
    answers = pl.col("correct").cast(str).str.join("")
    grouped = log.to_frame().group_by("student", "skill", maintain_order=True)
    return grouped.agg(answers)["correct"]


def test_fixed_design_is_copied_and_only_the_answers_change():
    log = DataGeneratingProcess(
        item_count=12, has_times=True, length=30, drop_out=0.1
    ).simulate_log(0, skill_count=2)
    real, twin = log.to_frame(), forreal.twin(log).to_frame()
    assert twin.drop("correct").equals(real.drop("correct", "log_time"))
    assert 0.3 < (twin["correct"] != real["correct"]).mean() < 0.55
    assert twin["correct"].mean() == pytest.approx(real["correct"].mean(), abs=0.03)


def test_twins_stop_at_mastery_as_real_students_do():
    log = DataGeneratingProcess(student_count=2000, **MASTERY_STOP).simulate_log(0)
    twin = forreal.twin(log).log
    real, simulated = get_answer_strings(log), get_answer_strings(twin)
    assert twin.student.names.equals(log.student.names)
    assert not simulated.str.contains("111.").any()
    assert simulated.str.len_chars().max() <= 20
    for statistic in (
        lambda sequences: sequences.str.ends_with("111"),
        lambda sequences: sequences.str.len_chars() / 20,
    ):
        assert statistic(simulated).mean() == pytest.approx(statistic(real).mean(), abs=0.03)


def test_twins_stop_after_failures_as_real_students_do():
    twin = get_answer_strings(
        forreal.twin(
            DataGeneratingProcess(length=40, mastery=5, failure_streak=3).simulate_log(0)
        ).log
    )
    assert twin.str.contains("(000|11111)$").mean() > 0.98
    assert twin.str.contains("(000|11111).").mean() < 0.01


def test_exempt_students_keep_their_lengths():
    twin = get_answer_strings(
        forreal.twin(
            DataGeneratingProcess(200, length=1000, mastery=3, exempt_student_count=3).simulate_log(
                0
            )
        ).log
    )
    assert (twin.str.len_chars() == 1000).sum() == 3
    assert twin.str.contains("111.").sum() == 3


def test_tiny_skills_share_a_stopping_rule():
    log = DataGeneratingProcess(student_count=3, length=30, mastery=3).simulate_log(
        0, skill_count=150
    )
    twin = get_answer_strings(forreal.twin(log).log)
    assert len(twin) == 450
    assert twin.str.ends_with("111").mean() > 0.85
    assert twin.str.contains("111.").mean() < 0.02


def test_skills_with_the_same_answers_get_different_twins():
    one = DataGeneratingProcess(student_count=50).simulate_frame(np.random.default_rng(0))
    twin = forreal.twin(pl.concat([one.with_columns(skill=pl.lit(name)) for name in "ab"]))
    first, second = twin.to_frame().partition_by("skill")
    assert not first["correct"].equals(second["correct"])


def test_items_stay_tied_to_their_positions_and_groups():
    frame = DataGeneratingProcess(
        item_count=20, has_fixed_order=True, **MASTERY_STOP
    ).simulate_frame(np.random.default_rng(0))
    twin = forreal.twin(frame.with_columns(group=pl.col("item") // 5)).to_frame()
    twin = twin.with_columns(pl.col("item", "group").cast(int))
    assert (twin["item"] == twin["order"] - 1).all()
    assert (twin["group"] == twin["item"] // 5).all()


def test_donor_items_are_seldom_repeats():
    frame = DataGeneratingProcess(**MASTERY_STOP).simulate_log(0).to_frame()
    unrepeated = pl.int_range(40).shuffle().head(pl.len()).over("student")
    pl.set_random_seed(0)
    twin = forreal.twin(frame.with_columns(item=unrepeated)).to_frame()
    assert twin.select("student", "item").is_duplicated().mean() < 0.005


def test_extra_answers_fit_between_the_real_timestamps(tmp_path):
    frame = (
        DataGeneratingProcess(student_count=100, **MASTERY_STOP)
        .simulate_log(0, skill_count=3)
        .to_frame()
    )
    minutes = pl.duration(minutes=pl.col("order"))
    path = forreal.twin(frame.with_columns(order=pl.datetime(2024, 1, 1) + minutes)).save(
        tmp_path / "twin.csv"
    )
    twin = forreal.read(path).to_frame()
    steps = twin.select(pl.col("order").diff().over("student")).drop_nulls()["order"]
    assert steps.dt.total_microseconds().min() > 0
    assert twin.equals(twin.sort("student", "skill", maintain_order=True))


def test_attempts_with_two_skills_and_rows_without_answers_stay():
    frame = (
        DataGeneratingProcess(student_count=60, item_count=9)
        .simulate_frame(np.random.default_rng(0))
        .with_row_index("attempt")
    )
    frame = frame.with_columns(correct=pl.when(pl.col("attempt") % 50 > 0).then("correct"))
    both = pl.concat([frame.with_columns(skill=pl.lit(name)) for name in "ab"]).sort("attempt")
    log = forreal.read(both)
    twin = forreal.twin(log).log
    assert (len(twin), twin.attempt_count) == (960, 480)
    assert np.array_equal(twin.correct < 0, log.correct < 0)


@pytest.mark.parametrize("model", [*FEATURE_NAMES, "auto"])
def test_every_model_gives_a_twin_and_a_verdict(model):
    log = DataGeneratingProcess(student_count=60, item_count=4, **MASTERY_STOP).simulate_log(1)
    assert forreal.twin(log, model).log.student.count == 60
    assert forreal.check(log, model, twins=19).verdicts[0].p_value > 0


def test_twin_follows_the_saved_model(tmp_path):
    easy = replace(DataGeneratingProcess(), prior=0.95)
    forreal.fit(easy.simulate_log(0)).save(tmp_path / "easy.json")
    DataGeneratingProcess().simulate_log(1).save(tmp_path / "log.csv")
    command = f"twin {tmp_path}/log.csv --from {tmp_path}/easy.json -o {tmp_path}/"
    assert run_command_line(f"{command}twin.csv".split()) == 0
    assert forreal.read(tmp_path / "twin.csv").correct.mean() == pytest.approx(0.86, abs=0.03)
    assert run_command_line(f"{command}log.csv".split()) == 2


def test_twin_depends_only_on_the_seed():
    log = DataGeneratingProcess(student_count=40, **MASTERY_STOP).simulate_log(0, skill_count=3)
    first = forreal.twin(log, jobs=1).to_frame()
    assert forreal.twin(log, jobs=2).to_frame().equals(first)
    assert not forreal.twin(log, seed=1).to_frame().equals(first)
