"""No finding rests on what the file hides: where its suppressed counts lie, or how its victims cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from firearmstats.core.arrays import Floats
from firearmstats.counts.series import Series
from firearmstats.trend.inference.joinpoint import Segments
from firearmstats.trend.inference.likelihood import Context, Estimate, Problem
from firearmstats.trend.inference.local_level import Ends, smooth_rate
from firearmstats.trend.inference.model_comparison import SURE, Weighing, weigh, with_season
from firearmstats.trend.inference.piecewise_constant import constant_curve

MOST_CLUSTERING = 30
"""No real list of incidents has a larger variance over mean."""
_LEAST_CLUSTERING = 2
"""Less scatter than this about a lasting change makes no false turns in the line."""


def _shifted(segments: Segments, time: Floats, gap: Floats) -> Segments:
    """With each slope's interval also moved by the slope there of `gap`, a change in the log rate."""
    edges = np.r_[0, segments.bends, len(time) - 1].astype(int)
    shift = np.diff(gap[edges]) / np.diff(time[edges])
    moves = np.column_stack([np.zeros_like(shift), np.minimum(shift, 0), np.maximum(shift, 0)])
    return replace(segments, slopes=segments.slopes + moves)


def _covering(one: Weighing, other: Weighing) -> Weighing:
    """The first weighing, with intervals that also hold the other's."""
    curves = {name: curve.covering(other.curves.get(name, other.smoothed.curve)) for name, curve in one.curves.items()}
    levels = {
        name: getattr(one.step, name).covering(getattr(other.step, name)) for name in ("before", "after", "ratio")
    }
    slope = Estimate(*one.trend.slopes[0]).covering(Estimate(*other.trend.slopes[0]))
    # The other's bends may differ, so the flexible estimates say how far each segment's slope moves.
    gap = np.log(other.smoothed.curve.mean / one.smoothed.curve.mean)
    return replace(
        one,
        smoothed=one.smoothed.covering(other.smoothed),
        curves=curves,
        step=replace(one.step, **levels),
        trend=replace(one.trend, slopes=np.array([slope])),
        joinpoint=one.joinpoint and _shifted(one.joinpoint, one.problem.time, gap),
    )


def _covering_flat(one: Weighing, problem: Problem, yearly: bool, span: Ends) -> Weighing:
    """The same where no change is clear, so that only the line and the constant level are quoted."""
    constant = one.curves["constant"].covering(constant_curve(problem))
    smoothed = one.smoothed.covering(smooth_rate(problem, yearly, span))
    return replace(one, smoothed=smoothed, curves=one.curves | {"constant": constant, "wandering": smoothed.curve})


def _across_suppression(
    versions: Sequence[Series], span: Ends, period: str, every_curve: bool, context: Context
) -> list[Weighing]:
    usual = weigh(versions[0], period, every_curve, context, span)
    if usual.change < SURE:
        for series in versions[1:]:
            usual = _covering_flat(usual, with_season(series, period, context), period == "year", span)
        return [usual]
    ends = [weigh(series, period, every_curve, context, span) for series in versions[1:]]
    usual = reduce(_covering, ends, usual)
    line = {"wandering": usual.smoothed.curve}
    ends = [_covering(end, usual) for end in ends]
    return [usual, *(replace(end, smoothed=usual.smoothed, curves=end.curves | line) for end in ends)]


def weigh_versions(
    versions: Sequence[Series], span: Ends, period: str, every_curve: bool, context: Context
) -> list[Weighing]:
    """Weigh the first series and, if it shows a change, the others, whose suppressed counts are at their bounds.

    The flexible estimate is always the first's, and every interval holds those of all. If the file hides how its
    victims cluster, the scatter about a lasting change, or else about a constant, is put down to that if it can be.
    """
    weighings = _across_suppression(versions, span, period, every_curve, context)
    usual = weighings[0]
    if usual.change < SURE or not versions[0].may_cluster:
        return weighings
    lasting = usual.lasting >= SURE
    curve = usual.curves[usual.favoured if lasting else "constant"]
    clustering = min(usual.problem.pearson(curve.mean), MOST_CLUSTERING)
    if clustering <= (_LEAST_CLUSTERING if lasting else 1):
        return weighings
    clustered = [replace(series, clustering=clustering) for series in versions]
    rivals = _across_suppression(clustered, span, period, every_curve, context)
    return rivals if (rivals[0].lasting >= SURE) == lasting else weighings


def least_changed(weighings: Sequence[Weighing]) -> Weighing:
    """The first weighing, unless it shows a change, or a lasting one, that another does not."""
    usual = weighings[0]
    weakest = min(weighings, key=lambda one: one.change)
    if weakest.change < SURE <= usual.change:
        return weakest
    weakest = min(weighings, key=lambda one: one.lasting)
    return weakest if weakest.lasting < SURE <= usual.lasting else usual
