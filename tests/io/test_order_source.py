"""Whether a log's order is recorded, assumed or unknown."""

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.data.order_source import OrderSource, detect_order_source


def build_frame(student_count=40, item_count=10):
    rng = np.random.default_rng(0)
    item = rng.permuted(np.tile(np.arange(item_count), (student_count, 1)), axis=1).ravel()
    student = np.arange(student_count).repeat(item_count)
    step = np.tile(np.arange(item_count), student_count)
    columns = {"student": student, "item": item, "correct": rng.integers(2, size=len(item))}
    start = rng.uniform(0, 5 * item_count, student_count)[student]
    return pl.DataFrame(columns | {"order": start + step, "step": step})


def detect_without_order(frame, **options):
    return detect_order_source(forreal.read(frame.drop("order", "step"), **options))


def test_order_column_and_simulation_are_recorded():
    assert detect_order_source(forreal.read(build_frame())) is OrderSource.RECORDED
    log = forreal.simulate("incremental", students=3).log
    assert detect_order_source(log) is OrderSource.RECORDED


def test_gradebook_order_comes_from_columns():
    log = forreal.read({"student": ["a", "b"], "q1": [1, 0], "q2": [0, 1]}, layout="wide")
    assert detect_order_source(log) is OrderSource.COLUMNS


@pytest.mark.parametrize("sort_column", ["student", "order", "step"])
def test_grouped_or_chronological_rows_give_row_order(sort_column):
    frame = build_frame().sort(sort_column, maintain_order=True)
    assert detect_without_order(frame) is OrderSource.ROW_ORDER


def test_filtered_rows_of_one_student_give_row_order():
    assert detect_without_order(build_frame(1, 200), where="correct=1") is OrderSource.ROW_ORDER


@pytest.mark.parametrize("shape", [(8, 5), (2, 500), (3000, 2), (2000, 40)])
def test_shuffled_rows_are_unknown_unless_declared(shape):
    frame = build_frame(*shape).sample(fraction=1, shuffle=True, seed=0)
    assert detect_without_order(frame) is OrderSource.UNKNOWN
    assert detect_without_order(frame, order="none") is OrderSource.ROW_ORDER


def test_rows_grouped_by_item_are_unknown():
    assert detect_without_order(build_frame().sort("item", "student")) is OrderSource.UNKNOWN
