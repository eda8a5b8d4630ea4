"""`ingest_posts`: an archive as one Parquet file."""

import secrets
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

import polars as pl

from firearmstats.core.errors import InputError
from firearmstats.core.parallel import workroom
from firearmstats.core.result import Result, provenance, rows_table
from firearmstats.core.settings import spelled_out
from firearmstats.core.storage.writing import explained, scratch, write_file
from firearmstats.core.wording import plural
from firearmstats.stance.ingest.filters import PostOptions, Rules
from firearmstats.stance.ingest.kept_columns import as_names
from firearmstats.stance.ingest.posts_file import save_posts
from firearmstats.stance.ingest.reading import Sources, collect, require_output


def _secret(path: Path) -> bytes:
    """Read the secret that authors are hashed with, after making one if the file is absent."""
    with explained(path):
        if not path.exists():
            path.touch(0o600)
            path.write_text(secrets.token_hex(32))
        secret = path.read_bytes().strip()
    if not 16 <= len(secret) <= 64:
        raise InputError(f"{path} must hold a secret of 16 to 64 characters. Give a new path to have one made.")
    return secret


@spelled_out
def ingest_posts(
    sources: Sources,
    out: str | PathLike[str],
    *,
    keep: Sequence[str] | None = None,
    key_file: str | PathLike[str] | None = None,
    workers: int | None = None,
    reposts: bool = True,
    **options: Unpack[PostOptions],
) -> Result:
    """Read archives of posts, place each in a state, and write one Parquet file. Nothing is filtered unless asked.

    Args:
        sources: Files or folders from Twitter, GNIP, Bluesky, Reddit or Mastodon, or tables.
        out: The file to write, outside any folder that is read.
        keep: Other columns or fields to keep, such as `subreddit`, so that an analysis can group by them.
        key_file: A file with the secret that authors are hashed with, which is made if absent. Without it the
            secret is thrown away, and authors cannot be matched between runs.
        workers: The number of processes. The answer does not depend on it.
        reposts: Whether to keep reposts.

    Returns:
        A result whose table `rows` says what became of each record, and `placed` how posts were placed.

    Example:
        >>> import firearmstats as fs
        >>> _ = fs.simulate_posts("example", 1000, labels=150, audit=100, days=10)
        >>> result = fs.ingest_posts("example/posts", "posts.parquet")
        >>> result.tables["placed"]["count"].sum()
        1000
    """
    target = Path(out).expanduser()
    rules = Rules(reposts=reposts, keep=as_names(keep), **options)
    reading = require_output(target, "stance ingest", sources, key_file)
    with workroom(target.parent) as room, scratch(target.parent) as staging:
        archive = collect(sources, room, rules, workers, _secret(Path(key_file)) if key_file else None)
        ways = archive.scan().group_by(pl.col("placed_by").fill_null("not placed")).len("count").collect()
        save_posts(archive.scan(), staging / "posts", gaps=archive.gaps)
        write_file(target, staging / "posts", reading, kind="stance ingest")
    kept = int(ways["count"].sum())
    placed = int(ways.filter(pl.col("placed_by") != "not placed")["count"].sum())
    return Result(
        title="Posts",
        summary=f"Wrote {plural(kept, 'post')} to {target.name}, of which {placed:,} are placed in a state.",
        tables={"rows": rows_table(kept, archive.outcomes), "placed": ways.sort("placed_by")},
        checks=tuple(archive.checks),
        provenance=provenance(
            "stance ingest", rules.settings() | ({"keep": rules.keep} if keep else {}), archive.inputs
        ),
        captions={"rows": "What became of each record", "placed": "How posts were placed"},
        printed=("rows", "placed"),
        simulated=archive.simulated,
    )
