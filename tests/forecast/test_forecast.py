import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from firearmstats.counts.history import History
from firearmstats.forecast.backtest import Settings, forecast_and_backtest, outlook_alone
from firearmstats.forecast.scoring import crps
from firearmstats.forecast.tables import Group
from tests.helpers import checks, lookup, yearly


def monthly(counts):
    months = np.datetime64("2010-01") + np.arange(len(counts))
    return pl.DataFrame({"date": months.astype(str), "count": counts})


@pytest.mark.parametrize("as_published", [False, True])
def test_the_studys_series(real, as_published):
    options = {"measure": "killed", "through": 2017, "min_killed": 0, "origins": 2}
    result = fs.forecast_counts(real / "mother_jones_2018-03.csv", as_published=as_published, **options)
    models = result.tables["models"]
    found = lookup(models, "model", "log_likelihood")
    assert found["ricker"] == pytest.approx(-150.406, abs=0.2) and found["volatility"] > -153
    if as_published:
        assert found["garch"] > -153.001
        assert lookup(models, "model", "observations") == {"ricker": 36, "garch": 34, "volatility": 35}
        assert models["aic_rank"].null_count() == 3
    else:
        expected = {"constant": -148.194, "trend": -141.123, "garch": -157.148, "normal": -158.332}
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)
        assert models.filter(aic_rank=1)["series"].to_list() == ["counts", "differences"]


def test_later_data_change_nothing_at_an_origin():
    counts = np.random.default_rng(1).poisson(30 + 10 * np.cos(np.arange(48) * np.pi / 6))
    cases = []
    for later in (counts[-3:], [900, 0, 400]):
        these = fs.read_incidents(monthly(np.r_[counts[:-3], later])).count()
        history = History.of(these.series(), "month")
        table = forecast_and_backtest([Group("", history, these.calendar)], Settings(3, 4), None)["backtest_cases"]
        cases.append(table.select("model", "origin", "period", "median", "lower", "upper"))
    early = pl.col("origin") <= "2013-09"
    assert cases[0].filter(early).height == 60 and cases[0].filter(early).equals(cases[1].filter(early))
    assert not cases[0].equals(cases[1])


def test_a_partial_last_period_is_not_a_fall():
    counts = np.r_[np.random.default_rng(2).poisson(1000, 20), 250]
    result = fs.forecast_counts(
        pl.DataFrame({"year": range(2000, 2021), "count": counts}), through="2020-03-31", origins=1
    )
    assert result.tables["forecast"]["period"].to_list() == ["2021", "2022", "2023"]
    assert result.tables["model_forecasts"]["median"].is_between(920, 1080).all()
    assert "2020" not in result.tables["backtest_cases"]["period"]


def test_season_and_gaps():
    rate = 200 * np.exp(0.5 * np.cos(np.arange(72) * np.pi / 6))
    table = monthly(np.random.default_rng(3).poisson(rate[:60])).filter(~pl.int_range(60).is_in([20, 57]))
    forecast = fs.forecast_counts(table, 12, origins=0).tables["forecast"]
    np.testing.assert_allclose(forecast["median"], rate[60:], rtol=0.1)


def test_intervals_and_chances_are_calibrated():
    rng, held, chances = np.random.default_rng(4), [], []
    for _ in range(25):
        counts = fs.read_incidents(
            pl.DataFrame({"year": range(2000, 2020), "count": rng.negative_binomial(5, 0.2, 20)})
        ).count()
        outlook = outlook_alone(History.of(counts.series(), "year"), np.ones(1), Settings())
        paths, future = outlook.paths["combined"], rng.negative_binomial(5, 0.2, 2000)
        held.append(np.mean((future >= np.quantile(paths, 0.025)) & (future <= np.quantile(paths, 0.975))))
        chances.append((paths > 30).mean() - (future > 30).mean())
    assert 0.93 < np.mean(held) < 0.99 and abs(np.mean(chances)) < 0.07


def test_crps_equals_its_definition():
    paths, outcome = np.random.default_rng(5).poisson(4, (300, 2)).astype(float), np.array([2.0, 9.0])
    plain = np.abs(paths - outcome).mean(axis=0) - np.abs(paths[:, None] - paths).mean(axis=(0, 1)) / 2
    np.testing.assert_allclose(crps(paths, outcome), plain)


