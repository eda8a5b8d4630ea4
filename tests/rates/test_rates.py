"""Rates and intervals against R's epitools 0.5-10.1, and what each kind of input gives."""

import pickle

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from tests.helpers import checks, lookup
from tests.rates.tables import BANDS, DEATHS, PEOPLE, SHARES, adjusted, by_age, people, wonder

ADJUSTED = ("age_adjusted_rate", "age_adjusted_lower", "age_adjusted_upper")


def first(data, table="rates", **options):
    return fs.estimate_rates(data, **options).tables[table].row(0, named=True)


def test_crude_intervals_are_those_of_pois_exact():
    table = pl.DataFrame({"year": range(2001, 2005), "deaths": [0, 7, 10, 250], "population": [1e5, 25e4, 25e4, 19e5]})
    rates = fs.estimate_rates(table, trust=["holes", "unfinished"]).tables["rates"]
    assert rates["rate"].to_list() == pytest.approx([0, 2.8, 4, 13.1578947368])
    # epitools finds these by a search that stops within about 1e-5.
    assert rates["lower"].to_list() == pytest.approx([0, 1.12574301337, 1.91815543488, 11.57726341388], rel=1e-5)
    assert rates["upper"].to_list() == pytest.approx([3.6888798, 5.76907019625, 7.35614336749, 14.8940897939], rel=1e-5)
    assert rates["reliable"].to_list() == [False, False, True, True]


def test_adjusted_intervals_are_those_of_ageadjust_direct():
    row = first(by_age())
    expected = [37.6744186047, 39.4624977909, 31.2490138133, 49.3848563119]
    assert [row[name] for name in ("rate", *ADJUSTED)] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "bands",
    [("Under 15", "15 to 34", "35 to 64", "65 and over"), ("< 15 years", "15-34 years", "35-64 years", "65+ years")],
)
def test_the_spelling_of_bands_does_not_matter(bands):
    assert first(by_age(bands=bands))["age_adjusted_rate"] == pytest.approx(adjusted())


def test_bands_that_a_spreadsheet_took_for_dates():
    bands = [("0-4", five, ten, "15+") for five, ten in (("5-9", "10-14"), ("9-May", "Oct-14"))]
    clean, damaged = (first(by_age(bands=own))["age_adjusted_rate"] for own in bands)
    assert damaged == clean


def test_a_restricted_range_of_ages_is_said():
    result = fs.estimate_rates(by_age(), where={"age group": ["15-34", "35-64"]})
    assert result.tables["rates"]["age_adjusted_rate"][0] == pytest.approx(
        adjusted(DEATHS[1:3], PEOPLE[1:3], SHARES[1:3])
    )
    assert "ages 15 to 64 only" in result.summary


def test_codes_for_age_groups_are_not_taken_for_ages():
    assert "age_adjusted_rate" not in first(by_age(bands="1234"))


def test_one_age_group_has_no_adjusted_rate():
    rates = fs.estimate_rates(by_age(), by="age group").tables["rates"]
    assert "age_adjusted_rate" not in rates.columns
    assert lookup(rates, "age group", "rate")["65+"] == pytest.approx(1e5 * 12 / 19000)


@pytest.mark.parametrize(("unknown", "passed"), [(1, None), (9, False)])
def test_unknown_ages_are_in_the_crude_rate_only(unknown, passed):
    result = fs.estimate_rates(by_age((*DEATHS, unknown), (*PEOPLE, None), (*BANDS, "Not Stated")))
    row = result.tables["rates"].row(0, named=True)
    assert (row["count"], row["unknown_age"], row["population"]) == (81 + unknown, unknown, sum(PEOPLE))
    assert row["age_adjusted_rate"] == pytest.approx(adjusted())
    assert getattr(checks(result).get("unknown ages"), "passed", None) is passed


def test_too_many_unknown_ages_give_no_adjusted_rate():
    result = fs.estimate_rates(by_age((*DEATHS, 40), (*PEOPLE, None), (*BANDS, "Unknown")))
    assert "age_adjusted_rate" not in result.tables["rates"].columns
    assert "no known age" in checks(result)["age adjustment"].message


def test_a_list_of_people_takes_a_population_table_by_age_and_sex():
    table = pl.concat([by_age(sex=sex).drop("deaths") for sex in "MF"])
    rows = people()
    own = rows.filter(pl.col("date").dt.year() == 2020, sex="F")
    ages = own["age"].drop_nulls().to_numpy()
    row = first(rows, by="sex", population=table)
    assert (row["sex"], row["count"], row["unknown_age"]) == ("F", own.height, own["age"].null_count())
    assert row["age_adjusted_rate"] == pytest.approx(adjusted(np.histogram(ages, [0, 15, 35, 65, 200])[0]))
    assert row["years_of_life_lost"] == np.maximum(65 - ages, 0).sum()


def test_a_population_table_of_other_ages_gives_no_rate():
    young = by_age().drop("deaths").filter(pl.col("age group") != "65+")
    with pytest.raises(fs.InputError, match="has only ages 0 to 64"):
        fs.estimate_rates(people(), population=young)
    with pytest.raises(fs.InputError, match="'15-34' in data frame holds other ages too"):
        fs.estimate_rates(people(), population=young, where={"age": list(range(18))})


def test_finer_populations_are_added_up_to_the_bands_of_the_counts():
    single = pl.DataFrame(
        [(year, age, 1000 + age) for year in (2020, 2021) for age in range(86)],
        ["year", "age", "population"],
        orient="row",
    )
    sizes = np.add.reduceat(1000 + np.arange(86), [0, 15, 35, 65])
    counts = by_age().drop("population")
    assert first(counts, population=single)["age_adjusted_rate"] == pytest.approx(adjusted(people=sizes))
    assert first(counts, population=single, by="age group")["population"] == sizes[0]
    young = counts.filter(pl.col("age group").is_in(BANDS[:2]))
    assert first(young, population=single)["population"] == sizes[:2].sum()


