from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit, logit, softmax

import forreal
from forreal.simulation import engine

LOGISTIC = {"model": "logistic"}
LEARNING = {"shape": "curve", "curve": np.linspace(0, 2, 12)}
ALL_MECHANISMS = {
    "items": {"skills": 2, "discrimination": {"sd": 0.3}},
    "learning": LEARNING,
    "times": {},
    "answers": LOGISTIC | {"guess": 0.2},
    "skipping": {"rate": 0.1, "ability": 1, "difficulty": 0.5},
    "self_selection": {"width": 1},
    "elo": {"item_noise": 0.3},
    "stopping": {
        "mean_items": 20,
        "ability": -1,
        "after_failure": 0.1,
        "mastery_threshold": 0.95,
        "tutor": {"prior": 0.1},
    },
    "logging": {"unlogged": 0.1},
    "timestamps": {"resolution": 60, "shuffle_ties": True},
}


def build_scenario(student_count=4000, item_count=12, **changes):
    """Return a scenario in which starting skill equals standardized ability."""
    items = {"difficulty": np.linspace(-1.5, 1.5, item_count)}
    scenario = forreal.Scenario(students=student_count, items=items, skill={"mean": 0, "sd": 1})
    return scenario.changed(**changes)


def simulate_frame(scenario, policy="ordered", **options):
    """Return the log, joined with the truth of its items and students."""
    simulation = forreal.simulate(scenario, policy, **options)
    truth = simulation.truth().drop("skill", "group")
    frame = simulation.to_frame().join(truth, on="item", maintain_order="left")
    return frame.join(simulation.student_truth(), on="student", maintain_order="left")


def assert_calibrated(outcomes, probabilities):
    """Compare outcomes with their probabilities in each quintile, within four standard errors."""
    outcomes, probabilities = np.ravel(outcomes), np.ravel(probabilities)
    for rows in np.array_split(np.argsort(probabilities), 5):
        variance = (probabilities[rows] * (1 - probabilities[rows])).sum()
        assert abs(outcomes[rows].sum() - probabilities[rows].sum()) <= 4 * np.sqrt(variance)


def get_abilities(scenario):
    return forreal.simulate(build_scenario(scenario.students, scenario.items.size)).starting_skill


@pytest.mark.parametrize(("ability", "difficulty"), [(0, 0), (1.5, 0), (0, 1), (-1, 1)])
def test_skip_probability_is_logistic_in_ability_and_difficulty(ability, difficulty):
    scenario = build_scenario(2000, skipping={"rate": 0.1, "ability": ability})
    scenario = scenario.changed(skipping={"difficulty": difficulty})
    frame = simulate_frame(scenario)
    is_skipped = np.ones((2000, 12))
    is_skipped[frame["student"].str.slice(1).cast(int) - 1, frame["base_position"] - 1] = 0
    shift = ability * get_abilities(scenario)[:, None] + difficulty * stats.zscore(np.arange(12))
    assert_calibrated(is_skipped, expit(logit(0.1) + shift))
    assert frame.select((pl.col("base_position").diff().over("student") > 0).all()).item()


@pytest.mark.parametrize(
    ("changes", "practice_column"),
    [({"skipping": {"rate": 0.3}}, "order"), ({"logging": {"unlogged": 0.3}}, "base_position")],
)
def test_unlogged_attempts_give_practice_and_skips_do_not(changes, practice_column):
    frame = simulate_frame(build_scenario(500, learning=LEARNING, times={"noise": 0}, **changes))
    gain = frame["difficulty"] - frame["starting_skill"] - frame["log_time"]
    np.testing.assert_allclose(gain, LEARNING["curve"][frame[practice_column] - 1], atol=1e-9)
    assert frame.height / (500 * 12) == pytest.approx(0.7, abs=0.02)


def test_unlogged_attempts_count_toward_stopping_and_elo():
    scenario = build_scenario(200, answers=LOGISTIC, elo={}, stopping={"mastery": 3})
    complete = simulate_frame(scenario).drop("order")
    partial = simulate_frame(scenario.changed(logging={"unlogged": 0.3})).drop("order")
    expected = complete.join(partial, on=["student", "item"], how="semi", maintain_order="left")
    assert_frame_equal(partial, expected)


@pytest.mark.parametrize("elo", [None, {"k": 0, "margin": 0.5, "width": 2}])
def test_self_selected_orders_follow_plackett_luce_distribution(elo):
    frame = simulate_frame(build_scenario(6000, 3, self_selection={"width": 1.5}, elo=elo))
    orders = frame["base_position"].to_numpy().reshape(-1, 3) - 1
    ability = frame["starting_skill"].to_numpy()[::3, None]
    log_weights = -(((stats.zscore(np.arange(3)) - ability) / 1.5) ** 2) / 2
    if elo is not None:
        log_weights -= ((np.array([-1.5, 0, 1.5]) + 0.5) / 2) ** 2 / 2
    for order in permutations(range(3)):
        first, second = (softmax(log_weights[:, order[i:]], axis=1)[:, 0] for i in (0, 1))
        assert_calibrated((orders == order).all(axis=1), first * second)


