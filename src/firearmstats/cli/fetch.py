"""`firearmstats fetch`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from firearmstats.cli.options import Output
from firearmstats.cli.printing import show


def fetch(
    source: str,
    *,
    out: Path | None = None,
    url: str | None = None,
    timeout: float = 30,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Download the current copy of a source.

    Args:
        source: mother-jones.
        out: The file to save. By default, mother_jones.csv.
        url: Another address for the same sheet.
        timeout: Seconds to wait.
        as_json: Print the result as JSON, and nothing else.
    """
    from firearmstats.incidents.fetch import fetch as download

    show(download(source, out, url=url, timeout=timeout), Output(json=as_json))
