from functools import partial

import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.data.order_source import OrderSource, detect_order_source
from forreal.io.options import ReadOptions
from forreal.io.reading import read_other_log, read_with_options

FRAME = pl.DataFrame({"who": ["ann", "bob"], "topic_code": ["a", "b"], "correct": [1, 0]})


def test_error_names_a_keyword_in_python_and_a_flag_on_the_command_line(tmp_path, capsys):
    with pytest.raises(forreal.InputError, match="student=") as caught:
        forreal.fit(FRAME)
    assert "--" not in str(caught.value)
    FRAME.write_csv(tmp_path / "log.csv")
    assert run_command_line(["fit", str(tmp_path / "log.csv")]) == 2
    assert "--student" in capsys.readouterr().err


def test_functions_take_reading_keywords():
    fit = forreal.fit(FRAME, student="who", skill="topic_code")
    assert fit.to_frame()["skill"].to_list() == ["a", "b"]
    prediction = fit.predict(FRAME, student="who", skill="topic_code", where="who=bob")
    assert prediction.to_frame()["student", "skill"].rows() == [("bob", "b")]


@pytest.mark.parametrize(
    ("keywords", "message"), [({"skil": "topic_code"}, "Try skill"), ({"by": "who"}, "by_cohort")]
)
def test_unusable_keyword_is_rejected(keywords, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.fit(FRAME, student="who", **keywords)


@pytest.mark.parametrize("keywords", [{"time_unit": "ms"}, {"pass_mark": 5}, {"layout": "wide"}])
@pytest.mark.parametrize("in_list", [False, True])
def test_parsing_option_is_rejected_for_parsed_log(keywords, in_list):
    log = forreal.read(FRAME, student="who")
    with pytest.raises(forreal.InputError, match="already parsed"):
        forreal.read([log] if in_list else log, **keywords)


def test_filtered_log_keeps_its_cohorts():
    log = forreal.read(FRAME, student="who", by="topic_code")
    assert list(forreal.by_cohort(log, forreal.inspect, where="correct=0").results) == ["b"]


def test_result_with_log_is_accepted_alone_and_in_list():
    inspection = forreal.inspect(FRAME, student="who")
    assert forreal.read(inspection) is inspection.log
    extra_rows = {"student": ["cy"], "correct": [1], "order": [1]}
    assert forreal.read([inspection, extra_rows]).student.count == 3


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"where": 3}, "must be a condition"), ({"modle": "pfa"}, "neither a parameter")],
)
def test_invalid_keyword_names_its_cause(keywords, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.fit(FRAME, student="who", **keywords)


def test_tracker_rejects_reading_options_without_history():
    with pytest.raises(forreal.InputError, match="without a history"):
        forreal.fit(FRAME, student="who").tracker(skill="topic_code")


def build_arm_frame(student_column, arms):
    rows = [
        {student_column: f"{arm}{index}", "item": item, "correct": (index + item) % 2, "arm": arm}
        for arm in arms
        for index in range(12)
        for item in range(3)
    ]
    return pl.DataFrame(rows)


def test_other_log_keeps_where_if_other_options_do_not_fit():
    options = ReadOptions(student="who", where=("arm=a",))
    other_frame = build_arm_frame("student", "ab")
    assert read_other_log(partial(read_with_options, other_frame), options).student.count == 12
    without_arm = other_frame.drop("arm")
    assert read_other_log(partial(read_with_options, without_arm), options).student.count == 24


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (build_arm_frame("student", "b"), "no attempts are left"),
        (forreal.read(build_arm_frame("student", "ab")), "where= cannot apply to against="),
    ],
)
def test_check_never_ignores_where_that_should_filter_other_log(other, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.check(build_arm_frame("student", "ab"), against=other, where="arm=a")


def test_filtering_parsed_log_keeps_its_order_unknown():
    log = forreal.read(
        build_arm_frame("student", "abcdefgh").sample(fraction=1, shuffle=True, seed=0)
    )
    assert detect_order_source(log) is OrderSource.UNKNOWN
    filtered = forreal.read(log, where="student!=a0")
    assert detect_order_source(filtered) is OrderSource.UNKNOWN
    assert filtered.to_frame().equals(log.to_frame().filter(pl.col("student") != "a0"))
