import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.ordering.log_history import detect_shuffled_students, extract_attempts

POLICIES = [
    *("ordered", "random", "random-share:0.3", "window:3", "levels:2"),
    *("first-k:5", "epsilon-greedy:0.3", "periodic:5", "model"),
]
ITEMS = list("hgfedcba")
EASIEST_FIRST = [f"task {number}" for number in range(6)]


def simulate_random_order_log(**outcome):
    items = {"names": EASIEST_FIRST, "difficulty": [-3, -1.8, -0.6, 0.6, 1.8, 3]}
    scenario = forreal.Scenario(students=400, items=items, **outcome)
    return forreal.simulate(scenario, "random").to_frame()


@pytest.fixture(scope="module")
def timed_log():
    return simulate_random_order_log(times={"noise": 0.3})


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_serves_empty_log_and_new_items(policy, timed_log, tmp_path):
    (tmp_path / "header.csv").write_text("student,item,seconds\n")
    (tmp_path / "empty.csv").write_text("")
    for log in (
        None,
        tmp_path / "header.csv",
        tmp_path / "empty.csv",
        timed_log.clear(),
        timed_log,
    ):
        assert sorted(forreal.next_order(log, items=ITEMS, policy=policy).order) == sorted(ITEMS)


@pytest.mark.parametrize("policy", ["first-k:200", "epsilon-greedy:0", "periodic:20", "model"])
def test_adaptive_policies_recover_order_from_times_or_answers(policy, timed_log):
    for log in (timed_log, simulate_random_order_log(answers={"model": "logistic"})):
        assert forreal.next_order(log, policy=policy).order == EASIEST_FIRST
        result = forreal.next_order(log, items=[*EASIEST_FIRST[:0:-1], "new"], policy=policy)
        assert [item for item in result.order if item != "new"] == EASIEST_FIRST[1:]
        assert result.order[0] == "new" or policy == "model"
        assert (result.unlisted_item_count, result.new_item_count) == (1, 1)


def test_base_order_is_item_list_or_median_order():
    log = pl.DataFrame({"student": list("pppqqqrrr"), "item": list("cabcabacb")})
    assert forreal.next_order(log, policy="ordered").order == list("cab")
    assert forreal.next_order(log, items=list("bac"), policy="ordered").order == list("bac")
    with pytest.raises(forreal.InputError, match="needs solving times or answers"):
        forreal.next_order(log, policy="periodic:1")


def test_first_k_counts_students_by_arrival_not_id():
    log = pl.DataFrame(
        {
            "student": list("aazz"),
            "item": list("xyxy"),
            "seconds": [1, 9, 9, 1],
            "order": [5, 6, 1, 2],
        }
    )
    assert forreal.next_order(log, policy="first-k:1").order == ["y", "x"]


def test_growing_log_gets_independent_draws_with_same_seed(timed_log):
    logs = [timed_log.head(6 * student_count) for student_count in range(1, 61)]
    results = [
        forreal.next_order(log, items=ITEMS + EASIEST_FIRST, policy="random-share:0.5")
        for log in logs
    ]
    shuffles = [tuple(result.order) for result in results if result.shuffled]
    assert 18 <= len(set(shuffles)) == len(shuffles) <= 42


def test_log_of_only_unlisted_items_gets_independent_draws(timed_log):
    orders = [
        forreal.next_order(timed_log.head(row_count), items=ITEMS, policy="random")
        for row_count in (6, 12)
    ]
    assert orders[0].order != orders[1].order


def test_draw_is_invariant_to_row_order_and_student_ids(timed_log):
    relabeled_log = timed_log.with_columns(pl.col("student").str.reverse()).sample(
        fraction=1, shuffle=True, seed=0
    )
    first, second = (
        forreal.next_order(log, policy="window:3").order for log in (timed_log, relabeled_log)
    )
    assert first == second


@pytest.mark.parametrize("scenario", ["incremental", "diverse-attrition"])
def test_shuffled_students_are_detected_from_orders(scenario):
    simulation = forreal.simulate(scenario, "random-share:0.2", students=400)
    assert (
        detect_shuffled_students(extract_attempts(simulation.log)) == simulation.explored
    ).mean() > 0.98


@pytest.mark.parametrize(
    "text",
    ["item\n007\n7\nb c\n", "007\n7\nb c\n\n", "Topic;Problem ID\nx;007\nx;7\ny;7\ny;b c\n"],
)
def test_item_list_is_read_with_or_without_header(text, tmp_path):
    (tmp_path / "items.csv").write_text(text)
    result = forreal.next_order(items=tmp_path / "items.csv", policy="ordered")
    assert result.order == ["007", "7", "b c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "lists no items"), ("item\n", "empty"), ("x,y\n1,2\n", "which column")],
)
def test_empty_or_ambiguous_item_list_is_rejected(text, message, tmp_path):
    (tmp_path / "items.csv").write_text(text)
    with pytest.raises(forreal.InputError, match=message):
        forreal.next_order(items=tmp_path / "items.csv")


