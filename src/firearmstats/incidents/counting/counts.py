"""From a dataset and a selection to `Counts`."""

from dataclasses import replace
from functools import partial

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.counts.series import AS_LISTED, FIXED_DEFINITION, Counts, key_names
from firearmstats.incidents.audit.window import caution
from firearmstats.incidents.counting.ages.strata import by_age
from firearmstats.incidents.counting.chosen import Chosen, choose
from firearmstats.incidents.counting.denominators.choice import populations, wants_rates
from firearmstats.incidents.counting.measures import Measure, chosen_measure, usual_measures
from firearmstats.incidents.counting.origin import describe_origin, named_by_value, scope
from firearmstats.incidents.counting.selection import Selection, resolve_column
from firearmstats.incidents.counting.tally import Tally, tally
from firearmstats.incidents.counting.within_periods import clustering, expected_shares, sampling, shows_no_sizes
from firearmstats.incidents.dataset import Dataset
from firearmstats.incidents.outcomes import kept_rows
from firearmstats.incidents.reading.known import OTHER
from firearmstats.tables.numbers import to_numbers

_COLUMNS = ("group", "period", "index", "date", "count", "lower", "upper", "exposure", "population")


def _covariates(chosen: Chosen, table: pl.DataFrame) -> list[pl.Series]:
    """Each covariate's value in a group and period, where all of that cell's rows agree on it."""
    data, given = chosen.data, chosen.selection.covariates
    names = list(data.reading.covariates or ()) if given is None else [given] if isinstance(given, str) else given
    if not names:
        return []
    rows = chosen.rows
    cells = rows.select("@group", index=chosen.period_of(rows["@day"].to_numpy()))
    for position, name in enumerate(names):
        text = rows[resolve_column(rows, name)]
        numbers = to_numbers(text)
        cells = cells.with_columns((numbers if numbers.count() >= 0.8 * text.count() else text).alias(str(position)))
    values = pl.exclude("@group", "index").drop_nulls()
    cells = cells.group_by("@group", "index").agg(pl.when(values.n_unique() == 1).then(values.first()))
    joined = table.select("@group", "index").join(cells, on=["@group", "index"], how="left", maintain_order="left")
    labels = [f"{name} covariate" if name in (*_COLUMNS, *chosen.by) else name for name in names]
    return [joined[str(position)].alias(label) for position, label in enumerate(labels)]


def _has_incidents(chosen: Chosen, counted: Tally) -> bool:
    return "@count" in counted.frame.columns and usual_measures(chosen.data)[1][0].name == "incidents"


def _within_periods(chosen: Chosen, counted: Tally, quantity: str) -> list[pl.Expr | pl.Series]:
    rows = kept_rows(counted.frame.select("^@.*$"))
    return [
        clustering(chosen, rows, quantity, _has_incidents(chosen, counted)).alias("@clustering"),
        expected_shares(chosen, rows, quantity, counted.table).alias("@share"),
        sampling(chosen, kept_rows(counted.frame), quantity, counted.table).alias("@sampling"),
    ]


def _with_populations_only(cells: pl.DataFrame) -> tuple[pl.DataFrame, list[Check]]:
    """Leave out a group with no population at all, such as `Not Stated`. Any other gap in them is an error."""
    has_people = (pl.col("population") > 0).fill_null(False)
    without = cells.filter(~has_people.any().over("@group"))["@group"].unique(maintain_order=True)
    if len(without) == cells["@group"].n_unique():
        without = without.clear()
    cells = cells.filter(~pl.col("@group").is_in(without.implode()))
    lacking = cells.filter(pl.col("@filled").is_not_null(), pl.col("exposure") > 0, ~has_people)
    if lacking.height:
        where = lacking.select(pl.concat_str("@group", "period", separator=" ").str.strip_chars()).to_series()
        raise InputError(
            f"There is no population for {listing(where.to_list())}. Give --population `us` or a table of year and "
            "population, or narrow the data with --since, --through or --where."
        )
    if without.is_empty():
        return cells, []
    message = f"There is no population for {listing(without.to_list())}, so no rate is given there."
    return cells, [Check("groups with no population", None, message, leads=True)]


