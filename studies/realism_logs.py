"""Logs from a known data-generating process. The simulator shares no code with forreal's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import forreal
from forreal.data.log import Log


@dataclass(frozen=True)
class DataGeneratingProcess:
    """A BKT process, with optional departures from the standard model and stopping rules."""

    student_count: int = 500
    length: int = 8  # the maximum number of answers per student
    prior: float = 0.35
    learn: float = 0.12
    guess: float = 0.22
    slip: float = 0.12
    forget: float = 0.0
    ability_sd: float = 0.0  # of a student's effect on the logit of a correct answer
    position_effect: float = 0.0  # added to that logit at every third answer
    item_count: int = 0  # 0 gives a log with no item column
    difficulty_sd: float = 0.0  # of an item's effect on that logit
    learn_sd: float = 0.0  # of an item's effect on the logit of learn
    has_fixed_order: bool = False
    drop_out: float = 0.0  # the probability of stopping after each answer
    mastery: int = 0  # the streak of correct answers that ends practice; 0 for none
    failure_streak: int = 0  # the streak of wrong answers that ends practice; 0 for none
    exempt_student_count: int = 0  # the number of students who always give `length` answers
    has_times: bool = False

    def simulate_log(self, seed: int, skill_count: int = 1) -> Log:
        """Simulate independent skills with the ids k0, k1 and so on."""
        frames = [
            self.simulate_frame(np.random.default_rng([seed, skill])).with_columns(
                skill=pl.lit(f"k{skill}")
            )
            for skill in range(skill_count)
        ]
        return forreal.read(pl.concat(frames))

    def simulate_frame(self, rng: np.random.Generator) -> pl.DataFrame:
        """Simulate one skill."""
        difficulty_scores, learn_scores = rng.normal(size=(2, max(self.item_count, 1)))
        difficulties = self.difficulty_sd * difficulty_scores
        learn_rates = _shift_logit(self.learn, self.learn_sd * learn_scores)
        active = np.arange(self.student_count)
        is_known = rng.random(self.student_count) < self.prior
        abilities = rng.normal(0, self.ability_sd, self.student_count)
        correct_streaks, wrong_streaks = np.zeros((2, self.student_count), int)
        steps = []
        for step in range(self.length):
            item = rng.integers(len(difficulties), size=len(active))
            if self.has_fixed_order:
                item[:] = step % len(difficulties)
            shift = abilities[active] - difficulties[item] + self.position_effect * (step % 3 == 2)
            p_correct = _shift_logit(np.where(is_known[active], 1 - self.slip, self.guess), shift)
            is_correct = rng.random(len(active)) < p_correct
            steps.append((active, item, is_correct))
            p_known = np.where(is_known[active], 1 - self.forget, learn_rates[item])
            is_known[active] = rng.random(len(active)) < p_known
            correct_streaks[active] = (correct_streaks[active] + 1) * is_correct
            wrong_streaks[active] = (wrong_streaks[active] + 1) * ~is_correct
            is_stopping = rng.random(len(active)) < self.drop_out
            is_stopping |= correct_streaks[active] == (self.mastery or -1)
            is_stopping |= wrong_streaks[active] == (self.failure_streak or -1)
            active = active[~is_stopping | (active < self.exempt_student_count)]
        student, item, is_correct = map(np.concatenate, zip(*steps, strict=True))
        table = pl.DataFrame({"student": student, "item": item, "correct": is_correct.astype(int)})
        if self.has_times:
            log_times = rng.normal(3 + difficulties[item] - 0.3 * is_correct)
            table = table.with_columns(log_time=log_times)
        return table if self.item_count else table.drop("item")


def _shift_logit(probability, shift):
    odds = np.exp(shift) * probability / (1 - np.asarray(probability))
    return odds / (1 + odds)


MASTERY_STOP = {"length": 20, "mastery": 3, "drop_out": 0.03}
