"""Row issues and notes: their codes, and the text that describes them."""

import pytest

import forreal
from forreal.data.read_report import IssueCode, NoteCode, ReadNote, RowIssue
from forreal.errors import use_option_style
from forreal.reporting.text.reading import describe_read_note, describe_row_issue

# For each note code: a log, the options that produce the note, and the expected sentence.
NOTE_CASES = {
    NoteCode.OTHER_KC_MODELS: (
        "Anon Student Id,First Attempt,KC (A),KC (B)\ns,correct,a,b\n",
        {},
        "skill= picks another KC model: 'B'.",
    ),
    NoteCode.NO_CONTENT_COLUMNS: (
        "student,q1,q2\ns,1,0\n",
        {},
        "No column holds items or answers. For a gradebook, give layout='wide'.",
    ),
    NoteCode.DATE_FIELD_ORDER: (
        "student,order\ns,13/03/2024\ns,14/03/2024\n",
        {},
        "Dates are read day-first.",
    ),
    NoteCode.ORDER_TRUNCATED: (
        "row,student,item,timestamp\n1,s,a,18:05.0\n2,s,b,02:00.0\n",
        {},
        "The column 'timestamp' holds partial times such as 18:05.0, "
        "so the row number gives the order.",
    ),
    NoteCode.ORDER_CONSTANT: (
        "student,order\ns,1\ns,1\n",
        {},
        "'order' never varies, so the rows give the order.",
    ),
    NoteCode.ORDER_RESTARTS: (
        "student,trial\ns,1\ns,2\ns,1\n",
        {},
        "'trial' starts again, so the rows give the order.",
    ),
    NoteCode.ATTEMPT_IS_COUNTER: (
        "student,item,attempt\ns,a,1\ns,b,1\n",
        {},
        "The attempt column counts tries, and ties no rows.",
    ),
    NoteCode.WIDE_STUDENT_COLUMNS: (
        "q1,q2\n1,0\n1,1\n",
        {"layout": "wide"},
        "Each row is a student, and items count as met from left to right.",
    ),
}


@pytest.mark.parametrize("code", NOTE_CASES)
def test_note_has_code_and_sentence(write_file, code):
    content, options, expected = NOTE_CASES[code]
    [note] = forreal.read(write_file(content), **options).read_report.notes
    assert (note.code, describe_read_note(note)) == (code, expected)


def test_note_names_flag_on_command_line():
    note = ReadNote(NoteCode.ENCODING_DETECTED, {"encoding": "cp1250"})
    with use_option_style("flag"):
        assert describe_read_note(note).endswith("give --encoding.")


def test_note_common_to_several_files_is_reported_once(write_file):
    paths = [write_file("student,q1,q2\ns,1,0\n", name) for name in ("a.csv", "b.csv")]
    assert forreal.read(paths).read_report.notes == (ReadNote(NoteCode.NO_CONTENT_COLUMNS),)


def test_every_issue_code_has_distinct_description():
    descriptions = {describe_row_issue(RowIssue(code, 1, "log.csv", 2)) for code in IssueCode}
    assert len(descriptions) == len(IssueCode)


def test_log_repr_has_size_columns_and_issues():
    columns = {"user": ["a", "a", "b", None], "correct": [1, None, 0, 1]}
    assert repr(forreal.read(columns, where="user!=b")) == (
        "Log of 2 attempts by 1 student, on 1 skill.\n"
        "Read 4 rows as table (student = user, in row order). "
        "Dropped: 1 row (no student) and 1 row (left out by where=). "
        "Used in part: 1 row (no answer)."
    )


def test_no_attempts_error_counts_dropped_rows(get_read_error):
    assert get_read_error("student,arm\n,x\ns,y\n", where="arm=z").endswith(
        "no attempts are left. Dropped: 1 row (no student) and 1 row (left out by where=). "
        "The column 'arm' holds 'x' and 'y'."
    )
