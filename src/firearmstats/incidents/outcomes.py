"""What became of each row: it is kept, or it has one reason for being left out."""

import polars as pl

from firearmstats.core.result import rows_table

KEPT = "kept"
EMPTY = "empty row"
NOTE = "note or heading"
TOTAL = "total row"
NO_DATE = "no date"
REPEAT = "repeat of an earlier row"
SAME_INCIDENT = "another shooter in the same incident"
OVERLAP = "also in another file"
SUPERSEDED = "dropped or redated in the newer file"
VAGUE_DATE = "date too vague for the periods"
UNKNOWN_DEATHS = "number killed unknown"
UNFINISHED = "period marked as partial"

IS_KEPT = pl.col("@outcome") == KEPT


def leave_out(frame: pl.DataFrame, condition: pl.Expr, reason: str) -> pl.DataFrame:
    """Give the reason to each row that is still kept and meets the condition."""
    outcome = pl.when(IS_KEPT & condition).then(pl.lit(reason)).otherwise("@outcome")
    return frame.with_columns(outcome.alias("@outcome"))


def row_outcomes(frame: pl.DataFrame) -> pl.DataFrame:
    counts = dict(frame["@outcome"].value_counts().rows())
    return rows_table(counts.pop(KEPT, 0), counts)


def own_columns(frame: pl.DataFrame) -> list[str]:
    """The user's columns, without those that reading added."""
    return [name for name in frame.columns if not name.startswith("@")]
