"""Why a file cannot answer a question as it stands. Each reason comes from the question's own requirements."""

from collections.abc import Callable
from functools import partial

from firearmstats.app.notices import in_app_terms
from firearmstats.core.errors import InputError
from firearmstats.core.wording import plural
from firearmstats.forecast.backtest import MIN_PERIODS as FEWEST_TO_FORECAST
from firearmstats.incidents.api import Incidents, as_counts, as_counts_or_rates
from firearmstats.incidents.settings import Options
from firearmstats.policy.grid import Source
from firearmstats.rates.analysis import estimate_rates
from firearmstats.trend.inference.model_comparison import MIN_PERIODS as FEWEST_FOR_TREND

_YEARS_FOR_EXCESS = 3


def _require_periods(fewest: int, incidents: Incidents, options: Options) -> None:
    counts = as_counts_or_rates(incidents, options, False)
    if (periods := counts.table["period"].n_unique()) < fewest:
        remedy = "" if incidents.data.reading.is_table else " Use a shorter --period."
        raise InputError(f"The data cover {plural(periods, counts.calendar.period)}, and {fewest} are needed.{remedy}")


def _require_baseline(incidents: Incidents, options: Options) -> None:
    if as_counts(incidents, options).sound().table["date"].dt.year().n_unique() < _YEARS_FOR_EXCESS:
        raise InputError("A period is judged against at least two earlier years, which the data do not have.")


_REQUIREMENTS: dict[str, Callable[[Incidents, Options], object]] = {
    "rates": lambda incidents, options: estimate_rates(incidents, **options),
    "trend": partial(_require_periods, FEWEST_FOR_TREND),
    "excess": _require_baseline,
    "forecast": partial(_require_periods, FEWEST_TO_FORECAST),
    "policy": lambda incidents, options: Source.of(incidents, options).counts(),
}


def obstacles(incidents: Incidents, options: Options) -> dict[str, str]:
    """Give the reason for each question that the default settings cannot answer. Other settings may overcome it."""
    reasons = {}
    for question, require in _REQUIREMENTS.items():
        try:
            require(incidents, options)
        except InputError as error:
            reasons[question] = in_app_terms(error.message, error.verbatim).partition("\n")[0]
    return reasons
