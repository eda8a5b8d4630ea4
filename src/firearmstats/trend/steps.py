"""The explanations made of flat stretches: constant, one step and several steps.

Given the noise, stretches are independent, so the sum over every set of dates is a recursion
(as in Fearnhead, 2006). Carrying the level on a grid makes it linear in the length of the series.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from firearmstats.core.arrays import Floats, log_sum, normalise
from firearmstats.trend.levels import Grid, OneStep, level_grid, likelihood_tables, split_at_each_date, stretch_logs
from firearmstats.trend.model import Curve, Problem
from firearmstats.trend.noise import Lattice, Noise

EXPECTED_STEPS = 1.5
"""Each date has a step with prior odds of this over the number of dates, given two steps or more."""

_CELLS_AT_ONCE = 1_500_000
_NEXT = np.array([[0.0, 1, 0], [0, 0, 1], [0, 0, 1]])
"""A step moves the tally of steps so far from none to one, or from one or more to several."""


@dataclass(frozen=True)
class SeveralSteps:
    curve: Curve
    dates: Floats
    """The probability that each period is the first at a new level."""


def _scaled(opening: Floats, continuing: Floats) -> tuple[Floats, Floats, Floats]:
    """The tables as probabilities, period first, and the log of the scale taken out."""
    top = np.maximum(opening.max(axis=-1), continuing.max(axis=-1))[..., None]
    first, second = (np.exp(np.maximum(table - top, -300)).swapaxes(0, 1)[:, :, None] for table in (opening, continuing))
    return first, second, top.sum(axis=(1, 2))


def _forward(opening: Floats, continuing: Floats, moves: Floats, states: Floats | None = None) -> Floats:
    """The log probability of the data and several steps. `states`, if given, receives each filter."""
    state = opening[0] * np.array([1.0, 0, 0])[:, None]
    scales = np.empty(opening.shape[:2])
    for period in range(len(opening)):
        if period:
            state *= continuing[period]
            state += (tallies @ moves)[..., None] * opening[period]  # noqa: F821
        tallies = state.sum(axis=-1)
        scale = tallies.sum(axis=-1, keepdims=True)
        tallies /= scale
        state /= scale[..., None]
        scales[period] = scale[:, 0]
        if states is not None:
            states[period] = state
    return np.asarray(np.log(scales).sum(axis=0) + np.log(np.maximum(tallies[:, 2], 1e-300)))


def _smooth(opening: Floats, continuing: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """By period and noise: the posterior of the level, and the probability of a step."""
    states = np.empty((*opening.shape[:2], 3, opening.shape[-1]))
    _forward(opening, continuing, moves, states)
    tallies = states.sum(axis=-1)
    stepping = np.zeros((*opening.shape[:2], 3))
    future = np.zeros_like(states[0]) + np.array([0.0, 0, 1])[:, None]
    for period in range(len(opening) - 1, 0, -1):
        states[period] *= future
        through_step = (future * opening[period]).sum(axis=-1) @ moves.T
        future *= continuing[period]
        future += through_step[..., None]
        scale = future.max(axis=(1, 2), keepdims=True)
        future /= scale
        stepping[period] = through_step / scale[:, 0]
    states[0] *= future
    levels = states.sum(axis=2) + 1e-300
    totals = levels.sum(axis=-1)
    dates = np.zeros_like(totals)
    dates[1:] = (stepping[1:] * tallies[:-1]).sum(axis=-1) / totals[:-1]
    return levels / totals[..., None], dates


class Steps:
    """The three explanations share their tables, and so one lattice."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._grid = level_grid(problem)
        dates = problem.size - 1
        odds = EXPECTED_STEPS / dates
        self._moves = odds * _NEXT
        self._log_prior_total = np.log((1 + odds) ** dates - 1 - dates * odds)
        lattice = Lattice(problem, self.log_evidences, self._batch(self._grid))
        self.constant = lattice.integrate(0, problem.typical / problem.exposure)
        self.step = lattice.integrate(1, problem.pilot.one_split)
        self.steps = lattice.integrate(2, problem.pilot.all_splits)

    def _batch(self, grid: Grid) -> int:
        return max(1, _CELLS_AT_ONCE // (self._problem.size * len(grid.nodes)))

    def log_evidences(self, correlation: Floats, dispersion: Floats) -> Floats:
        """A row for each noise: constant, one step, several steps."""
        tables = likelihood_tables(self._problem, self._grid, correlation, dispersion)
        head, tail = (log_sum(logs, axis=-1) for logs in stretch_logs(*tables))
        step = log_sum(head[:, :-1] + tail[:, 1:], axis=-1) - np.log(self._problem.size - 1)
        opening, continuing, scale = _scaled(*tables)
        several = _forward(opening, continuing, self._moves) + scale - self._log_prior_total
        return np.column_stack([head[:, -1], step, several])

    def _tables(self, grid: Grid, noise: Noise) -> Iterator[tuple[Floats, Floats, Floats]]:
        size = self._batch(grid)
        for part in (slice(start, start + size) for start in range(0, len(noise.weight), size)):
            yield noise.weight[part], *likelihood_tables(self._problem, grid, noise.correlation[part], noise.dispersion[part])

    def constant_curve(self) -> Curve:
        grid = level_grid(self._problem, 0.5)
        mass = sum(
            weight * normalise(opening[0] + continuing[1:].sum(axis=0))
            for batch in self._tables(grid, self.constant.bulk(0.97, 12))
            for weight, opening, continuing in zip(*batch, strict=True)
        )
        level = grid.curve(np.atleast_2d(mass))
        return Curve(*(np.repeat(value, self._problem.size) for value in (level.mean, level.lower, level.upper)))

    def one_step(self) -> OneStep:
        grid = level_grid(self._problem, 0.5)
        before, after = np.zeros((2, self._problem.size - 1, len(grid.nodes)))
        joint = np.zeros((len(grid.nodes),) * 2)
        for batch in self._tables(grid, self.step.bulk(0.995, 40)):
            for weight, opening, continuing in zip(*batch, strict=True):
                logs, early, late = split_at_each_date(*stretch_logs(opening, continuing))
                dates = weight * normalise(logs)[:, None]
                before += dates * early
                after += dates * late
                likely = dates[:, 0] > 1e-12
                joint += (dates * early)[likely].T @ late[likely]
        return OneStep(grid, before, after, joint)

    def several_steps(self) -> SeveralSteps:
        grid = level_grid(self._problem, 0.8)
        mass, dates = np.zeros((self._problem.size, len(grid.nodes))), np.zeros(self._problem.size)
        for weight, *tables in self._tables(grid, self.steps.bulk(0.9, 8)):
            levels, stepping = _smooth(*_scaled(*tables)[:2], self._moves)
            mass += weight @ levels
            dates += stepping @ weight
        return SeveralSteps(grid.curve(mass), dates)
