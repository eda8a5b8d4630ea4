"""Simulated futures as rows, and rows as tables. Futures are summarised at once, since a panel has too many to keep."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firearmstats.core.arrays import TAILS
from firearmstats.counts.history import History
from firearmstats.counts.periods import Calendar
from firearmstats.forecast.linear_pool import COMBINED, Outlook
from firearmstats.forecast.scoring import crps, quantiles
from firearmstats.forecast.totals import totals

Rows = dict[str, list[tuple[Any, ...]]]
"""For some of the tables in `SCHEMAS`, their rows."""

_LEVELS = {"median": 0.5, "lower": TAILS[0], "upper": TAILS[1], "lower_50": 0.25, "upper_50": 0.75}
_QUANTILES = dict.fromkeys(_LEVELS, int)
SCHEMAS: dict[str, dict[str, Any]] = {
    "forecast": {"period": str, **_QUANTILES, "ahead": int, "exposure": float, "exceed_probability": float},
    "totals": {"total": str, "span": str, "observed": int, **_QUANTILES},
    "model_forecasts": {"model": str, "period": str, **_QUANTILES},
    "backtest_cases": {"model": str, "origin": str, "period": str, "ahead": int}
    | dict.fromkeys(("observed", "median", "lower", "upper", "crps"), float)
    | {"held": bool},
    "parameters": {"model": str, "parameter": str, "posterior_median": float},
    "weights": {"model": str, "weight": float},
    "facts": {"ever": float, "at_ceiling": bool},
    "unconverged": {},
}
"""Each also begins with `group`. `ever` is the chance that at least one period exceeds the threshold."""


@dataclass(frozen=True)
class Group:
    """One series to forecast. Its name is empty if it is the only one."""

    name: str
    history: History
    calendar: Calendar
    as_rates: bool = False
    """Whether its counts only stand for rates, so that every figure is given as a rate."""


def backtest_rows(group: Group, seen: int, outlook: Outlook) -> Rows:
    """Score each model on the periods after the first `seen` that are whole.

    A suppressed outcome is scored by its stand-in, which is not shown. Leaving it out would keep only high outcomes.
    """
    history = group.history
    targets = history.whole[(history.whole >= seen) & (history.whole < seen + len(outlook.ceiling))]
    origin, *labels = group.calendar.labels(history.index[np.r_[seen - 1, targets]])
    per = history.exposure[targets] if group.as_rates else 1
    outcome = history.count[targets] / per
    observed = outcome.astype(object)
    observed[np.isnan(history.shown[targets])] = None
    rows = []
    for name, paths in outlook.paths.items():
        drawn = paths[:, targets - seen] / per
        median, lower, upper = quantiles(drawn)
        held = (lower <= outcome) & (outcome <= upper)
        scored = np.column_stack([observed, median, lower, upper, crps(drawn, outcome), held]).tolist()
        for label, target, numbers in zip(labels, targets.tolist(), scored, strict=True):
            rows.append((group.name, name, origin, label, target - seen + 1, *numbers))
    return {"backtest_cases": rows}


def forecast_rows(group: Group, outlook: Outlook, horizon: int, exceed: float | None) -> Rows:
    """Describe the futures after the last period."""
    history = group.history
    levels = tuple(_LEVELS.values())
    labels = group.calendar.labels(history.index[-1] + 1 + np.arange(horizon))
    exposure = history.future_exposure(horizon)
    per = exposure if group.as_rates else 1
    whole = {name: quantiles(paths[:, :horizon], levels).astype(np.int64) for name, paths in outlook.paths.items()}
    at_ceiling = bool((whole[COMBINED][2] >= outlook.ceiling[:horizon]).any())
    described = {name: own / per if group.as_rates else own for name, own in whole.items()}
    combined = described.pop(COMBINED)
    above = outlook.paths[COMBINED][:, :horizon] / per > (np.inf if exceed is None else exceed)
    columns = (
        labels,
        *combined.tolist(),
        range(1, horizon + 1),
        (exposure / per).tolist(),
        above.mean(axis=0).tolist(),
    )
    sums = (
        [] if group.as_rates else totals(history, group.calendar, outlook.paths[COMBINED], outlook.remainder, horizon)
    )
    rows: Rows = {
        "forecast": list(zip(*columns, strict=True)),
        "totals": [(one.kind, one.span, one.observed, *map(int, quantiles(one.paths, levels))) for one in sums],
        "model_forecasts": [
            (name, *row) for name, own in described.items() for row in zip(labels, *own.tolist(), strict=True)
        ],
        "parameters": [(name, *pair) for name, own in outlook.parameters.items() for pair in own.items()],
        "weights": [(name, outlook.weights.get(name, 0.0)) for name in described],
        "facts": [(float(above.any(axis=1).mean()), at_ceiling)],
    }
    return {table: [(group.name, *row) for row in own] for table, own in rows.items()}


def frames(parts: Iterable[Mapping[str, list[tuple[Any, ...]]]], as_rates: bool = False) -> dict[str, pl.DataFrame]:
    """Stack the rows of each table, in order."""
    rows: Rows = {name: [] for name in SCHEMAS}
    for part in parts:
        for name, own in part.items():
            rows[name] += own
    schemas = {name: {"group": str, **SCHEMAS[name]} for name in rows}
    for name in ("forecast", "model_forecasts") if as_rates else ():
        schemas[name] |= dict.fromkeys(_LEVELS, float)
    return {name: pl.DataFrame(own, schemas[name], orient="row") for name, own in rows.items()}