class ThresholdLearner(forreal.Learner):
    def answer(self, course, order, skill, rng):
        return forreal.Answers(correct=course.difficulty[order] < skill + rng.normal(size=12))


@pytest.mark.parametrize(
    ("changes", "learner"),
    [
        ({"learning": LEARNING}, None),
        ({"learning": LEARNING, "answers": LOGISTIC, "stopping": {"max_items": 7}}, None),
        ({"items": {"skills": 3}, "answers": {"model": "bkt"}, "stopping": {"mastery": 2}}, None),
        ({"answers": LOGISTIC, "skipping": {"rate": 0.3}}, None),
        ({}, ThresholdLearner()),
    ],
)
def test_elo_serves_remaining_item_nearest_to_replayed_rating(changes, learner):
    elo = {"k": 0.3, "margin": 0.4, "width": 1e-6}
    scenario = build_scenario(40, elo=elo, skill={"mean": 0.5}, **changes)
    scenario = scenario.changed(items={"difficulty": np.linspace(1, 4, 12) ** 1.1})
    mean_difficulty = np.mean(scenario.items.difficulty)
    frame = simulate_frame(scenario, learner=learner)
    assert frame.select(pl.struct("student", "item").is_unique().all()).item()
    for attempts in frame.partition_by("student"):
        rating, item_ratings = 0, attempts["difficulty"].to_numpy() - mean_difficulty
        for index, row in enumerate(attempts.iter_rows(named=True)):
            assert np.abs(item_ratings[index:] - (rating - 0.4)).argmin() == 0
            if "correct" in row:
                rating += 0.3 * (row["correct"] - expit(rating - item_ratings[index]))
            else:
                rating += 0.3 * (row["difficulty"] - 0.5 - rating - row["log_time"])


def test_elo_item_noise_is_shared_by_all_blocks(monkeypatch):
    monkeypatch.setattr(engine, "ATTEMPTS_PER_BLOCK", 24)
    scenario = build_scenario(10, elo={"k": 0, "margin": 100, "width": 1e-6})
    assert simulate_frame(scenario)["base_position"].to_list() == list(range(1, 13)) * 10
    orders = simulate_frame(scenario.changed(elo={"item_noise": 2}))["base_position"]
    assert orders.to_list() == orders[:12].to_list() * 10 and not orders[:12].is_sorted()


@pytest.mark.parametrize("table", ["elo", "self_selection"])
def test_shuffled_students_keep_the_order_of_the_policy(table):
    baseline, selected = (
        simulate_frame(build_scenario(100, **changes), "random-share:0.3")
        for changes in ({}, {table: {}})
    )
    assert_frame_equal(selected.filter("explored"), baseline.filter("explored"))
    assert not selected.equals(baseline)


def test_full_order_regret_is_that_of_the_policy():
    (entry,) = forreal.race(build_scenario(50, self_selection={}), "ordered", runs=1).entries
    assert entry.regret_full_order[0] == pytest.approx(0) and entry.regret[0] > 10


def test_hazard_of_leaving_is_logistic_in_ability():
    frame = simulate_frame(build_scenario(stopping={"mean_items": 8, "ability": -1}))
    frame = frame.with_columns(is_last=pl.col("student").is_last_distinct())
    frame = frame.filter(pl.col("order") < 12)
    assert_calibrated(frame["is_last"], expit(logit(1 / 8) - frame["starting_skill"].to_numpy()))


@pytest.mark.parametrize(
    ("tables", "slow_log_time", "is_failure"),
    [
        ({"answers": LOGISTIC}, None, pl.col("correct") == 0),
        ({}, 0.5, pl.col("log_time") > 0.5),
        (
            {"answers": LOGISTIC, "times": {}},
            0.5,
            (pl.col("correct") == 0) | (pl.col("log_time") > 0.5),
        ),
    ],
)
def test_students_leave_only_after_failures(tables, slow_log_time, is_failure):
    stopping = {"after_failure": 0.15, "slow_log_time": slow_log_time}
    frame = simulate_frame(build_scenario(stopping=stopping, **tables))
    frame = frame.with_columns(is_last=pl.col("student").is_last_distinct(), is_failure=is_failure)
    frame = frame.filter(pl.col("order") < 12)
    assert not frame.filter(~pl.col("is_failure"))["is_last"].any()
    assert frame.filter("is_failure")["is_last"].mean() == pytest.approx(0.15, abs=0.01)


