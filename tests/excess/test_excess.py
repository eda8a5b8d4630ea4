"""`excess` as its users meet it."""

import json

import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from benchmarks.excess_calibration import quiet_weeks, weekly
from tests.helpers import checks

MONTHS = np.datetime64("2012-01") + np.arange(132)
SEASON = 1 + 0.25 * np.sin(np.arange(132) * np.pi / 6)


def monthly(factor=1.0, seed=0, mean=200):
    """Eleven years, to 2022. 2020 starts at position 96."""
    count = np.random.default_rng(seed).poisson(mean * SEASON * factor)
    return pl.DataFrame({"month": MONTHS.astype(str), "count": count})


def raised(first, last, factor=1.5):
    return np.where((np.arange(132) >= first) & (np.arange(132) < last), factor, 1.0)


def test_a_passing_rise_is_added_up_and_seen_to_end():
    result = fs.estimate_excess(monthly(raised(96, 108)), from_="2020-01")
    total, course = (result.tables[name].row(0, named=True) for name in ("total", "course"))
    assert 0 < total["lower"] < 1200 < total["upper"]
    assert total["observed"] - total["expected"] == pytest.approx(total["excess"])
    assert total["excess"] == pytest.approx(result.tables["excess"]["excess"].sum(), rel=0.01)
    assert total["excess"] == pytest.approx(result.tables["excess"]["cumulative"][-1])
    assert (course["course"], course["latest_first"]) == ("came back", "2021-01")


@pytest.mark.parametrize(
    ("factor", "course", "words"),
    [
        (1.0, "never left", "Nor did any shorter stretch"),
        (raised(96, 132), "still away", "more than expected"),
        (raised(96, 132, 0.6), "still away", "fewer than expected"),
    ],
)
def test_the_course_is_told(factor, course, words):
    result = fs.estimate_excess(monthly(factor), from_=2020)
    assert result.tables["course"]["course"][0] == course
    assert words in result.summary


def test_a_surge_that_a_later_fall_cancels_leads_the_summary():
    result = fs.estimate_excess(monthly(raised(96, 108) * raised(108, 132, 0.75)), from_=2020)
    assert result.tables["total"]["lower"][0] < 0
    assert "was clearly above what was expected" in result.summary.split("\n")[1]


def test_later_periods_never_enter_a_baseline():
    calm, surge = (
        fs.estimate_excess(table, from_=2020).tables["excess"] for table in (monthly(), monthly(raised(96, 132)))
    )
    assert calm["expected"].to_list() == surge["expected"].to_list()
    whole = fs.estimate_excess(monthly()).tables["excess"]
    assert fs.estimate_excess(monthly()[:125]).tables["excess"].equals(whole[:-7])


def test_totals_hold_zero_on_series_that_wander():
    rng = np.random.default_rng(3)
    series = (weekly(quiet_weeks(rng, 40, season=0.25, noise=0.08, wander=0.08)[0]) for _ in range(30))
    totals = pl.concat(fs.estimate_excess(counts, from_="2018-01-01").tables["total"] for counts in series)
    assert ((totals["lower"] < 0) & (totals["upper"] > 0)).sum() >= 26


def test_totals_hold_zero_on_series_that_jump_after_years_of_calm():
    rng = np.random.default_rng(5)
    steps = rng.normal(0, 0.05 / 12**0.5, (60, 132))
    steps[np.arange(60), rng.integers(96, 132, 60)] += rng.normal(0, 0.2, 60) * (np.arange(60) % 2)
    areas = [
        monthly(np.exp(own.cumsum()), at, 1000).with_columns(area=pl.lit(f"a{at}")) for at, own in enumerate(steps)
    ]
    totals = fs.estimate_excess(pl.concat(areas), by="area", from_=2020, workers=1).tables["total"]
    assert ((totals["lower"] < 0) & (totals["upper"] > 0)).sum() >= 56


def test_a_steady_series_keeps_a_narrow_interval():
    total = fs.estimate_excess(monthly(mean=2000), from_=2020).tables["total"].row(0, named=True)
    assert total["upper"] - total["lower"] < 0.15 * total["expected"]


def test_groups_share_the_chance_of_a_false_alert():
    rng = np.random.default_rng(4)
    areas = [monthly(rng.gamma(100, 0.01, 132), seed).with_columns(area=pl.lit(f"a{seed}")) for seed in range(20)]
    areas[7] = monthly(raised(131, 132, 1.6)).with_columns(area=pl.lit("high"))
    result = fs.estimate_excess(pl.concat(areas), by="area", workers=2)
    quiet = result.tables["excess"].filter(pl.col("area") != "high")
    assert 0.01 < (quiet["observed"] > quiet["upper"]).mean() < 0.04
    assert quiet["alert"].sum() <= 4
    assert result.tables["latest"].select("area", "alert").row(0) == ("high", True)
    assert result.to_json() == fs.estimate_excess(pl.concat(areas), by="area", workers=1).to_json()


