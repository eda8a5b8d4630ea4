"""The gaps that `stance collect` recorded, as a collection's state and a posts file hold them."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

STATE = ".collection.json"
"""A collection's state is in this hidden file, beside its posts."""

Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Gap(msgspec.Struct, frozen=True, order=True):
    """A period whose events the server could not supply."""

    start: Moment
    end: Moment


class _Record(msgspec.Struct):
    gaps: list[Gap] = []


def gaps_to_json(gaps: Iterable[Gap]) -> str:
    """Write gaps in the form that a collection's state has them."""
    return msgspec.json.encode(_Record(list(gaps))).decode()


def gaps_from_json(content: str | bytes) -> list[Gap]:
    """Read the gaps in a JSON object, and skip its other fields."""
    return msgspec.json.decode(content, type=_Record).gaps


def gaps_of_collection(folder: Path) -> list[Gap] | None:
    """Return a collection's gaps, or None if its state cannot be read. Any other folder has none."""
    try:
        return gaps_from_json((folder / STATE).read_bytes())
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None
