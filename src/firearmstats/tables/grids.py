"""Cut a text file or a workbook into cells, and find its header row."""

import contextlib
import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice

import polars as pl

from firearmstats.core.errors import InputError, require_choice
from firearmstats.tables.files import UNPACKING_ERRORS, require_unpackable
from firearmstats.tables.splitting import split_rows

HEADER_SEARCH_ROWS = 60
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000

HeaderScore = Callable[[Sequence[str]], float]
"""How much a row of cells looks like the header that the caller wants. Zero means not at all."""


def require_size(name: str, rows: int, columns: int) -> None:
    """An empty cell takes no room in a file, but it does in memory."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns; the limit is {MAX_CELLS:,} cells. Delete stray "
            "cells, empty rows and unused columns, or split it."
        )


def _best_header(rows: Sequence[Sequence[str | None]], score: HeaderScore) -> tuple[float, int, int]:
    """The best row's score, its number of filled cells and its position. The first of equals wins."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    ranks = [(score(cells), len(cells)) for cells in filled] or [(0.0, 0)]
    return *max(ranks), ranks.index(max(ranks))


def text_grid(text: str, name: str, score: HeaderScore) -> tuple[pl.DataFrame, int]:
    """The cells from the header down, and the header's position."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Fixed-width exports pad cells with NUL.
    text = text.replace("\0", "")
    opening = text[:120_000]

    def opening_rows(separator: str) -> list[list[str]]:
        rows = csv.reader(io.StringIO(opening), delimiter=separator, skipinitialspace=True)
        return list(islice(rows, HEADER_SEARCH_ROWS))

    headers = {separator: _best_header(opening_rows(separator), score) for separator in ",\t;|"}
    separator = max(headers, key=lambda candidate: headers[candidate][:2])
    position = headers[separator][2]
    lines = io.StringIO(opening)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    list(islice(reader, position))  # Skip the rows above the header.
    body = text[lines.tell() :]
    width = len(next(reader))
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Drop unused ones.")
    require_size(name, body.count("\n"), width)
    if f'{separator} "' in body:
        body = re.sub(f'(?<=[{separator}]) +(?="[^"{separator}\n])', "", body)
    return split_rows(body, separator, width, name, position), position


def _require_small_workbook(content: bytes, name: str) -> None:
    """The reader makes room for every cell up to the last filled one, and aborts if it cannot.

    It has no call that gives a sheet's size without making that room, even when it is asked for one row.
    """
    with contextlib.suppress(*UNPACKING_ERRORS), zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_unpackable(name, len(content), sum(member.file_size for member in archive.infolist()))
        for sheet in (archive.read(member) for member in archive.namelist() if "worksheets/" in member):
            if letters := set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>', sheet)):
                columns = max(reduce(lambda total, letter: 26 * total + letter - 64, own, 0) for own in letters)
                rows = max(map(int, re.findall(rb'<row r="(\d{1,9})"[^>]*(?<!/)>', sheet)), default=1)
                require_size(name, rows, columns)


def workbook_grid(
    content: bytes, name: str, score: HeaderScore, chosen: str | None
) -> tuple[pl.DataFrame, int, list[str]]:
    """As `text_grid`, for the sheet with the best header; then its name and those of sheets as good."""
    import fastexcel

    _require_small_workbook(content, name)
    try:
        workbook = fastexcel.read_excel(content)
        if chosen is not None:
            require_choice("The sheet", chosen, workbook.sheet_names)
        grids = {
            sheet: workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in ([chosen] if chosen else workbook.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{name} is not a readable Excel workbook. Save it again as .xlsx.") from error
    headers = {sheet: _best_header(grid.head(HEADER_SEARCH_ROWS).rows(), score) for sheet, grid in grids.items()}
    best = max(headers, key=lambda sheet: (headers[sheet][0], grids[sheet].height > 1))
    rivals = [
        sheet
        for sheet in headers
        if sheet != best and headers[sheet][0] == headers[best][0] and not grids[sheet].equals(grids[best])
    ]
    position = headers[best][2]
    return grids[best].slice(position), position, [best, *rivals]
