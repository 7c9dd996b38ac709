import numpy as np
import pytest
from scipy.stats import spearmanr

import forreal

SMALL_SCENARIO = forreal.scenario("diverse").changed(students=60, items={"count": 12})


def compute_reference_regret(simulation):
    log = simulation.log
    sequences = np.split(simulation.difficulty[log.item.codes], log.compute_student_offsets()[1:-1])
    return sum(
        1 - spearmanr(range(len(sequence)), sequence).statistic
        for sequence in sequences
        if len(sequence) > 1
    )


def test_regret_matches_scipy_on_scored_logs():
    scenario = SMALL_SCENARIO.changed(stopping={"mean_items": 4})
    race = forreal.race(
        scenario, ["window:4", "periodic:5"], runs=3, score=compute_reference_regret
    )
    for entry in race.entries:
        np.testing.assert_allclose(entry.regret, entry.scores)
        assert len(set(entry.scores)) == 3


def test_score_function_receives_attributes_of_simulation_result():
    scenario = SMALL_SCENARIO.changed(times={}, answers={"model": "bkt"})
    (entry,) = forreal.race(scenario, "random", runs=1, score=lambda simulation: simulation).entries
    actual, expected = entry.scores[0], forreal.simulate(scenario, "random")
    for method in ("to_frame", "truth", "student_truth"):
        assert getattr(actual, method)().equals(getattr(expected, method)())
    for name in ("known", "difficulty", "starting_skill", "explored", "policy", "seed"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    assert (len(actual.log), actual.scenario) == (len(expected.log), scenario)


def test_full_order_regret_ignores_dropout():
    race = forreal.race(
        [SMALL_SCENARIO, SMALL_SCENARIO.changed(stopping={"mean_items": 2})], "random", runs=20
    )
    without_dropout, with_dropout = race.entries
    assert (without_dropout.scenario, with_dropout.scenario) == ("diverse", "diverse (2)")
    np.testing.assert_allclose(with_dropout.regret_full_order, without_dropout.regret)
    assert without_dropout.regret.mean() == pytest.approx(60, abs=2)


def test_entry_is_invariant_to_jobs_and_other_policies():
    single_policy = forreal.race(SMALL_SCENARIO, "first-k:10", runs=4, jobs=1).entries[0]
    ordered, second_policy = forreal.race(
        SMALL_SCENARIO, ["ordered", "first-k:10"], runs=4, jobs=2
    ).entries
    np.testing.assert_array_equal(single_policy.curves, second_policy.curves)
    assert single_policy.curve_student_counts.tolist() == [10, 20, 30, 40, 50, 60]
    np.testing.assert_allclose(ordered.regret, 0, atol=1e-9)


def test_one_item_one_student_and_one_run_give_no_correlation():
    race = forreal.race(SMALL_SCENARIO.changed(students=1, items={"count": 1}), runs=1)
    result = race.to_dict()["results"][0]
    assert (result["regret"], result["regret_sd"], result["spearman"]) == (0, None, None)
    assert race.plot().axes


@pytest.mark.parametrize(
    ("scenarios", "policies", "runs"),
    [([], "random", 1), ("step", [], 1), ("step", "random", 0), ("step", "random", 10**9)],
)
def test_empty_or_oversized_race_is_rejected(scenarios, policies, runs):
    with pytest.raises(forreal.InputError):
        forreal.race(scenarios, policies, runs=runs)
