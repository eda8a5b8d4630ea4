"""The posts file: one Parquet table, which is read and written a part at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.result import Check, Input
from firearmstats.stance.ingest.checksum import UNSEALED, require_intact, seal
from firearmstats.stance.ingest.gaps import Gap, gaps_from_json, gaps_to_json
from firearmstats.stance.ingest.kept_columns import KEPT, kept_names, kept_values
from firearmstats.tables.times import MOMENT
from firearmstats.tables.writing import writing_parquet

POSTS_FORMAT = 2
"""Format 2 is format 1 with kept columns. A file that has none is marked 1, so that version 0.2.0 reads it."""
BATCH = 50_000
_COLUMNS: dict[str, Any] = {
    "id": pl.String,
    "time": MOMENT,
    "text": pl.String,
    "author": pl.String,
    "state": pl.String,
    "is_repost": pl.Boolean,
    "placed_by": pl.String,
    "language": pl.String,
    "country": pl.String,
    "platform": pl.String,
}
SCHEMA = pl.Schema(_COLUMNS)
_FORMAT_KEY = "firearmstats.posts"
_GAPS_KEY = "firearmstats.gaps"


@dataclass
class Archive:
    """An archive holds posts in Parquet parts of moderate size, and what reading them turned up."""

    parts: list[Path] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    """Records that were left out, by reason."""
    inputs: list[Input] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    simulated: bool = False
    gaps: list[Gap] = field(default_factory=list)
    """The periods that a collection recorded as missing."""

    def scan(self) -> pl.LazyFrame:
        """Return all the posts as one lazy frame."""
        return pl.scan_parquet(self.parts, glob=False) if self.parts else pl.LazyFrame(schema=SCHEMA)


def save_posts(posts: pl.LazyFrame, path: Path, is_archive: bool = True, gaps: Sequence[Gap] = ()) -> None:
    """Write a table with its checksum and any gaps in collection. An archive is also marked as a posts file."""
    version = POSTS_FORMAT if kept_names(posts.collect_schema()) else 1
    marks = {_FORMAT_KEY: str(version)} if is_archive else {}
    marks |= {_GAPS_KEY: gaps_to_json(gaps)} if gaps else {}
    with writing_parquet():
        posts.sink_parquet(path, metadata=marks | UNSEALED, row_group_size=BATCH)
    seal(path)


def is_posts_file(path: Path) -> bool:
    """Tell whether `stance` wrote this file as an archive. One that is damaged or too new is refused."""
    require_intact(path)
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return False
    try:
        metadata = pl.read_parquet_metadata(path)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is a damaged Parquet file. Copy or make it again.") from error
    if metadata.get(_FORMAT_KEY, "1") not in map(str, range(1, POSTS_FORMAT + 1)):
        raise InputError(f"{path} was made by a newer firearmstats. Upgrade to read it.")
    return _FORMAT_KEY in metadata


def stored_gaps(path: Path) -> list[Gap]:
    """Return the gaps in collection that a posts file records."""
    try:
        return gaps_from_json(pl.read_parquet_metadata(path).get(_GAPS_KEY, "{}"))
    except msgspec.DecodeError as error:
        raise InputError(f"{path} has a damaged record of its gaps. Copy or make it again.") from error


def stored_names(path: Path) -> list[str]:
    """Return the names of the columns that a posts file keeps. Any other file has none."""
    if path.suffix.lower() != ".parquet":
        return []
    require_intact(path)
    try:
        if pl.read_parquet_metadata(path).get(_FORMAT_KEY) == str(POSTS_FORMAT):
            return kept_names(pl.scan_parquet(path, glob=False).collect_schema())
    except (pl.exceptions.PolarsError, OSError):
        pass
    return []


def stored_batches(path: Path, keep: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
    """Read a posts file a batch at a time, with the kept columns that `keep` names."""
    posts = pl.scan_parquet(path, glob=False)
    try:
        posts = posts.select(*SCHEMA.names(), *kept_values(keep, posts.collect_schema().names(), KEPT))
        for start in range(0, posts.select(pl.len()).collect().item(), BATCH):
            yield posts.slice(start, BATCH).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is a damaged Parquet file. Copy or make it again.") from error