def run_students(sequencer, students):
    """Serve and record two interleaved students at a time. Later letters take longer."""
    served_orders = []
    for first_student in students[::2]:
        orders = {
            student: sequencer.order(student) for student in (first_student, first_student + 1)
        }
        served_orders += orders.values()
        for index in range(len(ITEMS)):
            for student, order in orders.items():
                seconds = 3.0 ** (ord(order[index]) - ord("a")) + student / 100
                sequencer.record(
                    student, order[index], seconds=seconds, correct=np.int64(index % 2)
                )
    return served_orders


def assert_orders_follow_policy(policy, orders):
    """Check orders result after `run_students` has shown that ITEMS is hardest first."""
    base_indices = np.array([[ITEMS.index(item) for item in order] for order in orders])
    positions = np.arange(len(ITEMS))
    assert (np.sort(base_indices) == positions).all()
    base_count, easiest_first_count = orders.count(ITEMS), orders.count(sorted(ITEMS))
    distinct_count = len(set(map(tuple, orders)))
    match policy.partition(":")[0]:
        case "ordered":
            assert base_count == len(orders)
        case "random":
            assert (base_count, easiest_first_count, distinct_count) == (0, 0, len(orders))
        case "random-share":
            assert len(orders) / 2 <= base_count < len(orders)
            assert distinct_count == 1 + len(orders) - base_count
        case "window":
            assert (base_indices - positions).max() == 2
            assert distinct_count > len(orders) / 2
        case "levels":
            assert (base_indices // 4 == positions // 4).all()
            assert distinct_count > len(orders) / 2
        case "epsilon-greedy":
            assert len(orders) / 2 <= easiest_first_count < len(orders)
            assert distinct_count == 1 + len(orders) - easiest_first_count
        case _:
            assert easiest_first_count == len(orders)


@pytest.mark.parametrize("policy", POLICIES)
def test_restored_sequencer_serves_same_orders_as_original(policy, tmp_path):
    original = forreal.Sequencer(ITEMS, policy, seed=3)
    run_students(original, range(12))
    restored = forreal.Sequencer.load(original.save(tmp_path / "state.json"))
    expected_orders = run_students(original, range(12, 24))
    assert run_students(restored, range(12, 24)) == expected_orders
    assert restored.to_json() == original.to_json()
    assert_orders_follow_policy(policy, expected_orders)


def test_record_log_accepts_whole_split_or_overlapping_logs(timed_log):
    states = []
    for parts in ([timed_log], [timed_log[:9], timed_log[9:]], [timed_log[:9], timed_log]):
        sequencer = forreal.Sequencer(EASIEST_FIRST)
        for part in parts:
            sequencer.record_log(part)
        saved = json.loads(sequencer.to_json())["attempts"]
        states.append(sorted(zip(saved["log_time"], saved["position"], strict=True)))
    assert states[0] == states[1] == states[2] == sorted(timed_log["log_time", "order"].rows())


def test_sequencer_records_log_and_changes_items(timed_log):
    sequencer = forreal.Sequencer(EASIEST_FIRST[::-1], "periodic:20")
    sequencer.record_log(timed_log)
    sequencer.record("s001", EASIEST_FIRST[0], log_time=1e6)  # a repeat, which must not count
    assert sequencer.order() == EASIEST_FIRST
    sequencer.set_items([*EASIEST_FIRST[:3], "new"])
    assert sequencer.order() == ["new", *EASIEST_FIRST[:3]]


@pytest.mark.parametrize(
    "attempt", [{"correct": 0.9}, {"seconds": "5"}, {"seconds": 1, "log_time": 0}, {"skill": ""}]
)
def test_rejected_attempt_leaves_state_unchanged(attempt):
    sequencer = forreal.Sequencer(ITEMS)
    before = sequencer.to_json()
    with pytest.raises(forreal.InputError):
        sequencer.record("p", "a", **attempt)
    assert sequencer.to_json() == before


VERSION_1_STATE = {
    "format": "forreal-sequencer",
    "format_version": 1,
    "policy": "periodic:1",
    "own_policy": False,
    "seed": 0,
    "orders_given": 1,
    "items": ["a", "b"],
    "item_skills": {"a": "sums"},
    "shuffled": {"p": False},
    "attempts": {
        "student_ids": ["p"],
        "item_ids": ["a", "b"],
        "student": [0, 0],
        "item": [0, 1],
        "position": [1.0, 2.0],
        "log_time": [3.0, 2.0],
        "correct": [1, None],
    },
}


def test_version_1_state_round_trips():
    sequencer = forreal.Sequencer.from_json(json.dumps(VERSION_1_STATE))
    assert json.loads(sequencer.to_json()) == VERSION_1_STATE
    assert sequencer.order() == ["b", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(VERSION_1_STATE)[:-30], "not valid JSON"),
        ("[]", "not a saved sequencer"),
        (json.dumps(VERSION_1_STATE | {"format_version": 2, "more": 1}), "Upgrade"),
        (json.dumps(VERSION_1_STATE | {"own_policy": True}), "policy="),
        (json.dumps(VERSION_1_STATE).replace('"item": [0, 1]', '"item": [0, 2]'), "out of range"),
        (json.dumps(VERSION_1_STATE).replace("[3.0, 2.0]", "[3.0]"), "differ in length"),
    ],
)
def test_corrupt_or_newer_state_is_rejected(text, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.Sequencer.from_json(text)
