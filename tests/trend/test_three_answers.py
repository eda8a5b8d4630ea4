"""What happened, whether it is beyond chance, and whether it is lasting."""

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks import simulate
from benchmarks.trend_calibration import heavy_tailed
from tests.helpers import checks, lookup

HOMICIDES = pl.DataFrame(
    {
        "year": range(2018, 2025),
        "deaths": [13_900, 14_400, 19_400, 20_900, 19_600, 17_900, 15_300],
        "population": np.linspace(327e6, 340e6, 7).round(),
    }
)


def probability(result):
    return lookup(result.tables["models"], "model", "probability")


def events(days, **columns):
    return pl.DataFrame({"date": np.datetime64("2001-01-01") + np.sort(days), **columns})


def test_a_surge_is_told_in_three_paragraphs_and_per_head():
    result = fs.find_changes(HOMICIDES)
    happened, chance, lasting = result.paragraphs[:3]
    assert "from 4.25 per 100,000 people a year in 2018 to 4.50 in 2024. Its peak was 6.27 in 2021" in happened
    assert "a rise of 34%, from 4.37 in 2019 to 5.86 in 2020" in happened
    assert chance.startswith("The movement as a whole is beyond chance") and "a surge and a return" in chance
    assert lasting.startswith("Whether it is lasting is not clear")
    assert probability(result)["constant"] < 1e-6
    assert result.tables["smoothed"]["mean"].to_list() == pytest.approx(result.tables["counts"]["rate"], rel=0.01)
    assert "most likely began" not in result.summary
    assert list(result.charts) == ["rate", "explanations"]


def test_without_a_population_it_is_a_number():
    for result in (fs.find_changes(HOMICIDES, population="none"), fs.find_changes(HOMICIDES.drop("population"))):
        assert "number of deaths went from 13,900 a year" in result.summary
        assert " rate" not in result.summary


def test_a_gap_in_the_populations_gives_numbers_and_says_so():
    result = fs.find_changes(HOMICIDES.with_columns(pl.when(pl.col("year") != 2020).then("population")))
    assert "numbers and not rates" in result.summary


def test_noise_beyond_chance_is_wandering():
    result = fs.find_changes(simulate.latent(np.random.default_rng(1), np.full(40, 900), 0.3, 0.2))
    assert probability(result)["wandering"] > 0.5
    assert probability(result)["constant"] < 1e-6


@pytest.mark.parametrize("layout", ["incidents", "people", "people with no id", "totals"])
def test_deaths_that_come_together_are_still_chance(layout):
    rng = np.random.default_rng(2)
    killed = heavy_tailed(rng, 300)
    frame = events(rng.integers(0, 365 * 25, 300), killed=killed)
    options = {"measure": "killed"}
    if layout == "totals":
        frame = frame.group_by(year=pl.col("date").dt.year()).agg(incidents=pl.len(), killed=pl.sum("killed"))
    elif layout != "incidents":
        frame = frame.select("date", incident_id=pl.int_range(300))[np.repeat(np.arange(300), killed)]
        frame = frame.with_columns(age=rng.integers(15, 80, frame.height))
        frame = fs.read_incidents(frame.drop("incident_id") if "no id" in layout else frame, layout="people")
        options = {"measure": "people"}
    counts = (frame if "people" in layout else fs.read_incidents(frame)).count(**options)
    assert counts.series().clustering == pytest.approx(killed @ killed / killed.sum(), rel=0.3)
    assert probability(fs.find_changes(counts))["constant"] > 0.5
    assert probability(fs.find_changes(counts.series().count))["constant"] < 0.01


def test_a_finding_that_rests_on_one_period_says_so():
    counts = np.random.default_rng(3).poisson(200, 20)
    result = fs.find_changes([*counts, 330])
    assert "rests on 21 alone" in result.summary
    assert "The change is lasting" not in result.summary
    assert checks(result)["rests on one period"].passed is False
    assert "rests on" not in fs.find_changes([*counts, 330, 340, 320, 335, 325]).summary


