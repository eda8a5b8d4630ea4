"""Which days a list of events or a table of counts covers. A day outside them is unknown, not zero."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from firearmstats.core.arrays import Floats, Integers
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.counts.periods import Calendar, day_number, day_text
from firearmstats.incidents.outcomes import IS_KEPT, OVERLAP, SUPERSEDED, UNFINISHED, leave_out
from firearmstats.incidents.selection import Selection, day_range
from firearmstats.incidents.sources import Source

_UNLIKELY_EVENTS = 10
"""A silence in which this many events were due, at the nearby rate, is taken for missing data."""


@dataclass(frozen=True)
class Coverage:
    spans: list[tuple[int, int]]
    """First and last days of each covered stretch, in order."""
    checks: list[Check]

    @property
    def first(self) -> int:
        return self.spans[0][0]

    @property
    def last(self) -> int:
        return self.spans[-1][1]

    def exposure(self, calendar: Calendar, index: Integers) -> Floats:
        """The share of each period that is covered."""
        first, last = calendar.first_day(index), calendar.last_day(index)
        days = [np.clip(np.minimum(last, end) - np.maximum(first, start) + 1, 0, None) for start, end in self.spans]
        return np.asarray(np.sum(days, axis=0) / (last - first + 1))


def _bounds(selection: Selection) -> tuple[int | None, int | None]:
    since = None if selection.since is None else day_range("since", selection.since)[0]
    through = None if selection.through is None else day_range("through", selection.through)[1]
    if since is not None and through is not None and since > through:
        raise InputError(f"since ({selection.since}) is later than through ({selection.through}). Swap them.")
    return since, through


def _too_quiet(silence: int, nearby: Integers) -> bool:
    """Whether a list whose nearest events fell on these days would hardly stay silent so long."""
    if len(nearby) < 2:
        return False
    gaps = np.abs(np.diff(nearby[:50]))
    return bool(silence > max(_UNLIKELY_EVENTS * gaps.mean(), 1.5 * gaps.max(), 1))


def _file_spans(frame: pl.DataFrame) -> list[Integers]:
    """The distinct days of events in each stretch that the files cover without a break."""
    listed = frame.filter(IS_KEPT | pl.col("@outcome").is_in([OVERLAP, SUPERSEDED])).select("@file", "@day").unique()
    files = sorted((np.sort(part["@day"].to_numpy()) for part in listed.partition_by("@file")), key=lambda d: d[0])
    stretches = files[:1]
    for days in files[1:]:
        silence = int(days[0] - stretches[-1][-1])
        if _too_quiet(silence, days) and _too_quiet(silence, stretches[-1][::-1]):
            stretches.append(days)
        else:
            stretches[-1] = np.union1d(stretches[-1], days)
    return stretches


def _opening(days: Integers, calendar: Calendar, declared: int | None) -> int:
    """The earliest natural start that the first events allow: the source's, or that of the year or period."""
    first = int(days[0])
    starts = [int(calendar.first_day(calendar.index(first)))]
    if declared is not None and declared <= first:
        year = Calendar("year")
        starts = [declared, max(declared, int(year.first_day(year.index(first)))), max(declared, starts[0])]
    return next((start for start in starts if not _too_quiet(first - start, days)), first)


