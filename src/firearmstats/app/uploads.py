"""Receive a file from the browser."""

import secrets
from pathlib import Path

from anyio import open_file
from starlette.requests import Request

from firearmstats.core.errors import InputError
from firearmstats.core.storage.writing import explained
from firearmstats.tables.files import MAX_BYTES

MAX_FILES = 500
LIMIT = f"A file may hold {MAX_BYTES // 2**30} GiB, and a piece of work {MAX_FILES} files."
_LONGEST_NAME = 200


def require_plain_name(name: str) -> None:
    """Refuse a name that is not simply that of a file in a folder."""
    plain = name.isprintable() and Path(name).name == name and "\\" not in name and name[:1] not in ("", ".", "~", " ")
    if not plain or len(name.encode()) > _LONGEST_NAME:
        raise InputError(f"A file cannot be named {name[:_LONGEST_NAME]!r} here. Give it a plainer name.")


async def receive(request: Request, room: Path, held: int) -> Path:
    """Write a request's body to a new file in `room`, a piece at a time. Nothing is left of one that is cut short."""
    # The server passes on no more than the length that is declared.
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise InputError("An upload must say how long it is.")
    if int(length) > MAX_BYTES or held >= MAX_FILES:
        raise InputError(f"This is too much to upload. {LIMIT}")
    path = room / f"arriving-{secrets.token_hex(8)}"
    try:
        with explained(room):
            async with await open_file(path, "xb") as file:
                async for piece in request.stream():
                    await file.write(piece)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path
