"""Forecasts from the end of the data and from earlier origins. Each sees only the counts up to its origin."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from firearmstats.core.arrays import Floats
from firearmstats.core.parallel import checkpoint, parallel_map
from firearmstats.core.seeds import stream
from firearmstats.counts.history import History
from firearmstats.forecast import dglm, linear_pool, pooling
from firearmstats.forecast.linear_pool import ALONE_WEIGHTS, COMBINED, Outlook
from firearmstats.forecast.members import DESCRIPTIONS
from firearmstats.forecast.posterior_predictive import PATHS, SEASON_DRAWS, predict
from firearmstats.forecast.stacking import stacking_weights, without_exploded
from firearmstats.forecast.tables import Group, Rows, backtest_rows, forecast_rows, frames
from firearmstats.forecast.totals import periods_left

MIN_PERIODS = 8
"""The fewest whole periods that a forecast is made from."""
HELD = pl.col("held")
_POOLED_BACKTEST_PATHS = 1024
_RARE_ORIGIN = 0.01
"""No panel is fitted for an earlier origin that a smaller share of the groups has, which bounds the work."""
_LABEL = "Forecasting and backtesting"

Task = tuple[int, int]
"""A group's position, and how many of its periods are seen."""


@dataclass(frozen=True)
class Settings:
    horizon: int = 3
    origins: int = 10
    exceed: float | None = None
    pool: bool = False
    stacking: bool = False
    as_published: bool = False
    seed: int = 0


def origins_of(history: History, count: int) -> list[int]:
    """How many periods each origin has seen. Each is followed by at least one whole period."""
    return (history.whole[MIN_PERIODS - 1 : -1][::-1][:count][::-1] + 1).tolist()  # type: ignore[no-any-return]


def outlook_alone(history: History, exposure: Floats, settings: Settings) -> Outlook:
    """Give the futures of one series for periods with this exposure, with the uncertainty of parameters and season."""
    recent = history.recent()
    origin = int(history.index[-1])
    ahead = origin + 1 + np.arange(len(exposure))
    exposures = exposure * history.season.draw_factors(ahead, SEASON_DRAWS, stream(settings.seed, origin, "season"))
    everyone = predict(recent, exposures, settings.as_published, settings.seed)
    predictions = without_exploded(everyone)
    paths = {name: one.paths for name, one in predictions.items()}
    parameters = {name: one.parameters for name, one in everyone.items()}
    rng = stream(settings.seed, origin, dglm.STRUCTURAL)
    filtered = dglm.fit(recent)
    if settings.stacking or settings.as_published:
        weights = stacking_weights(predictions)
    else:
        weights = ALONE_WEIGHTS
        means = dglm.future_rates(filtered, len(ahead), PATHS, rng) * np.tile(exposures, (PATHS // SEASON_DRAWS, 1))
        paths[dglm.STRUCTURAL] = linear_pool.draw_counts(means, rng)
        parameters[dglm.STRUCTURAL] = filtered.medians()
    most = linear_pool.ceiling(recent, exposures.mean(axis=0))
    remainder = linear_pool.remainder(recent, filtered, PATHS, rng)
    return Outlook(linear_pool.mixed(paths, weights, most), weights, parameters, most, remainder)


def _is_last(group: Group, seen: int) -> bool:
    return seen == len(group.history.index)


def _exposure(group: Group, seen: int, horizon: int) -> Floats:
    """Give the exposure of the periods to simulate. The forecast itself also reaches the end of the year."""
    left = periods_left(group.calendar, group.history.index[-1]) if _is_last(group, seen) else 0
    return group.history.exposure_after(seen, max(horizon, left))


def _rows(group: Group, seen: int, outlook: Outlook, settings: Settings) -> Rows:
    if _is_last(group, seen):
        return forecast_rows(group, outlook, settings.horizon, settings.exceed)
    return backtest_rows(group, seen, outlook)


def _alone(groups: Sequence[Group], settings: Settings, task: Task) -> Rows:
    position, seen = task
    group = groups[position]
    outlook = outlook_alone(group.history[:seen], _exposure(group, seen, settings.horizon), settings)
    return _rows(group, seen, outlook, settings)


def _pooled(groups: Sequence[Group], settings: Settings, work: tuple[int, list[Task]]) -> dict[Task, Rows]:
    """Do all the tasks that have one origin."""
    origin, tasks = work
    exposures = [_exposure(groups[position], seen, settings.horizon) for position, seen in tasks]
    last = [_is_last(groups[position], seen) for position, seen in tasks]
    with_panel = any(last) or len(tasks) >= _RARE_ORIGIN * len(groups)
    pool = pooling.pool_at([one.history for one in groups], origin, max(map(len, exposures)), settings.seed, with_panel)
    found = {}
    for (position, seen), exposure, is_last in zip(tasks, exposures, last, strict=True):
        checkpoint()
        group = groups[position]
        rng = stream(settings.seed, origin, "group", group.name)
        outlook = pooling.pooled_outlook(pool, position, exposure, PATHS if is_last else _POOLED_BACKTEST_PATHS, rng)
        found[position, seen] = _rows(group, seen, outlook, settings)
        if is_last and pool.shared and not pool.shared.fit.converged:
            found[position, seen]["unconverged"] = [(group.name,)]
    return found


def forecast_and_backtest(groups: Sequence[Group], settings: Settings, workers: int | None) -> dict[str, pl.DataFrame]:
    """Forecast each group from each of its origins, and give the tables of `tables.SCHEMAS`."""
    tasks = [
        (position, seen)
        for position, group in enumerate(groups)
        for seen in (*origins_of(group.history, settings.origins), len(group.history.index))
    ]
    if not settings.pool:
        alone = partial(_alone, groups, settings)
        return frames(parallel_map(alone, tasks, workers, "threads", _LABEL, portable=True), groups[0].as_rates)
    by_origin = defaultdict(list)
    for position, seen in tasks:
        by_origin[int(groups[position].history.index[seen - 1])].append((position, seen))
    work = partial(_pooled, groups, settings)
    answers = parallel_map(work, list(by_origin.items()), workers, "threads", _LABEL, portable=True)
    found = {task: rows for answer in answers for task, rows in answer.items()}
    return frames((found[task] for task in tasks), groups[0].as_rates)


def _scores(cases: pl.DataFrame, key: str) -> pl.DataFrame:
    return cases.group_by("group", key, maintain_order=True).agg(
        pl.col("crps").mean(), coverage=HELD.mean(), forecasts=pl.len().cast(pl.Int64)
    )


def _sorted_in_groups(table: pl.DataFrame, column: str) -> pl.DataFrame:
    return table.sort(pl.col("group").rle_id(), column, maintain_order=True)


def backtest_table(cases: pl.DataFrame, weights: pl.DataFrame) -> pl.DataFrame:
    """Give each model's record. Models are compared only if they forecast from every origin."""
    complete = _scores(cases, "model").filter(pl.col("forecasts") == pl.col("forecasts").max().over("group"))
    table = complete.join(weights, on=("group", "model"), how="left", maintain_order="left")
    return _sorted_in_groups(table, "crps").with_columns(description=pl.col("model").replace(DESCRIPTIONS))


def steps_table(cases: pl.DataFrame) -> pl.DataFrame:
    """Give the combination's record at each number of periods ahead that was tested."""
    return _sorted_in_groups(_scores(cases.filter(model=COMBINED), "ahead"), "ahead")
