"""Saved models open whole, can be edited, and are refused clearly when damaged."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from tests.models.bkt import reference

# Written in the first format. Every later release must read it, and give these predictions.
VERSION_1_MODEL = """{
  "format": "forreal-model", "format_version": 1, "model": "auto", "per": "item",
  "bounds": {"slip": [0.0, 0.3]}, "shared_ability": true,
  "pooled": {"prior": 0.4, "learn": 0.1, "guess": 0.2, "slip": 0.1},
  "skills": [{
    "skill": "s", "students": 12, "prior": 0.3, "learn": 0.2, "guess": 0.25, "slip": 0.1,
    "forget": 0.05, "prior_if_wrong": 0.2, "prior_if_right": 0.7, "ability_sd": 0.8,
    "position": [0.1, -0.1], "item_guess": {"a": 0.3}, "item_slip": {"a": 0.2},
    "item_learn": {"b": 0.4}, "pair_learn": {"b": {"a": 0.5}}, "item_difficulty": {"b": 0.6},
    "flags": ["thin"], "log_likelihood": -40.5
  }]
}"""


def write_model(tmp_path, text):
    path = tmp_path / "model.json"
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("model", ["standard", "auto", "+".join(reference.FEATURES)])
def test_saved_model_round_trips(tmp_path, model):
    rng, items = np.random.default_rng(0), ["007", "7", "é [(", "NA"]
    frame = pl.concat(
        reference.simulate_skill(reference.DEFAULT_VALUES, 30, 5, rng, items, s)
        for s in ("a+b", "x^2")
    )
    fit = forreal.fit(frame, model, bounds={"guess": (0, 0.4)})
    first = fit.save(tmp_path / "first.json")
    loaded = forreal.load(first)
    assert loaded.name == fit.model
    assert loaded.to_dict()["bounds"] == {"guess": [0, 0.4]}
    assert loaded.predict(frame).to_frame().equals(fit.predict(frame).to_frame())
    assert loaded.save(tmp_path / "second.json").read_text() == first.read_text()
    assert "2 skills" in repr(loaded)


def test_format_version_1_still_opens(tmp_path):
    answers, items = [1, 0, 1, 1], "abab"
    frame = reference.build_frame([answers], [items])
    prediction = forreal.predict(write_model(tmp_path, VERSION_1_MODEL), frame)
    (values,) = json.loads(VERSION_1_MODEL)["skills"]
    expected = reference.enumerate_hidden_paths(values, answers, items) @ reference.WEIGHTS
    assert np.exp(-4 * prediction.log_loss) == pytest.approx(expected)


def test_manual_edit_takes_effect(tmp_path):
    frame = reference.simulate_skill(reference.DEFAULT_VALUES, 30, 5, np.random.default_rng(1))
    path = forreal.fit(frame).save(tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["skills"][0] |= {"prior": 1, "forget": 0.5}
    path.write_text(json.dumps(document), encoding="utf-8-sig")  # as some editors save it
    model = forreal.load(path)
    assert model.name == "forget"
    assert model.predict(frame).to_frame()["p_known_before"][:2].to_list() == pytest.approx(
        [1, 0.5]
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "format_version 2.*Upgrade forreal"),
        ('"format_version": 1', '"format_version": "1"', "format_version must be"),
        ('"forreal-model"', '"forreal-tracker"', "not a saved model"),
        ('"slip": 0.1,', '"slip": 1.5,', r"skills\[0\].slip must be less than or equal to 1"),
        ('"slip": 0.1,', '"slip": NaN,', r"skills\[0\].slip must be"),
        ('"slip": 0.1,', '"slip": "0.1",', r"skills\[0\].slip must be a valid number"),
        ('"slip": 0.1,', '"slpi": 0.1,', "slpi is not a known key"),
        ('"slip": 0.1,', "", "slip is missing"),
        ('"slip": 0.1,', '"slip": 0.1, "slip": 0.2,', "'slip' twice"),
        ('"slip": 0.1,', '"slip": 0.1', "line 7"),
        ('"prior_if_wrong": 0.2,', "", "needs both"),
        ('{"a": 0.3}', '{"a": -1}', "item_guess.a must be greater"),
        ('"auto"', '"forgte"', "not a model feature"),
        (
            "}]",
            '}, {"skill": "s", "prior": 0, "learn": 0, "guess": 0, "slip": 0}]',
            "more than once",
        ),
        (VERSION_1_MODEL, "", "not valid JSON"),
        (VERSION_1_MODEL, "[]", "not a saved model"),
    ],
    ids=lambda text: text[:24],
)
def test_invalid_or_newer_file_is_rejected_with_its_key(tmp_path, old, new, message):
    with pytest.raises(forreal.InputError, match=f"model.json.*{message}") as caught:
        forreal.load(write_model(tmp_path, VERSION_1_MODEL.replace(old, new)))
    assert "\n" not in str(caught.value)


def test_file_that_is_not_a_model_is_rejected(tmp_path):
    (tmp_path / "image.png").write_bytes(b"\x89PNG\r\n\x1a\n\xff\xfe")
    for name in ("image.png", "absent.json", ""):
        with pytest.raises(forreal.InputError):
            forreal.load(tmp_path / name)
