"""Measure commands and function calls in child processes, and cache the measurements.

This process imports no large library, because a child's peak memory starts at its parent's.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

from benchmarks import peers
from benchmarks.constants import SIMULATED_ITEM_COUNT
from benchmarks.timing import MAX_ERROR_LENGTH, Measurement

PROJECT_ROOT = Path(__file__).parent.parent
TIMEOUT_SECONDS = 240
SMALL_INPUT = "course 3000"
REAL_LOGS = {
    "G6.207": "glops/G6.207-exact.txt",
    "builder_train": "assistments/builder_train.csv",
    "items_train": "assistments/items_train.tsv",
    "skill_builder": "assistments/skill_builder_sample.csv",
    "robotanik": "robotanik/solving_times.csv",
}
_MAXRSS_UNITS_PER_MEGABYTE = 1024**2 if sys.platform == "darwin" else 1024
_MAX_SECONDS_TO_REPEAT = 10
_TERMINATED = Measurement(error=f"crashed, or timed out after {TIMEOUT_SECONDS} s")


class UnavailableError(Exception):
    """A real log or the peers' environment is missing, so the row is skipped."""


class BenchmarkRunner:
    """An `input_name` is a key of REAL_LOGS, or a log shape and a row count: `short 50000`.

    A command `template` holds forreal's arguments, with any of the fields `{log}`, `{model}`,
    `{students}` and `{seed}`.
    """

    def __init__(
        self,
        working_directory: Path,
        seed: int,
        data_directory: Path | None,
        peer_environment: Path | None,
    ) -> None:
        self._working_directory = working_directory
        self._seed = seed
        self._data_directory = data_directory
        self._peer_environment = peer_environment
        self._workers: dict[str, subprocess.Popen[str]] = {}
        self._call_cache: dict[tuple[str, str], Measurement] = {}
        self._command_cache: dict[tuple[str, str, str], Measurement] = {}

    def measure_command(
        self, template: str, input_name: str = SMALL_INPUT, suffix: str = ".csv"
    ) -> Measurement:
        """Measure a whole process, after a run on SMALL_INPUT that fills the compile cache."""
        key = (template, input_name, suffix)
        if key not in self._command_cache:
            if (input_name, suffix) != (SMALL_INPUT, ".csv"):
                self.measure_command(template)
            arguments = self._build_arguments(template, input_name, suffix)
            measurement = self._run_forreal(arguments)
            # On SMALL_INPUT that run was the warm-up, unless the command is slow and has no input.
            is_repeatable = measurement.wall_seconds < _MAX_SECONDS_TO_REPEAT or "{" in template
            if input_name == SMALL_INPUT and is_repeatable:
                measurement = self._run_forreal(arguments)
            self._command_cache[key] = measurement
        return self._command_cache[key]

    def measure_cold_command(self, template: str, input_name: str) -> Measurement:
        """Measure a whole process with an empty compile cache."""
        environment = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=self._working_directory)}
        return self._run_forreal(self._build_arguments(template, input_name, ".csv"), environment)

    def measure_call(self, call_name: str, input_name: str) -> Measurement:
        """Measure an entry of `forreal_calls.CALLS` or `peer_calls.CALLS` in a worker process."""
        key = (call_name, input_name)
        if key not in self._call_cache:
            paths = [str(self._ensure_parquet_file(name)) for name in (input_name, SMALL_INPUT)]
            module = "peer_calls" if call_name.startswith(peers.PEER_NAMES) else "forreal_calls"
            worker = self._ensure_worker(module)
            assert worker.stdin and worker.stdout
            with _kill_on_timeout(worker):
                print(json.dumps([call_name, *paths]), file=worker.stdin, flush=True)
                response = worker.stdout.readline()
            if not response:
                self._workers.pop(module).communicate()
            self._call_cache[key] = Measurement(**json.loads(response)) if response else _TERMINATED
        return self._call_cache[key]

    def close(self) -> None:
        while self._workers:
            _, worker = self._workers.popitem()
            worker.communicate()

    def _build_arguments(self, template: str, input_name: str, suffix: str) -> list[str]:
        fields: dict[str, object] = {"seed": self._seed}
        if "{log}" in template:
            fields["log"] = self._ensure_input_file(input_name, suffix)
        if "{students}" in template:
            _, row_count = input_name.split()
            fields["students"] = int(row_count) // SIMULATED_ITEM_COUNT
        if "{model}" in template:
            fields["model"] = model_path = self._working_directory / f"{input_name}.model.json"
            if not model_path.exists():
                self._run_forreal(["fit", str(fields["log"]), "-o", str(model_path)])
        return [argument.format(**fields) for argument in shlex.split(template)]

    def _ensure_input_file(self, input_name: str, suffix: str) -> Path:
        if input_name in REAL_LOGS:
            if self._data_directory is None:
                raise UnavailableError
            return self._data_directory / REAL_LOGS[input_name]
        path = self._working_directory / f"{input_name}{suffix}"
        if not path.exists():
            arguments = [*input_name.split(), str(self._seed), path]
            command = [sys.executable, "-m", "benchmarks.inputs", *arguments]
            subprocess.run(command, cwd=PROJECT_ROOT, check=True)
        return path

    def _ensure_parquet_file(self, input_name: str) -> Path:
        """Return the input as Parquet with forreal's column names, which the peers also read."""
        if input_name not in REAL_LOGS:
            return self._ensure_input_file(input_name, ".parquet")
        path = self._working_directory / f"{input_name}.parquet"
        if not path.exists():
            source = self._ensure_input_file(input_name, "")
            self._run_forreal(["inspect", str(source), "-o", str(path)])
        return path

    def _ensure_worker(self, module: str) -> "subprocess.Popen[str]":
        if module not in self._workers:
            python = Path(sys.executable)
            if module == "peer_calls":
                if self._peer_environment is None:
                    raise UnavailableError
                python = peers.get_python_path(self._peer_environment)
            self._workers[module] = subprocess.Popen(
                [python, "-m", f"benchmarks.{module}"],
                cwd=PROJECT_ROOT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        return self._workers[module]

    def _run_forreal(
        self, arguments: list[str], environment: Mapping[str, str] = {}
    ) -> Measurement:
        with tempfile.TemporaryFile("w+") as stderr:
            start_time = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-m", "forreal", *arguments],
                cwd=self._working_directory,
                env={**os.environ, **environment},
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
            with _kill_on_timeout(process):
                _, wait_status, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - start_time
            process.returncode = os.waitstatus_to_exitcode(wait_status)
            stderr.seek(0)
            _, _, last_line = stderr.read().strip().rpartition("\n")
        if process.returncode < 0:
            return _TERMINATED
        if process.returncode > 0:
            return Measurement(error=last_line[:MAX_ERROR_LENGTH])
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Measurement(wall_seconds, cpu_seconds, usage.ru_maxrss / _MAXRSS_UNITS_PER_MEGABYTE)


@contextmanager
def _kill_on_timeout(process: "subprocess.Popen[str] | subprocess.Popen[bytes]") -> Iterator[None]:
    timer = Timer(TIMEOUT_SECONDS, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
