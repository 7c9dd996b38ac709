"""Corrected difficulty under skips, ties and self-selection: a valid number, or a reason."""

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.item_difficulty import reference_order
from forreal.item_difficulty.identifiability import assess_identifiability
from forreal.item_difficulty.preparation import prepare_difficulty_data
from forreal.item_difficulty.variation import Reason
from forreal.planning.scenario_fitting import ScenarioFitter
from forreal.reporting.text.difficulty import describe_reason, describe_remedy
from studies.mechanisms import MECHANISMS, Mechanism, build_share, score_run, simulate_log

EXPECTED_REASONS = {
    "fixed, able skip": "skips",
    "fixed, able skip rarely": "skips",
    "fixed, skip hard items": "skips",
    "fixed, unlogged": "skips",
    "fixed, days": "fixed-order",
    "fixed, minutes": "fixed-order",
    "fixed, days, random ties": "ties",
    "share, days, random rows": "ties",
    "one shuffled, able skip rarely": "skips",
    "first half shuffled, able skip": "skips",
    "pick by ability, leave after failure": "self-selection",
}
EXPECTED_STUDENT_EFFECTS = {
    "share": "random",
    "elo": "random",
    "random, stop after three right": "random",
    "share, leave after failure": "random",
    "share, days": "random",
    "share, blocks": "random",
    "share, random skips": "random",
    "share, unlogged": "random",
    "share, weak leave": "random",
    "window, able skip": "fixed",
    "share, able skip": "fixed",
    "2% shuffled, able skip rarely": "fixed",
    "pick by ability": "fixed",
}
MISSPECIFIED_MECHANISMS = [
    "share, item slopes",
    "share, discrimination, weak leave",
    "share, discrimination, guessing",
    "25 students",
]


def simulate_frame(mechanism, measure="time"):
    return simulate_log(mechanism, measure, seed=0)[0]


@pytest.mark.parametrize("measure", ["time", "correct"])
@pytest.mark.parametrize(("name", "reason"), EXPECTED_REASONS.items())
def test_unidentified_log_gets_reason_and_no_number(name, reason, measure):
    result = forreal.difficulty(simulate_frame(MECHANISMS[name], measure))
    assert (result.identified, result.reason, result.to_dict()["reason"]) == ("no", reason, reason)
    assert result.items["corrected"].count() == result.curve.height == 0
    assert result.student_effects is result.bias is None
    assert describe_reason(reason) in " ".join(result.summarize())


@pytest.mark.parametrize(("name", "student_effects"), EXPECTED_STUDENT_EFFECTS.items())
def test_identified_log_gets_valid_intervals(name, student_effects):
    scores = [score_run(MECHANISMS[name], "correct", seed) for seed in range(3)]
    assert {score.student_effects for score in scores} == {student_effects}
    rmse, naive_rmse, coverage = np.mean([score[2:] for score in scores], axis=0)
    assert rmse < naive_rmse and coverage > 0.85


@pytest.mark.parametrize("name", MISSPECIFIED_MECHANISMS)
def test_misspecification_is_not_taken_for_self_selection(name):
    assert score_run(MECHANISMS[name], "correct", seed=0).student_effects == "random"


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_sentences(reason):
    assert describe_reason(reason) and describe_remedy(reason)


@pytest.mark.parametrize("row_order", ["oldest-first", "newest-first"])
def test_row_order_breaks_ties_exactly(row_order):
    coarse = forreal.difficulty(simulate_frame(build_share(tie_seconds=600, row_order=row_order)))
    assert coarse.variation["ties"] == "row-order"
    assert coarse.items.equals(forreal.difficulty(simulate_frame(build_share())).items)


@pytest.mark.parametrize("name", ["fixed, able skip", "pick by ability, leave after failure"])
def test_plan_assumes_gains_where_difficulty_is_not_identified(name):
    data = prepare_difficulty_data(forreal.read(simulate_frame(MECHANISMS[name])))
    fitter = ScenarioFitter.from_data(data)
    assert (fitter.identified, len(fitter.build_scenarios(100))) == ("no", 3)


def test_ties_sorted_by_item_are_not_broken_by_row_order():
    frame = simulate_frame(build_share(tie_seconds=600)).sort("student", "order", "item")
    assert forreal.difficulty(frame).reason == "ties"


