"""Results as one HTML page that needs no network and no script."""

import base64
import html
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined

from firearmstats.core.result import Result
from firearmstats.report.cells import to_cells
from firearmstats.report.images import Picture, picture

MAX_ROWS = 200


@cache
def templates(*folders: Path) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("firearmstats.report"), *map(FileSystemLoader, folders)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cells"] = lambda table: to_cells(table, MAX_ROWS)
    environment.filters["image"] = lambda svg: "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return environment


def pictures(result: Result) -> dict[str, Picture]:
    return {name: picture(chart) for name, chart in result.charts.items()}


def report_html(sections: Sequence[tuple[Result, Mapping[str, Picture]]]) -> str:
    return templates().get_template("report.html").render(sections=sections, title=sections[0][0].title)


def index_html(title: str, introduction: str, pages: Mapping[str, Result]) -> str:
    """A page of links to reports, each with the first paragraph of its summary."""
    return templates().get_template("index.html").render(title=title, introduction=introduction, pages=pages)


def notebook_html(result: Result) -> str:
    """The report in a frame, so that its styles leave the notebook alone."""
    page = html.escape(report_html([(result, pictures(result))]))
    return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:48rem;border:0"></iframe>'
