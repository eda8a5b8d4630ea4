"""Start the app as a user does, for its benchmark and its tests."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class App:
    address: str
    folder: Path
    """Its current folder, which also holds its temporary files."""
    process: subprocess.Popen


@contextmanager
def running_app(folder):
    words = [sys.executable, "-m", "firearmstats", "app", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment) as process:
        try:
            yield App(process.stdout.readline().strip(), Path(folder), process)
        finally:
            process.terminate()
