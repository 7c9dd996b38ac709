from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare, spearmanr

import forreal
from forreal.ordering.agreement import compute_dense_ranks, compute_spearman_by_student
from forreal.ordering.history import Attempts, History
from forreal.ordering.permutations import sample_sorted_orders
from forreal.ordering.policies import resolve_policy

BASE = np.array([3, 0, 4, 1, 2])


def serve_orders(policy, student_count=6000):
    return resolve_policy(policy).serve(History(BASE), student_count, np.random.default_rng(0))


def assert_uniform_over(orders, permutation_count):
    counts = Counter(map(tuple, orders))
    assert len(counts) == permutation_count
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_random_policy_is_uniform_over_permutations():
    assert_uniform_over(serve_orders("random").orders, 120)


def test_window_policy_draws_uniformly_from_first_remaining_items():
    orders = serve_orders("window:3").orders
    assert_uniform_over(orders, 3 * 3 * 3 * 2)
    for order in set(map(tuple, orders)):
        remaining = list(BASE)
        for item in order:
            assert item in remaining[:3]
            remaining.remove(item)


def test_levels_policy_shuffles_only_within_levels():
    orders = serve_orders("levels:2").orders
    assert_uniform_over(orders, 6 * 2)
    assert (np.sort(orders[:, :3]) == np.sort(BASE[:3])).all()


def test_random_share_policy_keeps_base_order_for_other_students():
    batch = serve_orders("random-share:0.2")
    assert batch.explored.mean() == pytest.approx(0.2, abs=0.02)
    assert (batch.orders[~batch.explored] == BASE).all()
    assert_uniform_over(batch.orders[batch.explored], 120)


@pytest.mark.parametrize(
    "policy", ["ordered", "window:1", "levels:5", "levels:99", "random-share:0"]
)
def test_degenerate_parameters_give_base_order(policy):
    assert (serve_orders(policy, 20).orders == BASE).all()


def test_sorted_orders_put_nan_first_and_shuffle_ties():
    sort_keys = np.array([2.0, np.nan, 1.0, 1.0, np.nan])
    orders = sample_sorted_orders(sort_keys, 400, np.random.default_rng(0))
    assert_uniform_over(orders, 4)
    assert (np.sort(orders[:, :2]) == [1, 4]).all() and (orders[:, 4] == 0).all()


@pytest.mark.parametrize(
    ("policy", "get_training_students"),
    [
        ("first-k:7", lambda student, explored: range(7) if student >= 7 else []),
        ("periodic:7", lambda student, explored: range(student // 7 * 7)),
        ("epsilon-greedy:0.2", lambda student, explored: np.flatnonzero(explored[:student])),
    ],
)
def test_adaptive_policies_sort_by_means_of_training_students(policy, get_training_students):
    scenario = forreal.scenario("diverse").changed(students=60, items={"count": 6})
    simulation = forreal.simulate(scenario, policy)
    orders = simulation.log.item.codes.reshape(60, 6)
    times_by_item = np.take_along_axis(
        simulation.log.log_time.reshape(60, 6), orders.argsort(), axis=1
    )
    checked_count = 0
    for student in np.flatnonzero(~simulation.explored):
        if len(training_students := list(get_training_students(student, simulation.explored))):
            assert (
                orders[student] == times_by_item[training_students].mean(axis=0).argsort()
            ).all()
            checked_count += 1
    assert checked_count > 30


def test_history_means_support_any_prefix_in_any_call_order():
    history = History(np.arange(2))
    for time in (1.0, 3.0, 8.0):
        attempts = Attempts(np.array([0, 1]), np.zeros(1, np.int32), np.ones(1), np.array([time]))
        history.add(attempts, np.array([time > 1]))
    means = [history.mean_hardness(student_count)[0] for student_count in (3, 1, 2, 99)]
    assert means == [4, 1, 2, 4]
    np.testing.assert_equal(history.mean_hardness(explored_only=True), [5.5, np.nan])


def test_spearman_by_student_agrees_with_scipy_on_subsets_with_ties():
    rng = np.random.default_rng(0)
    difficulty, lengths = rng.integers(8, size=12).astype(float), np.array([12, 0, 5, 1, 7])
    orders = [rng.permutation(12)[:length].astype(np.int32) for length in lengths]
    expected = [
        spearmanr(range(len(order)), difficulty[order]).statistic if len(order) > 1 else np.nan
        for order in orders
    ]
    actual = compute_spearman_by_student(
        np.concatenate(orders), lengths, compute_dense_ranks(difficulty)
    )
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("model:3", "takes no parameter"),
        ("greedy", "'greedy'. policy= must be ordered, random, random-share:0.05, .*periodic:20"),
        ("window:0", "width of the policy window must be an integer from 1"),
        ("window:2.5", "an integer"),
        ("levels:", "level count of the policy levels"),
        ("first-k:inf", "an integer"),
        ("random-share:1.5", "probability .* from 0 to 1, not 1.5"),
        ("epsilon-greedy:nan", "from 0 to 1"),
        ("epsilon-greedy:5%", "not '5%'"),
        ("random:3", "takes no parameter"),
        (forreal.Policy, "instance"),
    ],
)
def test_invalid_policy_error_lists_valid_values(policy, message):
    with pytest.raises(forreal.InputError, match=message):
        resolve_policy(policy)
