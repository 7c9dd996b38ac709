"""The type I error rate and the power of the check of solving times."""

import argparse
from collections import Counter

from forreal.data.measure import TIME
from forreal.model_checking.monte_carlo.runner import run_tests
from forreal.model_checking.times.bootstrap import build_time_tests
from forreal.reporting.text.check import describe_cause
from forreal.simulation.race import run_race
from forreal.simulation.scenario_files import resolve_scenario

REPLICATE_COUNT = 59
BASE = resolve_scenario("diverse").changed(students=200, items={"count": 20})

# Each case is a scenario and an ordering policy.
NULL_CASES = {
    "fixed order": (BASE, "ordered"),
    "random order, 50 students": (BASE.changed(students=50), "random"),
    "slow students run out of time": (BASE.changed(stopping={"budget": 0.6}), "random-share:0.1"),
    "geometric drop-out": (BASE.changed(stopping={"mean_items": 6}), "window:5"),
    "four skills": (BASE.changed(items={"skills": 4}), "random-share:0.3"),
}
ALTERNATIVE_CASES = {
    "Student-t(5) noise": (BASE.changed(times={"tails": 5}), "random"),
    "step learning": (BASE.changed(learning={"shape": "step"}), "random"),
    "skill matters more on some items": (BASE.changed(items={"slope": {"sd": 0.1}}), "random"),
}


def find_strongest_cause(simulation):
    """Return None if the test does not reject."""
    (result,) = run_tests(build_time_tests(simulation.log), 0, REPLICATE_COUNT, TIME).skill_results
    return result.causes[0] if result.distinguishable else None


def count_rejections_by_cause(scenario, policy, set_count, seed):
    (entry,) = run_race([scenario], [policy], set_count, seed, find_strongest_cause).entries
    return Counter(cause for cause in entry.scores if cause is not None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    print(f"Type I error rate at level 0.05, over {options.sets} data sets")
    for label, case in NULL_CASES.items():
        rejections = count_rejections_by_cause(*case, options.sets, options.seed)
        print(f"{label:34}{rejections.total() / options.sets:6.1%}", flush=True)
    set_count = max(options.sets // 10, 1)
    print(f"\nPower over {set_count} data sets, with the most frequent strongest cause")
    for label, case in ALTERNATIVE_CASES.items():
        rejections = count_rejections_by_cause(*case, set_count, options.seed)
        mode = "".join(f"{describe_cause(cause)} ({n})" for cause, n in rejections.most_common(1))
        print(f"{label:34}{rejections.total() / set_count:6.1%}  {mode}", flush=True)


if __name__ == "__main__":
    main()
