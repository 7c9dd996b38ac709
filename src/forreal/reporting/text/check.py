"""The sentences, the table and the JSON object of a check, and the sentences on a twin."""

from collections import Counter
from typing import TYPE_CHECKING, Any, assert_never

import numpy as np
import polars as pl

from forreal._utils.formatting import format_count
from forreal.errors import format_option
from forreal.model_checking.results import (
    SIGNIFICANCE_LEVEL,
    Evidence,
    ModelCheck,
    Reference,
    SkillTestResult,
    SkipReason,
    TestMetadata,
)
from forreal.reporting.text.check_curves import QUANTITY_LABELS
from forreal.reporting.text.check_evidence import describe_cause, describe_evidence
from forreal.reporting.text.reading import describe_log_size

if TYPE_CHECKING:
    from forreal.model_checking.check import Twin

__all__ = [
    "build_check_dict",
    "build_check_frame",
    "build_evidence_dict",
    "describe_cause",
    "describe_check",
    "describe_evidence",
    "describe_note",
    "describe_reference",
    "describe_twin",
    "describe_verdict",
    "format_p_value",
    "format_skill_name",
]

_FRAME_SCHEMA = {
    "skill": pl.String,
    "model": pl.String,
    "students": pl.Int64,
    "answers": pl.Int64,
    "twins": pl.Int64,
    "p_value": pl.Float64,
    "q_value": pl.Float64,
    "distinguishable": pl.Boolean,
    "realism_auc": pl.Float64,
    "cause": pl.String,
    "evidence": pl.String,
    "note": pl.String,
}


def describe_check(check: ModelCheck) -> list[str]:
    """Return the summary of `check`. Its first sentence is the overall verdict."""
    if len(check.skill_results) == 1:
        sentences = _describe_single_skill(check.skill_results[0], check.reference)
    else:
        sentences = _describe_many_skills(check)
    if pooled_count := sum(result.metadata.is_pooled for result in check.skill_results):
        sentences.append(_describe_pooled_skills(pooled_count))
    if (realism_auc := check.realism_auc) is not None:
        task = {
            Reference.REPLICATES: "real students from twins",
            Reference.OTHER_LOG: "the logs' students apart",
        }[check.reference]
        sentences.append(
            f"Realism score {realism_auc:.3f}: the AUC of a classifier that tells {task}, "
            "one at a time. At 0.5 it can only guess, which is best."
        )
    return sentences


def describe_twin(twin: "Twin") -> list[str]:
    sentences = [f"A twin from the {twin.model} model: {describe_log_size(twin.log)}."]
    if twin.stopping_skill_count:
        skills = format_count(twin.stopping_skill_count, "skill")
        sentences.append(
            f"In {skills}, real students stop according to "
            "their answers, so the twin's students do too."
        )
    else:
        sentences.append("Each student makes as many attempts as in the real log.")
    if twin.pooled_skill_count:
        sentences.append(_describe_pooled_skills(twin.pooled_skill_count))
    return [*sentences, "The log begins:"]


def describe_reference(reference: Reference) -> str:
    return "twins" if reference == Reference.REPLICATES else "the other log"


def describe_verdict(result: SkillTestResult, reference: Reference) -> str:
    """Return a phrase such as `told from twins (p = 0.031)`."""
    outcomes = {True: "told from", False: "not told from", None: "too few data to compare with"}
    outcome = outcomes[result.distinguishable]
    return f"{outcome} {describe_reference(reference)} ({format_p_value(result)})"


def describe_note(metadata: TestMetadata) -> str | None:
    """Return the `note` of a skill: why it was skipped, or that it uses pooled parameters."""
    return _describe_skip(metadata) or ("pooled parameters" if metadata.is_pooled else None)


def format_skill_name(metadata: TestMetadata) -> str:
    suffix = " (a sample of the students)" if metadata.is_subsample else ""
    return metadata.skill + suffix


def format_p_value(result: SkillTestResult) -> str:
    """Return `p = 0.031`, or `p ≤ 0.005` if no replicate was as extreme."""
    if result.p_value is None:
        return "no test"
    digits = np.format_float_positional(result.p_value, 2, fractional=False, trim="-")
    return f"p {'≤' if result.has_minimum_p_value else '='} {digits}"


def build_check_dict(check: ModelCheck) -> dict[str, Any]:
    """Return the object that `forreal check --json` prints."""
    return {
        "measure": check.measure,
        "tested": len(check.tested),
        "distinguishable": len(check.rejected),
        "realism_auc": check.realism_auc,
        "skills": [_build_skill_dict(result) for result in check.skill_results],
    }


def build_check_frame(check: ModelCheck) -> pl.DataFrame:
    """Return a row per skill, with its strongest cause and the sentence for each cause."""
    rows = []
    for result in check.skill_results:
        main_evidence = result.main_evidence
        cause = describe_cause(main_evidence[0].cause) if main_evidence else None
        sentences = " ".join(map(describe_evidence, main_evidence)) or None
        rows.append(_build_skill_dict(result) | {"cause": cause, "evidence": sentences})
    return pl.DataFrame(rows, schema=_FRAME_SCHEMA)


