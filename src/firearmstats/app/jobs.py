"""Work is done in other processes, so that the page stays alive, a crash is survived and cancelling is immediate."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from firearmstats.app.notices import Line
from firearmstats.app.tasks.worker import work

_MOST_IDLE = 2
_CRASHED = "The analysis stopped without an answer, perhaps because memory ran out. Your files are still here."


class _Worker:
    """A process that runs one task at a time."""

    def __init__(self, room: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=work, args=(far_end, room))
        self.process.start()
        far_end.close()

    def stop(self) -> None:
        """End the process, and those that it started."""
        if hasattr(os, "killpg") and self.process.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGTERM)
        self.process.kill()
        self.process.join()


@dataclass(eq=False)
class Job:
    """A task, and all that it has reported so far."""

    changed: Callable[[], None]
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    step: str = ""
    share: float | None = None
    """How much of the step is done, if that is known."""
    found: dict[str, Any] = field(default_factory=dict)
    problem: list[Line] = field(default_factory=list)


class Workers:
    """The worker processes. One is started ahead of need, so that its libraries are loaded when a file is dropped."""

    def __init__(self, room: Path) -> None:
        self._room = room
        self._lock = threading.Lock()
        self._idle = [_Worker(room)]
        self._busy: dict[Job, _Worker] = {}

    def start(self, job: Job, folder: Path, task: str, arguments: dict[str, Any]) -> Job:
        """Run a task, named as `module:function`, with `folder` as its current folder."""
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            worker = self._busy[job] = self._idle.pop() if self._idle else _Worker(self._room)
        threading.Thread(target=self._follow, args=(job, worker, (folder, task, arguments)), daemon=True).start()
        return job

    def _follow(self, job: Job, worker: _Worker, order: tuple[Path, str, dict[str, Any]]) -> None:
        try:
            worker.pipe.send(order)
            while (message := worker.pipe.recv())[0] != "ended":
                if message[0] == "step":
                    job.step, job.share = message[1]
                else:
                    job.found = job.found | message[1]
                    job.changed()
        except (EOFError, OSError):
            self._end(job, "failed", [Line(_CRASHED)], reusable=False)
        else:
            self._end(job, "failed" if message[1] else "done", message[1], reusable=True)

    def _end(
        self, job: Job, state: Literal["done", "failed", "cancelled"], problem: list[Line], reusable: bool
    ) -> None:
        with self._lock:
            if (worker := self._busy.pop(job, None)) is None:
                return
            if reusable and len(self._idle) < _MOST_IDLE:
                self._idle.append(worker)
            else:
                worker.stop()
            if state == "cancelled" and not self._idle:
                self._idle.append(_Worker(self._room))
        job.problem = problem
        job.state = state
        job.changed()

    def cancel(self, job: Job | None) -> None:
        """Stop a job, if it is still running."""
        if job is not None:
            self._end(job, "cancelled", [], reusable=False)

    def close(self) -> None:
        """End every process."""
        with self._lock:
            for worker in [*self._idle, *self._busy.values()]:
                worker.stop()
            self._idle.clear()
            self._busy.clear()
