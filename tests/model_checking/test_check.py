"""`check` on answers: the parametric bootstrap test, through the public interface."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal import InputError
from forreal.cli.main import run_command_line
from forreal.model_checking.causes import Cause
from forreal.model_checking.check import check_log
from forreal.model_checking.groups import Group, GroupKind
from forreal.reporting.text.check import describe_cause
from studies.realism_logs import MASTERY_STOP, DataGeneratingProcess


def build_frame(*sequences):
    """Return a log with a student per string of 0s and 1s."""
    rows = [
        (student, int(answer)) for student, answers in enumerate(sequences) for answer in answers
    ]
    return pl.DataFrame(rows, ["student", "correct"], orient="row")


@pytest.mark.parametrize(
    "process",
    [
        pytest.param(DataGeneratingProcess(120), id="equal lengths"),
        pytest.param(DataGeneratingProcess(120, length=30, drop_out=0.15), id="ragged lengths"),
        pytest.param(DataGeneratingProcess(120, **MASTERY_STOP), id="mastery stop"),
        pytest.param(DataGeneratingProcess(50), id="50 students"),
        pytest.param(DataGeneratingProcess(120, learn=0), id="no learning"),
    ],
)
def test_p_values_are_uniform_under_true_model(process: DataGeneratingProcess):
    """At level 0.05, the probability of 7 or more rejections in 60 tests is 3%."""
    check = forreal.check(process.simulate_log(0, skill_count=60), twins=19)
    p_values = np.array([verdict.p_value for verdict in check.verdicts])
    assert (p_values <= 0.05).sum() < 7
    assert 0.4 < p_values.mean() < 0.7
    assert check.realism_auc == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("process", "cause", "true_model"),
    [
        (DataGeneratingProcess(ability_sd=1.3), Cause.STUDENT_DIFFERENCES, "ability"),
        (
            DataGeneratingProcess(1500, ability_sd=1.3, **MASTERY_STOP),
            Cause.STUDENT_DIFFERENCES,
            "ability",
        ),
        (DataGeneratingProcess(forget=0.12), Cause.FORGETTING, "forget"),
        (DataGeneratingProcess(position_effect=1), Cause.LEARNING_CURVE, "position"),
        (
            DataGeneratingProcess(item_count=30, difficulty_sd=0.8),
            Cause.ITEM_DIFFERENCES,
            "item-difficulty",
        ),
        (
            DataGeneratingProcess(item_count=8, difficulty_sd=1, has_fixed_order=True),
            Cause.ITEMS_OR_LEARNING_CURVE,
            "position",
        ),
        (DataGeneratingProcess(item_count=6, learn_sd=2.5), Cause.ITEM_LEARNING, "item-learn"),
    ],
)
def test_evidence_names_true_cause_and_true_model_removes_it(
    process: DataGeneratingProcess, cause, true_model
):
    log = process.simulate_log(0)
    verdict = forreal.check(log, twins=39).verdicts[0]
    assert verdict.distinguishable
    assert (verdict.evidence[0].code, verdict.causes[0]) == (cause, describe_cause(cause))
    assert verdict.evidence[0].strength > 3.5
    remaining = forreal.check(log, true_model, twins=39).verdicts[0].evidence
    assert all(evidence.strength < 3.5 for evidence in remaining)


def test_curve_matches_rates_in_log_and_twin():
    log = DataGeneratingProcess(3000, forget=0.15).simulate_log(0)
    result = check_log(log, twins=39).skill_results[0]
    after_two_correct = Group(GroupKind.LAST_TWO_ANSWERS, 0b11)
    (curve,) = (curve for curve in result.curves if curve.groups[-1] == after_two_correct)

    def compute_rate(frame):
        conditions = [pl.col("correct").shift(lag).over("student") == 1 for lag in (1, 2)]
        return frame.filter(*conditions)["correct"].mean()

    assert curve.observed[-1] == pytest.approx(compute_rate(log.to_frame()))
    assert curve.expected[-1] == pytest.approx(compute_rate(forreal.twin(log).to_frame()), abs=0.02)
    assert curve.observed[-1] > curve.high[-1] > curve.expected[-1] > curve.low[-1]
    strengths = [evidence.strength for evidence in result.evidence]
    assert strengths == sorted(strengths, reverse=True)


def test_verdict_attributes_match_json():
    check = forreal.check(
        DataGeneratingProcess(forget=0.15, ability_sd=1).simulate_log(0, skill_count=2), twins=39
    )
    assert len(check.told_apart) == 2
    for verdict, skill in zip(check.verdicts, check.to_dict()["skills"], strict=True):
        assert (verdict.subject.skill, verdict.subject.model) == (skill["skill"], skill["model"])
        for key in ("twins", "p_value", "q_value", "distinguishable", "realism_auc", "note"):
            assert getattr(verdict, key) == skill[key]
        assert [vars(evidence) for evidence in verdict.evidence] == skill["evidence"]
        assert verdict.main_evidence[0] == verdict.evidence[0]
        assert verdict.causes == list(dict.fromkeys(entry["cause"] for entry in skill["evidence"]))


def test_realism_score_is_lower_for_true_model():
    log = DataGeneratingProcess(1000, forget=0.15).simulate_log(0)
    assert forreal.check(log, "standard", twins=19).realism_auc > 0.55
    assert forreal.check(log, "forget", twins=19).realism_auc == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("sequences", "code", "phrase"),
    [
        (["1"], "too-few-answers", "only 1 answer,"),
        (["0101", "0111", "111"], "too-few-answers", "only 11 answers"),
        (["01", "10", "11"] * 100, "too-few-long-sequences", "more than two answers"),
        (["11111"] * 100, "nearly-all-right", "nearly every answer is right"),
        (["00000"] * 100, "nearly-all-wrong", "nearly every answer is wrong"),
    ],
)
def test_skipped_skill_has_reason_and_no_numbers(sequences, code, phrase):
    check = forreal.check(build_frame(*sequences))
    (skill,) = check.to_dict()["skills"]
    assert skill["skip_reason"] == code
    assert phrase in skill["note"]
    assert phrase in repr(check)
    for key in ("p_value", "q_value", "distinguishable", "realism_auc"):
        assert skill[key] is None


def test_summary_reports_too_few_replicates_for_skill_count():
    null_skills = DataGeneratingProcess(30).simulate_log(0, skill_count=9).to_frame()
    misfit_skill = (
        DataGeneratingProcess(forget=0.2)
        .simulate_log(0)
        .to_frame()
        .with_columns(skill=pl.lit("misfit"))
    )
    summary = repr(forreal.check(pl.concat([null_skills, misfit_skill]), twins=19))
    assert "too few twins to tell. Leave out twins=" in summary


def test_deterministic_log_is_not_rejected():
    assert forreal.check(build_frame(*["0101"] * 50), "auto", twins=19).verdicts[0].p_value > 0.5


def test_summary_warns_that_non_rejection_is_not_proof():
    assert "not proof of a match" in repr(forreal.check(DataGeneratingProcess(50).simulate_log(0)))


def test_result_is_invariant_to_ids_row_order_and_jobs():
    frame = (
        DataGeneratingProcess(80, item_count=15, forget=0.2, **MASTERY_STOP)
        .simulate_log(0, skill_count=2)
        .to_frame()
    )
    renamed = frame.with_columns(pl.col("student", "item").hash(1).cast(str))
    shuffled = renamed.sample(fraction=1, shuffle=True, seed=0)
    expected = forreal.check(frame, jobs=1).to_frame().drop("evidence")
    assert forreal.check(shuffled, jobs=2).to_frame().drop("evidence").equals(expected)
    assert not forreal.check(frame, seed=1).to_frame().drop("evidence").equals(expected)


def test_model_saved_from_same_log_matches_fresh_fit(tmp_path):
    log = DataGeneratingProcess(ability_sd=1).simulate_log(0)
    path = forreal.fit(log).save(tmp_path / "model.json")
    expected = forreal.check(log, twins=39).to_dict()
    assert forreal.check(log, from_=path, twins=39).to_dict() == expected


def test_model_from_other_students_allows_for_sampling_error():
    model = forreal.fit(DataGeneratingProcess(40).simulate_log(0, skill_count=30))
    same_process = forreal.check(
        DataGeneratingProcess(200).simulate_log(1, skill_count=30), model, twins=19
    )
    assert sum(verdict.p_value <= 0.05 for verdict in same_process.verdicts) < 5
    other_process = forreal.check(
        DataGeneratingProcess(200, prior=0.9, slip=0.03).simulate_log(1, skill_count=5), model
    )
    expected_causes = [[describe_cause(Cause.SAVED_PARAMETERS)]] * 5
    assert [verdict.causes for verdict in other_process.told_apart] == expected_causes


@pytest.mark.parametrize(("learn", "distinguishable"), [(0.12, False), (0.18, True)])
def test_model_without_student_count_is_treated_as_exact(tmp_path, learn, distinguishable):
    log, path = DataGeneratingProcess().simulate_log(0), tmp_path / "model.json"
    document = json.loads(forreal.fit(log).save(path).read_text())
    document["skills"] = [
        {"skill": "k0", "prior": 0.35, "learn": learn, "guess": 0.22, "slip": 0.12}
    ]
    path.write_text(json.dumps(document))
    assert forreal.check(log, path).verdicts[0].distinguishable is distinguishable


def test_saved_model_checks_log_with_one_answer_per_student(tmp_path):
    """No answer has a previous item, so that family's evidence has only empty groups."""
    path = forreal.fit(DataGeneratingProcess(item_count=5).simulate_log(0)).save(
        tmp_path / "model.json"
    )
    check = forreal.check(
        DataGeneratingProcess(200, length=1, item_count=5).simulate_log(1), from_=path, twins=19
    )
    assert check.verdicts[0].p_value is not None