def test_a_first_quarter_takes_its_share_of_the_season():
    rng = np.random.default_rng(4)
    days = np.arange(8 * 365 + 2 + 90)
    rate = 1.5 * (1 - 0.5 * np.cos(2 * np.pi * (days - 30) / 365.25))
    result = fs.find_changes(events(np.repeat(days, rng.poisson(rate))), through="2009-03-31")
    last = result.tables["counts"].row(-1, named=True)
    assert (last["exposure"], last["share"]) == pytest.approx((90 / 365, rate[-90:].sum() / 1.5 / 365), abs=0.012)
    assert probability(result)["constant"] > 0.5


def test_a_list_that_ends_at_its_last_event_does_not_inflate_it():
    frame = events(np.r_[np.random.default_rng(5).integers(0, 7300, 60), 7315])
    assert fs.find_changes(frame).tables["counts"]["rate"][-1] < 4
    assert fs.find_changes(frame, through="2021-01-11").tables["counts"]["rate"][-1] == pytest.approx(365 / 11)


def test_the_length_of_a_month_is_not_a_change():
    months = pl.date_range(pl.date(2019, 1, 1), pl.date(2020, 6, 1), "1mo", eager=True)
    counts = np.random.default_rng(6).poisson(500 * months.dt.days_in_month().to_numpy().astype(int))
    assert probability(fs.find_changes(pl.DataFrame({"date": months, "count": counts})))["constant"] > 0.5


def test_the_average_change_over_a_span():
    rate = 20_000 * 1.03 ** np.maximum(np.arange(20) - 8, 0)
    frame = pl.DataFrame({"year": range(2000, 2020), "count": np.random.default_rng(7).poisson(rate)})
    for span, ends, truth in [("2008:", ("2008", "2019"), 3), (":2008", ("2000", "2008"), 0)]:
        result = fs.find_changes(frame, span=span)
        start, end, _, lower, upper = result.tables["annual_change"].row(0)
        assert (start, end) == ends
        assert truth - 0.5 < lower < truth < upper < truth + 0.5
        assert f"From {start} to {end}, the fitted number changed by an average" in result.summary
    for span in ("2008", "2015:2010", "2030:", "soon:"):
        with pytest.raises(fs.InputError, match="span"):
            fs.find_changes(frame, span=span)


@pytest.fixture(scope="module")
def series(real):
    return real.parents[1] / "cases" / "series"


def test_us_homicide_is_far_beyond_chance(real):
    result = fs.find_changes(real.parent / "mortality" / "wonder_homicide_state_2018-2024.xls")
    rates = lookup(result.tables["smoothed"], "period", "mean")
    assert [rates[year] for year in ("2019", "2021", "2024")] == pytest.approx([4.4, 6.3, 4.5], abs=0.05)
    assert probability(result)["constant"] < 1e-6


def test_the_rise_of_2020_shows_in_the_states(real):
    tables = fs.find_changes(sorted(real.parent.glob("mortality/wonder_homicide_state_*")), by="state").tables
    year = pl.col("period").cast(int)
    before, after = (pl.col("mean").filter(year.is_between(first, first + 2)).mean() for first in (2017, 2020))
    assert tables["smoothed"].group_by("state").agg(after > before)["mean"].sum() >= 42
    assert (tables["groups"]["verdict"] != "unclear").sum() >= 42
    georgia = tables["smoothed"].filter(state="Georgia")["mean"]
    assert (georgia.min(), georgia.max()) == pytest.approx((4.5, 9.5), abs=0.25)


def test_suicides_rose_per_head_from_2006(real):
    result = fs.find_changes(sorted(real.parent.glob("mortality/wonder_suicide_state_[12]*")), span="2006:")
    assert result.tables["annual_change"]["average_annual_percent_change"][0] == pytest.approx(2.1, abs=0.15)
    assert "rate of firearm suicides" in result.paragraphs[0]


def test_chicago_s_first_quarter_is_no_fall(series):
    tables = fs.find_changes(series / "chicago_to_march.csv").tables
    assert tables["counts"]["share"][-1] == pytest.approx(0.18, abs=0.01)
    assert tables["smoothed"]["lower"][-1] < 461 < tables["smoothed"]["upper"][-1]
    assert tables["change_dates"]["probability"][-1] < 0.05
    assert "2009" not in tables["swings"]["end"]


