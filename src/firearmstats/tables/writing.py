"""Tables as CSV that a spreadsheet opens safely."""

import polars as pl


def csv_bytes(table: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = r"^([=+\-@\t\r])"
    safe = table.with_columns(pl.col(pl.String).str.replace(formula, "'$1"))
    safe.columns = pl.Series(table.columns).str.replace(formula, "'$1").to_list()
    return safe.write_csv().encode()
