"""The output's `private/` folder: the key, person-level files, and the finished steps that a run resumes from."""

from __future__ import annotations

import hashlib
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from filelock import FileLock, Timeout

from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.version import VERSION
from firearmstats.core.writing import explained, scratch, sha256, write_folder
from firearmstats.risk.disk import SLICE, Frame, OnDisk, saved


@dataclass
class Step:
    """What a step found. `frames` are private, and the rest can be published."""

    frames: dict[str, Frame] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


class _Receipt(msgspec.Struct):
    fingerprint: str
    files: dict[str, str]
    checks: list[Check]
    lines: list[str]


def _finished(folder: Path, fingerprint: str) -> _Receipt | None:
    """A step's receipt, if it has this fingerprint and its files are whole."""
    try:
        receipt = msgspec.json.decode((folder / "done.json").read_bytes(), type=_Receipt)
        whole = (sha256(folder / file) == digest for file, digest in receipt.files.items())
        return receipt if receipt.fingerprint == fingerprint and all(whole) else None
    except (OSError, msgspec.DecodeError):
        return None


class Vault:
    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / "key"
        if not path.exists():
            self.write({"key": secrets.token_hex(32).encode()})
        self._key = path.read_bytes().strip()
        if len(self._key) != 64:
            raise InputError(f"{path} is damaged. Restore it, or write to a new folder.")

    def keyed(self, letter: str, ids: pl.Series) -> pl.Series:
        """The letter, which keeps a spreadsheet from taking it for a number, and 64 bits of keyed BLAKE2b."""
        ready = hashlib.blake2b(digest_size=8, key=self._key, person=letter.encode())

        def digest(text: str) -> str:
            (own := ready.copy()).update(text.encode())
            return letter + own.hexdigest()

        return pl.concat(
            [
                pl.Series(dtype=pl.String),
                *(pl.Series(list(map(digest, ids.slice(at, SLICE).to_list()))) for at in range(0, len(ids), SLICE)),
            ]
        )

    def write(self, files: Mapping[str, bytes | Path]) -> None:
        write_folder(self.folder, files, part="single")
        for path in self.folder.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)

    def step(self, name: str, depends: Any, work: Callable[[Path], Step], again: bool = False) -> Step:
        """What `work` gives, or what it gave before if nothing that it depends on has changed. It gets a folder for
        working files."""
        folder = self.folder / "steps" / name
        fingerprint = sha256(msgspec.json.encode([VERSION, sha256(self._key), depends]))
        if not again and (receipt := _finished(folder, fingerprint)):
            progress.say(f"The {name} step is up to date.")
        else:
            with scratch(self.folder) as room:
                done = work(room)
                files: dict[str, bytes | Path] = {
                    f"{part}.{title}.parquet": saved(frame, room)
                    for part, frames in (("frames", done.frames), ("tables", done.tables))
                    for title, frame in frames.items()
                }
                receipt = _Receipt(
                    fingerprint, {file: sha256(path) for file, path in files.items()}, done.checks, done.lines
                )
                files["done.json"] = msgspec.json.encode(receipt)
                self.write({f"steps/{name}/{file}": content for file, content in files.items()})
        step = Step(checks=receipt.checks, lines=receipt.lines)
        for file in receipt.files:
            (part, title, _), stored = file.split("."), OnDisk.at(folder / file)
            if part == "frames":
                step.frames[title] = stored
            else:
                step.tables[title] = stored.select(pl.all())
        return step


@contextmanager
def opened_vault(out: str | PathLike[str]) -> Iterator[Vault]:
    """One run at a time. Working files that a killed run left behind are removed first."""
    folder = Path(out).expanduser() / "private"
    with explained(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        try:
            lock = FileLock(folder / ".running.lock", mode=0o600).acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another run is using {folder.parent}. Wait for it, or write to another folder."
            ) from None
        with lock:
            for left in folder.glob(".writing-*"):
                shutil.rmtree(left)
            yield Vault(folder)
