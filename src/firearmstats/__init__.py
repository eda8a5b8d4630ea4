"""Changepoints and offline reports for firearm-injury research.

Names are imported on first use, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from firearmstats.core.version import VERSION as __version__

if TYPE_CHECKING:
    from firearmstats.cli.demo import write_demo as write_demo
    from firearmstats.core.errors import InputError as InputError
    from firearmstats.core.result import Check as Check
    from firearmstats.core.result import Result as Result
    from firearmstats.counts.series import Counts as Counts
    from firearmstats.forecast.analysis import forecast_counts as forecast_counts
    from firearmstats.incidents.fetch import fetch as fetch
    from firearmstats.incidents.reading import Incidents as Incidents
    from firearmstats.incidents.reading import read_incidents as read_incidents
    from firearmstats.report.folder import write_report as write_report
    from firearmstats.trend.analysis import find_changes as find_changes

_HOMES = {
    "Check": "core.result",
    "Counts": "counts.series",
    "Incidents": "incidents.reading",
    "InputError": "core.errors",
    "Result": "core.result",
    "fetch": "incidents.fetch",
    "find_changes": "trend.analysis",
    "forecast_counts": "forecast.analysis",
    "read_incidents": "incidents.reading",
    "write_demo": "cli.demo",
    "write_report": "report.folder",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'firearmstats' has no attribute {name!r}")
    return getattr(import_module(f"firearmstats.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
