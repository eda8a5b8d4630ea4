"""`firearmstats demo`."""

from os import PathLike
from pathlib import Path

from firearmstats.core import progress

_INTRODUCTION = (
    "These pages were computed just now from the yearly totals of US public mass shootings that come with "
    "firearmstats, and from simulated records. Each folder also holds the tables and charts. To analyse your "
    "own file, run "
    "firearmstats trend FILE --out report."
)


def write_demo(folder: str | PathLike[str] = "firearmstats-demo") -> Path:
    """Run each study on the bundled data and write its report. Returns the path of the index page."""
    from firearmstats.core.writing import scratch, write_folder
    from firearmstats.forecast.analysis import forecast_counts
    from firearmstats.incidents.reading import read_incidents
    from firearmstats.report.folder import report_files
    from firearmstats.report.page import index_html
    from firearmstats.risk.analysis import analyse_risk
    from firearmstats.risk.simulated.files import simulate_study
    from firearmstats.stance.analysis import analyse_stance
    from firearmstats.stance.simulation import EVENT, simulate_posts
    from firearmstats.trend.analysis import find_changes

    totals = read_incidents()
    results = {
        "trend": find_changes(totals),
        "trend-as-published": find_changes(totals, as_published=True),
        "forecast": forecast_counts(totals),
        "incidents": totals.explore(),
    }
    with scratch(None) as room:
        simulate_posts(room, 40_000, labels=2000, days=28)
        results["stance"] = analyse_stance(
            room / "posts",
            room / "labels.csv",
            audit=room / "audit.csv",
            event=EVENT,
            classifiers=["default", "svm"],
            time_zone="America/New_York",
        )
        simulate_study(room / "records", 30_000, outcome_rate=0.02)
        results["risk"] = analyse_risk(room / "records" / "study.toml", room / "risk")
    files = {
        f"{page}/{name}": content
        for page, result in results.items()
        for name, content in report_files([result]).items()
    }
    pages = {f"{page}/report.html": result for page, result in results.items()}
    target = Path(folder).expanduser()
    write_folder(target, {**files, "index.html": index_html("firearmstats demo", _INTRODUCTION, pages).encode()})
    return target / "index.html"


def demo(*, out: Path = Path("firearmstats-demo")) -> None:
    """Write example reports from the bundled data.

    Args:
        out: The folder to write.
    """
    with progress.showing():
        page = write_demo(out)
    print(f"Open {page} in a browser.")