def test_a_lasting_rise_is_named_once_the_alerts_have_stopped():
    result = fs.estimate_excess(monthly(raised(96, 132)))
    periods = result.tables["excess"]
    assert periods.filter(pl.col("period").is_in(["2020-01", "2020-02"]))["alert"].all()
    assert not periods["alert"][-1]
    assert "a baseline that ends with 2019-12" in result.summary.split("\n")[1]
    assert "a rise" not in fs.estimate_excess(monthly()).summary


def test_a_lasting_fall_is_named_and_one_empty_month_is_not():
    result = fs.estimate_excess(monthly(raised(96, 132, 0.6)))
    assert "There has been a fall" in result.summary
    assert not result.tables["baselines"]["risen"].any()
    assert not fs.estimate_excess(monthly(raised(128, 129, 0))).tables["baselines"]["fallen"].any()


def test_the_year_to_date_is_set_beside_the_year_before():
    table = monthly()[:126]
    total = fs.estimate_excess(table).tables["total"].row(0, named=True)
    assert (total["first"], total["observed"]) == ("2022-01", table["count"][120:].sum())
    assert total["a_year_earlier"] == table["count"][108:114].sum()


def test_an_unknown_month_is_left_out_of_both_sides():
    whole = fs.estimate_excess(monthly(), from_=2020).tables
    result = fs.estimate_excess(monthly().filter(pl.col("month") != "2021-06"), from_=2020, absent="unknown")
    missing = whole["excess"].filter(period="2021-06")
    assert result.tables["total"]["excess"][0] == pytest.approx(
        whole["total"]["excess"][0] - missing["excess"][0], abs=1
    )
    assert result.tables["excess"].filter(period="2021-06").select("observed", "alert").row(0) == (None, None)
    assert checks(result)["unknown periods"].leads


def test_suppressed_counts_give_bounds_and_are_never_shown():
    table = monthly(mean=14)
    hidden = table.with_columns(count=pl.when(pl.col("count") < 10).then(pl.lit("Suppressed")).otherwise("count"))
    result = fs.estimate_excess(hidden, from_=2020)
    after = table["count"][96:]
    shown, cells = after.filter(after >= 10).sum(), (after < 10).sum()
    assert result.tables["excess"]["observed"].null_count() == cells > 0
    assert result.tables["total"].select("observed", "observed_least", "observed_most").row(0) == (
        None,
        shown + cells,
        shown + 9 * cells,
    )


def test_holidays_and_weekends_raise_no_alert_by_themselves():
    days = pl.date_range(pl.date(2014, 1, 1), pl.date(2019, 12, 31), eager=True)
    rate = 10 * np.where(days.dt.weekday() > 5, 2, 1) * np.where(days.dt.strftime("%m%d") == "0704", 3, 1)
    table = pl.DataFrame({"date": days, "count": np.random.default_rng(5).poisson(rate)})
    expected = fs.estimate_excess(table, from_=2019).tables["excess"]["expected"].to_numpy()
    assert expected == pytest.approx(rate[-365:], rel=0.25)


def test_a_list_is_counted_by_month_and_its_last_month_by_the_days_covered(command, save, tmp_path):
    days = np.repeat(np.arange("2015-01-01", "2020-06-11", dtype="datetime64[D]"), 3)
    path = save(pl.DataFrame({"id": np.arange(len(days)), "date": days, "killed": 1}).write_csv())
    status, result, _ = command("excess", path, "--from", "2020-02", "--json", "--out", tmp_path / "out")
    assert status == 0
    assert [row["expected"] for row in result["tables"]["excess"]] == pytest.approx([87, 93, 90, 93, 30], rel=0.02)
    assert len(list((tmp_path / "out").rglob("*.svg"))) == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"from_": 2013}, "12 months before 2013-01, and a baseline needs 24"),
        ({"from_": 2001}, "0 months before"),
        ({"from_": 2030}, "after the data, which end with 2022-12"),
        ({"from_": "soon"}, "Write it like 2019"),
        ({"method": "noufaily"}, "is for weekly counts"),
        ({"method": "noufaily", "from_": 2020}, "has a moving baseline"),
        ({"alpha": 0.9}, "alpha"),
    ],
)
def test_what_cannot_be_answered_is_refused(settings, words):
    with pytest.raises(fs.InputError, match=words):
        fs.estimate_excess(monthly(), **settings)