def test_max_items_counts_attempts_and_not_skips():
    scenario = build_scenario(200, 40, skipping={"rate": 0.3}, stopping={"max_items": 5})
    assert simulate_frame(scenario)["order"].to_list() == [1, 2, 3, 4, 5] * 200


def test_mastery_threshold_matches_bayes_rule():
    scenario = build_scenario(100, 20, items={"skills": 2}, answers={"model": "bkt"})
    expected, p_known = [], {}
    for student, item, skill, correct, _ in forreal.simulate(scenario).to_frame().iter_rows():
        if (prior := p_known.get((student, skill), 0.2)) < 0.9:
            if_known, if_unknown = (0.9, 0.3) if correct else (0.1, 0.7)
            posterior = prior * if_known / (prior * if_known + (1 - prior) * if_unknown)
            p_known[student, skill] = posterior + (1 - posterior) * 0.05
            expected.append((student, item))
    tutor = {"prior": 0.2, "learn": 0.05, "guess": 0.3, "slip": 0.1}
    stopped = scenario.changed(stopping={"mastery_threshold": 0.9, "tutor": tutor})
    assert simulate_frame(stopped)["student", "item"].rows() == expected
    assert len(expected) < 100 * 20


def test_discrimination_multiplies_only_the_deviation_from_mean_skill():
    items = {"discrimination": {"sd": 0.3}, "slope": {"sd": 0.2}}
    skill, learning = {"mean": -1, "sd": 2}, {"shape": "curve", "curve": [0.5]}
    frame = simulate_frame(
        build_scenario(5, 1000, items=items, skill=skill, learning=learning, times={"noise": 0})
    )
    effective_skill = -0.5 + frame["discrimination"] * (frame["starting_skill"] + 1)
    expected = frame["difficulty"] - frame["slope"] * effective_skill
    np.testing.assert_allclose(frame["log_time"], expected, atol=1e-9)
    assert stats.kstest(frame["discrimination"][:1000], stats.lognorm(0.3).cdf).pvalue > 0.001


def test_discrimination_multiplies_ability_of_bkt_answers():
    bkt = {"model": "bkt", "prior": 0, "learn": 0, "guess": 0.3, "ability": 1.5}
    items = {"discrimination": [-1, 0, 2]}
    frame = simulate_frame(build_scenario(4000, 3, items=items, answers=bkt))
    assert frame["discrimination"][:3].to_list() == [-1, 0, 2]
    shift = 1.5 * frame["discrimination"] * frame["starting_skill"]
    assert_calibrated(frame["correct"], expit(logit(0.3) + shift.to_numpy()))


def test_guessing_floor_gives_three_parameter_logistic_answers():
    answers = LOGISTIC | {"guess": 0.25, "offset": -1}
    frame = simulate_frame(build_scenario(items={"discrimination": {"sd": 0.5}}, answers=answers))
    easiness = -1 - frame["difficulty"].to_numpy()
    skill = (frame["discrimination"] * frame["starting_skill"]).to_numpy()
    assert_calibrated(frame["correct"], 0.25 + 0.75 * expit(easiness + skill))
    np.testing.assert_allclose(
        expit(-1 - frame["effective_difficulty"].to_numpy()), 0.25 + 0.75 * expit(easiness)
    )


def compute_timestamp_differences(scenario):
    log = forreal.simulate(scenario).log
    return log, np.diff(log.order.reshape(scenario.students, -1))


def test_timestamps_advance_by_solving_time_and_gap():
    scenario = build_scenario(300, timestamps={"resolution": 0.001, "gap": 0})
    log, differences = compute_timestamp_differences(scenario)
    np.testing.assert_allclose(differences, np.exp(log.log_time).reshape(-1, 12)[:, 1:], atol=0.002)
    untimed = scenario.changed(answers=LOGISTIC, timestamps={"gap": 50})
    log, differences = compute_timestamp_differences(untimed)
    assert stats.kstest(differences.ravel(), stats.expon(scale=50).cdf).pvalue > 0.001


