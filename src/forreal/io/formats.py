"""Lookup tables of known export formats and column names.

To support another export, add a row to `FORMATS`.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from forreal.data.read_report import IssueCode

ROLES = ("student", "item", "skill", "correct", "seconds", "log_time", "order", "attempt", "group")
TIME_ROLES = ("seconds", "log_time")
SKILL_SEPARATOR = "~~"
KC_MODEL = "KC (*)"  # in `Format.roles`, stands for the first DataShop KC model


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, without whitespace or punctuation."""
    return "".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


@dataclass(frozen=True)
class RowRule:
    """A format's filter on the lower-case values of `column`.

    `keep` keeps only the rows with the first of `values` that occurs in the column. `drop` drops
    the rows with any of `values`. Dropped rows are counted under `issue_code`.
    """

    action: Literal["keep", "drop"]
    column: str
    values: tuple[str, ...]
    issue_code: IssueCode


@dataclass(frozen=True)
class Format:
    """An export format, recognized when a table has all of `required_columns`.

    `roles` lists each role's candidate columns in order of preference; `A + B` concatenates two
    columns. If no candidate is present, the role is inferred from `COMMON_NAMES`. An empty list
    of candidates disables the role.
    """

    name: str
    required_columns: tuple[str, ...] = ()
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rules: tuple[RowRule, ...] = ()
    null_marker: str | None = None  # text that means an empty cell, even in id columns
    pass_mark: float | None = None
    first_attempts_only: bool = False  # keep one row per student and item


_STEP_ROLES = {
    "student": ("Anon Student Id",),
    "item": ("Problem Name + Step Name", "Problem Name", "Step Name"),
    "skill": (KC_MODEL,),
    "correct": ("First Attempt", "Correct First Attempt"),
    "seconds": ("Step Duration (sec)",),
    "order": ("Step Start Time", "First Transaction Time", "Step End Time", "Row"),
    "attempt": (),
}
_ASSISTMENTS_ROLES = {
    "student": ("user_id",),
    "item": ("problem_id",),
    "skill": ("skill_name", "skill", "skill_id"),
    "correct": ("correct",),
    "seconds": ("ms_first_response",),
    "order": ("order_id", "start_time", "problem_log_id"),
    "attempt": ("order_id", "problem_log_id"),
    "group": ("template_id",),
}

# The first matching format wins.
FORMATS = (
    Format(
        "datashop-transactions",
        ("Anon Student Id", "Attempt At Step", "Outcome"),
        {
            **_STEP_ROLES,
            "correct": ("Outcome",),
            "seconds": ("Duration (sec)",),
            "order": ("Time", "Row"),
        },
        rules=(
            RowRule("drop", "Outcome", ("study", ""), IssueCode.NOT_AN_ANSWER),
            RowRule("keep", "Attempt At Step", ("1",), IssueCode.NOT_A_FIRST_ATTEMPT),
        ),
        null_marker=".",
    ),
    Format("datashop-steps", ("Anon Student Id", "First Attempt"), _STEP_ROLES, null_marker="."),
    Format("kdd-cup", ("Anon Student Id", "Correct First Attempt"), _STEP_ROLES, null_marker="."),
    Format(
        "progsnap2",
        ("EventType", "SubjectID"),
        {
            "student": ("SubjectID",),
            "item": ("ProblemID", "AssignmentID"),
            "correct": ("Correct", "X-Correct", "Score"),
            "order": ("Order", "ServerTimestamp", "ClientTimestamp"),
            "attempt": (),
        },
        rules=(
            RowRule("keep", "EventType", ("submit", "run.program"), IssueCode.NOT_A_SUBMISSION),
        ),
        pass_mark=1.0,
        first_attempts_only=True,
    ),
    Format("assistments", ("order_id", "user_id", "correct"), _ASSISTMENTS_ROLES),
    Format("assistments", ("problem_log_id", "user_id", "correct"), _ASSISTMENTS_ROLES),
    Format(
        "robomission",
        ("student", "task", "solved", "start", "time_spent"),
        {
            "student": ("student",),
            "item": ("task",),
            "correct": ("solved",),
            "seconds": ("time_spent",),
            "order": ("start", "id"),
        },
    ),
    Format(
        "user-item-skill",
        ("user_id", "item_id", "timestamp", "correct", "skill_id"),
        {
            "student": ("user_id",),
            "item": ("item_id",),
            "skill": ("skill_id",),
            "correct": ("correct",),
            "order": ("timestamp",),
        },
    ),
)
GENERIC_FORMAT = Format("table")


