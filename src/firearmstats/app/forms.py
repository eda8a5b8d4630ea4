"""From a question's declaration to its form, and from a filled form to a call and to the command that repeats it."""

import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any

from firearmstats import questions
from firearmstats.app.notices import label
from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.settings import Setting
from firearmstats.spelling import PYTHON_ONLY, TWO_WORDS, as_keywords, as_words, filter_entry

COUNTING = ("rates", "trend", "excess", "forecast", "policy")
QUESTIONS = {
    question.command: question
    for question in questions.QUESTIONS
    if question.command in (*COUNTING, "inspect", "stance sample", "stance run")
}
TEXT_OR_FILE = ("population", "negative_control")
_WITHHELD = (*PYTHON_ONLY, "workers", "out", "save", "disputes", "encoder", "model")
"""Besides `workers`, these say where to write, or lead to files that the user has not given to the app."""
_NEVER_PATHS = ("by", "measure", "law", "sheet", "title", "keywords", "compare")

Form = Mapping[str, Sequence[str]]
"""The values of a form's fields, by name."""


@cache
def offered(question: str) -> dict[str, Setting]:
    """The settings that have a field, by name. The first setting is the files, which have a step of their own."""
    return {one.name: one for one in QUESTIONS[question].settings()[1:] if one.name not in _WITHHELD}


def takes_upload(name: str) -> bool:
    """Whether this is a setting for which a file may be uploaded."""
    kinds = {offered(question)[name].kind for question in QUESTIONS if name in offered(question)}
    return name in TEXT_OR_FILE or "file" in kinds


def _number(setting: Setting, text: str) -> float:
    try:
        number = int(text) if setting.kind == "integer" else float(text)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    needed = "a whole number" if setting.kind == "integer" else "a number"
    raise InputError(f"“{label(setting.name)}” must be {needed}, not {text!r}.")


def _filters(form: Form) -> list[str]:
    """Gather the values that were ticked or typed for each column."""
    entries = []
    for field, values in form.items():
        kind, _, column = field.partition(":")
        keeps = "leave out" not in form.get(f"mode:{column}", ())
        if kind == "ticked":
            entries.append(filter_entry(column, values, keeps))
        elif kind == "typed" and values[0].strip():
            entries.append(f"{column}{'=' if keeps else '!='}{values[0]}")
    return entries


def _typed(setting: Setting, form: Form) -> Any:
    """Give a field's value as the command line's parser would, or None if it is empty."""
    texts = [text.strip() for text in form.get(setting.name, ()) if text.strip()]
    if setting.kind == "flag":
        return bool(texts)
    if setting.kind == "filter":
        return _filters(form) or None
    if not texts or setting.kind in ("file", "files"):
        return None
    if setting.choices:
        require_choice(label(setting.name), texts[0], setting.choices)
    if setting.name in TWO_WORDS and len(texts) != 2:
        raise InputError(f"“{label(setting.name)}” needs both of its fields, or neither.")
    if setting.kind in ("integer", "number"):
        return _number(setting, texts[0])
    if setting.kind == "pairs":
        return [line for text in texts for line in text.splitlines() if line.strip()]
    return texts if setting.kind == "texts" else texts[0]


def _refuse_paths(setting: Setting, typed: Any) -> None:
    """Some texts are tried as the names of files. Those must stay in the current folder, which holds only uploads."""
    if setting.kind not in ("text", "texts") or setting.name in _NEVER_PATHS:
        return
    value = as_keywords(setting, typed)[setting.name]
    for text in [value] if isinstance(value, str) else value or ():
        if PurePath(text).anchor or ".." in PurePath(text).parts or text.startswith("~"):
            raise InputError(f"“{label(setting.name)}” cannot be a path. The app reads only the files that you upload.")


def filled(settings: Mapping[str, Setting], form: Form, uploads: Mapping[str, str]) -> dict[str, Any]:
    """Give each setting that a form or an upload moves from its default."""
    values = {}
    for name, setting in settings.items():
        typed = uploads.get(name) or _typed(setting, form)
        if typed is not None and typed != setting.default:
            _refuse_paths(setting, typed)
            values[name] = typed
    return values


def for_powershell(word: str) -> str:
    """Quote one word of a command. PowerShell takes curly apostrophes for quotation marks too."""
    if re.fullmatch(r"--[a-z-]+|[A-Za-z][\w./=-]*|[0-9]+", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


@dataclass(frozen=True)
class Call:
    """A question with its files and settings. The app's own call, the command and the Python all come from this."""

    question: str
    files: tuple[str, ...]
    typed: Mapping[str, Any]

    @property
    def options(self) -> dict[str, Any]:
        """The function's keywords, without the files."""
        parts = (as_keywords(offered(self.question)[name], typed) for name, typed in self.typed.items())
        return {name: value for part in parts for name, value in part.items() if value not in ({}, None)}

    @property
    def keywords(self) -> dict[str, Any]:
        """All the function's keywords."""
        first = QUESTIONS[self.question].settings()[0].name
        return {first: list(self.files), **self.options} if self.files else self.options

    @property
    def command(self) -> str:
        """The command, for this computer's shell."""
        files = [f"./{name}" if name.startswith("-") else name for name in self.files]
        options = [word for name, typed in self.typed.items() for word in as_words(offered(self.question)[name], typed)]
        words = ["firearmstats", *self.question.split(), *files, *options, "--out", "report"]
        return " ".join(map(for_powershell if os.name == "nt" else shlex.quote, words))

    @property
    def python(self) -> str:
        """The same as a program."""
        files = [list(self.files)] if len(self.files) > 1 else self.files
        arguments = ", ".join([*map(repr, files), *(f"{name}={value!r}" for name, value in self.options.items())])
        call = f"fs.{QUESTIONS[self.question].function}({arguments})"
        return f"import firearmstats as fs\n\nresult = {call}\nfs.write_report(result, 'report')"