def build_evidence_dict(evidence: Evidence) -> dict[str, Any]:
    return {
        "cause": describe_cause(evidence.cause),
        "code": evidence.cause.value,
        "text": describe_evidence(evidence),
        "real": evidence.observed,
        "twins": evidence.expected,
        "p_value": evidence.p_value,
        "strength": evidence.strength,
    }


def _build_skill_dict(result: SkillTestResult) -> dict[str, Any]:
    metadata = result.metadata
    return {
        "skill": format_skill_name(metadata),
        "model": metadata.model,
        "students": metadata.student_count,
        "answers": metadata.answer_count,
        "twins": result.replicate_count,
        "p_value": result.p_value,
        "q_value": result.q_value,
        "distinguishable": result.distinguishable,
        "realism_auc": result.realism_auc,
        "evidence": [build_evidence_dict(evidence) for evidence in result.evidence],
        "note": describe_note(metadata),
        "skip_reason": None if metadata.skip is None else metadata.skip.reason.value,
    }


def _describe_single_skill(result: SkillTestResult, reference: Reference) -> list[str]:
    if result.distinguishable is None:
        return [f"No verdict: {_describe_skip(result.metadata)}."]
    target = describe_reference(reference)
    if reference == Reference.REPLICATES:
        target = f"{result.replicate_count:,} twins from the {result.metadata.model} model"
    if not result.distinguishable:
        return [
            f"This log was not told from {target} ({format_p_value(result)}).",
            _describe_detection_limit(result),
        ]
    return [
        f"This log can be told from {target} ({format_p_value(result)}).",
        *(
            f"{rank}. {describe_cause(evidence.cause).capitalize()}. {describe_evidence(evidence)}"
            for rank, evidence in enumerate(result.main_evidence, 1)
        ),
    ]


def _describe_many_skills(check: ModelCheck) -> list[str]:
    skill_count, tested_count, rejected = (
        len(check.skill_results),
        len(check.tested),
        check.rejected,
    )
    if tested_count == 0:
        reasons = {_describe_skip(result.metadata) for result in check.skill_results}
        reason = reasons.pop() if len(reasons) == 1 else "none has enough data"
        return [f"No verdict in any of the {skill_count:,} skills: {reason}."]
    sentences = [
        f"{len(rejected):,} of {format_count(tested_count, 'skill')} tested can be told from "
        f"{describe_reference(check.reference)}, "
        f"at a false discovery rate of {SIGNIFICANCE_LEVEL:.0%}."
    ]
    if rejected:
        cause_counts = Counter(result.causes[0] for result in rejected)
        # Sorting first breaks ties alphabetically.
        cause = max(sorted(cause_counts, key=describe_cause), key=cause_counts.__getitem__)
        skills = format_count(cause_counts[cause], "skill")
        strongest = rejected[0]
        sentences += [
            f"The commonest cause is {describe_cause(cause)}, in {skills}.",
            f"Clearest in {strongest.metadata.skill}: {describe_evidence(strongest.evidence[0])}",
        ]
    unresolved_count = sum(
        result.has_minimum_p_value and not result.distinguishable for result in check.skill_results
    )
    if unresolved_count:
        sentences.append(
            f"Among so many, {format_count(unresolved_count, 'skill')} had too few twins to tell. "
            f"Leave out {format_option('twins')}."
        )
    if len(rejected) < tested_count:
        sentences.append("Not told apart is not the same as right: few students show few gaps.")
    if skipped_count := skill_count - tested_count:
        sentences.append(f"No verdict on {format_count(skipped_count, 'skill')} with too few data.")
    return sentences


def _describe_skip(metadata: TestMetadata) -> str | None:
    if (skip := metadata.skip) is None:
        return None
    match skip.reason:
        case SkipReason.TOO_FEW_ANSWERS:
            return f"only {format_count(skip.count, 'answer')}, and the test needs {skip.minimum}"
        case SkipReason.TOO_FEW_LONG_SEQUENCES:
            return "too few students gave more than two answers"
        case SkipReason.NEARLY_ALL_RIGHT:
            return "nearly every answer is right"
        case SkipReason.NEARLY_ALL_WRONG:
            return "nearly every answer is wrong"
        case SkipReason.TOO_FEW_TIMES:
            times = format_count(skip.count, "solving time")
            items = format_count(metadata.item_effect_count, "item")
            return f"{times} on {items} are too few to show anything"
        case SkipReason.TOO_FEW_STUDENTS:
            students = format_count(skip.count, "student")
            return f"one log has only {students}, and each needs {skip.minimum}"
        case SkipReason.MISSING_FROM_OTHER_LOG:
            return "the other log does not have this skill"
        case _:
            assert_never(skip.reason)


def _describe_detection_limit(result: SkillTestResult) -> str:
    students = format_count(result.metadata.student_count, "student")
    caution = f"That is not proof of a match: with {students}"
    if not result.curves:
        return f"{caution}, small gaps would go unseen."
    quantity = result.curves[0].quantity
    limit = result.compute_detection_limit(quantity)
    size = f"{100 * limit:.1f} percentage points" if quantity.is_proportion else f"{limit:.2g}"
    label = QUANTITY_LABELS[quantity].lower()
    return f"{caution}, gaps in the {label} under about {size} could go unseen."


def _describe_pooled_skills(skill_count: int) -> str:
    skills = format_count(skill_count, "skill")
    return f"The saved model lacks {skills}; its pooled parameters stand in."
