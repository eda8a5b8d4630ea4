"""Posts counted by hour, state and predicted class. Nothing about any one post goes further than this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.core.errors import InputError
from firearmstats.geography.states import STATES
from firearmstats.stance.ingest.gaps import Gap
from firearmstats.stance.ingest.posts_file import Archive
from firearmstats.stance.prevalence.silences import silent_hours
from firearmstats.tables.times import MOMENT

HOUR, DAY = 3_600_000, 86_400_000
MAX_YEARS = 20
STATE_NAMES = sorted(STATES.values())
PLACES = len(STATE_NAMES) + 1
"""The last is for posts with no state."""
FEWEST_AUTHORS = 10
"""An account is shown only if this many authors named it."""
TOP_TAGS = 20


def milliseconds(moment: datetime) -> int:
    """Return a moment as milliseconds since 1970."""
    return round(moment.timestamp() * 1000)


def _local(times: Integers | list[int], zone: str) -> pl.Series:
    """Turn milliseconds since 1970 into times in a time zone."""
    return pl.Series(times).cast(MOMENT).dt.convert_time_zone(zone)


@dataclass(frozen=True)
class Clock:
    """A clock cuts time into slots: a time zone's hours, with the event's hour cut in two.

    Times are in milliseconds.
    """

    zone: str
    first: int
    last: int
    event: int | None
    starts: Integers
    hour: Integers
    """Each slot's position in `hours`."""
    hours: pl.Series
    """This holds the start of each hour, in the time zone."""
    gaps: Sequence[Gap] = ()
    """These are the periods that a collection recorded as missing."""

    @classmethod
    def of(cls, first: datetime, last: datetime, event: datetime | None, zone: str, gaps: Sequence[Gap] = ()) -> Clock:
        """Make the slots from the first post to the last. An event outside them is ignored."""
        if (last - first).days > 366 * MAX_YEARS:
            raise InputError(
                f"The posts run from {first.date()} to {last.date()}, and the limit is {MAX_YEARS} years. "
                "Give --since or --through."
            )
        start = milliseconds(first)
        stop = milliseconds(last)
        quarter = HOUR // 4
        quarters = _local(np.arange(start // quarter - 8, stop // quarter + 1) * quarter, zone)
        hours = quarters.filter(quarters.dt.minute() == 0)
        hours = hours[int((hours.dt.epoch("ms") <= start).sum()) - 1 :]
        edges = hours.dt.epoch("ms").to_numpy()
        cut = milliseconds(event) if event and first < event <= last else None
        starts = edges if cut is None else np.union1d(edges, [cut])
        return cls(zone, start, stop, cut, starts, np.searchsorted(edges, starts, "right") - 1, hours, gaps)

    @property
    def edges(self) -> Integers:
        """Give the start of each slot, and then the end of the last."""
        return np.append(self.starts, self.starts[-1] + HOUR)

    def era_of(self, times: Integers) -> Integers:
        """Return 1 for each time from the event on, and otherwise 0."""
        return np.zeros(len(times), np.int64) if self.event is None else (times >= self.event).astype(np.int64)

    @property
    def eras(self) -> list[str]:
        """Name the eras."""
        return ["all"] if self.event is None else ["before", "after"]

    def periods(self, period: str) -> tuple[Integers, pl.Series]:
        """Return the position of each slot's `hour` or `day`, and the names of those periods."""
        if period == "hour":
            return self.hour, self.hours.dt.to_string("%Y-%m-%dT%H:%M%:z")
        days = self.hours.dt.date()
        return days.rle_id().to_numpy().astype(np.int64)[self.hour], days.unique(maintain_order=True).cast(pl.String)

    def wall(self, times: Integers) -> Integers:
        """Return what a clock in the time zone showed, as if it were UTC."""
        return _local(times, self.zone).dt.replace_time_zone(None).dt.epoch("ms").to_numpy()

    def spoken(self, time: int, clock: bool = False) -> str:
        """Write a date, and with `clock` its time, as a sentence would."""
        return str(_local([time], self.zone).dt.to_string("%-d %B %Y" + ", %H:%M %Z" * clock)[0])


def slots_of(clock: Clock, posts: pl.DataFrame) -> Integers:
    """Return the slot of each post's `time`."""
    return np.searchsorted(clock.starts, posts["time"].dt.epoch("ms").to_numpy(), "right") - 1


def places_of(posts: pl.DataFrame) -> Integers:
    """Return the position of each post's `state`, which is the last for a post with none."""
    place = posts["state"].replace_strict(STATE_NAMES, range(PLACES - 1), default=PLACES - 1, return_dtype=pl.Int64)
    return place.to_numpy()


def _summed(groups: Integers, size: int, values: NDArray[np.integer]) -> Integers:
    """Sum the rows of `values` within each of `size` groups."""
    rows = len(groups)
    adder = sparse.csr_array((np.ones(rows, values.dtype), (groups, np.arange(rows))), (size, rows))
    return np.asarray(adder @ values)


@dataclass(frozen=True)
class Tally:
    """A tally counts posts by slot of time, state, classifier and predicted class."""

    clock: Clock
    cells: Integers
    """Each slot and place with posts has a cell, numbered slot * `PLACES` + place. They are in order."""
    counts: Integers
    """The counts run by cell, classifier and predicted class."""

    @classmethod
    def of(cls, clock: Clock, batches: Iterable[tuple[pl.DataFrame, Integers]], classes: int) -> Tally:
        """Count batches, which hold posts with `time` and `state`, and every classifier's predictions for them."""
        keys, sums = [], []
        for posts, predicted in batches:
            cells, own = np.unique(slots_of(clock, posts) * PLACES + places_of(posts), return_inverse=True)
            keys.append(cells)
            one_hot = np.eye(classes, dtype=np.int32)[predicted].reshape(len(own), classes * predicted.shape[1])
            sums.append(_summed(own, len(cells), one_hot))
        cells, own = np.unique(np.concatenate(keys), return_inverse=True)
        return cls(clock, cells, _summed(own, len(cells), np.concatenate(sums)).reshape(len(cells), -1, classes))

    @cached_property
    def missing(self) -> Flags:
        """Mark the slots that were not collected in full, by a collection's own record or by an incredible silence."""
        clock = self.clock
        missing = silent_hours(self.by(0, clock.hour).sum(axis=(1, 2, 3)))[clock.hour]
        for gap in clock.gaps:
            missing |= (clock.starts < milliseconds(gap.end)) & (clock.edges[1:] > milliseconds(gap.start))
        return missing

    def complete(self, period: Integers) -> Flags:
        """Tell whether each period is free of gaps. `period` gives each slot's period."""
        return np.asarray(np.bincount(period, self.missing) == 0)

    def posts_by_day(self) -> Floats:
        """Return the posts of each day in each state, and in a last column those of the whole day."""
        days = self.clock.periods("day")[0]
        return np.hstack([self.by(0, days, state).sum(axis=(2, 3)) for state in (True, False)])

    def by(self, classifier: int, period: Integers | None = None, state: bool = False) -> Floats:
        """Return counts by period, state, era and predicted class.

        `period` gives each slot's period. An axis that is not asked for has length one.
        """
        slot, place = np.divmod(self.cells, PLACES)
        shape = (1 if period is None else period[-1] + 1, PLACES if state else 1, len(self.clock.eras))
        era = self.clock.era_of(self.clock.starts)[slot]
        position = (0 * slot if period is None else period[slot], place * state, era)
        sums = _summed(np.ravel_multi_index(position, shape), int(np.prod(shape)), self.counts[:, classifier])
        return sums.reshape(*shape, -1)[:, : PLACES - 1].astype(float)


def top_tags(archive: Archive) -> pl.DataFrame:
    """List the hashtags and the mentions that the most posts hold."""
    written = pl.col("text").str.extract_all(r"\B(#\w*[^\W\d]\w*|@\w+([.-]\w+)*)")
    found = written.list.eval(pl.element().str.to_lowercase()).list.unique()
    tags = archive.scan().filter(pl.col("text").str.contains("[#@]")).select("author", tag=found).explode("tag")
    tags = tags.filter(pl.col("tag").str.len_chars() <= 100)
    kind = pl.when(pl.col("tag").str.starts_with("#")).then(pl.lit("hashtag")).otherwise(pl.lit("mention"))
    counted = tags.group_by("tag").len("posts").collect(engine="streaming")
    counted = counted.select(kind.alias("kind"), "tag", pl.col("posts").cast(pl.Int64))
    counted = counted.sort("kind", "posts", "tag", descending=[False, True, False])
    named = counted.filter(pl.col("posts") >= FEWEST_AUTHORS, kind="mention")["tag"].head(50 * TOP_TAGS)
    pairs = tags.filter(pl.col("tag").is_in(named.implode())).drop_nulls().unique()
    public = pairs.group_by("tag").len().filter(pl.col("len") >= FEWEST_AUTHORS).collect(engine="streaming")["tag"]
    shown = counted.filter((pl.col("kind") == "hashtag") | pl.col("tag").is_in(public.implode()))
    return shown.filter(pl.int_range(pl.len()).over("kind") < TOP_TAGS)
