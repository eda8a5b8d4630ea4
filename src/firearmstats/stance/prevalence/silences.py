"""Runs of hours without a post that the hours around them make incredible, and so show a gap in collection."""

import numpy as np

from firearmstats.core.arrays import Flags, Floats, Integers, ratio, runs_of

_NEIGHBOURING_HOURS = 7 * 24
_INCREDIBLE_POSTS = 30
"""A silence is a gap if this many posts were expected in it. That leaves room for a day far quieter than usual."""
_STEADY = 0.8
_BRIEF_HOURS = 3


def _expected(hourly: Floats, side: slice, silence: Integers) -> float:
    """Return the posts that a silence would hold at one side's rates. `silence` counts its hours by time of day.

    Posts that come in bursts are worth no more than the Poisson rate that would leave as many hours empty.
    """
    posts = hourly[side]
    time_of_day = np.arange(side.start, side.stop) % 24
    days = np.bincount(time_of_day)
    rate = ratio(np.bincount(time_of_day, posts), days)
    filled = ratio(np.bincount(time_of_day, posts > 0), days)
    return float(silence @ np.where(filled < _STEADY, -np.log1p(-np.minimum(filled, _STEADY)), rate))


def _interrupts(hourly: Floats, start: int, stop: int) -> bool:
    """Tell whether a brief silence is incredible at the lowest rate of the few whole hours on each side of it."""
    if stop - start > _BRIEF_HOURS or start <= _BRIEF_HOURS or stop + _BRIEF_HOURS >= len(hourly):
        return False
    steps = np.arange(1, _BRIEF_HOURS + 1)
    return bool((stop - start) * hourly[np.r_[start - 1 - steps, stop + steps]].min() >= _INCREDIBLE_POSTS)


def silent_hours(hourly: Floats) -> Flags:
    """Mark each incredible silence, with the hour on either side, in which collection stopped or began again.

    A silence must be incredible at the rates of the week before it and at those of the week after it. A side with
    under a day of hours has no say. In a surge the weeks understate the rate, so the nearest hours may also show it.
    """
    silent = np.zeros(len(hourly), bool)
    for start, stop in runs_of(hourly == 0):
        before = slice(max(start - _NEIGHBOURING_HOURS, 0), start)
        after = slice(stop, min(stop + _NEIGHBOURING_HOURS, len(hourly)))
        sides = [side for side in (before, after) if side.stop - side.start >= 24]
        silence = np.bincount(np.arange(start, stop) % 24, minlength=24)
        unusual = bool(sides) and all(_expected(hourly, side, silence) >= _INCREDIBLE_POSTS for side in sides)
        if unusual or _interrupts(hourly, start, stop):
            silent[max(start - 1, 0) : stop + 1] = True
    return silent
