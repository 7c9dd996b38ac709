"""Regret of the `model` policy, compared with the ordering paper's three policies.

Run as `python -m studies.model_policy`.
"""

import argparse

from forreal.ordering.policies import PAPER_POLICIES
from forreal.simulation.race import run_race
from forreal.simulation.scenario_files import PAPER_SCENARIOS, resolve_scenario
from studies.difficulty import ANSWER_SCENARIO, ITEM_SLOPE_SCENARIO

MISSPECIFIED_SCENARIOS = (
    ITEM_SLOPE_SCENARIO,
    resolve_scenario("incremental").changed(name="Student-t(3) noise", times={"tails": 3}),
    resolve_scenario("diverse").changed(name="geometric drop-out", stopping={"mean_items": 15}),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    for scenario in (*PAPER_SCENARIOS, *MISSPECIFIED_SCENARIOS, ANSWER_SCENARIO):
        race = run_race([scenario], ["model", *PAPER_POLICIES], options.runs, options.seed)
        model, *baselines = race.entries
        regret = model.regret.mean()
        baseline_regret = min(baseline.regret.mean() for baseline in baselines)
        print(
            f"{model.scenario:20} model {regret:5.1f}  best baseline {baseline_regret:5.1f}  "
            f"ratio {baseline_regret / regret:4.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
