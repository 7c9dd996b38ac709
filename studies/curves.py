"""False verdicts, power and coverage of `forreal curves`, on logs whose truth is known.

    python -m studies.curves [--runs 100] [CASE ...]

The simulator shares no code with forreal.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import forreal


@dataclass(frozen=True)
class Case:
    """A course. Ability has sd 1, and item difficulty is evenly spaced with sd 1."""

    student_count: int = 500
    item_count: int = 12
    length: int = 12
    skill_count: int = 1
    gain: float = 0.0  # in logits, from the first attempt to the last; logarithmic in practice
    bkt: tuple[float, float] | None = None  # prior and learn, with guess 0.2 and slip 0.1
    order: str = "random"  # or fixed, share (10% shuffled), blocks, adaptive or self-selected
    is_hard_first: bool = False
    drop_out: tuple[str, ...] = ()
    skips: float = 0.0  # the effect of ability on the logit of skipping an item
    retries: bool = False  # a wrong answer is retried, and 90% of retries are right
    tie_size: float = 0.0  # the mean number of attempts for each timestamp
    has_mixed_rows: bool = False  # the file's rows are shuffled
    has_items: bool = True
    has_order: bool = True
    measure: str = "correct"

    @property
    def has_learning(self) -> bool:
        return self.gain > 0 or (self.bkt is not None and self.bkt[1] > 0)


BKT = Case(bkt=(0.3, 0.12), length=10)
BANK = Case(item_count=60, length=20)
LONG = Case(item_count=24, length=24)
CASES = {
    "none": Case(),
    "none, weak leave": Case(student_count=1000, drop_out=("weak",)),
    "none, able leave": Case(drop_out=("able",)),
    "none, leave after failure": Case(drop_out=("failure",)),
    "none, leave at first failure": Case(drop_out=("first-failure",)),
    "none, stop after 3 right": Case(student_count=2000, drop_out=("streak",)),
    "none, stop at 5 right in all": Case(drop_out=("total",)),
    "none, stop at mastery 0.95": Case(drop_out=("threshold",)),
    "none, 3 right and weak leave": Case(student_count=2000, drop_out=("streak", "weak")),
    "none, failure and weak leave": Case(student_count=2000, drop_out=("failure", "weak")),
    "none, weak leave after failure": Case(student_count=2000, drop_out=("weak-failure",)),
    "none, 10% shuffled, 3 right": Case(order="share", is_hard_first=True, drop_out=("streak",)),
    "none, BKT, 3 right": Case(bkt=(0.7, 0.0), drop_out=("streak",)),
    "none, hard first, no items": Case(order="fixed", is_hard_first=True, has_items=False),
    "none, hard first, skips": Case(order="fixed", is_hard_first=True, skips=1.5),
    "none, hard first, 10% shuffled": Case(order="share", is_hard_first=True),
    "none, 10% shuffled, skips": Case(student_count=2000, order="share", skips=1.5),
    "none, hard first, blocks, skips": replace(LONG, order="blocks", is_hard_first=True, skips=1.5),
    "none, blocks, skips": replace(LONG, student_count=2000, order="blocks", skips=1.5),
    "none, blocks, weak skip": replace(LONG, student_count=2000, order="blocks", skips=-1.5),
    "none, 10% shuffled, weak skip": Case(student_count=2000, order="share", skips=-1.5),
    "small gain, blocks, skips": replace(
        LONG, student_count=2000, gain=0.4, order="blocks", skips=1.5
    ),
    "none, adaptive": replace(BANK, order="adaptive"),
    "none, adaptive, weak leave": replace(BANK, order="adaptive", drop_out=("weak",)),
    "none, self-selected": replace(BANK, order="self-selected"),
    "none, retries": Case(retries=True),
    "none, ties, 3 right": replace(LONG, tie_size=4, has_mixed_rows=True, drop_out=("streak",)),
    "none, 25 students": Case(student_count=25),
    "none, 1,000 items": Case(item_count=1000),
    "none, 50 skills": Case(student_count=30, skill_count=50),
    "none, times, weak leave": Case(measure="time", drop_out=("weak",)),
    "none, times, 3 right": Case(measure="time", drop_out=("streak",)),
    "none, times, adaptive": replace(BANK, measure="time", order="adaptive"),
    "none, times, ties": Case(measure="time", tie_size=1.2),
    "none, times, ties, mixed rows": Case(measure="time", tie_size=1.2, has_mixed_rows=True),
    "none, few ties, mixed rows, 3 right": Case(
        tie_size=1, has_mixed_rows=True, drop_out=("streak",)
    ),
    "none, 10% shuffled, hard first, skips": Case(order="share", is_hard_first=True, skips=1.5),
    "none, 10% shuffled, weak leave": Case(order="share", is_hard_first=True, drop_out=("weak",)),
    "none, adaptive, 3 right": replace(BANK, order="adaptive", drop_out=("streak",)),
    "none, self-selected, weak leave": replace(BANK, order="self-selected", drop_out=("weak",)),
    "gain, blocks, skips": replace(LONG, gain=1.5, order="blocks", skips=1.5),
    "gain, fixed, few ties, mixed rows": Case(
        gain=1.5, order="fixed", tie_size=1, has_mixed_rows=True
    ),
    "none, times, coarse ties": replace(LONG, measure="time", tie_size=7, has_mixed_rows=True),
    "gain, fixed": Case(gain=1.5, order="fixed"),
    "gain, fixed, skips": Case(gain=1.5, order="fixed", skips=1.5),
    "gain, fixed, ties": replace(LONG, gain=1.5, order="fixed", tie_size=7, has_mixed_rows=True),
    "gain, no order": Case(gain=1.5, has_order=False, has_mixed_rows=True),
    "gain": Case(gain=1.5),
    "gain, 10% shuffled": Case(gain=1.5, order="share"),
    "gain, ties": replace(LONG, gain=1.5, tie_size=7, has_mixed_rows=True),
    "gain, adaptive": replace(BANK, gain=1.5, order="adaptive"),
    "gain, weak leave": Case(gain=1.5, drop_out=("weak",)),
    "gain, leave after failure": Case(gain=1.5, drop_out=("failure",)),
    "small gain, failure and able leave": Case(gain=0.4, drop_out=("failure", "able")),
    "gain, times, 10% shuffled": Case(gain=1.5, order="share", measure="time"),
    "BKT": BKT,
    "BKT, 3 right": replace(BKT, drop_out=("streak",)),
    "BKT, mastery 0.95": replace(BKT, drop_out=("threshold",)),
    "BKT, weak leave": replace(BKT, drop_out=("weak",)),
    "BKT, prior 0.5, 3 right": replace(BKT, bkt=(0.5, 0.12), drop_out=("streak",)),
    "BKT, prior 0.5, mastery 0.95": replace(BKT, bkt=(0.5, 0.12), drop_out=("threshold",)),
}


def expit(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def draw_item_priorities(
    case: Case, ability: np.ndarray, difficulty: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return [students, items]: a student attempts the remaining item of the lowest value."""
    noise = rng.random((len(ability), case.item_count))
    fixed = np.broadcast_to(np.arange(case.item_count, dtype=float), noise.shape)
    if case.order == "share":
        return np.where(rng.random((len(ability), 1)) < 0.1, noise, fixed)
    if case.order == "self-selected":
        return np.abs(difficulty - ability[:, None]) + 2 * noise
    return {"fixed": fixed.copy(), "blocks": fixed // 6 + noise}.get(case.order, noise)


def simulate_skill(case: Case, rng: np.random.Generator) -> tuple[pl.DataFrame, np.ndarray]:
    """Return a log, and the true curve of all students on an average item."""
    count, students = case.student_count, np.arange(case.student_count)
    ability = rng.normal(size=count)
    difficulty = np.linspace(-1.7, 1.7, case.item_count) * (-1 if case.is_hard_first else 1)
    priority = draw_item_priorities(case, ability, difficulty, rng)
    prior, learn = case.bkt or (0.0, 0.0)
    is_known, is_active = rng.random(count) < prior, np.ones(count, bool)
    rating, streak, total, practice, clock = np.zeros((5, count))
    belief, parts = np.full(count, 0.3), []
    for step in range(case.length):
        distance = np.abs(difficulty - rating[:, None] + 0.8) if case.order == "adaptive" else 0
        item = np.argmin(priority + distance, axis=1)
        priority[students, item] = np.inf
        is_logged = is_active & ~(
            (case.skips != 0) & (rng.random(count) < expit(case.skips * ability - 2.2))
        )
        logit = ability - difficulty[item] + case.gain * np.log1p(practice) / np.log(case.length)
        correct = rng.random(count) < (np.where(is_known, 0.9, 0.2) if case.bkt else expit(logit))
        log_time = 3 - 0.5 * logit + rng.normal(0, 0.6, count)
        order = np.floor(clock / (25 * case.tie_size)) if case.tie_size else np.full(count, step)
        columns = {"student": students, "item": item, "correct": correct, "order": order}
        part = pl.DataFrame(columns | {"seconds": np.exp(log_time)})
        parts.append(part.filter(is_logged))
        if case.retries:
            retry = part.with_columns(correct=pl.Series(rng.random(count) < 0.9))
            parts.append(retry.filter(is_logged & ~correct))

        is_timed = case.measure == "time"
        clock += np.exp(log_time) if is_timed else rng.exponential(25, count)
        practice += is_logged
        is_known |= rng.random(count) < learn
        surprise = correct - expit(rating - difficulty[item])
        rating += (2 * (3 - log_time) + difficulty[item] - rating if is_timed else 4 * surprise) / (
            step + 4
        )
        streak, total = (streak + 1) * correct, total + correct
        known = belief * np.where(correct, 0.9, 0.1)
        belief = 0.12 + 0.88 * known / (known + (1 - belief) * np.where(correct, 0.2, 0.8))
        hazards = {
            "weak": expit(-2.5 - 1.5 * ability),
            "able": expit(-2.5 + 1.5 * ability),
            "failure": 0.15 * ~correct,
            "weak-failure": expit(-1.7 - 1.5 * ability) * ~correct,
            "first-failure": ~correct,
            "streak": streak >= 3,
            "total": total >= 5,
            "threshold": belief >= 0.95,
        }
        for name in case.drop_out:
            is_active &= rng.random(count) >= hazards[name]

    gains = case.gain * np.log1p(np.arange(case.length)) / np.log(case.length)
    if case.bkt:
        curve = 0.9 - 0.7 * (1 - prior) * (1 - learn) ** np.arange(case.length)
    elif case.measure == "time":
        curve = 0.5 * gains
    else:
        logits = np.quantile(ability, np.linspace(0.005, 0.995, 100))[:, None]
        offsets = logits - difficulty[:: max(case.item_count // 12, 1)]
        curve = np.array([expit(offsets + gain).mean() for gain in gains])
    return pl.concat(parts), curve


def simulate_log(case: Case, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    rng = np.random.default_rng(seed)
    skills = [simulate_skill(case, rng) for _ in range(case.skill_count)]
    log = pl.concat(part.with_columns(skill=index) for index, (part, _) in enumerate(skills))
    if case.has_mixed_rows:
        log = log.sample(fraction=1, shuffle=True, seed=seed)
    unused = {"item": not case.has_items, "order": not case.has_order}
    return log.drop(name for name, is_unused in unused.items() if is_unused), skills[0][1]


def compute_true_gain(curve: np.ndarray, skill: dict) -> float:
    """Fit a line in log opportunity to the true curve, over the adjusted points."""
    points = [point for point in skill["points"] if point["adjusted"] is not None]
    opportunity = np.array([point["opportunity"] for point in points])
    weights = np.sqrt([point["students"] for point in points])
    slope = np.polyfit(np.log(opportunity), curve[opportunity - 1], 1, w=weights)[0]
    return float(slope * np.log(opportunity[-1] / opportunity[0]))


def run_case(case: Case, run_count: int) -> dict[str, str]:
    verdicts, reasons, errors, covered = [], [], [], []
    for seed in range(run_count):
        log, curve = simulate_log(case, seed)
        skills = forreal.fit_curves(log, measure=case.measure).to_dict()["skills"]
        verdicts.append({skill["learning"] for skill in skills})
        skill = skills[0]
        reasons.append(skill["reason"])
        if skill["gain"] is not None and case.has_items and case.tie_size < 2:
            truth = compute_true_gain(curve, skill)
            errors.append(skill["gain"] - truth)
            covered.append(skill["low"] <= truth <= skill["high"])
    return {
        "`yes`": f"{np.mean(['yes' in verdict for verdict in verdicts]):.0%}",
        "`no`": f"{np.mean(['no' in verdict for verdict in verdicts]):.0%}",
        "Coverage": f"{np.mean(covered):.0%}" if covered else "",
        "Bias": f"{np.mean(errors):+.3f}" if errors else "",
        "Usual reason": f"`{max(sorted(set(reasons)), key=reasons.count)}`",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of the names of the cases to run")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    print("| Case | `yes` | `no` | Coverage | Bias | Usual reason |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        if not arguments.cases or any(part in name for part in arguments.cases):
            print(f"| {' | '.join([name, *run_case(case, arguments.runs).values()])} |", flush=True)


if __name__ == "__main__":
    main()
