"""Fitting a Parquet directory by partition gives the same result as fitting it in memory."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.io.partitioned import open_partitioned_log

SKILLS = ["007", "7", "a/b", "c", "d", "d~~e", "f", None]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "student": rng.integers(0, 60, 3000),
            "item": rng.integers(0, 5, 3000),
            "skill": pl.Series(SKILLS).gather(rng.integers(0, len(SKILLS), 3000)),
            "correct": rng.random(3000) < 0.7,
            "order": rng.permutation(3000),
            "arm": rng.integers(0, 2, 3000),
        }
    )


def write_numbered_files(frame, directory):
    for number, part in enumerate(frame.iter_slices(250)):
        part.write_parquet(directory / f"part.{number}.parquet")
    (directory / "_SUCCESS").touch()


def write_hive_partitions(frame, directory):
    frame.write_parquet(directory, partition_by="skill")


def write_hive_partitions_without_key_column(frame, directory):
    frame.to_pandas().to_parquet(directory, partition_cols=["arm", "skill"])


@pytest.mark.parametrize(
    "write_directory",
    [write_numbered_files, write_hive_partitions, write_hive_partitions_without_key_column],
)
@pytest.mark.parametrize("model", ["standard", "item-guess-slip"])
def test_partitioned_fit_equals_in_memory_fit(frame, tmp_path, write_directory, model):
    write_directory(frame, tmp_path)
    assert len(open_partitioned_log(tmp_path).partitions) > 3
    assert forreal.fit(tmp_path, model).to_dict() == forreal.fit(frame, model).to_dict()


def test_partitions_cover_each_skill_once(frame, tmp_path):
    write_numbered_files(frame, tmp_path)
    logs, reports = zip(
        *(partition.read() for partition in open_partitioned_log(tmp_path).partitions), strict=True
    )
    assert sum(report.rows_read for report in reports) == frame.height
    skills = [name for log in logs for name in log.skill.names]
    assert sorted(skills) == ["007", "7", "a/b", "c", "d", "e", "f"]


@pytest.mark.parametrize("order", [None, pl.when(pl.col("order") % 9 > 0).then("order")])
def test_partitioned_fit_preserves_row_order_and_missing_order(frame, tmp_path, order):
    frame = frame.drop("order") if order is None else frame.with_columns(order=order)
    write_numbered_files(frame, tmp_path)
    assert forreal.fit(tmp_path).to_dict() == forreal.fit(frame).to_dict()


def test_fit_command_applies_read_options_to_partitions(frame, tmp_path, capsys):
    write_hive_partitions(frame, tmp_path)
    assert run_command_line(["fit", str(tmp_path), "--where", "skill=c", "--json"]) == 0
    output = capsys.readouterr()
    assert [entry["skill"] for entry in json.loads(output.out)["skills"]] == ["c"]
    assert "Read 3,000 rows" in output.err
    assert run_command_line(["fit", str(tmp_path), "--where", "skill=z"]) == 2


def test_directory_with_non_parquet_content_is_rejected(frame, tmp_path):
    with pytest.raises(forreal.InputError, match="no Parquet files"):
        forreal.fit(tmp_path)
    write_numbered_files(frame, tmp_path)
    frame.write_csv(tmp_path / "more.csv")
    with pytest.raises(forreal.InputError, match=r"more\.csv"):
        forreal.fit(tmp_path)
