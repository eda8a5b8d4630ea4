"""Ask a question, and write its report."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from firearmstats.app.forms import QUESTIONS
from firearmstats.app.labelling.sheets import Draw, Sheet
from firearmstats.app.notices import in_app_terms
from firearmstats.core import progress
from firearmstats.core.result import Result, worded
from firearmstats.core.storage.writing import scratch
from firearmstats.report.folder import report_files


def answer(question: str, keywords: dict[str, Any], folder: Path) -> Iterator[dict[str, Any]]:
    """Write the answer's page, its JSON and an archive of the whole report."""
    result: Result = QUESTIONS[question].ask(keywords)
    shown = worded(result, partial(in_app_terms, verbatim=[item["name"] for item in result.provenance["inputs"]]))
    yield {"title": shown.title}
    progress.say("Drawing")
    files = report_files([shown]) | {"result.json": result.to_json().encode()}
    folder.mkdir(parents=True)
    for name in ("report.html", "result.json"):
        (folder / name).write_bytes(files[name])
    with zipfile.ZipFile(folder / "report.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def sample(keywords: dict[str, Any], folder: Path, draw: Draw) -> Iterator[dict[str, Any]]:
    """Draw posts to label, into a sheet in `folder`."""
    with scratch(None) as room:
        result: Result = QUESTIONS["stance sample"].ask(keywords | {"out": room / "drawn.csv"})
        sheet = Sheet.kept((room / "drawn.csv").read_bytes(), folder, keywords["purpose"], draw)
    yield {
        "sheet": sheet,
        "drawn_with": keywords,
        "outcomes": result.tables["rows"].rows(),
        "cautions": [in_app_terms(check.message) for check in result.checks if not check.passed],
        "simulated": result.simulated,
    }
