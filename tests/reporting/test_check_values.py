"""Round trips of a check's records through a finding's JSON values."""

import json
import math

from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Group, GroupKind, Quantity
from forreal.model_checking.results import Evidence, SkillTestResult, Skip, SkipReason, TestMetadata
from forreal.reporting.check_values import (
    decode_evidence,
    decode_test_result,
    encode_evidence,
    encode_test_result,
)


def copy_through_json(values):
    return json.loads(json.dumps(values, allow_nan=False))


def test_evidence_with_infinite_bound_survives_round_trip():
    group = Group(GroupKind.ATTEMPT, 2, (9, math.inf), (1, 0), "fractions", "group")
    evidence = Evidence(
        Cause.LEARNING_CURVE, Quantity.CORRECT_RATE, group, 0.6, 0.7, 0.01, 4.2, is_confounded=True
    )
    assert decode_evidence(copy_through_json(encode_evidence(evidence))) == evidence


def test_skipped_result_survives_round_trip():
    skip = Skip(SkipReason.TOO_FEW_TIMES, count=7, minimum=30)
    result = SkillTestResult(TestMetadata("all", "time", 3, 7, skip, item_effect_count=5))
    decoded = decode_test_result(copy_through_json(encode_test_result(result)))
    assert vars(decoded) == vars(result)
