"""From raw files to parts of a posts file, with every record accounted for."""

import hashlib
import os
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import polars.selectors as cs

from firearmstats.core.errors import InputError
from firearmstats.core.parallel import parallel_map
from firearmstats.core.result import Check, Input
from firearmstats.core.storage.writing import require_free, sha256
from firearmstats.core.wording import listing, plural
from firearmstats.stance.ingest.archives import CUT_SHORT, Piece, batches, files_under, read_piece
from firearmstats.stance.ingest.columns import table_posts
from firearmstats.stance.ingest.filters import REMOVED, Rules
from firearmstats.stance.ingest.gaps import STATE, Gap, gaps_of_collection
from firearmstats.stance.ingest.geolocation import place_posts
from firearmstats.stance.ingest.kept_columns import (
    KEPT,
    distinct,
    extra_columns,
    kept_values,
    require_filled,
    require_no_copy,
)
from firearmstats.stance.ingest.platforms import BROKEN, Post
from firearmstats.stance.ingest.posts_file import (
    BATCH,
    SCHEMA,
    Archive,
    is_posts_file,
    stored_batches,
    stored_gaps,
    stored_names,
)
from firearmstats.tables.reading import TableLike
from firearmstats.tables.times import to_times
from firearmstats.tables.values import repeated
from firearmstats.tables.writing import writing_parquet

MAX_POSTS = 200_000_000
SIMULATED_PREFIX = "sim-"
"""Every id that `stance simulate` makes begins with this."""

Sources: TypeAlias = "TableLike | Sequence[TableLike]"
_RAW = {
    name: pl.Float64 if name.endswith("itude") else pl.Boolean if name == "is_repost" else pl.String
    for name in Post._fields
    if name != "kept"
}


@dataclass
class _Harvest:
    """A harvest holds what one task made of its files."""

    stem: Path
    rules: Rules
    secret: bytes
    parts: list[Path] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    hashes: dict[Path, str] = field(default_factory=dict)
    found: Counter[Path] = field(default_factory=Counter)
    damaged: list[str] = field(default_factory=list)
    blanked: int = 0
    gaps: list[Gap] = field(default_factory=list)

    @property
    def kept(self) -> list[str]:
        """Name the kept columns as a posts file does."""
        return [KEPT + name for name in self.rules.keep]

    def add_raw(self, raw: pl.DataFrame, where: str) -> None:
        """Read the times, hash the authors and place the posts, and then add them."""
        require_no_copy(raw)
        authors = raw["author"].replace("", None)
        names = authors.drop_nulls().unique()
        keyed = [hashlib.blake2b(name.encode(), key=self.secret, digest_size=10).hexdigest() for name in names]
        times = to_times(raw["time"], where, self.rules.time_zone)
        self.add(place_posts(raw.with_columns(times, authors.replace(names, pl.Series(keyed, dtype=pl.String)))))

    def add(self, posts: pl.DataFrame) -> None:
        """Write the posts that meet the rules as one more part, and count the others by reason."""
        reason = (
            pl.when(pl.col("id").fill_null("") == "")
            .then(pl.lit("no id"))
            .when(~pl.col("time").dt.year().is_between(1980, 2100).fill_null(False))
            .then(pl.lit("no readable time"))
            .otherwise(self.rules.reason())
        )
        posts = posts.select(*SCHEMA.names(), cs.starts_with(KEPT)).with_columns(pl.col("text").fill_null(""))
        if not self.rules.need_text:
            # A placeholder shows that a post was made, but nobody wrote those words.
            self.blanked += posts.select((REMOVED & reason.is_null()).sum()).item()
            posts = posts.with_columns(text=pl.when(REMOVED).then(pl.lit("")).otherwise("text"))
        posts = posts.with_columns(reason=reason)
        self.outcomes.update(dict(posts["reason"].drop_nulls().value_counts().rows()))
        self.parts.append(self.stem.with_suffix(f".{len(self.parts)}.parquet"))
        with writing_parquet():
            posts.filter(pl.col("reason").is_null()).drop("reason").write_parquet(self.parts[-1], compression="lz4")

    def add_table(self, source: TableLike) -> Input:
        """Add the posts in a table, and return its name and hash."""
        table, raw = table_posts(source)
        kept = table.cells.with_columns(kept_values(self.rules.keep, table.cells.columns))
        raw = raw.hstack([kept[name] for name in self.kept])
        empty = table.empty_rows()
        self.outcomes["empty row"] += int(empty.sum())
        # Day and month are told apart by the whole column, so it is read before the table is cut up.
        times = to_times(raw["time"], table.origin.name, self.rules.time_zone)
        raw = raw.with_columns(times.dt.epoch("ms").cast(pl.String)).filter(~empty)
        for part in raw.iter_slices(BATCH):
            self.add_raw(part, table.origin.name)
        return table.origin