def _count_once(data: Dataset, selection: Selection) -> Counts:
    frame, measure = chosen_measure(data, selection.measure)
    return count_chosen(choose(data, frame, selection, measure.quantity), measure)


def count_chosen(chosen: Chosen, measure: Measure) -> Counts:
    """Count one measure of the chosen rows."""
    data, selection = chosen.data, chosen.selection
    counted = tally(chosen, [measure], for_analysis=True)
    table, name = counted.table, measure.quantity
    people = populations(chosen, table)
    first_days = pl.Series(chosen.calendar.first_day(table["index"].to_numpy()))
    cells = table.select(
        *([pl.col("@group").alias("group")] if chosen.by else []),
        *(
            pl.col(f"@key {key}").alias(label)
            for key, label in key_names(chosen.by, _COLUMNS).items()
            if label != "group"
        ),
        "period",
        "index",
        pl.when(chosen.calendar.dated).then(first_days.cast(pl.Date)).alias("date"),
        pl.col(name).alias("count"),
        pl.col(f"{name} low").fill_null(0).alias("lower"),
        pl.col(f"{name} high").alias("upper"),
        "exposure",
        people.values.alias("population"),
        *_covariates(chosen, table),
        "^@(group|key (?s).*|filled|least|most)$",
        *_within_periods(chosen, counted, name),
    )
    checks = counted.checks
    if wants_rates(selection.population):
        cells, lacking = _with_populations_only(cells)
        checks = [*checks, *lacking]
    impossible = cells.filter(pl.col("exposure") == 0, pl.col("@filled") > 0)
    if impossible.height:
        raise InputError(f"{impossible['period'][0]} has a count above zero but no exposure. Correct one of them.")
    noun = named_by_value(chosen) or measure.noun
    called = data.reading.called or ("incidents" if selection.min_killed else None)
    return Counts(
        cells,
        chosen.calendar,
        noun + (f" in {called}" if called and name != "@count" else "") + scope(chosen, noun),
        describe_origin(chosen, counted.frame, noun, checks, people, counted.incomplete, measure.column),
        definition=f"{selection.min_killed} or more killed" if selection.min_killed else AS_LISTED,
        keys=tuple(chosen.by),
        per_head=wants_rates(selection.population),
        own_population=selection.population is None and chosen.data.population_column is not None,
        ages=partial(by_age, chosen, counted.frame, measure, cells),
        victims_alone=data.reading.source in (None, OTHER)
        and shows_no_sizes(chosen, name, _has_incidents(chosen, counted)),
    )


def _noted(counts: Counts, note: str, held: bool) -> Counts:
    """With a note on whether one definition is held throughout."""
    effect = "so one threshold is held throughout" if held else "so the later counts are inflated against the earlier"
    check = Check("definition", held, f"{note}, {effect}.{'' if held else ' Use --min-killed 4.'}")
    origin = counts.origin
    return replace(
        counts, origin=replace(origin, checks=(*origin.checks, check), notes=(f"{note}, {effect}.", *origin.notes))
    )


def count(data: Dataset, selection: Selection) -> Counts:
    """Count as selected. If the source changed its definition, also count under each definition."""
    counts = _count_once(data, selection)
    threshold, note = data.reading.fixed_threshold, data.reading.definition_note
    if threshold is None:
        return counts
    if not data.reading.is_table and "@killed" not in data.frame.columns:
        check = caution(
            "definition", f"{note}, and this copy has no number killed to correct for it. Get the full file."
        )
        return replace(counts, origin=replace(counts.origin, checks=(*counts.origin.checks, check)))
    least = selection.min_killed or 0
    definitions = {
        name: _noted(counts if least == own else _count_once(data, replace(selection, min_killed=own)), note, bool(own))
        for name, own in ((AS_LISTED, 0), (FIXED_DEFINITION, threshold))
    }
    preferred = FIXED_DEFINITION if selection.min_killed is None else None
    return replace(_noted(counts, note, least >= threshold), definitions=definitions, preferred=preferred)
