"""The engine against brute force, written from the model's definition with SciPy's distributions."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

from firearmstats.counts.seasons import NO_SEASON
from firearmstats.counts.series import Series
from firearmstats.trend.inference import noise_quadrature
from firearmstats.trend.inference.fearnhead import smooth
from firearmstats.trend.inference.joinpoint import Bends
from firearmstats.trend.inference.level_quadrature import level_grid, likelihood_tables
from firearmstats.trend.inference.likelihood import pose
from firearmstats.trend.inference.local_level import DRIFT_SCALE, Ends, _LocalLevel
from firearmstats.trend.inference.noise_quadrature import Lattice
from firearmstats.trend.inference.piecewise_constant import EXPECTED_STEPS, Steps

SERIES = {
    "small": ([1, 0, 3, 2, 9, 7, 12, 3], 0.2),
    "large": ([20100, 19800, 20300, 23000, 23400, 22800, 19000, 19300], 4e-3),
}


def problem_of(counts):
    whole = np.ones(len(counts))
    return pose(
        Series(np.arange(len(counts)), np.array(counts, float), whole, np.linspace(1, 1.1, len(counts))), NO_SEASON
    )


def log_likelihood(problem, start, rates, correlation, dispersion):
    """Of a stretch that opens at `start`, for each row of rates."""
    span = slice(start, start + rates.shape[1])
    count, expected = problem.count[span], rates * problem.exposure[span]
    mean, size = expected.copy(), np.full(len(count), 1 / dispersion)
    mean[:, 1:] *= 1 - correlation + correlation * count[:-1] / expected[:, :-1]
    inflation = 1 / (1 - correlation**2)
    size[0] = 1 / (dispersion * inflation + (inflation - 1) / problem.typical[start])
    return stats.nbinom.logpmf(count, size, size / (size + mean)).sum(axis=1)


def every_segmentation(problem, correlation, dispersion):
    """The log evidence, and each period's mean rate, for every set of steps."""
    levels = problem.centre + problem.width * np.linspace(-7, 7, 6001)
    log_prior = stats.norm.logpdf(levels, problem.centre, problem.width) + np.log(levels[1] - levels[0])
    stretch = {}
    for start, stop in combinations(range(problem.size + 1), 2):
        rates = np.exp(levels)[:, None] * np.ones(stop - start)
        logs = log_prior + log_likelihood(problem, start, rates, correlation, dispersion)
        stretch[start, stop] = logsumexp(logs), np.exp(logs - logsumexp(logs)) @ rates
    return {
        dates: (sum(stretch[span][0] for span in spans), np.concatenate([stretch[span][1] for span in spans]))
        for steps in range(problem.size)
        for dates in combinations(range(1, problem.size), steps)
        if (spans := list(pairwise([0, *dates, problem.size])))
    }


@pytest.mark.parametrize("correlation", [0.0, 0.6])
@pytest.mark.parametrize("name", SERIES)
def test_steps_match_enumeration(name, correlation):
    counts, dispersion = SERIES[name]
    problem, at = problem_of(counts), (np.array([correlation]), np.array([dispersion]))
    exact = every_segmentation(problem, correlation, dispersion)
    odds = EXPECTED_STEPS / (problem.size - 1)
    several = [dates for dates in exact if len(dates) > 1]
    prior = np.array([odds ** len(dates) for dates in several])
    logs = np.array([exact[dates][0] for dates in several]) + np.log(prior / prior.sum())
    one = logsumexp([exact[(date,)][0] for date in range(1, problem.size)]) - np.log(problem.size - 1)
    assert Steps(Lattice(problem)).log_evidences(*at)[0] == pytest.approx(
        [exact[()][0], one, logsumexp(logs)], abs=0.03
    )

    grid, posterior = level_grid(problem, 0.8), np.exp(logs - logsumexp(logs))
    levels, stepping = smooth([likelihood_tables(problem, grid, *at)], odds)
    holds = np.array([[date in dates for date in range(problem.size)] for dates in several])
    assert stepping[:, 0] == pytest.approx(posterior @ holds, abs=0.005)
    means = posterior @ np.array([exact[dates][1] for dates in several])
    assert levels[:, 0] @ np.exp(grid.nodes) == pytest.approx(means, rel=0.005)


