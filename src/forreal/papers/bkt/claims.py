"""Tests of the BKT paper's claims. A claim that the paper bases on one replicate uses many here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats
from forreal.model_checking.landscapes.surfaces import PARAMETER_PAIRS, find_maxima, find_peaks
from forreal.model_checking.results import ModelCheck
from forreal.models.bkt.standard.box import GUESS, LEARN, PRIOR, SLIP
from forreal.models.bkt.standard.multistart import compute_log_likelihoods
from forreal.papers.bkt.dataset_analysis import DatasetAnalysis, compute_min_panel_correlations
from forreal.papers.bkt.dataset_classifier import REPLICATES_PER_DATASET, ClassifierScores
from forreal.papers.bkt.power_study import GeneratingModel, get_rejection_rates
from forreal.papers.claims import Claim

PARAMETER_TOLERANCE = 0.01
CHI_SQUARE_CRITICAL_VALUE = 13.28  # the 99th percentile, with 4 degrees of freedom
MIN_CORRELATION = 0.95
NEIGHBORHOOD_RADIUS = 0.1  # in each parameter
MIN_PEAK_DISTANCE = 2 * NEIGHBORHOOD_RADIUS
MIN_RELATIVE_PROMINENCE = 0.005  # of a peak, as a fraction of the maximum's |log-likelihood|
MIN_CLASSIFIER_AUC = 0.7
TAIL_FRACTION = 0.05  # of the refitted replicates' log-likelihoods, on each side
GUESS_SLIP_PANEL = PARAMETER_PAIRS.index((GUESS, SLIP))


class BktClaimCode(StrEnum):
    TABLE_1_PARAMETERS = "table-1-parameters"
    SIMILAR_LANDSCAPES = "similar-landscapes"
    SMALL_DIFFERENCE_AT_FIT = "small-difference-at-fit"
    MIN_DIFFERENCE_AWAY_FROM_FIT = "min-difference-away-from-fit"
    BIMODAL_SLICE = "bimodal-slice"
    UNIMODAL_AVERAGE = "unimodal-average"
    SEPARATED_PEAKS = "separated-peaks"
    LEARN_PRIOR_PEAK_NEAR_FIT = "learn-prior-peak-near-fit"
    PRIOR_GUESS_PEAK_AWAY_FROM_FIT = "prior-guess-peak-away-from-fit"
    SYSTEMATIC_LIKELIHOOD_GAP = "systematic-likelihood-gap"
    FITS_BOTH_DATASETS = "fits-both-datasets"
    FITS_ALL_DATASETS = "fits-all-datasets"
    DATASET_CLASSIFIER = "dataset-classifier"
    RICHER_MODEL_DETECTED = "richer-model-detected"


# Whether a claim holds on one dataset, and the values measured there.
_DatasetOutcome = tuple[bool, dict[str, Any]]


def evaluate_dataset_claims(analyses: Sequence[DatasetAnalysis]) -> list[Claim]:
    """Test the claims about G6.207 and G6.259, which `analyses` holds in that order."""
    g6_207, g6_259 = analyses
    evaluate = partial(_evaluate_on_datasets, analyses)
    return [
        evaluate(
            BktClaimCode.TABLE_1_PARAMETERS,
            _compare_with_table_1,
            tolerance=PARAMETER_TOLERANCE,
            published={
                analysis.published.name: analysis.published.parameters for analysis in analyses
            },
        ),
        evaluate(
            BktClaimCode.SIMILAR_LANDSCAPES,
            _check_similar_landscapes,
            min_correlation=MIN_CORRELATION,
        ),
        evaluate(BktClaimCode.SMALL_DIFFERENCE_AT_FIT, _check_small_difference_at_fit),
        evaluate(
            BktClaimCode.MIN_DIFFERENCE_AWAY_FROM_FIT,
            _check_min_difference_away_from_fit,
            radius=NEIGHBORHOOD_RADIUS,
        ),
        evaluate(BktClaimCode.BIMODAL_SLICE, _check_bimodal_slice),
        evaluate(BktClaimCode.UNIMODAL_AVERAGE, _check_unimodal_average),
        _evaluate_on_datasets(
            [g6_259],
            BktClaimCode.SEPARATED_PEAKS,
            _check_separated_peaks,
            min_distance=MIN_PEAK_DISTANCE,
        ),
        _evaluate_on_datasets(
            [g6_207],
            BktClaimCode.LEARN_PRIOR_PEAK_NEAR_FIT,
            partial(_check_averaged_peak, pair=(PRIOR, LEARN), expect_near_fit=True),
            radius=NEIGHBORHOOD_RADIUS,
        ),
        evaluate(
            BktClaimCode.PRIOR_GUESS_PEAK_AWAY_FROM_FIT,
            partial(_check_averaged_peak, pair=(PRIOR, GUESS), expect_near_fit=False),
            radius=NEIGHBORHOOD_RADIUS,
        ),
        evaluate_likelihood_gap_claim(analyses),
        evaluate(BktClaimCode.FITS_BOTH_DATASETS, _check_goodness_of_fit),
    ]


def evaluate_likelihood_gap_claim(analyses: Sequence[DatasetAnalysis]) -> Claim:
    """Test that the datasets' log-likelihoods lie in opposite tails of their replicates'."""
    claim = _evaluate_on_datasets(
        analyses,
        BktClaimCode.SYSTEMATIC_LIKELIHOOD_GAP,
        _check_likelihood_in_tail,
        tail_fraction=TAIL_FRACTION,
    )
    low, high = sorted(dataset["fraction"] for dataset in claim.values["datasets"])
    return replace(claim, holds=claim.holds and low < 0.5 < high)


def evaluate_generalization_claim(check: ModelCheck) -> Claim:
    """Test the paper's conclusion on every GLOPs dataset."""
    rejected_count = len(check.rejected)
    values = {"rejected_count": rejected_count, "tested_count": len(check.tested)}
    return Claim(BktClaimCode.FITS_ALL_DATASETS, rejected_count == 0, values)


