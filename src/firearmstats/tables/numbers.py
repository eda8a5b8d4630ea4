"""Text to numbers. A cell that is not a number is unknown, never zero."""

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.tables.reading import Table

MAX_COUNT = 10**12

UNKNOWN = (
    r"(?i)^([-\u2013\u2014.?*]+|n/?a|n\.a\.|nan|null|none|tk|tbd|unk(nown)?|missing|unclear"
    r"|not (applicable|available|known|reported)|unreliable|#.*)$"
)
SUPPRESSED = r"(?i)^(suppressed|masked|<\s*\d+)$"


def to_numbers(text: pl.Series, whole: bool = False) -> pl.Series:
    """Floats, null where a cell is not a finite number.

    `1,234` and `1.234` are thousands in a column of whole numbers, unless every cell has three
    decimals. In other columns a lone comma or point is the decimal mark.
    """
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count() or (whole and text.str.contains(".", literal=True).any()):
        bare = text.str.normalize("NFKC").str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")
        bare = bare.str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")
        bare = bare.str.replace(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$|^[\u2212\u2013](\d[\d.,]*)$", "-$1$2$3")
        thousands = whole and not bare.drop_nulls().str.contains(r"^\d+[.,]000$").all()
        grouped = rf"^-?[1-9]\d{{0,2}}([.,]\d{{3}}){{{1 if thousands else 2},}}$"
        values = pl.select(
            pl.when(bare.str.contains(grouped))
            .then(bare.str.replace_all("[.,]", ""))
            .when(bare.str.contains(r",\d{3}\.\d+$"))
            .then(bare.str.replace_all(",", ""))
            .when(bare.str.contains(r"\.\d{3},\d+$"))
            .then(bare.str.replace_all(".", "", literal=True).str.replace(",", "."))
            .otherwise(bare.str.replace(",", "."))
            .cast(pl.Float64, strict=False)
        ).to_series()
    return values.set(~values.is_finite().fill_null(True), None)


def unreadable(text: pl.Series, values: pl.Series) -> pl.Series:
    """Positions of cells that hold neither a number nor a usual word for a missing one."""
    suspects = (text.is_not_null() & values.is_null()).arg_true()
    words = text.gather(suspects)
    return suspects.filter(~words.str.contains(UNKNOWN) & ~words.str.contains(SUPPRESSED))


def to_counts(table: Table, text: pl.Series) -> pl.Series:
    """Whole numbers from zero up. `text` is a column of the table, with rows to ignore made null."""
    values = to_numbers(text, whole=True)
    wrong = ((values < 0) | (values > MAX_COUNT) | ((values - values.round()).abs() > 1e-6)).arg_true()
    if len(wrong):
        raise InputError(
            f"{table.place(wrong[0], text.name)}: {text[wrong[0]]!r} is not a count. Counts are whole "
            "numbers from 0 to a million million, not rates. Correct it, or leave it blank if unknown."
        )
    return values.round().cast(pl.Int64)
