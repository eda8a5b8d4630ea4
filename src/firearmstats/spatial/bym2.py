"""Smooth rates with the BYM2 model (Riebler and others 2016), for censored counts and several periods.

    Y[t, i] ~ Poisson(exposure[t, i] * exp(eta[t, i])),  known to lie from lower[t, i] to upper[t, i]

`latent_gaussian` gives the prior of eta. docs/methods/smoothing.md describes the whole method.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincc, gammaincinv

from firearmstats.core.arrays import TAILS, Flags, Floats, Integers, normalise, ratio
from firearmstats.core.errors import InputError
from firearmstats.core.parallel import checkpoint
from firearmstats.spatial.expectation_propagation import Model, propagate
from firearmstats.spatial.hyperparameters import Mode, find_mode, importance_points
from firearmstats.spatial.icar import scaled_icar
from firearmstats.spatial.marginals import Marginals
from firearmstats.spatial.one_offs import one_offs
from firearmstats.spatial.priors import Hyperparameters, from_scores

_MOST_WORK = 6_000_000
"""Time and memory grow as the areas times the square of the periods."""
_MOST_PERIODS = 320
_POINTS = (16, 256)
_CELL_EVALUATIONS = 40_000
"""Large maps get fewer importance points, since their data leave the hyperparameters in little doubt."""
_TOLERANCE = 0.15


@dataclass(frozen=True)
class Smoothed:
    """The posterior. Rates are per unit of exposure, by period and area."""

    rate: Floats
    """The posterior mean."""
    lower: Floats
    upper: Floats
    """The central 95% interval."""
    overall: Floats
    """Each period's mean rate over the cells with data, weighted by exposure. It is NaN if there are none."""
    exceedance: Floats
    """The probability that a rate is above its period's `overall`."""
    hyperparameters: Hyperparameters
    """Their posterior means."""
    intercepts: Floats
    """Each period's log rate where the covariates are zero and the spatial effect is at its mean."""
    slopes: Floats
    slope_sds: Floats
    converged: bool
    one_off: Flags
    """The cells that are left out of the fit. Each has its own crude rate, with a gamma interval."""


@dataclass(frozen=True)
class _Averages:
    """Posterior means over the hyperparameters."""

    moments: Floats
    theta: Floats
    fixed: Floats
    fixed_squares: Floats
    spatial: Floats


def most_periods(areas: int) -> int:
    """The most periods that can be smoothed together."""
    return min(_MOST_PERIODS, int((_MOST_WORK / areas) ** 0.5))


def _averages(model: Model, mode: Mode) -> _Averages:
    """Integrate over the hyperparameters by importance sampling, with the sites refitted at each point."""
    points, log_weights = importance_points(mode, int(np.clip(_CELL_EVALUATIONS // model.observed.size, *_POINTS)))
    values = []
    for at, scores in enumerate(points):
        checkpoint()
        theta = from_scores(scores)
        tilted = propagate(model, theta, mode.tilted.sites, _TOLERANCE)
        log_weights[at] += tilted.log_evidence
        fixed = tilted.gaussian.fixed_mean
        squares = fixed**2 + tilted.gaussian.fixed_covariance.diagonal()
        values.append((tilted.moments(mode.tilted.mean), theta, fixed, squares, tilted.gaussian.spatial_mean.mean()))
    weights = normalise(log_weights)
    return _Averages(*(np.tensordot(weights, np.array(each), 1) for each in zip(*values, strict=True)))


def _without(model: Model, cells: Flags) -> Model:
    kept = ~cells[model.observed]
    arrays = {name: getattr(model, name)[kept] for name in ("lower", "upper", "offset")}
    return replace(model, observed=model.observed & ~cells, **arrays)


def smooth(
    lower: Floats,
    upper: Floats,
    exposure: Floats,
    neighbours: Integers,
    covariates: Floats | None = None,
    dispersion: float = 1.0,
) -> Smoothed:
    """Fit the model. It draws nothing at random.

    Args:
        lower: The least that each count can be, with a row for each period, evenly spaced, and a column for each area.
        upper: The most that it can be. A cell has no data if this is NaN or infinite.
        exposure: Person-time or an expected count. A cell has no data unless this is above zero.
        neighbours: Pairs of areas that share a border, one pair a row.
        covariates: A row for each area, on a scale of about 1.
        dispersion: The variance of a count over its mean. The log likelihood is divided by it.
    """
    periods, areas = exposure.shape
    if periods > most_periods(areas):
        raise InputError(f"At most {most_periods(areas)} periods of {areas:,} areas can be smoothed, not {periods:,}.")
    observed = np.isfinite(lower + upper + exposure) & (exposure > 0)
    if not lower[observed].any():
        raise InputError("No count is known to be above zero, so there is nothing to smooth.")
    icar = scaled_icar(areas, neighbours)
    covariates = np.zeros((areas, 0)) if covariates is None else covariates
    centre = covariates[observed.any(axis=0)].mean(axis=0)
    inner = observed[:, icar.order]
    least, most, size = (cells[:, icar.order][inner].astype(float) for cells in (lower, upper, exposure))
    base = float(np.clip(size * least.sum() / size.sum(), least, most).sum() / size.sum())
    model = Model(icar, (covariates - centre)[icar.order], inner, least, most, np.log(size * base), dispersion)
    mode = find_mode(model)
    alone = one_offs(model, mode.tilted)
    if alone.any():
        model = _without(model, alone)
        mode = find_mode(model)
    means = _averages(model, mode)

    restored = np.argsort(icar.order)
    first, second, third, relative = means.moments[:, :, restored]
    log_rate = Marginals.from_moments(np.log(base) + mode.tilted.mean[:, restored], first, second, third)
    alone = alone[:, restored]
    shape, scale = lower[alone] / dispersion, dispersion / exposure[alone]
    rate, ends = base * relative, [np.exp(log_rate.quantile(tail)) for tail in TAILS]
    rate[alone] = shape * scale
    for end, tail in zip(ends, TAILS, strict=True):
        end[alone] = gammaincinv(shape, tail) * scale
    weights = np.where(observed, exposure, 0)
    overall = ratio((weights * rate).sum(axis=1), weights.sum(axis=1))
    exceedance = log_rate.above(np.log(overall)[:, None])
    exceedance[alone] = gammaincc(shape, overall[alone.nonzero()[0]] / scale)
    slopes = means.fixed[periods:]
    return Smoothed(
        rate=rate,
        lower=ends[0],
        upper=ends[1],
        overall=overall,
        exceedance=exceedance,
        hyperparameters=Hyperparameters(*means.theta.tolist()),
        intercepts=np.log(base) + means.fixed[:periods] + means.spatial - centre @ slopes,
        slopes=slopes,
        slope_sds=np.sqrt(means.fixed_squares[periods:] - slopes**2),
        converged=mode.converged,
        one_off=alone,
    )