def test_large_yearly_counts_get_a_range_that_fits_their_own_changes():
    count = np.round(15_000 * np.exp(np.random.default_rng(6).normal(0, 0.04, 22).cumsum()))
    first = (
        fs.estimate_excess(pl.DataFrame({"year": range(1999, 2021), "count": count}), from_=2020)
        .tables["excess"]
        .row(0, named=True)
    )
    assert 0.06 < first["upper"] / first["expected"] - 1 < 0.13


def with_event(table, position, deaths=58):
    return table.with_columns(count=pl.col("count") + deaths * (pl.int_range(pl.len()) == position))


@pytest.mark.parametrize("position", [2, 60, 95])
def test_one_mass_event_in_the_baseline_does_not_hide_an_excess(position):
    table = monthly(raised(96, 120), mean=12)
    plain, result = (fs.estimate_excess(own, from_=2020, through=2021) for own in (table, with_event(table, position)))
    assert plain.tables["one_offs"].is_empty()
    assert result.tables["one_offs"]["period"].to_list() == [str(MONTHS[position])]
    assert checks(result)["one-off periods"].leads
    for column in ("excess", "lower", "upper"):
        assert result.tables["total"][column][0] == pytest.approx(plain.tables["total"][column][0], abs=15)


def test_one_mass_event_is_no_lasting_rise_and_hides_no_later_alert():
    table = with_event(monthly(mean=12), 131, 14)
    plain, result = (fs.estimate_excess(own) for own in (table, with_event(table, 126)))
    assert result.tables["excess"]["upper"][-1] == pytest.approx(plain.tables["excess"]["upper"][-1], abs=1)
    assert result.tables["excess"]["alert"].gather([-6, -1]).all()
    assert not result.tables["baselines"]["risen"].any()
    assert "The count in 2022-07 was far above those on both sides" in result.summary


def test_a_step_and_a_yearly_peak_are_not_one_offs():
    for factor in (raised(60, 132, 5), np.where(np.arange(132) % 12 == 6, 5, 1)):
        assert fs.estimate_excess(monthly(factor, mean=12), from_=2020).tables["one_offs"].is_empty()


def test_one_month_of_a_sparse_series_is_named_and_is_no_lasting_rise():
    table = pl.DataFrame({"month": MONTHS.astype(str), "count": 1 * (np.arange(132) % 14 == 3)})
    table = with_event(table, 131, 4)
    assert not fs.estimate_excess(table).tables["baselines"]["risen"].any()
    course = fs.estimate_excess(table, from_=2018).tables["course"]
    assert course.select("peak_first", "peak_last").row(0) == ("2022-12", "2022-12")


def test_the_summary_says_which_time_a_total_covers():
    weeks = fs.estimate_excess(weekly(np.full(200, 20)), from_="2015-01-05")
    assert "There were 860 events from the week of 2015-01-05 through that of 2015-10-26." in weeks.summary
    assert "start" not in checks(weeks)
    months = fs.estimate_excess(monthly().filter(pl.col("month") != "2021-06"), from_="2020-03-15", absent="unknown")
    assert "starts on 2020-03-01, and not on 2020-03-15" in months.summary
    assert "from 2020-03 to 2022-12 (without 1 unknown month)" in months.summary


def test_each_group_s_one_offs_are_named():
    areas = {
        "calm": monthly(mean=12),
        "early": with_event(monthly(mean=12), 50),
        "late": with_event(monthly(mean=12), 99),
    }
    table = pl.concat(own.with_columns(area=pl.lit(name)) for name, own in areas.items())
    result = fs.estimate_excess(table, by="area", from_=2020, through=2020)
    assert result.tables["one_offs"].select("area", "period").rows() == [("early", "2016-03"), ("late", "2020-04")]
    assert "early 2016-03" in checks(result)["one-off periods"].message
    assert "as after a single event: late in 2020-04" in result.summary


def test_a_sum_with_a_small_suppressed_part_is_told_and_drawn_by_its_bounds():
    small = monthly().with_columns(area=pl.lit("small"), count=pl.lit("Suppressed"))
    table = pl.concat([monthly().with_columns(pl.col("count").cast(pl.String), area=pl.lit("large")), small])
    result = fs.estimate_excess(table)
    last = monthly()["count"][-1]
    assert f"was between {last + 1} and {last + 9}, against" in result.summary
    assert json.loads(result.charts["observed"].data.values)[-1]["observed"] == last + 1
