"""Jumps in the level after a fixed baseline ends. Rates jump after years of calm, so no baseline can rule one out."""

import numpy as np

from firearmstats.core.arrays import Floats, Integers
from firearmstats.excess.baseline.mixture import Mixture

JUMPS_A_YEAR = 0.2
JUMP_SIZE = 4.0
"""A jump's standard deviation, in those of the level's change in an ordinary year."""
MOST_JUMP_SD = 0.3


def exposed_periods(weight: Floats, since: Integers) -> Floats:
    """Give the variance that Brownian motion, at 1 a period, adds to each weighted mean of the periods from `since`.

    It is the integral over time of the squared share of the weight that is still to come.
    """
    through = weight.cumsum()
    middle = through - weight / 2
    terms = np.pad(np.cumsum([np.ones(len(weight)), middle, middle**2 + weight**2 / 12], axis=1), ((0, 0), (1, 0)))
    number, first, second = terms[:, 1:] - terms[:, since]
    total = np.maximum(through - (through - weight)[since], 1e-9)
    return np.asarray(since + np.clip((number * through**2 - 2 * through * first + second) / total**2, 0, number))


def with_jumps(steady: Mixture, level_sd: float, years: Floats, exposed_years: Floats) -> Mixture:
    """Mix each row with its copy in which the level has jumped at least once.

    Args:
        steady: The distribution of each total if no jump comes.
        level_sd: The standard deviation of the level's change in an ordinary year.
        years: The time from the end of the baseline to that of each total.
        exposed_years: `exposed_periods`, in years.
    """
    chance = -np.expm1(-JUMPS_A_YEAR * years)[:, None]
    variance = JUMPS_A_YEAR * min(JUMP_SIZE * level_sd, MOST_JUMP_SD) ** 2 * exposed_years[:, None] / chance
    return Mixture(
        np.hstack([(1 - chance) * steady.weight, chance * steady.weight]),
        np.hstack([steady.mean, steady.mean * np.exp(variance / 2)]),
        np.hstack([steady.dispersion, (1 + steady.dispersion) * np.exp(variance) - 1]),
    )