def evaluate_classifier_claim(scores: ClassifierScores) -> Claim:
    values = {
        "auc": scores.auc,
        "min_auc": MIN_CLASSIFIER_AUC,
        "top_ranked_count": scores.top_ranked_count,
        "dataset_count": len(scores.dataset_names),
        "replicate_count": REPLICATES_PER_DATASET,
    }
    return Claim(BktClaimCode.DATASET_CLASSIFIER, bool(scores.auc > MIN_CLASSIFIER_AUC), values)


def evaluate_power_claim(power_study: pl.DataFrame) -> Claim:
    rates = get_rejection_rates(power_study)
    power = min(rates[GeneratingModel.ALTERNATING_TYPES], rates[GeneratingModel.RANDOM_TYPES])
    return Claim(BktClaimCode.RICHER_MODEL_DETECTED, power >= 0.5, {"rejection_rates": rates})


def _evaluate_on_datasets(
    analyses: Sequence[DatasetAnalysis],
    code: BktClaimCode,
    check_dataset: Callable[[DatasetAnalysis], _DatasetOutcome],
    **rule_values: object,
) -> Claim:
    """Build a claim that holds if `check_dataset` passes on each of `analyses`."""
    holds_everywhere, datasets = True, []
    for analysis in analyses:
        holds, values = check_dataset(analysis)
        holds_everywhere &= holds
        datasets.append(
            {"name": analysis.published.name, "is_simulated": analysis.is_simulated} | values
        )
    return Claim(code, holds_everywhere, {"datasets": datasets, **rule_values})


def _require_majority(holds_by_replicate: Bools) -> _DatasetOutcome:
    fraction = float(holds_by_replicate.mean())
    return fraction >= 0.5, {"fraction": fraction, "replicate_count": len(holds_by_replicate)}


def _compare_with_table_1(analysis: DatasetAnalysis) -> _DatasetOutcome:
    observed, published = analysis.landscapes.observed, np.array(analysis.published.parameters)
    if analysis.is_simulated:
        # Sampling error exceeds PARAMETER_TOLERANCE, so use a likelihood-ratio test.
        null_log_likelihood = compute_log_likelihoods(observed.design.sequences, published[None])[0]
        holds = 2 * (analysis.log_likelihood - null_log_likelihood) <= CHI_SQUARE_CRITICAL_VALUE
    else:
        holds = np.abs(observed.fitted_values - published).max() <= PARAMETER_TOLERANCE
    return bool(holds), {
        "fit": observed.fitted_values.tolist(),
        "log_likelihood": analysis.log_likelihood,
    }


