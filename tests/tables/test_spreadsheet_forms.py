"""Forms that spreadsheets and other exports give to cells and rows."""

import io
from datetime import date

import polars as pl

from firearmstats.tables.dates import to_dates
from firearmstats.tables.reading import read_table


def test_day_numbers_before_1927_are_dates_among_other_day_numbers():
    serials = pl.Series(["15850", "6037", "23000", "24000", "25000", "26000", "1950", "9999"])
    dates = to_dates(serials, "born")
    assert dates.first_day[:2].to_list() == [date(1943, 5, 24), date(1916, 7, 11)]
    assert dates.precision[-2:].to_list() == ["year", "year"]
    assert to_dates(pl.Series(["6037", "2020"]), "year").precision.to_list() == ["year", "year"]


def test_nul_padding_is_no_part_of_a_cell():
    assert read_table(io.StringIO("state,year\nOhio\0,2010\nIowa,2011\n")).cells["state"].to_list() == ["Ohio", "Iowa"]


def test_a_row_of_dashes_is_empty_unless_it_has_a_label():
    cells = read_table(io.StringIO("state,deaths,people\n,-,-\n---,---,---\nOhio,-,-\n---\n")).cells
    assert cells.rows() == [(None, None, None), (None, None, None), ("Ohio", "-", "-"), ("---", None, None)]
