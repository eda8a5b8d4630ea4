"""Invented laws and planted effects in the real panel of firearm deaths by state, for the benchmarks of `policy`."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import firearmstats as fs
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import PEER_PYTHON, run
from firearmstats.geography.divisions import DIVISIONS
from firearmstats.policy.blocs import bloc_distances, nearness, state_distances
from firearmstats.policy.estimators.comparisons import LogRates
from firearmstats.policy.estimators.design import Design, Timing
from firearmstats.policy.grid import Grid

DEATHS = REFERENCE_DATA / "policy" / "state_firearm_deaths_1979-2023.csv"
OUTCOMES = ("suicides", "homicides")
ADOPTERS = (1, 3, 15, 35)
FIRST_YEAR = 1979
YEARS = 5


@cache
def grid(outcome):
    """The fifty states. DC is left out, since the file has zeros for its suppressed suicides."""
    options = {"measure": f"firearm_{outcome}", "by": "state", "exclude": {"state": "District of Columbia"}}
    return Grid.of(fs.read_incidents(DEATHS).count(**options))


@cache
def _distances():
    return state_distances(grid("suicides").units.names)


@cache
def _nearness():
    return nearness(grid("suicides").units.names)


def _starts(cells, adopters, choice, since, rng):
    """Give each state's first year with the law, by its position. `choice` says how adopters come to be chosen."""
    states, periods = cells.count.shape
    start = np.full(states, periods)
    dates = rng.integers(since - FIRST_YEAR, periods - YEARS + 1, adopters)
    if choice == "neighbours":
        nearest = np.argsort(_distances()[rng.integers(states)])[:adopters]
        start[nearest] = np.minimum(dates[0] + rng.integers(0, 3, adopters), periods - YEARS)
        return start
    logs = np.log((cells.count + 0.5) / cells.exposure)
    # Out of order, an early adopter would be chosen from the states that were not going to rise later.
    for date in dates if choice == "at random" else np.sort(dates):
        free = np.flatnonzero(start == periods)
        if choice != "at random":
            recent, earlier = ([-1], [-2, -3, -4]) if choice == "after a bad year" else ([-1, -2], [-7, -8])
            rise = logs[free][:, date + np.array(recent)].mean(1) - logs[free][:, date + np.array(earlier)].mean(1)
            free = free[np.argsort(-np.nan_to_num(rise, nan=-9))[: len(free) // 5]]
        start[rng.choice(free)] = date
    return start


def invented(outcome, adopters, choice, since, rng):
    """Give the design of a law that never existed."""
    cells = grid(outcome).cells([])
    states, periods = cells.count.shape
    start = _starts(cells, adopters, choice, since, rng)
    divisions = np.unique([DIVISIONS[name] for name in grid(outcome).units.names], return_inverse=True)[1]
    timing = Timing(np.arange(states), start, np.zeros(states), periods, 1.0, YEARS)
    bloc = bloc_distances(grid(outcome).units.names, start < periods)
    return Design(replace(cells, bounds=None), timing, cells.exposure[:, 0], (divisions,), bloc, _nearness())


def planted(design, shape, rng):
    """Remove deaths at random. Give the new design, and the plain mean of the true log ratios in the first years."""
    timing = design.timing
    year = np.clip(timing.event_year + 1, 0, 8)
    ratio = {
        "none": np.ones(year.shape),
        "constant": np.full(year.shape, 0.9),
        "growing": 0.96**year,
        "differing": rng.uniform(0.75, 1, (len(year), 1)) * np.ones(year.shape),
    }[shape]
    count = design.cells.count
    kept = rng.binomial(np.nan_to_num(count).astype(int), np.where(year > 0, ratio, 1))
    cells = replace(design.cells, count=np.where(np.isnan(count), np.nan, kept))
    return replace(design, cells=cells), float(np.log(ratio[timing.window]).mean())


def peer_results(designs):
    """Give diff-diff's `estimates` for these laws of one outcome, and its `seconds` for each."""
    cells = designs[0].cells
    with tempfile.TemporaryDirectory() as room:
        path = Path(room) / "laws.npz"
        starts = [design.timing.start for design in designs]
        np.savez(path, logs=LogRates.of(cells.count, cells.exposure, 0).values, starts=starts)
        run(Path(__file__).parent / "peers" / "diff_diff_laws.py", path, python=PEER_PYTHON)
        return dict(np.load(path))
