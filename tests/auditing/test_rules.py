"""The thresholds of the rules, on stub results. `test_audit.py` covers the remaining codes."""

import json
from types import SimpleNamespace as Stub

import polars as pl
import pytest

from forreal.auditing.sections import difficulty, order, plan
from forreal.item_difficulty.bias import Bias
from forreal.item_difficulty.estimation import Counts


def build_context(fixedness=0.5, nearly_fixed_skills=(), results=None):
    overall = Stub(fixedness=fixedness, nearly_fixed=fixedness >= 0.9, identified="yes")
    values = {"kind": "reordering", "order_source": "recorded", "reversal_fraction": 0.2}
    variation = Stub(to_dict=lambda: values)
    return Stub(
        log=Stub(read_report=Stub(columns={})),
        fixedness=fixedness,
        identifiability=Stub(
            overall=overall, variation=variation, nearly_fixed_skills=nearly_fixed_skills
        ),
        get_result=lambda section: (results or {}).get(section.key),
    )


def describe_only_finding(section, result, context):
    """Return the code, the severity and the text, which is generated from the values' JSON."""
    (finding,) = section.detect_findings(result, context)
    values = json.loads(json.dumps(finding.values, allow_nan=False))
    text = section.finding_describers[finding.code](values)
    assert all(text)
    return finding.code, finding.severity, " ".join(text)


@pytest.mark.parametrize(
    ("fixedness", "expected"),
    [
        (0.29, ("order-free", "fine")),
        (0.3, ("order-varied", "fine")),
        (0.95, ("order-fixed", "caution")),
    ],
)
def test_order_code_depends_on_fixedness(fixedness, expected):
    profile = Stub(items=["a", "b"], slope=0.5, student_count=1200, order_source="recorded")
    code, severity, text = describe_only_finding(order.SECTION, profile, build_context(fixedness))
    assert (code, severity) == expected
    assert f"{fixedness:.0%} fixed" in text
    assert "1,200 students" in text


@pytest.mark.parametrize(
    ("attempt_count", "bias_rms", "standard_error", "expected"),
    [
        (31, 0.3, 0.1, ("difficulty-too-few-attempts", "caution")),
        (32, 0.19, 0.1, ("difficulty-unbiased", "fine")),
        (32, 0.21, 0.1, ("difficulty-biased", "act")),
        (32, 0.25, 0.51, ("difficulty-imprecise", "caution")),
        (32, 1.1, 0.51, ("difficulty-biased", "act")),
    ],
)
def test_difficulty_code_depends_on_bias_and_error(
    attempt_count, bias_rms, standard_error, expected
):
    student_count, item_count, item_sd = 20, 2, 1.0
    changes = pl.DataFrame({"item": ["a"], "naive_rank": 1, "corrected_rank": 2, "change": 1})
    learning = [-bias_rms, bias_rms]
    items = pl.DataFrame({"item": ["a", "b"], "corrected": [-1.0, 1.0], "learning": learning})
    items = items.with_columns(
        naive=pl.col("corrected") + pl.col("learning"), drop_out=0.0, attempts=16, group=1
    )
    result = Stub(
        measure="time",
        identified="yes",
        items=items,
        counts=Counts(student_count, attempt_count, 0, 0, 0, 0, 1, 0),
        bias=Bias(item_count, bias_rms, standard_error, item_sd, None, 0, 0, None, None, None),
        rank_changes=lambda max_count: changes,
    )
    code, severity, text = describe_only_finding(difficulty.SECTION, result, build_context())
    assert (code, severity) == expected
    assert ("“a” moves from rank 1 to 2" in text) == (code == "difficulty-biased")


@pytest.mark.parametrize(
    ("rmse", "fixedness", "expected"),
    [
        (None, 1.0, ("plan-change-order", "act")),
        (0.2, 0.3, ("plan-change-order", "caution")),
        (0.151, 0.3, ("plan-little-gain", "caution")),
        (0.151, 0.29, ("plan-more-students", "caution")),
        (0.15, 0.3, ("plan-target-nearly-met", "fine")),
        (0.1, 0.3, ("plan-target-met", "fine")),
    ],
)
@pytest.mark.parametrize("students_needed", [2500, None])
def test_plan_code_depends_on_rmse_and_fixedness(rmse, fixedness, expected, students_needed):
    result = Stub(
        measure="correct",
        recommended="random",
        get_design=lambda policy: Stub(
            policy=policy,
            students_needed=students_needed,
            rmse=0.5 if policy == "ordered" else 0.15,
        ),
        identified="yes",
        is_by_problem=False,
        future_student_count=120,
        current=None if rmse is None else Stub(rmse=rmse),
        precision=0.1,
        log_item_count=300,
        scenario=Stub(items=Stub(size=200), students=120),
    )
    code, severity, text = describe_only_finding(plan.SECTION, result, build_context(fixedness))
    assert (code, severity) == expected
    assert ("2,500 students" if students_needed else "an unknown number of students") in text
    assert "to within" not in text
    assert "the 200 most used items" in text
