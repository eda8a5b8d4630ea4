"""`trend` beside PyMC, and at size.

python -m benchmarks.trend_speed
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import firearmstats as fs
from benchmarks import simulate
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import PEER_PYTHON, command, row, run, seconds, table
from firearmstats.geography.states import STATES

INCIDENTS = REFERENCE_DATA / "incidents"


def beside_pymc():
    sheet = INCIDENTS / "mother_jones_2019-08.csv"
    counts = fs.read_incidents(sheet).count()
    sampling = []

    def pymc():
        script = Path(__file__).parent / "peers" / "pymc_changepoint.py"
        sampling.append(float(run(script, *counts.table["count"], python=PEER_PYTHON)))

    whole = seconds(pymc)
    for name, ours, theirs in [
        ("inference", seconds(lambda: fs.find_changes(counts, as_published=True), 21), np.median(sampling[1:])),
        ("whole command", seconds(lambda: command("trend", sheet, "--as-published"), 7), whole),
    ]:
        row(f"Published model, {name}", ours, f"PyMC {theirs:.2f} s: {theirs / ours:.1f} times")


def daily(rng, size):
    rate = 20 * np.where(np.arange(size) < 0.6 * size, 1, 1.3)
    days = np.datetime64("1930-01-01") + np.arange(size)
    return pl.DataFrame({"date": days, "count": simulate.latent(rng, rate, 0.5, 0.2)})


def events(rng, size):
    return pl.DataFrame(
        {
            "Incident ID": np.arange(size),
            "Incident Date": pl.Series(np.datetime64("2014-01-01") + rng.integers(0, 3650, size)).dt.to_string(
                "%B %-d, %Y"
            ),
            "State": pl.Series(list(STATES.values())).gather(rng.integers(0, 51, size)),
            "City Or County": "Springfield",
            "Address": "100 block of Main St",
            "Victims Killed": rng.poisson(0.3, size),
            "Victims Injured": rng.poisson(0.6, size),
        }
    )


def at_size(folder):
    rng, path = np.random.default_rng(1), folder / "input.csv"
    row(
        "Mother Jones sheet, default analysis",
        seconds(lambda: command("trend", INCIDENTS / "mother_jones_2025-08.csv")),
        "",
    )
    for size in (1_000, 10_000):
        daily(rng, size).write_csv(path)
        row(f"{size:,} days", seconds(lambda: command("trend", path), 1), "")
    gva = INCIDENTS / "gva_2026-07.csv"
    for period in ("year", "month"):
        took = seconds(lambda period=period: command("trend", gva, "--by", "state", "--period", period), 1)
        row(f"Gun Violence Archive by state and {period}", took, "")
    nics = INCIDENTS / "nics_monthly.csv"
    row(
        "NICS, 55 states and territories of 299 months", seconds(lambda: command("trend", nics, "--by", "state"), 1), ""
    )
    for size in (1_000_000, 10_000_000):
        events(rng, size).write_csv(path)
        row(f"Read and count {size:,} incidents", seconds(lambda: command("incidents", path), 1), "")


def main():
    table("Task", "Seconds", "Peer")
    beside_pymc()
    with tempfile.TemporaryDirectory() as folder:
        at_size(Path(folder))


if __name__ == "__main__":
    main()
