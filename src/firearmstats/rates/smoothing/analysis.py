"""The two steps that `smooth` adds to `estimate_rates`: count by area, and then put smoothed rates in the result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from firearmstats.core.columns import PROBABILITY, Column
from firearmstats.core.result import Chart, Check, LazyCharts, Result
from firearmstats.core.wording import printable, titled
from firearmstats.counts.series import Counts, key_names
from firearmstats.geography.population import CREDIT
from firearmstats.rates.report.labels import unit
from firearmstats.rates.smoothing import sentences
from firearmstats.rates.smoothing.areas import COUNTY, Areas
from firearmstats.rates.smoothing.cells import LAYER, other_keys
from firearmstats.rates.smoothing.fitting import Smoothing, fit_areas

_QUESTION = "Where is the rate high?"
_OUTLINES = "Outlines: US Census Bureau."
_HIGHEST = 10
_COLUMNS = (
    "fips", "name", "state", "period", "date", "rate", "lower", "upper", "overall_rate", "probability_above",
    "population", "suppressed", "one_off",
)  # fmt: skip


def _group_names(smoothing: Smoothing) -> dict[str, str]:
    """The column of each key that is not the area's."""
    others = other_keys(smoothing.counts, smoothing.areas)
    return key_names(others, _COLUMNS)


def _public(smoothing: Smoothing, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with their groups' keys first, and the file's own labels for the area last."""
    groups, labels = _group_names(smoothing), smoothing.cells.labels
    own = {name: name for name in smoothing.areas.keys if name not in _COLUMNS}
    layers = labels.select(LAYER, *(f"@key {name}" for name in groups)).unique()
    places = labels.select(LAYER, "fips", *(f"@key {name}" for name in own))
    rows = rows.join(layers, on=LAYER, how="left", maintain_order="left").with_columns(suppressed=sentences.HIDDEN)
    rows = rows.join(places, on=[LAYER, "fips"], how="left", maintain_order="left")
    first, last = ([pl.col(f"@key {key}").alias(name) for key, name in keys.items()] for keys in (groups, own))
    return rows.select(*first, *_COLUMNS, *last)


def _tables(smoothing: Smoothing) -> dict[str, pl.DataFrame]:
    latest = list(smoothing.latest().values())[: sentences.MOST_DESCRIBED]
    highest = pl.concat(sentences.highest(rows, _HIGHEST) for rows in latest)
    fits = [{"group": layer, **fit.hyperparameters._asdict()} for layer, fit in smoothing.fits.items()]
    model = pl.DataFrame(fits).drop(*["group"] * (not _group_names(smoothing)))
    return {
        "smoothed": _public(smoothing, smoothing.table),
        "smoothed_highest": _public(smoothing, highest),
        "smoothing_model": model if smoothing.table["index"].n_unique() > 1 else model.select("^(group|sigma|rho)$"),
    }


def _columns(smoothing: Smoothing) -> dict[str, Column]:
    hidden = [name for name in smoothing.areas.keys if name not in _COLUMNS]
    hidden += ["population", *(["state"] * (smoothing.areas.level != COUNTY))]
    own = {
        **dict.fromkeys(hidden, Column(shown=False)),
        "fips": Column("FIPS"),
        "name": Column(smoothing.areas.level),
        "rate": Column("smoothed rate (95% interval)", joins=("lower", "upper")),
        "probability_above": Column("chance above it", PROBABILITY),
        "suppressed": Column("count suppressed"),
        "one_off": Column("one-off, not smoothed"),
    }
    return {f"{table}.{name}": column for table in ("smoothed", "smoothed_highest") for name, column in own.items()}


def _captions(result: Result, smoothing: Smoothing) -> dict[str, str]:
    """The crude rates of thousands of counties stay in their CSV files."""
    areas, units = smoothing.areas, unit(smoothing.counts)
    kept = ("rows",) if areas.level == COUNTY else ("ratios", "latest", "rows")
    return {
        "smoothed_highest": f"The {areas.plural} with events shown whose intervals start highest, {units}",
        "smoothed": f"Smoothed rates {units}",
        **{name: caption for name, caption in result.captions.items() if name in kept},
    }


def _own_checks(result: Result, smoothing: Smoothing) -> list[Check]:
    """The result's checks. Flaws that the model allows for bear on crude rates only, and become notes."""
    allowed = {"suppressed counts", "suppressed rows", "reliability", "missing populations"}
    if not smoothing.cells.has_gaps:
        allowed |= {"missing periods", f"unknown {smoothing.counts.measure}"}
    return [
        Check(check.name, None, check.message, quiet=True) if check.name in allowed and not check.passed else check
        for check in result.checks
    ]


def with_smoothing(result: Result, counts: Counts, areas: Areas, workers: int | None) -> Result:
    """Make smoothed rates the answer of a result. It keeps its tables and its checks."""
    smoothing = fit_areas(counts, areas, workers)
    compared = result.paragraphs[:1] if "ratios" in result.tables else []
    tables = _tables(smoothing)
    checks = _own_checks(result, smoothing)
    opening = tuple(filter(None, [result.opening[0], printable(" ".join(own.message for own in checks if own.leads))]))
    lines = [*opening, *sentences.summary(smoothing), *compared, " ".join(counts.origin.notes)]
    census = [CREDIT] * (smoothing.cells.from_census and CREDIT not in result.credit)

    def draw() -> Mapping[str, Chart]:
        from firearmstats.rates.smoothing.charts import smoothed_charts

        return smoothed_charts(smoothing, list(_group_names(smoothing).values()))

    settings: dict[str, Any] = {**result.provenance["settings"], "smooth": True}
    return replace(
        result,
        title=titled(_QUESTION, f"{counts.measure}, by {areas.level}"),
        summary="\n".join(filter(None, lines)),
        tables=tables | dict(result.tables),
        opening=opening,
        checks=(*sentences.checks(smoothing), *checks),
        provenance={**result.provenance, "settings": settings},
        charts=LazyCharts(draw),
        captions=_captions(result, smoothing),
        printed=("smoothed_highest",) if tables["smoothed_highest"].height else (),
        columns={**result.columns, **_columns(smoothing)},
        methods=f"{sentences.METHODS} {result.methods}",
        credit=" ".join([result.credit, *census, _OUTLINES]).strip(),
        footnote=f"Counted: {counts.measure}. Smoothed rates are modelled, and not adjusted for age.",
    )
