"""A forecast in words, and the labels of its tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from firearmstats.core.columns import PROBABILITY, RANGE, Column
from firearmstats.core.wording import capitalised, listing, number, percent, plural
from firearmstats.counts.effective import OBSERVED_RATE
from firearmstats.counts.history import History
from firearmstats.counts.series import Counts
from firearmstats.forecast.backtest import HELD, Settings
from firearmstats.forecast.linear_pool import COMBINED
from firearmstats.forecast.members import DESCRIPTIONS
from firearmstats.forecast.totals import HORIZON, REST_OF_YEAR, YEAR

Tables = Mapping[str, pl.DataFrame]

QUESTION = "What comes next?"
_ALONE = (
    "Each model's parameters were drawn from their posterior, with priors scaled to the data, and futures were "
    "simulated from those draws. Likelihoods were maximised by iterated filtering (IF2) or exactly, and are ranked "
    "only among models of the same observations. "
)
_FIXED = "The forecast mixes the futures of three count models in fixed shares; the others are shown for comparison. "
_STACKED = "The forecast mixes the models' futures, with weights that best predicted earlier periods (stacking). "
_POOLED = (
    "Each group's log rate was modelled as a path that all groups share, plus a gap of its own. How gaps move was "
    "estimated from all groups by restricted maximum likelihood. Up to three quarters of a group's simulated futures "
    "come from that model, and the rest from a dynamic negative binomial model of its own counts. "
)
_BACKTEST = (
    "The backtest repeats all of this from earlier origins, each with only the counts up to it. CRPS is an average "
    "error in the units of the count; lower is better. The forecast assumes that the future resembles the past, and "
    "cannot foresee a new law, definition or shock."
)
_AS_PUBLISHED = (
    "This uses the study's three models and IF2 settings, and its GARCH likelihood, which omits the first difference. "
)
CAPTIONS = {
    "forecast": "The forecast, with 95% intervals",
    "totals": "Totals, with 95% intervals",
    "backtest_steps": "How the forecast did from earlier origins, by periods ahead. Coverage should be near 95%.",
    "backtest": "How each model forecast earlier periods. Lower CRPS is better; weight is its share of the forecast.",
    "models": "Maximum likelihoods. Ranks compare only models of the same observations.",
    "parameters": "Parameters",
    "rows": "What became of each row",
}
COLUMNS = {
    "lower_50": Column("50% interval", joins=("upper_50",), form=RANGE),
    "exceed_probability": Column(format=PROBABILITY),
    "count": Column(unknown="unknown"),
    "tested": Column("backtest outcomes"),
    "ahead": Column("periods ahead"),
    "totals.total": Column(shown=False),
    "totals.observed": Column("already counted"),
    "crps": Column("CRPS"),
    "coverage": Column(format=".0%"),
    "weight": Column(format=".0%"),
    "log_likelihood": Column("log-likelihood", ",.2f"),
    "se": Column("SE", ",.2f"),
    "aic": Column("AIC", ",.2f"),
    "aicc": Column("AICc", ",.2f"),
    "aic_rank": Column("AIC rank"),
    "aicc_rank": Column("AICc rank"),
}


def subject(counts: Counts) -> str:
    """What is forecast."""
    return f"the {counts.rate_noun} of {counts.measure}" if counts.rate_noun else counts.measure


def captions(counts: Counts) -> dict[str, str]:
    of_rates = {"forecast": f"The forecast {counts.rate_noun} {counts.unit}, with 95% intervals"}
    return CAPTIONS | of_rates if counts.rate_noun else CAPTIONS


def columns(counts: Counts) -> dict[str, Column]:
    """A forecast of rates has them twice, so that `median_per_100k` always holds the rate."""
    repeats = {f"{name}_per_100k": Column(shown=False) for name in ("median", "lower", "upper")}
    return COLUMNS | repeats if counts.rate_noun else COLUMNS


def methods(settings: Settings) -> str:
    if settings.pool:
        return _POOLED + _BACKTEST
    weights = _STACKED if settings.stacking or settings.as_published else _FIXED
    return _AS_PUBLISHED * settings.as_published + _ALONE + weights + _BACKTEST


def _named(model: str) -> str:
    """Describe a model, with the name that the tables use."""
    return f'"{model}" ({DESCRIPTIONS[model]})'


def _figure(value: float) -> str:
    """A count in full, and a rate to three digits."""
    return f"{value:,}" if isinstance(value, int) else number(value)


def _interval(row: Mapping[str, Any]) -> str:
    return f"(95% interval {_figure(row['lower'])} to {_figure(row['upper'])})"


def _period(row: Mapping[str, Any]) -> str:
    return f"{_figure(row['median'])} in {row['period']} {_interval(row)}"


def _latest(counts: Counts, history: History) -> str:
    """Give the last whole period's count as the file shows it, or nothing if it shows none."""
    cell = counts.table.filter(index=history.index[history.whole[-1]])
    row = cell.row(0, named=True)
    if row["count"] is None or row["exposure"] < 1:
        return ""
    if counts.rate_noun:
        level = f"{'at least ' * (row['lower'] != row['upper'])}{number(cell.select(OBSERVED_RATE).item())}"
        return f"{capitalised(subject(counts))} was {level} {counts.unit} in {row['period']}. "
    if row["lower"] == row["upper"]:
        return f"The count of {counts.measure} was {row['count']:,.0f} in {row['period']}. "
    return f"The count of {counts.measure} was at least {row['count']:,.0f} in {row['period']}. "


