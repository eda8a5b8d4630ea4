"""Write output whole or not at all, and never over a file that firearmstats did not make."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from firearmstats.core.errors import InputError

MANIFEST = ".firearmstats.json"
MANIFEST_FORMAT = 1
_LOCK = ".firearmstats.lock"

Files = Mapping[str, bytes | Path]
"""Contents by name. A path is a finished file in `scratch`, which will be moved."""
_Listed = dict[str, list[str]]


def sha256(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    """For what can be made again, such as compiled models."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("FIREARMSTATS_CACHE") or user_cache_path("firearmstats"))


@contextmanager
def explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {target}: {error.strerror or error}. Make room, or choose another place."
        ) from error


@contextmanager
def scratch(folder: Path | None) -> Iterator[Path]:
    """A private folder inside `folder`, and so on the same disk, that is removed afterwards."""
    with explained(folder or Path(tempfile.gettempdir())):
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-", ignore_cleanup_errors=True) as made:
            yield Path(made).absolute()


@contextmanager
def _staged(folder: Path, files: Files) -> Iterator[dict[Path, Path]]:
    with scratch(folder) as room:
        staged = {}
        for position, (name, content) in enumerate(files.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            staged[folder / name] = content if isinstance(content, Path) else room / str(position)
            if isinstance(content, bytes):
                staged[folder / name].write_bytes(content)
        yield staged


def replace_files(folder: Path, files: Files) -> None:
    """Write every file beside its target first, and move them into place only when all are whole."""
    with _staged(folder, files) as staged:
        for target, path in staged.items():
            path.replace(target)


def _manifest(folder: Path) -> dict[str, _Listed]:
    """The hashes that each file of ours may have: those of the folder's `report`, and of `single` files."""
    path = folder / MANIFEST
    try:
        stored: Any = json.loads(path.read_bytes()) if path.exists() else {"format": 1, "report": {}, "single": {}}
        if stored["format"] > MANIFEST_FORMAT:
            raise ValueError("newer")
        return {part: {name: list(known) for name, known in stored[part].items()} for part in ("report", "single")}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or from a newer firearmstats. Write to a new folder.") from error


def _our_hash(folder: Path, name: str, manifest: Mapping[str, _Listed]) -> str | None:
    """The hash of a file that firearmstats wrote and nobody has changed since."""
    path, known = folder / name, [digest for listed in manifest.values() for digest in listed.get(name, ())]
    inside = known and path.resolve().is_relative_to(folder.resolve()) and path.is_file()
    return digest if inside and (digest := sha256(path)) in known else None


def require_free(folder: Path, names: Collection[str], inputs: Collection[str] = ()) -> None:
    """Refuse unless each name is unused, or holds earlier output. `inputs` are hashes of files to spare."""
    with explained(folder):
        if folder.is_file():
            raise InputError(f"{folder} is a file, and a folder is needed. Choose another place.")
        manifest = _manifest(folder)
        for name in names:
            path, digest = folder / name, _our_hash(folder, name, manifest)
            if digest in inputs:
                raise InputError(f"{path} is an input of this analysis. Write to another place.")
            if digest is None and path.exists():
                raise InputError(
                    f"{path} exists, and firearmstats did not write it or it was edited since. "
                    "Move it, or write to another place."
                )


def write_folder(folder: Path, files: Files, inputs: Collection[str] = (), part: str = "report") -> None:
    """Replace the earlier report in `folder` with these files. Runs into one folder take turns."""
    from filelock import FileLock

    with _staged(folder, files) as staged, FileLock(folder / _LOCK):
        require_free(folder, files, inputs)
        manifest, hashes = _manifest(folder), {name: [sha256(content)] for name, content in files.items()}
        earlier = manifest[part]

        def record(listed: _Listed) -> None:
            content = json.dumps({"format": MANIFEST_FORMAT, **manifest, part: listed}, indent=1)
            replace_files(folder, {MANIFEST: content.encode()})

        # Both old and new count as ours until the end, so that a run killed here can be repeated.
        record(earlier | {name: earlier.get(name, []) + digest for name, digest in hashes.items()})
        for target, path in staged.items():
            path.replace(target)
        for name in earlier.keys() - files.keys() if part == "report" else ():
            if _our_hash(folder, name, manifest) not in (None, *inputs):
                (folder / name).unlink()
        record(hashes if part == "report" else earlier | hashes)


def write_file(path: Path, content: bytes | Path, inputs: Collection[str] = ()) -> None:
    write_folder(path.parent, {path.name: content}, inputs, "single")
