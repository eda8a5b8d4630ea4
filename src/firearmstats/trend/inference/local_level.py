"""A flexible estimate of the rate: the local level model with drift, for counts.

    log rate[t] = level[t] + drift * (time[t] - 1/2) + irregular[t]
    level[t] - level[t-1] ~ Normal(0, volatility**2 * gap[t])
    irregular[t] ~ Normal(0, irregular_variance)

The precision of the levels is tridiagonal, so Fisher scoring and Laplace's approximation take time in proportion to the
length of the series. The volatility is averaged over a grid. So is the irregular variance or, in a long series finer
than a year, the dispersion: a year's own excess is part of its rate, but a week's is noise to smooth over.
The systems of the whole grid are laid end to end and solved in one call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

from firearmstats.core.arrays import NORMAL_95, Floats, normalise
from firearmstats.counts.likelihood import log_pmf
from firearmstats.trend.inference.likelihood import Curve, Estimate, Problem

DRIFT_SCALE = 4.0
"""The drift's prior standard deviation, as a multiple of the level's over the whole series."""
_VOLATILITIES = 12
_SHARES_OF_ROUGHNESS = np.array([0.0, 0.35, 0.7, 1.0])
_IRREGULAR_SDS = np.array([0.0, 0.5, 1.0, 2.0])
"""As multiples of chance's, in a typical period. With a larger one the line follows the counts, as it does with a large
volatility."""
_FEW_PERIODS = 24


class Ends(NamedTuple):
    """The positions of the periods at each end of a span, whose mean log rates are compared."""

    first: Sequence[int]
    last: Sequence[int]


FIRST_AND_LAST = Ends([0], [-1])


@dataclass(frozen=True)
class Smoothed:
    curve: Curve
    log_ratio: Estimate
    """Of the rate at the end of the span that was asked for, to the rate at its start."""

    def covering(self, other: "Smoothed") -> "Smoothed":
        """This estimate, with intervals that also hold the other's."""
        return Smoothed(self.curve.covering(other.curve), self.log_ratio.covering(other.log_ratio))


class _Fit(NamedTuple):
    """One step of Fisher scoring. Each array has a row for each point of the grid."""

    level: Floats
    drift: Floats
    irregular: Floats
    smoothing: Floats
    """The share of each log rate that comes from the level and the drift. The rest comes from its own count."""
    diagonal: Floats
    pivots: Floats
    """The diagonal of the levels' precision, and that of its LDL' factorisation."""
    drift_precision: Floats
    """With the levels integrated out."""
    drift_effect: Floats
    """How far the log rate moves with the drift, once the levels have adjusted."""
    contrast_variance: Floats


def _dispersions(count: Floats, typical: Floats) -> Floats:
    """The noise to smooth over, from none to all the roughness that is beyond chance."""
    rate = count / typical
    mean = (rate[1:] + rate[:-1]) / 2
    weight = np.minimum(typical[1:], typical[:-1])
    excess = np.diff(rate) ** 2 - mean * (1 / typical[1:] + 1 / typical[:-1])
    roughness = weight @ excess / (2 * weight @ (rate[1:] * rate[:-1]) + 1e-9)
    return np.unique(np.clip(roughness, 0, 5) * _SHARES_OF_ROUGHNESS)


