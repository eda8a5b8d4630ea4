"""Tables as CSV that a spreadsheet opens safely."""

from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
_FORMULA = r"^([=+\-@\t\r])"


def spreadsheet_safe(table: Frame) -> Frame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = table.collect_schema().names()
    safe = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    return safe.rename(dict(zip(names, pl.Series(names).str.replace(_FORMULA, "'$1"), strict=True)))


def csv_bytes(table: pl.DataFrame) -> bytes:
    return spreadsheet_safe(table).write_csv().encode()
