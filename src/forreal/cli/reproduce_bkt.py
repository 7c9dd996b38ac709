"""`forreal reproduce bkt`."""

from functools import partial
from pathlib import Path

import forreal
from forreal.cli.common import DEFAULT_OUTPUT, DEFAULT_WORKERS, Output, Seed, Workers, run_and_print


def reproduce_bkt(
    *,
    data: Path | None = None,
    twins: int = 100,
    runs: int = 40,
    seed: Seed = 0,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Reproduce the paper on real and simulated BKT data, and test each of its claims.

    -o names the output directory for the tables and figures.

    Parameters
    ----------
    data
        The directory of GLOPs files. If omitted, the paper's two datasets are simulated.
    twins
        The number of twins that each claim about the heat maps is tested on.
    runs
        The number of datasets to simulate for each case of the richer-model trial.
    """
    from forreal.api.reproduce_bkt import BktPaperResult

    compute = partial(forreal.reproduce_bkt, data, twins=twins, runs=runs, seed=seed)
    run_and_print(BktPaperResult, compute, output, workers)
