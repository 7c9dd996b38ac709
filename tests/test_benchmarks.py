"""The benchmark command runs, its inputs have their stated shapes, and its docs match it."""

import re

import pytest

import forreal
from benchmarks.__main__ import main
from benchmarks.inputs import write_log
from benchmarks.runner import PROJECT_ROOT, BenchmarkRunner
from benchmarks.tables import TABLES, RowFactory


@pytest.mark.parametrize(
    ("shape", "key", "expected"),
    [("short", "students", 750), ("long", "students", 5), ("100-skills", "skills", 100)],
)
def test_write_log_produces_requested_shape(tmp_path, shape, key, expected):
    write_log(shape, 3000, 0, tmp_path / "log.parquet")
    summary = forreal.inspect(tmp_path / "log.parquet").to_dict()
    assert summary["attempts"] == 3000
    assert summary[key] == pytest.approx(expected, rel=0.1)


def test_main_times_command_and_function(monkeypatch, capsys):
    arguments = ["headline", "functions", "--quick", "--only", "help|`read`"]
    monkeypatch.setattr("sys.argv", ["benchmarks", *arguments])
    main()
    output = capsys.readouterr().out
    assert re.search(r"`--help` \| [\d.]+ m?s \|", output)
    assert re.search(r"`read`, course \| [\d.]+ m?s \| [\d.]+ m?s \|", output)


@pytest.mark.parametrize("table_name", TABLES)
def test_performance_page_has_same_columns_and_rows(tmp_path, table_name):
    table = TABLES[table_name]
    page = (PROJECT_ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    section = page.partition(f"## {table.title}\n")[2].partition("\n## ")[0]
    header, *rows = (line[2:-2].split(" | ") for line in re.findall(r"(?m)^\| .*", section))

    runner = BenchmarkRunner(tmp_path, seed=0, data_directory=None, peer_environment=None)
    row_factory = RowFactory(runner, quick=False, every_shape=False, use_cpu_time=False)
    assert tuple(header) == table.columns
    assert [row[0] for row in rows] == [row.label for row in table.generate_rows(row_factory)]
