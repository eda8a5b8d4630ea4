"""The models against reference likelihoods from grid filters, R's pomp and tseries, and against `arch`."""

import numpy as np
import pytest
from arch import arch_model
from scipy import stats

import firearmstats as fs
from firearmstats import statespace as ss

DEATHS = fs.read_incidents().count(measure="killed", through=2017).series().count
# The bundled totals have two more deaths in 2017 than the study's copy had.
DEATHS = np.r_[DEATHS[:-1], 117]
CHANGES = np.diff(DEATHS) - np.diff(DEATHS).mean()


def test_ricker_and_volatility_likelihoods():
    found = ss.log_likelihood(ss.ricker, DEATHS, {"r": 1.8, "sigma": 0.93, "phi": 40}, particles=50_000)
    assert found.value == pytest.approx(-150.63382, abs=0.06)
    fitted = ss.volatility.named(np.array([0.035, 5.4042, 0.6662, 1.2994, 2.5376, 7.4269]))
    assert ss.log_likelihood(ss.volatility, CHANGES, fitted, particles=20_000).value == pytest.approx(-152.48, abs=0.02)


def test_if2_reaches_the_ricker_maximum():
    fit = ss.iterated_filter(ss.ricker, DEATHS, {"r": 2.5, "sigma": 0.8, "phi": 40}, seed=1)
    assert ss.log_likelihood(ss.ricker, DEATHS, fit.parameters, particles=50_000).value > -150.406 - 0.2


def test_garch_as_published():
    covariates = {"first_variance": CHANGES.var(), "scored": np.arange(35) > 0}
    found = ss.log_likelihood(
        ss.garch, CHANGES, {"omega": 460.9466, "alpha": 0.16556, "beta": 0}, covariates=covariates
    )
    assert found.value == pytest.approx(-153.75076, abs=1e-4)
    assert ss.global_search(ss.garch, CHANGES, covariates=covariates).best.log_likelihood > -153.001


def test_garch_equals_arch():
    """arch's first variance is omega + (alpha + beta) * backcast."""
    y = ss.simulate(ss.garch, {"omega": 20, "alpha": 0.2, "beta": 0.6}, 500, covariates={"first_variance": 100})[0][0]
    theirs = arch_model(y, mean="Zero", rescale=False).fit(disp="off", backcast=100.0)
    omega, alpha, beta = theirs.params
    covariates = {"first_variance": omega + (alpha + beta) * 100}
    ours = ss.log_likelihood(ss.garch, y, {"omega": omega, "alpha": alpha, "beta": beta}, covariates=covariates)
    assert ours.value == pytest.approx(theirs.loglikelihood, abs=1e-8)
    assert ss.global_search(ss.garch, y, covariates=covariates).best.log_likelihood == pytest.approx(
        ours.value, abs=0.01
    )


def test_ingarch_equals_its_recursion():
    mean, total = 20 + 0.9 * (8 - 20), 0.0
    for count in DEATHS:
        total += stats.nbinom.logpmf(count, 2, 2 / (2 + mean))
        mean = 20 * 0.1 + 0.9 * 0.3 * count + 0.9 * 0.7 * mean
    parameters = {"first": 8, "level": 20, "persistence": 0.9, "reaction": 0.3, "dispersion": 0.5}
    assert ss.log_likelihood(ss.ingarch, DEATHS, parameters).value == pytest.approx(total)


def test_drift_is_a_kalman_filter_of_the_logs_when_counts_are_large():
    parameters = {"first": 1e9, "level_sd": 0.002, "slope_sd": 0.001, "damping": 0.8, "dispersion": 1e-5}
    y = ss.simulate(ss.drift, parameters, 60)[0][0]
    move, state, covariance, total = np.array([[1, 0.8], [0, 0.8]]), np.array([np.log(1e9), 0]), np.diag([0, 1e-6]), 0
    for value in np.log(y):
        state, covariance = move @ state, move @ covariance @ move.T + np.diag([4e-6, 0]) + (1 - 0.64) * 1e-6
        spread = covariance[0, 0] + 1e-5
        total += stats.norm.logpdf(value, state[0], np.sqrt(spread)) - value
        gain = covariance[0] / spread
        state, covariance = state + gain * (value - state[0]), covariance - np.outer(gain, covariance[0])
    assert ss.log_likelihood(ss.drift, y, parameters).value == pytest.approx(total, abs=0.1)