def sampled_evidence(problem, bends, correlation, dispersion):
    """Importance sampling over the log rate at the ends and bends."""
    knots = [0, *bends, problem.size - 1]
    shapes = np.array([np.interp(np.arange(problem.size), knots, row) for row in np.eye(len(knots))])

    def log_posterior(values):
        values = np.atleast_2d(values)
        prior = stats.norm.logpdf(values, problem.centre, problem.width).sum(axis=1)
        return prior + log_likelihood(problem, 0, np.exp(values @ shapes), correlation, dispersion)

    start = np.full(len(knots), problem.centre)
    mode = optimize.minimize(lambda values: -log_posterior(values)[0], start).x
    expected = np.exp(mode @ shapes)
    information = (shapes * expected / (1 + dispersion * expected)) @ shapes.T * (1 - correlation) ** 2
    proposal = stats.multivariate_t(
        mode, np.linalg.inv(information + np.eye(len(knots)) / problem.width**2), df=6, seed=1
    )
    draws = proposal.rvs(4000)
    return logsumexp(log_posterior(draws) - proposal.logpdf(draws)) - np.log(len(draws))


@pytest.mark.parametrize(("level", "dispersion", "correlation"), [(2, 0.05, 0.0), (4, 0.1, 0.4), (9000, 2e-3, 0.3)])
def test_laplace_evidence_matches_importance_sampling(level, dispersion, correlation):
    rng = np.random.default_rng(5)
    rate = level * np.exp(0.1 * np.maximum(np.arange(14) - 6, 0)) * rng.gamma(1 / dispersion, dispersion, 14)
    problem, at = problem_of(rng.poisson(rate)), (np.array([correlation]), np.array([dispersion]))
    line = sampled_evidence(problem, [], correlation, dispersion)
    assert Bends(Lattice(problem), False, -np.inf).log_evidences(*at)[0, 0] == pytest.approx(line, abs=0.15)
    by_number = []
    for number, prior in ((1, 2 / 3), (2, 1 / 3)):
        sets = [bends for bends in combinations(range(2, 12), number) if number == 1 or bends[1] - bends[0] > 1]
        logs = [sampled_evidence(problem, bends, correlation, dispersion) for bends in sets]
        by_number.append(logsumexp(logs) + np.log(prior / len(sets)))
    assert Bends(Lattice(problem), True, -np.inf).log_evidences(*at)[0, 0] == pytest.approx(
        logsumexp(by_number), abs=0.25
    )


def test_a_finer_and_deeper_lattice_changes_little(monkeypatch):
    rng = np.random.default_rng(3)
    problem = problem_of(rng.poisson(80 * np.repeat([1, 1.3], 60) * rng.gamma(30, 1 / 30, 120)))
    usual = Steps(Lattice(problem))
    monkeypatch.setattr(noise_quadrature, "_SPACING", 0.5)
    monkeypatch.setattr(noise_quadrature, "_DEPTH", 12.0)
    fine = Steps(Lattice(problem))
    for name in ("constant", "wandering", "step", "steps"):
        assert getattr(usual, name).log_evidence == pytest.approx(getattr(fine, name).log_evidence, abs=0.2)


def test_constant_is_the_poisson_evidence():
    problem = problem_of(SERIES["small"][0])
    levels = problem.centre + problem.width * np.linspace(-7, 7, 2001)
    logs = stats.poisson.logpmf(problem.count, np.exp(levels)[:, None] * problem.exposure).sum(axis=1)
    logs += stats.norm.logpdf(levels, problem.centre, problem.width) + np.log(levels[1] - levels[0])
    assert Steps(Lattice(problem)).constant.log_evidence == pytest.approx(logsumexp(logs), abs=0.01)


@pytest.mark.parametrize("name", SERIES)
def test_the_local_level_matches_dense_algebra(name):
    problem = problem_of(SERIES[name][0])
    model = _LocalLevel(problem, True, Ends([1], [6]))
    log_rates, fit = model.mode()
    position = np.arange(problem.size)
    evidences = []
    for row, (volatility, log_rate) in enumerate(zip(model.volatility, log_rates, strict=True)):
        drift = DRIFT_SCALE**2 * position[-1] * np.outer(model.time, model.time)
        prior = 1 / model.anchor + volatility**2 * (np.minimum.outer(position, position) + drift)
        prior += model.irregular_variance[row] * np.eye(problem.size)
        mean = problem.typical * np.exp(log_rate)
        posterior = np.linalg.inv(np.linalg.inv(prior) + np.diag(mean))
        assert log_rate == pytest.approx(posterior @ (mean * log_rate + problem.count - mean), abs=0.002)
        assert model.variance(fit)[row] == pytest.approx(np.diag(posterior), rel=0.05)
        assert fit.contrast_variance[row] == pytest.approx(model.contrast @ posterior @ model.contrast, rel=0.05)
        joint = stats.poisson.logpmf(problem.count, mean).sum() - log_rate @ np.linalg.solve(prior, log_rate) / 2
        evidences.append(joint - np.linalg.slogdet(np.eye(problem.size) + prior * mean)[1] / 2)
    assert np.ptp(model.log_evidence(log_rates, fit) - evidences) < 0.1
