"""The dashboard: one HTML file that holds its data, style and script."""

import base64
import json
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from firearmstats.core.storage.manifest import REPORT
from firearmstats.core.storage.writing import sha256, write_file
from firearmstats.core.wording import listing
from firearmstats.geography.bundled import bundled
from firearmstats.stance.classify.labels import ANTI, PRO
from firearmstats.stance.dashboard.payload import Payload, read_payload
from firearmstats.stance.prevalence.audit import COPIED_AUDIT
from firearmstats.stance.prevalence.movement import FIRST_HOURS, strictness
from firearmstats.stance.report.colours import stance_colours
from firearmstats.stance.report.sentences import COLUMNS, FEW_POSTS, WIDEST

_PAGE = Path(__file__).parent


def _import_map() -> dict[str, dict[str, str]]:
    """Give each JavaScript module a `data:` URL, so that the browser imports it from the page itself."""
    folder = _PAGE / "scripts"
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.js"))}
    scripts = {name: base64.b64encode(path.read_bytes()).decode() for name, path in paths.items()}
    return {"imports": {f"dashboard/{name}": f"data:text/javascript;base64,{text}" for name, text in scripts.items()}}


@cache
def _vega() -> str:
    """Return the copy of Vega that vl-convert holds, as a script that cannot end its own element."""
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed").replace("</script", r"<\/script")


def _inputs(payload: Payload) -> str:
    """Name the files that were read, for a run that stored no footnote."""
    return f"Data: {listing([one['name'] for one in payload.provenance['inputs']])}."


def _embedded(payload: Payload) -> dict[str, Any]:
    """Add to the stored data what the scripts take from this version of the package."""
    classes = payload.classes
    placed = payload.has_places()
    return msgspec.to_builtins(payload) | {  # type: ignore[no-any-return]
        "placed": placed,
        "paths": json.loads(bundled("state_paths.json")) if placed else {},
        "by": payload.provenance["settings"].get("by", []),
        "colours": stance_colours(classes),
        "source": f"{payload.footnote or _inputs(payload)} {payload.credit}",
        "few": FEW_POSTS,
        "widest": WIDEST,
        "withheld": any(check.name == COPIED_AUDIT and check.passed is False for check in payload.checks),
        "comparable": not any(check.name == "event" and check.leads for check in payload.checks),
        "strictness": strictness(len(classes)),
        "first_hours": FIRST_HOURS,
        "scored": [classes.index(name) for name in (PRO, ANTI)] if {PRO, ANTI} <= {*classes} else None,
    }


def dashboard_html(payload: Payload, title: str | None = None, index: str | None = None, workbook: bool = True) -> str:
    """Render the page, with another title and a link back to an index if they are given.

    `workbook` says whether `tables.xlsx` will be beside the page, which then links to it.

    Its security policy runs only scripts that carry its nonce, and the modules that they import. The nonce is the
    hash of the data, so no text in the data can hold it, and the same data give the same page.
    """
    from jinja2.utils import htmlsafe_json_dumps

    from firearmstats.report.page import templates

    payload = msgspec.structs.replace(payload, title=title or payload.title)
    embedded = _embedded(payload)
    tables = {name: pl.DataFrame(payload.tables[name], infer_schema_length=None) for name in payload.captions}
    scripts = {
        "embedded": embedded,
        # Jinja's own filter would sort each table's columns.
        "embedded_json": htmlsafe_json_dumps(embedded),
        "vega": _vega(),
        "import_map": _import_map(),
        "nonce": sha256(payload.to_bytes()),
    }
    page = templates(_PAGE).get_template("dashboard.html")
    return page.render(
        scripts, result=payload, title=payload.title, tables=tables, columns=COLUMNS, index=index, workbook=workbook
    )


def write_dashboard(
    folder: str | PathLike[str], out: str | PathLike[str] | None = None, *, title: str | None = None
) -> Path:
    """Write the dashboard again from the folder of a finished run, without reading the posts.

    Args:
        folder: The folder that holds the report of a finished run.
        out: An `.html` file, or a folder for `report.html`. By default the run's own page is replaced.
        title: A new title.

    Returns:
        The path of the page.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_posts("example", 1000, labels=150, audit=100, days=10)
        >>> _ = fs.write_report(fs.analyse_stance("example/posts", "example/labels.csv"), "reaction")
        >>> fs.write_dashboard("reaction", "dashboard.html", title="After the event").name
        'dashboard.html'
    """
    payload = read_payload(Path(folder).expanduser())
    target = Path(out or folder).expanduser()
    target = target if target.suffix.lower() in (".html", ".htm") else target / "report.html"
    beside = target.parent.resolve() == Path(folder).expanduser().resolve() and (target.parent / "tables.xlsx").exists()
    write_file(target, dashboard_html(payload, title, workbook=beside).encode(), kind=REPORT)
    return target
