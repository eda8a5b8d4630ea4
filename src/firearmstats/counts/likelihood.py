"""The negative binomial, with variance mean + dispersion * mean**2. Zero dispersion is the Poisson."""

import numpy as np
from scipy.special import betainc, gammaincc, gammaln

from firearmstats.core.arrays import Floats

_AS_POISSON = 1e-14


def log_pmf(count: Floats, mean: Floats, dispersion: Floats) -> Floats:
    """Log probabilities. The gamma functions never see the means, so many are cheap."""
    dispersion = np.maximum(dispersion, _AS_POISSON**2)
    size = 1 / dispersion
    spread = np.where(dispersion > _AS_POISSON, gammaln(count + size) - gammaln(size) - count * np.log(size), 0.0)
    logs = dispersion * mean
    np.log1p(logs, out=logs)
    logs *= -(count + size)
    logs += spread - gammaln(count + 1)
    gain = np.log(mean)
    gain *= count
    logs += gain
    return logs


def at_most(count: Floats, mean: Floats, dispersion: Floats) -> Floats:
    """The probability of `count` or fewer."""
    size = 1 / np.maximum(dispersion, _AS_POISSON)
    above = np.maximum(count, 0) + 1
    spread = 1 - betainc(above, size, mean / (size + mean))
    return np.where(count < 0, 0.0, np.where(dispersion * mean > 1e-6, spread, gammaincc(above, mean)))


def estimate_dispersion(count: Floats, mean: Floats) -> float:
    """By moments, weighting periods as their variances suggest."""
    excess = (count - mean) ** 2 - mean
    dispersion = max(0.0, float(excess.sum() / (mean**2).sum()))
    weights = 1 / (1 + dispersion * mean) ** 2
    return max(0.0, float((weights * excess).sum() / (weights * mean**2).sum()))
