"""Predictions of logs, their scores, and the live tracker."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import forreal
from tests.models.bkt import reference


def build_two_skill_model(model, rng, **settings):
    return reference.build_model(
        {name: reference.draw_values(model, rng) for name in "st"}, **settings
    )


def update_tracker(tracker, frame):
    for attempt in frame.partition_by("attempt"):
        student, _, item, correct, *_ = attempt.row(0)
        tracker.update_attempt(student, attempt["skill"].to_list(), correct, item)


def test_each_item_has_its_own_guess_and_slip():
    values = {"prior": 0.4, "learn": 0.1, "guess": 0.3, "slip": 0.2}
    values |= {"item_guess": {"a": 0.1, "b": 0.5}, "item_slip": {"a": 0.1, "b": 0.3}}
    prediction = forreal.predict(
        reference.build_model({"s": values}), reference.build_frame(["011"], ["aba"])
    )
    assert prediction.to_frame()["p_known_before"][2] == pytest.approx(0.292, abs=5e-4)


def test_first_answer_does_not_predict_itself():
    flips = reference.build_frame(np.random.default_rng(0).integers(2, size=(500, 4)))
    rows = forreal.fit(flips, "first-answer-prior").predict(flips).to_frame()
    first = rows.filter(pl.col("order") == 1)
    assert metrics.roc_auc_score(first["correct"], first["p_correct"]) == 0.5


def test_scores_match_scikit_learn():
    frame = reference.simulate_skill(reference.DEFAULT_VALUES, 200, 5, np.random.default_rng(1))
    prediction = forreal.predict(reference.build_model({"s": reference.DEFAULT_VALUES}), frame)
    answers, p_correct = prediction.to_frame()["correct", "p_correct"]
    assert prediction.auc == pytest.approx(metrics.roc_auc_score(answers, p_correct))
    assert prediction.rmse == pytest.approx(metrics.root_mean_squared_error(answers, p_correct))
    assert prediction.log_loss == pytest.approx(metrics.log_loss(answers, p_correct))
    assert prediction.accuracy == pytest.approx(metrics.accuracy_score(answers, p_correct >= 0.5))
    table = prediction.compute_calibration()
    assert table["answers"].sum() == 1000
    assert (table["observed"] * table["answers"]).sum() == pytest.approx(answers.sum())


def test_rows_are_returned_in_source_order():
    rng = np.random.default_rng(2)
    model, frame = build_two_skill_model("forget", rng), reference.build_mixed_responses(rng)
    keys = ["student", "order", "skill"]
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    rows = forreal.predict(model, shuffled).to_frame()
    assert rows[keys].rows() == shuffled[keys].rows()
    in_order = forreal.predict(model, frame).to_frame()
    assert rows.sort(keys)["p_correct"].equals(in_order.sort(keys)["p_correct"])


def test_unseen_skills_and_items_get_pooled_values_and_a_note():
    values = reference.DEFAULT_VALUES | {"item_guess": {"a": 0.6}, "item_slip": {"a": 0.3}}
    pooled = {"prior": 0.9, "learn": 0.1, "guess": 0.1, "slip": 0.2}
    frame = pl.concat(
        [reference.build_frame(["1", "1"], ["a", "z"]), reference.build_frame(["1"], ["a"], "new")]
    )
    prediction = forreal.predict(reference.build_model({"s": values}, pooled=pooled), frame)
    expected = [0.35 * 0.7 + 0.65 * 0.6, 0.35 * 0.88 + 0.65 * 0.22, 0.9 * 0.8 + 0.1 * 0.1]
    assert prediction.to_frame()["p_correct"].to_list() == pytest.approx(expected)
    assert (prediction.unseen_skills, prediction.unseen_items) == (1, 1)
    assert "1 skill that the fit never saw" in repr(prediction)
    assert "1 item that the fit never saw" in prediction.to_dict()["notes"][1]


def test_row_without_an_answer_is_predicted_and_leaves_the_state():
    columns = {"student": "u", "skill": ["s", "s", None, "s"], "correct": [1, None, 1, 1]}
    prediction = forreal.predict(
        reference.build_model({"s": reference.DEFAULT_VALUES}), pl.DataFrame(columns)
    )
    rows = prediction.to_frame()
    assert rows["p_correct"][1] == rows["p_correct"][3]
    assert rows["p_correct"].is_null().to_list() == [False, False, True, False]
    assert rows["p_known_after"].is_null().to_list() == [False, True, True, False]
    assert prediction.to_dict()["answers"] == 2
    assert prediction.auc is None


def test_log_without_answers_gets_predictions_and_no_scores():
    frame = pl.DataFrame({"student": ["u", "v"], "skill": "s", "item": "a"})
    prediction = forreal.predict(reference.build_model({"s": reference.DEFAULT_VALUES}), frame)
    assert prediction.to_frame()["p_known_before"].to_list() == [0.35, 0.35]
    assert prediction.to_dict()["rmse"] is None
    assert "2 rows" in repr(prediction)


def test_certain_parameters_still_give_uncertain_predictions():
    values = {"prior": 1.0, "learn": 0.0, "guess": 0.0, "slip": 0.0}
    prediction = forreal.predict(
        reference.build_model({"s": values}), reference.build_frame(["1101001"])
    )
    assert prediction.to_frame()["p_correct"].is_between(0, 1, closed="none").all()
    assert np.isfinite(prediction.log_loss)
    assert prediction.mastery()["practice_left"].to_list() == [None]


@pytest.mark.parametrize("model", reference.MODELS)
@pytest.mark.parametrize("shared", [True, False])
def test_tracker_matches_batch_mastery_across_a_restart(model, shared):
    rng = np.random.default_rng(3)
    fitted_model = build_two_skill_model(model, rng, shared_ability=shared)
    frame = reference.build_mixed_responses(rng, skills=("s", "t", "unseen"))
    tracker = forreal.Tracker(fitted_model)
    update_tracker(tracker, frame.filter(pl.col("order") < 3))
    tracker = forreal.Tracker.from_json(tracker.to_json())
    update_tracker(tracker, frame.filter(pl.col("order") >= 3))
    from_history = forreal.Tracker(fitted_model)
    from_history.update_log(forreal.read(frame))
    batch = forreal.predict(fitted_model, frame).mastery().sort("student", "skill")
    for live in (tracker, from_history):
        table = live.to_frame().sort("student", "skill")
        assert table["student", "skill", "answers"].equals(batch["student", "skill", "answers"])
        for column in ("p_known", "practice_left"):
            assert table[column].to_numpy() == pytest.approx(batch[column].to_numpy(), rel=1e-12)


@pytest.mark.parametrize("model", ["standard", "ability+pair-learn+position"])
def test_tracker_accepts_numpy_numbers_and_has_constant_state_size(model):
    rng = np.random.default_rng(4)
    fitted_model, answers = build_two_skill_model(model, rng), np.repeat([1, 0], 1500)
    items = rng.choice(reference.ITEMS, len(answers))
    rows = forreal.predict(
        fitted_model, reference.build_frame([answers], [items.tolist()])
    ).to_frame()
    tracker, answer_types = (
        forreal.Tracker(fitted_model),
        [np.int64, np.int8, np.bool_, bool, float],
    )
    p_correct, masteries, sizes = [], [], []
    for index, (answer, item) in enumerate(zip(answers, items, strict=True)):
        p_correct.append(tracker.p_correct(7, "s", item))
        masteries.append(tracker.update(np.int64(7), "s", answer_types[index % 5](answer), item))
        if index in (10, 1499):
            sizes.append(len(text := tracker.to_json()))
            tracker = forreal.Tracker.from_json(text)
    assert p_correct == pytest.approx(rows["p_correct"].to_list(), rel=1e-12)
    assert masteries[:-1] == pytest.approx(rows["p_known_before"].to_list()[1:], rel=1e-12)
    assert sizes[1] < 1.2 * sizes[0]


def test_remove_resets_a_student():
    tracker = forreal.Tracker(build_two_skill_model("ability", np.random.default_rng(5)))
    initial = tracker.p_correct("u", "s")
    for student in "uv":
        tracker.update_attempt(student, ["s", "t"], 1)
    tracker.remove("u")
    tracker.remove("v", "s")
    assert tracker.p_correct("u", "s") == initial
    assert tracker.to_frame()["student", "skill"].rows() == [("v", "t")]


def test_tracker_queries_do_not_change_the_state():
    tracker = forreal.Tracker(build_two_skill_model("ability", np.random.default_rng(5)))
    tracker.update("u", "s", 1)
    state = tracker.to_json()
    assert tracker.p_correct("u", "t") > tracker.p_correct("newcomer", "t")
    assert tracker.practice_left("u", "s") < tracker.practice_left("newcomer", "s")
    assert tracker.to_json() == state


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("u", "s", 0.9, "a"), "correct must be"),
        (("u", "s", "1", "a"), "correct must be"),
        (("u", "s", None, "a"), "correct must be"),
        ((None, "s", 1, "a"), "id is missing"),
        (("u", "s", 1), "Give item="),
    ],
)
def test_tracker_rejects_an_invalid_update_and_keeps_its_state(arguments, message):
    tracker = forreal.Tracker(build_two_skill_model("item-learn", np.random.default_rng(6)))
    with pytest.raises(forreal.InputError, match=message):
        tracker.update(*arguments)
    assert tracker.to_frame().is_empty()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda state: state.update(format_version=2), "Upgrade forreal"),
        (lambda state: state["model"]["skills"][0].update(slip=2), r"skills\[0\].slip"),
        (lambda state: state["students"]["u"].update(ability=[1.0]), "16 weights"),
        (lambda state: state["students"]["u"].pop("ability"), "does not match"),
        (lambda state: state["students"]["u"]["skills"]["s"]["known"].pop(), "different lengths"),
        (lambda state: state["model"]["skills"][0].pop("ability_sd"), "does not match"),
    ],
)
def test_invalid_tracker_file_is_rejected(tmp_path, corrupt, message):
    tracker = forreal.Tracker(build_two_skill_model("ability", np.random.default_rng(7)))
    tracker.update("u", "s", 1)
    path = tracker.save(tmp_path / "state.json")
    assert forreal.Tracker.load(path).mastery("u", "s") == tracker.mastery("u", "s")
    state = json.loads(path.read_text())
    corrupt(state)
    path.write_text(json.dumps(state))
    with pytest.raises(forreal.InputError, match=message):
        forreal.Tracker.load(path)


def test_standard_bkt_predicts_the_held_out_skill_builders(data_directory):
    directory = data_directory / "data/assistments"
    prediction = forreal.fit(directory / "builder_train.csv").predict(
        directory / "builder_test.csv"
    )
    assert prediction.auc >= 0.76
    assert prediction.rmse <= 0.415


def test_ability_and_difficulty_predict_held_out_students(data_directory):
    directory = data_directory / "data/assistments"
    fit = forreal.fit(directory / "items_train.tsv", "ability+item-difficulty+forget")
    assert fit.predict(directory / "items_test.tsv").auc >= 0.775
