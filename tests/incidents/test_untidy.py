"""Files whose plain sum or rate would be wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firearmstats as fs
from tests.helpers import lookup
from tests.incidents.test_audit import by_year, events

YEARS = range(2010, 2022)


def table(column, levels, seed=0):
    rng = np.random.default_rng(seed)
    rows = [(year, name, int(rng.poisson(mean))) for year in YEARS for name, mean in levels.items()]
    return pl.DataFrame(rows, ["year", column, "deaths"], orient="row")


def replaced(frame, where, value, column="deaths"):
    return frame.with_columns(pl.when(where).then(pl.lit(value)).otherwise(column).alias(column))


def people(*absent):
    rows = [
        (year, state, 10**7) for year in YEARS for state in ("Texas", "Ohio") if state == "Texas" or year not in absent
    ]
    return pl.DataFrame(rows, ["year", "state", "population"], orient="row")


def test_a_population_table_with_a_gap_in_one_state_is_interpolated():
    counts = fs.read_incidents(table("state", {"Texas": 100, "Ohio": 100})).count(population=people(2014, 2015))
    assert set(counts.table["population"]) == {2e7}


def test_a_population_table_that_loses_a_state_has_no_sum():
    with pytest.raises(fs.InputError, match="no population for 2020 and 2021"):
        fs.read_incidents(table("state", {"Texas": 100, "Ohio": 100})).count(population=people(2020, 2021))


@pytest.mark.parametrize(
    "frame",
    [
        table("county", {"Harris": 100, "Dallas": 90}),
        table("province", {"Ontario": 100, "Quebec": 90}),
        table("age", {"0-9": 20, "10-17": 90}),
        events(0).with_columns(city=pl.lit("Chicago"), state=pl.lit("IL")),
    ],
)
def test_the_census_population_is_refused_for_part_of_a_state(frame):
    with pytest.raises(fs.InputError, match="all ages in whole states"):
        fs.read_incidents(frame).count(population="us")


@pytest.mark.parametrize("label", ["ZA", "Total"])
def test_a_total_with_one_slip_gives_way_to_its_parts(label):
    parts = table("province", {"EC": 100, "FS": 130, "GT": 160, "KZ": 190})
    sums = parts.group_by("year", maintain_order=True).agg(province=pl.lit(label), deaths=pl.sum("deaths"))
    assert by_year(pl.concat([parts, replaced(sums, pl.col("year") == 2015, 5800)])) == by_year(parts)


def test_a_county_that_falls_silent_makes_the_sum_unknown():
    frame = table("county", {"A": 100, "B": 100, "C": 100})
    frame = replaced(frame, (pl.col("county") == "A") & (pl.col("year") >= 2018), 0)
    assert list(by_year(frame))[-1] == "2017"
    assert by_year(frame, trust="holes")["2021"] == frame.filter(year=2021)["deaths"].sum()


@pytest.mark.parametrize(
    ("years", "left"), [((2014, 2015), "2010 2011 2012 2013"), ((2010, 2011), "2012 2013 2014 2015")]
)
def test_an_agency_that_stops_or_joins_makes_the_sum_unknown(years, left):
    frame = events(1, 3000).rename({"race": "agency"})
    frame = frame.filter(~((pl.col("agency") == "B") & pl.col("date").dt.year().is_in(years)))
    whole = fs.read_incidents(frame).count().table.filter(pl.col("exposure") > 0.5)
    assert whole["period"].to_list() == left.split()


def test_an_agency_that_is_renamed_is_no_hole():
    frame = events(1, 3000).rename({"race": "agency"})
    renamed = replaced(frame, (pl.col("agency") == "B") & (pl.col("date").dt.year() > 2012), "C", "agency")
    assert by_year(renamed) == by_year(frame)


def test_a_pasted_stretch_is_found_behind_row_numbers():
    frame = events(2).with_columns(address=pl.format("{} Main St", pl.int_range(pl.len())))
    assert by_year(pl.concat([frame, frame.tail(200)]).with_row_index("OBJECTID", 1)) == by_year(frame)


@pytest.mark.parametrize("columns", [{"deaths_ytd": 5}, {"deaths": 5, "period": pl.lit("12 month-ending")}])
def test_running_totals_are_not_counts(columns):
    months = pl.DataFrame({"month": [f"{year}-{month:02}" for year in (2015, 2016) for month in range(1, 13)]})
    with pytest.raises(fs.InputError, match="running totals"):
        fs.read_incidents(months.with_columns(**columns))


def test_a_code_for_unknown_is_no_toll():
    frame = events(3)
    coded = replaced(frame, pl.int_range(pl.len()) % 100 == 7, 999, "killed")
    assert sum(by_year(coded, measure="killed").values()) == coded.filter(pl.col("killed") < 999)["killed"].sum()


def test_yes_and_no_as_one_and_two_are_asked_about():
    frame = events(3).select("date", "race", age=30, fatal=1 + (pl.col("killed") > 0))
    with pytest.raises(fs.InputError, match="may be codes"):
        fs.read_incidents(frame)


def test_a_cause_is_not_added_to_its_firearm_part():
    with pytest.raises(fs.InputError, match="'Homicide' and 'Firearm homicide' overlap"):
        by_year(table("cause", {"Homicide": 100, "Firearm homicide": 70}))


def test_fiscal_months_sorted_from_january_are_asked_about():
    rows = [(year, month, 50) for year in (2013, 2014) for month in range(1, 13)]
    with pytest.raises(fs.InputError, match="calendar='july'"):
        fs.read_incidents(pl.DataFrame(rows, ["Fiscal Year", "Month", "deaths"], orient="row"))


def test_dates_that_go_blank_make_their_time_unknown():
    lost = (pl.col("date").dt.year() == 2013) & (pl.int_range(pl.len()) % 2 == 0)
    assert by_year(replaced(events(4, 2000), lost, None, "date"))["2013"] is None


@pytest.mark.parametrize(
    "short",
    [
        pl.col("year").cast(pl.String).replace("2021", "2021 (Jan-Sep)"),
        pl.when(year=2021).then(9).otherwise(12).alias("months_reported"),
    ],
)
def test_a_year_of_nine_months_is_not_analysed(short):
    frame = replaced(table("x", {"x": 200}).drop("x"), pl.col("year") == 2021, 150).with_columns(short)
    assert "left out of any analysis" in fs.read_incidents(frame).count().origin.cautions


@pytest.mark.parametrize(("mark", "upper"), [("\u22649", 9), ("n<10", 9), ("DSU", 9), ("0*", None)])
def test_marks_for_small_counts(tmp_path, mark, upper):
    path = tmp_path / "marks.csv"
    path.write_text("year,deaths\n" + "".join(f"{year},{mark if year == 2015 else 14}\n" for year in YEARS), "utf-8")
    assert lookup(fs.read_incidents(path).count().table, "period", "upper")["2015"] == upper


def test_two_years_side_by_side_and_spanish_months():
    assert by_year(pl.DataFrame({"city": ["A", "B"], "2014_murders": [5, 6], "2015_murders": [7, 8]}))["2015"] == 15
    months = {name: [3, 4] for name in ("ENERO", "FEBRERO", "MARZO", "ABRIL", "MAYO")}
    assert by_year(pl.DataFrame({"year": [2014, 2015], **months}), period="month")["2015-04"] == 4


def test_pooled_years_are_named():
    with pytest.raises(fs.InputError, match="pools several years"):
        fs.read_incidents(pl.DataFrame({"year": ["2010-2012", "2011-2013", "2012-2014"], "deaths": [305, 310, 309]}))


def test_a_column_with_a_line_break_in_its_name_can_be_grouped_by():
    frame = events(5).rename({"race": "victim\nrace"})
    assert fs.read_incidents(frame).count(by="victim\nrace").table["count"].sum() == frame.height


def test_common_column_names_do_not_make_a_known_source():
    frame = events(6).select(pl.col("date").alias("Incident Date"), pl.col("killed").alias("Number of deaths"))
    frame = frame.with_row_index("incident_id").with_columns(Address=pl.format("{} Elm St", "incident_id"))
    counts = fs.read_incidents(frame).count(measure="killed").table
    assert (counts["count"].sum(), counts["population"].count()) == (frame["Number of deaths"].sum(), 0)


def test_one_missing_row_is_not_taken_for_a_suppressed_one():
    frame = pl.DataFrame({"year": range(1980, 2020), "deaths": [11, 12, 25, 30] * 10}).filter(pl.col("year") != 2000)
    assert lookup(fs.read_incidents(frame).count().table, "period", "upper")["2000"] is None


@pytest.mark.parametrize("options", [{"where": "race=B"}, {"min_killed": "4"}, {"population": True}, {"trust": True}])
def test_a_setting_of_the_wrong_type_is_named(options):
    with pytest.raises(fs.InputError, match=f"{next(iter(options))} must be"):
        fs.explore_incidents(events(0), **options)


def test_a_pandas_series_is_dated_by_its_index():
    assert by_year(pd.Series([5, 6, 7], index=[2010, 2011, 2012])) == {"2010": 5, "2011": 6, "2012": 7}


def test_a_result_advises_in_pythons_terms():
    result = fs.explore_incidents(events(0).filter(pl.col("date").dt.year() != 2012))
    assert "trust='holes'" in repr(result) and "--trust" not in repr(result) + result._repr_html_()


def test_the_headline_names_ties_and_groups_and_the_chart_shows_them():
    frame = pl.DataFrame({"year": [2010, 2011, 2012] * 2, "sex": [*"FFFMMM"], "deaths": [20, 15, 20, 30, 30, 30]})
    result = fs.explore_incidents(frame, by="sex")
    assert "in 2 groups by sex. The most deaths were in 2010 and 2012 (50)." in result.summary
    assert result.charts["deaths"].to_dict()["facet"]["sort"] == ["F", "M"]


def test_a_stray_date_beyond_those_asked_for_raises_no_caution():
    frame = pl.concat([events(7), events(7, size=1, first=2019, years=1)])
    assert "stray" in fs.read_incidents(frame).count().origin.cautions
    assert not fs.read_incidents(frame).count(through=2014).origin.cautions


def test_counts_in_scientific_notation_keep_their_role(save):
    text = "date,killed,injured\n2020-01-02,1E+00,5\n2020-01-13,5E+00,3\n2020-01-25,1.2E+01,8\n"
    assert fs.read_incidents(save(text)).table["killed"].to_list() == [1, 5, 12]


@pytest.mark.parametrize("blank_column", [False, True])
def test_a_table_that_lost_its_counts_is_not_a_list_of_one_death_a_row(save, blank_column):
    lines = ["year,age group", *(f"{year},{ages}" for year in (2019, 2020, 2021) for ages in ("0-34", "35-64", "65+"))]
    lines = [f"{lines[0]},deaths", *(f"{line}," for line in lines[1:])] if blank_column else lines
    path = save("\n".join(lines))
    with pytest.raises(fs.InputError, match="no column holds counts"):
        fs.read_incidents(path)
    assert fs.read_incidents(path, layout="events").table.height == 9


@pytest.mark.parametrize(
    "other", ["year,population\n2020,4000\n2021,4100\n", "state,year\nOhio,2020\nUtah,2020\nIowa,2021\n"]
)
def test_populations_or_laws_given_with_a_list_are_not_counted_as_events(other, save):
    days = "".join(f"{year}-{month:02}-28\n" for year in (2020, 2021) for month in range(1, 13))
    with pytest.raises(fs.InputError, match="population="):
        fs.read_incidents(save(f"date\n{days}"), save(other, "other.csv"))
