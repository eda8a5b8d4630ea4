"""Incidents, casualties and their ratios by period."""

from collections.abc import Mapping, Sequence

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Chart, LazyCharts, Result, group_column, provenance
from firearmstats.core.wording import listing, number, plural
from firearmstats.counts.series import PEOPLE
from firearmstats.incidents.counting import describe_origin, gap_checks, populations, scope
from firearmstats.incidents.outcomes import KEPT
from firearmstats.incidents.records import Records
from firearmstats.incidents.selection import Selection
from firearmstats.incidents.tally import Tally, tally

_METHODS = (
    "Rows are added up by period. Killed and injured are victims, wherever the source separates them from "
    "shooters. A period of a list with no incident is zero; a number that is unknown is blank, and a total that "
    "lacks a part is marked as a lower bound. Deaths per incident and the fatality rate (killed over killed and "
    "injured) are given only where every part is known. Exposure is the share of the period that the data cover."
)


def _periods(counted: Tally, noun: str) -> pl.DataFrame:
    table = counted.table
    absent = [name for name in ("count", "killed", "injured") if name not in table.columns]
    table = table.with_columns(
        *(pl.lit(None, pl.Int64).alias(name) for name in absent),
        *(pl.lit(0).alias(f"{name} gap") for name in absent),
    )
    killed, victims = pl.col("killed"), pl.col("killed") + pl.col("injured")
    incidents = pl.col("count") if noun == "incidents" else pl.lit(None, pl.Int64)
    whole = pl.col("killed gap") + pl.col("injured gap") == 0
    return table.select(
        "@group",
        "period",
        *([] if noun == "incidents" else [pl.col("count").alias(noun.replace(" ", "_"))]),
        incidents.alias("incidents"),
        "killed",
        "injured",
        victims=victims,
        deaths_per_incident=pl.when(incidents > 0, pl.col("killed gap") == 0).then(killed / incidents),
        fatality_rate=pl.when(victims > 0, whole).then(killed / victims),
        mean_shooter_age="age",
        exposure="exposure",
        lower_bound=~whole | (pl.col("count gap") > 0),
    )


def _summary(counted: Tally, title: str, noun: str, selection: Selection, hidden: bool) -> list[str]:
    table = counted.table
    words = {"count": noun, "killed": "killed", "injured": "injured"}
    totals = [
        f"{'at least ' if hidden or table[f'{name} gap'].sum() else ''}{table[name].sum():,} {word}"
        for name, word in words.items()
        if name in table.columns and table[name].count()
    ]
    first, last = table["period"][0], table["period"][-1]
    span = f"In {first}" if first == last else f"From {first} to {last}"
    lines = [f"{span}, the data from {title}{scope(selection)} hold {listing(totals or ['no known counts'])}."]
    if "killed" in table.columns and table["killed"].sum():
        by_period = table.group_by("period", maintain_order=True).agg(pl.col("killed").sum())
        worst = by_period.row(by_period["killed"].arg_max() or 0)
        lines[0] += f" The most deaths were in {worst[0]} ({worst[1]:,})."
        if "count" in table.columns and noun == "incidents" and table["count"].sum() and not table["killed gap"].sum():
            lines[0] += (
                f" On average {number(float(table['killed'].sum()) / float(table['count'].sum()))} were "
                "killed in an incident."
            )
    left_out = [f"{count:,} ({outcome})" for outcome, count in counted.rows.rows() if outcome != KEPT]
    read = plural(int(counted.rows["count"].sum()), "row")
    lines.append(
        f"Of {read}, these were left out: {listing(left_out, 12)}." if left_out else f"Every row was counted ({read})."
    )
    return lines


def explore(files: Sequence[Records], frame: pl.DataFrame, selection: Selection) -> Result:
    if selection.measure is not None:
        raise InputError("This table gives every measure at once, so leave out measure.")
    if files[0].native and not {"@count", "@killed", "@injured"} & set(frame.columns):
        raise InputError("It is not clear which column holds the counts. Name it with --column count=NAME.")
    source = files[0].source
    counted = tally(files, frame, selection)
    nouns = {"count": source.noun, "killed": "deaths", "injured": "people injured"}
    gaps = [
        check
        for name, noun in nouns.items()
        if name in counted.table.columns
        for check in gap_checks(counted.table, name, noun)
    ]
    origin = describe_origin(files, counted, selection, source.noun, gaps)
    hidden = any(check.name == "suppressed rows" for check in origin.checks)
    periods = _periods(counted, source.noun).with_columns(pl.col("lower_bound") | hidden)
    inputs, credit = list(origin.inputs), origin.credit
    if selection.population is not None or (files[0].native and "@population" in frame.columns):
        people, people_credit, people_inputs = populations(files, frame, selection, counted)
        inputs, credit = inputs + people_inputs, f"{credit} {people_credit}".strip()
        at_risk = pl.col("population") * pl.col("exposure") / PEOPLE
        periods = periods.with_columns(population=people).with_columns(
            killed_per_100k=pl.when(at_risk > 0).then(pl.col("killed") / at_risk)
        )
    notes = list(origin.notes)
    if source.definition_note and (selection.min_killed or 0) < (source.fixed_threshold or 0):
        notes.insert(0, f"{source.definition_note}; to compare years, use --min-killed {source.fixed_threshold}.")
    lines = _summary(counted, origin.title, source.noun, selection, hidden)
    totals = periods.with_columns(index=counted.table["index"])
    group = None if selection.by is None else group_column(selection.by, [periods])

    def draw() -> Mapping[str, Chart]:
        from firearmstats.incidents.charts import incident_charts

        return incident_charts(totals, counted.calendar, source.noun)

    return Result(
        title=(
            f"{source.noun.capitalize() if 'count' in counted.table.columns else 'Deaths'} by "
            f"{counted.calendar.period}: {origin.title}"
        ),
        summary="\n".join([*lines, *([" ".join(notes)] if notes else [])]),
        tables={
            "periods": periods.rename({"@group": group}) if group else periods.drop("@group"),
            "rows": counted.rows,
        },
        checks=origin.checks,
        provenance=provenance("incidents", origin.settings, inputs),
        charts=LazyCharts(draw),
        captions={"periods": f"Totals by {counted.calendar.period}", "rows": "What became of each row"},
        printed=("periods",),
        methods=_METHODS,
        credit=credit,
        about_suicide=origin.about_suicide,
    )
