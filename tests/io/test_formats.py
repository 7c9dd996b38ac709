"""Known export formats, and role inference for generic tables."""

import pytest

import forreal


def to_tsv(text):
    return text.replace("|", "\t")


DATASHOP_STEPS = to_tsv("""
    Row|Anon Student Id|Problem Name|Step Name|Step Start Time|Step Duration (sec)|First Attempt|KC (Fine)|KC (Coarse)
    1|s|p|x|2007-05-18 20:21:18|16|hint|b~~a|all
    2|s|p|y|2007-05-18 20:21:07|.|correct|.|all
    3|s|q|"x|.|4|incorrect|say "a"|all
""")  # noqa: E501


def test_datashop_steps_roles_are_mapped(read_rows, inspect_text):
    assert read_rows(DATASHOP_STEPS, "item", "skill", "correct", "seconds", "attempt") == [
        ("p / y", None, 1, None, 1),
        ('q / "x', 'say "a"', 0, 4, 2),
        ("p / x", "a", 0, 16, 3),
        ("p / x", "b", 0, 16, 3),
    ]
    assert inspect_text(DATASHOP_STEPS)["attempts"] == 3


@pytest.mark.parametrize("model", ["Coarse", "kc(coarse)"])
def test_kc_model_is_selected_by_name(read_rows, model):
    assert read_rows(DATASHOP_STEPS, "skill", skill=model) == ["all"] * 3


def test_multi_skill_cell_gives_one_row_per_skill_and_one_attempt(write_file):
    log = forreal.read(write_file("student,item,skill,correct\ns,i,a~~b,1\ns,j,b~~b~~,0\n"))
    assert log.skill.to_series().to_list() == ["a", "b", "b"]
    assert log.select_attempts().item.to_series().to_list() == ["i", "j"]


def test_datashop_transactions_keep_first_answers(read_rows, inspect_text):
    log = to_tsv("""
        Anon Student Id|Time|Problem Name|Step Name|Attempt At Step|Outcome|KC (M)|KC (M)
        s|2015-11-02 19:49:38|p|x|1|STUDY|a|
        s|2015-11-02 19:49:39|p|y|1|HINT|a|b
        s|2015-11-02 19:49:40|p|y|2|CORRECT|a|b
        s|2015-11-02 19:49:41|p|z|1|CORRECT||b
    """)
    assert read_rows(log, "skill", "correct") == [("a", 0), ("b", 0), ("b", 1)]
    assert list(inspect_text(log)["dropped"].values()) == [1, 1]


def test_kdd_cup_is_detected(inspect_text):
    log = to_tsv("""
        Row|Anon Student Id|Problem Name|Step Name|Step Start Time|Correct First Attempt|KC(Default)
        1|s|p|x|2006-10-26 09:51:58.0|1|a
    """)
    assert inspect_text(log)["format"] == "kdd-cup"


def test_progsnap2_keeps_first_submissions(read_rows, inspect_text):
    log = """
        EventType,Order,SubjectID,ProblemID,Attempt,Score
        Submit,10,s,p,2,1
        X-HintRequest,1,s,q,1,0
        Submit,9,s,p,1,0.5
        Submit,11,s,q,1,1
        X-HintRequest,12,t,q,1,0
    """
    assert read_rows(log, "item", "correct") == [("p", 0), ("q", 1)]
    summary = inspect_text(log)
    assert (summary["students"], summary["students_with_attempts"]) == (2, 1)


ASSISTMENTS = """
    order_id,user_id,problem_id,correct,ms_first_response,skill_id,skill_name,template_id
    9,1,q,0,2000,1,b,t
    5,1,p,1,1500,1,b,t
    9,1,q,0,2000,1,b,t
    5,1,p,1,1500,2,a,t
"""


def test_assistments_drops_duplicates_and_groups_skills(read_rows, inspect_text):
    assert read_rows(ASSISTMENTS, "item", "skill", "seconds", "attempt", "group") == [
        ("p", "a", 1.5, 1, "t"),
        ("p", "b", 1.5, 1, "t"),
        ("q", "b", 2.0, 2, "t"),
    ]
    summary = inspect_text(ASSISTMENTS)
    assert (summary["attempts"], summary["dropped"]) == (2, {"an exact repeat of its attempt": 1})


