"""What each column holds, judged on an even sample of the rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from firearmstats.tables.numbers import SUPPRESSED, UNKNOWN

SAMPLE = 2_000
_MOST_CELLS = 150_000
_WHOLE = re.compile(r"(\d+|[1-9]\d{0,2}([,. '\u2019\u00a0\u202f]\d{3})+)([.,]0+)?( ?[*\u2020\u2021\u00a7^]+|\[\w+\])?")
_NUMBER = re.compile(r"[-+\u2212($]*[\d.,\s]*\d[\d.,\s]*([eE][-+]?\d+)?[%)*]*")
_NOTHING = re.compile(f"{UNKNOWN}|^-9+$|^x$")
_HIDDEN = re.compile(SUPPRESSED)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?e\+?\d{1,2}")


def _whole_digits(value: str) -> str:
    """The digits of a whole number that is not negative, however it is written. Any other value has none."""
    if _WHOLE.fullmatch(value):
        return re.sub(r"[.,]0{1,2}$|\D", "", value)
    return f"{float(value):.0f}" if _SCIENTIFIC.fullmatch(value) and float(value).is_integer() else ""


@dataclass(frozen=True)
class Profile:
    """One column's sample."""

    sample: pl.Series

    @cached_property
    def values(self) -> Counter[str]:
        """How often each value stands, in lower case, apart from blanks and words such as `unknown`."""
        every = Counter(map(str.lower, self.sample.drop_nulls().to_list()))
        return Counter({value: times for value, times in every.items() if not _NOTHING.search(value)})

    @cached_property
    def filled(self) -> int:
        return self.values.total()

    def share(self, pattern: str) -> float:
        """The share of the filled cells in which the pattern is found."""
        search = re.compile(pattern).search
        return sum(times for value, times in self.values.items() if search(value)) / max(self.filled, 1)

    @cached_property
    def _tallies(self) -> Counter[str]:
        tallies = Counter[str]()
        for value, times in self.values.items():
            if value.isdigit() or _whole_digits(value):
                tallies["whole"] += times
            elif _NUMBER.fullmatch(value):
                tallies["other number"] += times
            else:
                tallies["hidden" if _HIDDEN.search(value) else "text"] += times
        return tallies

    @property
    def numeric(self) -> float:
        """The share of numbers among the cells that are filled and not suppressed."""
        numbers = self._tallies["whole"] + self._tallies["other number"]
        return numbers / max(numbers + self._tallies["text"], 1)

    @property
    def whole(self) -> float:
        """The share of the numbers that are whole and not negative."""
        return self._tallies["whole"] / max(self._tallies["whole"] + self._tallies["other number"], 1)

    @property
    def holds_counts(self) -> bool:
        return self.numeric >= 0.8 and self.whole >= 0.9

    @cached_property
    def sizes(self) -> list[int]:
        """The whole numbers, in order."""
        return sorted(int(digits[:15]) for digits in map(_whole_digits, self.values.elements()) if digits)

    @property
    def is_binary(self) -> bool:
        return self.holds_counts and self.sizes[-1] <= 1


def profiles(cells: pl.DataFrame) -> dict[str, Profile]:
    """A profile of each column. Rows are drawn by the golden ratio, which falls in step with no order of keys."""
    size = max(100, min(SAMPLE, _MOST_CELLS // max(cells.width, 1)))
    if cells.height > size:
        cells = cells[(pl.int_range(size, eager=True) * 0.6180339887 % 1 * cells.height).cast(pl.Int64).unique().sort()]
    return {column.name: Profile(column) for column in cells}
