"""Public logs are read with no options, and with the counts that their sources state."""

import pytest

import forreal

EXPECTED_COUNTS = {
    "assistments/builder_train.csv": {"format": "three-line", "rows_read": 407_967, "skills": 123},
    "assistments/items_train.tsv": {"format": "user-item-skill", "items": 17_339},
    "assistments/skill_builder_sample.csv": {"rows_read": 10_791, "students": 902, "skills": 2},
    "cognitive-tutor/algebra_steps.csv": {"format": "kdd-cup", "attempts": 18_220, "students": 11},
    "datashop/ds96_student_step_export.txt": {"attempts": 951, "students": 7},
    "datashop/ds1465_transactions.txt": {
        "rows_read": 2_074,
        "students": 17,
        "dropped": {"not an answer": 133},
    },
    "glops/G6.207-exact.txt": {"attempts": 4_656, "students": 776},
    "progsnap2/MainTable.csv": {"rows_read": 3_108, "students": 89},
    "robomission/task_sessions.csv": {
        "rows_read": 1_807,
        "students": 250,
        "items": 86,
        "unusable": {"a time of 0 or less": 216},
    },
    "robotanik/solving_times.csv": {"attempts": 121_258, "students": 10_463, "items": 77},
    "spatial-rotation/responses.csv": {"students": 350, "items": 50},
}


@pytest.mark.parametrize("name", EXPECTED_COUNTS)
def test_public_log_has_expected_counts_and_round_trips(data_directory, name, tmp_path):
    result = forreal.inspect(data_directory / "data" / name)
    summary = result.to_dict()
    assert {key: summary[key] for key in EXPECTED_COUNTS[name]} == EXPECTED_COUNTS[name]
    round_tripped = forreal.read(result.save(tmp_path / "clean.csv"))
    assert round_tripped.to_frame().equals(result.to_frame())
