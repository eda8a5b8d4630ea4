"""Count series with a known truth. None is drawn from the model that firearmstats fits."""

import numpy as np
from scipy import signal, stats


def autoregression(rng, size, correlation):
    """A stationary standard normal series."""
    shocks = rng.standard_normal(size)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


def latent(rng, mean, correlation=0.0, spread=0.0):
    """Poisson counts around a lognormal rate whose logarithm has this lag-one correlation."""
    wobble = spread * autoregression(rng, len(mean), correlation)
    return rng.poisson(mean * np.exp(wobble - spread**2 / 2))


def copula(rng, mean, correlation=0.0, spread=0.0):
    """Poisson or negative binomial counts that themselves have about this lag-one correlation."""
    shares = stats.norm.cdf(autoregression(rng, len(mean), correlation))
    if not spread:
        return stats.poisson.ppf(shares, mean).astype(int)
    size = spread**-2
    return stats.nbinom.ppf(shares, size, size / (size + mean)).astype(int)


def season(rng, size):
    """A monthly pattern with a main peak and a smaller second one."""
    angle = 2 * np.pi * np.arange(size) / 12
    first, second = rng.uniform(0, 2 * np.pi, 2)
    return np.exp(rng.uniform(0.1, 0.4) * (np.cos(angle + first) + 0.3 * np.cos(2 * angle + second)))
