"""The BKT paper's second proposal: how often data from a richer model is told from standard BKT.

The richer model has a learn rate for each of two question types.
"""

from dataclasses import replace
from enum import StrEnum
from functools import partial

import numpy as np
import polars as pl

from forreal._utils.seeds import create_rng
from forreal.data.log import Log
from forreal.model_checking.check import check_log
from forreal.model_checking.landscapes.landscapes import compute_landscapes
from forreal.model_checking.results import SIGNIFICANCE_LEVEL
from forreal.models.bkt.parameters import Parameters
from forreal.models.registry import create_estimator
from forreal.papers.bkt.dataset_analysis import compute_min_panel_correlations
from forreal.papers.bkt.datasets import SEQUENCE_LENGTH, TABLE_1, simulate_datasets

TEST_REPLICATE_COUNT = 39
LANDSCAPE_REPLICATE_COUNT = 4
LEARN_RATE_BY_TYPE = {0: 0.02, 1: 0.4}


class GeneratingModel(StrEnum):
    """The model that a case simulates from. The values fill the `plays_real` column."""

    STANDARD = "standard BKT"
    ALTERNATING_TYPES = "two types in turn"
    RANDOM_TYPES = "two types at random"
    UNLOGGED_TYPES = "two types at random, not logged"


def run_power_study(run_count: int, seed: int) -> pl.DataFrame:
    """Test `run_count` simulated datasets of the size of G6.207 in each case, one case per row."""
    published, rng = TABLE_1[0], create_rng(seed)
    type_count = len(LEARN_RATE_BY_TYPE)
    alternating = np.tile(np.arange(SEQUENCE_LENGTH) % type_count, (published.student_count, 1))
    random = rng.integers(type_count, size=alternating.shape)

    names = [str(run) for run in range(run_count)]
    simulate = partial(simulate_datasets, names, student_count=published.student_count, rng=rng)
    type_parameters = Parameters.from_values(*published.parameters, item_learn=LEARN_RATE_BY_TYPE)
    standard_log = simulate(Parameters.from_values(*published.parameters), items=random)
    alternating_log = simulate(type_parameters, items=alternating)
    random_log = simulate(type_parameters, items=random)

    cases = [
        (GeneratingModel.STANDARD, standard_log, "standard"),
        (GeneratingModel.ALTERNATING_TYPES, alternating_log, "standard"),
        (GeneratingModel.RANDOM_TYPES, random_log, "standard"),
        (GeneratingModel.UNLOGGED_TYPES, replace(random_log, item=None), "standard"),
        (GeneratingModel.RANDOM_TYPES, random_log, "item-learn"),
    ]
    return pl.DataFrame([_run_case(*case, seed) for case in cases])


def get_rejection_rates(power_study: pl.DataFrame) -> dict[GeneratingModel, float]:
    """Return the fraction of each generating model's datasets that reject standard BKT."""
    rows = power_study.filter(twins_from="standard").select("plays_real", "told_apart").rows()
    return {GeneratingModel(model): rate for model, rate in rows}


def _run_case(
    generating_model: GeneratingModel, log: Log, null_model: str, seed: int
) -> dict[str, object]:
    check = check_log(log, create_estimator(null_model), twins=TEST_REPLICATE_COUNT, seed=seed)
    p_values = np.array([result.p_value for result in check.skill_results])
    correlation = None
    if null_model == "standard":
        landscapes = compute_landscapes(
            log, max_skill_count=1, replicate_count=LANDSCAPE_REPLICATE_COUNT, seed=seed
        )
        comparison = landscapes.compare_with_replicates(landscapes.skills[0])
        correlation = float(compute_min_panel_correlations(comparison).mean())
    return {
        "plays_real": generating_model.value,
        "twins_from": null_model,
        "sets": len(p_values),
        "told_apart": float(np.mean(p_values <= SIGNIFICANCE_LEVEL)),
        "realism_auc": check.realism_auc,
        "map_correlation": correlation,
    }