@pytest.mark.parametrize("through", ["2025-12-23", None])
def test_philadelphia_surged_and_returned(series, through):
    result = fs.find_changes(series / "philadelphia_monthly.csv", through=through)
    assert lookup(result.tables["observed"], "point", "period")["peak"] == "2021-07"
    assert result.tables["swings"]["end"][0] == "2020-10"
    assert "fastest in the year ending 2020-" in result.summary
    assert "a surge and a return" in result.summary


def headline_of(means):
    return fs.find_changes(np.random.default_rng(1).poisson(means)).paragraphs[0]


def test_a_fall_far_below_the_start_is_no_return():
    text = headline_of(np.r_[np.linspace(100, 200, 10), np.linspace(200, 40, 15)])
    assert "surge" not in text and "ended lower than it began" in text


def test_two_high_last_years_are_too_recent_to_last():
    assert "too recent to call lasting" in headline_of([100] * 18 + [200] * 2)


def test_the_average_change_of_months_compares_whole_years():
    months = pl.date_range(pl.date(2015, 1, 1), pl.date(2020, 12, 1), "1mo", eager=True)
    means = 300 * months.dt.days_in_month().cast(int).to_numpy() * np.where(months.dt.year() == 2020, 1.3, 1)
    frame = pl.DataFrame({"month": months, "count": np.random.default_rng(2).poisson(means)})
    change = fs.find_changes(frame, span="2019:2020").tables["annual_change"]["average_annual_percent_change"][0]
    assert change == pytest.approx(30, abs=2)


def test_a_series_that_is_mostly_suppressed_says_so():
    frame = pl.DataFrame({"year": range(2000, 2020), "deaths": ["Suppressed"] * 12 + ["15"] * 8})
    with pytest.raises(fs.InputError, match=r"suppressed \(8 of 20"):
        fs.find_changes(frame)


def deaths_alone(seed, name="deaths"):
    """A table of the deaths in large incidents, which come at a constant rate."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"year": range(1995, 2025), name: [heavy_tailed(rng, n).sum() for n in rng.poisson(5, 30)]})


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_deaths_alone_does_not_take_clustering_for_movement(seed):
    result = fs.find_changes(deaths_alone(seed))
    assert probability(result)["constant"] > 0.5
    assert "no clear change beyond chance" in result.summary
    assert checks(result)["rests on clustering"].passed is False


def test_clustering_explains_no_lasting_change_and_no_common_deaths():
    table = deaths_alone(0)
    risen = table.with_columns(pl.col("deaths") + 4 * (pl.col("year") - 1995))
    assert "a lasting rise" in fs.find_changes(risen).summary
    for result in (
        fs.find_changes(table.with_columns(population=500_000)),
        fs.find_changes(deaths_alone(0, "suicides")),
        fs.find_changes(table, columns={"count": "deaths"}),
    ):
        assert probability(result)["constant"] < 0.01


def test_the_band_holds_a_rate_that_jumps_about_by_less_than_chance():
    rng, held = np.random.default_rng(0), []
    for _ in range(20):
        rate = 30 * np.exp(rng.normal(0, 0.12, 30))
        line = fs.find_changes(rng.poisson(rate).tolist()).tables["smoothed"]
        held.append((line["lower"].to_numpy() <= rate) & (rate <= line["upper"].to_numpy()))
    assert 0.9 < np.mean(held) < 0.99


def test_the_level_of_many_suppressed_strata_has_an_interval_that_holds_it():
    means = np.r_[[2] * 8, 12]
    counts = np.random.default_rng(0).poisson(means, (24, 9)).ravel()
    table = pl.DataFrame(
        {
            "year": np.repeat(range(2000, 2024), 9),
            "state": ["OH", "TX", "UT", "IA", "ME", "VT", "NH", "RI", "CA"] * 24,
            "count": ["Suppressed" if 0 < count < 10 else str(count) for count in counts],
        }
    )
    level = fs.find_changes(table).tables["curves"].filter(model="constant").row(0, named=True)
    assert level["lower"] < means.sum() < level["upper"]
