"""How a setting is typed on the command line, and the keywords for which that stands."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from firearmstats.core.errors import InputError
from firearmstats.core.remedies import SPELLINGS
from firearmstats.core.settings import Setting

TWO_WORDS = ("compare",)
NAMES = ("by", "law", "other_laws", "adjust_for", *TWO_WORDS)
"""The settings whose values are names from the user's files. Those may hold commas, and are never split."""
PYTHON_ONLY = ("exclude", "covariates")


def option_for(name: str) -> str:
    """Give the usual option for a setting's keyword."""
    return SPELLINGS[name][0] if name in SPELLINGS else f"--{name.replace('_', '-')}"


def negation(name: str) -> str:
    """Give the option that turns a flag off."""
    return f"--no-{name.replace('_', '-')}"


def _pairs(name: str, entries: list[str]) -> list[tuple[str, str]]:
    """Split each `NAME=VALUE`. Only a column's name may be left out, which says that no column has the role."""
    pairs = [entry.partition("=") for entry in entries]
    for left, equals, right in pairs:
        if not (left.strip() and equals and (name == "columns" or right.strip())):
            raise InputError(f"{option_for(name)} takes NAME=VALUE, not {left + equals + right!r}.", setting=name)
    return [(left.strip(), right.strip()) for left, _, right in pairs]


def as_keywords(setting: Setting, typed: Any) -> dict[str, Any]:
    """Turn what was typed for one option into the function's keywords."""
    name = setting.name
    if setting.kind == "pairs":
        return {name: dict(_pairs(name, typed))}
    if setting.kind == "filter":
        filters: dict[str, dict[str, list[str]]] = {name: {}, "exclude": {}}
        for column, values in _pairs(name, typed):
            chosen = filters["exclude" if column.endswith("!") else name].setdefault(column.rstrip("! "), [])
            chosen += next(csv.reader([" ".join(values.splitlines())], skipinitialspace=True))
        return filters
    if setting.kind == "texts" and name not in NAMES:
        return {name: [part.strip() for entry in typed for part in entry.split(",") if part.strip()] or None}
    return {name: typed}


def filter_entry(column: str, values: Sequence[str], keeps: bool) -> str:
    """Write one column's filter as it is typed."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values)
    return f"{column}{'=' if keeps else '!='}{line.getvalue()}"


def as_words(setting: Setting, typed: Any) -> list[str]:
    """Give the command's words for one option, from which its parser gets `typed` back."""
    option = option_for(setting.name)
    if setting.kind == "flag":
        return [option if typed else negation(setting.name)]
    if setting.name in TWO_WORDS:
        return [option, *typed]
    entries = map(str, typed if isinstance(typed, list) else [typed])
    return [word for entry in entries for word in ([f"{option}={entry}"] if entry[:1] == "-" else [option, entry])]
