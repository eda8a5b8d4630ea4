"""The Aalen-Johansen estimator, and intervals for rates and for cumulative incidence.

docs/methods/risk.md gives the formulas. `noise` is the variance that the disclosure gate adds to a count.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv

from firearmstats.core.arrays import NORMAL_95, TAILS, Flags, Floats, Integers, ratio


def aalen_johansen_jumps(days: Integers, died: Flags) -> Floats:
    """Give what a death at the end of a spell of each length adds to the cumulative incidence of its cause.

    That is S(t-) / Y(t), where S is the Kaplan-Meier estimate of surviving all causes and Y the number at risk. A
    cause's Aalen-Johansen estimate is the sum of the jumps of its deaths so far.
    """
    at_risk = np.bincount(days, minlength=1)[::-1].cumsum()[::-1].clip(min=1)
    deaths = np.bincount(days[died], minlength=len(at_risk))
    survival = np.cumprod(1 - deaths / at_risk)
    return np.asarray(np.r_[1, survival[:-1]] / at_risk)


def incidence_interval(
    incidence: Floats, squares: Floats, people: Floats, at_risk: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Give the 95% interval of a cumulative incidence, on the complementary log-log scale.

    `squares` is the sum of the squared jumps. No jump is above one over the number still `at_risk`.
    """
    variance = np.maximum(squares - incidence**2 / people, 0) + noise / at_risk**2
    inside = np.where((incidence > 0) & (incidence < 1), incidence, np.nan)
    factor = np.exp(NORMAL_95 * np.sqrt(variance) / ((1 - inside) * -np.log1p(-inside)))
    return 1 - (1 - inside) ** (1 / factor), 1 - (1 - inside) ** factor


def _conditional_lower(count: float, threshold: float, lower: float) -> float:
    """Find the mean at which P(X >= count | X >= threshold) is 2.5%. It is below the unconditional `lower` limit."""

    def surplus(mean: float) -> float:
        return float(gammainc(count, mean) / gammainc(threshold, mean) - TAILS[0])

    least = lower / 20
    if not count > threshold > 0 or surplus(lower) <= 0:
        return lower
    return float(brentq(surplus, least, lower)) if surplus(least) < 0 else 0.0


def poisson_interval(count: Floats, noise: Floats, threshold: float = 0) -> tuple[Floats, Floats]:
    """Give Garwood's exact 95% interval for a Poisson mean. With noise, it is that of a smaller count, scaled up.

    A count that is shown only from a `threshold` up may owe that to luck, so the lower limit is conditional on it.
    """
    dispersion = 1 + np.nan_to_num(ratio(noise, count))
    effective = count / dispersion
    lower = np.where(count == 0, 0, gammaincinv(effective, TAILS[0]))
    lower = np.array(list(map(_conditional_lower, effective, threshold / dispersion, lower)))
    return dispersion * lower, dispersion * gammaincinv(effective + 1, TAILS[1])
