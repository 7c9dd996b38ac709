"""Corrected difficulty under the mechanisms by which real logs get their variation in order.

The simulator shares no code with forreal. Truth is the difficulty for an average student at the
log's mean gain.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

import forreal

# The sds of difficulty and ability, and the total gain.
SCALES = {"correct": (1.0, 1.0, 1.5), "time": (0.7, 0.5, 0.8)}
TIME_NOISE_SD = 0.6
MEDIAN_SECONDS = 60


@dataclass(frozen=True)
class Mechanism:
    """How a log is collected. The defaults are a fixed order, from easy to hard."""

    student_count: int = 1000
    item_count: int = 40
    length: int = 40
    shuffled_fraction: float = 0.0
    shuffled_item_count: int | None = None  # if set, only the first items are shuffled
    window: int = 1
    selection: str | None = None  # "elo" or "ability": what the next item is matched to
    skip_rate: float = 0.0
    skip_cause: str = "ability"  # or "difficulty" or "chance"
    returns_to_skips: bool = False  # if so, skipped items are attempted last
    unlogged_rate: float = 0.0
    stopping: str | None = None  # "streak", "failure" or "ability"
    tie_seconds: int | None = None  # the timestamps' resolution, in seconds of work
    block_size: int = 1  # without timestamps, this many consecutive attempts tie
    row_order: str = "oldest-first"  # or "newest-first", "random-ties" or "random"
    gain_factor: float = 1.0
    slope_sd: float = 0.0
    discrimination_sd: float = 0.0
    guess: float = 0.0


def build_share(**options):
    return Mechanism(shuffled_fraction=0.1, **options)


MECHANISMS = {
    "share": build_share(),
    "elo": Mechanism(item_count=60, length=20, selection="elo"),
    "random, stop after three right": Mechanism(shuffled_fraction=1, stopping="streak"),
    "share, leave after failure": build_share(stopping="failure"),
    "share, days": build_share(tie_seconds=600),
    "share, days, newest first": build_share(tie_seconds=600, row_order="newest-first"),
    "share, item slopes": build_share(slope_sd=0.3, gain_factor=5 / 3),
    "share, discrimination, weak leave": build_share(discrimination_sd=0.3, stopping="ability"),
    "share, discrimination, guessing": build_share(discrimination_sd=0.3, guess=0.2),
    "25 students": Mechanism(student_count=25, item_count=20, length=20, shuffled_fraction=1),
    "fixed, able skip": Mechanism(skip_rate=0.1),
    "fixed, able skip rarely": Mechanism(skip_rate=0.01),
    "fixed, skip hard items": Mechanism(skip_rate=0.1, skip_cause="difficulty"),
    "fixed, unlogged": Mechanism(unlogged_rate=0.05),
    "fixed, days": Mechanism(tie_seconds=600),
    "fixed, minutes": Mechanism(tie_seconds=60),
    "window, able skip": Mechanism(window=8, skip_rate=0.1),
    "share, able skip": build_share(skip_rate=0.1),
    "pick by ability": Mechanism(item_count=60, length=20, selection="ability"),
    "fixed, days, random ties": Mechanism(tie_seconds=600, row_order="random-ties"),
    "share, days, random rows": build_share(tie_seconds=600, row_order="random"),
    "share, blocks": build_share(block_size=7),
    "share, blocks, random rows": build_share(block_size=7, row_order="random"),
    "one shuffled, able skip rarely": Mechanism(shuffled_fraction=0.001, skip_rate=0.01),
    "2% shuffled, able skip rarely": Mechanism(shuffled_fraction=0.02, skip_rate=0.01),
    "2% shuffled, able skip": Mechanism(shuffled_fraction=0.02, skip_rate=0.1),
    "first half shuffled, able skip": Mechanism(
        shuffled_fraction=1, shuffled_item_count=20, skip_rate=0.1
    ),
    "fixed, able postpone": Mechanism(skip_rate=0.1, returns_to_skips=True),
    "fixed, postpone hard items": Mechanism(
        skip_rate=0.1, skip_cause="difficulty", returns_to_skips=True
    ),
    "share, random skips": build_share(skip_rate=0.1, skip_cause="chance"),
    "share, unlogged": build_share(unlogged_rate=0.05),
    "share, skip hard items": build_share(skip_rate=0.1, skip_cause="difficulty"),
    "share, weak leave": build_share(stopping="ability"),
    "pick by ability, leave after failure": Mechanism(
        item_count=60, length=20, selection="ability", stopping="failure"
    ),
    "window, able skip, leave after failure": Mechanism(
        window=8, skip_rate=0.1, stopping="failure"
    ),
}


class RunScore(NamedTuple):
    reason: str | None
    student_effects: str | None
    rmse: float
    naive_rmse: float
    coverage: float


def compute_sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def draw_priorities(mechanism, rng):
    """Return [students, items]: without a window or a selection, the lowest comes first."""
    priority = np.tile(np.arange(float(mechanism.item_count)), (mechanism.student_count, 1))
    count = round(mechanism.shuffled_fraction * mechanism.student_count)
    shuffled = priority[:count, : mechanism.shuffled_item_count]
    shuffled[:] = rng.permuted(shuffled, axis=1)
    return rng.permutation(priority)


def draw_skips(mechanism, ability, difficulty, rng):
    """Return a mask [students, items]. `ability` and `difficulty` are standardized."""
    shape = len(ability), len(difficulty)
    if not mechanism.skip_rate:
        return np.zeros(shape, bool)
    cause = {
        "ability": ability[:, None],
        "difficulty": (difficulty - ability[:, None]) / np.sqrt(2),
        "chance": 0.0,
    }[mechanism.skip_cause]
    logit = np.log(mechanism.skip_rate / (1 - mechanism.skip_rate)) + 1.5 * cause
    return rng.random(shape) < compute_sigmoid(logit)


def choose_items(mechanism, priority, is_closed, target, difficulty, rng):
    """Return each student's next item. `target` [students] is the difficulty aimed at."""
    if mechanism.selection:
        priority = (difficulty - target[:, None]) ** 2 / 0.5 - rng.gumbel(size=priority.shape)
    priority = np.where(is_closed, np.inf, priority)
    if mechanism.window == 1:
        return priority.argmin(axis=1)
    choices = rng.integers(np.clip((~is_closed).sum(axis=1), 1, mechanism.window))
    return priority.argsort(axis=1)[np.arange(len(priority)), choices]


