"""Receive files from the browser. Those that were dropped together wait aside until all of them have arrived."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from anyio import open_file
from starlette.requests import Request

from firearmstats.core.errors import InputError
from firearmstats.core.storage.writing import explained
from firearmstats.tables.files import MAX_BYTES

MAX_FILES = 20_000
LIMIT = f"A file may hold {MAX_BYTES // 2**30} GiB, and one drop {MAX_FILES:,} files."
_LONGEST_NAME = 200


def _is_plain(part: str) -> bool:
    return part.isprintable() and Path(part).name == part and part not in ("", "..") and "\\" not in part


def _relative_path(name: str) -> Path:
    """Refuse any name but that of a file, alone or inside a dropped folder."""
    if not all(map(_is_plain, name.split("/"))) or name[0] in ".~ " or len(name.encode()) > _LONGEST_NAME:
        raise InputError(f"A file cannot be named {name[:_LONGEST_NAME]!r} here. Give it a plainer name.")
    return Path(name)


@dataclass
class Drop:
    """Files that were dropped together."""

    folder: Path
    begun: int = 0
    arrived: int = 0

    async def receive(self, request: Request, name: str) -> None:
        """Write a request's body to a new file, a piece at a time."""
        path = self.folder / _relative_path(name)
        # The server passes on no more than the length that is declared.
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or "transfer-encoding" in request.headers:
            raise InputError("An upload must say how long it is.")
        if int(length) > MAX_BYTES or self.begun >= MAX_FILES:
            raise InputError(f"This is too much to upload. {LIMIT}")
        if path.exists():
            raise InputError(f"Two of these files are named {name!r}. Drop them one at a time.")
        self.begun += 1
        with explained(self.folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            async with await open_file(path, "xb") as file:
                async for piece in request.stream():
                    await file.write(piece)
        self.arrived += 1

    def entries(self) -> list[Path]:
        """List the files and folders, which must all be whole."""
        if not 0 < self.arrived == self.begun:
            raise InputError("Not all of the files arrived. Drop them again.")
        return sorted(self.folder.iterdir())

    def discard(self) -> None:
        """Delete whatever is left."""
        shutil.rmtree(self.folder, ignore_errors=True)
