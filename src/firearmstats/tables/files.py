"""From a path to bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import zstandard
from charset_normalizer import from_bytes

from firearmstats.core.errors import InputError

MAX_BYTES = 2 * 1024**3
_TOO_LARGE = "holds more than 2 GiB, the most that one table may. Split it, or drop unused columns."


class _Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def _only_member(packed: io.BytesIO) -> _Stream:
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files, not one")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[io.BytesIO], _Stream]] = {
    ".gz": lambda packed: gzip.GzipFile(fileobj=packed),
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zst": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True),
    ".zip": _only_member,
}


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} {_TOO_LARGE}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def unpack(content: bytes, name: str) -> bytes:
    """Undo the compression that the file's name shows."""
    unpacker = _UNPACKERS.get(Path(name).suffix.lower())
    if unpacker is None:
        return content
    unpacked = io.BytesIO()
    try:
        stream = unpacker(io.BytesIO(content))
        while unpacked.tell() <= MAX_BYTES and (chunk := stream.read(2**24)):
            unpacked.write(chunk)
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zstandard.ZstdError,
    ) as error:
        raise InputError(f"Cannot unpack {name}: {error}. Unpack it yourself, or copy it again.") from error
    if unpacked.tell() > MAX_BYTES:
        raise InputError(f"{name} {_TOO_LARGE}")
    return unpacked.getvalue()


def decode(content: bytes, name: str) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"]).best()
    if match is None:
        raise InputError(f"{name} is not text, an Excel workbook or Parquet. Save it as CSV in UTF-8.")
    return str(match)
