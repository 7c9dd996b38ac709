"""One of the BKT paper's two datasets, fitted and compared with its replicates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.seeds import create_rng
from forreal.data.log import Log
from forreal.io.reading import read
from forreal.model_checking.check import check_log
from forreal.model_checking.landscapes.landscapes import LandscapeComparison, compute_landscapes
from forreal.model_checking.monte_carlo.protocol import REPLICATE_STREAM
from forreal.model_checking.results import SkillTestResult
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.standard.multistart import maximize_likelihood
from forreal.papers.bkt.datasets import PublishedFit, simulate_datasets

REFITTED_REPLICATE_COUNT = 1000


@dataclass(frozen=True, eq=False)
class DatasetAnalysis:
    """Everything that the paper's claims about one dataset are tested on."""

    published: PublishedFit
    is_simulated: bool
    landscapes: LandscapeComparison
    replicate_log_likelihoods: Floats  # (REFITTED_REPLICATE_COUNT,), each at its own maximum
    test_result: SkillTestResult

    @property
    def log_likelihood(self) -> float:
        return float(self.landscapes.observed.surfaces.log_likelihood_at_fit)


def analyze_dataset(
    published: PublishedFit, paths: list[Path], replicate_count: int, seed: int
) -> DatasetAnalysis:
    """Analyze the file in `paths` that `published` names, or a simulation if there is none."""
    paths = [path for path in paths if path.stem.removesuffix("-exact") == published.name]
    log = read(paths[0]) if paths else _simulate_published_fit(published, seed)
    landscapes = compute_landscapes(log, replicate_count=replicate_count, seed=seed)
    observed = landscapes.skills[0]
    rng = create_rng(seed, observed.design.content_hash, REPLICATE_STREAM)
    refits = maximize_likelihood(observed.sample_replicates(REFITTED_REPLICATE_COUNT, rng))
    return DatasetAnalysis(
        published=published,
        is_simulated=not paths,
        landscapes=landscapes.compare_with_replicates(observed),
        replicate_log_likelihoods=refits.log_likelihood,
        test_result=check_log(log, twins=REFITTED_REPLICATE_COUNT - 1, seed=seed).skill_results[0],
    )


def compute_min_panel_correlations(landscapes: LandscapeComparison) -> Floats:
    """Return each replicate's lowest Pearson correlation with the observed data, over 12 panels.

    The panels are the six slices and the six averages of the log-likelihood.
    """
    observed_slices, replicate_slices = landscapes.get_panels(averaged=False)
    observed_averages, replicate_averages = landscapes.get_panels(averaged=True)
    observed = _standardize_panels(np.concatenate([observed_slices, observed_averages]))
    replicates = _standardize_panels(np.concatenate([replicate_slices, replicate_averages], axis=1))
    return np.asarray((observed * replicates).mean(axis=(-2, -1)).min(axis=-1))


def _standardize_panels(panels: Floats) -> Floats:
    centered = panels - panels.mean(axis=(-2, -1), keepdims=True)
    return np.asarray(centered / centered.std(axis=(-2, -1), keepdims=True))


def _simulate_published_fit(published: PublishedFit, seed: int) -> Log:
    return simulate_datasets(
        [f"{published.name}, simulated"],
        Parameters.from_values(*published.parameters),
        published.student_count,
        create_rng(seed, published.student_count),
    )