def _column(name: str, values: Sequence[Any]) -> pl.Series:
    """Make a column of one field. A value of the wrong kind, such as an object in place of a text, becomes null."""
    try:
        return pl.Series(name, values, dtype=_RAW[name])
    except (TypeError, OverflowError):
        texts = [str(value) if isinstance(value, str | int | float) else None for value in values]
        return pl.Series(name, texts, dtype=pl.String).cast(_RAW[name], strict=False)


def _flush(harvest: _Harvest, pending: list[Post]) -> None:
    """Add the waiting posts to the harvest, and empty the list."""
    if pending:
        *fields, kept = zip(*pending, strict=True)
        raw = pl.DataFrame([_column(*pair) for pair in zip(_RAW, fields, strict=True)])
        raw = raw.hstack(
            [pl.Series(name, [own[at] for own in kept], pl.String) for at, name in enumerate(harvest.kept)]
        )
        harvest.add_raw(raw.with_columns(state=pl.lit(None, pl.String)), "The archive")
        pending.clear()


def _harvest(rules: Rules, secret: bytes, task: tuple[Path, list[Piece]]) -> _Harvest:
    """Read one task's pieces into parts."""
    harvest = _Harvest(task[0], rules, secret)
    pending = list[Post]()
    letters = 0
    for piece in task[1]:
        if piece.is_table:
            _flush(harvest, pending)
            if not is_posts_file(piece.path):
                harvest.add_table(piece.path)
            else:
                harvest.gaps += stored_gaps(piece.path)
                for posts in stored_batches(piece.path, rules.keep):
                    harvest.add(posts)
        found = int(piece.is_table)
        for post in () if piece.is_table else read_piece(piece, tuple(rules.keep)):
            if isinstance(post, str):
                harvest.outcomes[post] += 1
                harvest.damaged += [piece.path.name] * (post == CUT_SHORT)
                continue
            pending.append(post)
            found += 1
            letters += len(str(post.text))
            if len(pending) == BATCH or letters > 2**25:
                _flush(harvest, pending)
                letters = 0
        harvest.found[piece.path] += found
        if not piece.start:
            harvest.hashes[piece.path] = sha256(piece.path)
    _flush(harvest, pending)
    harvest.secret = b""
    return harvest


def _drop_repeats(archive: Archive) -> None:
    """Keep the first of each id. Only two hashes of each are held in memory."""
    identity = pl.struct("id", pl.col("platform") == "reddit submission")
    keys = [
        pl.read_parquet(part, columns=["id", "platform"], glob=False).select(a=identity.hash(1), b=identity.hash(2))
        for part in archive.parts
    ]
    if sum(part.height for part in keys) > MAX_POSTS:
        raise InputError(f"The archive has over {MAX_POSTS:,} posts. Filter it with keywords or dates, or split it.")
    both = pl.concat(keys)
    suspects = both.with_row_index().filter(repeated(both["a"]))
    repeats = np.zeros(both.height, dtype=bool)
    repeats[suspects.filter(~pl.struct("a", "b").is_first_distinct())["index"].to_numpy()] = True
    archive.outcomes["repeated id"] += int(repeats.sum())
    for part, mask in zip(archive.parts, np.split(repeats, np.cumsum([one.height for one in keys])[:-1]), strict=True):
        if mask.any():
            with writing_parquet():
                pl.read_parquet(part.read_bytes()).filter(~mask).write_parquet(part, compression="lz4")


def _checks(outcomes: Counter[str], found: Counter[Path], damaged: list[str]) -> Iterator[Check]:
    """Report records and files that could not be read."""
    lost = sum(outcomes[reason] for reason in (BROKEN, "no id", "no readable time"))
    yield Check("broken records", lost <= found.total() / 100, f"{plural(lost, 'record')} could not be read.")
    if damaged:
        yield Check("damaged files", False, f"Only the start of {listing(damaged)} could be unpacked. Copy it again.")
    if barren := [path.name for path, count in found.items() if not count]:
        yield Check("files without posts", None, f"No post was found in {listing(barren)}.")


