"""Time forreal's commands and functions, and print the tables as Markdown."""

import argparse
import os
import platform
import re
import secrets
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from benchmarks import peers
from benchmarks.runner import PROJECT_ROOT, BenchmarkRunner, UnavailableError
from benchmarks.tables import TABLES, MeasurementError, RowFactory, Table


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", help=f"any of {', '.join(TABLES)} (default: all)")
    add("--only", default="", help="measure the rows whose label matches this regular expression")
    add("--quick", action="store_true", help="skip the large inputs")
    add("--every-shape", action="store_true", help="run the commands on every log shape")
    add("--cpu", action="store_true", help="report CPU time instead of wall time")
    add("--seed", type=int, default=secrets.randbelow(10**6), help="input seed (default: random)")
    add(
        "--peers",
        type=Path,
        default=PROJECT_ROOT / ".peers",
        help="the peers' virtual environment, which is created if missing",
    )
    add("--no-peers", action="store_true", help="skip the rows that need the peers' environment")
    options = parser.parse_args()
    if unknown_tables := set(options.tables) - set(TABLES):
        parser.error(f"unknown tables: {', '.join(sorted(unknown_tables))}")
    options.tables = options.tables or list(TABLES)
    return options


def describe_hardware() -> str:
    cpu_model = platform.machine()
    with suppress(OSError, IndexError):
        cpu_model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1024**3
    python_version = platform.python_version()
    return f"{os.cpu_count()} cores of {cpu_model}, {gigabytes:.0f} GB, Python {python_version}"


def print_table(table: Table, row_factory: RowFactory, label_pattern: str) -> None:
    column_count = len(table.columns)
    print(f"\n## {table.title}\n\n{table.description}\n")
    print(f"| {' | '.join(table.columns)} |\n|---|{'--:|' * (column_count - 1)}")
    for row in table.generate_rows(row_factory):
        if not re.search(label_pattern, row.label):
            continue
        try:
            cells = [row.label, *row.measure_cells()]
        except UnavailableError:
            continue
        except MeasurementError as error:
            cells = [row.label, f"**failed**: {error}"]
        cells += [""] * (column_count - len(cells))
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    options = parse_options()
    print(
        f"{'CPU' if options.cpu else 'Wall'} times on {describe_hardware()}. Seed {options.seed}."
    )

    peer_environment = None
    if "peers" in options.tables and not options.no_peers:
        if peers.get_versions(options.peers) is None:
            peers.install_peers(options.peers)
        versions = peers.get_versions(options.peers)
        peer_environment = options.peers if versions else None
        print(f"Peers: {versions or 'not installed, so their rows are skipped'}.")

    data_directory = None
    if data_root := os.environ.get("FORREAL_DATA"):
        data_directory = Path(data_root, "data").resolve()
    else:
        print("FORREAL_DATA is not set, so the rows on real logs are skipped.")

    with (
        tempfile.TemporaryDirectory(prefix="forreal-benchmarks-") as directory,
        closing(
            BenchmarkRunner(Path(directory), options.seed, data_directory, peer_environment)
        ) as runner,
    ):
        row_factory = RowFactory(runner, options.quick, options.every_shape, options.cpu)
        for name in options.tables:
            print_table(TABLES[name], row_factory, options.only)


if __name__ == "__main__":
    main()
