import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forreal


@pytest.fixture(scope="module")
def attempts():
    scenario = forreal.scenario("diverse").changed(students=300, items={"count": 8})
    return forreal.simulate(scenario, "random").to_frame()


def test_interval_width_matches_standard_error(attempts):
    times = pl.col("log_time")
    expected = attempts.group_by("item").agg(mean=times.mean(), sd=times.std()).sort("item")
    naive = forreal.naive_difficulty(attempts)
    np.testing.assert_allclose(naive.mean, expected["mean"])
    np.testing.assert_allclose(naive.high - naive.low, 3.92 * expected["sd"] / 300**0.5, rtol=0.12)
    assert naive.plot().axes[0].get_ylabel() == "Mean log time"


def test_result_is_invariant_to_jobs_row_order_and_student_ids(attempts):
    renamed = attempts.with_columns(pl.col("student").str.reverse()).sample(
        fraction=1, shuffle=True, seed=1
    )
    assert_frame_equal(
        forreal.naive_difficulty(attempts, jobs=1).to_frame(),
        forreal.naive_difficulty(renamed, jobs=2).to_frame(),
    )


def test_answers_give_error_rates_and_rare_items_have_no_interval():
    log = pl.DataFrame({"student": list("pqrs"), "item": list("aaab"), "correct": [1, 0, 0, None]})
    assert forreal.naive_difficulty(log).to_frame().rows() == [
        ("a", 3, pytest.approx(2 / 3), None, None),
        ("b", 0, None, None, None),
    ]