def _forecast(counts: Counts, history: History, tables: Tables, exceed: float | None) -> str:
    forecast = tables["forecast"]
    first = forecast.row(0, named=True)
    later = f", and {_period(forecast.row(-1, named=True))}" if forecast.height > 1 else ""
    latest = _latest(counts, history)
    of_what = "" if latest else f" of {subject(counts)}" + f" {counts.unit}" * bool(counts.rate_noun)
    text = f"{latest}If the past is a guide, the median forecast{of_what} is {_period(first)}{later}."
    if history.hidden:
        text += " The forecast is of the whole count, with any part that would be suppressed."
    if exceed is not None:
        chance = percent(first["exceed_probability"])
        ever = percent(tables["facts"]["ever"][0])
        text += f" The chance of more than {exceed:,.12g} is {chance} in {first['period']}"
        text += f", and {ever} in at least one of the {forecast.height} periods." if later else "."
    return text


def _surprise(tables: Tables, counts: Counts) -> str:
    """Say so if the last count lay outside the interval from the period before, since forecasts lean on it."""
    cases = tables["backtest_cases"].filter(model=COMBINED, ahead=1)
    last = counts.table.join(cases, on="period", how="semi").sort("index")["period"].last()
    if last is None or (missed := cases.filter(~HELD, period=last)).is_empty():
        return ""
    where = f" in {listing(missed['group'].to_list(), 8)}" if counts.by else ""
    return (
        f"The figure for {last!s}{where} lay outside the 95% interval forecast for it. One {counts.calendar.period} "
        "cannot tell a one-off from a new level, so the forecast allows for both."
    )


def _totals(history: History, totals: pl.DataFrame, horizon: int) -> str:
    rows = {row["total"]: row for row in totals.rows(named=True)}
    parts = []
    if rest := rows.get(REST_OF_YEAR):
        parts.append(f"The forecast for the {rest['span']} is {rest['median']:,} {_interval(rest)}.")
    if year := rows.get(YEAR):
        counted = f"With the {year['observed']:,} already counted"
        parts.append(f"{counted}, that makes {year['median']:,} for {year['span']} {_interval(year)}.")
    if rest and history.period == "year":
        parts.append(
            f"This assumes that the time covered usually holds {1 - history.unseen_share:.0%} of a year's count."
        )
    if horizon > 1 and (whole := rows.get(HORIZON)):
        parts.append(f"For {whole['span']} together, the forecast is {whole['median']:,} {_interval(whole)}.")
    return " ".join([*parts, "The backtest does not test such sums."]) if parts else ""