def _expand_names(stems: str, suffixes: str = "") -> frozenset[str]:
    """Return each of the space-separated `stems`, alone and with each of the `suffixes`."""
    return frozenset(stem + suffix for stem in stems.split() for suffix in ("", *suffixes.split()))


# Normalized synonyms, used if no column has the role's name. Two matches are an ambiguity error.
COMMON_NAMES = {
    "student": _expand_names(
        "student user learner pupil participant person examinee anonstudent respondent",
        "id ids key number no",
    )
    | _expand_names("subjectid uid sid stuid userxid"),
    "item": _expand_names(
        "item problem task question exercise assessmentitem", "id ids name key number no code"
    )
    | _expand_names("qid"),
    "skill": _expand_names(
        "skill kc knowledgecomponent concept", "s id ids name names tag tags code"
    ),
    "correct": _expand_names(
        "outcome solved issolved iscorrect correctness answeredcorrectly success right wascorrect "
        "correctfirstattempt firstattemptcorrect"
    ),
    "seconds": _expand_names(
        "seconds secs timespent duration responsetime rt solvingtime solvetime solutiontime "
        "timetaken elapsed elapsedtime timeelapsed timeontask latency reactiontime answertime"
    ),
    "log_time": _expand_names("logseconds logrt lntime"),
    "order": _expand_names(
        "timestamp datetime ts orderid start starttime timestart startedat started startedon "
        "starttimestamp createdat answeredat submittedat eventtime unixtime"
    ),
    "attempt": _expand_names("attemptid"),
    "group": _expand_names("template itemtype problemtype questiontype itemgroup", "id"),
}
# Counters may restart with each block or skill, and then do not order a student's attempts.
COUNTER_NAMES = (
    *("position", "trial", "trialnumber", "trialindex", "seq"),
    *("row", "rownumber", "rowid", "rownum", "rowno", "rowindex"),
)
# Tried in order if none of `COMMON_NAMES` matches.
FALLBACK_NAMES = {
    "student": ("username", "studentname", "login", "email", "subject"),
    "item": ("activityid", "activity", "contentid", "stepname"),
    "skill": ("topic", "topicid", "topicname", "objective", "learningobjective"),
    "correct": ("firstattempt", "score", "result", "passed", "resp", "accuracy"),
    "order": (
        *("end", "endtime", "timeend", "endedat", "finishedat", "completedat"),
        "date",
        *COUNTER_NAMES,
    ),
}
START_TIME_NAMES = _expand_names(
    "start starttime timestart startedat started startedon starttimestamp stepstarttime"
)
END_TIME_NAMES = _expand_names(
    "end endtime timeend endedat ended endtimestamp stependtime finish finishtime finished "
    "finishedat completed completedat submittedat stop stoptime"
)
ROW_NUMBER_NAMES = (*COUNTER_NAMES[::-1], "index", "line", "no", "n", "id", "unnamed0", "")

SECONDS_PER_UNIT = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0}
TIME_UNIT_ALIASES = {
    alias: unit
    for unit, aliases in {
        "ms": "ms msec msecs millis millisecond milliseconds",
        "s": "s sec secs second seconds",
        "min": "min mins minute minutes",
        "h": "h hr hrs hour hours",
    }.items()
    for alias in aliases.split()
}

# Matches the student cell of a spreadsheet's summary row.
SUMMARY_ROW_PATTERN = (
    r"(?i)^((grand |class |overall )?(totals?|sum|average|avg|mean|median)|points possible"
    r"|maximum|max(imum)? (points|score)):?$"
)
# Matches the name of a gradebook's summary column.
SUMMARY_COLUMN_PATTERN = (
    r"(?i)^(.* )?(totals?|average)([ _]?(score|points|correct))?\W*(\(.*\))?$"
    r"|(current|final|overall|raw|sum)[ _]?(score|grade|points)"
    r"|^(total|grade|score|marks?) *\(?(/|out of) *\d"
)
# Gradebook cells that mean that the item was not attempted.
NOT_ATTEMPTED_MARKERS = (
    "absent",
    "abs",
    "excused",
    "ex",
    "exempt",
    "missing",
    "skipped",
    "not attempted",
)
# Gradebook columns that describe the student, and are never items.
STUDENT_ATTRIBUTE_NAMES = _expand_names(
    "age sex gender male female class section school teacher year term cohort group arm condition "
    "treatment treated version form booklet country date grade sisuser sislogin idnumber passed",
    "id",
)
# Gradebook columns that are items only if all their values are 0 or 1.
AGGREGATE_NAMES = _expand_names(
    "sum mean avg score mark marks points percent percentage rank weight time duration"
)
