"""Gradebooks, and the `where` option."""

import pandas as pd
import pytest

import forreal

GRADEBOOK = """
    Autumn quiz
    Name,Student ID,Class,q1,q2,q3,Total
    Points possible,,,1,1,1,3
    Max,1,a,1,0,,1
    Max,2,b,NA,1,1,2
    ,Average,,1,0.5,1,1.5
"""


def test_gradebook_is_unpivoted(read_rows, inspect_text):
    assert read_rows(GRADEBOOK, "student", "item", "correct", layout="wide") == [
        ("1", "q1", 1),
        ("1", "q2", 0),
        ("2", "q2", 1),
        ("2", "q3", 1),
    ]
    assert "'Name', 'Class' and 'Total'" in inspect_text(GRADEBOOK, layout="wide")["notes"][-1]
    assert read_rows(GRADEBOOK, "student", layout="wide", where="class=b") == ["2", "2"]
    assert read_rows(GRADEBOOK, "cohort", layout="wide", by="Class") == ["a", "a", "b", "b"]


def test_gradebook_grade_column_and_average_row_are_ignored(read_rows):
    log = """
        Last name,First name,Grade/2.00,Q. 1 /1.00,Q. 2 /1.00
        Lee,Sam,2.00,1.00,1.00
        Roy,Sam,0.00,0.00,Absent
        Overall average,,1.00,0.50,1.00
    """
    assert read_rows(log, "student", "item", layout="wide") == [
        ("Sam Lee", "Q. 1 /1.00"),
        ("Sam Lee", "Q. 2 /1.00"),
        ("Sam Roy", "Q. 1 /1.00"),
    ]


def test_gradebook_duplicate_name_requires_student_option(read_rows, get_read_error):
    log = "Name,q1\nMax,1\nMax,0\n"
    assert "student='none'" in get_read_error(log, layout="wide")
    assert read_rows(log, "student", layout="wide", student="none") == ["1", "2"]
    assert read_rows(log, "student", layout="wide", student="Name") == ["Max", "Max"]


def test_gradebook_without_ids_numbers_students_by_row(read_rows):
    log = "i1,i2\n1,0\n1,1\n0,1\n"
    assert read_rows(log, "student", layout="wide") == ["1", "1", "2", "2", "3", "3"]


def test_gradebook_frame_index_identifies_students():
    frame = pd.DataFrame({1: [1, 0], 2: [0, None]}, index=["ann", "bob"])
    log = forreal.read(frame, layout="wide").to_frame()
    assert log.select("student", "item").rows() == [("ann", "1"), ("ann", "2"), ("bob", "1")]


def test_gradebook_accepts_scores_and_times(read_rows, get_read_error):
    log = "who,q1,q2\nann,1,0\nbob,7,4\n"
    assert "row 3, column 'q1'" in get_read_error(log, layout="wide")
    assert read_rows(log, "correct", layout="wide", pass_mark=5) == [0, 0, 1, 0]
    assert read_rows(log, "seconds", layout="wide", time_unit="min") == [60, None, 420, 240]


LOG = """
    user,item,kc,Arm,year,correct
    s,1,a~~b,x,2020.0,1
    s,2,b,y,2021,0
    t,3,a,,2021,0.5
    t,4,c,x,2021,1
"""


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("arm=y", "2"),
        ("Arm=X", "114"),
        (["arm=x", "arm=y"], "1124"),
        (["arm=x", "year=2021"], "4"),
        ("arm!=", "1124"),
        ({"year": 2020}, "11"),
        ("skill=b", "12"),
        ("kc!=a", "124"),
    ],
)
def test_where_filters_rows_before_parsing(read_rows, where, items):
    assert "".join(read_rows(LOG, "item", where=where)) == items


def test_where_counts_excluded_rows(inspect_text):
    assert inspect_text(LOG, where="arm=y")["dropped"] == {"left out by --where": 3}


@pytest.mark.parametrize(
    ("where", "hint"), [("arm=z", "'x' and 'y'"), ("armm=x", "'Arm'"), ("arm", "COLUMN=VALUE")]
)
def test_invalid_where_error_has_hint(get_read_error, where, hint):
    assert hint in get_read_error(LOG, where=where)
