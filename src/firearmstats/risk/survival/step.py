"""The step that describes risk over time. Its tables are built from sums that have passed the gate."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from firearmstats.core import progress
from firearmstats.core.arrays import Floats
from firearmstats.core.result import Check
from firearmstats.core.storage.writing import scratch
from firearmstats.risk.cohort.audit import unusable_spans
from firearmstats.risk.cohort.predictors import Spans
from firearmstats.risk.disclosure.figures import ERROR_VARIANCE, people_where, total_of
from firearmstats.risk.disclosure.gate import Gate, Protected, stacked
from firearmstats.risk.disclosure.release import Step, worded
from firearmstats.risk.disclosure.vault import Vault
from firearmstats.risk.records.disk import SLICE, Frame, OnDisk, saved, side_by_side
from firearmstats.risk.records.residents import residents_of
from firearmstats.risk.records.study import Study
from firearmstats.risk.survival import sentences
from firearmstats.risk.survival.estimators import aalen_johansen_jumps, incidence_interval, poisson_interval
from firearmstats.risk.survival.follow_up import (
    OTHER_DEATH,
    SUICIDE,
    purchase_days,
    since_first_purchase,
    since_latest_purchase,
    usable_spans,
)
from firearmstats.risk.survival.general_population import YEAR, Lexis, state_rates

_LAST_DAYS = (365, 30, 1826, 90, 3652, 730, 180, 7305, 7)
"""Intervals may end on these days after a purchase. The earlier in this list, the sooner one is kept."""
_FOR_EVER = 10**6
_LEAST_FOLLOWED = 0.1
"""Cumulative incidence is given while at least this share of the people is still followed."""
_DAYS = pl.col("days")


def merged_cuts(suicides: pl.DataFrame, gate: Gate, longest: int) -> list[int]:
    """Give the lengths of spell that end each interval, from 0. Every interval but the last has enough deaths."""
    cuts = [0, _FOR_EVER]
    for cut in (day + 1 for day in _LAST_DAYS if day < longest):
        at = bisect(cuts, cut)
        parts = [(cuts[at - 1], cut), (cut, cuts[at])]
        closed = (suicides.filter(_DAYS.is_between(*part, "right")) for part in parts if part[1] < _FOR_EVER)
        if all(map(gate.ample, closed)):
            cuts.insert(at, cut)
    return cuts


def _numbers(table: pl.DataFrame, *names: str) -> Iterator[Floats]:
    """Give columns as arrays, with NaN for a blank."""
    return (table[name].cast(pl.Float64).to_numpy() for name in names)


def _with_ratio(table: pl.DataFrame, name: str, count: str, denominator: pl.Expr, gate: Gate) -> pl.DataFrame:
    """Add a Poisson count over a denominator, with its interval."""
    counts, noise = _numbers(table, count, "noise")
    lower, upper = poisson_interval(counts, noise, gate.threshold)
    tops = {name: pl.col(count), "lower": pl.lit(lower), "upper": pl.lit(upper)}
    ratios = {column: pl.when(denominator > 0).then(top / denominator) for column, top in tops.items()}
    return table.with_columns(**ratios).fill_nan(None).drop("noise")


def _time_within(spells: Frame, since: int, until: int, lexis: Lexis | None) -> pl.DataFrame:
    """Cut out the part of each spell that lies in an interval, with its `years` and any death in it."""

    def cut(part: pl.DataFrame) -> pl.DataFrame:
        years = ((_DAYS.clip(upper_bound=until) - since) / YEAR).cast(pl.Float32)
        rows = part.select("person", "date", died=SUICIDE & (until >= _DAYS), years=years)
        if lexis is None:
            return rows
        expected = pl.Series(lexis.expected(part, since, until), dtype=pl.Float32)
        dead = part.filter(rows["died"])
        compared = rows["died"].to_numpy(writable=True)
        compared[rows["died"].arg_true().to_numpy()] = lexis.covers(dead, dead["days"].to_numpy() - 1)
        return rows.with_columns(expected=expected, compared=compared)

    reaching = spells.filter(since < _DAYS)
    return pl.concat(map(cut, [reaching.lazy().head(0).collect(), *reaching.iter_slices(SLICE)]))


def hazard_tables(spells: Frame, lexis: Lexis | None, gate: Gate) -> dict[str, Protected]:
    """Tabulate the `hazard` by time since the latest purchase, and with the state's rates the `mortality_ratio`."""
    longest = spells.select(_DAYS.max()).item()
    cuts = merged_cuts(spells.filter(SUICIDE).select("person", "date", "days"), gate, longest)
    measures = {"deaths": people_where(pl.col("died")), "person_years": total_of("years"), "noise": ERROR_VARIANCE}
    if lexis is not None:
        measures |= {"observed": people_where(pl.col("compared")), "expected": total_of("expected")}
    sums = stacked(
        gate.overall(_time_within(spells, since, until, lexis), **measures).labelled(
            since_latest_purchase=sentences.interval(since, None if until == _FOR_EVER else until - 1)
        )
        for since, until in pairwise(cuts)
        if since < longest
    )

    def hazard(own: pl.DataFrame) -> pl.DataFrame:
        counts = own.select("since_latest_purchase", "deaths", "person_years", "noise")
        return _with_ratio(counts, "rate_per_100000", "deaths", pl.col("person_years") / 100_000, gate)

    def mortality_ratio(own: pl.DataFrame) -> pl.DataFrame:
        counts = own.select("since_latest_purchase", "observed", pl.col("expected").replace(0, None), "noise")
        return _with_ratio(counts, "smr", "observed", pl.col("expected"), gate)

    return {"hazard": sums.derive(hazard)} | ({"mortality_ratio": sums.derive(mortality_ratio)} if lexis else {})


