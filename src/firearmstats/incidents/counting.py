"""From records and a selection to `Counts`."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check, Input
from firearmstats.core.wording import listing, plural
from firearmstats.counts.periods import day_text
from firearmstats.counts.series import AS_LISTED, FIXED_DEFINITION, Counts, Origin
from firearmstats.geography import population as census
from firearmstats.incidents import denominators
from firearmstats.incidents.findings import file_checks
from firearmstats.incidents.outcomes import KEPT, own_columns
from firearmstats.incidents.records import Records, read_quantity
from firearmstats.incidents.selection import Selection, resolve_column, with_groups
from firearmstats.incidents.sources import OTHER, WONDER
from firearmstats.incidents.tally import Tally, tally
from firearmstats.tables.names import find_column, key
from firearmstats.tables.numbers import to_numbers

_MEASURES = {
    "incidents": "count",
    "count": "count",
    "killed": "killed",
    "deaths": "killed",
    "injured": "injured",
}
_SELF_HARM = r"(?i)suicid|self.harm|\bX(6\d|7\d|8[0-4])\b"


def _with_measure(files: Sequence[Records], frame: pl.DataFrame, measure: str | None) -> tuple[pl.DataFrame, str, str]:
    """The frame, the quantity in it to add up, and the noun for that quantity."""
    first = files[0]
    held = [name for name in ("count", "killed", "injured") if f"@{name}" in frame.columns]
    held = held if first.native else ["count", *held]
    noun = first.source.noun
    if first.source is OTHER and first.native and "count" in first.roles:
        named = first.roles["count"][0]
        noun = "events" if key(named) in ("count", "counts", "n", "value", "y") else named.replace("_", " ").lower()
    nouns = {"count": first.source.called or noun, "killed": "deaths", "injured": "people injured"}
    own = own_columns(frame)
    if measure is None and held:
        return frame, held[0], nouns[held[0]]
    if measure is not None and (quantity := _MEASURES.get(key(measure))) in held:
        return frame, str(quantity), nouns[str(quantity)]
    if measure is not None and key(measure) == "victims" and {"killed", "injured"} <= set(held):
        parts = pl.col("@killed", "@injured")
        total = pl.when(pl.any_horizontal(parts.is_not_null())).then(pl.sum_horizontal(parts))
        gap = pl.col("@killed gap") | pl.col("@injured gap")
        return frame.with_columns(total.alias("@other"), gap.alias("@other gap")), "other", "victims"
    if measure is None or find_column(own, measure) is None:
        problem = "It is not clear which column to count." if measure is None else f"The data have no {measure!r}."
        raise InputError(f"{problem} Give --measure one of these columns: {listing(own, 40)}.")
    pieces = [
        read_quantity(r.table, [r.table.require(measure)], r.frame["@outcome"] == KEPT, strict=r.native is not None)
        for r in files
    ]
    values, gaps = pl.concat(pieces)
    words = measure.replace("_", " ")
    noun = words if noun in ("incidents", "events") or first.source is OTHER else f"{words} {noun}"
    return frame.with_columns(values.alias("@other"), gaps.alias("@other gap")), "other", noun


def populations(
    files: Sequence[Records], frame: pl.DataFrame, selection: Selection, counted: Tally
) -> tuple[pl.Series, str, list[Input]]:
    """The population for each row of the tally, its credit, and the table that it came from."""
    first, chosen, grid = files[0], selection.population, counted.table.select("@group", "index")
    own = own_columns(frame)
    if isinstance(chosen, str) and find_column(own, chosen):
        frame = frame.with_columns(to_numbers(frame[resolve_column(frame, chosen)], whole=True).alias("@population"))
    elif isinstance(chosen, str) and key(chosen) == denominators.CENSUS:
        if not denominators.census_suits(selection):
            raise InputError("The bundled populations are for the nation and states only. Give a table of your own.")
        return denominators.from_census(selection, counted.calendar, grid), census.CREDIT, []
    elif chosen is not None:
        people, origin = denominators.from_table(chosen, selection, counted.calendar, grid)
        return people, "", [origin]
    if "@population" in frame.columns and (first.native or chosen is not None):
        frame = with_groups(frame, selection.by)
        labels = first.labels if first.native else own
        return denominators.from_column(frame, labels, selection, counted.calendar, grid), "", []
    national = first.source is not OTHER and first.source is not WONDER
    if national and "@state" in frame.columns and not selection.by and "state" not in map(key, selection.where):
        national = frame["@state"].n_unique() >= 10
    if national and denominators.census_suits(selection):
        return denominators.from_census(selection, counted.calendar, grid), census.CREDIT, []
    return pl.Series([None] * grid.height, dtype=pl.Float64), "", []


def gap_checks(table: pl.DataFrame, quantity: str, noun: str) -> list[Check]:
    checks = []
    partial = table.filter(pl.col(f"{quantity} gap") > 0)
    if partial.height:
        message = (
            f"The number of {noun} is unknown in {plural(int(partial[f'{quantity} gap'].sum()), 'row')}, so totals for "
            f"{listing(partial['period'].unique(maintain_order=True).to_list())} are a lower bound or unknown."
        )
        checks.append(Check(f"unknown {noun}", False, message))
    return checks


def missing_period_checks(table: pl.DataFrame) -> list[Check]:
    absent = table.filter(pl.col("rows").is_null(), pl.col("exposure") == 0)
    if absent.is_empty():
        return []
    names = absent.select(pl.concat_str("@group", "period", separator=" ").str.strip_chars()).to_series().to_list()
    message = f"There is no row for {listing(names)}: unknown, not zero. If nothing happened then, add rows with 0."
    return [Check("missing periods", False, message)]


def _about_suicide(files: Sequence[Records], counted: Tally, noun: str) -> bool:
    first = files[0]
    words = [noun, *(records.origin.name for records in files), *first.table.cells.columns[:12]]
    words += [value for label in first.labels for value in counted.kept[label].drop_nulls().unique().head(200)]
    if first.source is WONDER and not any("cause" in label.casefold() for label in first.labels):
        words += first.frame.filter(pl.col("@day").is_null()).to_series().drop_nulls().to_list()
    return bool(pl.Series(words).str.contains(_SELF_HARM).any())


def describe_origin(
    files: Sequence[Records], counted: Tally, selection: Selection, noun: str, checks: list[Check]
) -> Origin:
    source = files[0].source
    checks = [*file_checks(files), *counted.checks, *checks, *missing_period_checks(counted.table)]
    notes = []
    last = counted.table.row(-1, named=True)
    if counted.coverage.last < counted.calendar.last_day(last["index"]):
        notes.append(f"The data end on {day_text(counted.coverage.last)}, so {last['period']} is partial.")
    if any("lower bound" in check.message for check in checks):
        notes.append("Some counts are missing or suppressed, so totals are a lower bound.")
    names = [records.origin.name for records in files]
    return Origin(
        title=listing(names) if source is OTHER else source.title,
        credit=source.credit or f"Data: {listing(names)}.",
        inputs=tuple(records.origin for records in files),
        settings={"source": source.name, "period": counted.calendar.period, **selection.settings()},
        rows=counted.rows,
        checks=(*checks, *([Check("about this source", None, source.caveat)] if source.caveat else [])),
        notes=tuple(notes),
        about_suicide=_about_suicide(files, counted, noun),
    )


def scope(selection: Selection) -> str:
    """The filters in words, to follow a noun."""
    killed = f" with {selection.min_killed} or more killed" if selection.min_killed else ""
    filters = "; ".join(f"{name}: {', '.join(values)}" for name, values in selection.wanted().items())
    return killed + (f" ({filters})" if filters else "")


def _count_once(files: Sequence[Records], frame: pl.DataFrame, selection: Selection) -> Counts:
    frame, quantity, noun = _with_measure(files, frame, selection.measure)
    counted = tally(files, frame, selection, f"@{quantity}")
    people, credit, inputs = populations(files, frame, selection, counted)
    table = counted.table.select(
        "@group", "period", "index", pl.col(quantity).alias("count"), "exposure", population=people
    )
    if selection.population is not None:
        denominators.require_complete(table)
    impossible = table.filter(pl.col("exposure") == 0, pl.col("count") > 0)
    if impossible.height:
        raise InputError(f"{impossible['period'][0]} has a count above zero but no exposure. Correct one of them.")
    origin = describe_origin(files, counted, selection, noun, gap_checks(counted.table, quantity, noun))
    origin = replace(
        origin,
        credit=f"{origin.credit} {credit}".strip(),
        inputs=(*origin.inputs, *inputs),
        settings={"measure": selection.measure, **origin.settings},
    )
    called = files[0].source.called or ("incidents" if selection.min_killed else None)
    in_incidents = f" in {called}" if called and quantity != "count" else ""
    return Counts(
        table.rename({"@group": "group"}) if selection.by else table.drop("@group"),
        counted.calendar,
        noun + in_incidents + scope(selection),
        origin,
        definition=f"{selection.min_killed} or more killed" if selection.min_killed else AS_LISTED,
        by=selection.by,
        per_head=selection.population is not None,
    )


def count(files: Sequence[Records], frame: pl.DataFrame, selection: Selection) -> Counts:
    """Count as selected. If the source changed its definition, also count under each definition."""
    counts = _count_once(files, frame, selection)
    source = files[0].source
    if source.fixed_threshold is None:
        return counts
    if files[0].native is None and "@killed" not in frame.columns:
        message = f"{source.definition_note}, and this copy has no number killed to correct for it. Get the full file."
        checks = (*counts.origin.checks, Check("definition", False, message))
        return replace(counts, origin=replace(counts.origin, checks=checks, notes=(message, *counts.origin.notes)))
    definitions = {
        name: counts
        if (selection.min_killed or 0) == least
        else _count_once(files, frame, replace(selection, min_killed=least))
        for name, least in ((AS_LISTED, 0), (FIXED_DEFINITION, source.fixed_threshold))
    }

    def noted(these: Counts, least: int | None) -> Counts:
        held = (least or 0) >= (source.fixed_threshold or 0)
        effect = (
            "so one threshold is held throughout" if held else "so the later counts are inflated against the earlier"
        )
        note = f"{source.definition_note}, {effect}."
        checks = (
            *these.origin.checks,
            Check("definition", held, note + ("" if held else " Use --min-killed 4.")),
        )
        return replace(these, origin=replace(these.origin, checks=checks, notes=(note, *these.origin.notes)))

    return replace(
        noted(counts, selection.min_killed),
        definitions={
            AS_LISTED: noted(definitions[AS_LISTED], 0),
            FIXED_DEFINITION: noted(definitions[FIXED_DEFINITION], source.fixed_threshold),
        },
        preferred=FIXED_DEFINITION if selection.min_killed is None else None,
    )