def event_coverage(frame: pl.DataFrame, source: Source, calendar: Calendar, selection: Selection) -> Coverage:
    since, through = _bounds(selection)
    stretches = _file_spans(frame)
    declared = None if source.starts is None else day_number(source.starts)
    spans = [(_opening(days, calendar, declared), int(days[-1])) for days in stretches]
    for position, (start, end) in enumerate(spans[:-1]):
        period_end = int(calendar.last_day(calendar.index(end)))
        spans[position] = (
            start,
            end if _too_quiet(period_end - end, stretches[position][::-1]) else period_end,
        )
    newest = frame.filter(IS_KEPT).select(pl.col("@day", "@precision").get(pl.col("@day").arg_max())).row(0)
    unit = Calendar(newest[1])
    last_event = max(spans[-1][1], int(unit.last_day(unit.index(newest[0]))))
    start, end = spans[0][0], last_event if through is None else through
    if since is not None:
        # An earlier `since` extends an unknown source's coverage, but no known source's.
        start = since if declared is None else max(since, start)
    spans[0] = start, spans[0][1]
    spans[-1] = spans[-1][0], end
    spans = [(max(a, start), min(b, end)) for a, b in spans if max(a, start) <= min(b, end)]
    if not spans:
        raise InputError(
            f"The data run from {day_text(stretches[0][0])} to {day_text(last_event)}, outside the dates asked for."
        )
    reason = (
        "as you asked"
        if start == since
        else "when the source starts"
        if start == declared
        else "going by the first events"
    )
    opening = f"Coverage starts on {day_text(spans[0][0])}, {reason}, and ends on {day_text(spans[-1][1])}"
    if through is None:
        message = f"{opening}, at the last event. If the list was complete to a later day, give it with --through."
        checks = [Check("coverage", None, message)]
    elif _too_quiet(through - last_event, stretches[-1][::-1]):
        message = f"{opening}, but the last event is on {day_text(last_event)}. Check that --through is right."
        checks = [Check("coverage", False, message)]
    else:
        checks = [Check("coverage", True, f"{opening}, as you asked.")]
    if holes := [f"{day_text(a[1] + 1)} to {day_text(b[0] - 1)}" for a, b in pairwise(spans) if b[0] > a[1] + 1]:
        message = f"No file covers {listing(holes)}, so that time counts as unknown. Add the missing file."
        checks.append(Check("gaps between files", False, message))
    return Coverage(spans, checks)


def count_coverage(
    frame: pl.DataFrame, source: Source, native: Calendar, selection: Selection
) -> tuple[pl.DataFrame, Coverage]:
    """A total cannot be split. So a date inside the table's first or last period says how much of
    that period was observed, and a date inside any other period leaves the period out."""
    since, through = _bounds(selection)
    index = native.index(frame.filter(IS_KEPT)["@day"].to_numpy())
    first, last = index.min(), index.max()
    start, end = int(native.first_day(first)), int(native.last_day(last))
    fixed_start = source.starts is not None and native.index(day_number(source.starts)) == first
    fixed_end = source.ends is not None and native.index(day_number(source.ends)) == last
    if source.starts and fixed_start:
        start = day_number(source.starts)
    if source.ends and fixed_end:
        end = day_number(source.ends)
    if since is not None and since > start:
        inside = native.index(since) == first and not fixed_start
        start = since if inside else int(native.first_day(native.index(since - 1) + 1))
    if through is not None and through < end:
        inside = native.index(through) == last and not fixed_end
        end = through if inside else int(native.last_day(native.index(through + 1) - 1))
    checks = []
    marked = pl.any_horizontal(
        pl.col(r"^(?i)(year|month|quarter|week|date|period).*$").str.contains("(?i)partial"), False
    )
    unfinished = frame.filter(IS_KEPT, marked)["@day"]
    if len(unfinished) and end == native.last_day(last):
        frame = leave_out(frame, marked, UNFINISHED)
        end = int(unfinished.to_numpy().min()) - 1
        message = "The last period is marked as partial, and is left out. To use it, give its last day with --through."
        checks.append(Check("partial period", False, message))
    if start > end:
        raise InputError(f"No whole {native.period} of the data lies within the dates asked for.")
    message = f"Coverage starts on {day_text(start)} and ends on {day_text(end)}."
    sure = through is not None or fixed_end
    advice = (
        "" if sure else f" The last {native.period} is taken as whole; if it is not, give its last day with --through."
    )
    return frame, Coverage([(start, end)], [Check("coverage", sure or None, message + advice), *checks])
