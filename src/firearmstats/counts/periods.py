"""Years, quarters, months, weeks and days as consecutive whole numbers.

Days are counted from 1 January 1970, as in NumPy and Polars.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import ArrayLike

from firearmstats.core.arrays import Integers
from firearmstats.core.errors import require_choice

PER_YEAR = {"year": 1.0, "quarter": 4.0, "month": 12.0, "week": 365.25 / 7, "day": 365.25}
"""Every kind of period, from the longest to the shortest."""

_MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
_A_MONDAY = 4


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def day_text(day: int) -> str:
    return str(np.datetime64(int(day), "D"))


def is_finer(period: str, other: str) -> bool:
    return PER_YEAR[period] > PER_YEAR[other]


@dataclass(frozen=True)
class Calendar:
    """One kind of period. Weeks start on the weekday of `week_start`, by default Monday."""

    period: str
    week_start: int = _A_MONDAY

    def __post_init__(self) -> None:
        require_choice("period", self.period, PER_YEAR)

    def index(self, days: ArrayLike) -> Integers:
        """The number of the period that holds each day."""
        days = np.asarray(days, dtype=np.int64)
        if self.period in _MONTHS_IN:
            return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) // _MONTHS_IN[self.period]
        return (days - self.week_start) // 7 if self.period == "week" else days

    def first_day(self, index: ArrayLike) -> Integers:
        index = np.asarray(index, dtype=np.int64)
        if self.period in _MONTHS_IN:
            months = (index * _MONTHS_IN[self.period]).astype("datetime64[M]")
            return np.asarray(months.astype("datetime64[D]"), dtype=np.int64)
        return np.asarray(index * 7 + self.week_start if self.period == "week" else index)

    def last_day(self, index: ArrayLike) -> Integers:
        return np.asarray(self.first_day(np.asarray(index) + 1) - 1)

    def labels(self, index: ArrayLike) -> list[str]:
        """`2012`, `2012-Q4`, `2012-12`; a week or a day is named by its first date."""
        numbers = np.asarray(index).tolist()
        if self.period == "year":
            return [str(1970 + number) for number in numbers]
        if self.period == "quarter":
            return [f"{1970 + number // 4}-Q{number % 4 + 1}" for number in numbers]
        if self.period == "month":
            return [f"{1970 + number // 12}-{number % 12 + 1:02}" for number in numbers]
        return list(map(str, self.first_day(index).astype("datetime64[D]")))