@pytest.mark.parametrize(
    "counts", [[0] * 9 + [1], [7] * 10, [0, 0, 0, 900, 0, 0, 0, 0, 0, 0], [10**11 + 7**n for n in range(10)]]
)
def test_awkward_series_get_a_report(counts, tmp_path):
    result = fs.forecast_counts(counts)
    row = result.tables["forecast"].row(0, named=True)
    assert 0 <= row["lower"] <= np.median(counts) <= row["upper"]
    assert fs.write_report(result, tmp_path).exists()


def test_command_with_groups_and_any_workers(command, save, tmp_path):
    rows = [
        f"{2000 + n},{state},{(n * 7 % 5 + 3) * size}"
        for n in range(12)
        for state, size in (("TX", 9), ("OH", 2), ("VT", 0))
    ]
    arguments = "forecast", save("year,state,count\n" + "\n".join(rows)), "--by", "state", "--exceed", 30, "--json"
    _, one, _ = command(*arguments, "--workers", 1, "--population", "us", "--out", tmp_path / "out")
    assert one == command(*arguments, "--workers", 2, "--population", "us")[1]
    chance = {row["state"]: row["exceed_probability"] for row in one["tables"]["forecast"]}
    assert chance["Texas"] > 0.6 > 0.05 > chance["Ohio"] and "Vermont" not in chance


@pytest.mark.parametrize(
    ("counts", "extra", "words"),
    [
        ([1, 2, 3], [], "8 are needed"),
        ([0] * 9, [], "Every count is zero"),
        ([1] * 9, ["--horizon", 0], "horizon must"),
    ],
)
def test_refusals(command, save, counts, extra, words):
    status, _, errors = command("forecast", save(yearly(counts)), *extra)
    assert status == 2 and words in errors


def test_no_backtest_fails_a_check():
    assert checks(fs.forecast_counts([3, 4, 2, 5, 6, 3, 4, 8]))["backtest"].passed is False


@pytest.mark.parametrize(("mean", "zeros", "note"), [(0.2, 0, "repeats"), (50, 8, "mixture")])
def test_repeated_counts_do_not_make_futures_explode(mean, zeros, note):
    counts = np.random.default_rng(3).poisson(mean, 40)
    counts[:zeros], counts[-1] = 0, 0
    result = fs.forecast_counts(
        pl.DataFrame({"year": range(1980, 2020), "count": counts}), origins=2, trust=["holes", "unfinished", "strays"]
    )
    assert result.tables["backtest"]["crps"].max() < 2 * mean + 1
    assert result.tables["model_forecasts"]["upper"].max() < 100 * (mean + 1)
    assert note in checks(result) and "volatility" not in result.tables["model_forecasts"]["model"]


def test_a_large_count_gets_no_interval_down_to_zero():
    months = np.arange(120)
    rate = np.interp(months, [0, 60, 68, 85, 119], [100, 120, 200, 190, 80]) * np.exp(0.2 * np.sin(months * np.pi / 6))
    result = fs.forecast_counts(
        monthly(np.random.default_rng(6).negative_binomial(60, 60 / (60 + rate))), 12, origins=2
    )
    forecast = result.tables["forecast"]
    assert forecast["lower"].min() > 25 and forecast["upper"].max() < 220
    assert result.tables["model_forecasts"]["lower"].min() > 10
    assert forecast["tested"].to_list() == [2, 1] + [0] * 10
    assert result.tables["backtest_steps"].select("ahead", "forecasts").rows() == [(1, 2), (2, 1)]
    assert "nothing about forecasts more than 2 months ahead" in result.summary
    assert all(check.passed is not False for check in result.checks)


def test_flat_counts_get_nearly_the_poisson_interval():
    forecast = fs.forecast_counts(monthly(np.random.default_rng(7).poisson(30, 49)), 2, origins=0).tables["forecast"]
    assert forecast["lower"].is_between(17, 22).all() and forecast["upper"].is_between(39, 45).all()


