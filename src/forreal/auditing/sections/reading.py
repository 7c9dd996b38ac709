"""The reading section: how the file was parsed, and which rows were dropped."""

import numpy as np

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.data.log import Log
from forreal.io.inspection import Inspection, inspect_log
from forreal.reporting.html.blocks import Block, Table, format_headers
from forreal.reporting.text.audit import reading as text
from forreal.reporting.text.reading import (
    build_inspection_dict,
    build_issue_frame,
    describe_inspection,
)

NOTABLE_DROPPED_FRACTION = 0.05
MIN_ANSWER_COUNT = 20  # fewer answers may all be equal by chance
MAX_MINORITY_FRACTION = 0.02  # of the answers, under a pass mark that separates almost nobody


class ReadingCode(FindingCode):
    NO_COLUMNS = "reading-no-columns"
    UNIFORM_ANSWERS = "reading-uniform-answers"
    ROWS_DROPPED = "reading-rows-dropped"


def detect_findings(inspection: Inspection, context: AuditContext) -> list[Finding]:
    log, findings = inspection.log, []
    if log.item is None and log.correct is None:
        findings.append(Finding(ReadingCode.NO_COLUMNS, Severity.ACT, {}))
    findings += _detect_uniform_answers(log)
    issues = log.read_report.dropped
    dropped_count = sum(issue.count for issue in issues)
    if dropped_count > NOTABLE_DROPPED_FRACTION * inspection.rows_read:
        values = {
            "row_count": inspection.rows_read,
            "dropped_row_count": dropped_count,
            "issues": [{"code": issue.code.value, "row_count": issue.count} for issue in issues],
        }
        findings.append(Finding(ReadingCode.ROWS_DROPPED, Severity.CAUTION, values))
    return findings


def _detect_uniform_answers(log: Log) -> list[Finding]:
    """Flag answers that are all equal or, under a pass mark, nearly all."""
    if log.correct is None or log.correct_means_solved:
        return []
    wrong_count, right_count = (int(np.count_nonzero(log.correct == answer)) for answer in (0, 1))
    answer_count, pass_mark = wrong_count + right_count, log.read_report.pass_mark
    max_minority_count = 0 if pass_mark is None else MAX_MINORITY_FRACTION * answer_count
    if answer_count < MIN_ANSWER_COUNT or min(wrong_count, right_count) > max_minority_count:
        return []
    values = {
        "answer_count": answer_count,
        "right_count": right_count,
        "pass_mark": None if pass_mark is None else float(pass_mark),
    }
    return [Finding(ReadingCode.UNIFORM_ANSWERS, Severity.ACT, values)]


def render_content(inspection: Inspection, context: AuditContext) -> SectionContent:
    answer, *details = describe_inspection(inspection)
    blocks: list[Block] = [" ".join(details)] if details else []
    if columns := inspection.log.read_report.columns:
        blocks.append(text.describe_columns(columns))
    if not (issues := build_issue_frame(inspection)).is_empty():
        blocks.append(Table.from_frame(text.TABLE_TITLE, format_headers(issues)))
    return SectionContent(blocks, answer)


SECTION = AuditSection(
    key="log",
    anchor="reading",
    question=text.QUESTION,
    run_analysis=lambda context: inspect_log(context.log),
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=50,
    render_content=render_content,
    serialize_result=build_inspection_dict,
)
