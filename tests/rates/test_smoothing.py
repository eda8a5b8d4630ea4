"""`rates --smooth` on invented counts for real counties, and on CDC's file."""

import io
import json
import re

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from firearmstats.geography.areas import county_table
from firearmstats.geography.population import county_population
from firearmstats.geography.states import POSTAL_CODES
from firearmstats.report.folder import report_files
from firearmstats.spatial import bym2
from tests.helpers import checks, lookup

SMALL = pl.col("deaths") < 10


@pytest.fixture(autouse=True)
def few_importance_points(monkeypatch):
    monkeypatch.setattr(bym2, "_POINTS", (16, 16))


def counties(state, years=(2022,), rate=1e-4):
    rows = county_table().filter(state=state).join(county_population().filter(pl.col("year").is_in(years)), on="fips")
    rows = rows.filter(~pl.col("apportioned")).sort("fips", "year").cast({"population": pl.Int64})
    return rows.with_columns(deaths=np.random.default_rng(1).poisson(rate * rows["population"].to_numpy()))


def wonder(rows, shown=True, limits=(), by_year=True):
    """An export with its small counts suppressed, and their rows `shown` or hidden."""
    hidden = pl.when(SMALL, pl.col("deaths") > 0).then(pl.lit("Suppressed")).otherwise(pl.col("deaths").cast(pl.String))
    table = rows.filter(~SMALL | shown).select(
        Notes=None,
        County=pl.col("name") + ", " + pl.col("state").replace(POSTAL_CODES),
        **{"County Code": "fips"} | ({"Year": "year", "Year Code": "year"} if by_year else {}),
        Deaths=hidden,
        Population="population",
        **{"Crude Rate": pl.lit("Unreliable")},
    )
    footer = [
        "---",
        "Dataset: Underlying Cause of Death, 2018-2024, Single Race",
        "Query Parameters:",
        "Injury Mechanism & All Other Leading Causes: Firearm",
        *(limits or [f"States: {rows['state'][0]} ({rows['fips'][0][:2]})"]),
        f"Group By: County{'; Year' * by_year}",
        f"Show Zero Values: {shown}",
        f"Show Suppressed: {shown}",
        "---",
    ]
    return io.StringIO(table.write_csv(separator="\t") + "".join(f'"{line}"\n' for line in footer))


def smoothed(data, **options):
    return fs.estimate_rates(data, smooth=True, **options).tables["smoothed"]


def test_an_export_needs_no_option_and_its_hidden_counts_change_nothing():
    rows = counties("Ohio")
    result = fs.estimate_rates(wonder(rows), smooth=True)
    table = result.tables["smoothed"]
    assert table["fips"].to_list() == rows["fips"].to_list()
    assert table["overall_rate"][0] == pytest.approx(1e5 * rows["deaths"].sum() / rows["population"].sum(), rel=0.03)
    assert table.select((pl.col("lower") < 10) & (pl.col("upper") > 10)).to_series().mean() > 0.9
    assert f"at least {rows.filter(~SMALL)['deaths'].sum():,} firearm deaths" in result.summary
    assert not [check for check in result.checks if check.passed is False]
    other = rows.with_columns(deaths=pl.when(SMALL, pl.col("deaths") > 0).then(9).otherwise("deaths"))
    assert smoothed(wonder(other)).equals(table)
    assert fs.Result.from_json(result.to_json()).tables["smoothed"].equals(table)


def test_counties_whose_rows_are_hidden_are_put_back():
    rows = counties("Ohio")
    table = smoothed(wonder(rows, shown=False))
    assert table["suppressed"].to_list() == rows.select(SMALL).to_series().to_list()
    assert table["population"].to_list() == rows["population"].to_list()
    assert table["overall_rate"][0] == pytest.approx(smoothed(wonder(rows))["overall_rate"][0], rel=0.03)


@pytest.mark.parametrize(
    ("limit", "share", "cause"),
    [("Sex: Male", 0.5, "populations are not known"), ("2013 Urbanization: Small Metro", 1, "not clear which")],
)
def test_hidden_rows_that_cannot_be_put_back_are_refused(limit, share, cause):
    rows = counties("Ohio").with_columns((pl.col("population") * share).cast(pl.Int64))
    with pytest.raises(fs.InputError, match=f"{cause}.*Show Suppressed"):
        smoothed(wonder(rows, shown=False, limits=["States: Ohio (39)", limit]))


def test_counties_that_were_cut_from_an_export_are_not_taken_for_small_ones():
    rows = counties("Illinois").filter(pl.col("name") != "Cook County")
    result = fs.estimate_rates(wonder(rows, shown=False), smooth=True)
    assert "17031" not in result.tables["smoothed"]["fips"]
    assert checks(result)["missing areas"].passed is False


def test_dropped_small_counts_fail_a_check_until_they_are_declared():
    table = counties("Georgia").filter(~SMALL).select("fips", "year", "deaths")
    assert checks(fs.estimate_rates(table, smooth=True))["missing areas"].passed is False
    declared = smoothed(table, absent="suppressed")
    assert declared.height == 159
    assert declared["rate"].max() < 16