def simulate_log(mechanism, measure, seed):
    """Return a frame of attempts, and the true difficulty of each item."""
    rng = np.random.default_rng(seed)
    difficulty_sd, ability_sd, total_gain = SCALES[measure]
    student_count, item_count = mechanism.student_count, mechanism.item_count
    difficulty = rng.normal(size=item_count)
    difficulty = difficulty[np.argsort(difficulty + rng.normal(0, 0.5, item_count))]
    ability = rng.normal(size=student_count)
    slope = rng.normal(1, mechanism.slope_sd, item_count)
    discrimination = rng.lognormal(0, mechanism.discrimination_sd, item_count)
    priority = draw_priorities(mechanism, rng)
    is_closed = draw_skips(mechanism, ability, difficulty, rng)
    if mechanism.returns_to_skips:
        priority += item_count * is_closed
        is_closed[:] = False

    student, is_active = np.arange(student_count), np.ones(student_count, bool)
    rating, streak = np.zeros((2, student_count))
    clock = rng.uniform(0, 600, student_count)
    steps = []
    for step in range(mechanism.length):
        is_active &= ~is_closed.all(axis=1)
        target = rating if mechanism.selection == "elo" else ability
        item = choose_items(mechanism, priority, is_closed, target, difficulty, rng)
        is_closed[student, item] = True
        gain = mechanism.gain_factor * total_gain * np.log1p(step) / np.log(mechanism.length)
        logit = difficulty_sd * difficulty[item] - slope[item] * gain + total_gain / 2
        logit -= discrimination[item] * ability_sd * ability
        log_time = logit + rng.normal(0, TIME_NOISE_SD, student_count)
        error_probability = (1 - mechanism.guess) * compute_sigmoid(logit)
        is_right = (
            log_time < 0 if measure == "time" else rng.random(student_count) > error_probability
        )
        seconds = MEDIAN_SECONDS * np.exp(log_time)
        order = (
            clock // mechanism.tie_seconds
            if mechanism.tie_seconds
            else step // mechanism.block_size
        )
        columns = {"student": student, "item": item, "order": order, "gain": gain}
        columns |= {"seconds": seconds} if measure == "time" else {"correct": is_right.astype(int)}
        is_logged = is_active & (rng.random(student_count) >= mechanism.unlogged_rate)
        steps.append(pl.DataFrame(columns).filter(is_logged))

        clock = clock + seconds
        rating += (is_right - compute_sigmoid(rating - difficulty[item])) / (1 + 0.15 * step)
        streak = (streak + 1) * is_right
        leave_probability = {
            None: 0.0,
            "streak": streak >= 3,
            "failure": 0.15 * ~is_right,
            "ability": compute_sigmoid(-3.5 - ability),
        }[mechanism.stopping]
        is_active &= rng.random(student_count) >= leave_probability

    frame = sort_rows(pl.concat(steps), mechanism.row_order, seed)
    return frame.drop("gain"), difficulty_sd * difficulty - slope * frame["gain"].mean()


def sort_rows(frame, row_order, seed):
    if row_order.startswith("random"):
        frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    if row_order != "random":
        frame = frame.sort("student", "order", maintain_order=True)
    return frame.reverse() if row_order == "newest-first" else frame


def score_run(mechanism, measure, seed):
    frame, truth = simulate_log(mechanism, measure, seed)
    result = forreal.difficulty(frame, jobs=1)
    items = result.items.drop_nulls("naive" if result.reason else "corrected")
    truth = truth[items["item"].cast(pl.Int64).to_numpy()]
    truth -= truth.mean()
    naive_rmse = float(np.std(items["naive"].to_numpy() - truth))
    if result.reason:
        return RunScore(result.reason, None, np.nan, naive_rmse, np.nan)
    corrected, low, high = items.select("corrected", "low", "high").to_numpy().T
    rmse, coverage = np.std(corrected - truth), np.mean((low <= truth) & (truth <= high))
    return RunScore(None, result.student_effects, float(rmse), naive_rmse, float(coverage))


def format_cell(scores):
    """Format corrected RMSE (naive RMSE) and coverage over the answered runs, then the counts."""
    answered = [score[2:] for score in scores if score.reason is None]
    parts = ["{:.2f} ({:.2f}) {:.0%}".format(*np.mean(answered, axis=0))] if answered else []
    if fixed_count := sum(score.student_effects == "fixed" for score in scores):
        parts.append(f"fixed effects in {fixed_count}")
    reasons = Counter(score.reason for score in scores if score.reason)
    return "; ".join(parts + [f"`{reason}` in {count}" for reason, count in reasons.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="mechanisms to run; the default is all")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    print("| Mechanism | Answers | Times |\n|---|---|---|")
    for name in options.names or MECHANISMS:
        cells = [
            format_cell([score_run(MECHANISMS[name], measure, seed) for seed in seeds])
            for measure in SCALES
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
