"""Parsing of ids, answers and times."""

import pytest


def build_csv(header, *cells, separator=","):
    return "\n".join([f"student{separator}{header}", *(f"s{separator}{cell}" for cell in cells)])


def test_ids_stay_distinct_text(read_rows):
    log = "student,skill,correct\n007,a+b,1\n7,x^2,0\n1,[(,1\na,NA,1\nNA,null,0\n"
    assert read_rows(log, "student", "skill") == [
        ("007", "a+b"),
        ("1", "[("),
        ("7", "x^2"),
        ("NA", "null"),
        ("a", "NA"),
    ]


def test_ids_are_stripped_and_unicode_normalized(inspect_text):
    assert inspect_text(build_csv("skill", "café", " café ", "cafe\u0301"))["skills"] == 1


def test_rounded_ids_are_rejected(get_read_error):
    assert "row 3" in get_read_error("student,correct\n12,1\n1.23457E+11,1\n")


@pytest.mark.parametrize(
    "answers",
    ["1 0 0", "1.0 0.0 0", "TRUE false False", "Yes no N", "correct INCORRECT hint", '"1,0" 0 0'],
)
def test_answer_words_and_numbers_are_parsed(read_rows, answers):
    assert read_rows(build_csv("correct", *answers.split()), "correct") == [1, 0, 0]


def test_score_with_maximum_is_parsed(read_rows):
    log = build_csv("correct", "1.00 / 1", "0.00 / 1")
    assert read_rows(log, "correct") == read_rows(build_csv("correct", "1", "0"), "correct")


def test_partial_credit_requires_pass_mark(read_rows, get_read_error):
    log = build_csv("correct", 1, 0.9, 0.5, 0.2)
    message = get_read_error(log)
    assert all(part in message for part in ("log.csv", "row 3", "'0.9'", "pass_mark="))
    assert read_rows(log, "correct", pass_mark=0.5) == [1, 1, 1, 0]


def test_unknown_answer_word_is_rejected_despite_pass_mark(get_read_error):
    assert "'maybe'" in get_read_error(build_csv("correct", 1, "maybe"), pass_mark=0.5)


def test_row_without_student_is_dropped_and_counted(inspect_text):
    summary = inspect_text("student,correct\na,1\n ,0\n,1\nb,1\n")
    assert (summary["rows_read"], summary["attempts"], summary["dropped"]) == (
        4,
        2,
        {"no student": 2},
    )
    assert summary["examples"]["no student"]["row"] == 3


def test_row_with_missing_cell_is_kept_and_counted(inspect_text, read_rows):
    log = build_csv("skill,correct,seconds", "a,,5", ",1,5", "a,1,", "a,0,0", "a,1,-2", "a,NA,#N/A")
    assert inspect_text(log)["unusable"] == {
        "no answer": 2,
        "no skill": 1,
        "no time": 2,
        "a time of 0 or less": 2,
    }
    assert read_rows(log, "seconds") == [5, 5, None, None, None, None]
    assert read_rows(log, "correct") == [None, 1, 1, 0, 1, None]


def test_empty_answer_column_is_rejected_unless_disabled(get_read_error, read_rows):
    log = build_csv("item,correct", "a,", "b,")
    assert "every answer" in get_read_error(log)
    assert read_rows(log, "item", correct="none") == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,5", "12"], ";", [1.5, 12]),
        (["1.300,25", "7,5"], ";", [1300.25, 7.5]),
        (["1\u00a0300,25", "7"], ";", [1300.25, 7]),
        (["48,953", "7"], ";", [48.953, 7]),
        (["48.953", "7.125"], ";", [48.953, 7.125]),
        (['"1,300.25"', "7.5"], ",", [1300.25, 7.5]),
        (['"1,5"', "1e1"], ",", [1.5, 10]),
        (["1:05", "0:01:05.5", "1 days 00:00:01"], ",", [65, 65.5, 86401]),
    ],
)
def test_localized_numbers_are_parsed(read_rows, cells, separator, expected):
    assert read_rows(build_csv("seconds", *cells, separator=separator), "seconds") == expected


@pytest.mark.parametrize(
    ("cell", "separator", "decimal"), [('"1,234"', ",", "point"), ("1.234", ";", "comma")]
)
def test_ambiguous_decimal_mark_requires_option(
    read_rows, get_read_error, cell, separator, decimal
):
    log = build_csv("seconds", 950, cell, separator=separator)
    assert "decimal='point' or decimal='comma'" in get_read_error(log)
    assert read_rows(log, "seconds", decimal=decimal) == [950, 1234]


def test_invalid_time_error_names_row(get_read_error):
    assert "row 3, column 'seconds': 'about 5'" in get_read_error(
        build_csv("seconds", 3, "about 5")
    )


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("duration_ms", {}, 1.5),
        ("responseTimeMs", {}, 1.5),
        ("Time spent (min)", {}, 90_000),
        ("duration", {"time_unit": "ms"}, 1.5),
        ("took", {"seconds": "took", "time_unit": "hours"}, 5_400_000),
    ],
)
def test_time_unit_comes_from_name_or_option(read_rows, header, options, expected):
    assert read_rows(build_csv(header, 1500), "seconds", **options) == [expected]


@pytest.mark.parametrize(
    "start_and_end",
    [
        "2024-03-01T23:59:30Z,2024-03-02T01:00:15+01:00",
        "13/03/2024 10:00:00,13/03/2024 10:00:45",
        "1700000000,1700000045",
        "1700000000000,1700000045000",
        "45363.5,45363.50052083333",
    ],
)
def test_solving_time_is_end_minus_start(read_rows, start_and_end):
    assert read_rows(build_csv("time_start,time_end", start_and_end), "seconds") == [
        pytest.approx(45)
    ]


def test_unsolved_attempt_has_no_solving_time(read_rows):
    assert read_rows(build_csv("solved,time_spent", "True,5", "False,9"), "seconds") == [5, None]