def test_summary_reports_skill_missing_from_saved_model():
    log, model = (
        DataGeneratingProcess(50).simulate_log(0, skill_count=2),
        forreal.fit(DataGeneratingProcess().simulate_log(1)),
    )
    check = forreal.check(log, model, twins=19)
    assert check.to_frame()["note"].to_list() == [None, "pooled parameters"]
    assert all("lacks 1 skill" in repr(result) for result in (check, forreal.twin(log, model)))


def test_fixed_parameter_is_part_of_null_hypothesis():
    log = DataGeneratingProcess().simulate_log(0)
    assert not forreal.check(log, fixed={"slip": 0.12}, twins=39).verdicts[0].distinguishable
    assert forreal.check(log, fixed={"learn": 0}, twins=39).verdicts[0].distinguishable


def test_measure_defaults_to_time_without_answers():
    frame = DataGeneratingProcess(60, item_count=12, has_times=True).simulate_log(0).to_frame()
    assert forreal.check(frame, twins=19).measure == "correct"
    assert forreal.check(frame.drop("correct"), twins=19).measure == "time"
    assert "correct" not in forreal.twin(frame, measure="time").to_frame().columns


def test_check_and_twin_accept_read_options():
    frame = DataGeneratingProcess(30).simulate_log(0).to_frame()
    renamed = frame.rename({"student": "who"})
    check = forreal.check(renamed, twins=19, student="who")
    assert check.to_dict() == forreal.check(frame, twins=19).to_dict()
    assert forreal.twin(renamed, student="who").to_frame().equals(forreal.twin(frame).to_frame())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forgets"}, "Did you mean forget"),
        ({"model": "item-learn"}, "needs items"),
        ({"model": "ability", "from_": "model.json"}, "already fitted"),
        ({"model": "ability", "measure": "time"}, "for answers"),
        ({"model": "ability", "against": "other.csv"}, "against= compares two logs, with no model"),
        ({"measure": "speed"}, "measure=? must be"),
        ({"measure": "time"}, "the log has none"),
        ({"from_": "missing.json"}, "missing.json"),
    ],
)
def test_check_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        forreal.check(DataGeneratingProcess(30).simulate_log(0), **options)


