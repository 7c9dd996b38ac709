"""The experiments of Rosenberg-Kima and Pardos on real and simulated BKT data."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from forreal._utils.seeds import check_seed
from forreal.errors import InputError, format_option
from forreal.io.reading import read
from forreal.model_checking.check import check_log
from forreal.model_checking.results import ModelCheck
from forreal.models.bkt.standard.box import PARAMETERS
from forreal.papers.bkt.claims import (
    evaluate_classifier_claim,
    evaluate_dataset_claims,
    evaluate_generalization_claim,
    evaluate_power_claim,
)
from forreal.papers.bkt.dataset_analysis import DatasetAnalysis, analyze_dataset
from forreal.papers.bkt.dataset_classifier import ClassifierScores, classify_datasets
from forreal.papers.bkt.datasets import TABLE_1, find_dataset_files
from forreal.papers.bkt.power_study import run_power_study
from forreal.papers.claims import Claim

MAX_RUN_COUNT = 1000


@dataclass(frozen=True, eq=False, repr=False)
class BktReproduction:
    claims: tuple[Claim, ...]
    paths: tuple[Path, ...]  # of the GLOPs files
    datasets: tuple[DatasetAnalysis, ...]  # one per row of Table 1
    check: ModelCheck | None  # of all the files; None without any
    classifier_scores: ClassifierScores | None  # None with too few files
    power_study: pl.DataFrame

    def build_table_1(self) -> pl.DataFrame:
        """Return the published fit and our fit of each dataset."""
        rows: list[tuple[object, ...]] = []
        for dataset in self.datasets:
            published, fitted = dataset.published, dataset.landscapes.observed
            source = "simulated, fitted" if dataset.is_simulated else "fitted"
            published_values = (*published.parameters, published.log_likelihood)
            fitted_values = (*fitted.fitted_values, dataset.log_likelihood)
            rows.append((published.name, "paper", published.student_count, *published_values))
            rows.append((published.name, source, fitted.design.student_count, *fitted_values))
        columns = ["set", "source", "students", *PARAMETERS, "log_likelihood"]
        return pl.DataFrame(rows, columns, orient="row")


def reproduce_bkt_paper(
    data_directory: Path | None, replicate_count: int, run_count: int, seed: int
) -> BktReproduction:
    """Run every experiment.

    `replicate_count` landscapes are computed for each dataset of Table 1, and the power study
    simulates `run_count` datasets per case.
    """
    check_seed(seed)
    if not 1 <= run_count <= MAX_RUN_COUNT:
        raise InputError(
            f"{format_option('runs')} must be from 1 to {MAX_RUN_COUNT:,}, not {run_count}."
        )
    paths = [] if data_directory is None else find_dataset_files(data_directory)
    combined_log = read(paths) if paths else None
    datasets = tuple(
        analyze_dataset(published, paths, replicate_count, seed) for published in TABLE_1
    )
    claims = evaluate_dataset_claims(datasets)

    check = classifier_scores = None
    if combined_log is not None:
        check = check_log(combined_log, seed=seed)
        claims.append(evaluate_generalization_claim(check))
        classifier_scores = classify_datasets(combined_log, seed)
    if classifier_scores is not None:
        claims.append(evaluate_classifier_claim(classifier_scores))

    power_study = run_power_study(run_count, seed)
    claims.append(evaluate_power_claim(power_study))
    return BktReproduction(
        tuple(claims), tuple(paths), datasets, check, classifier_scores, power_study
    )