def _check_similar_landscapes(analysis: DatasetAnalysis) -> _DatasetOutcome:
    return _require_majority(compute_min_panel_correlations(analysis.landscapes) > MIN_CORRELATION)


def _check_small_difference_at_fit(analysis: DatasetAnalysis) -> _DatasetOutcome:
    observed, replicates = analysis.landscapes.get_panels(averaged=False)
    difference_at_fit = np.abs(
        analysis.log_likelihood - analysis.landscapes.replicates.log_likelihood_at_fit
    )
    median_difference = np.median(np.abs(observed - replicates), axis=(1, 2, 3))
    return _require_majority(difference_at_fit < median_difference)


def _check_min_difference_away_from_fit(analysis: DatasetAnalysis) -> _DatasetOutcome:
    landscapes = analysis.landscapes
    fit_by_panel = landscapes.observed.fitted_values[np.array(PARAMETER_PAIRS)]
    is_near_fit = []
    for averaged in (False, True):
        observed, replicates = landscapes.get_panels(averaged)
        minima = find_maxima(-np.abs(observed - replicates), landscapes.observed.grid_values)
        is_near_fit.append(np.abs(minima - fit_by_panel).max(axis=-1) <= NEIGHBORHOOD_RADIUS)
    return _require_majority(np.hstack(is_near_fit).mean(axis=1) < 0.5)


def _find_guess_slip_peaks(analysis: DatasetAnalysis, averaged: bool) -> Floats:
    """Return (guess, slip) at each prominent peak, highest first: shape (peak_count, 2)."""
    observed, _ = analysis.landscapes.get_panels(averaged)
    panel = observed[GUESS_SLIP_PANEL]
    min_prominence = -MIN_RELATIVE_PROMINENCE * panel.max()
    return find_peaks(panel, analysis.landscapes.observed.grid_values, min_prominence)


def _check_bimodal_slice(analysis: DatasetAnalysis) -> _DatasetOutcome:
    peaks = _find_guess_slip_peaks(analysis, averaged=False)
    return len(peaks) == 2 and bool(peaks[0].sum() < 1), {"peaks": peaks.tolist()}


def _check_unimodal_average(analysis: DatasetAnalysis) -> _DatasetOutcome:
    peaks = _find_guess_slip_peaks(analysis, averaged=True)
    return len(peaks) == 1, {"peaks": peaks.tolist()}


def _check_separated_peaks(analysis: DatasetAnalysis) -> _DatasetOutcome:
    observed_peak, replicate_peaks = (
        find_maxima(panels[..., GUESS_SLIP_PANEL, :, :], analysis.landscapes.observed.grid_values)
        for panels in analysis.landscapes.get_panels(averaged=True)
    )
    distances = np.abs(replicate_peaks - observed_peak).max(axis=1)
    return _require_majority(distances > MIN_PEAK_DISTANCE)


def _check_averaged_peak(
    analysis: DatasetAnalysis, pair: tuple[int, int], expect_near_fit: bool
) -> _DatasetOutcome:
    observed = analysis.landscapes.observed
    peak = find_maxima(
        observed.surfaces.averages[PARAMETER_PAIRS.index(pair)], observed.grid_values
    )
    fit = observed.fitted_values[list(pair)]
    is_near_fit = bool(np.abs(peak - fit).max() <= NEIGHBORHOOD_RADIUS)
    return is_near_fit == expect_near_fit, {"peak": peak.tolist(), "fit": fit.tolist()}


def _check_likelihood_in_tail(analysis: DatasetAnalysis) -> _DatasetOutcome:
    is_higher = analysis.replicate_log_likelihoods > analysis.log_likelihood
    fraction = float(is_higher.mean())
    is_in_tail = not TAIL_FRACTION <= fraction <= 1 - TAIL_FRACTION
    return is_in_tail, {"fraction": fraction, "replicate_count": len(is_higher)}


def _check_goodness_of_fit(analysis: DatasetAnalysis) -> _DatasetOutcome:
    return not analysis.test_result.distinguishable, {"test_result": analysis.test_result}
