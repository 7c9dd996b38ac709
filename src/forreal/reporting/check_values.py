"""Convert the records of a model check to a finding's plain JSON values, and back.

The text of a finding is generated from its values alone. Decoding them lets it reuse the
sentences of `forreal check`.
"""

import math
from collections.abc import Mapping
from typing import Any

from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Group, GroupKind, Quantity
from forreal.model_checking.results import (
    Evidence,
    SkillTestResult,
    Skip,
    SkipReason,
    TestMetadata,
)


def encode_test_result(result: SkillTestResult) -> dict[str, Any]:
    """Encode the sample size and the p-value, or the reason why the skill was skipped."""
    subject, skip = result.metadata, result.metadata.skip
    values: dict[str, Any] = {
        "skill": subject.skill,
        "model": subject.model,
        "student_count": subject.student_count,
        "answer_count": subject.answer_count,
        "item_effect_count": subject.item_effect_count,
        "twin_count": result.replicate_count,
        "p_value": result.p_value,
        "skip": None,
    }
    if skip is not None:
        values["skip"] = {"reason": skip.reason.value, "count": skip.count, "minimum": skip.minimum}
    return values


def decode_test_result(values: Mapping[str, Any]) -> SkillTestResult:
    if (skip := values["skip"]) is not None:
        skip = Skip(SkipReason(skip["reason"]), skip["count"], skip["minimum"])
    subject = TestMetadata(
        skill=values["skill"],
        model=values["model"],
        student_count=values["student_count"],
        answer_count=values["answer_count"],
        item_effect_count=values["item_effect_count"],
        skip=skip,
    )
    return SkillTestResult(subject, values["twin_count"], values["p_value"])


def encode_evidence(evidence: Evidence) -> dict[str, Any]:
    """Encode evidence against a model's replicates. An infinite upper bound becomes None."""
    group = evidence.group
    low, high = map(float, group.bounds)
    return {
        "cause": evidence.cause.value,
        "quantity": evidence.quantity.value,
        "group": {
            "kind": group.kind.value,
            "level": int(group.level),
            "bounds": [low, high if math.isfinite(high) else None],
            "answers": [int(answer) for answer in group.answers],
            "item": group.item,
            "item_column": group.item_column,
        },
        "observed": evidence.observed,
        "expected": evidence.expected,
        "p_value": evidence.p_value,
        "strength": evidence.strength,
        "is_confounded": evidence.is_confounded,
    }


def decode_evidence(values: Mapping[str, Any]) -> Evidence:
    group = values["group"]
    low, high = group["bounds"]
    return Evidence(
        cause=Cause(values["cause"]),
        quantity=Quantity(values["quantity"]),
        group=Group(
            kind=GroupKind(group["kind"]),
            level=group["level"],
            bounds=(low, math.inf if high is None else high),
            answers=tuple(group["answers"]),
            item=group["item"],
            item_column=group["item_column"],
        ),
        observed=values["observed"],
        expected=values["expected"],
        p_value=values["p_value"],
        strength=values["strength"],
        is_confounded=values["is_confounded"],
    )
