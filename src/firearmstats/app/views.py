"""A workspace as the parts of a page."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from firearmstats.app import forms, notices, uploads
from firearmstats.app.labelling import sheets
from firearmstats.app.workspace import EXAMPLES, Desk, Workspace
from firearmstats.core.errors import InputError
from firearmstats.spelling import TWO_WORDS
from firearmstats.tables.files import MAX_BYTES

PARTS = ("files", "reading", "question", "labelling", "answer", "earlier")


@cache
def templates() -> Environment:
    loader = PackageLoader("firearmstats.app")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(label=notices.label, as_written=sheets.as_written)
    environment.globals.update(
        forms=forms, KEYS=sheets.KEYS, EXAMPLES=EXAMPLES, LIMIT=uploads.LIMIT, TWO_WORDS=TWO_WORDS, PARTS=PARTS
    )
    return environment


def _labelling(work: Workspace) -> dict[str, Any]:
    """The sheet that was drawn last, and the post to show."""
    if not work.holds_posts or work.samples.latest is None or work.samples.latest.state != "done":
        return {}
    try:
        rows = work.samples.latest.found["sheet"].rows()
    except InputError as error:
        return {"damage": error.message}
    waiting = [at for at, row in enumerate(rows) if not row["label"]]
    unchosen = work.samples.cursor is None or work.samples.cursor >= len(rows)
    position = next(iter(waiting), len(rows)) if unchosen else work.samples.cursor
    return {"posts": rows, "position": position, "labelled": len(rows) - len(waiting)}


def progress(work: Workspace) -> dict[str, Any] | None:
    """Say how far the latest job has come, if any is running."""
    running = work.running
    return {"step": running[-1].step or "Working", "share": running[-1].share} if running else None


def state(desk: Desk, work: Workspace) -> dict[str, Any]:
    """All that the page's script needs in order to show a workspace."""
    # These are read first, so that a change made by a job meanwhile is fetched next time.
    version = work.version
    going = progress(work)
    latest = work.answers[-1] if work.answers and work.answers[-1].reading == work.readings else None
    context = {
        "work": work,
        "found": work.reading.found if work.reading else {},
        "latest": latest,
        "others": [one for one in desk.workspaces.values() if one is not work and (one.has_data or one.answers)],
        **_labelling(work),
    }
    return {
        "version": version,
        "revision": work.revision,
        "inputs": work.inputs,
        "limits": {"bytes": MAX_BYTES, "files": uploads.MAX_FILES, "words": uploads.LIMIT},
        "progress": going,
        "parts": {part: templates().get_template(f"{part}.html").render(context).strip() for part in PARTS},
    }
