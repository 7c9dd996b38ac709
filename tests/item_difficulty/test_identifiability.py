"""Identifiability of the difficulty trend under various item orders."""

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.item_difficulty.identifiability import assess_identifiability


def compute_identifiability(orders, get_skill=lambda item: "all"):
    rows = [
        (str(student), str(item), get_skill(item))
        for student, order in enumerate(orders)
        for item in order
    ]
    frame = pl.DataFrame(rows, ["student", "item", "skill"], orient="row")
    return assess_identifiability(forreal.read(frame))


@pytest.mark.parametrize(
    ("policy", "identified", "nearly_fixed"),
    [
        ("ordered", "no", True),
        ("levels:27", "if-smooth", True),
        ("random-share:0.05", "yes", True),
        ("window:10", "yes", True),
        ("random", "yes", False),
    ],
)
@pytest.mark.parametrize("scenario", ["incremental", "diverse-attrition"])
def test_identifiability_matches_policy(scenario, policy, identified, nearly_fixed):
    log = forreal.simulate(scenario, policy=policy, students=300).log
    result = assess_identifiability(log).overall
    assert (result.identified, result.nearly_fixed) == (identified, nearly_fixed)


def test_variance_inflation_matches_dense_regression():
    rng = np.random.default_rng(0)
    orders = np.argsort(np.arange(9) + rng.normal(0, 1.5, (60, 9)), axis=1)
    items, k = np.eye(9)[orders.ravel()], np.tile(np.arange(1.0, 10), 60)
    trend = items.T @ np.log(k) - 60 * np.log(k).mean()

    def compute_trend_variance(columns):
        return trend @ np.linalg.inv(columns.T @ columns)[:9, :9] @ trend

    expected = compute_trend_variance(
        np.column_stack([items, k, np.log(k)])
    ) / compute_trend_variance(items)
    assert compute_identifiability(orders).overall.variance_inflation == pytest.approx(expected)


def test_fixed_tracks_are_not_identified():
    tracks = np.arange(100).reshape(5, 20)
    assert (
        compute_identifiability([tracks[student % 5] for student in range(100)]).overall.identified
        == "no"
    )


def test_one_skipped_item_does_not_identify_a_trend():
    orders = [np.delete(np.arange(30), 1), *[np.arange(30)] * 400]
    assert compute_identifiability(orders).overall.identified == "no"


def test_shuffling_whole_skills_leaves_the_order_within_them_fixed():
    rng = np.random.default_rng(0)
    orders = [rng.permutation(np.arange(20).reshape(4, 5)).ravel() for _ in range(50)]
    result = compute_identifiability(orders, lambda item: f"k{item // 5}")
    assert result.overall.identified == "no"
    assert result.nearly_fixed_skills == ["k0", "k1", "k2", "k3"]


def test_skills_are_assessed_separately():
    rng = np.random.default_rng(0)
    orders = [[*range(5), *(5 + rng.permutation(5))] for _ in range(50)]
    result = compute_identifiability(orders, lambda item: "fixed" if item < 5 else "free")
    assert {name: skill.identified for name, skill in result.skills.items()} == {
        "fixed": "no",
        "free": "yes",
    }


def test_multi_skill_attempt_counts_for_each_skill():
    rows = [
        (str(student), str(item), skill, 10 * student + item)
        for student in range(9)
        for item in range(4)
        for skill in "ab"
    ]
    frame = pl.DataFrame(rows, ["student", "item", "skill", "attempt"], orient="row")
    assert assess_identifiability(forreal.read(frame)).nearly_fixed_skills == ["a", "b"]


def test_single_item_skill_does_not_identify_fixed_order():
    result = compute_identifiability(
        [range(9)] * 30, lambda item: "single" if item == 4 else "rest"
    )
    assert result.overall.identified == "no"
