"""A sheet of posts that is being labelled. The file on disk is the only copy, so nothing is lost when the app stops."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock

from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.storage.writing import explained, replace_files, sha256

KEYS = {"1": "pro-gun", "2": "anti-gun", "3": "neutral", "4": "?"}
"""The label that each key gives. A question mark is a post that cannot be decided."""


class Draw(msgspec.Struct, frozen=True):
    """What a sheet was drawn from, and the fields that were filled in. It is kept beside the sheet."""

    files: tuple[str, ...]
    form: dict[str, list[str]]
    format: Literal[1] = 1


@dataclass(frozen=True)
class Sheet:
    """A CSV file as `stance sample` writes it."""

    path: Path
    purpose: str

    @classmethod
    def kept(cls, drawn: bytes, folder: Path, purpose: str, draw: Draw) -> "Sheet":
        """Keep a newly drawn sheet. It is named after its posts, so the same draw finds the labels given earlier."""
        sheet = cls(folder / f"{purpose}-{sha256(drawn)[:10]}.csv", purpose)
        with explained(folder):
            folder.mkdir(0o700, exist_ok=True)
        with sheet._lock():
            if not sheet.path.exists():
                replace_files(folder, {sheet.path.name: drawn}, private=True)
            replace_files(folder, {sheet.path.with_suffix(".json").name: msgspec.json.encode(draw)}, private=True)
        return sheet

    @property
    def draw(self) -> Draw | None:
        """How the sheet was drawn, unless that record is lost."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self.path.with_suffix(".json").read_bytes(), type=Draw)
        return None

    def _lock(self) -> FileLock:
        return FileLock(self.path.with_name(".lock"))

    def _read(self) -> tuple[list[dict[str, str]], str]:
        """Give the rows and their delimiter, which a spreadsheet chooses by its language when it saves them."""
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                delimiter = max(",;\t", key=file.readline().count)
                file.seek(0)
                rows = list(csv.DictReader(file, restval="", delimiter=delimiter))
        except (OSError, UnicodeError, csv.Error) as error:
            raise InputError(f"{self.path} cannot be read. Restore it as CSV in UTF-8, or draw again.") from error
        if not rows or any(None in row or not {"id", "text", "label"} <= row.keys() for row in rows):
            raise InputError(f"{self.path} no longer has the columns with which it was drawn. Restore them.")
        return rows, delimiter

    def rows(self) -> list[dict[str, str]]:
        """Read the posts with their labels."""
        return self._read()[0]

    def tally(self) -> tuple[int, int]:
        """Count the posts that have a label, and all the posts."""
        rows = self.rows()
        return sum(bool(row["label"]) for row in rows), len(rows)

    def give(self, post: str, label: str) -> int:
        """Save the label of the post with this id, and return the post's position."""
        require_choice("label", label, KEYS.values())
        with self._lock():
            rows, delimiter = self._read()
            position = next((at for at, row in enumerate(rows) if row["id"] == post), None)
            if position is None:
                raise InputError(f"That post is no longer in {self.path.name}.")
            rows[position]["label"] = label
            text = io.StringIO()
            writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
            replace_files(self.path.parent, {self.path.name: text.getvalue().encode("utf-8-sig")}, private=True)
        return position


def sheets_in(folder: Path, files: tuple[str, ...]) -> list[Sheet]:
    """List the sheets that were drawn from files with these names, on any day."""
    found = [Sheet(path, purpose) for purpose in ("training", "audit") for path in folder.glob(f"{purpose}-*.csv")]
    own = [sheet for sheet in found if (draw := sheet.draw) and sorted(draw.files) == sorted(files)]
    return sorted(own, key=lambda sheet: sheet.path)


def as_written(text: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running a post as a formula."""
    return re.sub(r"^'(?=[=+\-@\t\r])", "", text)
