import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from firearmstats.counts.likelihood import at_most, log_pmf
from firearmstats.counts.periods import PER_YEAR, Calendar
from firearmstats.counts.seasons import fit_season


@given(st.integers(-60_000, 60_000), st.sampled_from(list(PER_YEAR)))
def test_every_day_lies_in_its_period(day, period):
    calendar = Calendar(period)
    index = calendar.index(day)
    assert calendar.first_day(index) <= day <= calendar.last_day(index)
    assert calendar.index(calendar.last_day(index) + 1) == index + 1


def test_labels():
    labels = [Calendar(period).labels(Calendar(period).index([15688]))[0] for period in PER_YEAR]
    assert labels == ["2012", "2012-Q4", "2012-12", "2012-12-10", "2012-12-14"]


@pytest.mark.parametrize("dispersion", [0.0, 1e-5, 0.3, 40.0])
def test_likelihood_matches_scipy(dispersion):
    count, mean = np.array([0.0, 3, 40_100]), np.array([0.2, 5, 40_000])
    law = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean)) if dispersion else stats.poisson(mean)
    assert log_pmf(count, mean, np.array(dispersion)) == pytest.approx(law.logpmf(count), abs=1e-6)
    assert at_most(count, mean, np.array(dispersion)) == pytest.approx(law.cdf(count), abs=1e-6)


def test_a_step_in_mid_year_is_not_taken_for_season():
    index = np.arange(48)
    truth = np.exp(0.3 * np.cos(2 * np.pi * index / 12))
    count = np.random.default_rng(1).poisson(5000 * truth * np.where(index < 18, 1, 3)).astype(float)
    assert fit_season(index, count, np.ones(48), "month").factor(index) == pytest.approx(truth / truth.mean(), rel=0.02)


def test_no_season_is_invented():
    index, count = np.arange(60), np.random.default_rng(2).poisson(20, 60).astype(float)
    assert fit_season(index, count, np.ones(60), "month").factor(index) == pytest.approx(1, abs=0.05)
