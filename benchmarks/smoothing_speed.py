"""Smoothing 3,143 counties beside PyMC with nutpie in CPU time, and the whole command.

python -m benchmarks.smoothing_speed [peer] [command]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.county_files import SUICIDES, YEARS, read_counties
from benchmarks.timing import PEER_PYTHON, measured, row, run, seconds, table
from firearmstats.core.parallel import one_blas_thread
from firearmstats.spatial.bym2 import smooth
from firearmstats.spatial.covariates import rurality
from firearmstats.spatial.icar import scaled_icar


def prior_for_peer(areas, neighbours):
    """The weight of each pair of neighbours in our ICAR prior, and its anchors."""
    icar = scaled_icar(areas, neighbours)
    pairs = np.sort(np.argsort(icar.order)[neighbours], axis=1)
    scales = -icar.bands[pairs[:, 1] - pairs[:, 0], pairs[:, 0]]
    spare = icar.bands[0] - np.bincount(pairs.ravel(), scales.repeat(2), areas)
    return {"neighbours": neighbours, "scales": scales, "anchors": icar.order[spare > 0.5]}


def beside_peer(folder):
    counties = read_counties()
    lower, upper, people = (cells[YEARS.index(2022)] for cells in (counties.lower, counties.upper, counties.people))
    covariates = rurality(people, counties.areas["square_km"].to_numpy())
    arguments = (lower[None], upper[None], people[None], counties.neighbours, covariates)
    with one_blas_thread():
        ours = seconds(lambda: smooth(*arguments), 5, time.process_time)
    prior = prior_for_peer(len(people), counties.neighbours)
    np.savez(folder / "in.npz", lower=lower, upper=upper, exposure=people, covariates=covariates, **prior)
    run(Path(__file__).parent / "peers" / "pymc_bym2.py", folder / "in.npz", folder / "out.npz", python=PEER_PYTHON)
    peer, fit = np.load(folder / "out.npz"), smooth(*arguments)
    table("Suicides in 3,143 counties, 2022", "Value")
    row("Our CPU seconds", ours)
    row("PyMC with nutpie, 4 chains of 1,000, without compiling", float(peer["seconds"]))
    row("Times as fast", float(peer["seconds"]) / ours)
    for name in ("rate", "lower", "upper"):
        gaps = abs(getattr(fit, name)[0] / peer[name] - 1)
        row(f"Gap in `{name}`: median, 99th percentile", f"{np.median(gaps):.2%}, {np.quantile(gaps, 0.99):.2%}")


def whole_command(folder):
    table("`rates --smooth --out`", "Seconds", "GB", "Page, MB")
    for name, arguments in (("One year", (SUICIDES, "--since", 2023, "--through", 2023)), ("Six years", (SUICIDES,))):
        cost = measured("rates", *arguments, "--smooth", "--out", folder / name)
        row(name, *cost, (folder / name / "report.html").stat().st_size / 1e6)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("peer", "command"):
            {"peer": beside_peer, "command": whole_command}[part](Path(scratch))
