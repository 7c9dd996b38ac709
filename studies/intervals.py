"""Coverage of standard BKT's 95% intervals, and how often multi-start misses the best optimum."""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.standard.box import GUESS, PARAMETER_COUNT, PARAMETERS, SLIP
from forreal.models.bkt.standard.fit import fit_standard
from forreal.models.bkt.standard.multistart import maximize_likelihood


class Case(NamedTuple):
    truth: tuple[float, float, float, float] = (0.35, 0.12, 0.22, 0.12)
    student_count: int = 500
    length_range: tuple[int, int] = (8, 8)
    ability_sd: float = 0.0


CASES = {
    "8 answers": Case(),
    "1 to 20 answers": Case(length_range=(1, 20)),
    "4 answers": Case(length_range=(4, 4)),
    "50 students": Case(student_count=50),
    "learn = 0": Case(truth=(0.35, 0.0, 0.22, 0.12)),
    "slip = 0": Case(truth=(0.35, 0.12, 0.22, 0.0)),
    "students differ": Case(length_range=(20, 20), ability_sd=1.0),
}


def simulate_sequences(truth, lengths, rng, ability_sd=0.0):
    """Simulate `lengths` of shape (skill_count, student_count), without forreal's sampler."""
    prior, learn, guess, slip = truth
    skill_count, student_count = lengths.shape
    lengths = lengths.ravel()
    learning_times = rng.geometric(learn, lengths.size) if learn else lengths
    first_known_positions = np.where(rng.random(lengths.size) < prior, 0, learning_times)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    is_known = np.arange(offsets[-1]) >= np.repeat(offsets[:-1] + first_known_positions, lengths)
    abilities = np.repeat(rng.normal(0, ability_sd, lengths.size), lengths)
    p_correct = expit(np.where(is_known, -logit(slip), logit(guess)) + abilities)
    answers = (rng.random(offsets[-1]) < p_correct).astype(np.int8)
    return AnswerSequences(answers, offsets, np.arange(skill_count + 1) * student_count)


def compute_coverage(case, fit_count, seed):
    """Return, for each parameter, the fraction of intervals that contain the true value."""
    rng = np.random.default_rng(seed)

    def simulate_skills(skill_count, student_count):
        lengths = rng.integers(*case.length_range, (skill_count, student_count), endpoint=True)
        return simulate_sequences(case.truth, lengths, rng, case.ability_sd)

    truth = case.truth
    if case.ability_sd:
        # BKT is misspecified here, so the estimand is its fit to a very large sample.
        truth = maximize_likelihood(simulate_skills(1, 200_000)).parameters[0]
    estimates = fit_standard(simulate_skills(fit_count, case.student_count))
    intervals = estimates.core_intervals[:, :PARAMETER_COUNT]
    return ((intervals[..., 0] <= truth) & (truth <= intervals[..., 1])).mean(axis=0)


def compute_optimality_gaps(skill_count, seed):
    """Return how many nats the default fit is below the best of 100 random starts, per skill."""
    rng = np.random.default_rng(seed)
    gaps = []
    for _ in range(skill_count):
        truth = rng.uniform(0, [1, 0.6, 0.7, 0.55]) ** [1, 2, 1, 1]
        student_count = int(10 ** rng.uniform(1, 3))
        lengths = rng.geometric(1 / rng.uniform(2, 30), (1, student_count))
        sequences = simulate_sequences(truth, lengths, rng, ability_sd=rng.choice([0, 1]))
        initial_points = rng.random((100, PARAMETER_COUNT)) ** [1, 3, 1, 2]
        initial_points[:, SLIP] *= 1 - initial_points[:, GUESS]
        best_log_likelihood = max(
            maximize_likelihood(sequences, warm_start=point).log_likelihood[0]
            for point in initial_points
        )
        gaps.append(best_log_likelihood - maximize_likelihood(sequences).log_likelihood[0])
    return np.array(gaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Case | " + " | ".join(PARAMETERS) + " |\n" + "|---" * 5 + "|")
    for name, case in CASES.items():
        coverage = compute_coverage(case, options.fits, options.seed)
        print(f"| {name} | " + " | ".join(f"{fraction:.1%}" for fraction in coverage) + " |")
    gaps = compute_optimality_gaps(options.fits, options.seed)
    print(
        f"\nOf {len(gaps):,} skills, {(gaps > 0.01).sum()} are more than 0.01 nats below the best "
        f"known optimum, and {(gaps > 0.1).sum()} are more than 0.1 below. "
        f"The largest gap is {gaps.max():.2f}."
    )


if __name__ == "__main__":
    main()
