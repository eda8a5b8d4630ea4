"""Clocks, and the table that every speed benchmark prints."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

PEER_PYTHON = os.environ.get("FIREARMSTATS_PEER_PYTHON", sys.executable)
"""The interpreter of an environment that holds the peers, which pin versions of their own."""


def seconds(work, repeats=3, clock=time.perf_counter):
    """The median time of `work`, after one run to warm up if there is more than one."""
    if repeats > 1:
        work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def run(*arguments, python=sys.executable):
    """Run Python, and give what it printed."""
    done = subprocess.run([python, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def command(*arguments):
    return run("-m", "firearmstats", *arguments)


def row(*cells):
    print(
        "|", " | ".join(f"{cell:,.3g}" if isinstance(cell, float) and cell < 999 else str(cell) for cell in cells), "|"
    )
    sys.stdout.flush()


def table(*headings):
    """Start a Markdown table."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)


def measured(*arguments):
    """A command's seconds, and the peak memory in GB of all its processes together."""
    import psutil

    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(
            [sys.executable, "-m", "firearmstats", *map(str, arguments)], stdout=printed, stderr=printed
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        if process.returncode:
            printed.seek(0)
            raise RuntimeError(printed.read().decode())
    return time.perf_counter() - start, peak / 1e9
