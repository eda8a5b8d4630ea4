"""A result as a folder: the page, the JSON, each table and each chart."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from firearmstats.core.errors import InputError
from firearmstats.core.result import Result
from firearmstats.core.writing import write_folder
from firearmstats.report.page import pictures, report_html
from firearmstats.tables.writing import csv_bytes


def report_files(results: Sequence[Result]) -> dict[str, bytes]:
    """File contents by name. With several results, each has a numbered folder beside the one page."""
    sections = [(result, pictures(result)) for result in results]
    # A lone result's own page takes the usual one's place.
    files = {} if len(results) == 1 and results[0].page else {"report.html": report_html(sections).encode()}
    for position, (result, drawn) in enumerate(sections, start=1):
        folder = f"{position}-{result.provenance['analysis']}/" if len(results) > 1 else ""
        files[f"{folder}result.json"] = result.to_json().encode()
        files |= {f"{folder}{name}.csv": csv_bytes(table) for name, table in result.tables.items()}
        files |= {folder + name: content for name, content in result.files.items()}
        if result.page:
            files[f"{folder}report.html"] = result.page().encode()
        for name, picture in drawn.items():
            files |= {f"{folder}{name}.svg": picture.wide.encode(), f"{folder}{name}.png": picture.png()}
    return files


def write_report(results: Result | Sequence[Result], folder: str | PathLike[str]) -> Path:
    """Write `report.html`, `result.json`, tables as CSV and charts as SVG and PNG. Returns the page's path.

    An earlier report in the folder is replaced. No other file ever is.
    """
    results = [results] if isinstance(results, Result) else list(results)
    if not results:
        raise InputError("There are no results to report.")
    inputs = {item["sha256"] for result in results for item in result.provenance["inputs"]}
    target = Path(folder).expanduser()
    write_folder(target, report_files(results), inputs)
    return target / "report.html"