def _held(cases: pl.DataFrame, ahead: int, period: str) -> str:
    own = cases.filter(ahead=ahead)
    return f"{own.filter(HELD).height:,} of {plural(own.height, 'outcome')} {plural(ahead, period)} ahead"


def _backtest(tables: Tables, counts: Counts, horizon: int) -> str:
    """Give the record at the nearest and the furthest step that was tested, and name the steps that were not."""
    cases, period = tables["backtest_cases"].filter(model=COMBINED), counts.calendar.period
    if cases.is_empty():
        return "The forecast was not backtested, so nothing shows how well it does on these data."
    tested = np.unique(cases["ahead"].to_numpy()).tolist()
    record = ", and ".join(_held(cases, ahead, period) for ahead in sorted({tested[0], tested[-1]}))
    text = (
        f"From {plural(cases['origin'].n_unique(), 'earlier origin')}, the same method's 95% intervals held {record}."
    )
    if len(tested) > 1:
        text += f" The backtest covers only {plural(cases['period'].n_unique(), f'distinct {period}')}."
    if hidden := cases.filter(pl.col("observed").is_null()).n_unique(["group", "period"]):
        text += f" For {plural(hidden, 'suppressed outcome')}, it uses a likely count within the range."
    if tested[-1] < horizon:
        text += f" It shows nothing about forecasts more than {plural(tested[-1], period)} ahead."
    return text


def _mixture(tables: Tables) -> str:
    heavy = tables["weights"].filter(pl.col("weight") >= 0.1).sort("weight", descending=True, maintain_order=True)
    shares = [f"{weight:.0%} {_named(name)}" for name, weight in heavy.select("model", "weight").rows()]
    text = f"The forecast is a mixture: {listing(shares)}."
    if (backtest := tables["backtest"]).is_empty():
        return text
    best = backtest.filter(pl.col("model") != COMBINED).row(0, named=True)
    return (
        f"{text} Its average error (CRPS) in the backtest was {number(backtest.filter(model=COMBINED)['crps'][0])}. "
        f'That of the best single model in hindsight, "{best["model"]}", was {number(best["crps"])}.'
    )


def _ranking(models: pl.DataFrame) -> str:
    winners = models.filter(aic_rank=1).select("model", "series").rows()
    fits = [f"{_named(name)} fits the {series} best" for name, series in winners]
    lead = f"By AIC, {listing(fits)}. " if fits else ""
    return f"{lead}Likelihoods of different observations cannot be ranked against each other; forecast errors can."


def series_summary(counts: Counts, history: History, tables: Tables, settings: Settings) -> list[str]:
    """Give the paragraphs for a single series."""
    return [
        _forecast(counts, history, tables, settings.exceed),
        _surprise(tables, counts),
        _totals(history, tables["totals"], settings.horizon),
        _backtest(tables, counts, settings.horizon),
        _mixture(tables),
        "" if counts.rate_noun else _ranking(tables["models"]),
    ]


def groups_summary(counts: Counts, tables: Tables, settings: Settings) -> list[str]:
    """Give the paragraphs for several groups, with the largest as an example."""
    nearest = tables["forecast"].unique("group", keep="first", maintain_order=True)
    # A group whose data end early has its first forecast in a period that the others have seen.
    current = nearest.filter(pl.col("period") == pl.col("period").mode().max())
    largest = current.sort("median", descending=True, maintain_order=True).row(0, named=True)
    unit = f" {counts.unit}" * bool(counts.rate_noun)
    how = "each made alone"
    if settings.pool:
        how = "pooled: the groups share a common path, and each has its own gap from it"
    text = (
        f"These are forecasts of {subject(counts)}{unit} for {plural(nearest.height, 'group')} by {counts.by}, {how}. "
        f"If the past is a guide, the largest median forecast is that of {largest['group']}: {_period(largest)}."
    )
    text += " The table of totals has each group's sums; their intervals cannot be added up." * (not counts.rate_noun)
    record = _backtest(tables, counts, settings.horizon)
    if tables["backtest_cases"].height:
        record += " Groups can rise and fall together, so their misses can come together too."
    return [text, _surprise(tables, counts), record]
