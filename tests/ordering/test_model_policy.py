import numpy as np
import pytest
from scipy.stats import spearmanr

import forreal
from forreal.ordering.model_policy import compute_refit_points
from forreal.simulation.race import run_race
from studies.difficulty import ANSWER_SCENARIO


def compute_spearman(order, simulation):
    truth = dict(simulation.truth().select("item", "difficulty").iter_rows())
    return spearmanr(range(len(order)), [truth[item] for item in order]).statistic


def draw_model_order(simulation):
    return forreal.next_order(simulation.log, policy="model").order


@pytest.mark.parametrize(
    ("scenario", "factor"), [("step", 3), ("diverse-attrition", 3), (ANSWER_SCENARIO, 1.5)]
)
def test_model_policy_has_lower_regret_than_paper_policies(scenario, factor):
    small_scenario = forreal.scenario(scenario).changed(students=300)
    policies = ["model", "first-k:20", "epsilon-greedy:0.05", "periodic:20"]
    entries = run_race([small_scenario], policies, run_count=2).entries
    model_regret, *baseline_regrets = (entry.regret.mean() for entry in entries)
    assert model_regret < min(baseline_regrets) / factor


def test_refit_points_grow_by_ten_percent():
    assert [compute_refit_points(n) for n in (0, 1, 19, 20, 21)] == [
        (0, 1),
        (1, 2),
        (19, 20),
        (20, 22),
        (20, 22),
    ]
    last_refit, next_refit = compute_refit_points(1000)
    assert last_refit <= 1000 < next_refit <= 1.1 * last_refit


@pytest.mark.parametrize("policy", ["levels:27", "window:10"])
def test_model_policy_separates_sorted_base_order_from_learning(policy):
    simulation = forreal.simulate("incremental", policy=policy, students=400)
    assert compute_spearman(draw_model_order(simulation), simulation) > 0.99


def test_model_policy_shuffles_after_fixed_order():
    log = forreal.simulate("incremental", policy="ordered", students=60).log
    first, second = (forreal.next_order(log, policy="model", seed=seed) for seed in (0, 1))
    is_equal = np.array(first.order) == np.array(second.order)
    assert is_equal.mean() < 0.1


def test_model_sequencer_learns_from_answers_and_survives_round_trip():
    rng, items = np.random.default_rng(0), list("dbeca")
    sequencer = forreal.Sequencer(items, policy="model")
    for student in range(45):
        for index, item in enumerate(sequencer.order()):
            difficulty = 2 * ("abcde".index(item) - 2) - 0.3 * index
            sequencer.record(student, item, correct=bool(rng.logistic() > difficulty))
    restored = forreal.Sequencer.from_json(sequencer.to_json())
    order = sequencer.order()
    assert restored.order() == order
    assert set(order[:2]) == {"a", "b"} and order[2] == "c"
