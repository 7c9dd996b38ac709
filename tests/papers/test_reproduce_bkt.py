import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import forreal
from forreal import InputError
from forreal.cli.main import run_command_line
from forreal.papers.bkt.claims import (
    BktClaimCode,
    evaluate_likelihood_gap_claim,
    evaluate_power_claim,
)
from forreal.papers.bkt.dataset_classifier import classify_datasets
from forreal.papers.bkt.datasets import TABLE_1
from forreal.papers.bkt.power_study import GeneratingModel
from forreal.reporting.plots import landscape
from forreal.reporting.text.papers_bkt import CLAIM_TEMPLATES
from studies.realism_logs import DataGeneratingProcess


def test_claim_templates_match_claim_codes():
    assert list(CLAIM_TEMPLATES) == list(BktClaimCode)


def test_command_without_data_simulates_and_labels_datasets(capsys):
    assert run_command_line(["reproduce", "bkt", "--twins", "5", "--runs", "3", "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    claims = {claim["code"]: claim for claim in output["claims"]}
    assert output["simulated"] == ["G6.207", "G6.259"]
    assert "(simulated)" in claims[BktClaimCode.TABLE_1_PARAMETERS]["measured"]
    assert claims[BktClaimCode.TABLE_1_PARAMETERS]["holds"]
    assert claims[BktClaimCode.RICHER_MODEL_DETECTED]["holds"]
    assert output["learner"] is None
    assert "G6.259" not in claims[BktClaimCode.LEARN_PRIOR_PEAK_NEAR_FIT]["measured"]


def test_figures_have_the_numbers_of_the_paper(monkeypatch):
    def identify_figure(comparison, kind):
        return comparison.observed.design.student_count, kind

    monkeypatch.setattr(landscape, "plot_landscape", identify_figure)
    figures = forreal.reproduce_bkt(twins=4, runs=1).plot_figures()
    assert [(figures[f"figure-{n}a"], figures[f"figure-{n}b"]) for n in range(1, 5)] == [
        ((student_count, f"{kind}s"), (student_count, f"{kind}-differences"))
        for kind in ("slice", "average")
        for student_count in (776, 212)
    ]


@pytest.mark.parametrize(
    ("percentiles", "expected"),
    [((1, 99), True), ((99, 1), True), ((1, 1), False), ((99, 99), False), ((1, 70), False)],
)
def test_likelihood_gap_claim_requires_opposite_tails(percentiles, expected):
    analyses = [
        SimpleNamespace(
            published=published,
            is_simulated=False,
            log_likelihood=percentile,
            replicate_log_likelihoods=np.arange(100.0),
        )
        for published, percentile in zip(TABLE_1, percentiles, strict=True)
    ]
    assert evaluate_likelihood_gap_claim(analyses).holds is expected


def test_classifier_detects_common_misspecification():
    assert (
        classify_datasets(
            DataGeneratingProcess(200, forget=0.1).simulate_log(0, skill_count=12), seed=0
        ).auc
        > 0.9
    )


def test_classifier_is_uninformative_under_null_model():
    assert (
        classify_datasets(DataGeneratingProcess(200).simulate_log(0, skill_count=20), seed=0).auc
        < 0.65
    )


def test_classifier_is_skipped_with_too_few_datasets():
    assert (
        classify_datasets(DataGeneratingProcess(200).simulate_log(0, skill_count=2), seed=0) is None
    )


@pytest.mark.parametrize(
    ("rejection_rates", "expected"),
    [([0.0, 0.5, 0.9, 0.0], True), ([1.0, 0.4, 0.9, 1.0], False), ([1.0, 0.9, 0.4, 1.0], False)],
)
def test_power_claim_depends_only_on_logged_types(rejection_rates, expected):
    models = [model.value for model in GeneratingModel]
    power_study = pl.DataFrame(
        {"plays_real": models, "twins_from": "standard", "told_apart": rejection_rates}
    )
    assert evaluate_power_claim(power_study).holds is expected


def test_invalid_arguments_raise_errors_that_name_keywords(tmp_path):
    with pytest.raises(InputError, match=r"^data=.* contains no GLOPs file"):
        forreal.reproduce_bkt(tmp_path)
    with pytest.raises(InputError, match=r"^data=.* is not a directory"):
        forreal.reproduce_bkt(tmp_path / "missing")
    with pytest.raises(InputError, match=r"^runs= must be from 1"):
        forreal.reproduce_bkt(runs=0)


def test_real_datasets_match_table_1_and_reject_standard_bkt(data_directory):
    result = forreal.reproduce_bkt(data_directory / "data", twins=8, runs=1)
    holds = {claim.code: claim.holds for claim in result.claims}
    assert list(holds) == list(BktClaimCode)
    assert holds[BktClaimCode.TABLE_1_PARAMETERS]
    assert holds[BktClaimCode.SIMILAR_LANDSCAPES]
    assert holds[BktClaimCode.BIMODAL_SLICE]
    assert holds[BktClaimCode.LEARN_PRIOR_PEAK_NEAR_FIT]
    assert not holds[BktClaimCode.FITS_ALL_DATASETS]
    assert result.classifier_auc > 0.8

    test_results = result.to_frames()["verdicts"]
    assert test_results.height == 32
    assert test_results["distinguishable"].sum() >= 18
    expected_figures = {f"figure-{n}{letter}" for n in range(1, 5) for letter in "ab"}
    assert expected_figures <= set(result.plot_figures())
