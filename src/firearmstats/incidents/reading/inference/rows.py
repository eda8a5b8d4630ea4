"""Complete a reading from the data: what one row is, and which columns play the roles that were not given."""

import re

import polars as pl

from firearmstats.counts.periods import Calendar
from firearmstats.geography.states import is_state
from firearmstats.incidents.outcomes import latest_periods
from firearmstats.incidents.reading import vocabulary
from firearmstats.incidents.reading.asking import question
from firearmstats.incidents.reading.inference.draft import Draft
from firearmstats.incidents.reading.inference.grid import Grid, find_grid, label_columns
from firearmstats.incidents.reading.inference.lists import complete_list
from firearmstats.incidents.reading.inference.tables import complete_table, count_columns
from firearmstats.incidents.reading.profile import Profile
from firearmstats.tables.names import words

_ENOUGH = 20_000
_LARGE = 10
"""Few lists of incidents have a median of so many casualties."""


def _holds_numbers(profile: Profile) -> bool:
    return profile.numeric >= 0.5


def _could_be_people(profile: Profile) -> bool:
    """Single digits are the codes of a category."""
    return _holds_numbers(profile) and profile.share(r"^\d$") < 1


def _single_roles(draft: Draft) -> None:
    proofs = {"population": _could_be_people, "exposure": _holds_numbers}
    for role, names in vocabulary.SINGLE_ROLES.items():
        found = draft.candidates(role, names, proofs.get(role, bool))
        if len(found) == 1 or (found and not names.hint) or (found and words(found[0]) in names.names):
            draft.assign(role, found[0], "It has that name.")
    if "population" in draft.roles and not draft.profile("population").numeric:
        del draft.roles["population"]
    if draft.is_open("state"):
        for name in draft.free():
            values = draft.sample[name].values
            states = sum(map(is_state, values)) if len(values) < 80 else 0
            if states >= 0.75 * len(values) and states >= (2 if min(map(len, values), default=0) > 3 else 6):
                draft.assign("state", name, "Its values are states.")
                return


def _named_counts(counts: list[str]) -> list[str]:
    """The columns whose names speak of casualties, incidents or numbers."""
    return [
        name for name in counts if re.search(vocabulary.HARM, words(name)) or vocabulary.VAGUE_COUNT.candidates([name])
    ]


def _grid(draft: Draft, rows: pl.DataFrame, calendar: Calendar, counts: list[str]) -> Grid:
    taken = {column for role, columns in draft.roles.items() if role not in ("state", "city") for column in columns}
    labels = label_columns(draft.sample, (taken | set(counts)) - set(draft.given.keys))
    numbers = [name for name in draft.free() if draft.sample[name].holds_counts and name not in draft.stack.spread]
    spoken_for = {*labels, *_named_counts(numbers)}
    spare = [name for name in numbers if name not in spoken_for and not re.search(vocabulary.NOT_A_COUNT, words(name))]
    spare.sort(key=lambda name: len(draft.sample[name].values))
    return find_grid(rows, calendar.index(rows["@day"].to_numpy()), labels, draft.sample, spare)


def _describes_events(draft: Draft, grid: Grid) -> bool:
    """Whether the rows have text of their own, such as an address, or an id and no proof of being counts."""
    for name in draft.free():
        profile = draft.sample[name]
        varied = len(profile.values) > max(3, len(profile.sample) / 2) and profile.share(r"[a-z]{3}") > 0.5
        if varied and not re.search(f"{vocabulary.TIME}|{vocabulary.RATE}", words(name)) and grid.periods > 2:
            return True
    ids = [name for name in vocabulary.ANY_ID.candidates(draft.free()) if not _named_counts([name])]
    return bool(ids) and draft.dated_by_day and not grid.proves_counts


def _refuse_table_without_counts(draft: Draft, calendar: Calendar) -> None:
    """Rows that fill a grid of periods and keys are a table that has lost its counts, and no list of events."""
    if draft.dated_by_day:
        return
    grid = _grid(draft, draft.rows, calendar, [])
    of_people = "population" in draft.roles
    fills_grid = (grid.keys or of_people) and grid.periods > 1 and grid.single == 1 and grid.is_full
    if fills_grid and not _describes_events(draft, grid):
        doubt = "it has one row for each period and group, but no column holds counts. Export it again with them."
        doubt += " If it is a table of populations, give it to --population." * of_people
        raise question(
            draft.stack, doubt, [*draft.time_columns, *grid.keys], {"each row is one event": "--layout events"}
        )


def _is_table(draft: Draft, calendar: Calendar) -> Grid | None:
    """The grid, if the rows are totals of periods. Counts have one row for each period and key."""
    counts = count_columns(draft)
    told = draft.given.is_table or "count" in draft.roles or "rate" in draft.roles or draft.stack.spread
    if draft.given.row in ("incident", "person"):
        return None
    if not (told or counts or any(map(draft.holds_rates, draft.free()))):
        _refuse_table_without_counts(draft, calendar)
        return None
    tallies = vocabulary.QUANTITY_ROLES["count"].candidates(counts)
    # A list may have a column of ones, for a spreadsheet to add up.
    if told or any(
        set(draft.sample[name].values) != {"1"} or not draft.dated_by_day or calendar.period != "day"
        for name in tallies
    ):
        return _grid(draft, draft.rows, calendar, counts)
    daily = calendar.period == "day"
    if vocabulary.INCIDENT_ID.candidates(draft.free()):
        return None
    # A long list shows in its last days that it fills no grid.
    latest = latest_periods(draft.rows, _ENOUGH)
    if daily and latest.height < draft.rows.height and not _grid(draft, latest, calendar, counts).is_full:
        return None
    grid = _grid(draft, draft.rows, calendar, counts)
    if draft.dated_by_day and _describes_events(draft, grid):
        return None
    if (grid.is_full and (not daily or grid.periods > 3)) or (grid.proves_counts and not daily):
        return grid
    return None if daily else _sparse_table(draft, grid, [name for name in counts if name not in grid.keys])


def _sparse_table(draft: Draft, grid: Grid, counts: list[str]) -> Grid | None:
    """Rows dated by week, month or year that fill no grid: a sparse table, a list of events, or a question."""
    named = _named_counts(counts)
    large = [name for name in counts if (sizes := draft.sample[name].sizes) and sizes[len(sizes) // 2] >= _LARGE]
    of_rates = any(map(draft.holds_rates, draft.free()))
    casualties = [
        name for role in ("killed", "injured", "victims") for name in vocabulary.QUANTITY_ROLES[role].candidates(counts)
    ]
    alone = grid.single >= 0.9
    if alone and (of_rates or "population" in draft.roles):
        return grid
    if _describes_events(draft, grid):
        return None
    if any(re.search(vocabulary.HARM, words(name)) for name in large):
        return grid
    if casualties and (not alone or draft.dated_by_day):
        return None
    if alone and ((named and not casualties) or (large and grid.periods == 1)):
        return grid
    if not (named or of_rates or (grid.single == 1 and len(counts) == 1 and not draft.dated_by_day)):
        return None
    rivals = {"each row is one event": "--layout events", "each row is the total of a period": "--layout counts"}
    doubt = "its rows could be events or totals."
    raise question(draft.stack, doubt, [*draft.time_columns, *(named or counts), *grid.keys], rivals)


def complete(draft: Draft, calendar: Calendar) -> None:
    """Fill in the draft. `calendar` is that which its dates would name, if its rows were totals."""
    _single_roles(draft)
    if grid := _is_table(draft, calendar):
        complete_table(draft, grid)
    else:
        complete_list(draft)
