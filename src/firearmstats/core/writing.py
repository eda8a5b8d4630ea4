"""Write output whole or not at all, and never over a file that firearmstats did not make."""

import hashlib
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from firearmstats.core.errors import InputError

MANIFEST = ".firearmstats.json"
MANIFEST_FORMAT = 1


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def cache_folder() -> Path:
    """For what can be made again, such as compiled models."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("FIREARMSTATS_CACHE") or user_cache_path("firearmstats"))


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {target}: {error.strerror}. Choose another place.") from error


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write every file beside its target first, and move them into place only when all are whole."""
    with _explained(folder):
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
            staged = {name: Path(scratch, str(position)) for position, name in enumerate(files)}
            for name, path in staged.items():
                path.write_bytes(files[name])
            for name, path in staged.items():
                path.replace(folder / name)


def _made_earlier(folder: Path) -> dict[str, str]:
    """Files in the folder that firearmstats wrote and nobody has changed since, with their hashes."""
    manifest = folder / MANIFEST
    if not manifest.exists():
        return {}
    try:
        listed = dict(json.loads(manifest.read_bytes())["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{manifest} is damaged. Write to a new folder.") from error
    return {
        name: digest
        for name, digest in listed.items()
        if (path := folder / name).resolve().is_relative_to(folder.resolve())
        and path.is_file()
        and sha256(path.read_bytes()) == digest
    }


def write_folder(folder: Path, files: Mapping[str, bytes], inputs: Collection[str] = ()) -> None:
    """Replace an earlier output in `folder` with these files. `inputs` are hashes of files to spare."""
    with _explained(folder):
        earlier = _made_earlier(folder)
        for name in files:
            path = folder / name
            if earlier.get(name) in inputs:
                raise InputError(f"{path} is an input of this analysis. Write to another folder.")
            if path.exists() and name not in earlier:
                raise InputError(
                    f"{path} exists, and firearmstats did not write it or it was edited since. "
                    "Move it, or write to another folder."
                )
        hashes = {name: sha256(content) for name, content in files.items()}
        manifest = json.dumps({"format": MANIFEST_FORMAT, "files": hashes}, indent=1).encode()
        replace_files(folder, {**files, MANIFEST: manifest})
        for name, digest in earlier.items():
            if name not in files and digest not in inputs:
                (folder / name).unlink()
