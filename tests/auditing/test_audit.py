"""The audit end to end, through the Python API and the command line."""

import json

import polars as pl
import pytest

import forreal
from forreal.auditing.registry import SECTIONS
from forreal.cli.main import run_command_line

PART_KEYS = ("order", "difficulty", "fit", "check", "plan")
TEXT_KEYS = ["tone", "headline", "size", "certainty", "action", "anchor"]


def get_headlines(audit):
    return [finding.headline for finding in audit.findings]


def test_audit_parts_equal_standalone_results(audit, course):
    output = audit.to_dict()
    assert output["log"] == forreal.inspect(course).to_dict()
    for key in ("order", "difficulty", "fit", "check"):
        assert output[key] == getattr(forreal, key)(course).to_dict()
    assert output["skipped"] == {}


def test_audit_accepts_read_options(course):
    frame = course.select("student", task="item")
    assert forreal.audit(frame, item="task").order.to_frame().height == 6


def test_findings_keep_their_keys_and_columns(audit):
    assert list(audit.to_dict()["findings"][0]) == [*TEXT_KEYS, "code", "values"]
    assert audit.to_frame().columns == [*TEXT_KEYS, "code"]
    assert audit.to_frame()["headline"].to_list() == get_headlines(audit)


def test_findings_hold_no_student_id(audit):
    assert "secret-" not in json.dumps(audit.to_dict()["findings"])


def test_modifying_finding_values_does_not_change_result(audit):
    expected = audit.to_dict()["findings"]
    for finding in audit.findings:
        finding.values.clear()
    assert audit.to_dict()["findings"] == expected


def test_page_has_every_section_and_no_student_id(report_path):
    page = report_path.read_text("utf-8")
    assert all(section.question in page for section in SECTIONS if section.question)
    assert "Solving times: " in page
    assert "Likelihood landscapes" in page
    assert "Skipped" not in page
    assert "secret-" not in page


def test_shuffled_course_has_no_urgent_finding(audit):
    assert "order-free" in {finding.code for finding in audit.findings}
    assert "act" not in {finding.tone for finding in audit.findings}


def test_tiny_log_gets_no_conclusions(course):
    audit = forreal.audit(course.head(12))
    assert "There are too few attempts to say which items are hard" in get_headlines(audit)
    (finding,) = [finding for finding in audit.findings if finding.code == "realism-untested"]
    assert finding.certainty.startswith(audit.check.summarize()[0])


def test_demo_detects_simulated_effects(demo, tmp_path):
    assert [finding.anchor for finding in demo.findings] == [
        "difficulty",
        "realism",
        "order",
        "plan",
        "learning",
    ]
    by_code = {finding.code: finding for finding in demo.findings}
    assert by_code["difficulty-biased"].headline == "Raw averages misjudge which items are hard"
    assert demo.corrected_rmse < demo.naive_rmse / 5
    assert by_code["learning-detected"].values["unknown_skills"] == ["Percentages"]
    assert "Ratios" in by_code["realism-rejected"].size
    assert "model='forget'" in by_code["realism-rejected"].action
    assert "Was the correction right?" in demo.save(tmp_path / "demo.html").read_text("utf-8")


def test_fixed_order_withholds_correction_and_confounds_learning(course, tmp_path):
    audit = forreal.audit(course.with_columns(item=pl.int_range(pl.len()) % 6).drop("seconds"))
    assert get_headlines(audit)[0] == "This log cannot say which items are hard"
    assert audit.difficulty.to_frame()["corrected"].count() == 0
    assert audit.confounded_skills == [course["skill"][0]]
    page = audit.save(tmp_path / "fixed.html").read_text("utf-8")
    assert "learn is confounded with item difficulty" in page


def test_times_only_log_shows_learning_curve(course, tmp_path):
    audit = forreal.audit(course.drop("correct").head(120))
    assert audit.fit is None
    page = audit.save(tmp_path / "times.html").read_text("utf-8")
    assert "Learning, by solving time" in page
    assert "likelihood landscape" not in page.lower()


