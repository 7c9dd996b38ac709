import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit, logit

import forreal
from forreal.simulation import engine

OPPORTUNITY = np.arange(1, 21)


def build_scenario(student_count=4000, items=None, **tables):
    return forreal.Scenario(students=student_count, items=items or {"count": 20}, **tables)


def join_truth(simulation):
    truth = simulation.truth().select("item", "difficulty", "slope")
    return simulation.to_frame().join(truth, on="item", maintain_order="left")


def compute_position_means(frame, value):
    return frame.group_by("order").agg(mean=value.mean()).sort("order")["mean"].to_numpy()


@pytest.mark.parametrize(
    ("learning", "gain", "tolerance"),
    [
        ({}, 0 * OPPORTUNITY, 1e-9),
        ({"shape": "incremental", "gain": 6}, 6 * (OPPORTUNITY - 1) / 20, 1e-9),
        ({"shape": "steep", "gain": 6}, 6 * np.log10(np.minimum(OPPORTUNITY, 10)), 1e-9),
        ({"shape": "curve", "curve": [0, 2, 1]}, np.array([0, 2] + [1] * 18), 1e-9),
        ({"shape": "step", "gain": 1, "chance": 0.2}, 1 - 0.8 ** (OPPORTUNITY - 1), 0.03),
        ({"shape": "curve", "curve": [1], "spread": 0.5}, np.ones(20), 0.03),
    ],
)
def test_log_times_follow_the_learning_curve(learning, gain, tolerance):
    items = {"count": 20, "slope": {"mean": 1, "sd": 0.2}}
    scenario = build_scenario(
        items=items, skill={"mean": -3}, learning=learning, times={"noise": 0}
    )
    skill = (pl.col("difficulty") - pl.col("log_time")) / pl.col("slope")
    actual = compute_position_means(join_truth(forreal.simulate(scenario, "random")), skill)
    np.testing.assert_allclose(actual, gain - 3, atol=tolerance)


def test_learning_restarts_with_each_skill():
    learning = {"shape": "incremental", "gain": 5}
    scenario = build_scenario(3, {"count": 20, "skills": 4}, learning=learning, times={"noise": 0})
    frame = join_truth(forreal.simulate(scenario, "random"))
    practice_count = frame.select(pl.int_range(pl.len()).over("student", "skill")).to_series()
    np.testing.assert_allclose(frame["difficulty"] - frame["log_time"], practice_count, atol=1e-9)


@pytest.mark.parametrize(
    ("tails", "distribution"), [(None, stats.norm(scale=2)), (3, stats.t(3, scale=2))]
)
def test_noise_has_specified_distribution(tails, distribution):
    frame = join_truth(forreal.simulate(build_scenario(1000, times={"noise": 2, "tails": tails})))
    assert stats.kstest(frame["log_time"] - frame["difficulty"], distribution.cdf).pvalue > 0.001


def test_logistic_answers_have_specified_probability():
    scenario = build_scenario(
        items={"count": 20, "difficulty": {"mean": 0, "sd": 1}},
        learning={"shape": "incremental", "gain": 2},
        answers={"model": "logistic", "offset": -0.5},
    )
    simulation = forreal.simulate(scenario)
    expected = expit(-0.5 + 2 * (OPPORTUNITY - 1) / 20 - np.sort(simulation.difficulty))
    actual = compute_position_means(simulation.to_frame(), pl.col("correct"))
    np.testing.assert_allclose(actual, expected, atol=0.03)
    assert simulation.log.log_time is None


def test_bkt_students_learn_by_item_type_and_forget():
    bkt = {"model": "bkt", "prior": 0.3, "learn_by_type": [0.05, 0.4], "forget": 0.1}
    simulation = forreal.simulate(build_scenario(items={"count": 20, "types": 2}, answers=bkt))
    p_known, expected = 0.3, []
    for group in simulation.truth().sort("base_position")["group"]:
        expected.append(p_known)
        p_known = 0.9 * p_known + (1 - p_known) * {"type-1": 0.05, "type-2": 0.4}[group]
    known, correct = simulation.known, simulation.log.correct
    np.testing.assert_allclose(known.reshape(-1, 20).mean(axis=0), expected, atol=0.03)
    assert (correct[~known].mean(), correct[known].mean()) == pytest.approx((0.22, 0.88), abs=0.01)


def test_ability_and_difficulty_shift_the_logit_of_bkt_answers():
    bkt = {"model": "bkt", "prior": 0, "learn": 0, "guess": 0.3, "ability": 1.5, "difficulty": 0.7}
    simulation = forreal.simulate(build_scenario(skill={"mean": 0, "sd": 1}, answers=bkt))
    log, difficulty = simulation.log, simulation.difficulty - simulation.difficulty.mean()
    shift = 1.5 * simulation.starting_skill[log.student.codes] - 0.7 * difficulty[log.item.codes]
    p_correct = expit(logit(0.3) + shift)
    for quintile in np.array_split(np.argsort(p_correct), 5):
        assert log.correct[quintile].mean() == pytest.approx(p_correct[quintile].mean(), abs=0.015)


