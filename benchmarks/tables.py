"""The benchmark tables: their columns, and the command or call and input of each row."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from benchmarks.constants import GRID_SIZE, PYBKT_KEYWORDS, TRACKER_UPDATE_COUNT
from benchmarks.runner import SMALL_INPUT, BenchmarkRunner
from benchmarks.timing import Measurement

SHAPES = ("course", "short", "long", "tiny-skills", "many-items")
MEDIUM_ROW_COUNT = 30_000
LARGE_ROW_COUNT = 10 * MEDIUM_ROW_COUNT
SUPERLINEAR_RATIO = 12  # of large to medium; a higher ratio is printed in bold

COMMANDS = {
    "inspect": "inspect {log}",
    "fit": "fit {log} -o model.json",
    "predict": "predict {model} {log} -o out.csv",
    "evaluate": "evaluate {log}",
    "order": "order {log}",
    "difficulty": "difficulty {log}",
    "plan": "plan {log}",
    "next": "next {log}",
    "twin": "twin {log} -o out.csv",
    "check": "check {log}",
    "landscape": "landscape {log} --largest 1 -o out.html",
    "audit": "audit {log} -o out.html",
    "simulate": "simulate incremental --students {students} --seed {seed} -o out.csv",
    "race": "race incremental --students {students} --runs 5 --seed {seed}",
}
FUNCTIONS = (
    *("read", "inspect", "fit", "fit forget", "fit item-guess-slip", "fit ability", "fit auto"),
    *("predict", "evaluate", "order", "difficulty", "difficulty correct", "naive_difficulty"),
    *("plan", "next_order", "next_order model", "twin", "check", "check against", "landscape"),
    *("audit", "simulate", "race"),
)
SHAPE_INDEPENDENT = ("simulate", "race")  # these take a size but no log
COMMANDS_BY_REAL_LOG = {
    "G6.207": ("inspect", "fit", "evaluate", "twin", "check", "landscape", "audit"),
    "builder_train": ("inspect", "fit", "predict", "evaluate", "twin", "audit"),
    "skill_builder": ("fit", "order", "difficulty", "check", "audit"),
    "robotanik": ("inspect", "order", "difficulty", "plan", "next", "audit"),
}


class MeasurementError(Exception):
    """The command or call of a row failed."""


class Row(NamedTuple):
    label: str
    measure_cells: Callable[[], list[str]]  # called only if the row is selected


@dataclass(frozen=True)
class RowFactory:
    runner: BenchmarkRunner
    quick: bool  # skip the rows that take more than a few seconds
    every_shape: bool
    use_cpu_time: bool

    def generate_headline_rows(self) -> Iterator[Row]:
        command, call = self.runner.measure_command, self.runner.measure_call
        row = self._build_headline_row
        yield row("`--help`", command, "--help")
        yield row("`fit` G6.207, warm", command, COMMANDS["fit"], "G6.207")
        yield row("`audit` G6.207", command, COMMANDS["audit"], "G6.207")
        yield row("`check` G6.207 with 999 twins, in process", call, "check 999 twins", "G6.207")
        yield row("`difficulty` robotanik, in process", call, "difficulty", "robotanik")
        yield row("`model` policy, 1,000 students", call, "simulate model", "short 100000")
        yield row("Tracker update", call, "tracker", SMALL_INPUT, divisor=TRACKER_UPDATE_COUNT)
        for name in ("simulate", "simulate random", "simulate window:10", "simulate attrition"):
            yield row(f"`{name}`, 10 million attempts", call, name, "short 10000000")
        if self.quick:
            return
        cold_command = self.runner.measure_cold_command
        yield row("`fit` G6.207, first run", cold_command, "fit {log}", "G6.207")
        yield row("`difficulty` items_train, in process", call, "difficulty", "items_train")
        yield row("`fit` ability+item-difficulty+forget", call, "fit rich", "items_train")
        yield row("`plan` robotanik, in process", call, "plan", "robotanik")
        yield row("`check` builder_train", command, COMMANDS["check"], "builder_train")
        yield row("`audit` robotanik", command, COMMANDS["audit"], "robotanik")
        yield row("`audit` builder_train", command, COMMANDS["audit"], "builder_train")
        yield row("`reproduce ordering`", command, "reproduce ordering -o ordering")
        row = partial(row, show_memory=True)
        for name in ("inspect", "fit", "difficulty"):
            label = f"`{name}`, 10-million-row CSV"
            yield row(label, command, COMMANDS[name], "100-skills 10000000")
        for suffix, layout in ((".parquet", "file"), ("", "directory")):
            label = f"`fit`, 100-million-row Parquet {layout}"
            yield row(label, command, COMMANDS["fit"], "100-skills 100000000", suffix)

    def generate_peer_rows(self) -> Iterator[Row]:
        row = self._build_peer_row
        course = f"course {MEDIUM_ROW_COUNT * (1 if self.quick else 3)}"
        if not self.quick:
            yield row("Fit builder_train", "fit", "pyBKT", "builder_train")
            yield row("Predict builder_train", "predict", "pyBKT", "builder_train")
            yield row("Fit 1M answers, 100 skills", "fit", "pyBKT", "100-skills 1000000")
        yield row(f"Fit, {course}", "fit", "pyBKT", course)
        for feature in PYBKT_KEYWORDS:
            yield row(f"Fit {feature}, {course}", f"fit {feature}", "pyBKT", course)
        yield row(f"Predict, {course}", "predict", "pyBKT", course)
        yield row(f"Cross-validate, {course}", "cross-validation", "pyBKT", course)
        yield row("One likelihood, G6.207", "likelihood", "pyBKT", "G6.207")
        # pyBKT has no grid, so its time is that of one likelihood per grid point.
        yield row("Grid, G6.207", "grid", "pyBKT", "G6.207", "likelihood", GRID_SIZE**4)
        yield row("Fit G6.207", "fit", "hmmlearn", "G6.207")
        yield row("One likelihood, G6.207", "likelihood", "hmmlearn", "G6.207")
        yield row(f"Difficulty, {course}", "difficulty", "pyfixest", course)
        yield row("Difficulty, robotanik", "difficulty", "pyfixest", "robotanik")
        yield row("Simulate 1M attempts", "simulate", "plain Python", "100-skills 1000000")

    def generate_command_rows(self) -> Iterator[Row]:
        for name, template in COMMANDS.items():
            measure = partial(self.runner.measure_command, template)
            for shape in _select_shapes(name, self.every_shape):
                cells = partial(self._measure_scaling, measure, shape, show_memory_ratio=True)
                yield Row(f"`{name}`, {shape}", cells)

    def generate_function_rows(self) -> Iterator[Row]:
        for name in FUNCTIONS:
            measure = partial(self.runner.measure_call, name)
            for shape in _select_shapes(name, every_shape=not self.quick):
                cells = partial(self._measure_scaling, measure, shape, show_memory_ratio=False)
                yield Row(f"`{name}`, {shape}", cells)

    def generate_real_log_rows(self) -> Iterator[Row]:
        row = self._build_command_row
        for input_name in list(COMMANDS_BY_REAL_LOG)[: 1 if self.quick else None]:
            for name in COMMANDS_BY_REAL_LOG[input_name]:
                yield row(f"`{name}`, {input_name}", COMMANDS[name], input_name)
        yield row("`demo`", "demo -o out.html", SMALL_INPUT)
        if not self.quick:
            yield row("`reproduce bkt`, simulated", "reproduce bkt -o bkt", SMALL_INPUT)

    def _get_seconds(self, measurement: Measurement) -> float:
        if measurement.error is not None:
            raise MeasurementError(measurement.error)
        return measurement.cpu_seconds if self.use_cpu_time else measurement.wall_seconds

    def _build_headline_row(
        self,
        label: str,
        measure: Callable[..., Measurement],
        *arguments: str,
        divisor: int = 1,
        show_memory: bool = False,
    ) -> Row:
        def measure_cells() -> list[str]:
            measurement = measure(*arguments)
            duration = format_duration(self._get_seconds(measurement) / divisor)
            return [duration, f"{measurement.megabytes / 1024:.1f}" if show_memory else ""]

        return Row(label, measure_cells)

    def _build_peer_row(
        self,
        label: str,
        call_name: str,
        peer: str,
        input_name: str,
        peer_call_name: str | None = None,
        peer_call_count: int = 1,
    ) -> Row:
        def measure_cells() -> list[str]:
            measure = partial(self.runner.measure_call, input_name=input_name)
            measurement = measure(call_name)
            peer_measurement = measure(f"{peer} {peer_call_name or call_name}")
            seconds = self._get_seconds(measurement)
            peer_seconds = self._get_seconds(peer_measurement) * peer_call_count

            single_start_speedup = ""
            if peer == "pyBKT" and call_name.startswith(("fit", "cross-validation")):
                single_start = measure(f"pyBKT single-start {call_name}")
                single_start_speedup = _format_speedup(self._get_seconds(single_start) / seconds)

            if (call_name, peer) == ("fit", "pyBKT"):
                peer_measurement = measure("pyBKT fitted likelihood")
            log_likelihoods = (measurement.log_likelihood, peer_measurement.log_likelihood)
            return [
                format_duration(seconds),
                peer,
                format_duration(peer_seconds),
                _format_speedup(peer_seconds / seconds),
                single_start_speedup,
                "" if None in log_likelihoods else "{:,.1f}; {:,.1f}".format(*log_likelihoods),
            ]

        return Row(label, measure_cells)

    def _build_command_row(self, label: str, template: str, input_name: str) -> Row:
        def measure_cells() -> list[str]:
            measurement = self.runner.measure_command(template, input_name)
            duration = format_duration(self._get_seconds(measurement))
            return [duration, f"{measurement.megabytes:,.0f}"]

        return Row(label, measure_cells)

    def _measure_scaling(
        self, measure: Callable[[str], Measurement], shape: str, show_memory_ratio: bool
    ) -> list[str]:
        small_duration = ""
        if shape == SHAPES[0]:
            small_duration = format_duration(self._get_seconds(measure(SMALL_INPUT)))
        medium = measure(f"{shape} {MEDIUM_ROW_COUNT}")
        cells = [small_duration, format_duration(self._get_seconds(medium))]
        if self.quick:
            return [*cells, "", "", f"{medium.megabytes:z,.0f}"]
        large = measure(f"{shape} {LARGE_ROW_COUNT}")
        cells += [
            format_duration(self._get_seconds(large)),
            _format_scaling_ratio(self._get_seconds(large) / self._get_seconds(medium)),
            f"{large.megabytes:z,.0f}",
        ]
        if show_memory_ratio:
            cells.append(_format_scaling_ratio(large.megabytes / medium.megabytes))
        return cells


@dataclass(frozen=True)
class Table:
    title: str
    description: str
    columns: tuple[str, ...]
    generate_rows: Callable[[RowFactory], Iterator[Row]]


_SIZE_COLUMNS = ("Small", "Medium", "Large", "Time ratio")
_SIZE_DESCRIPTION = (
    f"Small is 3,000 attempts, medium {MEDIUM_ROW_COUNT:,} and large {LARGE_ROW_COUNT:,}. "
    f"Ratios are large to medium, in bold above {SUPERLINEAR_RATIO}. "
    "Memory is for the largest input."
)
TABLES = {
    "headline": Table(
        "Headline figures",
        "Commands are timed as whole processes with a warm compile cache, unless a row says "
        "otherwise. The policy, tracker, `simulate` and `fit` ability+item-difficulty+forget rows "
        "are timed in process.",
        ("Benchmark", "Time", "Peak GB"),
        RowFactory.generate_headline_rows,
    ),
    "peers": Table(
        "Comparison with peers",
        "Timed in process, from a pandas frame. pyBKT is compiled, and uses its default of five "
        "starts; the single-start speedup is against its fastest setting. forreal always uses 16 "
        "or more starts. The log-likelihoods are forreal's, then the peer's.",
        (
            "Benchmark",
            "forreal",
            "Peer",
            "Peer time",
            "Speedup",
            "Single-start speedup",
            "Log-likelihoods",
        ),
        RowFactory.generate_peer_rows,
    ),
    "commands": Table(
        "Commands, as whole processes",
        _SIZE_DESCRIPTION,
        ("Command and shape", *_SIZE_COLUMNS, "Peak MB", "Memory ratio"),
        RowFactory.generate_command_rows,
    ),
    "functions": Table(
        "Functions, in process",
        _SIZE_DESCRIPTION,
        ("Function and shape", *_SIZE_COLUMNS, "MB added"),
        RowFactory.generate_function_rows,
    ),
    "real": Table(
        "Real logs and reproductions",
        "Timed as whole processes with a warm compile cache.",
        ("Command and log", "Time", "Peak MB"),
        RowFactory.generate_real_log_rows,
    ),
}


def format_duration(seconds: float) -> str:
    """Format to at most three significant digits, in s, ms or µs."""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{round(value, 2 - math.floor(math.log10(value or 1))):,g} {unit}"


def _select_shapes(name: str, every_shape: bool) -> tuple[str, ...]:
    return SHAPES if every_shape and name not in SHAPE_INDEPENDENT else SHAPES[:1]


def _format_speedup(speedup: float) -> str:
    return f"{speedup:,.{1 if speedup < 100 else 0}f}"


def _format_scaling_ratio(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio <= SUPERLINEAR_RATIO else f"**{ratio:.1f}**"
