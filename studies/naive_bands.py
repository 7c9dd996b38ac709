"""Coverage of the bootstrap interval of a naive mean, for that mean's expected value.

Run as `python -m studies.naive_bands`.
"""

import numpy as np
from scipy.special import expit

import forreal

DATASET_COUNT = 1000
ITEMS = {"count": 20, "difficulty": {"mean": 0, "sd": 1}}
TIMES = {"skill": {"mean": 0, "sd": 3}}
ANSWERS = {"answers": {"model": "logistic"}}


def measure_coverage(tables: dict, student_count: int) -> tuple[float, float]:
    """Return the intervals' coverage, and the fraction of items that have an interval."""
    scenario, is_covered = forreal.Scenario(students=student_count, items=ITEMS, **tables), []
    for seed in range(DATASET_COUNT):
        simulation = forreal.simulate(scenario, "random", seed=seed)
        truth = expit(simulation.difficulty) if "answers" in tables else simulation.difficulty
        naive = forreal.naive_difficulty(simulation.log, seed=seed)
        is_covered += list(((naive.low <= truth) & (truth <= naive.high))[~np.isnan(naive.low)])
    return float(np.mean(is_covered)), len(is_covered) / DATASET_COUNT / ITEMS["count"]


def main() -> None:
    for name, tables in (("times", TIMES), ("answers", ANSWERS)):
        for student_count in (30, 100, 1000):
            coverage, interval_fraction = measure_coverage(tables, student_count)
            summary = f"{coverage:.1%} (nominal 95%); {interval_fraction:.1%} of items have one"
            print(f"{name:8} {student_count:5} students: interval coverage {summary}")


if __name__ == "__main__":
    main()
