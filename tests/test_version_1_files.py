"""Files with `format_version` 1 open, give the same results, and are saved without loss.

The fixtures and `expected.json` come from the first release, on simulated data. Never regenerate
them: they represent the files that users already have.
"""

import json
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import forreal

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "version_1"
LOG_PATH = FIXTURE_DIRECTORY / "log.csv"
TOLERANCE = 1e-9


class LeastAttemptedFirst(forreal.Policy):
    """The custom policy of the sequencer state in which `own_policy` is true."""

    def order(self, history, rng):
        attempt_counts = np.bincount(history.attempts().item, minlength=history.items)
        return np.lexsort((rng.random(history.items), attempt_counts))


def read_document(path):
    text = path.read_text(encoding="utf-8")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)


def load_sequencer(path):
    policy = LeastAttemptedFirst() if read_document(path)["own_policy"] else None
    return forreal.Sequencer.load(path, policy=policy)


def compute_predictions(path):
    prediction = forreal.load(path).predict(LOG_PATH)
    columns = prediction.to_frame().select("p_correct", "p_known_before", "p_known_after")
    mastery = prediction.mastery().sort("student", "skill").select("p_known", "practice_left")
    return columns.to_dict(as_series=False) | mastery.to_dict(as_series=False)


def compute_tracker_updates(path):
    """Apply the answers of `log.csv`, then answer streaks that reverse the saved streaks."""
    tracker = forreal.Tracker.load(path)
    item_column = read_document(path)["model"]["per"]
    results = {"p_correct": [], "mastery": [], "streak_mastery": []}
    for row in pl.read_csv(LOG_PATH).iter_rows(named=True):
        student, skill, item = row["student"], row["skill"], row[item_column]
        results["p_correct"].append(tracker.p_correct(student, skill, item=item))
        tracker.update(student, skill, correct=row["correct"], item=item)
        results["mastery"].append(tracker.mastery(student, skill))
    # A saved streak underflows a state probability, whose exponent is stored in `loans`. The
    # number of opposite answers after which mastery crosses 0.5 depends on that exponent.
    for student, correct in (("always-correct", 0), ("always-incorrect", 1)):
        for answer_count in range(1, 1001):
            mastery = tracker.update(student, "ratios", correct=correct, item="")
            if (mastery > 0.5) == correct or answer_count == 1000:
                results["streak_mastery"].append([answer_count, mastery])
                break
    return results


def compute_next_orders(path):
    sequencer = load_sequencer(path)
    orders = []
    for student_index in range(6):
        student = f"new-{student_index}"
        orders.append(sequencer.order(student))
        for position, item in enumerate(orders[-1]):
            seconds = 20 + (7 * student_index + 11 * position) % 30
            sequencer.record(student, item, seconds=seconds, correct=seconds < 40)
    return orders


def compute_simulation_summary(path):
    simulation = forreal.simulate(forreal.scenario(path), "random-share:0.3", seed=1)
    frame, truth = simulation.to_frame(), simulation.truth()
    summary = {"row_count": frame.height, "student_count": frame["student"].n_unique()}
    for name in ("correct", "seconds", "log_time"):
        if name in frame.columns:
            values = frame[name].cast(pl.Float64).to_numpy()
            summary[f"{name}_mean"] = float(values.mean())
            summary[f"{name}_weighted_mean"] = float(
                np.average(values, weights=np.arange(1, len(values) + 1))
            )
    columns = truth.select("item", "difficulty", "slope", "skill", "group", "base_position")
    return summary | {"truth": columns.to_dict(as_series=False)}


LOADERS = {
    "model": forreal.load,
    "tracker": forreal.Tracker.load,
    "sequencer": load_sequencer,
    "scenario": forreal.scenario,
}
RESULT_FUNCTIONS = {
    "model": compute_predictions,
    "tracker": compute_tracker_updates,
    "sequencer": compute_next_orders,
    "scenario": compute_simulation_summary,
}
FIXTURE_NAMES = sorted(
    path.name for kind in LOADERS for path in FIXTURE_DIRECTORY.glob(f"{kind}_*")
)


def get_kind(fixture_name):
    return fixture_name.partition("_")[0]


def assert_contains(actual, expected, key_path):
    """Assert that `actual` has every key and value of `expected`. Additional keys are allowed."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{key_path}.{key} is missing"
            assert_contains(actual[key], value, f"{key_path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{key_path} has a different length"
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{key_path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=TOLERANCE, abs=TOLERANCE), key_path
    else:
        assert actual == expected, key_path


@pytest.fixture(scope="module")
def expected_results():
    return read_document(FIXTURE_DIRECTORY / "expected.json")


def test_every_expected_result_has_a_fixture(expected_results):
    assert sorted(expected_results) == FIXTURE_NAMES


@pytest.mark.parametrize("fixture_name", FIXTURE_NAMES)
def test_fixture_gives_expected_results(fixture_name, expected_results):
    results = RESULT_FUNCTIONS[get_kind(fixture_name)](FIXTURE_DIRECTORY / fixture_name)
    assert_contains(results, expected_results[fixture_name], fixture_name)


@pytest.mark.parametrize("fixture_name", FIXTURE_NAMES)
def test_saving_preserves_keys_values_and_results(fixture_name, expected_results, tmp_path):
    kind = get_kind(fixture_name)
    fixture_path, output_path = FIXTURE_DIRECTORY / fixture_name, tmp_path / fixture_name
    LOADERS[kind](fixture_path).save(output_path)

    original = read_document(fixture_path)
    assert_contains(read_document(output_path), original, fixture_name)
    results = RESULT_FUNCTIONS[kind](output_path)
    assert_contains(results, expected_results[fixture_name], fixture_name)
