"""`RoleMapping`: the columns that fill each role of one table."""

from collections.abc import Collection
from dataclasses import dataclass, field

from forreal.data.read_report import ReadNote
from forreal.io.formats import ROLES, TIME_ROLES, Format, normalize_column_name
from forreal.io.table import Table

NO_COLUMN = "none"  # the option value that disables a role


@dataclass
class RoleMapping:
    """A table's format, and the columns of each role. A role's columns are joined row by row."""

    format: Format
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    start_end_columns: tuple[str, str] | None = None  # their difference is the solving time
    time_unit: str | None = None
    is_attempt_inferred: bool = False  # chosen by neither an option nor the format
    is_order_inferred_counter: bool = False  # so it is ignored if it restarts
    notes: list[ReadNote] = field(default_factory=list)

    @property
    def correct_means_solved(self) -> bool:
        names = self.columns.get("correct", ())
        return any(normalize_column_name(name).endswith("solved") for name in names)

    @property
    def has_time_column(self) -> bool:
        return any(role in self.columns for role in TIME_ROLES)

    def remove_roles(self, unused_roles: Collection[str]) -> None:
        """Remove `unused_roles`, except the item if it is needed to distinguish attempts."""
        needs_item = "attempt" in self.columns or self.format.first_attempts_only
        for role in unused_roles:
            if role != "item" or not needs_item:
                self.columns.pop(role, None)
        if "seconds" in unused_roles:
            self.start_end_columns = self.time_unit = None

    def get_unassigned_columns(self, table: Table) -> dict[str, str]:
        """Return the columns that fill no role, each mapped to its name in the source's header."""
        assigned = {name for names in self.columns.values() for name in names}
        pairs = zip(table.columns, table.header, strict=True)
        return {column: header_name for column, header_name in pairs if column not in assigned}

    def format_columns(self) -> dict[str, str]:
        """Return a label per role, such as `user_id`, `Problem + Step` or `end - start`."""
        labels = {role: " + ".join(names) for role, names in self.columns.items()}
        if self.start_end_columns is not None:
            start, end = self.start_end_columns
            labels["seconds"] = f"{end} - {start}"
        return {role: labels[role] for role in (*ROLES, "cohort") if role in labels}
