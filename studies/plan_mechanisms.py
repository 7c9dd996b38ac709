"""The RMSE reached by following a plan in a course with skips, missing rows or drop-out."""

import argparse

from forreal.simulation.scenario import Scenario
from studies.plan import follow_plan

# The mean skill over a complete course is about 0, at which the true difficulty is defined.
COURSE = Scenario(
    students=500,
    items={"count": 30, "difficulty": {"mean": 0, "sd": 1}, "base_noise": 0.5},
    skill={"mean": -0.75, "sd": 1},
    learning={"shape": "incremental", "gain": 1.5},
    answers={"model": "logistic"},
)
MECHANISMS = {
    "none": {},
    "able students skip": {"skipping": {"rate": 0.1, "ability": 1.5}},
    "hard items are skipped": {"skipping": {"rate": 0.1, "ability": -1, "difficulty": 1}},
    "5% unlogged": {"logging": {"unlogged": 0.05}},
    "timestamps to the day": {"timestamps": {"resolution": 86_400, "gap": 12_000}},
    "15% leave after a failure": {"stopping": {"after_failure": 0.15}},
    "discrimination, weak students leave": {
        "items": {"discrimination": {"sd": 0.3}},
        "stopping": {"mean_items": 30, "ability": -1},
    },
    "discrimination, guessing": {
        "items": {"discrimination": {"sd": 0.3}},
        "answers": {"guess": 0.25},
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--policy", default="random-share:0.1", help="the order of the first log")
    options = parser.parse_args()
    for label, changes in MECHANISMS.items():
        row = follow_plan(COURSE.changed(**changes), options.policy, options.seed, options.runs)
        print(f"{label:36} {row}", flush=True)


if __name__ == "__main__":
    main()
