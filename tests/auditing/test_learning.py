"""The audit's claims about learning follow the verdicts of the curves."""

import json
from dataclasses import replace

import pytest

import forreal
from forreal.auditing.context import AuditContext
from forreal.auditing.sections import learning
from forreal.models.bkt.spec import STANDARD
from studies.curves import BKT, CASES, Case, simulate_log


def build_context(case):
    return AuditContext(forreal.read(simulate_log(case, 0)[0]), STANDARD, None, 0)


@pytest.mark.parametrize(
    ("case", "expected_code", "expected_text"),
    [
        (BKT, "learning-detected", "Students learn as they practise"),
        (Case(student_count=3000), "learning-not-detected", "no useful gain in right answers"),
        (CASES["none, weak leave"], "learning-unknown", "why students left"),
        (CASES["none, stop after 3 right"], "learning-unknown", "why students left"),
        (CASES["gain, fixed"], "learning-confounded", "nearly one order"),
        (CASES["none, hard first, no items"], "learning-raw", "items are not accounted for"),
        (CASES["gain, no order"], "learning-unknown", "in what order"),
        (replace(BKT, student_count=5), "learning-too-few-answers", "fewer than 10 students"),
    ],
)
def test_finding_follows_verdict(case, expected_code, expected_text):
    (finding,) = build_context(case).get_findings(learning.CURVES_SECTION)
    values = json.loads(json.dumps(finding.values, allow_nan=False))
    text = learning.CURVES_SECTION.finding_describers[finding.code](values)
    assert finding.code == expected_code
    assert finding.severity == ("fine" if expected_code == "learning-detected" else "caution")
    assert expected_text in " ".join(text)


def test_learn_is_flagged_unless_curve_agrees():
    assert learning.flag_learn_rates(build_context(BKT)) == {}
    context = build_context(CASES["none, weak leave"])
    assert learning.flag_learn_rates(context) == {"0": "unverified"}


def test_learn_from_item_order_is_contradicted():
    context = build_context(Case(student_count=6000, order="share", is_hard_first=True))
    assert learning.flag_learn_rates(context) == {"0": "contradicted"}


def test_audit_part_equals_standalone_result(audit, course):
    assert audit.to_dict()["curves"] == forreal.fit_curves(course).to_dict()
