"""How each stance's volume rose after an event, and how fast it fell back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import polars as pl

from firearmstats.core.arrays import TAILS, Flags, Floats, Integers
from firearmstats.stance.prevalence.adjusted_count import Era
from firearmstats.stance.prevalence.ordinary_days import OrdinaryDays
from firearmstats.stance.prevalence.tally import DAY, HOUR, Clock, Tally

BASELINE_DAYS, PEAK_DAYS, FOLLOWED_DAYS = 14, 7, 120
_DRAWS = 600
GAPS = (
    "Collection has gaps around the event, so the reaction cannot be measured, and the shares leave out its missing "
    "hours."
)
TOO_SHORT = "A reaction needs two whole days of posts on each side of the event."
_LEAST_COVERED = 0.8
"""A day's volume is known if the hours that were collected usually hold this share of its posts."""
_CLEAR_RISE = 2.5
"""A rise before the event is clear if its first day has this many times the earlier posts, and more by chance."""
_MOST_HOURS_EARLY = 3


@dataclass(frozen=True)
class Reaction:
    """A reaction has tables of stances, of pairs of them and of volumes over time, and the ordinary days' variation."""

    stances: pl.DataFrame
    pairs: pl.DataFrame
    curves: pl.DataFrame
    ordinary: OrdinaryDays


class _Hours(NamedTuple):
    """These are consecutive hours, which begin at the event's time of day."""

    counts: Floats
    """The counts run by hour and predicted class. Those of slots with a gap are left out."""
    exposure: Floats
    """This is the share of each hour that was collected."""

    @classmethod
    def of(cls, tally: Tally, classifier: int, first: int, last: int) -> _Hours:
        """Count from `first` to `last` hours after the event, which need not be on the hour."""
        clock = tally.clock
        assert clock.event is not None
        counts = tally.by(classifier, np.arange(len(clock.starts)))[:, 0].sum(axis=1)
        slots = np.column_stack([counts, np.diff(clock.edges)]) * ~tally.missing[:, None]
        running = np.pad(slots.cumsum(axis=0), ((1, 0), (0, 0)))
        edges = clock.event + np.arange(first, last + 1.0) * HOUR
        hours = np.diff([np.interp(edges, clock.edges, column) for column in running.T]).T
        return cls(hours[:, :-1], hours[:, -1] / HOUR)

    def until(self, hour: int) -> _Hours:
        """Take the hours from this position on for ones that were not collected."""
        kept = np.arange(len(self.exposure)) < hour
        return _Hours(self.counts * kept[:, None], self.exposure * kept)

    def rhythm(self) -> Floats:
        """Return each hour's part of a day's posts. The hours must make whole days."""
        days = self.exposure.reshape(-1, 24).sum(axis=0)
        posts = (self.counts.sum(axis=1).reshape(-1, 24).sum(axis=0) + 1) / np.maximum(days, 1)
        return np.asarray(posts / posts.sum())

    def parts(self, rhythm: Floats) -> Floats:
        """Return the part of a day's posts that the collected time of each hour usually holds."""
        return np.asarray(self.exposure * np.resize(rhythm, len(self.exposure)))

    def coverage(self, rhythm: Floats) -> Floats:
        """Return a column of each 24-hour window's collected share, which is NaN if too little to scale up."""
        shares = _daily(self.parts(rhythm)).round(9)
        return np.where(shares >= _LEAST_COVERED, shares, np.nan)[:, None]

    def windows(self, rhythm: Floats) -> Floats:
        """Return each 24-hour window's posts by predicted class, scaled up for any short gap."""
        return _daily(self.counts) / self.coverage(rhythm)


def collected(posts: Floats) -> Flags:
    """Tell whether each day has enough posts to believe that they were being collected."""
    usual = np.median(posts[posts > 0]) if posts.any() else 0
    return np.asarray(posts >= usual / 5 * (usual >= 25))


