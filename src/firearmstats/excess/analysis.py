"""`estimate_excess`: is this period unusual, and by how many?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Literal, Unpack

import polars as pl

from firearmstats.core.errors import InputError, require_choice, require_within
from firearmstats.core.parallel import one_blas_thread, parallel_map
from firearmstats.core.result import Chart, LazyCharts, Result, stacked_by_name
from firearmstats.core.settings import spelled_out
from firearmstats.core.wording import plural, titled
from firearmstats.counts.series import Counts
from firearmstats.excess.baseline.farrington import VARIANTS, weeks_needed
from firearmstats.excess.fixed import excess_since
from firearmstats.excess.monitoring import monitor
from firearmstats.excess.observed import Observed, shortest_baseline
from firearmstats.excess.report import checks, labels, sentences
from firearmstats.excess.settings import STRUCTURAL, Settings
from firearmstats.excess.tables import latest_table
from firearmstats.incidents.api import CountsLike, as_counts
from firearmstats.incidents.counting.selection import When, named_days
from firearmstats.incidents.settings import Options

MAX_PERIODS = 8_000
"""After `from_`: over twenty years of days."""

Tables = Mapping[str, pl.DataFrame]


def _start(counts: Counts, when: When | None) -> int | None:
    """Give the index of the period that holds the first day of `when`."""
    if (days := named_days("from_", when, counts.calendar)) is None:
        return None
    calendar = counts.calendar
    start = int(calendar.index(days[0]))
    last = int(counts.cells["index"].to_numpy().max())
    if start > last:
        raise InputError(f"--from {when} is after the data, which end with {calendar.labels([last])[0]}.")
    require_within("The number of periods after the baseline", last - start + 1, 1, MAX_PERIODS)
    return start


def _why_not(observed: Observed | None, start: int | None, settings: Settings) -> str:
    """Say why a series cannot be judged, or nothing if it can."""
    if observed is None:
        return "Most of the counts are suppressed or unknown. Use a longer --period or larger groups."
    period = observed.calendar.period
    position = len(observed) - 1 if start is None else start - int(observed.history.index[0])
    if position >= len(observed):
        return f"No count is known after {observed.label(-1)}."
    if position < observed.first_judged():
        known = plural(int(observed.known[: max(position, 0)].sum()), period)
        before = "the latest" if start is None else observed.calendar.labels([start])[0]
        purpose = "" if period == "year" else " to learn the season"
        return f"The data have {known} before {before}, and a baseline needs {shortest_baseline(period)}{purpose}."
    if settings.method != STRUCTURAL and position < (needed := weeks_needed(settings.years, settings.window)):
        return f"A baseline of {settings.years} years needs {needed} weeks before the latest. Pass a smaller --years."
    return ""


def _usable(counts: Counts, start: int | None, settings: Settings) -> tuple[list[Observed], list[str]]:
    """Give the groups that can be judged, and the names of the others."""
    groups = {name: Observed.of(name, part) for name, part in (counts.groups() if counts.by else {"": counts}).items()}
    reasons = {name: _why_not(observed, start, settings) for name, observed in groups.items()}
    usable = [observed for name, observed in groups.items() if observed is not None and not reasons[name]]
    if not usable:
        raise InputError(f"{next(iter(reasons.values()))} {counts.origin.cautions}".strip())
    return usable, [name for name, reason in reasons.items() if reason]


def _compare(groups: Sequence[Observed], start: int | None, settings: Settings, workers: int | None) -> Tables:
    """Give the tables of all groups, each with the column `group`."""
    work: Callable[[Observed], Tables] = partial(monitor, settings=settings)
    if start is not None:
        work = partial(excess_since, start=start, settings=settings)
    several = len(groups) > 1
    label = "Judging each group" if several else None
    with one_blas_thread():
        answers = parallel_map(work, groups, workers, "threads", label, portable=several)
    return stacked_by_name("group", {group.name: answer for group, answer in zip(groups, answers, strict=True)})


def _draw(counts: Counts, groups: Sequence[Observed], tables: Tables, settings: Settings) -> Mapping[str, Chart]:
    from firearmstats.excess.report import charts

    return charts.all_charts(counts, groups, tables, settings)


@spelled_out
def estimate_excess(
    data: CountsLike = None,
    *,
    from_: When | None = None,
    method: Literal["structural", "noufaily", "farrington"] = "structural",
    years: int | None = None,
    alpha: float | None = None,
    window: int = 3,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Compare counts with what earlier periods lead one to expect.

    A list of events is counted by month, unless `period` says otherwise.

    Args:
        data: Lists of incidents or tables of counts. By default, the bundled yearly totals of US mass shootings.
        from_: The year, month or day from which to add up the excess. The baseline ends before it. Without it, each
            recent period is judged against those before it.
        method: How alerts are raised. `noufaily` and `farrington` are for weeks, and equal R's `surveillance`.
        years: The years of baseline before the first period that is judged. By default it is up to 10, or 25 of
            yearly counts, and 5 for `noufaily` and `farrington`.
        alpha: The chance of a false alert in a period, in all groups together. By default it is 0.025, and 0.05 for
            `noufaily` and `farrington`.
        window: For `noufaily` and `farrington`, the weeks on each side of the same week of earlier years.
        workers: The number of threads. The answer does not depend on it.

    Returns:
        A result whose table `excess` has each period's observed and expected count and its alert. `total` has the
        excess since `from_`, or else that of the year to date, with its interval.

    Example:
        >>> import firearmstats as fs
        >>> fs.estimate_excess(from_=2015, through=2019).tables["excess"]["period"].to_list()
        ['2015', '2016', '2017', '2018', '2019']
    """
    require_choice("method", method, (STRUCTURAL, *VARIANTS))
    if from_ is not None and method != STRUCTURAL:
        raise InputError(f"--method {method} has a moving baseline, so it gives no excess since a date. Drop --from.")
    counts = as_counts(data, options, period="month" if method == STRUCTURAL else "week").sound()
    start = _start(counts, from_)
    settings = Settings.of(method, years, window, alpha, counts.calendar.period)
    groups, skipped = _usable(counts, start, settings)
    settings = replace(settings, groups=len(groups))
    tables = _compare(groups, start, settings, workers)
    lines = sentences.summary(counts, tables, settings)
    verdicts = checks.all_checks(counts, tables, skipped, named_days("from_", from_, counts.calendar))
    tables = {**tables, "latest": latest_table(tables["excess"], bool(counts.by))}
    public = {name: counts.with_keys(table) if counts.by else table.drop("group") for name, table in tables.items()}
    chosen = {"from_": None if from_ is None else str(from_), **asdict(settings)}
    return Result(
        title=titled("Is it unusual?" if start is None else "How many more than expected?", counts.measure),
        **counts.marked({**public, "rows": counts.origin.rows}),
        **labels.presentation(counts, tables, settings),
        charts=LazyCharts(partial(_draw, counts, groups, tables, settings)),
        **counts.origin.result_fields("excess", lines, verdicts, **chosen),
    )
