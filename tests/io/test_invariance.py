"""Results are invariant to row order, id names and the file format."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import forreal
from forreal.io.writers import TABLE_SUFFIXES

EDGE_CASE_IDS = [
    "007",
    "7",
    "7.0",
    "NA",
    "=1+1",
    "<b>",
    "a,b",
    'say "x"',
    "a;b",
    "é",
    "x\ty",
    "1e3",
    "#N/A",
]


@st.composite
def frames(draw):
    size = draw(st.integers(2, 25))

    def draw_column(cells, **options):
        return draw(st.lists(cells, min_size=size, max_size=size, **options))

    ids = st.sampled_from(EDGE_CASE_IDS)
    orders = st.integers(-50, 50) | st.integers(1, 800).map(lambda eighths: eighths / 8)
    timestamps = st.integers(0, 10**8).map(
        lambda second: np.datetime64("2020-01-01") + np.timedelta64(second, "s")
    )
    order = draw_column(draw(st.sampled_from([orders.map(float), timestamps])), unique=True)
    return pl.DataFrame(
        {
            "student": draw_column(ids),
            "item": draw_column(ids),
            "skill": pl.Series(draw_column(st.none() | ids | st.just("7~~é")), dtype=pl.String),
            "correct": [1, *draw_column(st.sampled_from([0, 1, None]))[1:]],
            "seconds": pl.Series(draw_column(st.none() | st.integers(1, 10**6)), dtype=pl.Float64)
            / 1000,
            "order": np.array(
                order, "datetime64[ms]" if isinstance(order[0], np.datetime64) else float
            ),
        }
    )


@given(frames(), st.integers(0, 1000))
def test_read_is_invariant_to_row_order(frame, seed):
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    assert_frame_equal(forreal.read(shuffled).to_frame(), forreal.read(frame).to_frame())


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@settings(max_examples=12)
@given(frame=frames())
def test_save_and_read_round_trip(suffix, frame):
    log = forreal.read(frame)
    with tempfile.TemporaryDirectory() as directory:
        saved = forreal.read(log.save(Path(directory, f"log{suffix}")))
    assert_frame_equal(saved.to_frame(), log.to_frame(), check_exact=True)


def run_analyses(source, original_ids=None):
    """Return the tables of three analyses, with ids mapped back by `original_ids`."""
    tables = [
        forreal.fit(source)
        .to_frame()
        .select(pl.col("skill").alias("id"), "log_likelihood", "learn"),
        forreal.order(source).to_frame().select(pl.col("item").alias("id"), "median_position"),
        forreal.difficulty(source)
        .to_frame()
        .select(pl.col("item").alias("id"), "naive", "corrected"),
    ]
    return [
        table.with_columns(pl.col("id").replace(original_ids or {})).sort("id") for table in tables
    ]


@pytest.mark.parametrize("seed", range(3))
def test_analyses_are_invariant_to_row_order_ids_and_file_format(seed, tmp_path):
    rng = np.random.default_rng(seed)
    items = np.concatenate([rng.permutation(12) for _ in range(60)])
    positions = np.tile(np.arange(12), 60)
    frame = pl.DataFrame(
        {
            "student": [f"s{number}" for number in np.repeat(np.arange(60), 12)],
            "item": [f"i{item}" for item in items],
            "skill": [f"k{item % 2}" for item in items],
            "correct": rng.random(720) < 0.3 + 0.05 * positions,
            "seconds": np.exp(rng.normal(3 + 0.1 * (items - positions))).round(2),
            "order": positions,
        }
    )
    ids = pl.col("student", "item", "skill")
    old_ids = frame.select(ids).unpivot()["value"].unique().sort().to_list()
    new_ids = [str(number) for number in rng.permutation(len(old_ids))]
    transformed = frame.with_columns(ids.replace(old_ids, new_ids)).sample(
        fraction=1, shuffle=True, seed=seed
    )
    transformed.write_csv(tmp_path / "log.csv", separator=";", decimal_comma=True)
    actual_tables = run_analyses(tmp_path / "log.csv", dict(zip(new_ids, old_ids, strict=True)))
    for table, expected in zip(actual_tables, run_analyses(frame), strict=True):
        assert_frame_equal(table, expected, abs_tol=1e-6)