def test_codes_names_and_counts_give_the_same_rates():
    rows = counties("Maryland")
    expected = smoothed(rows.select("fips", "year", "deaths"))
    assert expected["population"].to_list() == rows["population"].to_list()
    for same in (
        rows.select(pl.col("fips").cast(pl.Int64).alias("GEOID"), "year", "deaths").reverse(),
        rows.select(county=pl.col("name").str.to_uppercase(), year="year", deaths="deaths"),
        rows.select("state", "year", "deaths", county_code=pl.col("fips").str.tail(3)),
        fs.read_incidents(rows.select("fips", "year", "deaths")).count(by="fips"),
    ):
        assert smoothed(same)["rate"].to_list() == pytest.approx(expected["rate"].to_list())


def test_a_county_with_no_event_in_a_states_list_has_none():
    rows = counties("Nevada")
    events = rows.select(county=pl.col("name").repeat_by("deaths").list.explode()).drop_nulls()
    days = np.datetime64("2022-01-01") + np.random.default_rng(2).integers(0, 365, events.height)
    table = smoothed(events.with_columns(date=days), layout="events", since=2022, through=2022)
    assert rows["deaths"].min() == 0
    expected = smoothed(rows.select("fips", "year", "deaths"), layout="counts")
    assert table["rate"].to_list() == pytest.approx(expected["rate"].to_list())


def test_counties_of_one_name_in_two_states_stay_apart():
    rows = pl.concat([counties("Maine"), counties("Vermont")]).select("state", "year", "deaths", county="name")
    table = smoothed(rows, layout="counts").filter(name="Washington County")
    assert table["fips"].to_list() == ["23029", "50023"]
    assert smoothed(rows, layout="counts", where={"state": "VT"}).height == 14


def test_a_missing_or_unknown_area_gets_no_rate_and_is_named():
    rows = counties("Maryland").select("fips", "year", "deaths")
    result = fs.estimate_rates(pl.concat([rows[1:], rows[:1].with_columns(fips=pl.lit("24999"))]), smooth=True)
    assert result.tables["smoothed"]["fips"].to_list() == rows["fips"][1:].to_list()
    assert "Allegany County" in checks(result)["missing areas"].message
    assert "24999" in checks(result)["unknown areas"].message


def test_connecticut_is_mapped_by_the_areas_of_each_year():
    rows = counties("Connecticut", (2019, 2020))
    result = fs.estimate_rates(wonder(rows, shown=False), smooth=True)
    table = result.tables["smoothed"]
    assert (
        table.select("fips", "period").rows()
        == rows.sort("year", "fips").select("fips", pl.col("year").cast(str)).rows()
    )
    assert table["rate"].is_between(7, 13).all()
    data = json.loads(re.search(r'json">(.*?)</script>', report_files([result])["report.html"].decode())[1])
    assert [view["marks"][0].count(".") for view in data["views"]] == [9, 8]


def test_a_pooled_export_has_yearly_rates():
    rows = counties("Ohio", (2020, 2021, 2022)).group_by("fips", "name", "state").agg(pl.sum("deaths", "population"))
    limits = ["States: Ohio (39)", "Year/Month: 2020; 2021; 2022"]
    table = smoothed(wonder(rows, shown=False, limits=limits, by_year=False))
    assert set(table["period"]) == {"2020-2022"}
    assert lookup(table, "fips", "population") == lookup(rows, "fips", "population")
    assert table["overall_rate"][0] == pytest.approx(10, rel=0.04)
    for option in ({"population": "us"}, {"population": 5000}, {"since": 2020}):
        with pytest.raises(fs.InputError, match="pools several years"):
            fs.estimate_rates(wonder(rows, limits=limits, by_year=False), **option)


def test_an_export_of_one_year_is_dated_by_its_footer():
    rows = counties("Delaware")
    export = wonder(rows, limits=["States: Delaware (10)", "Year/Month: 2022"], by_year=False)
    assert fs.read_incidents(export).count().table.select("period", "count").rows() == [("2022", rows["deaths"].sum())]


def test_states_are_smoothed_for_each_group():
    result = fs.estimate_rates(smooth=True, by="intent", since=2024)
    texas = [result.tables[name].filter(state="Texas").sort("intent") for name in ("smoothed", "rates")]
    assert texas[0]["fips"].to_list() == ["48", "48"]
    assert texas[0]["rate"].to_list() == pytest.approx(texas[1]["rate"].to_list(), rel=0.005)
    assert list(result.charts)[:4] == ["smoothed_map", "certainty_map", "smoothed_intervals", "smoothed_map_2"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"year": [2021, 2022], "deaths": [4, 5], "population": [900, 900]}, "no column names them"),
        ({"year": [2021, 2022], "fips": ["39001"] * 2, "deaths": [4, 5]}, "several counties"),
        ({"year": [2022] * 2, "fips": ["39001", "39003"], "deaths": [0, 0]}, "nothing to smooth"),
        ({"year": [2005] * 2, "fips": ["39001", "39003"], "deaths": [3, 8]}, "start in 2019"),
    ],
)
def test_what_cannot_be_smoothed_says_why(table, message):
    with pytest.raises(fs.InputError, match=message):
        smoothed(pl.DataFrame(table), layout="counts")