def test_command_prints_json_and_writes_escaped_html(tmp_path, capsys):
    frame = (
        DataGeneratingProcess(forget=0.15, item_count=4).simulate_log(0, skill_count=2).to_frame()
    )
    markup = pl.lit("<b>$x^2$") + pl.col("skill")
    frame.with_columns(skill=markup, item=markup + pl.col("item")).write_csv(tmp_path / "log.csv")
    command = f"check {tmp_path}/log.csv --twins 39 --json -o {tmp_path}/out.html"
    assert run_command_line(command.split()) == 0
    skill = json.loads(capsys.readouterr().out)["skills"][0]
    assert (skill["model"], skill["p_value"], skill["distinguishable"]) == ("standard", 0.025, True)
    assert "real students are right" in skill["evidence"][0]["text"]
    page = (tmp_path / "out.html").read_text()
    assert page.count("<svg") == 3
    assert "<b>$" not in page


def test_glops_g6_207_rejects_standard_bkt_but_not_auto(data_directory):
    path = data_directory / "data/glops/G6.207-exact.txt"
    standard, auto = (forreal.check(path, model).verdicts[0] for model in ("standard", "auto"))
    assert standard.p_value < 0.01
    assert auto.p_value > 0.05
    assert standard.realism_auc > auto.realism_auc + 0.03
