"""Cell-key perturbation, rounding and a threshold rule: the arithmetic behind the gate.

The cell-key method is that of Thompson, Broadfoot and Elazar (2013). Proportional noise and the flattening of extreme
contributors follow Diffix Elm. docs/methods/risk.md gives the formulas.
"""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from firearmstats.core.arrays import Floats, Integers

_NOISE = 0.3
"""This is the least standard deviation of a count's noise, as a share of the rounding base."""
_DIGITS = 3
_FLATTENED = 2
"""This many people, those who give most to a sum, count for no more than the next."""
_MEAN_NOISE, _RELATIVE_NOISE = 1 / 8, 1 / 10
"""A mean is withheld if its noise passes the second share of it. If any value is negative, a mean near zero says
something, so the noise must also pass the first share of the standard deviation."""
_VARIANCE_NOISE = 1 / 3
"""A standard deviation is withheld if the noise passes this share of the variance."""


def to_step(value: float, step: float, towards: str = "nearest") -> float:
    """Round to a multiple of `step`, with no trace of binary fractions and no negative zero."""
    steps = math.ceil(value / step) if towards == "up" else math.floor(value / step + 0.5 * (towards == "nearest"))
    return round(steps * step, 12) + 0.0


def to_digits(value: float, digits: int) -> float:
    """Round to significant digits."""
    return float(f"{value:.{digits}g}")


def _largest(values: Floats | Integers) -> float:
    """Give the largest absolute value."""
    return float(max(values.max(), -values.min()))


def _normal(*parts: object) -> float:
    """Draw the standard normal deviate that belongs to these parts."""
    bits = int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest())
    return NormalDist().inv_cdf((bits + 0.5) / 2**48)


@dataclass(frozen=True)
class Cell:
    """The rows behind one figure: each one's person, and its date as a number of days."""

    person: Integers
    day: Integers

    @cached_property
    def each(self) -> Integers:
        """Count each person's rows."""
        return np.bincount(self.person, minlength=_FLATTENED + 1)

    @cached_property
    def people(self) -> int:
        """Count the people."""
        return int(np.count_nonzero(self.each))

    @cached_property
    def key(self) -> str:
        """Hash the rows' dates. The same rows have the same key in any order, table, run or folder."""
        first = int(self.day.min()) if len(self.day) else 0
        # Sales come in order of date, and then a search counts each day's faster than a pass does.
        if len(self.day) and (self.day[:-1] <= self.day[1:]).all():
            daily = np.diff(np.searchsorted(self.day, np.arange(first, self.day[-1] + 2, dtype=self.day.dtype)))
        else:
            daily = np.bincount(self.day - first)
        return f"{first} {hashlib.blake2b(daily.astype('<i8').tobytes()).hexdigest()}"


