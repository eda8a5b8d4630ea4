"""Read any table as text, so that each caller decides what its cells mean."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, TypeGuard

import polars as pl

from firearmstats.core.errors import Cell, InputError, about_files
from firearmstats.core.result import Input
from firearmstats.core.storage.writing import sha256
from firearmstats.core.wording import listing
from firearmstats.tables.files import UNPACKERS, decode, read_bytes, read_open, unpack
from firearmstats.tables.grids import HeaderScore, require_size, text_grid, workbook_grid
from firearmstats.tables.names import distinct_names, find_column
from firearmstats.tables.pandas_adapter import from_pandas

if TYPE_CHECKING:
    import pandas as pd

TableLike: TypeAlias = "str | os.PathLike[str] | IO[str] | IO[bytes] | pl.DataFrame | pl.LazyFrame | pd.DataFrame"


@dataclass(frozen=True)
class Table:
    """Trimmed text under a header. Blank cells are null, and no row below the header is dropped."""

    cells: pl.DataFrame
    origin: Input
    first_row: int = 1
    sheets: list[str] = field(default_factory=list)
    """In a workbook: the sheet read, then any other whose header would have done as well."""
    quoted: bool = False
    """Whether it is a text file in which a quoted cell may hold a line break."""

    def place(self, position: int, column: str) -> Cell:
        """Where a cell is, with rows numbered as a spreadsheet shows them."""
        return Cell(self.origin.name, self.first_row + position, column)

    def empty_rows(self) -> pl.Series:
        return self.cells.select(pl.all_horizontal(pl.all().is_null())).to_series()

    def by_role(self, columns: Mapping[str, str | None]) -> pl.DataFrame:
        """The named column for each role. A role with none is all null."""
        nothing = pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)
        return pl.DataFrame({role: self.cells[name] if name else nothing for role, name in columns.items()})

    def find(self, *spellings: str) -> str | None:
        return find_column(self.cells.columns, *spellings)

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.origin.name} has no column {name!r}. Its columns are {listing(self.cells.columns, 40)}.",
                file=self.origin.name,
                column=name,
            )
        return column


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.all().str.strip_chars().replace("", None))


def _without_rules(cells: pl.DataFrame) -> pl.DataFrame:
    """Blank each row of nothing but dashes, which underlines a header or stands for its units."""
    rule = r"^[-=\u2013\u2014]+$"
    suspects = cells[:, 0].str.contains(rule).fill_null(True).arg_true()
    if suspects.is_empty():
        return cells
    dashes = pl.all().str.contains(rule)
    is_rule = pl.all_horizontal(dashes.fill_null(True)) & (pl.sum_horizontal(dashes) > 1)
    rules = suspects.filter(cells[suspects].select(is_rule).to_series())
    return pl.DataFrame([column.scatter(rules, None) for column in cells]) if len(rules) else cells


_FIRST_YEAR = 1800


def _frame_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    plain = [column for column in frame if not column.dtype.is_nested() and column.dtype != pl.Binary]
    return _trimmed(pl.DataFrame([_column_as_text(column) for column in plain])) if plain else pl.DataFrame()


def _column_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # A stored 1.234 must not be mistaken for a thousand and more, so it gains a fourth decimal.
        return column.fill_nan(None).cast(pl.String).str.replace(r"\.(\d{3})$", ".${1}0")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column.cast(pl.String)


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a column of an index that says more than the rows' order."""
    frame = frame.to_frame(frame.name or "count") if frame.ndim == 1 else frame
    numbered = frame.index.dtype.kind in "iu" and not (frame.shape[1] == 1 and frame.index.min() >= _FIRST_YEAR)
    if not any(frame.index.names) and numbered:
        return frame
    unnamed = frame.index.names == [None]
    return (frame.rename_axis("period") if unnamed else frame).reset_index(allow_duplicates=True)


def parse_table(content: bytes, name: str, score: HeaderScore, sheet: str | None = None) -> Table:
    """Read the bytes of a CSV, TSV, Excel or Parquet file, compressed or not."""
    origin = Input(name, sha256(content))
    content = unpack(content, name)
    sheets: list[str] = []
    quoted = False
    if content.startswith(b"PAR1"):
        try:
            stored = pl.scan_parquet(io.BytesIO(content))
            require_size(name, stored.select(pl.len()).collect().item(), len(stored.collect_schema()))
            return Table(_frame_as_text(stored.collect()), origin)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{name} is a damaged Parquet file. Copy or export it again.") from error
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        grid, position, sheets = workbook_grid(content, name, score, sheet)
    else:
        text = decode(content, name)
        grid, position = text_grid(text, name, score) if text and not text.isspace() else (pl.DataFrame(), 0)
        quoted = '"' in text and not (text.endswith("\n") and text.count("\n") == position + grid.height)
    if grid.is_empty():
        raise InputError(f"{name} is empty. Export or download it again.")
    grid.columns = distinct_names(grid.row(0))
    return Table(_without_rules(_trimmed(grid.slice(1))), origin, position + 2, sheets, quoted)


def is_open_file(source: object) -> TypeGuard[IO[Any]]:
    """Tell an open file from a path, and from a frame that has a column called `read`."""
    return callable(getattr(source, "read", None)) and not isinstance(source, os.PathLike)


def table_name(source: TableLike) -> str:
    """Give the name by which messages and provenance know a table."""
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    if not is_open_file(source):
        return "data frame"
    name = getattr(source, "name", None)
    path = Path(name if name and isinstance(name, str | os.PathLike) else "open file")
    is_unpacked = isinstance(source, io.TextIOBase | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile)
    return path.stem if is_unpacked and path.suffix.lower() in UNPACKERS else path.name


def rereadable(source: IO[Any]) -> IO[bytes]:
    """Copy an open file into memory, since a pipe or a download can be read only once."""
    name = table_name(source)
    copy = io.BytesIO(read_open(source, name))
    copy.name = name
    return copy


def read_table(source: TableLike, score: HeaderScore = len, sheet: str | None = None) -> Table:
    """Read a path, an open file or a frame. In a file, the header is the early row that `score` likes best."""
    name = table_name(source)
    with about_files(name):
        if isinstance(source, str | os.PathLike):
            return parse_table(read_bytes(Path(source).expanduser()), name, score, sheet)
        if is_open_file(source):
            return parse_table(read_open(source, name), name, score, sheet)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        cells = _frame_as_text(source.lazy().collect())
    elif type(source).__module__.startswith("pandas"):
        cells = _frame_as_text(from_pandas(_with_index(source)))
    else:
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give a path, an open file, or a Polars or pandas frame."
        )
    if not cells.width:
        raise InputError("The data frame has no columns of text, numbers or dates.")
    return Table(cells, Input(name, sha256(cells.write_csv().encode())))
