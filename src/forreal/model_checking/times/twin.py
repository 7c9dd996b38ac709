"""A replicate of a log's solving times, as a `Log`."""

from dataclasses import replace

import numpy as np

from forreal._utils.seeds import create_rng
from forreal.data.log import Log, ReadReport
from forreal.data.measure import TIME
from forreal.item_difficulty.preparation import prepare_difficulty_data
from forreal.model_checking.times.sampling import TimeSampler, hash_design


def simulate_time_twin(log: Log, seed: int = 0) -> Log:
    """Return the first attempts of `log`, with a simulated time in each row that was fitted."""
    data = prepare_difficulty_data(log, TIME)
    rng = create_rng(seed, hash_design(data.fit.design))
    log_times = np.full(len(data.first_attempts), np.nan)
    log_times[data.get_log_rows()] = TimeSampler.from_fit(data.fit).sample_log_times(rng)
    read_report = ReadReport(
        time_unit=log.read_report.time_unit, order_is_time=log.read_report.order_is_time
    )
    return replace(
        data.first_attempts,
        log_time=log_times,
        correct=None,
        correct_means_solved=False,
        read_report=read_report,
        source_row=None,
    )
