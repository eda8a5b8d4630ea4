"""Decide which units are adopters, which are controls, and which cells cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.core.errors import InputError
from firearmstats.core.wording import listing
from firearmstats.geography.divisions import DIVISIONS
from firearmstats.panel.working_response import Cells
from firearmstats.policy.blocs import bloc_distances, nearness
from firearmstats.policy.estimators.design import Design, Timing
from firearmstats.policy.grid import Grid
from firearmstats.policy.laws.matching import NO_CONTROLS, Matched
from firearmstats.policy.laws.spells import ALWAYS, NEVER

Change = Literal["adoption", "repeal"]
ADOPTER = "studied"
CONTROL = "control"
ALWAYS_HAD = "had the law from the start"
NOT_COVERED = "not in the laws file"
TOO_EARLY = "too little data before its change"
NO_DATA = "no events, or no known counts"
MIN_CONTROLS = 2
_NEARLY_WHOLE = 0.95
"""A period with this share under the law is its first whole one."""


@dataclass(frozen=True)
class Course:
    """One cluster's part in a study. Its counts are used from the day `since` until the day before `until`."""

    role: str
    change: int = NEVER
    since: int = ALWAYS
    until: int = NEVER
    repeals: bool = False
    """Whether it repealed the law within the data."""


def _course(days: list[int] | None, first: int, last: int, change: Change) -> Course:
    """Give a cluster's part, from the days on which its law came and went, and the first and last day of the data."""
    if days is None:
        return Course(NOT_COVERED)
    had = sum(day <= first for day in days) % 2 == 1
    within = [day for day in days if first < day <= last] + [NEVER] * 3
    repeals = within[0 if had else 1] < NEVER
    if change == "adoption" and had:
        return Course(ALWAYS_HAD, repeals=repeals)
    if change == "adoption" or had:
        return Course(ADOPTER if within[0] < NEVER else CONTROL, within[0], until=within[1], repeals=repeals)
    if repeals:
        return Course(ADOPTER, within[1], since=within[0], until=within[2], repeals=True)
    return Course(CONTROL, until=within[0])


def _as_control(course: Course) -> Course:
    """Use a cluster only until it changes."""
    return replace(course, role=CONTROL, change=NEVER, until=course.change) if course.role == ADOPTER else course


@dataclass(frozen=True)
class Study:
    """A design, with the names and dates that tell a reader what it is."""

    grid: Grid
    design: Design
    index: Integers
    """The number in the calendar of each of the design's periods."""
    change: Change
    courses: dict[str, Course]
    """Every cluster's part, by its name."""
    names: Sequence[str]
    """The name of each of the design's clusters."""
    are_states: bool
    uncontrolled: Integers
    """The periods that were set aside, since too few units were without the law."""
    span: tuple[int, int]
    """The first and the last day that both the counts and the laws file cover."""

    @property
    def adopters(self) -> list[str]:
        return [self.names[at] for at in self.design.timing.adopters]

    def named(self, role: str) -> list[str]:
        return [name for name, course in self.courses.items() if course.role == role]


class _Periods:
    """The first and last day of each period of a grid."""

    def __init__(self, grid: Grid) -> None:
        self.first = grid.counts.calendar.first_day(grid.index)
        self.last = grid.counts.calendar.last_day(grid.index)

    def after(self, days: Sequence[int]) -> Floats:
        """Give the share of each period that is on or after each day."""
        shares = np.clip((self.last + 1 - np.array(days, dtype=float)[:, None]) / (self.last + 1 - self.first), 0, 1)
        return np.asarray(np.where(shares >= _NEARLY_WHOLE, 1.0, shares))


def in_force(grid: Grid, matched: Matched, law: str) -> Floats:
    """Give the share of each cell in which another law was in force. It is NaN where the file does not say."""
    periods = _Periods(grid)
    rows = [
        np.full(len(grid.index), np.nan) if days is None else (-1.0) ** np.arange(len(days)) @ periods.after(days)
        for days in matched.switches([law])
    ]
    return np.array(rows)[matched.cluster]


def _courses(
    switches: Sequence[list[int] | None], span: tuple[int, int], change: Change | None, only: int | None
) -> tuple[Change, list[Course]]:
    """Give each cluster's part. Unless the change is named, it is adoption if there is any, and otherwise repeal."""
    kinds: tuple[Change, ...] = (change,) if change else ("adoption", "repeal")
    for kind in kinds:
        courses = [_course(days, *span, kind) for days in switches]
        courses = [own if only in (None, at) else _as_control(own) for at, own in enumerate(courses)]
        if any(course.role == ADOPTER for course in courses):
            return kind, courses
    first, last = (np.datetime64(day, "D") for day in span)
    raise InputError(
        f"No {change or 'adoption or repeal'} of this law falls in the units chosen between {first} and {last}, which "
        "the data cover. A unit that had the law from the start cannot show its effect. Give counts from earlier or "
        "later years, or another law."
    )


def _settled(course: Course, known: Floats, dose: Floats, events: bool, per_year: float, years: int) -> Course:
    """Revise a cluster's part in the light of its counts. `known` is the number of them in each period."""
    if course.role in (ADOPTER, CONTROL) and not events:
        return replace(course, role=NO_DATA)
    if course.role != ADOPTER:
        return course
    if np.count_nonzero(known[dose == 0]) < max(2, per_year):
        return replace(course, role=TOO_EARLY)
    return course if known[dose == 1][: int(np.ceil(years * per_year))].any() else _as_control(course)