def test_identical_rows_without_attempt_id_are_kept(inspect_text):
    assert inspect_text("student,item,correct,order\n" + "s,i,1,4\n" * 3)["attempts"] == 3


def test_attempt_column_groups_rows_unless_it_is_counter(inspect_text):
    assert inspect_text("student,item,skill,attempt\ns,i,a,7\ns,j,a,8\ns,i,b,7\n")["attempts"] == 2
    assert inspect_text("student,item,skill,attempt\ns,i,a,1\ns,j,a,1\ns,i,a,1\n")["attempts"] == 3


def test_glops_names_skill_after_file(write_file):
    log = forreal.read(write_file("7 0 1 1\r\n007 1 1 0\r\n", "G3.1-exact.txt")).to_frame()
    assert log["skill"].unique().to_list() == ["G3.1-exact"]
    assert log["correct"].to_list() == [1, 1, 0, 0, 1, 1]


def test_three_line_format_is_parsed_and_validated(read_rows, get_read_error):
    assert read_rows("1\n7,\n1,\n\n2\n7,8,\n0,1,\n", "student", "skill", "correct") == [
        ("log:1", "7", 1),
        ("log:2", "7", 0),
        ("log:2", "8", 1),
    ]
    assert read_rows("2;\n7;8\n0;1\n", "skill", "correct") == [("7", 0), ("8", 1)]
    assert "row 5" in get_read_error("1\n7,\n1,\n2\n7,\n0,1,\n")
    assert "row 4" in get_read_error("1\n7,\n1,\n2\n7,8\n")


def test_files_with_same_stem_keep_students_distinct(write_file):
    paths = [write_file("1\n7\n1\n", f"{directory}/train.csv") for directory in "ab"]
    assert forreal.read(paths).student.count == 2


def test_hmm_scalable_is_parsed(read_rows):
    assert read_rows(to_tsv("2|s|i|a~b\n1|s|j|.\n"), "item", "skill", "correct") == [
        ("i", "a", 0),
        ("i", "b", 0),
        ("j", None, 1),
    ]


def test_format_option_overrides_detection(inspect_text, get_read_error):
    assert "skill=" in get_read_error(ASSISTMENTS, format="table")
    assert inspect_text(to_tsv("1|0|1|1\n2|1|1|0\n"), format="glops")["attempts"] == 6
    assert "three-line" in get_read_error(ASSISTMENTS, format="excel")


@pytest.mark.parametrize(
    "header",
    [
        "user,problem,kc,outcome,time_spent,time_start",
        "Learner ID,Question,KCs,Is Correct,Duration (sec),Timestamp",
        " STUDENT , Item ,SKILL,Correct,Seconds,ORDER",
    ],
)
def test_common_column_names_are_recognized(read_rows, header):
    columns = ("student", "item", "skill", "correct", "seconds")
    assert read_rows(f"{header}\ns,j,k,0,4,2\ns,i,k,1,3,1\n", *columns) == [
        ("s", "i", "k", 1, 3),
        ("s", "j", "k", 0, 4),
    ]


@pytest.mark.parametrize("header", ["user,problem,question", "user,item,item"])
def test_ambiguous_role_requires_option(read_rows, get_read_error, header):
    assert "item=" in get_read_error(f"{header}\ns,p,q\n")
    assert read_rows(f"{header}\ns,p,q\n", "item", item=header.split(",")[1]) == ["p"]


def test_time_column_role_is_inferred_from_values(inspect_text, get_read_error):
    assert inspect_text("student,time\ns,1700000001\ns,1700000000\n")["columns"]["order"] == "time"
    assert inspect_text("student,order,time\ns,1,12\n")["columns"]["seconds"] == "time"
    assert "order='time' or seconds='time'" in get_read_error("student,time\ns,12\n")


def test_column_name_is_not_treated_as_pattern(read_rows):
    log = "student,^a.*$,*\ns,0,1\n"
    assert read_rows(log, "item", "correct", item="^a.*$", correct="*") == [("0", 1)]
    assert read_rows(log, "item", layout="wide") == ["^a.*$", "*"]


def test_unknown_column_or_option_error_names_it(get_read_error):
    log = "who,skill\ns,a\n"
    assert "student=" in get_read_error(log)
    assert "'skil'" in get_read_error(log, student="who", skill="skil")
    assert "'studnet'" in get_read_error(log, studnet="who")
    assert "'weeks'" in get_read_error(log, time_unit="weeks")
