"""The check and the twin of a log, by its answers or by its solving times."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from forreal._utils.seeds import check_seed
from forreal.data.log import Log
from forreal.data.measure import CORRECT, TIME, resolve_measure
from forreal.errors import InputError, format_option
from forreal.model_checking.answers.setup import build_answer_tests
from forreal.model_checking.answers.twin import simulate_answer_twin
from forreal.model_checking.monte_carlo.runner import run_tests, validate_test_settings
from forreal.model_checking.results import ModelCheck
from forreal.models.base import AnyModel, BaseFittedModel
from forreal.models.registry import create_estimator

DEFAULT_ESTIMATOR = create_estimator()


@dataclass(frozen=True, eq=False, repr=False)
class Twin:
    """A simulated log with the design of a real one."""

    log: Log
    model: str
    measure: str
    seed: int
    stopping_skill_count: int = 0  # the number in which its students follow a stopping rule
    pooled_skill_count: int = 0  # the number that the saved model lacks

    def to_frame(self) -> pl.DataFrame:
        return self.log.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "measure": self.measure,
            "seed": self.seed,
            "attempts": self.log.attempt_count,
            "students": self.log.student.count,
            "items": 0 if self.log.item is None else self.log.item.count,
            "skills": self.log.skill.count,
            "skills_with_stopping_rule": self.stopping_skill_count,
            "skills_not_in_model": self.pooled_skill_count,
        }


def check_log(
    log: Log,
    model: AnyModel = DEFAULT_ESTIMATOR,
    measure: str | None = None,
    twins: int | None = None,
    seed: int = 0,
) -> ModelCheck:
    """Test whether `model` could have produced the log. An estimator is fitted to it first."""
    validate_test_settings(seed, twins)
    if _resolve_model_measure(log, measure, model) == CORRECT:
        return run_tests(build_answer_tests(log, model), seed, twins)
    from forreal.model_checking.times.bootstrap import build_time_tests

    return run_tests(build_time_tests(log), seed, twins, TIME)


def simulate_twin(
    log: Log, model: AnyModel = DEFAULT_ESTIMATOR, measure: str | None = None, seed: int = 0
) -> Twin:
    check_seed(seed)
    if _resolve_model_measure(log, measure, model) == TIME:
        from forreal.model_checking.times.twin import simulate_time_twin

        return Twin(simulate_time_twin(log, seed), "time", TIME, seed)
    twin, stopping_skill_count = simulate_answer_twin(log, model, seed)
    pooled_count = model.count_unseen_skills(log) if isinstance(model, BaseFittedModel) else 0
    return Twin(twin, model.name, CORRECT, seed, stopping_skill_count, pooled_count)


def _resolve_model_measure(log: Log, measure: str | None, model: AnyModel) -> str:
    """Prefer answers. A model other than the default is a model of answers, and requires them."""
    if model == DEFAULT_ESTIMATOR:
        return resolve_measure(log, measure, CORRECT)
    if measure == TIME:
        raise InputError(
            f"{format_option('model')} and {format_option('from_')} are for answers. "
            f"Omit them with {format_option('measure', TIME)}."
        )
    if model.scope != "skill":
        raise InputError(
            f"Twins are simulated one skill at a time, and the model {model.name} has the scope "
            f"{model.scope!r}. Use a model whose scope is 'skill'."
        )
    return resolve_measure(log, measure or CORRECT)
