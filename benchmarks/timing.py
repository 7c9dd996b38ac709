"""Time calls in a worker process. The peers' worker imports this, so it needs no dependency."""

import json
import math
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

TIME_BUDGET_SECONDS = 0.5
MAX_REPEAT_COUNT = 20
MAX_ERROR_LENGTH = 90

# Takes a frame, does the setup that is not timed, and returns the call to time.
CallFactory = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float = math.nan
    cpu_seconds: float = math.nan
    megabytes: float = math.nan  # peak resident memory of a process, or its increase during a call
    log_likelihood: float | None = None  # the call's return value, if that is a float
    error: str | None = None


def measure_call(call: Callable[[], Any]) -> Measurement:
    """Return the minimum time over as many repeats as fit in TIME_BUDGET_SECONDS."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident size on Linux
    initial_megabytes = _read_memory_megabytes("VmRSS")
    wall_times, cpu_times = [], []
    while sum(wall_times) < TIME_BUDGET_SECONDS and len(wall_times) < MAX_REPEAT_COUNT:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        result = call()
        wall_times.append(time.perf_counter() - wall_start)
        cpu_times.append(time.process_time() - cpu_start)
        log_likelihood = result if isinstance(result, float) else None
        del result  # or the next repeat's peak memory would include it
    added_megabytes = _read_memory_megabytes("VmHWM") - initial_megabytes
    return Measurement(min(wall_times), min(cpu_times), added_megabytes, log_likelihood)


def serve_requests(calls: Mapping[str, CallFactory], read_frame: Callable[[str], Any]) -> None:
    """Reply to each JSON line `[call_name, input_path, warm_up_path]` with a `Measurement`."""
    responses, sys.stdout = sys.stdout, sys.stderr  # a call may print
    warmed_up_calls = set()
    for line in sys.stdin:
        call_name, input_path, warm_up_path = json.loads(line)
        try:
            prepare_call = calls[call_name]
            if call_name not in warmed_up_calls:
                prepare_call(read_frame(warm_up_path))()
                warmed_up_calls.add(call_name)
            measurement = measure_call(prepare_call(read_frame(input_path)))
        except Exception as error:  # report it in this row, and continue with the next
            measurement = Measurement(error=f"{type(error).__name__}: {error}"[:MAX_ERROR_LENGTH])
        print(json.dumps(asdict(measurement)), file=responses, flush=True)


def _read_memory_megabytes(field: str) -> float:
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith(field):
                return int(line.split()[1]) / 1024
    return math.nan
