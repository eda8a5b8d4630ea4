import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from tests.helpers import checks, lookup


def as_table(count, periods=None):
    group, time = np.indices(count.shape).reshape(2, -1)
    when = {"year": 1990 + time} if periods is None else {"date": periods[time].astype(str)}
    return pl.DataFrame({**when, "county": [f"c{one:02}" for one in group], "count": count.ravel()})


def panel(seed):
    """Small counts about a path that all share."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(3, 0.7, (30, 1)) + rng.normal(0, 0.1, 30).cumsum() + rng.normal(0, 0.02, (30, 30)).cumsum(axis=1)
    return rng.poisson(np.exp(logs))


@pytest.fixture
def count():
    return panel(0)


def test_pooling_beats_each_groups_own_model_and_covers():
    # A panel has one shared path, so its groups are not independent trials of coverage.
    result, *others = (fs.forecast_counts(as_table(panel(seed)), by="county") for seed in range(4))
    means = (
        pl.concat(one.tables["backtest"] for one in (result, *others))
        .group_by("model")
        .agg(pl.col("crps", "coverage").mean())
    )
    errors = lookup(means, "model", "crps")
    assert errors["combined"] < 0.97 * errors["structural"]
    assert 0.92 < lookup(means, "model", "coverage")["combined"] < 0.99
    assert all(check.passed is not False for check in result.checks)
    assert all(table.columns[0] == "county" for name, table in result.tables.items() if name != "rows")


def test_later_counts_of_any_group_change_nothing_at_an_origin(count):
    changed = count.copy()
    changed[::2, -2:] *= 2
    cases = [
        fs.forecast_counts(as_table(one), by="county", origins=3)
        .tables["backtest_cases"]
        .drop("observed", "crps", "held")
        for one in (count, changed)
    ]
    early = pl.col("origin") <= "2017"
    assert cases[0].filter(early).height and cases[0].filter(early).equals(cases[1].filter(early))
    assert not cases[0].equals(cases[1])


def test_workers_change_nothing(count):
    one, two = (fs.forecast_counts(as_table(count), by="county", origins=2, workers=size) for size in (1, 2))
    assert one.to_json() == two.to_json()


def test_an_erratic_group_spoils_no_other(count):
    wild = count.copy()
    wild[0] = np.random.default_rng(1).choice([30, 3000], 30)
    results = [fs.forecast_counts(as_table(one), by="county", origins=1) for one in (count, wild)]
    widths = [(one.tables["forecast"]["upper"] - one.tables["forecast"]["lower"])[3:].mean() for one in results]
    assert widths[1] < 1.25 * widths[0]
    assert results[1].tables["backtest"].filter(county="c00", model="pooled")["weight"].item() < 0.2


def test_groups_that_end_early_or_late_or_have_no_events(count, tmp_path):
    count[3] = 0
    gone = ((pl.col("county") == "c01") & (pl.col("year") > 2014)) | (
        (pl.col("county") != "c02") & (pl.col("year") > 2018)
    )
    result = fs.forecast_counts(
        as_table(count).filter(~gone), 1, by="county", origins=2, exceed=30, trust=["unfinished"]
    )
    periods = lookup(result.tables["forecast"], "county", "period")
    assert (periods["c00"], periods["c01"], periods["c02"]) == ("2019", "2015", "2020")
    assert "c02" in checks(result)["pooling"].message and "c03" in result.opening[-1]
    assert fs.write_report(result, tmp_path).exists()


def test_a_small_group_borrows_the_season_and_a_large_one_keeps_its_own():
    months = np.arange(96)
    season = np.exp(0.5 * np.cos(months * np.pi / 6))
    rate = np.array([200 * season] * 8 + [4 * season, 200 / season])
    table = as_table(np.random.default_rng(2).poisson(rate[:, :84]), np.datetime64("2010-01") + months)
    forecast = fs.forecast_counts(table, 12, by="county", origins=0).tables["forecast"]
    np.testing.assert_allclose(forecast["median"].to_numpy().reshape(10, 12), rate[:, 84:], rtol=0.1, atol=1.2)


def test_without_pooling_a_group_is_forecast_as_if_alone(count):
    table = as_table(count[:5, :10])
    apart = fs.forecast_counts(table, by="county", origins=0, pool=False).tables["forecast"]
    alone = fs.forecast_counts(table.filter(county="c04"), origins=0).tables["forecast"]
    assert apart.filter(county="c04").drop("county").equals(alone)


def test_a_fall_into_suppression_is_a_miss_and_the_summary_compares_one_year():
    rng = np.random.default_rng(0)
    rows = [(year, f"C{at}", str(rng.poisson(30))) for year in range(2000, 2020) for at in range(5)]
    rows += [(year, "Fell", str(rng.poisson(27)) if year < 2017 else "Suppressed") for year in range(2000, 2020)]
    rows += [(year, "Ended", str(rng.poisson(300))) for year in range(2000, 2015)]
    frame = pl.DataFrame(rows, ["year", "county", "deaths"], orient="row")
    result = fs.forecast_counts(frame, by="county", origins=4)
    assert "For 3 suppressed outcomes" in result.summary
    fell = result.tables["backtest_cases"].filter(county="Fell", model="combined", origin="2016")
    assert fell.select("observed", "held").rows() == [(None, False)] * 3
    assert "that of Ended" not in result.summary