@pytest.mark.parametrize(("options", "most"), [({}, 1), ({"stacking": True}, 1), ({"as_published": True}, 3)])
def test_one_event_in_a_run_of_zeros_explodes_nothing(options, most):
    table = pl.DataFrame({"year": range(2000, 2024), "killed": [0] * 20 + [2, 0, 0, 0]})
    result = fs.forecast_counts(table, origins=4, **options)
    assert result.tables["backtest"]["crps"].max() < most
    assert result.tables["model_forecasts"]["upper"].max() <= 30


def test_an_interval_at_the_ceiling_fails_a_check():
    result = fs.forecast_counts([round(10 * 1.6**n) for n in range(16)], 8, origins=0)
    assert checks(result)["ceiling"].passed is False


def test_the_rest_of_a_year_of_months_and_the_total():
    counts = np.random.default_rng(8).poisson(400, 52)
    result = fs.forecast_counts(monthly(counts), 2, origins=0, exceed=410)
    rest, year, horizon = result.tables["totals"].rows(named=True)
    assert [row["span"] for row in (rest, year, horizon)] == ["rest of 2014", "all of 2014", "2014-05 to 2014-06"]
    assert year["observed"] == counts[48:].sum() and year["upper"] == year["observed"] + rest["upper"]
    assert 2900 < rest["lower"] < 8 * 400 < rest["upper"] < 3500
    assert horizon["upper"] < result.tables["forecast"]["upper"].sum() and result.tables["forecast"].height == 2
    assert "dashed line is at 410" in result.charts["forecast"].to_dict()["description"]


def test_the_rest_of_a_partial_year():
    table = pl.DataFrame({"year": range(2000, 2021), "count": np.r_[np.random.default_rng(2).poisson(1000, 20), 250]})
    rest, year, _ = fs.forecast_counts(table, through="2020-03-31", origins=0).tables["totals"].rows(named=True)
    assert 660 < rest["lower"] < 720 and 780 < rest["upper"] < 850
    assert (year["observed"], year["median"]) == (250, 250 + rest["median"])


def test_a_partial_year_takes_its_share_of_the_season():
    days = np.arange("2008-01-01", "2020-04-01", dtype="datetime64[D]")
    rate = 1.5 - np.cos((days - days[0]).astype(int) * 2 * np.pi / 365.25)
    events = pl.DataFrame({"date": np.repeat(days, np.random.default_rng(3).poisson(rate)).astype(str)})
    year = (
        fs.forecast_counts(events, period="year", through="2020-03-31", origins=0).tables["totals"].row(1, named=True)
    )
    assert 450 < year["lower"] < 548 < year["upper"] < 650


def test_no_total_or_chart_shows_a_stand_in():
    counts = [str(count) for count in np.random.default_rng(9).poisson(14, 28).clip(10)]
    counts[25] = "Suppressed"
    result = fs.forecast_counts(monthly(counts), origins=0)
    assert result.tables["totals"]["total"].to_list() == ["rest of year", "horizon"]
    drawn = result.charts["simulations"].to_dict()["datasets"]
    data = pl.read_json(next(iter(drawn.values())).encode()).filter(run=0, panel="constant (counts)")
    assert data["value"].null_count() == 1


def test_cases(cases):
    series = cases.parent / "series"
    city = fs.forecast_counts(series / "philadelphia_monthly.csv", 12, through=2024, origins=2).tables["forecast"]
    assert 25 < city["lower"].min() < 57 and 127 < city["upper"].max() < 189
    flat = fs.forecast_counts(series / "flat_poisson.csv", 2, origins=0).tables["forecast"]
    assert flat["lower"].is_between(16, 23).all() and flat["upper"].is_between(38, 44).all()
    chicago = fs.forecast_counts(series / "chicago_to_march.csv").tables["totals"].filter(total="year")
    assert 320 < chicago["lower"].item() < 461 < chicago["upper"].item()
    assert fs.forecast_counts(series / "sparse.csv").tables["backtest"]["crps"].max() < 1


def test_a_spike_in_the_last_period_is_named_and_the_interval_holds_both_levels():
    result = fs.forecast_counts([*np.random.default_rng(1).poisson(20, 19).tolist(), 80], origins=1)
    first = result.tables["forecast"].row(0, named=True)
    assert first["lower"] < 20 and first["upper"] > 80
    assert "cannot tell a one-off from a new level" in result.summary
