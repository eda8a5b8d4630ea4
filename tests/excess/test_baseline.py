"""The baselines' arithmetic, against exact answers and other implementations."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import firearmstats as fs
from firearmstats.excess.baseline import farrington, jumps, kernels
from firearmstats.excess.baseline.mixture import Mixture

PARAMETERS = np.array([[0.03, 0.01, 0.9, 0.1, 0.7, 0.02]])
MEAN = np.array([3.0, 0.01, -0.05])
COVARIANCE = np.array([[0.01, 0.0002, -0.003], [0.0002, 0.0001, 0], [-0.003, 0, 0.008]])


def dense_log_rates(steps):
    """The mean and covariance of the log rates ahead, from the model's matrices."""
    level_sd, slope_sd, damping, cycle_sd, persistence, _ = PARAMETERS[0]
    transition = np.array([[1, damping, 0], [0, damping, 0], [0, 0, persistence]])
    shocks = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]]) * [
        level_sd,
        slope_sd * np.sqrt(1 - damping**2),
        cycle_sd * np.sqrt(1 - persistence**2),
    ]
    ahead = [np.array([1, 0, 1]) @ np.linalg.matrix_power(transition, power) for power in range(steps + 1)]
    first = np.array(ahead[1:])
    later = np.block([[ahead[t - s] @ shocks * (s <= t) for s in range(steps)] for t in range(steps)])
    return first @ MEAN, first @ COVARIANCE @ first.T + later @ later.T


def test_the_moments_of_totals_equal_those_from_the_whole_covariance():
    data = np.column_stack([np.zeros(8), [1, 2, 0, 1, 1, 3, 1, 0.5], np.ones(8)])
    mean, covariance = dense_log_rates(8)
    moments = kernels.running_moments(MEAN[None], COVARIANCE[None], PARAMETERS, data, np.arange(8) == 4)[:, :, 0]
    for first, last in ((0, 0), (0, 3), (4, 4), (4, 7)):
        weight = data[:, 1] * np.exp(mean) * (first <= np.arange(8)) * (np.arange(8) <= last)
        share = weight / weight.sum()
        wanted = [weight.sum(), share @ covariance @ share, 0.02 * share @ share]
        assert moments[[kernels.CENTRE, kernels.VARIANCE, kernels.NOISE], last] == pytest.approx(wanted)


def test_the_moments_behind_a_guard_band_equal_those_from_the_whole_covariance():
    mean, covariance = dense_log_rates(5)
    moments = kernels.leading_moments(MEAN[None, None], COVARIANCE[None, None], PARAMETERS, np.ones((1, 3)), 5)
    assert moments[[kernels.CENTRE, kernels.VARIANCE], 0, 0] == pytest.approx([np.exp(mean[-1]), covariance[-1, -1]])


@given(st.floats(0.01, 1e7), st.floats(1e-4, 3), st.sampled_from([1e-5, 0.025, 0.975, 0.9999]))
def test_quantiles_equal_scipys(mean, dispersion, level):
    found = Mixture.single(np.array([mean]), np.array([dispersion])).quantile(level)[0]
    assert found == pytest.approx(stats.nbinom.ppf(level, 1 / dispersion, 1 / (1 + dispersion * mean)), rel=1e-6)


def test_a_reduced_mixture_keeps_its_tail():
    rng = np.random.default_rng(0)
    whole = Mixture(np.full((1, 500), 0.002), rng.normal(100, 3, (1, 500)), rng.lognormal(-4, 0.8, (1, 500)))
    for level in (0.025, 0.975, 0.9995):
        assert whole.reduced().quantile(level) == pytest.approx(whole.quantile(level), rel=0.02)


@pytest.mark.parametrize("method", farrington.VARIANTS)
@pytest.mark.parametrize("name", ["philadelphia_weekly", "salmonella_agona"])
def test_thresholds_equal_those_of_surveillance(real, name, method):
    path = real.parent / "known_answers" / f"{name}_farrington.csv"
    known = pl.read_csv(path, null_values="NA", infer_schema_length=None)
    weeks = pl.DataFrame(
        {"week": np.datetime64("2015-01-05") + 7 * np.arange(known.height), "count": known["observed"]}
    )
    found = fs.estimate_excess(weeks, method=method, years=4).tables["excess"][1:]
    wanted = known[212:]
    # R stops iterating sooner, which moves the fourth decimal of Farrington's limits.
    assert found["upper"].to_list() == pytest.approx(wanted[f"{method}_upper"].to_list(), abs=1e-3)
    assert found["alert"].to_list() == wanted[f"{method}_alarm"].to_list()


@pytest.mark.parametrize("method", farrington.VARIANTS)
def test_a_constant_rate_is_expected_across_holes_and_a_growing_population(method):
    exposure = np.linspace(1, 2, 300)
    count = np.where(np.arange(300) % 7 == 0, np.nan, 20 * exposure)
    assert farrington.thresholds(count, exposure, method, 4, 3).expected == pytest.approx(20 * exposure[211:])


def test_the_time_exposed_to_jumps_is_that_of_brownian_motion_on_a_fine_grid():
    weight = np.array([1.0, 0.0, 3.0, 2.0, 0.5, 1.0])
    since = np.array([0, 0, 0, 3, 3, 5])
    time = (np.arange(600) + 0.5) / 100
    for end, found in enumerate(jumps.exposed_periods(weight, since)):
        shares = np.repeat(weight, 100) * (since[end] < time) * (time < end + 1)
        assert found == pytest.approx(shares @ np.minimum.outer(time, time) @ shares / shares.sum() ** 2, rel=1e-3)
