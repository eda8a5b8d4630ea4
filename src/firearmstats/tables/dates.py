"""Text to dates, each with the length of time it names: a day, week, month, quarter or year."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

import polars as pl

from firearmstats.core.errors import InputError

_SPANISH_MONTHS = [
    "enero",
    "febrero",
    "marzo",
    "abril",
    "mayo",
    "junio",
    "julio",
    "agosto",
    "septiembre",
    "octubre",
    "noviembre",
    "diciembre",
]
MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_TIME = r"(?i)[T ,]+(at )?\d{1,2}:\d{2}.*$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_REMARK = re.compile(r" ?[(\[].*[)\]]$| ?[*\u2020\u2021]+$|[ -]+(ytd|to date|provisional|partial|prelim\w*)$")
_SLASHED = re.compile(r"(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d{2})")
_SHORT_SERIAL = re.compile(r"(?!(18|19|20)\d\d|9+$)[1-9]\d{2,3}")
_REMEMBERED = 2**17
"""Spellings. The files of one study hold the same dates again and again."""
_EXCEL_ORIGIN = date(1899, 12, 30)

Parsed = tuple[int, int, int, str]


@dataclass(frozen=True)
class Dates:
    """`first_day` and `precision` are null where a cell is not a date."""

    first_day: pl.Series
    precision: pl.Series
    order: str | None = None
    """For dates like 8/1/1966: `month first` or `day first`."""
    order_shown: bool = True
    """False when every such date could be read either way."""


def month_number(word: str) -> int | None:
    word = word.casefold().rstrip(".")
    if word in _SPANISH_MONTHS:
        return _SPANISH_MONTHS.index(word) + 1
    return next((n for n, name in enumerate(MONTHS, 1) if len(word) >= 3 and name.startswith(word)), None)


def _full_year(digits: str) -> int:
    """Two digits name the latest such year that is not in the future: 66 is 1966."""
    this_year = date.today().year
    return int(digits) if len(digits) > 2 else this_year - (this_year - int(digits)) % 100


def _checked(day: date, precision: str = "day") -> Parsed:
    return day.year, day.month, day.day, precision


def _parse_digits(digits: str, years: bool) -> Parsed | None:
    if len(digits) <= 4 or (years and len(digits) == 5):
        return (int(digits), 1, 1, "year") if years or len(digits) == 4 else None
    if len(digits) == 5:
        return _checked(_EXCEL_ORIGIN + timedelta(int(digits)))
    if len(digits) >= 12:
        return _checked(date(1970, 1, 1) + timedelta(milliseconds=int(digits)))
    if len(digits) == 6:
        return _checked(date(int(digits[:4]), int(digits[4:]), 1), "month")
    # No month is 13 or more, so 03251960 can only be month first.
    return _checked(date.fromisoformat(digits[4:] + digits[:4] if digits[4:6] in ("18", "19", "20") else digits))


def _parse_words(text: str) -> Parsed | None:
    """A date with a month's name in it."""
    parts = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text))
    words = [part for part in parts if part.isalpha()]
    numbers = [part for part in parts if part.isdigit()]
    month = month_number(words[0]) if len(words) == 1 else None
    if month is None or len(numbers) not in (1, 2):
        return None
    if len(numbers[0]) == 4:
        numbers.reverse()
    if len(numbers) == 1:
        # In `Mar 3` the number is a day, and there is no year.
        return _checked(date(_full_year(numbers[0]), month, 1), "month") if len(numbers[0]) > 1 else None
    return _checked(date(_full_year(numbers[1]), month, int(numbers[0])))


