"""Time and memory of `policy` at the sizes that it is built for, and the cost of a placebo beside diff-diff.

python -m benchmarks.policy_speed [states] [placebo] [months] [counties]

The yearly states are real. The months and counties are drawn from their rates, with a planted ratio of 0.9.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.policy_laws import ADOPTERS, DEATHS, invented, peer_results
from benchmarks.timing import measured, row, seconds, table
from firearmstats.core.parallel import one_blas_thread
from firearmstats.geography.counties import counties_of
from firearmstats.geography.states import STATES
from firearmstats.policy.estimators.placebos import Placebos
from firearmstats.policy.estimators.untreated import Untreated


def _drawn(cells, laws, rng):
    """Draw each cell's deaths about its `mean`, and suppress those from 1 to 9."""
    cells = cells.join(laws.rename({"year": "start"}), on="state", how="left", maintain_order="left")
    mean = cells.select(pl.col("mean") * pl.when(pl.col("year") >= pl.col("start")).then(0.9).otherwise(1))
    deaths = pl.Series(rng.poisson(mean.to_series().to_numpy()))
    shown = pl.when(deaths.is_between(1, 9)).then(pl.lit("Suppressed")).otherwise(deaths.cast(pl.String))
    return cells.with_columns(firearm_suicides=shown).drop("mean", "start")


def months(real, laws, rng):
    cells = real.join(pl.DataFrame({"month": range(1, 13)}), how="cross")
    return _drawn(cells.select("state", "year", "month", "population", mean=pl.col("firearm_suicides") / 12), laws, rng)


def counties(real, laws, rng):
    places = pl.concat(counties_of(code) for code in STATES).select(pl.col("state").replace(STATES), fips="county")
    places = places.with_columns(size=rng.lognormal(0, 1.3, places.height), risk=rng.lognormal(0, 0.2, places.height))
    share = pl.col("size") / pl.col("size").sum().over("state", "year")
    cells = real.filter(pl.col("year") >= 1999).join(places, on="state", maintain_order="left_right")
    people = (pl.col("population") * share).ceil().cast(pl.Int64)
    return _drawn(
        cells.select("state", "fips", "year", people, mean=pl.col("firearm_suicides") * share * pl.col("risk")),
        laws,
        rng,
    )


def whole_runs(parts, room):
    rng = np.random.default_rng(0)
    real = pl.read_csv(DEATHS)
    laws = pl.DataFrame({"state": rng.permutation(list(STATES.values()))[:35], "year": rng.integers(2003, 2020, 35)})
    laws.write_csv(room / "laws.csv")
    table("Panel, with 35 adopting states", "Rows", "Placebos", "Seconds", "CPU seconds", "GB", "Rate ratio")
    for name, make, placebos in (
        ("states", lambda *_: real, 2000),
        ("months", months, 1000),
        ("counties", counties, 1000),
    ):
        if name not in parts:
            continue
        cells = make(real, laws, rng)
        cells.write_csv(room / "counts.csv")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        arguments = ("--laws", room / "laws.csv", "--measure", "firearm_suicides", "--placebos", placebos)
        wall, memory = measured("policy", room / "counts.csv", *arguments, "--out", room / name)
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        effect = json.loads((room / name / "result.json").read_text())["tables"]["effect"][0]
        found = "{ratio:.3f} ({lower:.3f} to {upper:.3f})".format(**effect)
        row(name, cells.height, placebos, wall, used, memory, found)


@one_blas_thread()
def _placebo_seconds(fit, compared):
    return seconds(lambda: Placebos.run(fit, 200, compared, 0, 1), 1, time.process_time) / 200


def each_placebo():
    table("Adopters", "Default alone, ms", "All four estimators, ms", "diff-diff's synthetic, ms", "Times all four")
    for adopters in ADOPTERS:
        rng = np.random.default_rng(adopters)
        designs = [invented("suicides", adopters, "at random", 1987, rng) for _ in range(max(2, 15 // adopters))]
        fits = [Untreated.of(design) for design in designs[:2]]
        alone, together = (np.mean([_placebo_seconds(fit, compared) for fit in fits]) for compared in (0, 200))
        peer = float(peer_results(designs)["seconds"])
        row(adopters, 1000 * alone, 1000 * together, 1000 * peer, peer / together)


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["states", "placebo", "months", "counties"]
    with tempfile.TemporaryDirectory() as folder:
        whole_runs(chosen, Path(folder))
    if "placebo" in chosen:
        each_placebo()
