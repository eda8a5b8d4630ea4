"""`firearmstats demo`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.resources import files as package_files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import firearmstats as fs
from firearmstats.core import progress

if TYPE_CHECKING:
    from firearmstats.core.result import Result

_INTRODUCTION = (
    "These pages were computed just now from the data that come with firearmstats (CDC's firearm deaths by state, and "
    "yearly totals of US public mass shootings), and from simulated records, in which suicide is made far commoner "
    "than it is. Each folder also holds the tables and charts. To analyse your own file, run firearmstats app."
)


def _policy() -> Result:
    """Stand-your-ground laws and firearm homicides, in the years that the dates of the laws cover."""
    laws = Path(str(package_files("firearmstats.policy") / "data" / "stand_your_ground.csv"))
    homicides = fs.read_incidents(source="state-deaths").count(by="state", where={"intent": "homicide"}, through=2023)
    result = fs.estimate_policy(homicides, laws, placebos=400)
    return replace(result, credit=f"{result.credit} Dates of laws: RAND State Firearm Law Database, version 5.0.")


def _counts(room: Path) -> dict[str, Result]:
    totals = fs.read_incidents()
    return {
        "rates": fs.estimate_rates(where={"intent": "suicide"}, by="state", since=2024),
        "rates-smoothed": fs.estimate_rates(where={"intent": "homicide"}, smooth=True, since=2020),
        "trend": fs.find_changes(totals),
        "trend-as-published": fs.find_changes(totals, as_published=True),
        "excess": fs.estimate_excess(source="state-deaths", where={"intent": "homicide"}, from_=2020),
        "forecast": fs.forecast_counts(totals),
        "policy": _policy(),
        "incidents": totals.explore(),
    }


def _stance(room: Path) -> dict[str, Result]:
    fs.simulate_posts(room, 30_000, labels=1500, days=18)
    settings: dict[str, Any] = {
        "event": "2012-12-14T14:40Z",
        "classifiers": ["default", "svm"],
        "time_zone": "America/New_York",
    }
    return {"stance": fs.analyse_stance(room / "posts", room / "labels.csv", audit=room / "audit.csv", **settings)}


def _risk(room: Path) -> dict[str, Result]:
    fs.simulate_study(room, 20_000, outcome_rate=0.025)
    return {"risk": fs.analyse_risk(room / "study.toml", room / "out")}


def _pages(shared: Path, study: Callable[[Path], dict[str, Result]]) -> dict[str, tuple[Result, dict[str, bytes]]]:
    """Each page's files, and as much of its result as the index needs."""
    from firearmstats.core.storage.writing import scratch
    from firearmstats.report.folder import report_files

    with scratch(shared) as room:
        return {
            page: (replace(result, charts={}, page=None, tables={}), report_files([result], index="../index.html"))
            for page, result in study(room).items()
        }


def write_demo(folder: str | PathLike[str] = "firearmstats-demo") -> Path:
    """Run each study on bundled or simulated data and write its report.

    Args:
        folder: The folder to write.

    Returns:
        The path of the index page.

    Example:
        >>> import firearmstats as fs
        >>> fs.write_demo("demo").name
        'index.html'
    """
    from firearmstats.core.parallel import parallel_map
    from firearmstats.core.storage.writing import require_free, scratch, write_folder
    from firearmstats.report.page import index_html

    target = Path(folder).expanduser()
    require_free(target, ["index.html"])
    progress.say("If this is the first run, it compiles for this machine and takes a minute or two.")
    # A worker that is stopped cannot clean up, so the folder for working files belongs to this process.
    with scratch(None) as shared:
        work = partial(_pages, shared)
        risk, counts, stance = parallel_map(work, [_risk, _counts, _stance], label="Running the examples")
    pages = counts | stance | risk
    files = {f"{page}/{name}": content for page, (_, own) in pages.items() for name, content in own.items()}
    links = {f"{page}/report.html": result for page, (result, _) in pages.items()}
    files["index.html"] = index_html("firearmstats demo", _INTRODUCTION, links).encode()
    write_folder(target, files)
    return target / "index.html"


def demo(*, out: Path = Path("firearmstats-demo")) -> None:
    """Write example reports from the bundled data.

    Args:
        out: The folder to write.
    """
    with progress.showing():
        page = write_demo(out)
    print(f"Open {page} in a browser.")
