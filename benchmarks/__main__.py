"""Run every benchmark, or those named, and print the figures of docs/benchmarks.md.

python -m benchmarks [NAME ...]

Those of accuracy run side by side, one on each core. Those of speed then have the machine to themselves.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import PEER_PYTHON, command

SPEED = sorted(path.stem for path in Path(__file__).parent.glob("*_speed.py"))
ACCURACY = [
    *sorted(path.stem for kind in ("calibration", "accuracy") for path in Path(__file__).parent.glob(f"*_{kind}.py")),
    "disclosure_audit",
    "flawed_records",
    "peers.pymc_trend",
    "stance_breakdowns",
    "stance_classifier",
    "stance_traits",
]
ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")


def passes(name):
    """Run one benchmark, and print all its figures when it ends."""
    python = PEER_PYTHON if name.startswith("peers.") else sys.executable
    environment = os.environ | ({} if name in SPEED else ONE_CORE)
    start = time.perf_counter()
    done = subprocess.run([python, "-m", f"benchmarks.{name}"], stdout=subprocess.PIPE, text=True, env=environment)
    print(f"\n## {name} ({(time.perf_counter() - start) / 60:.1f} minutes)\n{done.stdout}", flush=True)
    return done.returncode == 0


def main(names):
    # Times are taken with everything compiled, unless they say otherwise.
    with tempfile.TemporaryDirectory() as folder:
        command("demo", "--out", folder)
    passed = {}
    for workers, of_speed in ((os.cpu_count(), False), (1, True)):
        some = [name for name in names if (name in SPEED) == of_speed]
        with ThreadPoolExecutor(workers) as pool:
            passed |= zip(some, pool.map(passes, some), strict=True)
    failed = [name for name in names if not passed[name]]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [*ACCURACY, *SPEED]))