@dataclass(frozen=True)
class Perturbation:
    """The rules for one run. Each method gives None for a figure that rests on too few people."""

    smallest: int
    secret: str

    @property
    def base(self) -> int:
        """Give the number that every published count is a multiple of."""
        return 1 if self.smallest == 1 else 5 if self.smallest <= 6 else 10 * math.ceil((self.smallest - 1) / 10)

    @property
    def threshold(self) -> float:
        """Give the least count, after noise, that is rounded to one that is shown."""
        return self.base * (math.ceil(self.smallest / self.base) - 0.5)

    @property
    def least_sd(self) -> float:
        """Give the standard deviation of the noise in a count of people."""
        return _NOISE * self.base

    @property
    def error_variance(self) -> float:
        """Give the variance that noise and rounding add to a count of people."""
        return self.least_sd**2 + self.base**2 / 12

    def _deviate(self, cell: Cell, figure: object) -> float:
        """Draw a cell's noise, in two halves.

        One depends on the cell alone, so that reruns cannot average it away. The other depends on the whole run too,
        so that the cells that changed between two runs cannot be told from those that did not.
        """
        return (_normal(cell.key, figure) + _normal(cell.key, figure, self.secret)) / math.sqrt(2)

    def _sum(self, cell: Cell, each: Floats | Integers, unit: float) -> float:
        """Flatten and perturb a sum. `each` has each person's part, and no single row gives more than `unit`.

        Noise large enough to hide someone with a hundred sales would spoil the figure, so such a part is cut down.
        """
        largest = each.max()
        if largest > self.base * unit:
            heavy = np.sort(each[each > self.base * unit])
            largest = heavy[-_FLATTENED - 1] if len(heavy) > _FLATTENED else self.base * unit
            each = np.minimum(each, largest)
        flattened = float(each.sum())
        sd = max(self.least_sd * unit, float(largest) / 2)
        return flattened + sd * self._deviate(cell, to_digits(flattened, 9))

    def people(self, cell: Cell) -> int | None:
        """Protect the number of people. The threshold applies after the noise too, so a blank marks no exact limit."""
        count = int(to_step(cell.people + self.least_sd * self._deviate(cell, float(cell.people)), self.base))
        return count if min(count, cell.people) >= self.smallest else None

    def ample(self, cell: Cell) -> bool:
        """Say whether a cell has a rounding step more people than it needs to be shown.

        This has noise of its own. A choice by the published count would favour the cells whose noise is upward.
        """
        least = self.threshold + self.base
        return cell.people + self.least_sd * self._deviate(cell, "ample") >= least and self.people(cell) is not None

    def rows(self, cell: Cell) -> int | None:
        """Protect the number of rows, which is shown only if the number of their people could be."""
        people = self.people(cell)
        return people and max(int(to_step(self._sum(cell, cell.each, 1), self.base)), people)

    def total(self, cell: Cell, values: Floats) -> float | None:
        """Protect a sum of values that are not negative."""
        if self.people(cell) is None:
            return None
        return to_digits(
            max(self._sum(cell, np.bincount(cell.person, values, _FLATTENED + 1), values.max()), 0), _DIGITS
        )

    def _noise(self, cell: Cell, values: Floats, figure: str) -> tuple[float, float]:
        """Give the noise for a sum of deviations, and its standard deviation, which covers any one person's part."""
        sd = max(self.least_sd * _largest(values), _largest(np.bincount(cell.person, values)))
        return sd * self._deviate(cell, (figure, to_digits(sd, 6))), sd

    def mean(self, cell: Cell, values: Floats) -> float | None:
        """Protect a mean. One that a few people dominate is withheld."""
        if self.people(cell) is None:
            return None
        mean = values.mean()
        deviations = values - mean
        noise, sd = self._noise(cell, deviations, "mean")
        signed = values.min() < 0
        spread = math.sqrt(deviations @ deviations / len(values)) if signed else 0
        if sd / len(values) > max(_MEAN_NOISE * spread, _RELATIVE_NOISE * abs(mean)):
            return None
        mean += noise / len(values)
        return to_digits(mean if signed else max(mean, 0), _DIGITS)

    def sd(self, cell: Cell, values: Floats) -> float | None:
        """Protect a standard deviation. One that a few people dominate is withheld."""
        if self.people(cell) is None:
            return None
        squares = (values - values.mean()) ** 2
        noise, sd = self._noise(cell, squares, "variance")
        variance = (squares.sum() + noise) / (len(values) - 1)
        return (
            to_digits(math.sqrt(variance), _DIGITS) if sd < _VARIANCE_NOISE * squares.sum() and variance > 0 else None
        )

    def tally(self, exact: float, *label: object) -> int | None:
        """Protect a count whose rows are not at hand. Rounding it first stands in for the cell's half of the noise."""
        noise = self.least_sd * _normal(float(exact), label, self.secret)
        count = int(to_step(to_step(exact, self.base) + noise, self.base))
        return count if min(count, exact) >= self.smallest else None

    def step_for(self, people: int) -> float:
        """Give the finest of the steps 0.001, 0.002, 0.005, 0.01 and so on that is at least one person's share."""
        share = 1 / (self.tally(people) or self.smallest)
        return next(step for power in (1000, 100, 10, 1) for lead in (1, 2, 5) if (step := lead / power) >= share)