def _require_controls(grid: Grid, courses: dict[str, Course], uncontrolled: bool, change: Change) -> None:
    if any(course.role == ADOPTER for course in courses.values()):
        return
    if len(courses) <= MIN_CONTROLS:
        raise InputError(
            f"It takes {MIN_CONTROLS} units to compare with, and the counts have only {listing(list(courses))}. Give "
            "more units. To compare one with its own past, use `firearmstats excess` from the law's date."
        )
    if uncontrolled:
        raise InputError(
            f"Fewer than {MIN_CONTROLS} units stayed as they were after this {change}. It reached nearly every unit at "
            f"once, or the others had the law already, {NO_CONTROLS}"
        )
    early = [name for name, course in courses.items() if course.role in (TOO_EARLY, NO_DATA) and course.change < NEVER]
    advice = "Give counts that cover more time."
    if grid.per_head and np.isnan(grid.values("population")[~np.isnan(grid.values("@filled"))]).any():
        advice = "Some counts have no population, and are not used. Give --population FILE, or --population none."
    raise InputError(
        f"No {change} has events in at least two whole periods and a year before it, and one whole period after it"
        f"{f' ({listing(early)})' if early else ''}. {advice}"
    )


def _regions(grid: Grid, units: Integers) -> tuple[Integers, ...]:
    """Number each unit's Census division and, if units are smaller than states, its state."""
    states = [grid.units.states[unit] for unit in units]
    kinds = [[DIVISIONS.get(state or "") for state in states], *[states] * (not grid.units.are_states)]
    numbered = (np.unique(["", *(name or "" for name in kind)], return_inverse=True)[1][1:] - 1 for kind in kinds)
    return tuple(numbered)


def _design(grid: Grid, cells: Cells, whole: Timing, kept: Flags) -> tuple[Design, Integers]:
    """Narrow a design to the kept cells, and to the units and the span of periods that have any."""
    units = np.flatnonzero(kept.any(axis=1))
    seen = np.flatnonzero(kept.any(axis=0))
    span = slice(seen[0], seen[-1] + 1)
    cells = replace(cells, count=np.where(kept, cells.count, np.nan)).of_units(units).of_periods(span)
    clusters, cluster = np.unique(whole.cluster[units], return_inverse=True)
    periods = cells.count.shape[1]
    start = np.minimum(whole.start[clusters] - seen[0], periods)
    timing = replace(whole, cluster=cluster, start=start, share=whole.share[clusters], periods=periods)
    size = cells.exposure[:, 0] if grid.per_head else np.full(len(units), np.nan)
    near = nearness([grid.units.states[unit] for unit in units])
    return Design(cells, timing, size, _regions(grid, units), nearness=near), clusters


def _covered(periods: _Periods, cells: Cells, matched: Matched) -> tuple[Flags, tuple[int, int]]:
    """Give the known cells that the laws file covers, and their first and last day."""
    first, last = matched.file.known
    usable = ~np.isnan(cells.count) & (periods.first >= first) & (periods.last <= last)
    if not usable.any():
        raise InputError(f"No period has both a known count and its laws in {matched.file.name}. Give other years.")
    seen = usable.any(axis=0)
    return usable, (int(periods.first[seen][0]), int(periods.last[seen][-1]))


def _kept(periods: _Periods, cells: Cells, cluster: Integers, courses: Sequence[Course], usable: Flags) -> Flags:
    """Give the usable cells that lie within their cluster's course, in units that have any event there."""
    begun = periods.after([course.since for course in courses]) == 1
    ended = periods.after([course.until for course in courses]) > 0
    taking_part = np.array([course.role in (ADOPTER, CONTROL) for course in courses])
    kept = usable & (begun & ~ended & taking_part[:, None])[cluster]
    return np.asarray(kept & (np.where(kept, cells.count, 0).sum(axis=1) > 0)[:, None])


def plan_study(
    grid: Grid,
    matched: Matched,
    laws: Sequence[str],
    regressors: Sequence[Floats],
    years: int,
    change: Change | None = None,
    only: int | None = None,
) -> Study:
    """Make the design. With `only`, that cluster is studied, and others are controls until they change."""
    periods = _Periods(grid)
    cells = grid.cells(regressors)
    cluster = matched.cluster
    usable, span = _covered(periods, cells, matched)
    change, courses = _courses(matched.switches(laws), span, change, only)

    dose = periods.after([course.change for course in courses])
    known = np.zeros(dose.shape)
    np.add.at(known, cluster, _kept(periods, cells, cluster, courses, usable))
    controlled = np.count_nonzero(known * (dose == 0), axis=0) >= MIN_CONTROLS
    uncontrolled = ~controlled & (known * dose).any(axis=0)
    parts = zip(courses, known * controlled, dose, known.sum(axis=1) > 0, strict=True)
    courses = [_settled(*part, grid.per_year, years) for part in parts]
    named = dict(zip(matched.names, courses, strict=True))
    _require_controls(grid, named, bool(uncontrolled.any()), change)

    dose = periods.after([course.change if course.role == ADOPTER else NEVER for course in courses])
    timing = Timing(cluster, (dose < 1).sum(axis=1), (dose % 1).sum(axis=1), len(grid.index), grid.per_year, years)
    kept = _kept(periods, cells, cluster, courses, usable & controlled)
    design, clusters = _design(grid, cells, timing, kept)
    index = grid.index[kept.any(axis=0).argmax() :][: design.timing.periods]
    names = [matched.names[at] for at in clusters]
    if matched.by_state:
        design = replace(design, bloc=bloc_distances(names, design.timing.start < design.timing.periods))
    return Study(grid, design, index, change, named, names, matched.by_state, grid.index[uncontrolled], span)
