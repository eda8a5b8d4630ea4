"""Did the series leave its baseline, and did it come back?

The range around a fixed baseline widens with time, until it holds almost any count. So being inside it again is not
coming back: the counts themselves must return to what was expected. They are judged in blocks of a quarter or more.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from firearmstats.core.arrays import TAILS, Floats, Integers
from firearmstats.excess.baseline.structural import FixedBaseline, Prediction
from firearmstats.excess.observed import Observed
from firearmstats.excess.tables import sums

NEVER_LEFT, CAME_BACK, STILL_AWAY, UNCLEAR = "never left", "came back", "still away", "unclear"
NEAR = 0.05
"""A block is back if it is no further than this share beyond its expected count."""
_BLOCK_YEARS, _BLOCK_EVENTS = 0.25, 50
_ORDINARY = 0.1
"""It has stayed back if a total as far out as that since then has at least this chance."""
_SCHEMA = {
    "course": pl.String,
    "direction": pl.String,
    "peak_first": pl.String,
    "peak_last": pl.String,
    "peak_change": pl.Float64,
    "back_by": pl.String,
    "latest_first": pl.String,
    "latest_change": pl.Float64,
}


@dataclass(frozen=True)
class _Blocks:
    """Those that have a known count."""

    first: Integers
    last: Integers
    change: Floats
    chances: dict[int, Floats]


def _blocks(after: Observed, baseline: FixedBaseline, periods: Prediction) -> _Blocks:
    """Cut the periods into blocks from the end, and add the odd ones to the first."""
    length = max(after.periods_in(_BLOCK_YEARS), ceil(_BLOCK_EVENTS / periods.expected.mean()))
    first = np.r_[0, np.arange(len(after) - length, length - 1, -length)[::-1]]
    last = np.r_[first[1:], len(after)] - 1
    known, least, most = (
        np.add.reduceat(np.nan_to_num(own * 1.0), first) for own in (after.known, after.least, after.most)
    )
    used = known > 0
    prediction = baseline.totals(after.known, np.isin(np.arange(len(after)), first), last[used])
    change = (least + most)[used] / 2 / prediction.expected - 1
    return _Blocks(first[used], last[used], change, prediction.chances(least[used], most[used]))


def _direction(after: Observed, periods: Prediction, blocks: _Blocks, total: pl.DataFrame) -> int:
    """Give 1 for a clear rise and -1 for a fall: in total or, by Bonferroni's rule, in a block or a period."""
    if total["lower"][0] > 0 or total["upper"][0] < 0:
        return 1 if total["lower"][0] > 0 else -1
    known = np.flatnonzero(after.known)
    families = (blocks.chances, periods[known].chances(after.least[known], after.most[known]))
    chance, sign = min((own.min() * len(own), sign) for family in families for sign, own in family.items())
    return sign if chance < TAILS[0] / len(families) else 0


def _ending(after: Observed, baseline: FixedBaseline, blocks: _Blocks, peak: int, sign: int) -> dict[str, Any]:
    for block in range(peak + 1, len(blocks.first)):
        if sign * blocks.change[block] > NEAR:
            continue
        first = int(blocks.first[block])
        counted = after.known & (np.arange(len(after)) >= first)
        since = baseline.total(counted)
        least, most = sums(after, counted)
        if since.chances(least, most)[sign][0] >= _ORDINARY:
            return {
                "course": CAME_BACK,
                "back_by": after.label(blocks.last[block]),
                "latest_first": after.label(first),
                "latest_change": ((least + most) / 2 / since.expected - 1)[0],
            }
    return {
        "course": STILL_AWAY if blocks.chances[sign][-1] < TAILS[0] else UNCLEAR,
        "latest_first": after.label(blocks.first[-1]),
        "latest_change": blocks.change[-1],
    }


def course_table(after: Observed, baseline: FixedBaseline, periods: Prediction, total: pl.DataFrame) -> pl.DataFrame:
    """Give one row: the block furthest from what was expected, and what became of the series after it."""
    blocks = _blocks(after, baseline, periods)
    sign = _direction(after, periods, blocks, total)
    if not sign:
        return pl.DataFrame([{"course": NEVER_LEFT}], _SCHEMA)
    # Far from the baseline a large change is ordinary, so the peak is among the blocks that are clearly away.
    away = blocks.chances[sign] <= max(TAILS[0], blocks.chances[sign].min())
    peak = int(np.where(away, sign * blocks.change, -np.inf).argmax())
    first, last, change = blocks.first[peak], blocks.last[peak], blocks.change[peak]
    if total["lower"][0] <= 0 <= total["upper"][0] and (
        len(blocks.first) == 1 or blocks.chances[sign][peak] > TAILS[0]
    ):
        # Neither the total nor a block is away, so it was one period that left.
        chances = periods.chances(np.nan_to_num(after.least), np.nan_to_num(after.most))[sign]
        first = last = np.where(after.known, chances, np.inf).argmin()
        change = (after.least + after.most)[first] / 2 / periods.expected[first] - 1
        peak = int(np.searchsorted(blocks.last, first))
    row = {
        "direction": "above" if sign > 0 else "below",
        "peak_first": after.label(first),
        "peak_last": after.label(last),
        "peak_change": change,
    }
    return pl.DataFrame([row | _ending(after, baseline, blocks, peak, sign)], _SCHEMA)
