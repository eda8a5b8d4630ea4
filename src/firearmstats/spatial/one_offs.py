"""Cells that stand far above their own area's other periods, as after one mass shooting.

The model's tails are light, so it would spread such a cell over all the area's periods. It is given a rate of its own
instead, which is what a heavy-tailed prior gives in the limit.
"""

import numpy as np
from scipy.special import gammainc, ndtr

from firearmstats.core.arrays import Flags
from firearmstats.spatial.expectation_propagation import Model, Tilted

_CHANCE = 3e-4
"""A false mark only leaves one high count unsmoothed, but a missed one can multiply its area's other rates by ten."""
_TIMES = 3
_FEWEST_PERIODS = 2
_EDGES = np.linspace(-4, 9, 131)
"""Of the bins of a normal score. They reach far into the upper tail, where the chance of a high count lies."""


def one_offs(model: Model, tilted: Tilted) -> Flags:
    """Mark each exact count that its cavity distribution, which is the fit without that cell, cannot explain."""
    mean, variance = (own[model.observed] for own in tilted.gaussian.marginals())
    precision = np.maximum(1 / variance - tilted.sites.precision[model.observed], 1e-2)
    centre = (mean / variance - tilted.sites.shift[model.observed]) / precision
    expected = np.exp(np.clip(centre + model.offset, -50, 50))
    repeated = np.broadcast_to(model.observed.sum(axis=0) >= _FEWEST_PERIODS, model.observed.shape)[model.observed]
    high = repeated & (model.lower == model.upper) & (model.lower >= _TIMES * expected)
    scores = (_EDGES[:-1, None] + _EDGES[1:, None]) / 2
    means = expected[high] * np.exp(scores / np.sqrt(precision[high]))
    chance = -np.diff(ndtr(-_EDGES)) @ gammainc(model.lower[high] / model.dispersion, means / model.dispersion)
    high[high] = chance < _CHANCE
    marks = np.zeros(model.observed.shape, bool)
    marks[model.observed] = high
    # An area that is high in several periods is a high area.
    return np.asarray(marks & (marks.sum(axis=0) == 1))
