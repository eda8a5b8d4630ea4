"""Errors and checks in the app's terms: an option becomes a field's label, and a remedy becomes a button."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from firearmstats.core.remedies import reworded
from firearmstats.core.wording import capitalised

_LABELS = {
    "absent": "Missing rows",
    "alpha": "Chance of a false alert",
    "by": "Group by",
    "laws": "File of laws",
    "layout": "Rows are",
    "min_killed": "Fewest killed",
    "reading": "Saved reading",
    "size": "Posts to draw",
    "where": "Filters",
    "exclude": "Filters",
}
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class Line:
    """A line of a message."""

    text: str
    remedies: tuple[tuple[str, str, str], ...] = ()
    """For each change that it suggests: its words, the setting, and the value of that setting's field."""
    is_choice: bool = False
    """Whether it is one of several rival answers, whose remedies are taken together."""


def label(setting: str) -> str:
    """Give the label of a setting's field."""
    return _LABELS.get(setting) or capitalised(setting.replace("_", " ").strip())


def _as_field(setting: str, value: Any) -> str:
    if isinstance(value, dict):
        [(name, own)] = value.items()
        value = ... if name is ... else name if own is ... else f"{name} = {own or 'none'}"
    return f"“{label(setting)}”" if value is ... else f"“{label(setting)}: {value}”"


def _as_choosing(text: str) -> str:
    """In the app a value is chosen, not passed, and a question is no command."""
    return (
        re.sub(r"use `firearmstats (\w+)`", r"ask “\1”", text)
        .replace("pass “", "choose “")
        .replace("Pass “", "Choose “")
    )


def in_app_terms(text: str, verbatim: Sequence[str] = ()) -> str:
    """Name the app's fields in place of the command's options."""
    return _as_choosing(reworded(text, _as_field, verbatim))


def _line(text: str, verbatim: Sequence[str]) -> Line:
    remedies = []

    def note(setting: str, value: Any) -> str:
        parts = next(iter(value.items())) if isinstance(value, dict) else (value,)
        if ... not in parts and setting not in ("where", "exclude"):
            remedies.append((_as_field(setting, value), setting, "=".join(map(str, parts))))
        return _as_field(setting, value)

    worded = _as_choosing(reworded(text, note, verbatim))
    return Line(worded[:_LONGEST_LINE], tuple(dict.fromkeys(remedies)), bool(remedies) and text.startswith(" "))


def lines_of(message: str, verbatim: Sequence[str] = ()) -> list[Line]:
    """Split a message into lines, each with the remedies that it names."""
    return [_line(text, verbatim) for text in message.split("\n")]