class _LocalLevel:
    def __init__(self, problem: Problem, yearly: bool, span: Ends) -> None:
        # Clustered events are worth fewer independent ones (quasi-likelihood).
        self.count = problem.count / problem.clustering
        self.typical = problem.typical / problem.clustering
        self.time = problem.time - 0.5
        self.contrast = np.zeros(problem.size)
        self.contrast[list(span.first)] = -1 / len(span.first)
        self.contrast[list(span.last)] = 1 / len(span.last)
        length = problem.gap[1:].sum()
        # From a walk too small to see in the whole series, to one that can double the rate in each period.
        least = 0.3 / np.sqrt(length * (self.count.sum() + 1))
        volatilities = least * (1 / least) ** np.linspace(0, 1, _VOLATILITIES)
        if yearly or problem.size <= _FEW_PERIODS:
            irregulars = _IRREGULAR_SDS**2 / (self.count.mean() + 4)
            dispersions = np.zeros_like(irregulars)
        else:
            dispersions = _dispersions(self.count, self.typical)
            irregulars = np.zeros_like(dispersions)
        self.volatility = np.tile(volatilities, len(dispersions))
        self.irregular_variance = np.repeat(irregulars, _VOLATILITIES)[:, None]
        self.dispersion = np.repeat(dispersions, _VOLATILITIES)[:, None]
        self.drift_variance = DRIFT_SCALE**2 * self.volatility**2 * length
        self.links = np.zeros((len(self.volatility), problem.size))
        self.links[:, :-1] = 1 / (self.volatility[:, None] ** 2 * problem.gap[1:])
        self.anchor = 1 / (3 * max(problem.width, 1)) ** 2
        self.prior_diagonal = self.links.copy()
        self.prior_diagonal[:, 1:] += self.links[:, :-1]
        self.prior_diagonal[:, 0] += self.anchor
        self.off_diagonal = -self.links.ravel()[:-1]

    def _score(self, log_rate: Floats) -> _Fit:
        mean = self.typical * np.exp(log_rate)
        working = log_rate + self.count / mean - 1
        smoothing = 1 / (1 + self.irregular_variance * mean)
        weight = smoothing * mean / (1 + self.dispersion * mean)
        diagonal = self.prior_diagonal + weight
        sides = np.empty((3, *weight.shape))
        sides[0] = weight * working
        sides[1] = weight * self.time
        sides[2] = self.contrast * smoothing
        pivots, lower, _ = dpttrf(diagonal.ravel(), self.off_diagonal)
        level, tilt, spread = dpttrs(pivots, lower, sides.reshape(3, -1).T)[0].T.reshape(sides.shape)
        effect = self.time - tilt
        precision = (sides[1] * effect).sum(axis=1) + 1 / self.drift_variance
        drift = (sides[0] * effect).sum(axis=1) / precision
        level = level - drift[:, None] * tilt
        irregular = (1 - smoothing) * (working - level - drift[:, None] * self.time)
        variance = (spread * sides[2]).sum(axis=1) + (effect * sides[2]).sum(axis=1) ** 2 / precision
        variance += (self.irregular_variance * smoothing) @ self.contrast**2
        pivots = pivots.reshape(weight.shape)
        return _Fit(level, drift, irregular, smoothing, diagonal, pivots, precision, effect, variance)

    def mode(self) -> tuple[Floats, _Fit]:
        """The likeliest log rate, less the prior's centre."""
        log_rate = np.tile(np.log((self.count + 0.5) / (self.typical + 0.5)), (len(self.volatility), 1))
        for _ in range(50):
            fit = self._score(log_rate)
            move = fit.level + fit.drift[:, None] * self.time + fit.irregular - log_rate
            log_rate += np.clip(move, -2, 1.5)
            if np.abs(move).max() < 0.05:
                break
        return log_rate, fit

    def log_evidence(self, log_rate: Floats, fit: _Fit) -> Floats:
        likelihood = log_pmf(self.count, self.typical * np.exp(log_rate), self.dispersion).sum(axis=1)
        penalty = (self.links[:, :-1] * np.diff(fit.level) ** 2).sum(axis=1)
        penalty += self.anchor * fit.level[:, 0] ** 2 + fit.drift**2 / self.drift_variance
        penalty += (fit.irregular**2 / np.maximum(self.irregular_variance, 1e-300)).sum(axis=1)
        log_determinants = np.log(fit.pivots).sum(axis=1) + np.log(fit.drift_precision * self.drift_variance)
        log_determinants += 2 * (len(self.count) - 1) * np.log(self.volatility) - np.log(fit.smoothing).sum(axis=1)
        return np.asarray(likelihood - (penalty + log_determinants) / 2)

    def variance(self, fit: _Fit) -> Floats:
        """The diagonal of a tridiagonal matrix's inverse follows from its pivots, taken from each end."""
        backward = dpttrf(fit.diagonal.ravel()[::-1], self.off_diagonal[::-1])[0][::-1].reshape(fit.pivots.shape)
        levels = 1 / np.maximum(fit.pivots + backward - fit.diagonal, 1e-12)
        smooth = levels + fit.drift_effect**2 / fit.drift_precision[:, None]
        return np.asarray(fit.smoothing**2 * smooth + fit.smoothing * self.irregular_variance)


def _mixed(weight: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean of a mixture, and the 95% interval of a normal with its variance."""
    mean = weight @ means
    reach = NORMAL_95 * np.sqrt(weight @ (variances + (means - mean) ** 2))
    return mean, mean - reach, mean + reach


def smooth_rate(problem: Problem, yearly: bool, span: Ends = FIRST_AND_LAST) -> Smoothed:
    """The flexible estimate. `span` says which periods to compare."""
    model = _LocalLevel(problem, yearly, span)
    log_rate, fit = model.mode()
    weight = normalise(model.log_evidence(log_rate, fit))
    band = _mixed(weight, log_rate + problem.centre, model.variance(fit))
    log_ratio = _mixed(weight, log_rate @ model.contrast, fit.contrast_variance)
    return Smoothed(Curve(*np.exp(np.clip(band, -100, 100))), Estimate(*map(float, log_ratio)))
