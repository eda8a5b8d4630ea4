"""Work on the distinct values of a long column."""

from collections.abc import Callable

import numpy as np
import polars as pl

from firearmstats.core.arrays import Flags


def by_spelling(text: pl.Series, convert: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Convert each distinct value once."""
    spellings = text.unique().to_frame("text").with_columns(done=convert(pl.col("text")))
    return text.to_frame("text").join(spellings, on="text", how="left", maintain_order="left")["done"].alias(text.name)


def repeated(hashes: pl.Series) -> Flags:
    """Which values stand more than once. On tens of millions, a sort takes far less memory than a hash table."""
    ordered = np.sort(hashes.to_numpy())
    return np.asarray(hashes.is_in(pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).implode()).to_numpy())
