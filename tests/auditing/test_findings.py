"""Findings on seeded logs whose truth is known."""

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.auditing.context import AuditContext
from forreal.auditing.sections import difficulty, order, plan, reading, realism
from forreal.data.problems import aggregate_steps
from forreal.models.bkt.spec import STANDARD


def simulate_course(student_count=400, shuffled_fraction=1.0, gain=0.0, ability_sd=1.0):
    """Return answers to 16 items, whose base order is from easy to hard."""
    rng = np.random.default_rng(0)
    position = np.tile(np.arange(16), (student_count, 1))
    is_shuffled = rng.random((student_count, 1)) < shuffled_fraction
    item = np.where(is_shuffled, rng.permuted(position, axis=1), position)
    skill = rng.normal(0, ability_sd, (student_count, 1)) + gain * (position / 15 - 0.5)
    skill -= np.linspace(-1.5, 1.5, 16)[item]
    columns = {
        "student": np.repeat(np.arange(student_count), 16),
        "item": item,
        "order": position,
        "correct": skill > rng.logistic(size=item.shape),
        "seconds": np.exp(3 - 0.5 * skill + rng.normal(0, 0.3, item.shape)),
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def build_context(frame, measure=None, **read_options):
    return AuditContext(forreal.read(frame, **read_options), STANDARD, measure, seed=0)


def describe_first_finding(context, module):
    finding = context.get_findings(module.SECTION)[0]
    return finding, " ".join(module.SECTION.describe_finding(finding))


def test_logit_scale_difference_is_not_bias():
    context = build_context(simulate_course(ability_sd=1.5), "correct")
    finding, text = describe_first_finding(context, difficulty)
    assert finding.code == "difficulty-unbiased"
    assert "differ in scale" in text


@pytest.mark.parametrize(("measure", "definition"), [("time", "slow"), ("correct", "often wrong")])
def test_bias_finding_names_measure_and_measured_cause(measure, definition):
    context = build_context(simulate_course(shuffled_fraction=0.3, gain=2), measure)
    finding, text = describe_first_finding(context, difficulty)
    assert (finding.code, finding.values["causes"]) == ("difficulty-biased", ["learning"])
    assert "drop-out" not in text
    assert f"hard means {definition}" in text


def test_rare_item_is_not_ranked():
    frame = simulate_course(100)
    rare = frame.head(1).with_columns(item=99, order=16, seconds=150.0).cast(frame.schema)
    context = build_context(pl.concat([frame, rare]))
    result = context.get_result(difficulty.SECTION)
    _, ranked, unranked, *_ = difficulty.render_content(result, context).blocks
    assert "99" not in [row[0] for row in ranked.rows]
    assert [row[0] for row in unranked.blocks[0].rows] == ["99"]


def test_skips_give_reason_and_no_advice_to_reorder():
    frame = simulate_course(shuffled_fraction=0).sample(fraction=0.8, seed=0)
    context = build_context(frame)
    finding, text = describe_first_finding(context, difficulty)
    assert (finding.code, finding.values["reason"]) == ("difficulty-unidentified", "skips")
    assert "corrected" not in text
    assert "skipped items" in describe_first_finding(context, order)[1]


def test_unknown_order_supports_no_claim(tmp_path):
    frame = simulate_course(40).drop("order").sample(fraction=1, shuffle=True, seed=0)
    audit = forreal.audit(frame)
    codes = {finding.code for finding in audit.findings if finding.anchor != "learning"}
    assert codes == {"order-unknown", "difficulty-unidentified"}
    assert {"fit", "check", "time_check", "landscape", "plan"} <= set(audit.skipped)
    assert "The order of the attempts is unknown" in audit.save(tmp_path / "a.html").read_text()
    output = audit.order.to_dict()
    assert (output["order_source"], output["slope"]) == ("unknown", None)
    assert {item["median_position"] for item in output["items"]} == {None}
    assert "The order is unknown" in str(audit.order)
    forreal.order([frame, simulate_course(5)], each=True).save(tmp_path / "orders.html")
    assert forreal.order(frame, order="none").slope < 0.5


def test_row_order_is_stated_as_assumption():
    frame = simulate_course(40).drop("order")
    context = build_context(frame)
    assert describe_first_finding(context, order)[1].startswith("If the rows are in time order")
    assert "assumes that the rows" in describe_first_finding(context, difficulty)[1]
    assert "assumes that the rows" in " ".join(forreal.order(frame).summarize())


def test_shuffle_scores_near_zero_with_skills_of_unequal_length():
    frame = simulate_course(100).with_columns(skill=pl.col("item").clip(upper_bound=5))
    context = build_context(frame)
    assert context.identifiability.overall.fixedness > 0.3
    finding, _ = describe_first_finding(context, order)
    assert finding.code == "order-free"
    assert finding.values["fixedness"] < 0.05


def test_plan_orders_problems_and_not_steps():
    steps = simulate_course(30, shuffled_fraction=0).select(
        pl.col("student").alias("Anon Student Id"),
        (pl.col("item") // 4).alias("Problem Name"),
        (pl.col("item") % 4).alias("Step Name"),
        pl.col("order").alias("Row"),
        pl.col("correct").alias("Correct First Attempt"),
        pl.col("seconds").alias("Step Duration (sec)"),
    )
    context = build_context(steps)
    problems = aggregate_steps(context.log).to_frame().row(0, named=True)
    assert problems["seconds"] == pytest.approx(steps["Step Duration (sec)"][:4].sum())
    assert problems["correct"] == steps["Correct First Attempt"][:4].all()
    finding, text = describe_first_finding(context, plan)
    assert finding.values["item_count"] == 4
    assert "whole problems" in text
    assert "With 30 students, as in this log" in text


@pytest.mark.parametrize(("pass_mark", "direction"), [(1, "higher"), (11, "lower"), (6, None)])
def test_pass_mark_that_separates_nobody_is_questioned(pass_mark, direction):
    frame = pl.DataFrame({"student": np.arange(60) // 6, "score": np.arange(60) % 9 + 2})
    context = build_context(frame, pass_mark=pass_mark)
    if direction is None:
        assert context.get_findings(reading.SECTION) == []
    else:
        assert f"{direction} `pass_mark=`" in describe_first_finding(context, reading)[1]


def test_python_findings_show_keywords_and_not_flags():
    context = build_context(simulate_course(200, ability_sd=2).drop("seconds"))
    _, text = describe_first_finding(context, realism)
    assert "model='auto'" in text
    assert "--" not in text
