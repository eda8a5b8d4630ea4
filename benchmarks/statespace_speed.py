"""IF2 (2,000 particles, 200 iterations) beside pypomp in CPU time, and the time to compile a new model.

python -m benchmarks.statespace_speed
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import firearmstats as fs
from benchmarks.reference import REFERENCE_DATA
from benchmarks.timing import PEER_PYTHON, command, row, run, seconds, table
from examples.gompertz import gompertz
from firearmstats.statespace import iterated_filter, ricker, volatility

DEATHS = fs.read_incidents().count(measure="killed", through=2017).series().count
CHANGES = np.diff(DEATHS) - np.diff(DEATHS).mean()
CASES = [
    (ricker, DEATHS, {"r": 2.5, "sigma": 0.8, "phi": 40.0}),
    (volatility, CHANGES, {"sigma_nu": 0.05, "mu_h": 6.0, "phi": 0.5, "sigma_eta": 1.0, "G_0": 0.5, "H_0": 6.0}),
    (gompertz, DEATHS, {"level": 15.0, "pull": 0.5, "sigma": 0.8}),
]


def main():
    table("Task", "Seconds", "Peer")
    for model, y, start in CASES:
        ours = seconds(lambda case=(model, y, start): iterated_filter(*case), 5, time.process_time)
        domains = {name: parameter.domain for name, parameter in model.parameters.items()}
        case = json.dumps({"name": model.name, "y": y.tolist(), "start": start, "domains": domains})
        theirs = float(run(Path(__file__).parent / "peers" / "pypomp_if2.py", case, python=PEER_PYTHON))
        row(f"IF2, {model.name}", ours, f"pypomp {theirs:.2f} s: {theirs / ours:.1f} times")
    nics = REFERENCE_DATA / "incidents" / "nics_monthly.csv"
    row("`forecast`, 44 years", seconds(lambda: command("forecast")), "")
    row("`forecast`, 299 months", seconds(lambda: command("forecast", nics, "--measure", "handgun"), 1), "")
    gva = nics.with_name("gva_2026-07.csv")
    row("`forecast`, 4,951 days", seconds(lambda: command("forecast", gva, "--period", "day"), 1), "")
    with tempfile.TemporaryDirectory() as os.environ["FIREARMSTATS_CACHE"]:
        for name in ("first run", "later runs"):
            load = "from examples.gompertz import gompertz; gompertz.compiled"
            row(f"Start Python and compile a new model, {name}", seconds(lambda load=load: run("-c", load), 1), "")


if __name__ == "__main__":
    main()
