"""The output's `private/` folder: the key, person-level files, and the finished steps that a run resumes from."""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from filelock import FileLock, Timeout

from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check
from firearmstats.core.storage.manifest import PRIVATE, read_manifest
from firearmstats.core.storage.writing import Inputs, explained, our_hash, require_free, scratch, sha256, write_private
from firearmstats.core.version import VERSION
from firearmstats.risk.disclosure.gate import Protected
from firearmstats.risk.disclosure.release import Step, published, stated, stated_check
from firearmstats.risk.records.disk import SLICE, OnDisk, saved
from firearmstats.tables.writing import csv_bytes

_REVISION = 6
"""Raise this when a step's result changes for the same inputs, so that stored steps are done again."""


class _Receipt(msgspec.Struct):
    """What a finished step depended on, the hashes of its files, and its findings."""

    fingerprint: str
    files: dict[str, str]
    checks: list[Check]
    lines: list[str]


def _finished(folder: Path, fingerprint: str) -> _Receipt | None:
    """Return a step's receipt, if it has this fingerprint and its files are whole."""
    try:
        receipt = msgspec.json.decode((folder / "done.json").read_bytes(), type=_Receipt)
        whole = (sha256(folder / file) == digest for file, digest in receipt.files.items())
        return receipt if receipt.fingerprint == fingerprint and all(whole) else None
    except (OSError, msgspec.DecodeError):
        return None


def _stored(folder: Path, receipt: _Receipt) -> Step:
    """Open a finished step. What it publishes passed the gate before it was stored."""
    step = Step(checks=list(map(stated_check, receipt.checks)), lines=list(map(stated, receipt.lines)))
    for file in receipt.files:
        part, title, _ = file.split(".")
        if part == "frames":
            step.frames[title] = OnDisk.at(folder / file)
        elif part == "tables":
            sides = (OnDisk.at(folder / f"{side}.{title}.parquet").select(pl.all()) for side in ("tables", "exact"))
            step.tables[title] = Protected(*sides)
    return step


class Vault:
    """The private folder of one output, with the key that pseudonymises its ids."""

    def __init__(self, folder: Path, inputs: Inputs = (), key: Path | None = None) -> None:
        self.folder = folder
        self._inputs = inputs
        path = folder / "key"
        if not path.exists():
            self.write({"key": key.read_bytes() if key else secrets.token_hex(32).encode()})
        self._key = path.read_bytes().strip()
        if len(self._key) != 64:
            raise InputError(f"{path} is damaged. Restore it, or write to a new folder.")

    def keyed(self, letter: str, ids: pl.Series) -> pl.Series:
        """Pseudonymise ids as the letter and 64 bits of keyed BLAKE2b.

        The letter keeps a spreadsheet from taking the result for a number.
        """
        ready = hashlib.blake2b(digest_size=8, key=self._key, person=letter.encode())

        def digest(text: str) -> str:
            (own := ready.copy()).update(text.encode())
            return letter + own.hexdigest()

        slices = (ids.slice(at, SLICE).to_list() for at in range(0, len(ids), SLICE))
        return pl.concat([pl.Series(dtype=pl.String), *(pl.Series(list(map(digest, own))) for own in slices)])

    def require_free(self, names: Collection[str]) -> None:
        """Refuse now what `write` would refuse later."""
        require_free(self.folder, names, self._inputs, kind=PRIVATE)

    def write(self, files: Mapping[str, bytes | Path]) -> None:
        """Write files that only their owner can read, in place of the vault's own earlier ones."""
        write_private(self.folder, files, self._inputs, kind=PRIVATE)

    def kept(self, step: Step) -> Step:
        """Write a step's tables to `exact/`, as they were before the gate, and return the step."""
        step.require_protected()
        self.write({f"exact/{name}.csv": csv_bytes(table.exact) for name, table in step.tables.items()})
        return step

    def step(self, name: str, depends: Any, work: Callable[[Path], Step], again: bool = False) -> Step:
        """Run `work`, or reuse its stored result if nothing that it `depends` on has changed.

        `work` is given a folder for its working files.
        """
        folder = self.folder / "steps" / name
        fingerprint = sha256(msgspec.json.encode([VERSION, _REVISION, sha256(self._key), depends]))
        if not again and (receipt := _finished(folder, fingerprint)):
            progress.say(f"The {name} step is up to date.")
        else:
            with scratch(self.folder) as room:
                done = work(room)
                done.require_protected()
                exact = {title: table.exact for title, table in done.tables.items()}
                files: dict[str, bytes | Path] = {
                    f"{part}.{title}.parquet": saved(frame, room)
                    for part, frames in (("frames", done.frames), ("tables", published(done.tables)), ("exact", exact))
                    for title, frame in frames.items()
                }
                hashes = {file: sha256(path) for file, path in files.items()}
                checks = [replace(check, message=str(check.message)) for check in done.checks]
                receipt = _Receipt(fingerprint, hashes, checks, list(map(str, done.lines)))
                files["done.json"] = msgspec.json.encode(receipt)
                self.write({f"steps/{name}/{file}": content for file, content in files.items()})
        return self.kept(_stored(folder, receipt))


def _is_open(path: Path) -> bool:
    """Say whether anyone but the owner has a right to a path. The mode does not tell on Windows."""
    return os.name == "posix" and path.exists() and bool(path.stat().st_mode & 0o077)


def _keep_private(folder: Path) -> None:
    """Close the vault's own files again if copying has opened them. Everything else keeps its permissions."""
    manifest = read_manifest(folder)
    for name, entry in manifest.items():
        if entry.kind == PRIVATE and _is_open(folder / name) and our_hash(folder, name, manifest):
            (folder / name).chmod(0o600)
    if _is_open(folder):
        progress.say(
            f"Other users can open {folder}. They cannot read what this run writes there, but may read a file that "
            "you save there. To prevent that, restrict the folder with chmod 700."
        )


@contextmanager
def opened_vault(out: str | PathLike[str], inputs: Inputs = (), key: Path | None = None) -> Iterator[Vault]:
    """Open the vault for one run at a time, which writes over none of `inputs`.

    Working files that a killed run left are removed first. A new vault takes a copy of `key`, if one is given.
    """
    folder = Path(out).expanduser() / "private"
    with explained(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / ".running.lock", mode=0o600).acquire(timeout=0)
        except Timeout:
            message = f"Another run is using {folder.parent}. Wait for it, or write to another folder."
            raise InputError(message) from None
        with lock:
            for left in folder.glob(".writing-*"):
                if left.is_dir() and not left.is_symlink():
                    shutil.rmtree(left)
            _keep_private(folder)
            yield Vault(folder, inputs, key)
