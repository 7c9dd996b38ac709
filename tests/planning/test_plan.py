"""Scenario fitting and the recommendation of `plan`."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.planning import plan as planning
from studies.difficulty import ANSWER_SCENARIO
from studies.plan import compute_difficulty_rmse

SMALL_SCENARIO = forreal.scenario("diverse").changed(
    students=300, items={"count": 12}, times={"noise": 0.7}, stopping={"mean_items": 20}
)


@pytest.fixture(autouse=True)
def limit_run_count(monkeypatch):
    monkeypatch.setattr(planning, "MIN_RUNS", 3)
    monkeypatch.setattr(planning, "MAX_RUNS", 3)


def get_design(plan, policy):
    return plan.to_frame().row(by_predicate=pl.col("policy") == policy, named=True)


def test_fitted_scenario_recovers_generating_scenario():
    simulation = forreal.simulate(SMALL_SCENARIO, policy="random-share:0.3", students=1000)
    plan = forreal.plan(simulation.log, students=100)
    (scenario,) = plan.scenarios
    truth = simulation.truth().sort("base_position")
    assert scenario.items.base_order == truth["item"].to_list()
    assert np.std(scenario.items.difficulty - truth["difficulty"].to_numpy()) < 0.06
    assert scenario.learning.curve == pytest.approx(np.arange(12) / 2, abs=0.2)
    assert (scenario.times.noise, scenario.skill.sd) == pytest.approx((0.7, 3), rel=0.07)
    assert np.dot(scenario.stopping.lengths, range(1, 13)) == len(simulation.log)
    assert plan.current_rmse == pytest.approx(compute_difficulty_rmse(simulation), rel=0.6)


def test_plan_from_fixed_order_reaches_target_rmse():
    plan = forreal.plan(forreal.simulate(SMALL_SCENARIO, policy="ordered").log)
    assert len(plan.scenarios) == 3 and plan.current_rmse is None
    assert get_design(plan, "ordered")["students_needed"] is None
    assert get_design(plan, plan.recommended)["spearman_usual"] > 0.6
    planned_scenario = SMALL_SCENARIO.changed(students=plan.students_needed)
    simulations = (
        forreal.simulate(planned_scenario, policy=plan.recommended, seed=seed) for seed in range(8)
    )
    rmses = [compute_difficulty_rmse(simulation) for simulation in simulations]
    assert np.mean(rmses) < 1.3 * plan.precision


def test_plan_is_invariant_to_names_and_jobs():
    scenario = ANSWER_SCENARIO.changed(students=100, items={"count": 5})
    frame = forreal.simulate(scenario, policy="random-share:0.5").to_frame()
    renamed = frame.with_columns((pl.col("student", "item").hash() % 10**9).cast(pl.String))
    expected = forreal.plan(frame, precision=0.4, jobs=1).to_dict()
    renamed = renamed.rename({"item": "exercise_code"})
    assert forreal.plan(renamed, precision=0.4, jobs=2, item="exercise_code").to_dict() == expected


def test_command_saves_scenario_that_simulates(tmp_path, capsys):
    log, scenario_path = tmp_path / "log.csv", tmp_path / "fitted.toml"
    forreal.simulate(SMALL_SCENARIO, policy="window:4", students=80).save(log)
    assert run_command_line(["plan", str(log), "--json", "-o", str(scenario_path)]) == 0
    output = json.loads(capsys.readouterr().out)
    assert output["recommended"] in [design["policy"] for design in output["designs"]]
    assert {"policy", "rmse", "spearman_served"} <= set(output["designs"][0])
    simulated_log = forreal.simulate(scenario_path, policy=output["recommended"]).log
    assert simulated_log.item.names.equals(forreal.read(log).item.names)


def test_large_course_is_limited_to_most_attempted_items(tmp_path):
    scenario = SMALL_SCENARIO.changed(students=200, items={"count": 400, "skills": 3})
    plan = forreal.plan(forreal.simulate(scenario, policy="random").log, students=100, precision=2)
    assert plan.scenario.items.size == 150
    assert "150 most attempted of the 400" in repr(plan)
    assert plan.save(tmp_path / "plan.svg").stat().st_size > 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"students": 0}, "^students= must be 1 or more"),
        ({"precision": 0.0}, "^precision= must be an RMSE"),
        ({}, "two items"),
    ],
)
def test_invalid_input_raises_input_error(options, message):
    frame = pl.DataFrame({"student": ["a", "b"], "item": ["x", "y"], "seconds": [3, 4]})
    with pytest.raises(forreal.InputError, match=message):
        forreal.plan(frame, **options)


def test_summary_notes_real_orders_better_than_median_order(data_directory):
    plan = forreal.plan(data_directory / "data/robomission/task_sessions.csv")
    assert plan.to_dict()["now"]["spearman_served"] > 0.3
    assert get_design(plan, "ordered")["spearman_served"] < 0.3
    assert "--items" in repr(plan)


def test_too_few_students_raise_input_error():
    log = forreal.simulate("incremental", "random", students=2).log
    with pytest.raises(forreal.InputError, match="5 students or more"):
        forreal.plan(log)
