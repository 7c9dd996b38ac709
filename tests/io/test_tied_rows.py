"""Multi-skill attempts in a log without attempt ids."""

import numpy as np
import polars as pl
import pytest

import forreal

HEADER = "student,item,skill,order,correct\n"


@pytest.mark.parametrize(
    ("rows", "expected_count"),
    [
        ("s,i,a,1,1 s,i,b,1,1", 1),
        ("s,i,a,1, s,i,b,1,1", 1),  # a missing answer
        ("s,i,a,1,1 s,j,a,1,0 s,i,b,1,1", 2),  # not adjacent
        ("s,i,a,1,0 s,i,a,1,1", 2),  # a repeat under a coarse timestamp
        ("s,i,a,1,1 s,i,a,1,1 s,i,b,1,1 s,i,b,1,1", 2),
        ("s,i,a,1,0 s,i,b,1,0 s,i,a,1,1 s,i,b,1,1", 2),
        ("s,i,a,1,1 s,i,b,2,1", 2),
        ("s,i,a,1,1 s,j,b,1,1", 2),
        ("s,i,a,1,1 t,i,b,1,1", 2),
        ("s,i,a,1,1 s,i,b,1,0", 2),  # different answers
        ("s,i,a,1,1 s,i,b,,1", 2),  # a filled-in order
        ("s,,a,1,1 s,,b,1,1", 2),
        ("s,i,a~~b,1,1 s,i,a,1,1", 2),
    ],
)
def test_tied_rows_of_different_skills_are_one_attempt(write_file, rows, expected_count):
    log = forreal.read(write_file(HEADER + "\n".join([*rows.split(), "z,k,a,9,1"])))
    assert log.attempt_count - 1 == expected_count
    assert log.read_report.dropped == ()
    assert forreal.read(log.to_frame()).to_frame().equals(log.to_frame())


def test_distinct_attempt_ids_keep_tied_rows_separate_after_round_trip():
    columns = {"skill": ["a", "b", "a"], "order": [1, 1, 2], "attempt": [1, 2, 3]}
    log = forreal.read(pl.DataFrame({"student": "s", "item": "i", **columns}))
    assert log.attempt_count == forreal.read(log.to_frame()).attempt_count == 3


def test_counter_columns_do_not_hide_multi_skill_attempt(inspect_text):
    summary = inspect_text("student,item,skill,trial,attempt\ns,j,a,2,1\ns,i,a,1,1\ns,i,b,1,1\n")
    assert (summary["attempts"], summary["columns"]["order"]) == (2, "trial")


def test_evaluate_gives_chance_auc_on_coin_flips():
    rng = np.random.default_rng(0)
    student, order = np.divmod(np.arange(300 * 8), 8)
    columns = {"student": student, "order": order, "item": rng.integers(5, size=len(order))}
    attempts = pl.DataFrame(columns | {"correct": rng.integers(2, size=len(order))})
    frame = attempts.join(pl.DataFrame({"skill": list("abc")}), how="cross")
    with_ids = frame.with_columns(attempt="order")
    assert forreal.read(frame).to_frame().equals(forreal.read(with_ids).to_frame())
    scores = forreal.evaluate(frame, "ability", folds=2).to_frame()
    assert scores["auc"].max() == pytest.approx(0.5, abs=0.03)
