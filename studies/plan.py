"""The RMSE reached by following a plan in the true scenario, against the plan's target."""

import argparse

import numpy as np

from forreal.item_difficulty.estimation import estimate_log_difficulty
from forreal.planning.plan import plan_order
from forreal.simulation.scenario_files import PAPER_SCENARIOS, resolve_scenario
from forreal.simulation.simulator import simulate_log
from studies.difficulty import ANSWER_SCENARIO, ITEM_SLOPE_SCENARIO

CASES = [
    *((name, "ordered") for name in PAPER_SCENARIOS),
    (ITEM_SLOPE_SCENARIO, "ordered"),
    (ANSWER_SCENARIO, "ordered"),
    ("incremental", "window:10"),
    ("diverse-attrition", "random-share:0.05"),
]


def compute_difficulty_rmse(simulation):
    """Return the centred RMSE of corrected difficulty, or of naive where there is no other."""
    items = estimate_log_difficulty(simulation.log).items.join(simulation.truth(), "item")
    truth = items.get_column("effective_difficulty", default=items["difficulty"])
    return (items["corrected"].fill_null(items["naive"]) - truth).std(ddof=0)


def follow_plan(scenario, policy, seed, run_count):
    """Plan from one log under `policy`. Return a table row with the mean RMSE of following it."""
    plan = plan_order(simulate_log(scenario, policy, seed).log)
    planned_scenario = scenario.changed(students=plan.students_needed)
    rmses = [
        compute_difficulty_rmse(simulate_log(planned_scenario, plan.recommended, run_seed))
        for run_seed in range(seed + 1, seed + 1 + run_count)
    ]
    return (
        f"{plan.recommended:18} {plan.students_needed:6,} students  "
        f"RMSE {np.mean(rmses):.3f} (target {plan.precision:g})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    for source, policy in CASES:
        scenario = resolve_scenario(source)
        row = follow_plan(scenario, policy, options.seed, options.runs)
        print(f"{scenario.name:20}{policy:18} -> {row}", flush=True)


if __name__ == "__main__":
    main()