@pytest.mark.parametrize(("prior", "expected"), [(0, 0), (1, 1)])
def test_bkt_without_guess_or_slip_ignores_extreme_ability(prior, expected):
    bkt = {"model": "bkt", "prior": prior, "learn": 0, "guess": 0, "slip": 0, "ability": 1e6}
    assert (forreal.simulate(build_scenario(50, answers=bkt)).log.correct == expected).all()


def test_attempt_exceeding_budget_is_not_logged():
    unlimited = forreal.simulate("diverse", "random", students=200)
    is_within_budget = (
        pl.col("log_time").cum_sum().over("student") <= 0.6 * unlimited.difficulty.sum()
    )
    limited = forreal.simulate("diverse-attrition", "random", students=200)
    assert_frame_equal(limited.to_frame(), unlimited.to_frame().filter(is_within_budget))


def test_mastery_stops_only_mastered_skill():
    scenario = build_scenario(50, {"count": 20, "skills": 2}, answers={"model": "bkt"})
    expected, answers = [], {}
    for student, item, skill, correct, _ in forreal.simulate(scenario).to_frame().iter_rows():
        if not answers.get((student, skill), "").endswith("111"):
            answers[student, skill] = answers.get((student, skill), "") + str(correct)
            expected.append((student, item))
    stopped = forreal.simulate(scenario.changed(stopping={"mastery": 3}))
    assert stopped.to_frame()["student", "item"].rows() == expected


@pytest.mark.parametrize(
    ("stopping", "probabilities"),
    [({"mean_items": 4}, [1 / 4, 3 / 16, 9 / 64]), ({"lengths": [1, 0, 3]}, [0.25, 0, 0.75])],
)
def test_dropout_lengths_have_specified_distribution(stopping, probabilities):
    log = forreal.simulate(build_scenario(stopping=stopping)).log
    lengths = np.diff(log.compute_student_offsets())
    np.testing.assert_allclose(np.bincount(lengths)[1:4] / len(lengths), probabilities, atol=0.025)
    assert len(np.unique(log.item.codes)) == log.item.count


def test_item_ids_are_uncorrelated_with_base_position():
    for difficulty in (list(range(200)), [1] * 200):
        truth = forreal.simulate(build_scenario(1, {"difficulty": difficulty})).truth()
        assert abs(stats.spearmanr(range(200), truth["base_position"]).statistic) < 0.25


@pytest.mark.parametrize("policy", ["window:3", "periodic:7", "epsilon-greedy:0.1"])
def test_students_are_invariant_to_policy_and_jobs(policy, monkeypatch):
    monkeypatch.setattr(engine, "ATTEMPTS_PER_BLOCK", 60)
    scenario = build_scenario(100, skill={"mean": 0, "sd": 2})
    serial, threaded = (forreal.simulate(scenario, policy, jobs=jobs).to_frame() for jobs in (1, 2))
    assert_frame_equal(serial, threaded, check_exact=True)
    ordered = forreal.simulate(scenario).to_frame()
    assert_frame_equal(serial.drop("order"), ordered.drop("order"), check_row_order=False)
    assert not serial.equals(forreal.simulate(scenario, policy, seed=1).to_frame())


class FatiguedLearner(forreal.Learner):
    def answer(self, course, order, skill, rng):
        return forreal.Answers(log_time=course.difficulty[order] + np.arange(len(order)))


class ReversedPolicy(forreal.Policy):
    def order(self, history, rng):
        return history.base[::-1] if history.students else history.base


def test_custom_learner_and_policy_are_used():
    frame = join_truth(
        forreal.simulate(build_scenario(2), ReversedPolicy(), learner=FatiguedLearner())
    )
    np.testing.assert_allclose(
        frame["log_time"] - frame["difficulty"], frame["order"] - 1, atol=1e-9
    )
    assert frame["difficulty"][:20].is_sorted() and frame["difficulty"][:19:-1].is_sorted()
    assert (
        forreal.next_order(frame.head(20), policy=ReversedPolicy()).order
        == frame["item"][20:].to_list()
    )


def test_error_names_invalid_custom_learner_or_policy():
    class TruncatedLearner(forreal.Learner):
        def answer(self, course, order, skill, rng):
            return forreal.Answers(correct=[1, 0])

    class DuplicatingPolicy(forreal.Policy):
        def order(self, history, rng):
            return [0] * history.items

    with pytest.raises(forreal.InputError, match=r"TruncatedLearner .* each of the 20 items"):
        forreal.simulate(build_scenario(2), learner=TruncatedLearner())
    with pytest.raises(forreal.InputError, match=r"DuplicatingPolicy .* 0 to 19 once"):
        forreal.simulate(build_scenario(2), DuplicatingPolicy())


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("step", {"students": 0}, "students= must be 1 or more"),
        ("step", {"students": 10**9}, "the limit is"),
        ("step", {"seed": -1}, "seed="),
        (build_scenario(stopping={"mastery": 3}), {}, r"\[answers\]"),
        (build_scenario(stopping={"budget": 0.001}), {}, "No student"),
    ],
)
def test_invalid_simulation_is_rejected(scenario, options, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.simulate(scenario, **options)
