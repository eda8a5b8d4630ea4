"""Shares and scores as tables, by state and nationally, by day and hour."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from firearmstats.core.arrays import Flags, Floats, Integers
from firearmstats.core.errors import InputError
from firearmstats.stance.classify.labels import ANTI, PRO
from firearmstats.stance.prevalence.adjusted_count import Correction
from firearmstats.stance.prevalence.design_effect import NATION, DesignEffects
from firearmstats.stance.prevalence.movement import FirstDays
from firearmstats.stance.prevalence.pgpss import pgpss
from firearmstats.stance.prevalence.tally import PLACES, Clock, Tally

MAX_CELLS = 3_000_000
"""States times periods times classifiers."""


def stance_rows(
    keys: pl.DataFrame, classes: list[str], sizes: Mapping[str, ArrayLike], shares: Iterable[Floats]
) -> pl.DataFrame:
    """Make a row for each key and stance, with its share and interval. `sizes` are counts by key, or by both."""
    counts = {name: np.rint(own).astype(np.int64).ravel() for name, own in sizes.items()}
    columns = {name: np.repeat(own, len(classes)) if len(own) == keys.height else own for name, own in counts.items()}
    columns |= dict(zip(("share", "lower", "upper"), map(np.ravel, shares), strict=True))
    rows = pl.DataFrame({"stance": pl.Series(classes * keys.height, dtype=pl.String), **columns}).fill_nan(None)
    return keys[np.repeat(np.arange(keys.height), len(classes))].hstack(rows)


def _shares(
    keys: pl.DataFrame, counts: Floats, effect: Floats, *, correction: Correction, whole: float, classes: list[str]
) -> pl.DataFrame:
    """Make a row for each key and stance.

    `posts` is the key's total, and `classified` the count predicted as that stance. `effect` is each key's design
    effect, and `whole` the archive's.
    """
    counts = counts.reshape(keys.height, *counts.shape[-2:])
    classified = counts.sum(axis=1)
    sizes = {"posts": classified.sum(axis=1), "classified": classified}
    return stance_rows(keys, classes, sizes, correction.shares(counts, effect, whole))


def with_ordinary_margin(eras: pl.DataFrame, margin: Floats) -> pl.DataFrame:
    """Put the margin of ordinary days for each stance's change in its row after the event."""
    return eras.with_columns(ordinary_margin=pl.Series([None] * len(margin) + margin.tolist(), dtype=pl.Float64))


def first_days_table(
    first: FirstDays, correction: Correction, effects: DesignEffects, classes: list[str]
) -> pl.DataFrame:
    """Make a row for each stance in the first days after the event."""
    whole = effects.by_place()[NATION]
    keys = pl.DataFrame({"all": [0]})
    rows = _shares(keys, first.counts, np.array([first.effect]), correction=correction, whole=whole, classes=classes)
    return rows.drop("all").with_columns(ordinary_margin=first.ordinary)


def _dated(names: pl.Series, unit: str) -> pl.DataFrame:
    """Put each day's or hour's name beside its `date` in the time zone."""
    return names.to_frame(unit).with_columns(date=pl.col(unit).str.head(10).str.to_date("%Y-%m-%d"))


def _with_gaps(rows: pl.DataFrame, complete: Flags) -> pl.DataFrame:
    """Say which rows' periods are free of gaps. In any other, a lack of posts is unknown, and not zero."""
    known = pl.col("complete") | (pl.col("posts") > 0)
    return rows.with_columns(complete=complete).with_columns(pl.when(known).then(pl.col("posts", "classified")))


def _day_of(clock: Clock, positions: Integers) -> Integers:
    """Return each period's day, given each slot's period."""
    return clock.periods("day")[0][np.unique(positions, return_index=True)[1]]


def _scores(keys: pl.DataFrame, counts: Floats, facts: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """Make a row of the study's scores for each key, from uncorrected counts."""
    classified = counts.sum(axis=2)
    own = {
        "posts": classified.sum(axis=2),
        "pro_gun": classified[..., classes.index(PRO)],
        "anti_gun": classified[..., classes.index(ANTI)],
    }
    scores = pgpss(own["pro_gun"], own["anti_gun"], own["posts"], facts["population"].to_numpy().astype(float))
    columns = {name: values.ravel().astype(np.int64) for name, values in own.items()}
    return keys.hstack(pl.DataFrame(columns | {name: values.ravel() for name, values in scores.items()}).fill_nan(None))


def classifier_tables(
    tally: Tally,
    classifier: int,
    correction: Correction,
    effects: DesignEffects,
    classes: list[str],
    facts: pl.DataFrame,
    period: str,
) -> dict[str, pl.DataFrame]:
    """Make all of one classifier's tables. In those by state and period, a state has no row where it has no post."""
    clock = tally.clock
    whole = tally.by(classifier)
    by_state = tally.by(classifier, state=True)
    by_place = effects.by_place()
    shares = partial(_shares, correction=correction, whole=by_place[NATION], classes=classes)
    tables = {
        "totals": shares(pl.DataFrame({"all": [0]}), whole, by_place[NATION]).drop("all"),
        "states": shares(facts, by_state, by_place[:NATION]),
    }
    if clock.event is not None:
        by_era = whole[0, 0] * np.eye(2)[..., None]
        tables["eras"] = shares(pl.DataFrame({"era": clock.eras}), by_era, by_place[NATION])
    for unit in ("day", "hour"):
        positions, names = clock.periods(unit)
        effect = effects.one_day[_day_of(clock, positions), NATION]
        rows = shares(_dated(names, unit), tally.by(classifier, positions), effect)
        tables[f"{unit}s"] = _with_gaps(rows, np.repeat(tally.complete(positions), len(classes)))
    positions, names = clock.periods(period)
    if len(names) * PLACES * tally.counts.shape[1] > MAX_CELLS:
        raise InputError(
            f"That is over {MAX_CELLS:,} combinations of state, {period} and classifier. Use days, or a shorter span."
        )
    counts = tally.by(classifier, positions, state=True)
    keys = _dated(names, period).join(facts.select("state"), how="cross", maintain_order="left_right")
    filled = counts.any(axis=(2, 3))
    effect = effects.one_day[_day_of(clock, positions), :NATION][filled]
    tables[f"state_{period}s"] = shares(keys.filter(filled.ravel()), counts[filled], effect)
    if {PRO, ANTI} <= {*classes}:
        tables["scores"] = _scores(facts, by_state, facts, classes)
        tables[f"score_{period}s"] = _scores(keys, counts, facts, classes).filter(filled.ravel())
    return tables
