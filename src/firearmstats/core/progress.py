"""Progress and messages for a person who is waiting. The library is silent unless `showing` is in force."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_displays: list[Progress] = []


@contextmanager
def showing() -> Iterator[None]:
    """Show progress on standard error: bars in a terminal, and a line for each step elsewhere."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True, markup=False, highlight=False)
    with Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as display:
        _displays.append(display)
        try:
            yield
        finally:
            _displays.pop()


def say(message: str) -> None:
    if _displays:
        _displays[-1].console.print(message, soft_wrap=True)


@contextmanager
def step(label: str | None, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A bar for one step of the work. Yields the function that advances it."""
    if label is None or not _displays:
        yield lambda amount: None
        return
    display = _displays[-1]
    if display.disable:
        say(f"{label} ...")
    task = display.add_task(label, total=total)
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        display.remove_task(task)
