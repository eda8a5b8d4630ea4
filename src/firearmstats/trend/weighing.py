"""Weigh the five explanations for one series. Arrays in, arrays out."""

from dataclasses import dataclass

import numpy as np

from firearmstats.core.arrays import Floats, normalise, weighted_quantiles
from firearmstats.counts.seasons import fit_season
from firearmstats.counts.series import Series
from firearmstats.trend.bends import Bends, Segments
from firearmstats.trend.levels import OneStep
from firearmstats.trend.model import Curve, Problem, pose
from firearmstats.trend.noise import Noise
from firearmstats.trend.steps import Steps

PRIORS = {"constant": 0.4, "step": 0.15, "steps": 0.15, "trend": 0.15, "joinpoint": 0.15}
MIN_PERIODS = 4


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class StepSummary:
    """What follows if there was exactly one step. `dates` starts at the second period."""

    dates: Floats
    before: Estimate
    after: Estimate
    ratio: Estimate


@dataclass(frozen=True)
class Weighing:
    problem: Problem
    noise: dict[str, Noise]
    probability: dict[str, float]
    curves: dict[str, Curve]
    step: StepSummary
    several_dates: Floats
    trend: Segments
    joinpoint: Segments

    @property
    def favoured(self) -> str:
        return max(self.probability, key=self.probability.__getitem__)


def summarise_step(step: OneStep) -> StepSummary:
    levels = step.grid.curve(np.stack([step.before.sum(axis=0), step.after.sum(axis=0)]))
    before, after = (Estimate(*map(float, row)) for row in zip(levels.mean, levels.lower, levels.upper, strict=True))
    rows, columns = np.nonzero(step.joint > 1e-9)
    ratios = np.exp(weighted_quantiles(step.grid.nodes[columns] - step.grid.nodes[rows], step.joint[rows, columns], [0.5, 0.025, 0.975]))
    return StepSummary(step.dates, before, after, Estimate(*map(float, ratios)))


def weigh(series: Series, period: str) -> Weighing:
    problem = pose(series, fit_season(series.index, series.count, series.exposure, period))
    flat, line, bent = Steps(problem), Bends(problem, bending=False), Bends(problem, bending=True)
    noise = {"constant": flat.constant, "step": flat.step, "steps": flat.steps, "trend": line.noise, "joinpoint": bent.noise}
    shares = normalise(np.array([noise[name].log_evidence + np.log(prior) for name, prior in PRIORS.items()]))
    step, several, trend, joinpoint = flat.one_step(), flat.several_steps(), line.segments(), bent.segments()
    curves = (flat.constant_curve(), step.curve(), several.curve, trend.curve, joinpoint.curve)
    return Weighing(
        problem,
        noise,
        dict(zip(PRIORS, shares.tolist(), strict=True)),
        dict(zip(PRIORS, curves, strict=True)),
        summarise_step(step),
        several.dates,
        trend,
        joinpoint,
    )
