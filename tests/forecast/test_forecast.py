import numpy as np
import polars as pl
import pytest

import firearmstats as fs
from firearmstats.forecast.backtest import Settings, forecast_and_backtest
from firearmstats.forecast.history import History
from firearmstats.forecast.scoring import crps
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
        table = forecast_and_backtest(history, these.calendar, Settings(3, 4, False, 0), None)[1]
        cases.append(table.select("model", "origin", "period", "median", "lower", "upper"))
    early = pl.col("origin") <= "2013-09"
    assert cases[0].filter(early).height == 54 and cases[0].filter(early).equals(cases[1].filter(early))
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
        outlook, _ = forecast_and_backtest(
            History.of(counts.series(), "year"), counts.calendar, Settings(1, 0, False, 0), 1
        )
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
    result = fs.forecast_counts(pl.DataFrame({"year": range(1980, 2020), "count": counts}), origins=2)
    assert result.tables["backtest"]["crps"].max() < 2 * mean + 1
    assert result.tables["model_forecasts"]["upper"].max() < 100 * (mean + 1)
    assert note in checks(result) and "volatility" not in result.tables["model_forecasts"]["model"]