def _ordinary_days(tally: Tally, classifier: int, first: float, last: float) -> OrdinaryDays:
    """Measure the variation of the whole calendar days between two times, apart from the event's own."""
    clock = tally.clock
    assert clock.event is not None
    day = clock.periods("day")[0]
    counts = tally.by(classifier, day)[:, 0].sum(axis=1)
    edges = np.r_[clock.starts[np.flatnonzero(np.diff(day, prepend=-1))], clock.edges[-1]]
    starts, ends = edges[:-1], edges[1:]
    whole = (starts >= first) & (ends <= last) & (ends - starts >= 23 * HOUR) & tally.complete(day)
    before = ends <= clock.event
    posts = counts.sum(axis=1)
    floor = np.median(posts[whole & before]) / 5 if (whole & before).any() else 0
    kept = whole & (before | (starts > clock.event)) & (posts > floor)
    return OrdinaryDays.of((starts[kept] - clock.event) / DAY, counts[kept])


def _daily(hourly: Floats) -> Floats:
    """Sum the 24 hours from each hour, which cancels the daily rhythm. Hours run along the first axis."""
    running = np.concatenate([np.zeros_like(hourly[:1]), hourly.cumsum(axis=0)])
    return np.asarray(running[24:] - running[:-24])


def _half_life(excess: Floats, peak: Integers, top: Floats) -> Floats:
    """Return the least and the most days from the `peak` hour until the `excess` falls below half of its `top`.

    The crossing is the hour that best parts the windows above one half from those below, so it maximises the running
    sum of sign(excess - top / 2). The half-life is infinite if that is the last hour. The least and the most differ
    only if unknown windows follow, which make it interval-censored.
    """
    hours = np.arange(len(excess)).reshape(-1, *[1] * top.ndim)
    end = (np.nan_to_num(np.sign(excess - top / 2)) * (hours >= peak)).cumsum(axis=0).argmax(axis=0)
    known = np.flatnonzero(np.isfinite(excess).reshape(len(excess), -1)[:, 0])
    following = known[np.searchsorted(known, end, "right").clip(max=len(known) - 1)]
    return np.where(end >= known[-1], np.inf, np.maximum(np.array([end, following - 1]) - peak + 0.5, 0) / 24)


def _bridged(volume: Floats) -> Floats:
    """Fill the unknown windows between known ones by linear interpolation."""
    known = np.flatnonzero(np.isfinite(volume[:, 0]))
    return np.column_stack([np.interp(np.arange(len(volume)), known, own[known], right=np.nan) for own in volume.T])


def _with_interval(estimate: Floats, draws: Floats, most: Floats | None = None) -> Floats:
    """Stack an estimate with the ends of its 95% percentile interval. None of the three is below zero.

    Censored draws lie between `draws` and `most`.
    """
    lower, upper = np.quantile(draws, TAILS, axis=0, method="nearest")
    if most is not None:
        upper = np.quantile(most, TAILS[1], axis=0, method="nearest")
    return np.maximum([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], 0)


