"""The treatment of irregular input: outliers, repeats, censoring, rare items and tiny logs."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forreal
from forreal.item_difficulty.estimation import estimate_log_difficulty

OUTLIER_SECONDS = 23 * 3600.0


def simulate_frame(student_count=40, item_count=6, seed=0, noise_sd=0.4):
    """Return a log of shuffled items that take about a minute. Item i has difficulty i / 5."""
    rng = np.random.default_rng(seed)
    item = rng.permuted(np.tile(np.arange(item_count), (student_count, 1)), axis=1)
    linear_predictor = (
        item / 5 - np.arange(item_count) / 10 + rng.normal(0, 0.5, (student_count, 1))
    )
    columns = {
        "student": np.arange(student_count).repeat(item_count),
        "item": item,
        "order": np.tile(np.arange(item_count), student_count),
        "seconds": 50 * np.exp(linear_predictor + rng.normal(0, noise_sd, item.shape)),
        "correct": (rng.logistic(size=item.shape) > linear_predictor).astype(int),
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def estimate_items(frame, measure=None):
    return forreal.difficulty(frame, measure=measure).items.sort("item")


@pytest.mark.parametrize("student_count", [6, 30, 300])
@pytest.mark.parametrize("row", [0, 16])
def test_outlier_time_is_excluded_and_counted(student_count, row):
    frame = simulate_frame(student_count)
    with_outlier = frame.with_columns(frame["seconds"].clone().scatter(row, OUTLIER_SECONDS))
    before, after = estimate_items(frame), estimate_items(with_outlier)
    assert ((after["corrected"] - before["corrected"]).abs() < before["error"]).all()
    assert forreal.difficulty(with_outlier).counts["idle"] == 1
    assert "1 idle attempt" in repr(forreal.difficulty(with_outlier))


def test_item_with_only_an_outlier_has_no_estimate():
    single_attempt = pl.DataFrame(
        [(0, 9, 6, OUTLIER_SECONDS, 1)], simulate_frame().schema, orient="row"
    )
    result = forreal.difficulty(pl.concat([simulate_frame(), single_attempt]))
    assert result.items.filter(item="9")["corrected"].item() is None
    assert result.counts["idle"] == 1


def test_repeated_attempts_are_excluded_and_counted():
    frame = simulate_frame()
    repeats = frame.head(9).with_columns(pl.col("order") + 0.5, seconds=1.0)
    assert_frame_equal(
        estimate_items(pl.concat([frame, repeats], how="vertical_relaxed")), estimate_items(frame)
    )
    assert forreal.difficulty(pl.concat([frame, frame.head(9)])).counts["repeats"] == 9


def test_unsolved_attempts_are_right_censored():
    frame = simulate_frame(1500, noise_sd=0.8)
    timeout = pl.Series(np.random.default_rng(1).lognormal(4.6, 0.3, frame.height))
    censored = frame.with_columns(
        correct=(pl.col("seconds") < timeout).cast(int),
        seconds=pl.min_horizontal("seconds", timeout),
    )
    result = estimate_log_difficulty(replace(forreal.read(censored), correct_means_solved=True))
    items, expected = result.items.sort("item"), (np.arange(6) - 2.5) / 5
    assert result.counts.censored_count == (censored["correct"] == 0).sum()
    assert items["corrected"].to_numpy() == pytest.approx(expected, abs=0.06)
    assert np.ptp(items["naive"].to_numpy()) < 0.7


def test_item_without_errors_is_easiest_and_finite():
    frame = simulate_frame(200).with_columns(
        correct=(pl.col("correct") == 1) | (pl.col("item") == 3)
    )
    easiest = forreal.difficulty(frame, measure="correct").items.row(-1, named=True)
    assert easiest["item"] == "3"
    assert -20 < easiest["low"] < easiest["corrected"] < -3


def test_disconnected_groups_are_centered_separately():
    slow = simulate_frame(seed=1).with_columns(
        pl.col("student", "item") + 100, pl.col("seconds") * 20
    )
    result = forreal.difficulty(pl.concat([simulate_frame(), slow]))
    means = result.items.group_by("group").agg(pl.col("corrected").mean())["corrected"]
    assert means.to_list() == pytest.approx([0, 0])
    assert "share no students" in repr(result)


def test_only_skill_with_fixed_order_lacks_estimates():
    fixed = simulate_frame(seed=1).with_columns(item=pl.col("order") + 10, skill=pl.lit("fixed"))
    free = simulate_frame().with_columns(pl.col("order") + 6, skill=pl.lit("free"))
    items = estimate_items(pl.concat([fixed, free]))
    assert (items["corrected"].is_null() == (items["skill"] == "fixed")).all()


def test_correction_removes_per_skill_learning():
    scenario = forreal.scenario("diverse").changed(students=500, items={"count": 24, "skills": 4})
    simulation = forreal.simulate(scenario, policy="random-share:0.1")
    items = estimate_items(simulation.log).join(simulation.truth(), "item")
    assert (items["corrected"] - items["difficulty"]).std() < 0.1


@pytest.mark.parametrize("measure", ["time", "correct"])
@pytest.mark.parametrize("tie_size", [1, 2])
def test_estimates_are_invariant_to_row_order_and_ids(measure, tie_size):
    frame = simulate_frame(30, 8).with_columns(pl.col("order") // tie_size)
    permuted = frame.sample(fraction=1, shuffle=True, seed=0).with_columns(
        student=77 - pl.col("student"), item=9 - pl.col("item")
    )
    renamed = estimate_items(permuted, measure).reverse().drop("item")
    assert_frame_equal(renamed, estimate_items(frame, measure).drop("item"), check_exact=True)


@pytest.mark.parametrize(("student_count", "item_count"), [(1, 1), (1, 5), (5, 1), (2, 2)])
@pytest.mark.filterwarnings("error")
def test_tiny_logs_give_finite_numbers_or_none(student_count, item_count):
    result = forreal.difficulty(simulate_frame(student_count, item_count))
    assert ("Identified" in repr(result)) == (item_count > 1)
    assert result.items.height == item_count
    assert result.items.select(pl.col(pl.Float64).is_finite().all()).row(0).count(False) == 0


def test_constant_times_fall_back_to_answers():
    assert_frame_equal(
        estimate_items(simulate_frame().with_columns(seconds=60)),
        estimate_items(simulate_frame(), "correct"),
    )


@pytest.mark.parametrize(
    ("frame", "measure", "message"),
    [
        (simulate_frame().drop("item"), None, "needs items.*with item="),
        (simulate_frame().drop("seconds", "correct"), None, "has neither"),
        (simulate_frame().drop("seconds"), "time", "Use measure='correct'"),
        (simulate_frame().with_columns(correct=1), "correct", "Every first answer is right"),
        (simulate_frame().with_columns(seconds=60), "time", "Every solving time is the same"),
        (simulate_frame(), "speed", "must be time or correct"),
    ],
)
def test_unmeasurable_log_raises_input_error(frame, measure, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.difficulty(frame, measure=measure)
