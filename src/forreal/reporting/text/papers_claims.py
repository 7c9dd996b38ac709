"""The text of a paper's claims, as a table and for the terminal.

This layer cannot import `forreal.papers`, so a claim arrives as its code and a mapping of values.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import fill

import polars as pl

from forreal._utils.formatting import escape_control_characters

LINE_WIDTH = 100
CLAIM_COLUMNS = ("claim", "paper", "measured", "holds", "rule")


@dataclass(frozen=True)
class ClaimReport:
    """One claim of a paper, and the outcome of testing it.

    Attributes
    ----------
    code
        A stable identifier, such as ``"table-1-parameters"``.
    claim
        The claim, as a sentence.
    paper
        What the paper reports, and where.
    measured
        What the reproduction measured.
    holds
        Whether the measurement satisfies `rule`.
    rule
        The condition under which the claim holds.
    """

    code: str
    claim: str
    paper: str
    measured: str
    holds: bool
    rule: str


def build_claims_frame(claims: Iterable[ClaimReport]) -> pl.DataFrame:
    rows = [{column: getattr(claim, column) for column in CLAIM_COLUMNS} for claim in claims]
    return pl.DataFrame(rows)


def format_claim(claim: ClaimReport) -> str:
    """Return a wrapped paragraph that starts with `holds` or `FAILS`."""
    status = "holds  " if claim.holds else "FAILS  "
    return fill(
        escape_control_characters(f"{claim.claim} Measured: {claim.measured}"),
        LINE_WIDTH,
        initial_indent=status,
        subsequent_indent=" " * len(status),
    )
