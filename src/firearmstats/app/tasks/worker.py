"""The loop of a worker process."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from firearmstats.app.notices import Line, lines_of
from firearmstats.core import progress
from firearmstats.core.errors import InputError

_SECONDS_BETWEEN_REPORTS = 0.1


class _Relay:
    """A display that sends progress to the app. The app cancels a task by ending its process."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def send(self, kind: str, content: Any) -> None:
        with self._lock:
            self._pipe.send((kind, content))

    def say(self, message: str) -> None:
        self.send("step", (message, None))

    @contextmanager
    def step(self, label: str, total: float | None) -> Iterator[progress.Advance]:
        done = 0.0
        reported = 0.0

        def advance(amount: float) -> None:
            nonlocal done, reported
            done += amount
            if total and time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                self.send("step", (label, done / total))

        self.say(label)
        yield advance
        self.say("")

    def cancelled(self) -> bool:
        return False


def _warm_up(pipe: Any) -> None:
    """Load the libraries and start the chart engine by reading the bundled table, until there is real work."""
    from firearmstats.app.tasks.reading import read

    for _ in read([], {}):
        if pipe.poll():
            return


def _move_to(folder: Path) -> None:
    """Work in this folder. Child processes that were started in another would find another's files there."""
    if Path.cwd() != folder.resolve() and (loky := sys.modules.get("joblib.externals.loky")):
        loky.get_reusable_executor(reuse=True).shutdown()
    os.chdir(folder)


def _run(relay: _Relay, folder: Path, task: str, arguments: dict[str, Any]) -> list[Line]:
    """Send what a task finds, and return its problem, if it has one."""
    module, _, function = task.partition(":")
    try:
        _move_to(folder)
        with progress.reporting_to(relay):
            for found in getattr(import_module(f"firearmstats.app.tasks.{module}"), function)(**arguments):
                relay.send("found", found)
    except InputError as error:
        return lines_of(error.message, error.verbatim)
    except MemoryError:
        return [Line("Memory ran out. Close other programs, or use less input.")]
    except Exception as error:
        traceback.print_exc()
        return [Line(f"This failed through a fault of firearmstats ({type(error).__name__}). The terminal has more.")]
    return []


def work(pipe: Any, room: Path) -> None:
    """Run the tasks that arrive. Working files go in `room`, with the uploads."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setsid"):
        os.setsid()
    tempfile.tempdir = os.environ["TMPDIR"] = str(room)
    relay = _Relay(pipe)
    with suppress(EOFError, ConnectionError):
        _warm_up(pipe)
        while True:
            relay.send("ended", _run(relay, *pipe.recv()))
    # The app ends its workers before it stops, so it was killed and could not clean up.
    shutil.rmtree(room, ignore_errors=True)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