@lru_cache(_REMEMBERED)
def _parse(text: str, day_first: bool, years: bool) -> Parsed | None:
    if found := re.fullmatch(r"(\d{4})[-/. ](\d{1,2})[-/. ](\d{1,2})", text):
        return _checked(date(*map(int, found.groups())))
    if found := _SLASHED.fullmatch(text):
        month, day = (found[3], found[1]) if day_first else (found[1], found[3])
        return _checked(date(_full_year(found[4]), int(month), int(day)))
    if years and (found := re.fullmatch(r"([12])[,. ](\d{3})", text)):
        return int(found[1] + found[2]), 1, 1, "year"
    if found := re.fullmatch(r"(\d{1,8}|\d{12,13})([.,]0+)?|(\d{5})\.\d+", text):
        return _parse_digits(found[1] or found[3], years)
    if found := re.fullmatch(r"(\d{4})[-/.m](\d{1,2})", text):
        return _checked(date(int(found[1]), int(found[2]), 1), "month")
    if found := re.fullmatch(r"(\d{1,2})[-/.](\d{4})", text):
        return _checked(date(int(found[2]), int(found[1]), 1), "month")
    if found := re.fullmatch(r"(\d{4})[-/ ]*(?:q|qtr |quarter )([1-4])|(?:q|qtr |quarter )([1-4])[-/, ]*(\d{4})", text):
        return int(found[1] or found[4]), 3 * int(found[2] or found[3]) - 2, 1, "quarter"
    if found := re.fullmatch(r".*week.* ending (.+)", text):
        end = _parse(found[1], day_first, years)
        return end and _checked(date(*end[:3]) - timedelta(6), "week")
    if found := re.fullmatch(r"(\d{4})[- ]?w(?:eek )?(\d{1,2})", text):
        return _checked(date.fromisocalendar(int(found[1]), int(found[2]), 1), "week")
    if re.fullmatch(r"\d\.\d+e\+?0?3", text) and float(text).is_integer():
        return int(float(text)), 1, 1, "year"
    return _parse_words(text)


def _day_order(texts: list[str], where: str, tolerant: bool) -> tuple[str | None, bool]:
    """Which of day and month comes first, and whether the column itself shows it."""
    slashed = [found for text in texts if (found := _SLASHED.fullmatch(text))]
    if not slashed:
        return None, True
    day_first = [found[0] for found in slashed if 31 >= int(found[1]) > 12 >= int(found[3])]
    month_first = [found[0] for found in slashed if 31 >= int(found[3]) > 12 >= int(found[1])]
    if tolerant and 4 * min(len(day_first), len(month_first)) < max(len(day_first), len(month_first)):
        return "day first" if len(day_first) > len(month_first) else "month first", True
    if day_first and month_first:
        raise InputError(
            f"{where} mixes day-first dates ({day_first[0]}) with month-first dates ({month_first[0]}). "
            "Write them all one way, best as 2012-12-14."
        )
    if day_first or month_first:
        return "day first" if day_first else "month first", True
    # 1/2/2020, 1/3/2020, 1/4/2020 and so on are the firsts of months.
    for order, day, month in (("day first", 1, 3), ("month first", 3, 1)):
        if all(int(found[day]) == 1 for found in slashed) and len({found[month] for found in slashed}) > 3:
            return order, True
    return "day first" if slashed[0][2] == "." else "month first", all(f[1] == f[3] for f in slashed)


@lru_cache(_REMEMBERED)
def _tidy(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _WEEKDAY.sub("", _REMARK.sub("", text))


def _with_short_serials(texts: list[str]) -> list[str]:
    """Pad a spreadsheet's day numbers from before May 1927, if most others are day numbers and these are no years."""
    if 2 * sum(len(text) == 5 and text.isdecimal() for text in texts) <= len(texts):
        return texts
    return [text.zfill(5) if _SHORT_SERIAL.fullmatch(text) else text for text in texts]


def to_dates(text: pl.Series, where: str, years: bool = False, tolerant: bool = False) -> Dates:
    """Read a column of dates. With `years`, any plain number is a year, not a spreadsheet's day number.

    If `tolerant`, a few dates in the other order of day and month are null, and not an error.
    """
    if text.str.contains(":", literal=True).any():
        text = text.str.replace(_TIME, "")
    spellings = text.drop_nulls().unique(maintain_order=True)
    tidy = [_tidy(spelling) for spelling in spellings]
    tidy = tidy if years else _with_short_serials(tidy)
    order, shown = _day_order(tidy, where, tolerant)
    parsed: list[Parsed | tuple[None, None, None, None]] = []
    for spelling in tidy:
        try:
            found = _parse(spelling, order == "day first", years)
        except (ValueError, OverflowError):
            found = None
        parsed.append(found or (None, None, None, None))
    schema = {"year": pl.Int32, "month": pl.Int8, "day": pl.Int8, "precision": pl.String}
    known = pl.DataFrame(parsed, schema=schema, orient="row").select(
        "precision", text=spellings, first_day=pl.date("year", "month", "day")
    )
    dates = text.to_frame("text").join(known, on="text", how="left", maintain_order="left")
    return Dates(dates["first_day"], dates["precision"], order, shown)
