import numpy as np
import pytest

import forreal
from forreal.simulation.scenario_files import PAPER_SCENARIOS

VERSION_1_WITH_ALL_KEYS = """
format_version = 1
name = "fractions"
description = "Every key."
students = 30
skill = { mean = -1, sd = 0.5 }
learning = { shape = "curve", curve = [0, 0.5], gain = 0, chance = 0.05, spread = 0.2 }
times = { noise = 0.5, tails = 4 }
stopping = { budget = 0.9, mean_items = 8, lengths = [1, 0, 5], mastery = 2 }

[items]
count = 3
names = ["½ + ¼", "b", "a"]
difficulty = [3, 4.5, 2]
slope = { mean = 1, sd = 0.1 }
skills = ["add", "add", "cut"]
types = 2
base_order = ["b", "½ + ¼", "a"]
base_noise = 0

[answers]
model = "bkt"
prior = [0.1, 0.6]
learn = 0.1
guess = 0.2
slip = 0.1
forget = 0.01
learn_by_type = [0.1, 0.3]
ability = 0.5
difficulty = 1
"""


def write_scenario(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("name", PAPER_SCENARIOS)
def test_built_in_scenario_round_trips(name, tmp_path):
    scenario = forreal.scenario(name)
    assert forreal.scenario(scenario.save(tmp_path / "copy.toml")) == scenario


def test_version_1_file_round_trips_and_simulates(tmp_path):
    scenario = forreal.scenario(write_scenario(tmp_path, "\ufeff" + VERSION_1_WITH_ALL_KEYS))
    assert forreal.scenario(scenario.save(tmp_path / "copy.toml")) == scenario
    truth = forreal.simulate(scenario).truth().sort("base_position")
    assert truth["item", "difficulty", "skill"].rows() == [
        ("b", 4.5, "add"),
        ("½ + ¼", 3, "add"),
        ("a", 2, "cut"),
    ]


def test_changed_keeps_other_keys_of_table():
    changed = forreal.scenario("step").changed(items={"slope": {"sd": np.float32(0.5)}})
    assert (changed.items.count, changed.items.slope.mean, changed.items.slope.sd) == (100, 1, 0.5)
    with pytest.raises(forreal.InputError, match=r"skill\.sd must be greater than or equal to 0"):
        changed.changed(skill={"sd": -1})


def test_changed_replaces_table_of_another_answer_model():
    bkt = forreal.Scenario(items={"count": 4}, answers={"model": "bkt", "slip": 0.3})
    assert bkt.changed(answers={"guess": 0.1}).answers.slip == 0.3
    assert bkt.changed(answers={"model": "logistic"}).answers.offset == 0


ITEMS_TABLE = "[items]\ncount = 4\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "items is missing"),
        ("[items]", "items needs a count of 1 or more"),
        ("[items]\ncount = 0", r"items\.count must be greater than or equal to 1, not 0"),
        ("[items]\ncount = 9000000", r"items\.count must be less than or equal to 2000000"),
        ("[items]\ndifficulty = []", r"items\.difficulty must have a length of at least 1"),
        ("pupils = 3\n" + ITEMS_TABLE, "unknown key 'pupils'.*students, items"),
        (ITEMS_TABLE + "cuont = 1", "items has the unknown key 'cuont'.*count, names"),
        (
            ITEMS_TABLE + "[skill]\nmean = 0\nsd = -1",
            r"skill\.sd must be greater than or equal to 0",
        ),
        (ITEMS_TABLE + "slope = { sd = 1 }", r"items\.slope\.mean is missing"),
        (ITEMS_TABLE + "[times]\nnoise = nan", r"times\.noise must be a finite number"),
        (
            ITEMS_TABLE + "[learning]\nshape = 'fast'",
            r"learning\.shape must be 'none', 'incremental'",
        ),
        (ITEMS_TABLE + "[learning]\ngain = 2", "learning has a gain, so its shape must be"),
        (ITEMS_TABLE + "[answers]\nmodel = 'irt'", 'answers needs model = "logistic" or'),
        ("items = 4", "items must be a mapping of keys to values, not 4"),
        ("students = '3'\n" + ITEMS_TABLE, "students must be a valid integer, not '3'"),
        (ITEMS_TABLE + "[answers]\nguess = 0.2", 'answers needs model = "logistic" or'),
        (ITEMS_TABLE + "[answers]\nmodel = 'bkt'\nslip = [2]", r"answers\.slip\[0\] must be less"),
        (ITEMS_TABLE + "[answers]\nmodel = 'bkt'\nslip = [0, 0]", r"2 values in answers\.slip"),
        (ITEMS_TABLE + "difficulty = [1, 2]", "4 items by its count but 2 by difficulty"),
        (ITEMS_TABLE + "skills = 5", "5 skills; it may have 1 to 4"),
        ("[items]\nnames = ['a', 'a']", "a duplicate in names"),
        ("[items]\nnames = ['a', 'b']\nbase_order = ['a', 'c']", "each of them once"),
        ("format_version = 2\nnew = 1", "Upgrade"),
        ("[items", "not valid TOML"),
    ],
)
def test_invalid_file_error_names_key_and_constraint(text, message, tmp_path):
    with pytest.raises(forreal.InputError, match=rf"mine\.toml.*{message}"):
        forreal.scenario(write_scenario(tmp_path, text))


def test_unknown_name_error_lists_built_in_scenarios():
    with pytest.raises(forreal.InputError, match=r"'stepp'.*incremental.*constant-attrition"):
        forreal.scenario("stepp")
