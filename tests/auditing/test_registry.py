"""The contract of a registered section, and how the audit runs the sections."""

import json
import weakref
from pathlib import Path

import pytest

import forreal
from forreal.api.audit import AuditResult
from forreal.auditing import audit as audit_module
from forreal.auditing import page as page_module
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.registry import SECTIONS
from forreal.auditing.section import AuditSection, SectionContent
from forreal.reporting.text.audit.common import FindingText

CODES = [code.value for code_type in FindingCode.__subclasses__() for code in code_type]


def test_every_code_has_exactly_one_describer():
    described = [code for section in SECTIONS for code in section.finding_describers]
    assert sorted(described) == sorted(set(CODES)) == sorted(CODES)


def test_every_code_is_documented():
    documentation = (Path(__file__).parents[2] / "docs/report.md").read_text("utf-8")
    assert [code for code in CODES if f"`{code}`" not in documentation] == []


def test_section_keys_are_unique():
    assert len({section.key for section in SECTIONS}) == len(SECTIONS)


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.key)
def test_section_has_serializer_or_public_property(section):
    assert (section.serialize_result is None) == (section.key in vars(AuditResult))


@pytest.mark.parametrize("fixture_name", ["audit", "demo"])
def test_sentences_are_reproducible_from_json(fixture_name, request):
    sections = {code: section for section in SECTIONS for code in section.finding_describers}
    for finding in json.loads(request.getfixturevalue(fixture_name).to_json())["findings"]:
        text = sections[finding["code"]].describe_finding(
            Finding(finding["code"], finding["tone"], finding["values"])
        )
        assert text == tuple(finding[field] for field in FindingText._fields)


def test_registered_section_reaches_findings_and_page(course, monkeypatch):
    class ExampleCode(FindingCode):
        LARGE_LOG = "example-large-log"

    section = AuditSection(
        key="example",
        anchor="example",
        question="How large is the log?",
        run_analysis=lambda context: context.log.attempt_count,
        detect_findings=lambda count, context: [
            Finding(ExampleCode.LARGE_LOG, Severity.ACT, {"count": count})
        ],
        finding_describers={
            "example-large-log": lambda values: FindingText(
                "It is large", f"{values['count']} attempts.", "Counted.", "Nothing."
            )
        },
        render_content=lambda count, context: SectionContent(["Details."]),
    )
    for module in (audit_module, page_module):
        monkeypatch.setattr(module, "SECTIONS", (section, *SECTIONS))
    audit = audit_module.audit_log(forreal.read(course.select("student", "item")))
    page = page_module.build_audit_page(audit, "Title", "command")
    assert page.findings[0].code == "example-large-log"
    assert page.sections[0].answer == "It is large."
    assert page.sections[0].blocks == ["900 attempts. Counted.", "Details."]


def test_mixed_model_is_shared_and_freed_before_other_sections(course, monkeypatch):
    references, events = [], []

    def use_difficulty_data(context):
        references.append(weakref.ref(context.get_difficulty_data()))
        events.append("shared" if references[0]() is references[-1]() else "recomputed")
        return True

    def check_released(context):
        events.append("freed" if references[0]() is None else "retained")
        return True

    sections = [
        AuditSection(
            key=str(index),
            anchor="",
            run_analysis=run_analysis,
            uses_difficulty_data=run_analysis is use_difficulty_data,
            render_content=lambda result, context: SectionContent(),
        )
        for index, run_analysis in enumerate(
            [use_difficulty_data, check_released, use_difficulty_data]
        )
    ]
    monkeypatch.setattr(audit_module, "SECTIONS", sections)
    audit_module.audit_log(forreal.read(course))
    assert events == ["shared", "shared", "freed"]