def test_county_populations_serve_whole_counties_only():
    rows = counties("Delaware").select("fips", "year", "deaths")
    assert fs.estimate_rates(rows).tables["rates"]["population"][0] == counties("Delaware")["population"].sum()
    by_sex = pl.concat([rows.with_columns(sex=pl.lit(sex)) for sex in ("Male", "Female")])
    with pytest.raises(fs.InputError, match="by sex"):
        smoothed(by_sex, by="sex")


def test_the_page_finds_a_county_and_changes_year_offline(browser, tmp_path):
    result = fs.estimate_rates(wonder(counties("Missouri", (2021, 2022))[2:]), smooth=True)
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto(fs.write_report(result, tmp_path / "out").as_uri())
    assert page.locator(".map0 .c-").count() == 1
    page.fill("input", "saint louis")
    assert page.locator(".matches button").all_inner_texts() == ["St. Louis County, MO", "St. Louis city, MO"]
    page.fill("input", "29510")
    page.press("input", "Enter")
    rates = [float(text.split()[0]) for text in page.locator(".found td:nth-child(2)").all_inner_texts()]
    assert rates == pytest.approx(result.tables["smoothed"].filter(fips="29510")["rate"].to_list(), rel=0.005)
    page.select_option("select", "2021")
    assert page.locator(".view").all_inner_texts() == ["2021", "2021"]
    assert not problems


def test_cdcs_county_file_needs_no_option_and_makes_a_small_page(real):
    result = fs.estimate_rates(real.parent / "mortality" / "cdc_mapping_county_suicide.csv.gz", smooth=True, since=2022)
    table = result.tables["smoothed"].filter(period="2022")
    assert table.height == 3143
    hidden = table.filter("suppressed").select(pl.col("rate") * pl.col("population") / 1e5).sum().item()
    assert hidden == pytest.approx(6860, rel=0.05)
    assert len(report_files([result])["report.html"]) < 3_000_000


@pytest.mark.parametrize("years", [range(2019, 2024), range(2021, 2023)])
def test_one_mass_shooting_keeps_its_own_rate_and_raises_no_other_year(years):
    rows = counties("Ohio", years, 6e-5).select("fips", "year", "deaths")
    struck = (pl.col("fips") == "39163") & (pl.col("year") == 2021)
    plain = smoothed(rows)
    result = fs.estimate_rates(rows.with_columns(deaths=pl.when(struck).then(27).otherwise("deaths")), smooth=True)
    table = result.tables["smoothed"]
    assert not plain["one_off"].any()
    alone = table.filter("one_off").row(0, named=True)
    assert (alone["fips"], alone["period"], table["one_off"].sum()) == ("39163", "2021", 1)
    assert alone["lower"] < alone["rate"] == pytest.approx(27e5 / alone["population"])
    others = ~table["one_off"]
    assert table["rate"].filter(others).to_numpy() == pytest.approx(plain["rate"].filter(others).to_numpy(), rel=0.05)
    assert "Vinton County OH 2021" in checks(result)["one-off counts"].message


def test_a_county_that_is_high_every_year_is_no_one_off():
    rows = counties("Ohio", range(2019, 2024), 6e-5).select("fips", "year", "deaths")
    table = smoothed(rows.with_columns(deaths=pl.when(fips="39163").then(27).otherwise("deaths")))
    assert not table["one_off"].any()
    assert (table.filter(fips="39163")["rate"] > 150).all()


def test_a_total_row_does_not_give_away_the_only_suppressed_count():
    def tables(hidden):
        rows = counties("Ohio", rate=2e-3).with_columns(deaths=pl.when(fips="39163").then(hidden).otherwise("deaths"))
        shown = rows.select("fips", "year", deaths=pl.when(SMALL).then(pl.lit("<10")).otherwise("deaths"))
        text = f"{shown.write_csv()}Total,2022,{rows['deaths'].sum()}\n"
        return {name: own.rows() for name, own in fs.estimate_rates(io.StringIO(text), smooth=True).tables.items()}

    assert tables(2) == tables(8)


def test_the_overall_rate_of_some_counties_is_not_called_that_of_all():
    rows = counties("Ohio").select("fips", "year", "deaths", "population")
    assert "the overall rate at" in fs.estimate_rates(rows, smooth=True).summary
    assert "the overall rate of those counties at" in fs.estimate_rates(rows[:60], smooth=True).summary


def test_rows_of_totals_change_nothing():
    rows = (
        "fips,year,deaths\n10001,2022,25\n10003,2022,40\n10005,2022,<10\n10001,2023,22\n10003,2023,45\n10005,2023,12\n"
    )
    assert smoothed(io.StringIO(f"{rows}Total,2022,67\nTotal,2023,79\n")).equals(smoothed(io.StringIO(rows)))
