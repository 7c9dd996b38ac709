"""Fitting a Parquet directory a few skills at a time. Each worker reads only its own rows."""

from functools import partial

from forreal._utils import parallel
from forreal.data.ids import MISSING
from forreal.data.read_report import ReadReport, merge_read_reports
from forreal.io.partitioned import Partition, PartitionedLog
from forreal.models.base import BaseEstimator
from forreal.models.estimates import ModelFit


def fit_partitioned(
    log: PartitionedLog, estimator: BaseEstimator
) -> tuple[ModelFit | None, ReadReport]:
    """Return the same fit as that of the whole log, or None if no row has an answer and a skill."""
    fit_partition = partial(_fit_partition, estimator)
    outputs = parallel.parallel_map(fit_partition, log.partitions, "Reading and fitting")
    report = merge_read_reports([report for _, report in outputs])
    fits = [fit for fit, _ in outputs if fit is not None]
    return fits[0].merge(fits[1:]) if fits else None, report


def _fit_partition(
    estimator: BaseEstimator, partition: Partition
) -> tuple[ModelFit | None, ReadReport]:
    log, report = partition.read(estimator.unused_roles)
    if log is None or log.correct is None:
        return None, report
    has_answers = ((log.correct != MISSING) & (log.skill.codes != MISSING)).any()
    return estimator.estimate(log) if has_answers else None, report
