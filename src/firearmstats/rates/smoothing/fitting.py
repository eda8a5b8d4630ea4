"""Fit the spatial model to each group's cells, and lay out its answer as tables."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from firearmstats.core.arrays import Floats, ratio
from firearmstats.core.errors import InputError
from firearmstats.core.parallel import one_blas_thread, parallel_map
from firearmstats.counts.series import PEOPLE, Counts
from firearmstats.geography.areas import neighbour_pairs
from firearmstats.rates.estimates import CLUSTERED
from firearmstats.rates.smoothing.areas import COUNTY, Areas
from firearmstats.rates.smoothing.cells import LAYER, Cells, area_cells, on_map
from firearmstats.spatial.bym2 import Smoothed, most_periods, smooth
from firearmstats.spatial.covariates import rurality

_MOST_LAYERS = 24


@dataclass(frozen=True)
class Smoothing:
    """The fits, with what they were made from."""

    counts: Counts
    areas: Areas
    cells: Cells
    table: pl.DataFrame
    """The cells in order of time, with each area's `name` and `state`, the `period`, and the modelled figures."""
    fits: dict[str, Smoothed]
    """By layer. One with no known event has none."""
    dispersion: float

    def latest(self) -> dict[str, pl.DataFrame]:
        """Each layer's rows for its last whole period, or for its last partial one if none is whole."""
        whole = pl.col("exposure").max().over(LAYER, "index") >= 1
        rows = self.table.with_columns(whole=whole)
        last = pl.coalesce(pl.col("index").filter("whole").max(), pl.col("index").max()).over(LAYER)
        parts = rows.filter(pl.col("index") == last).partition_by(LAYER, as_dict=True, maintain_order=True)
        return {str(layer): part for (layer,), part in parts.items()}


def _fit_layer(cells: pl.DataFrame, areas: Areas, period: str, dispersion: float) -> tuple[Smoothed, pl.DataFrame]:
    known = on_map(cells, areas)
    rows = (cells["index"] - cells["index"].min()).to_numpy()
    columns = cells["fips"].replace_strict(known["fips"], range(known.height)).to_numpy()
    periods = int(rows.max()) + 1
    if periods > (most := most_periods(known.height)):
        raise InputError(
            f"At most {most} {period}s of {known.height:,} {areas.plural} can be smoothed together, and these are "
            f"{periods:,}. Use a longer --period, or --since and --through."
        )

    def grid(values: pl.Series) -> Floats:
        matrix = np.full((periods, known.height), np.nan)
        matrix[rows, columns] = values.to_numpy()
        return matrix

    people = ratio(np.nansum(grid(cells["population"]), axis=0), np.bincount(columns, minlength=known.height))
    covariates = rurality(people, known["square_km"].to_numpy()) if areas.level == COUNTY else None
    at_risk = grid(cells["population"] * cells["exposure"] / PEOPLE)
    pairs = neighbour_pairs(known["fips"])
    fit = smooth(grid(cells["least"]), grid(cells["most"]), at_risk, pairs, covariates, dispersion)
    return fit, cells.with_columns(
        name=known["name"].gather(columns),
        state=known["state"].gather(columns),
        rate=fit.rate[rows, columns],
        lower=fit.lower[rows, columns],
        upper=fit.upper[rows, columns],
        overall_rate=fit.overall[rows],
        probability_above=fit.exceedance[rows, columns],
        one_off=fit.one_off[rows, columns],
    )


def fit_areas(counts: Counts, areas: Areas, workers: int | None = None) -> Smoothing:
    """Smooth each group apart from the others."""
    cells = area_cells(counts, areas)
    layers = cells.table.filter(pl.col("least").max().over(LAYER) > 0).partition_by(LAYER, maintain_order=True)
    if not layers:
        raise InputError("No count with a population is known to be above zero, so there is nothing to smooth.")
    if len(layers) > _MOST_LAYERS:
        raise InputError(f"At most {_MOST_LAYERS} groups can be smoothed, not {len(layers):,}. Use --where.")
    # Events that come several at a time say less than as many separate ones.
    clustering = np.average(counts.cells["@clustering"], weights=counts.cells["@least"].fill_null(0) + 1e-9)
    dispersion = float(clustering) if clustering >= CLUSTERED else 1.0
    work = partial(_fit_layer, areas=areas, period=counts.calendar.period, dispersion=dispersion)
    with one_blas_thread():
        answers = parallel_map(work, layers, workers, "threads", "Smoothing", portable=len(layers) > 1)
    fits = {table[LAYER][0]: fit for fit, table in answers}
    periods = counts.cells.select("index", "period", "date").unique()
    table = pl.concat(table for _, table in answers).join(periods, on="index").sort("index", LAYER, "fips")
    return Smoothing(counts, areas, cells, table, fits, dispersion)
