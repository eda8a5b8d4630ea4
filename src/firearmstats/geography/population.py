"""Yearly populations of the nation and its states, from the US Census Bureau."""

from functools import cache

import polars as pl

from firearmstats.geography.bundled import bundled
from firearmstats.geography.states import STATES

CREDIT = "Population: US Census Bureau estimates."
YEARS_CARRIED = 3
"""The newest estimate stands in for this many later years, since estimates come out late."""


@cache
def census_population(by_state: bool) -> pl.DataFrame:
    """`year` and `population`, of the nation or of each `state`."""
    if by_state:
        wide = pl.read_csv(bundled("state_population_thousands.csv"))
        table = wide.unpivot(index="state", variable_name="year", value_name="thousands").with_columns(
            pl.col("state").replace(STATES), pl.col("year").cast(pl.Int64)
        )
    else:
        table = pl.read_csv(bundled("us_population_yearly.csv"))
    newest = table.filter(pl.col("year") == pl.col("year").max())
    carried = [newest.with_columns(pl.col("year") + ahead) for ahead in range(1, YEARS_CARRIED + 1)]
    return pl.concat([table, *carried]).with_columns(population=pl.col("thousands") * 1000.0).drop("thousands")


def state_facts(year: int) -> pl.DataFrame:
    """`state`, `population` and `gun_ownership` (percent of adults; null for DC), from the nearest years held."""
    people = census_population(by_state=True)
    people = people.filter(pl.col("year") == pl.lit(year).clip(pl.col("year").min(), pl.col("year").max()))
    owners = pl.read_csv(bundled("gun_ownership_percent.csv"))
    owners = owners.select("state", gun_ownership=pl.col(str(ownership_year(year))).cast(pl.Float64))
    return (
        people.select("state", pl.col("population").cast(pl.Int64)).join(owners, on="state", how="left").sort("state")
    )


def ownership_year(year: int) -> int:
    """The latest estimate that is not after `year`, if there is one."""
    return 2016 if year >= 2016 else 2007