def _as_incidence(sums: pl.DataFrame, whole: pl.DataFrame) -> pl.DataFrame:
    """Lay out each cause's cumulative incidence per 1,000, with its interval."""
    table = sums.select("since_first_purchase", "at_risk")
    (people,) = _numbers(whole, "people")
    for cause in ("firearm_suicide", "other_death"):
        incidence, squares, at_risk, noise = _numbers(sums, cause, f"{cause}_squares", "at_risk", "noise")
        lower, upper = incidence_interval(incidence, squares, people, at_risk, noise)
        ends = {"per_1000": incidence, "lower": lower, "upper": upper}
        table = table.with_columns(pl.Series(f"{cause}_{name}", 1000 * own) for name, own in ends.items())
    return table.fill_nan(None)


def incidence_table(spells: pl.DataFrame, gate: Gate) -> Protected | None:
    """Tabulate the cumulative incidence of firearm suicide and of other deaths, from one spell for each person."""
    days = spells["days"].to_numpy()
    jumps = aalen_johansen_jumps(days, spells["cause"].is_not_null().to_numpy())
    dead = spells.drop_nulls("cause").with_columns(jump=pl.lit(pl.Series(jumps)).gather(_DAYS))
    dead = dead.with_columns(square=pl.col("jump") ** 2)
    longest = int(np.quantile(days, 1 - _LEAST_FOLLOWED, method="lower")) if len(days) else 0
    rows = []
    for cut in merged_cuts(dead.filter(SUICIDE), gate, longest)[1:-1]:
        sums = gate.overall(
            dead.filter(cut >= _DAYS),
            firearm_suicide=total_of("jump", SUICIDE),
            firearm_suicide_squares=total_of("square", SUICIDE),
            other_death=total_of("jump", OTHER_DEATH),
            other_death_squares=total_of("square", OTHER_DEATH),
            noise=ERROR_VARIANCE,
        )
        followed = gate.overall(spells, at_risk=people_where(cut <= _DAYS))
        rows.append(sums.derive(pl.DataFrame.hstack, followed).labelled(since_first_purchase=sentences.span(cut - 1)))
    return stacked(rows).derive(_as_incidence, gate.overall(spells, people=people_where())) if rows else None


def _general_population(spells: Frame, deaths: Frame, study: Study, spans: Spans) -> tuple[Lexis | None, list[Check]]:
    """Lay out the state's rates if the study allows, and say how much of the follow-up they miss."""
    name = "general population"
    if study.residents is None:
        message = "To compare purchasers with the state's population, give it by age and sex under [residents]."
        return None, [Check(name, None, message, quiet=True)]
    rates = state_rates(deaths, residents_of(study.residents, study.state), spans)
    lexis = Lexis.of(rates, study.deaths.first, study.deaths.through)
    missed = sum(map(lexis.days_missed, spells.iter_slices(SLICE))) / spells.select(_DAYS.cast(pl.Int64).sum()).item()
    remedy = "Check the years, ages and sexes under [residents], and the sexes and birth dates of sales and deaths."
    if missed == 1:
        return None, [Check(name, False, f"No purchaser can be compared with the state's population. {remedy}")]
    if missed > 0.05:
        message = f"Over 5% of follow-up has no rate to compare with, and is left out of the mortality ratios. {remedy}"
        return lexis, [Check(name, None, message)]
    return lexis, []


def survival_step(cohort: Step, linked: Step, records: Step, study: Study, vault: Vault) -> Step:
    """Describe risk over time, from every sale with any usable follow-up."""
    sales, deaths = side_by_side(records.frames["sales"], linked.frames["sales"]), records.frames["deaths"]
    spans = usable_spans(study.deaths, unusable_spans(cohort.frames["years"].select(pl.all())))
    gate = Gate.of(study, cohort.frames["cohort"], "over time")
    with progress.step("Following purchasers over time"), scratch(vault.folder) as room:
        purchases = OnDisk.at(saved(purchase_days(sales, deaths, linked.frames["links"].select(pl.all())), room))
        spells = OnDisk.at(saved(since_latest_purchase(purchases.lazy(), spans), room))
        if not gate.shows(spells.filter(SUICIDE).select("person", "date")):
            return Step()
        lexis, checks = _general_population(spells, deaths, study, spans)
        tables = hazard_tables(spells, lexis, gate)
        people = since_first_purchase(purchases.lazy(), spans).drop("age", "female").collect()
        if (incidence := incidence_table(people, gate)) is not None:
            tables["cumulative_incidence"] = incidence
    return vault.kept(Step({}, tables, checks, [worded(sentences.over_time, tables)]))
