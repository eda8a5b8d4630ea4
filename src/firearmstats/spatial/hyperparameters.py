"""The posterior of the hyperparameters: its mode by Newton's method, and then points for importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from firearmstats.core.arrays import Floats
from firearmstats.core.parallel import checkpoint
from firearmstats.spatial.expectation_propagation import Model, Tilted, propagate
from firearmstats.spatial.latent_gaussian import Sites
from firearmstats.spatial.priors import dimensions, from_scores

_START = np.array([-0.4, 0.3, -0.8, 0.5, -1.0])
_STEP = 0.01
_LONGEST_MOVE = 0.8
_MOST_ROUNDS = 40
_SETTLED = 0.02
"""The squared length of a Newton step, in posterior standard deviations, at which the search stops."""
_MATCHED = 0.02
_WIDENING = 1.2
_FURTHEST = 6.0
"""No score goes further from zero. The prior leaves a billionth of its mass beyond."""


@dataclass(frozen=True)
class Mode:
    """The most probable scores, with a square root of the covariance there and the tilted distributions."""

    scores: Floats
    root: Floats
    tilted: Tilted
    converged: bool


def _log_posterior(model: Model, sites: Sites, scores: Floats) -> float:
    """With the sites held still. At their fixed point, this has the gradient of the full approximation."""
    return model.gaussian(from_scores(scores), sites).log_evidence - float(scores @ scores) / 2


def _derivatives(function: Callable[[Floats], float], at: Floats, value: float) -> tuple[Floats, Floats]:
    """The gradient and the Hessian, by finite differences."""
    steps = _STEP * np.eye(len(at))
    up = np.array([function(at + step) for step in steps])
    down = np.array([function(at - step) for step in steps])
    hessian = np.diag(up + down - 2 * value)
    for one, other in combinations(range(len(at)), 2):
        both = function(at + steps[one] + steps[other])
        hessian[one, other] = hessian[other, one] = both - up[one] - up[other] + value
    return (up - down) / (2 * _STEP), hessian / _STEP**2


def find_mode(model: Model) -> Mode:
    """Alternate a sweep of expectation propagation with a Newton step in the scores."""
    scores = _START[: dimensions(len(model.observed))]
    tilted = propagate(model, from_scores(scores), model.first_sites(), tolerance=0.3)
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        sites = tilted.updated_sites()
        objective = partial(_log_posterior, model, sites)
        value = objective(scores)
        gradient, hessian = _derivatives(objective, scores, value)
        curvatures, axes = np.linalg.eigh(-hessian)
        # Nothing is taken to be flatter than the prior, whose curvature is 1.
        root = axes / np.sqrt(np.maximum(abs(curvatures), 1))
        move = root @ root.T @ gradient
        move /= max(1, abs(move).max() / _LONGEST_MOVE)
        while move @ gradient > _SETTLED / 100 and objective(scores + move) < value:
            move /= 2
        scores = np.clip(scores + move, -_FURTHEST, _FURTHEST)
        tilted = Tilted(model, from_scores(scores), sites)
        if move @ gradient < _SETTLED and tilted.mismatch < _MATCHED:
            return Mode(scores, root, tilted, converged=True)
    return Mode(scores, root, tilted, converged=False)


def importance_points(mode: Mode, count: int) -> tuple[Floats, Floats]:
    """Scores about the mode, in opposite pairs, and the log of the prior over the proposal at each.

    The points are a Halton sequence, so they need no seed.
    """
    from scipy.stats import qmc

    normal = ndtri(qmc.Halton(len(mode.scores), scramble=False).random(count // 2 + 2)[2:])
    normal = np.vstack([normal, -normal])
    # Whitening gives even a few points exactly the spread of the proposal.
    normal = np.linalg.solve(np.linalg.cholesky(normal.T @ normal / len(normal)), normal.T).T
    scores = np.clip(mode.scores + _WIDENING * normal @ mode.root.T, -_FURTHEST, _FURTHEST)
    return scores, ((normal**2).sum(axis=1) - (scores**2).sum(axis=1)) / 2
