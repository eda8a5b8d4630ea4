"""A sheet of posts that is being labelled. The file on disk is the only copy, so nothing is lost when the app stops."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.storage.writing import explained, replace_files, sha256

KEYS = {"1": "pro-gun", "2": "anti-gun", "3": "neutral", "4": "?"}
"""The label that each key gives. A question mark is a post that cannot be decided."""


@dataclass(frozen=True)
class Sheet:
    """A CSV file as `stance sample` writes it."""

    path: Path
    purpose: str

    @classmethod
    def kept(cls, drawn: bytes, folder: Path, purpose: str) -> "Sheet":
        """Keep a newly drawn sheet. It is named after its posts, so the same draw finds the labels given earlier."""
        sheet = cls(folder / f"{purpose}-{sha256(drawn)[:10]}.csv", purpose)
        with explained(folder):
            folder.mkdir(0o700, exist_ok=True)
        with sheet._lock():
            if not sheet.path.exists():
                replace_files(folder, {sheet.path.name: drawn}, private=True)
        return sheet

    def _lock(self) -> FileLock:
        return FileLock(self.path.with_name(".lock"))

    def rows(self) -> list[dict[str, str]]:
        """Read the posts with their labels."""
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file, restval=""))
        except (OSError, UnicodeError, csv.Error) as error:
            raise InputError(f"{self.path} cannot be read. Restore it as CSV in UTF-8, or draw again.") from error
        if not rows or any(None in row or not {"id", "text", "label"} <= row.keys() for row in rows):
            raise InputError(f"{self.path} no longer has the columns with which it was drawn. Restore them.")
        return rows

    def give(self, post: str, label: str) -> int:
        """Save the label of the post with this id, and return the post's position."""
        require_choice("label", label, KEYS.values())
        with self._lock():
            rows = self.rows()
            position = next((at for at, row in enumerate(rows) if row["id"] == post), None)
            if position is None:
                raise InputError(f"That post is no longer in {self.path.name}.")
            rows[position]["label"] = label
            text = io.StringIO()
            writer = csv.DictWriter(text, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
            replace_files(self.path.parent, {self.path.name: text.getvalue().encode("utf-8-sig")}, private=True)
        return position


def as_written(text: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running a post as a formula."""
    return re.sub(r"^'(?=[=+\-@\t\r])", "", text)
