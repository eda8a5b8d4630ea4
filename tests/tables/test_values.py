from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firearmstats import InputError
from firearmstats.tables.dates import to_dates
from firearmstats.tables.numbers import to_numbers

SPELLINGS = ["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m/%d/%y", "%B %d, %Y", "%d-%b-%y", "%Y%m%d"]


@given(
    st.lists(st.dates(date(1960, 1, 1), date(2025, 1, 1)), max_size=6),
    st.sampled_from([*SPELLINGS, "%Y-%m-%dT23:30:00-08:00", "%a, %d %b %Y"]),
)
def test_dates_survive_any_spelling(days, spelling):
    days = [*days, date(1966, 8, 21)]
    assert to_dates(pl.Series([day.strftime(spelling) for day in days]), "here").first_day.to_list() == days


@pytest.mark.parametrize(
    ("text", "first_day", "precision"),
    [
        ("2012", date(2012, 1, 1), "year"),
        ("2024 (provisional)", date(2024, 1, 1), "year"),
        ("2012 Q3", date(2012, 7, 1), "quarter"),
        ("Sept., 2018", date(2018, 9, 1), "month"),
        ("2018/02", date(2018, 2, 1), "month"),
        ("2020-W02", date(2020, 1, 6), "week"),
        ("43831", date(2020, 1, 1), "day"),
        ("2/30/2020", None, None),
    ],
)
def test_precision(text, first_day, precision):
    dates = to_dates(pl.Series([text]), "here")
    assert (dates.first_day[0], dates.precision[0]) == (first_day, precision)


def test_ambiguous_dates_are_month_first_and_say_so():
    dates = to_dates(pl.Series(["8/1/66", "2/3/2001"]), "here")
    assert (dates.first_day[0], dates.order, dates.order_shown) == (date(1966, 8, 1), "month first", False)


def test_firsts_of_months_show_their_order():
    dates = to_dates(pl.Series([f"01/{month:02}/2020" for month in range(1, 9)]), "here")
    assert dates.first_day.dt.month().to_list() == list(range(1, 9))


def test_mixed_orders_are_refused():
    with pytest.raises(InputError, match="mixes day-first"):
        to_dates(pl.Series(["13/1/2020", "1/13/2020"]), "here")


def test_numbers():
    text = pl.Series(["1,234", "1.234", "1\u00a0234\u00a0567", "12.0", "1e3", "TK", "NaN", "inf", None])
    assert to_numbers(text, whole=True).to_list() == [1234, 1234, 1234567, 12, 1000, None, None, None, None]
    assert to_numbers(pl.Series(["0,592", "1.250", "1,234.5"])).to_list() == [0.592, 1.25, 1234.5]
    assert to_numbers(pl.Series(["12.000", "7.000"]), whole=True).to_list() == [12, 7]