@pytest.mark.parametrize(
    ("columns", "row_count", "expected_skipped"),
    [
        (["correct"], 900, {"order", "difficulty", "plan"}),
        (["item"], 900, {"difficulty", "fit", "check", "plan"}),
        (["item", "correct", "seconds"], 1, {"plan"}),
    ],
)
def test_unsupported_parts_are_skipped_with_reason(
    course, columns, row_count, expected_skipped, tmp_path, capsys
):
    log_path, page_path = tmp_path / "log.csv", tmp_path / "report.html"
    course.select("student", *columns).head(row_count).write_csv(log_path)
    assert run_command_line(["audit", str(log_path), "-o", str(page_path), "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert {key for key in PART_KEYS if output[key] is None} == expected_skipped
    assert all(output["skipped"][key] for key in expected_skipped)
    assert "Skipped." in page_path.read_text("utf-8")


def test_small_shuffled_class_needs_more_students(course):
    headlines = get_headlines(forreal.audit(course.head(150).drop("seconds")))
    assert "More students would measure the items better" in headlines


def test_speedup_without_accuracy_gain_counts_as_learning(course):
    position = pl.int_range(pl.len()) % 6
    frame = course.with_columns(pl.col("seconds") / (1 + position), correct=position < 4)
    audit = forreal.audit(frame.head(240))
    (finding,) = [finding for finding in audit.findings if finding.anchor == "learning"]
    assert finding.code == "learning-only-in-times"


def test_gradebook_gets_layout_hint_and_assumed_order(course):
    gradebook = course.pivot("item", index="student", values="correct").head(25)
    assert "layout='wide'" in forreal.audit(gradebook).findings[0].action
    headlines = get_headlines(forreal.audit(gradebook, layout="wide"))
    assert "A gradebook does not record the order of the items" in headlines


def test_dropped_rows_are_reported(course):
    student = pl.when(pl.int_range(pl.len()) >= 90).then("student")
    audit = forreal.audit(course.select(student, "item"))
    (finding,) = [finding for finding in audit.findings if finding.anchor == "reading"]
    assert (finding.code, finding.values["dropped_row_count"]) == ("reading-rows-dropped", 90)
    assert finding.headline == "10% of the rows were left out"
    assert finding.size.startswith("90 rows (")


def test_page_command_omits_student_ids_and_directories(course, tmp_path):
    log_path, page_path = tmp_path / "log.csv", tmp_path / "report.html"
    course.select("student", "item").write_csv(log_path)
    arguments = ["audit", str(log_path), "--where", "student!=secret-7", "-o", str(page_path)]
    assert run_command_line(arguments) == 0
    page = page_path.read_text("utf-8")
    assert "forreal audit log.csv" in page
    assert "secret-" not in page
    assert str(tmp_path) not in page


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--by", "student"], "student ids"),
        (["--measure", "time"], "time"),
        (["--seed=-1"], "seed"),
    ],
)
def test_invalid_options_exit_with_code_2(course, options, expected_message, tmp_path, capsys):
    log_path, page_path = tmp_path / "log.csv", tmp_path / "report.html"
    course.drop("seconds").head(60).write_csv(log_path)
    assert run_command_line(["audit", str(log_path), "-o", str(page_path), *options]) == 2
    assert expected_message in capsys.readouterr().err.splitlines()[-1]
    assert not page_path.exists()


def test_audit_of_real_log_matches_reference(data_directory):
    output = forreal.audit(data_directory / "data/glops/G6.207-exact.txt").to_dict()
    assert output["fit"]["log_likelihood"] == pytest.approx(-2833.414, abs=0.01)
    assert output["landscape"]["best"]["log_likelihood"] == pytest.approx(-2834.726, abs=0.01)
    assert output["check"]["skills"][0]["distinguishable"]