def _baseline(before: Floats, era: Era, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the corrected mean of the days before the event, and draws of it.

    Days differ by more than chance, so the mean is drawn from Student's t with the days' own covariance.
    """
    days, classes = before.shape
    mean = before.mean(axis=0)
    covariance = np.atleast_2d(np.cov(before.T)) + np.diag(mean) / days
    normal = rng.multivariate_normal(np.zeros(classes), covariance / days, _DRAWS, method="eigh")
    means = mean + normal / np.sqrt(rng.chisquare(days - 1, (_DRAWS, 1)) / (days - 1))
    return era.matrix @ mean, np.einsum("djk,dk->dj", era.draws[:_DRAWS], means)


def _volume(
    after: Floats, coverage: Floats, era: Era, ordinary: OrdinaryDays, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the corrected posts in each 24-hour window, and draws of them.

    A draw has Poisson hourly counts, about the observed ones times an ordinary day's factor. A window is
    divided by its `coverage`.
    """
    factors = ordinary.factors(len(after) // 24 + 1, _DRAWS, rng)[np.arange(len(after)) // 24]
    redrawn = _daily(rng.poisson(after[:, None] * factors).astype(float))
    draws = np.einsum("djk,tdk->tdj", era.draws[:_DRAWS], redrawn, optimize=True)
    return _daily(after) @ era.matrix.T / coverage, draws / coverage[:, None]


def _onset(hourly: Floats, parts: Floats, level: Floats, highest: Integers) -> Integers:
    """Return the hour at which each stance's rise began, which is no later than its `highest` window.

    It is the change point of a CUSUM: the hour that minimises the running sum of the hourly posts less their `parts` of
    a daily `level`.
    """
    hours = np.arange(highest.max())
    running = np.pad((hourly[hours] - np.outer(parts[hours], level)).cumsum(axis=0), ((1, 0), (0, 0)))
    return np.asarray(np.where(np.arange(len(running))[:, None] <= highest, running, np.inf).argmin(axis=0))


def _hours_early(before: _Hours, after: _Hours) -> int:
    """Return the hours by which a clear rise in all posts began before the event, or zero if none did."""
    rhythm = before.rhythm()
    event = len(before.exposure)
    both = _Hours(*(np.concatenate([early, late[: 24 * PEAK_DAYS]]) for early, late in zip(before, after, strict=True)))
    volume = both.windows(rhythm).sum(axis=1)
    days = volume[:event:24]
    if np.isnan(days).all():
        return 0
    # The lower quartile is an ordinary day even if most of these days have risen.
    quiet = np.nanquantile(days, 0.25)
    highest = np.nanargmax(volume, keepdims=True)
    hourly = both.counts.sum(axis=1, keepdims=True)
    parts = both.parts(rhythm)
    onset = _onset(hourly, parts, quiet + (volume[highest] - quiet) / 3, highest)[0]
    if onset >= event or parts[:onset].sum() < _LEAST_COVERED:
        return 0
    first_day = slice(onset, min(onset + 24, event))
    limit = _CLEAR_RISE * hourly[:onset].sum() / parts[:onset].sum() * parts[first_day].sum()
    return int(event - onset) if hourly[first_day].sum() > limit + 3 * np.sqrt(limit + 1) else 0


def _risen_before(clock: Clock, hours: int) -> str:
    """Say that the rise began some hours before the event, and what to do."""
    assert clock.event is not None
    return (
        f"Posts rose from about {clock.spoken(clock.event - hours * HOUR, True)}, before the time given for the event, "
        "so the reaction cannot be measured. Correct --event, or if that rise had another cause, leave it out with "
        "--since."
    )


def _peak(volume: Floats, draws: Floats, onset: Integers, highest: Integers) -> Integers:
    """Return each stance's first window from its `onset` that is within 2.5 standard errors of its `highest`.

    The highest window was partly lucky, which would shorten the half-life.
    """
    each = np.arange(volume.shape[1])
    early = draws[: 24 * PEAK_DAYS]
    doubt = 2.5 * (early - early[highest, :, each].T).std(axis=1)
    near = volume[: len(early)] + doubt >= volume[highest, each]
    return np.asarray((near & (np.arange(len(early))[:, None] >= onset)).argmax(axis=0))


def _columns(name: str, values: Floats, known: Flags | bool = True) -> dict[str, Floats]:
    """Return the columns of an estimate and its interval, with NaN where a value is infinite or not `known`."""
    value, lower, upper = np.where(np.isfinite(values) & known, values, np.nan)
    stem = name.removesuffix("_days")
    return {name: value, f"{stem}_lower": lower, f"{stem}_upper": upper}


def _outlasting(lives: Floats, most: Floats, rose: Flags, classes: list[str]) -> pl.DataFrame:
    """For each two stances that rose, give the share of draws in which one has the longer half-life.

    A half-life that ended in a gap lies between `lives` and `most`.
    """
    pairs = []
    # Bonferroni's correction over the pairs and both directions keeps the chance of any false ordering at 5%.
    allowed = TAILS[0] / comb(len(classes), 2)
    for pair in combinations(np.flatnonzero(rose), 2):
        # Two that both outlast the archive cannot be ordered, so the two shares need not sum to one.
        shares = {(one, other): (lives[:, one] > most[:, other]).mean() for one, other in (pair, pair[::-1])}
        (one, other), share = max(shares.items(), key=lambda item: item[1])
        # A Monte Carlo p-value counts one draw more than was seen against the ordering.
        p_value = (round((1 - share) * len(lives)) + 1) / (len(lives) + 1)
        pairs.append((classes[one], classes[other], share, p_value <= allowed))
    schema = {"stance": pl.String, "outlasts": pl.String, "probability": pl.Float64, "clear": pl.Boolean}
    return pl.DataFrame(pairs, schema, orient="row")


def _curves(volume: Floats, draws: Floats, classes: list[str]) -> pl.DataFrame:
    """Tabulate the volume with its interval every three hours, or every six if 45 days or more are followed."""
    shown = np.arange(0, len(volume), 3 if len(volume) < 24 * 45 else 6)
    posts, lower, upper = _with_interval(volume[shown], draws[shown].swapaxes(0, 1)).reshape(3, -1)
    keys = {"day": np.repeat(shown / 24, len(classes)), "stance": classes * len(shown)}
    return pl.DataFrame(keys | {"posts_a_day": posts, "lower": lower, "upper": upper}).fill_nan(None)


def _without_trickles(after: _Hours, rhythm: Floats, baseline: float) -> Floats:
    """Return the windows' coverage. One far emptier than the baseline is a gap too, as is any that overlaps it."""
    trickle = after.windows(rhythm).sum(axis=1) < baseline / 20 - 1
    return np.where(np.convolve(trickle, np.ones(47))[23:-23, None] > 0, np.nan, after.coverage(rhythm))


def measure_reaction(
    tally: Tally, classifier: int, eras: Sequence[Era], classes: list[str], rng: np.random.Generator
) -> Reaction | str:
    """Return the reaction, or a sentence that says why it cannot be measured."""
    clock = tally.clock
    assert clock.event is not None
    back = min(BASELINE_DAYS, (clock.event - clock.starts[0]) // DAY)
    ahead = min(24 * FOLLOWED_DAYS, (clock.starts[-1] + HOUR - clock.event) // HOUR)
    if back < 2 or ahead < 48:
        return TOO_SHORT
    earlier = _Hours.of(tally, classifier, -24 * back, 0)
    after = _Hours.of(tally, classifier, 0, ahead)
    early = _hours_early(earlier, after)
    if early > _MOST_HOURS_EARLY:
        return _risen_before(clock, early)
    earlier = earlier.until(24 * back - early)
    rhythm = earlier.rhythm()
    before = earlier.windows(rhythm)[::24]
    before = before[collected(before.sum(axis=1))]
    if len(before) < 2:
        return GAPS
    coverage = _without_trickles(after, rhythm, before.sum(axis=1).mean())
    # This is the number of windows from the event that are all known.
    unbroken = int(np.argmax(np.isnan(np.append(coverage, np.nan))))
    if unbroken <= 24:
        return GAPS

    # A plural name holds the draws of the singular one.
    baseline, baselines = _baseline(before, eras[0], rng)
    ordinary = _ordinary_days(tally, classifier, clock.event - back * DAY, clock.event + ahead * HOUR)
    volume, volumes = _volume(after.counts, coverage, eras[1], ordinary, rng)
    each = np.arange(len(classes))
    highest = np.nanargmax(volume[: 24 * PEAK_DAYS], axis=0)
    # The level is under half of the rise, because the highest window was partly lucky.
    level = baseline + (volume[highest, each] - baseline) / 3
    onset = _onset(after.counts @ eras[1].matrix.T, after.parts(rhythm), level, highest)
    peak = _peak(volume, volumes, onset, highest)
    top = volume[peak, each]
    tops = volumes[peak, :, each].T
    # The highest of several windows must pass a stricter test than one window would.
    rose = ((baselines < volumes[highest, :, each].T).mean(axis=0) >= 0.995) & (top > baseline)
    # One matrix serves both sides here, so that a difference between the eras' audits cannot pass for a rise.
    rose &= ordinary.exceeded(before, eras[1].matrix, volume[highest, each])
    # Unless a whole day is seen to follow a peak, a gap may hide a higher one.
    if unbroken < len(volume) and (rose & (peak + 24 >= unbroken)).any():
        return GAPS
    life = _half_life(_bridged(volume) - baseline, peak, top - baseline)[0]
    lives = _half_life(volumes - baselines, peak, tops - baselines)
    # Windows move by the hour, so the crossing is known no better.
    least, most = lives + rng.uniform(-1, 1, tops.shape) / 24

    columns = _columns("baseline", _with_interval(baseline, baselines)) | _columns("peak", _with_interval(top, tops))
    columns |= _columns("half_life_days", _with_interval(life, least, most), rose)
    stances = pl.DataFrame({"stance": classes, "rose": rose, **columns, "peak_starts_day": peak / 24}).fill_nan(None)
    return Reaction(stances, _outlasting(least, most, rose, classes), _curves(volume, volumes, classes), ordinary)