def test_years_of_life_lost_spread_deaths_evenly_in_a_band():
    table = by_age((2, 4, 9), (1000, 1000, 1000), ("50-59", "60-69", "70+"))
    assert first(table)["years_of_life_lost"] == pytest.approx(2 * 10.5 + 4 * 1.5)
    assert first(table, years_lost_before=60)["years_of_life_lost"] == pytest.approx(2 * 5.5)


def test_an_age_group_that_an_export_leaves_out_for_having_no_deaths_keeps_its_weight(save):
    sizes = (60e6, 88e6, 127e6, 55e6)
    table = by_age((0, 2500, 4100, 1200), sizes).filter(pl.col("deaths") != "0").cast({"population": pl.Int64})
    row = first(save(wonder(table, "Show Zero Values: False", "Show Suppressed: True")))
    assert row["age_adjusted_rate"] == pytest.approx(adjusted((0, 2500, 4100, 1200), sizes))
    assert row["population"] == pytest.approx(331.5e6, rel=0.002)


def test_deaths_of_people_with_no_population_give_no_rate(save):
    table = by_age(people=(*map(str, PEOPLE[:3]), "Not Applicable"))
    with pytest.raises(fs.InputError, match="Some rows have events but no population"):
        fs.estimate_rates(save(wonder(table, "Show Zero Values: True", "Show Suppressed: True")))


def test_a_rate_needs_a_population():
    with pytest.raises(fs.InputError, match="A rate needs a population"):
        fs.estimate_rates(by_age().drop("population"))


def test_pooling_adds_up_each_age_group_first():
    later = (9, 10, 60, 30), (50000, 60000, 90000, 40000)
    pooled = first(pl.concat([by_age(years=[2020]), by_age(*later, years=[2021])]), "pooled")
    assert pooled["age_adjusted_rate"] == pytest.approx(adjusted(np.add(DEATHS, later[0]), np.add(PEOPLE, later[1])))


def test_deaths_that_come_together_widen_the_interval():
    result = fs.estimate_rates(fs.read_incidents(), measure="killed", since=2010, through=2019)
    row = result.tables["rates"].row(-1, named=True)
    assert row["upper"] / row["rate"] > 1 + 4 / row["count"] ** 0.5
    assert "several at a time" in result.summary


def test_published_rates_keep_their_intervals_and_are_not_added_over_people():
    rows = [(year, state, 100, 10**6, 9.5, 7.6, 11.6) for year in (2020, 2021) for state in ("Ohio", "Utah")]
    names = ["year", "state", "deaths", "population", "age-adjusted rate", "lower 95% CI", "upper 95% CI"]
    table = pl.DataFrame(rows, names, orient="row")
    assert [first(table, by="state")[name] for name in ADJUSTED] == [9.5, 7.6, 11.6]
    together = fs.estimate_rates(table)
    assert "age_adjusted_rate" not in together.tables["rates"].columns
    assert "--by state" in checks(together)["age adjustment"].message
    assert first(table.with_columns(pl.col(names[4:]) * 10), by="state")["age_adjusted_rate"] == pytest.approx(9.5)


def test_counts_give_the_same_rates_after_pickling():
    counts = pickle.loads(pickle.dumps(fs.read_incidents(by_age()).count()))
    assert first(counts) == first(by_age())


def test_the_bundled_states_get_a_map(tmp_path):
    result = fs.estimate_rates(by="state", where={"intent": "homicide"}, since=2020, through=2020)
    rates = result.tables["rates"]
    assert rates.height == 51
    assert lookup(rates, "state", "count")["Alabama"] == 564
    assert next(iter(result.charts)) == "map"
    assert fs.Result.from_json(result.to_json()).tables["rates"].equals(rates)


def test_estimates_from_a_sample_take_their_own_standard_errors(save):
    header = "Year,Estimated Number,Population,Age-Adjusted Rate,Cases (Sample),Standard Error,Lower CI,Upper CI"
    rows = [f'{year},"48,400","145,200,000",33.00,1500,"12,100","24,684","72,116"' for year in (2011, 2012)]
    row = first(save("\n".join([header, *rows])))
    # A quarter's relative error is that of 16 events, whose exact limits are 9.145 and 25.983.
    assert [row["lower"], row["upper"]] == pytest.approx([9.145 / 16 * 33.333, 25.983 / 16 * 33.333], rel=1e-3)
    assert row["age_adjusted_lower"] == pytest.approx(9.145 / 16 * 33, rel=1e-3)


def test_a_wisqars_export_that_is_not_grouped_by_year_is_one_span(save):
    table = by_age(years=[2020]).select(
        pl.col("age group").alias("Age Group"), Deaths="deaths", Population="population"
    )
    text = table.with_columns(pl.lit("1").alias("Years of Potential Life Lost")).write_csv()
    row = first(save(f"{text}Injury Outcome: Fatal,,,\nData Years: 2018 to 2023,,,\n"))
    assert (row["period"], row["age_adjusted_rate"]) == ("2018-2023", pytest.approx(adjusted()))


def test_batches_of_groups_give_the_same_rates(monkeypatch):
    whole = fs.estimate_rates(by="state", compare=("2020:2022", "2017:2019"))
    monkeypatch.setattr("firearmstats.rates.estimates._BATCH", 300)
    assert fs.estimate_rates(by="state", compare=("2020:2022", "2017:2019"), workers=2).to_json() == whole.to_json()