def test_one_timestamp_per_student_is_not_identified():
    frame = simulate_frame(Mechanism(50, shuffled_fraction=1)).with_columns(order="student")
    assert forreal.difficulty(frame).reason == "ties"


def test_filter_is_not_variation():
    frame = simulate_frame(Mechanism(200), "correct")
    frame = frame.with_columns(seconds=np.random.default_rng(0).lognormal(size=frame.height))
    result = forreal.difficulty(frame, where="correct=1")
    assert (result.reason, result.variation["reversal_fraction"]) == ("skips", 0)


def test_blank_gradebook_cells_are_not_variation():
    frame = simulate_frame(Mechanism(36, 6, 6, skip_rate=0.05), "correct").sort("item")
    gradebook = frame.with_columns(item=pl.format("q{}", "item")).pivot(
        "item", index="student", values="correct"
    )
    result = forreal.difficulty(gradebook, layout="wide")
    assert (result.reason, result.variation["order_source"]) == ("skips", "columns")


def test_stray_reversals_do_not_validate_skips():
    frame = simulate_frame(MECHANISMS["fixed, able skip rarely"])
    is_swapped = (pl.col("order") == pl.col("student") // 25) & (pl.col("student") % 25 == 0)
    result = forreal.difficulty(frame.with_columns(pl.col("order") + 1.5 * is_swapped))
    assert result.reason == "skips" and result.variation["reversal_fraction"] > 0


@pytest.mark.parametrize("student_count", [60, 600])
def test_drop_out_from_a_shuffled_share_is_not_taken_for_skips(student_count):
    mechanism = build_share(student_count=student_count, stopping="failure")
    assert [score_run(mechanism, "time", seed).reason for seed in range(5)] == [None] * 5


def test_skips_do_not_link_levels():
    log = forreal.simulate("incremental", policy="levels:10", students=300).to_frame()
    is_retained = np.random.default_rng(0).random(log.height) > 0.01
    assert forreal.difficulty(log.filter(is_retained)).identified == "if-smooth"


def test_skips_do_not_identify_a_fixed_skill():
    fixed = simulate_frame(Mechanism(300, 4, 4, skip_rate=0.1)).with_columns(
        pl.col("item", "order") + 100, skill=pl.lit("fixed")
    )
    free = simulate_frame(Mechanism(300, shuffled_fraction=1)).with_columns(skill=pl.lit("free"))
    result = forreal.difficulty(pl.concat([free, fixed]))
    reasons = {skill["skill"]: skill["reason"] for skill in result.to_dict()["skills"]}
    assert reasons == {"fixed": "skips", "free": None}
    assert (result.items["corrected"].is_null() == (result.items["skill"] == "fixed")).all()


def test_shuffled_rows_without_order_column_are_not_identified():
    frame = simulate_frame(Mechanism(50, row_order="random")).drop("order")
    result = forreal.difficulty(frame)
    assert (result.reason, result.variation["kind"]) == ("unknown-order", "unknown")
    assert assess_identifiability(forreal.read(frame)).overall.reason == "unknown-order"


@pytest.mark.parametrize(
    ("mechanism", "reason"),
    [(Mechanism(skip_rate=0.1), "skips"), (Mechanism(shuffled_fraction=0.003), None)],
)
def test_sampling_students_keeps_the_verdict(monkeypatch, mechanism, reason):
    monkeypatch.setattr(reference_order, "MIN_SAMPLE_ROWS", 1_000)
    assert forreal.difficulty(simulate_frame(mechanism)).reason == reason


@pytest.mark.parametrize("name", ["robotanik/solving_times.csv", "spatial-rotation/responses.csv"])
def test_real_logs_keep_random_student_effects(data_directory, name):
    assert forreal.difficulty(data_directory / "data" / name).student_effects == "random"


@pytest.mark.parametrize(
    "name", ["prediction/statics_test.tsv", "datashop/ds1465_transactions.txt"]
)
def test_real_logs_varied_by_skips_are_not_identified(data_directory, name):
    assert forreal.difficulty(data_directory / "data" / name).reason == "skips"
