"""Text to moments in time."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.tables.dates import to_dates

MOMENT = pl.Datetime("ms", "UTC")
_CLOCK = (
    r"(?i)[T ,]+(?:at )?(?<hour>[0-9]{1,2}):(?<minute>[0-9][0-9])(?::(?<second>[0-9][0-9](?:\.[0-9]+)?))? "
    r"?(?<half>[ap]m)? ?"
    r"(?<zone>[a-z]{1,4}\b)? ?(?:(?<east>[+-][0-9][0-9]):?(?<east_minutes>[0-9][0-9])?)?"
)
_ZONES = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
}


def require_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"There is no time zone {name!r}. Give one such as America/New_York, or UTC.") from error


def to_times(text: pl.Series, where: str, zone: str = "UTC") -> pl.Series:
    """Moments in UTC, null where a cell names no day. A time that states no offset is read in `zone`.

    Plain numbers are a spreadsheet's days, or seconds, milliseconds or microseconds since 1970, by their size.
    """
    parts, number = text.str.extract_groups(_CLOCK).struct.unnest(), text.cast(pl.Float64, strict=False)
    dates = to_dates(text.str.replace(_CLOCK, " ").set((number > 1e8).fill_null(False), None), where)
    hour, half, east = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase(), pl.col("east")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    seconds = hour * 3600 + pl.col("minute").cast(pl.Int64) * 60 + pl.col("second").cast(pl.Float64).fill_null(0)
    seconds = pl.coalesce(seconds, pl.when(pl.lit(number) < 1e5).then(pl.lit(number) % 1 * 86_400), 0)
    clock = (pl.when(dates.precision == "day").then(dates.first_day.cast(pl.Int64)) * 86_400 + seconds) * 1000
    minutes = pl.col("east_minutes").cast(pl.Int64).fill_null(0) * (1 - 2 * east.str.starts_with("-"))
    named = pl.col("zone").str.to_uppercase().replace_strict(_ZONES, default=None, return_dtype=pl.Int64)
    offset = pl.coalesce(east.cast(pl.Int64) * 60 + minutes, named * 60)
    local = clock.round().cast(pl.Int64).cast(pl.Datetime("ms"))
    local = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    since_1970 = pl.lit(number) * pl.when(number > 1e14).then(1e-3).when(number > 1e11).then(1.0).otherwise(1e3)
    moment = (
        pl.when(pl.lit(number).is_between(1e8, 1e16))
        .then(since_1970)
        .when(east.is_null() & pl.col("zone").is_null())
        .then(local)
        .otherwise(clock - offset * 60_000)
    )
    return parts.select(moment.round().cast(pl.Int64).cast(MOMENT).alias(text.name)).to_series()


def to_time(setting: str, value: str | datetime, zone: str) -> datetime:
    moment: datetime | None = to_times(pl.Series([str(value)]), setting, zone)[0]
    if moment is None:
        raise InputError(f"{setting} cannot be {value!r}. Write it like 2012-12-14 09:40, or 2012-12-14T14:40Z.")
    return moment