def test_coarse_timestamps_are_rounded_down_and_survive_saving(tmp_path):
    scenario = build_scenario(50, timestamps={"resolution": 1})
    coarse = forreal.simulate(scenario.changed(timestamps={"resolution": 60}))
    np.testing.assert_array_equal(coarse.log.order, forreal.simulate(scenario).log.order // 60 * 60)
    log = forreal.read(coarse.save(tmp_path / "log.csv"))
    np.testing.assert_array_equal(log.order, coarse.log.order)
    np.testing.assert_array_equal(log.source_row, coarse.log.source_row)
    assert log.read_report.order_is_time


def test_shuffle_ties_permutes_rows_only_within_ties():
    timestamps = {"resolution": 86_400, "gap": 12_000}
    scenario = build_scenario(500, answers={"model": "bkt"}, timestamps=timestamps)
    in_order, shuffled = (
        forreal.simulate(scenario.changed(timestamps={"shuffle_ties": shuffle_ties}))
        for shuffle_ties in (False, True)
    )
    expected, actual = (
        run.to_frame().with_columns(known=run.known) for run in (in_order, shuffled)
    )
    assert_frame_equal(actual, expected, check_row_order=False)
    assert_frame_equal(actual["student", "order"], expected["student", "order"])
    # A uniform permutation has one fixed point on average.
    tie_count = expected["student", "order"].n_unique()
    assert (actual["item"] == expected["item"]).sum() == pytest.approx(tie_count, rel=0.1)


@pytest.mark.parametrize("policy", ["random-share:0.3", "periodic:7", "model"])
def test_all_mechanisms_combine_under_any_policy_and_jobs(policy, monkeypatch, tmp_path):
    monkeypatch.setattr(engine, "ATTEMPTS_PER_BLOCK", 240)
    scenario = build_scenario(60, **ALL_MECHANISMS)
    path = scenario.save(tmp_path / "all.toml")
    assert forreal.scenario(path) == scenario
    assert_frame_equal(
        simulate_frame(scenario, policy, jobs=1), simulate_frame(path, policy, jobs=2)
    )


@pytest.mark.parametrize("budget", [None, 0.3])
def test_elo_orders_do_not_depend_on_batch_size(budget):
    class SingleStudentPolicy(forreal.Policy):
        def order(self, history, rng):
            return history.base

    scenario = build_scenario(40, **ALL_MECHANISMS).changed(
        items={"difficulty": np.linspace(1, 4, 12)},
        answers={"offset": 3},
        stopping={"budget": budget, "mastery": 2},
    )
    assert_frame_equal(simulate_frame(scenario, SingleStudentPolicy()), simulate_frame(scenario))


def test_extreme_coefficients_do_not_overflow():
    scenario = build_scenario(
        50,
        skipping={"rate": 1e-300, "ability": 1e6},
        self_selection={"width": 1e-6},
        elo={"margin": 1e6, "width": 1e-6},
        stopping={"mean_items": 1e300, "ability": -1e6, "max_items": 10**30},
    )
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert simulate_frame(scenario)["starting_skill"].max() < 0.01


def test_unused_mechanisms_are_absent_from_saved_scenario():
    text = build_scenario(answers=LOGISTIC).to_toml()
    assert not any(key in text for key in ("guess", "discrimination", "elo", "ability", "tutor"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"skipping": {"ability": 1}}, r"skipping\.rate is missing"),
        ({"skipping": {"rate": 1}}, r"skipping\.rate must be less than 1"),
        ({"logging": {"unlogged": -0.1}}, r"logging\.unlogged must be greater"),
        ({"elo": {"width": 0}}, r"elo\.width must be greater"),
        ({"timestamps": {"resolution": "day"}}, r"timestamps\.resolution must be a valid number"),
        ({"items": {"discrimination": [1, 2]}}, "12 items by its difficulty but 2 by discrim"),
        ({"items": {"discrimination": {"sd": -1}}}, r"items\.discrimination\.sd must be greater"),
        ({"answers": LOGISTIC | {"guess": 1}}, r"answers\.guess must be less than 1"),
        ({"stopping": {"ability": -1}}, "needs mean_items"),
        ({"stopping": {"tutor": {}}}, "needs a mastery_threshold"),
        ({"stopping": {"slow_log_time": 1}}, "needs after_failure, mastery or"),
        ({"skill": {"sd": 0}, "self_selection": {}}, r"\[self_selection\], so students must"),
        ({"skill": {"sd": 0}, "skipping": {"rate": 0.1, "ability": 1}}, r"skipping\.ability, so"),
        ({"stopping": {"after_failure": 0.1}}, r"after_failure needs answers.*slow_log_time"),
        ({"stopping": {"mastery_threshold": 0.9}}, r"mastery_threshold needs answers"),
        ({"answers": LOGISTIC, "stopping": {"mastery": 2, "slow_log_time": 1}}, r"Add \[times\]"),
        ({"skill": {"mean": -30}, "timestamps": {}}, r"items\.difficulty is in log seconds"),
        ({"skipping": {"rate": 1 - 1e-12}, "elo": {}}, r"No student.*skipping\.rate"),
    ],
)
def test_invalid_mechanism_error_names_key(changes, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.simulate(build_scenario(5, **changes))
