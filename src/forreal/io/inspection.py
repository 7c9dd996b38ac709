"""The analysis behind `inspect` and the audit's section on reading."""

from dataclasses import dataclass

from forreal.data.log import Log


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A log whose `read_report` is to be displayed."""

    log: Log

    @property
    def rows_read(self) -> int:
        """The source's row count, or the attempt count of a simulated log or a cohort."""
        row_count = self.log.read_report.rows_read
        return self.log.attempt_count if row_count is None else row_count


def inspect_log(log: Log) -> Inspection:
    return Inspection(log)
