"""Coverage of PFA's intervals, and false alarms of its check: `python -m studies.pfa`."""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

import forreal

TRUTH = {"intercept": -0.6, "success_slope": 0.25, "failure_slope": 0.08}
POPULATION_ANSWER_COUNT = 3_000_000


@dataclass(frozen=True)
class Case:
    student_count: int = 300
    max_length: int = 10
    mastery_streak: int = 0  # stop after this many right answers in a row; 0 for never
    drop_out: float = 0.0  # the probability of leaving after each answer
    ability_sd: float = 0.0  # a student effect, which PFA does not model
    slope_scale: float = 1.0

    def simulate(self, rng, skill_count=1, student_count=None):
        """Simulate independent skills, each with students of its own."""
        student_count = student_count or self.student_count
        size = skill_count * student_count
        students, streaks, parts = np.arange(size), np.zeros(size), []
        logits = TRUTH["intercept"] + self.ability_sd * rng.normal(size=size)
        for order in range(self.max_length):
            correct = rng.random(len(students)) < expit(logits)
            columns = {"student": students, "skill": students // student_count, "correct": correct}
            parts.append(pl.DataFrame(columns | {"order": np.full(len(students), order)}))
            slopes = np.where(correct, TRUTH["success_slope"], TRUTH["failure_slope"])
            logits, streaks = logits + self.slope_scale * slopes, (streaks + 1) * correct
            stays = rng.random(len(students)) >= self.drop_out
            stays &= streaks < (self.mastery_streak or np.inf)
            students, logits, streaks = students[stays], logits[stays], streaks[stays]
        return pl.concat(parts)


CASES = {
    "300 students, 10 answers": Case(),
    "25 students": Case(25),
    "mastery stop and drop-out": Case(max_length=20, mastery_streak=3, drop_out=0.05),
    "ability sd 1, which PFA lacks": Case(ability_sd=1),
    "the same, 25 students": Case(25, ability_sd=1),
    "the same, 30 students with very unequal lengths": Case(
        30, max_length=300, drop_out=0.025, ability_sd=1, slope_scale=0.1
    ),
}


def measure_coverage(case, fit_count, rng):
    """Return each parameter's coverage of the value that a fit to very many students reaches."""
    mean_length = len(case.simulate(rng, student_count=1000)) / 1000
    population = case.simulate(rng, student_count=int(POPULATION_ANSWER_COUNT / mean_length))
    limit = forreal.fit(population, "pfa").to_frame().row(0, named=True)
    fits = forreal.fit(case.simulate(rng, fit_count), "pfa").to_frame()
    return [
        ((fits[f"{name}_low"] <= limit[name]) & (limit[name] <= fits[f"{name}_high"])).mean()
        for name in TRUTH
    ]


def measure_rejection_rate(case, check_count, rng):
    """Return the fraction of checks with a p-value of at most 0.05."""
    result = forreal.check(case.simulate(rng, check_count), "pfa", twins=39)
    return (result.to_frame()["p_value"] <= 0.05).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    print(f"| Data | {' | '.join(TRUTH)} | Told apart |\n|---|--:|--:|--:|--:|")
    for label, case in CASES.items():
        rates = measure_coverage(case, arguments.runs, rng)
        rates.append(measure_rejection_rate(case, arguments.runs, rng))
        print(f"| {label} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
