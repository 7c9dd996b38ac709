"""Likelihood landscapes of standard BKT."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal import InputError
from forreal.cli.main import run_command_line
from forreal.model_checking.landscapes.landscapes import compute_landscapes
from forreal.model_checking.landscapes.surfaces import (
    LANDSCAPE_KINDS,
    PARAMETER_PAIRS,
    build_grid_values,
    find_peaks,
)
from studies.realism_logs import MASTERY_STOP, DataGeneratingProcess

LOG = DataGeneratingProcess(40, **MASTERY_STOP).simulate_log(0)


def compute_reference_log_likelihood(prior, learn, guess, slip):
    """Run the forward algorithm on LOG, broadcast over the parameter arrays."""
    total = 0
    for answers in np.split(LOG.correct, LOG.compute_student_offsets()[1:-1]):
        p_known = prior
        for is_correct in answers:
            if_known, if_unknown = (1 - slip, guess) if is_correct else (slip, 1 - guess)
            likelihood = p_known * if_known + (1 - p_known) * if_unknown
            total = total + np.log(likelihood)
            posterior = p_known * if_known / likelihood
            p_known = posterior + (1 - posterior) * learn
    return total


def test_grid_slices_and_averages_match_reference():
    skill = compute_landscapes(LOG, step=0.2).skills[0]
    axis = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    grid = compute_reference_log_likelihood(*np.meshgrid(axis, axis, axis, axis, indexing="ij"))
    assert forreal.landscape(LOG, step=0.2).grid() == pytest.approx(grid)
    assert skill.mean_log_likelihood == pytest.approx(grid.mean())
    assert compute_reference_log_likelihood(*skill.best_point) == pytest.approx(grid.max())
    prior, _, guess, _ = skill.fitted_values
    learn_slip = PARAMETER_PAIRS.index((1, 3))
    assert skill.surfaces.averages[learn_slip] == pytest.approx(grid.mean(axis=(0, 2)))
    expected = compute_reference_log_likelihood(prior, axis[:, None], guess, axis)
    assert skill.surfaces.slices[learn_slip] == pytest.approx(expected)


def test_z_scores_are_small_under_true_model():
    landscapes = compute_landscapes(
        DataGeneratingProcess(300, **MASTERY_STOP).simulate_log(0), step=0.1
    )
    comparison = landscapes.compare_with_replicates(landscapes.skills[0])
    assert comparison.replicate_count == 30
    assert np.median(np.abs(comparison.compute_z_scores(averaged=False))) < 1


def test_grid_values_are_interval_midpoints():
    assert build_grid_values(0.04) == pytest.approx(np.arange(0.02, 1, 0.04))
    assert build_grid_values(0.4) == pytest.approx([0.2, 0.6])


def test_find_peaks_ignores_low_prominence():
    axis = build_grid_values(0.1)
    cones = [
        maximum - 100 * np.hypot(axis[:, None] - center, axis - center)
        for maximum, center in ((0, 0.15), (-5, 0.85))
    ]
    panel = np.maximum(*cones)
    assert find_peaks(panel, axis, 10).tolist() == [[0.15, 0.15], [0.85, 0.85]]
    assert find_peaks(panel, axis, 60).tolist() == [[0.15, 0.15]]


def test_plot_marks_best_fit_in_both_triangles():
    axes = (
        forreal.landscape(DataGeneratingProcess(prior=0.7, learn=0.1).simulate_log(0), twins=3)
        .plot()
        .axes[0]
    )
    deficits = axes.images[0].get_array()
    x, y = axes.lines[-1].get_data()
    assert len(x) == 12
    assert deficits[y.astype(int), x.astype(int)].max() < 0.01 * deficits.max()


@pytest.mark.parametrize("answers", [[1], [0, 0, 0], [1] * 2000 + [0] * 2000])
def test_z_scores_are_finite_for_degenerate_logs(answers):
    log = forreal.read(pl.DataFrame({"student": "a", "correct": answers}))
    landscapes = compute_landscapes(log, step=0.25, replicate_count=3)
    comparison = landscapes.compare_with_replicates(landscapes.skills[0])
    for averaged in (False, True):
        assert np.isfinite(comparison.compute_z_scores(averaged)).all()


def test_landscape_selects_skills_by_name_or_size():
    frame = DataGeneratingProcess(20).simulate_log(0, skill_count=3).to_frame().slice(4)
    assert forreal.landscape(frame, "k2", step=0.5).to_frame()["skill"].to_list() == ["k2"]
    largest = forreal.landscape(
        frame.rename({"skill": "topic"}), largest=2, step=0.5, skill="topic"
    )
    assert largest.skill_names == ["k1", "k2"]
    assert "Left out: 1 smaller skill." in largest.summarize()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 0}, "step="),
        ({"step": float("nan")}, "step="),
        ({"step": 0.001}, "limit"),
        ({"skill_name": "k00"}, "Did you mean k0"),
        ({"largest": 0}, "largest="),
        ({"twins": 1}, "twins="),
        ({"seed": -1}, "seed="),
    ],
)
def test_landscape_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        forreal.landscape(LOG, **options)


def test_command_writes_grid_and_figures(tmp_path, capsys):
    log_path = LOG.save(tmp_path / "log.csv")
    command = f"landscape {log_path} --step 0.1 --twins 3 --json -o {tmp_path}/"
    assert run_command_line(f"{command}grid.npz".split()) == 0
    (skill,) = json.loads(capsys.readouterr().out)["skills"]
    with np.load(tmp_path / "grid.npz") as saved:
        assert saved["log_likelihood"].size == skill["points"] == 10_000
        assert saved["log_likelihood"].max() == skill["best"]["log_likelihood"]
        assert saved["twin_log_likelihood"].shape == (10, 10, 10, 10)
    assert run_command_line(f"{command}figures.html".split()) == 0
    assert (tmp_path / "figures.html").read_text().count("<svg") == len(LANDSCAPE_KINDS)


def test_glops_g6_207_grid_matches_recorded_values(data_directory):
    (skill,) = forreal.landscape(data_directory / "data/glops/G6.207-exact.txt").to_dict()["skills"]
    assert skill["points"] == 390_625
    expected_best = [0.42, 0.06, 0.3, 0.14, -2834.726]
    assert list(skill["best"].values()) == pytest.approx(expected_best, abs=1e-3)
    assert skill["mean_log_likelihood"] == pytest.approx(-3949.978, abs=1e-3)