def _add_gaps(archive: Archive, stored: list[Gap], files: list[Path]) -> None:
    """Give the archive the gaps of its posts files, and those of any collection that its files are in."""
    recorded = {folder: gaps_of_collection(folder) for folder in dict.fromkeys(file.parent for file in files)}
    archive.gaps = sorted({*stored, *(gap for gaps in recorded.values() for gap in gaps or ())})
    if damaged := [f"{folder.name}/{STATE}" for folder, gaps in recorded.items() if gaps is None]:
        message = (
            f"{listing(damaged)} cannot be read, so a gap is known only if its silence shows it. Restore the file."
        )
        archive.checks.append(Check("collection", False, message))


def _input(path: Path, files: list[Path], hashes: dict[Path, str]) -> Input:
    """Name and hash a source. A folder's hash is that of its files' hashes, one a line, in the order of their paths."""
    digest = sha256("".join(f"{hashes[file]}\n" for file in files).encode()) if path.is_dir() else hashes[path]
    return Input(f"{path.name} ({plural(len(files), 'file')})" if path.is_dir() else path.name, digest)


def require_output(target: Path, kind: str, *given: "Sources | None") -> list[Path]:
    """Refuse an output that is one of the sources, or would become one. Returns every file that is read."""
    listed = [one for sources in given for one in (sources if isinstance(sources, list | tuple) else [sources])]
    paths = [Path(one).expanduser() for one in listed if isinstance(one, str | os.PathLike)]
    reading = [file for path in paths if path.exists() for file in files_under(path)]
    require_free(target.parent, [target.name], reading, kind=kind)
    for path in paths:
        if path.is_dir() and target.parent.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"{target} is inside {path}, which is being read, so later runs would take it for more posts. "
                "Write it outside that folder."
            )
    return reading


def collect(sources: Sources, room: Path, rules: Rules, workers: int | None, secret: bytes | None = None) -> Archive:
    """Read archives into parts under `room`. With no `secret`, authors get one that is never kept.

    The columns that a posts file keeps stay kept.
    """
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    secret = secret or secrets.token_bytes(32)
    paths = [Path(one).expanduser().absolute() for one in listed if isinstance(one, str | os.PathLike)]
    under = {path: files_under(path) for path in paths}
    files = list(dict.fromkeys(file for found in under.values() for file in found))
    asked = extra_columns(rules.keep)
    rules = replace(rules, keep=distinct([*(name for file in files for name in stored_names(file)), *asked]))
    tasks = [(room / str(number), pieces) for number, pieces in enumerate(batches(files))]
    harvests = parallel_map(
        partial(_harvest, rules, secret), tasks, 1 if len(tasks) < 3 else workers, label="Reading posts", portable=True
    )
    hashes = {path: digest for harvest in harvests for path, digest in harvest.hashes.items()}
    archive = Archive(inputs=[_input(path, found, hashes) for path, found in under.items()])
    found = Counter[Path]()
    for frame in (one for one in listed if not isinstance(one, str | os.PathLike)):
        harvests.append(_Harvest(room / str(len(harvests)), rules, secret))
        archive.inputs.append(harvests[-1].add_table(frame))
    for harvest in harvests:
        archive.parts += harvest.parts
        archive.outcomes.update(harvest.outcomes)
        found.update(harvest.found)
    if not archive.parts:
        raise InputError(
            f"No post was found in {listing([one.name for one in archive.inputs] or ['an empty list'])}"
            f" ({listing([f'{reason}: {count:,}' for reason, count in archive.outcomes.items()] or ['it is empty'])}). "
            "Give JSON from Twitter, GNIP, Bluesky, Reddit or Mastodon, or a .csv, .xlsx or .parquet table."
        )
    _drop_repeats(archive)
    archive.checks += _checks(archive.outcomes, found, [name for harvest in harvests for name in harvest.damaged])
    _add_gaps(archive, [gap for harvest in harvests for gap in harvest.gaps], files)
    require_filled(archive.scan(), asked)
    if blanked := sum(harvest.blanked for harvest in harvests):
        message = f"{plural(blanked, 'deleted or removed post')} had only a placeholder. Such a post is kept with no "
        archive.checks.append(Check("placeholders", None, message + "text, and is never sampled or given a share."))
    invented = pl.col("id").str.starts_with(SIMULATED_PREFIX).any()
    archive.simulated = archive.scan().select(invented).collect(engine="streaming").item()
    return archive


def collect_for_analysis(sources: Sources, room: Path, rules: Rules, workers: int | None) -> Archive:
    """Collect the posts that have a text to classify, and refuse if there are none."""
    archive = collect(sources, room, replace(rules, need_text=True), workers)
    if not archive.scan().select(pl.len()).collect().item():
        reasons = listing([f"{reason} ({count:,})" for reason, count in archive.outcomes.most_common() if count])
        raise InputError(f"Every post was left out: {reasons}. Give fewer or wider filters.")
    return archive
