import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress, rankdata

import forreal
from forreal.ordering.profile import LETTER_VALUE_TAILS, compute_order_profile

ROWS = st.lists(
    st.tuples(st.sampled_from("pqrs"), st.sampled_from("abcde"), st.integers(0, 6)), min_size=1
)


def build_frame(rows):
    return pl.DataFrame(rows, schema=["student", "item", "order"], orient="row")


def compute_reference_positions(rows):
    if len({order for *_, order in rows}) == 1:  # a constant order means row order
        rows = [(student, item, row) for row, (student, item, _) in enumerate(rows)]
    first_attempts, positions_by_item = {}, {}
    for student, item, order in sorted(rows, key=lambda row: row[2]):
        first_attempts.setdefault(student, {}).setdefault(item, order)
    for order_by_item in first_attempts.values():
        for item, position in zip(
            order_by_item, rankdata(list(order_by_item.values())), strict=True
        ):
            positions_by_item.setdefault(item, []).append(position)
    return positions_by_item


@given(ROWS)
def test_profile_matches_reference_implementation(rows):
    expected, profile = (
        compute_reference_positions(rows),
        compute_order_profile(forreal.read(build_frame(rows))),
    )
    assert profile.first_attempt_count + profile.excluded_count == len(rows)
    for index, item in enumerate(profile.items):
        assert profile.median_position[index] == np.median(expected[item])
        assert profile.item_student_counts[index] == len(expected[item])
        quantiles = [np.quantile(expected[item], [tail, 1 - tail]) for tail in LETTER_VALUE_TAILS]
        np.testing.assert_allclose(profile.letter_values[index], quantiles)
    if len(expected) > 1:
        line = linregress(range(1, len(expected) + 1), sorted(map(np.median, expected.values())))
        assert (profile.slope, profile.intercept) == pytest.approx((line.slope, line.intercept))


def test_five_fixed_tracks_have_slope_one_fifth():
    rows = [(str(track), f"{track}-{step}", step) for track in range(5) for step in range(20)]
    assert forreal.order(build_frame(rows)).slope == pytest.approx(0.2, abs=0.001)


def test_one_item_has_no_slope():
    profile = forreal.order(build_frame([("p", "a", 1), ("q", "a", 1)]))
    assert profile.to_dict()["slope"] is None
    assert "no slope" in repr(profile)
    assert profile.plot().axes


def test_error_names_log_without_items():
    answers = pl.DataFrame({"student": ["p"], "correct": [1]})
    with pytest.raises(forreal.InputError, match=r"spring: .*needs items"):
        forreal.order({"spring": answers}, each=True)


def test_equal_file_names_are_disambiguated_by_directory(tmp_path):
    paths = [tmp_path / year / "log.csv" for year in ("2024", "2025")]
    for path in paths:
        path.parent.mkdir()
        build_frame([("p", "a", 1), ("p", "b", 2)]).write_csv(path)
    names = forreal.order(paths, each=True).to_frame()["log"].to_list()
    assert names == ["2024/log.csv", "2025/log.csv"]


@pytest.mark.parametrize(
    ("file", "student_count", "item_count", "slope"),
    [
        ("robomission/task_sessions.csv", 250, 86, 0.761),
        ("robotanik/solving_times.csv", 10_463, 77, 0.753),
    ],
)
def test_real_logs_have_recorded_slopes(data_directory, file, student_count, item_count, slope):
    profile = forreal.order(data_directory / "data" / file)
    assert (profile.student_count, len(profile.items)) == (student_count, item_count)
    assert round(profile.slope, 3) == slope


def test_ordering_functions_accept_read_options():
    frame = pl.DataFrame({"who": list("ppqq"), "what": list("baba"), "outcome": [1, 0, 1, 1]})
    options = {"student": "who", "item": "what", "correct": "outcome"}
    assert forreal.order(frame, **options).items.to_list() == ["b", "a"]
    assert forreal.order([frame, frame], each=True, **options).profiles[1].slope == 1
    assert forreal.naive_difficulty(frame, **options).mean.tolist() == [0.5, 0]
    assert forreal.next_order(frame, policy="periodic:1", **options).order == ["b", "a"]
    sequencer = forreal.Sequencer(["a", "b"], "periodic:1")
    sequencer.record_log(frame, **options)
    assert sequencer.order() == ["b", "a"]
    with pytest.raises(forreal.InputError, match="by="):
        sequencer.record_log(frame, by="who", **options)
