"""Posts, labels and predictions that come as tables: which column is which."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from firearmstats.core.errors import InputError, require_choice
from firearmstats.core.result import Input
from firearmstats.core.storage.writing import sha256
from firearmstats.core.wording import listing
from firearmstats.stance.ingest.checksum import require_intact
from firearmstats.stance.ingest.platforms import GONE
from firearmstats.tables.files import decode, read_bytes
from firearmstats.tables.numbers import to_numbers
from firearmstats.tables.reading import Table, TableLike, read_table
from firearmstats.tables.roles import Role, count_known, known_names, match_roles

ID_PREFIX = "id:"
"""This goes before each id in a sheet, so that a spreadsheet keeps all its digits."""
ROLES = {
    role: Role.called(names)
    for role, names in {
        "id": "id str, status id, tweet id, post id, id, uri",
        "time": "time, created at, posted time, created utc, published at, create time, "
        "timestamp, datetime, created, date",
        "text": "full text, text, tweet text, tweet, body, selftext, text original, text display, "
        "video description, content, post, message",
        "title": "title",
        "author": "author id, user id, user id str, author, screen name, user screen name, username, "
        "author display name, user",
        "is_repost": "is repost, is retweet, repost, retweet",
        "original": "retweet text",
        "language": "language, lang",
        "profile": "user location, author location, profile location, location",
        "longitude": "longitude, lng, lon, long",
        "latitude": "latitude, lat",
        "lat_lon": "geo coords",
        "lon_lat": "geo coordinates coordinates",
        "place": "place full name, geo full name, place",
        "country": "country code, place country code, geo country code, country",
        "state": "state",
        "platform": "platform",
        "labeller": "labeller, labeler, coder, rater, annotator",
        "label": "label, stance, class, sentiment, category, prediction",
        "weight": "weight, sampling weight",
        "referenced": "retweeted user id, referenced tweets retweeted id, retweet status id",
    }.items()
}
_PLATFORMS = {
    "reddit": ("selftext", "created utc", "subreddit"),
    "youtube": ("text original", "text display"),
    "tiktok": ("video description",),
    "twitter": ("__twarc.version", "tweet id", "is retweet"),
}
"""Each platform's exports are known by any one of these columns."""
_PAIR = r"(-?\d+\.\d+)[^\d-]+(-?\d+\.\d+)"
_LABELLER = r"(?i)(label|stance|labell?er|coder|rater|annotator)([ _.-]?\d+|[ _.-][a-z])$"
_KNOWN = known_names(ROLES.values())


def _json_lines(source: TableLike) -> Table | None:
    """Read a `.jsonl` or `.ndjson` file of flat records as a table. Any other source gives None."""
    if not isinstance(source, str | PathLike) or Path(source).suffix.lower() not in (".jsonl", ".ndjson"):
        return None
    path = Path(source).expanduser()
    content = read_bytes(path)
    records = []
    for row, line in enumerate(decode(content, path.name).split("\n"), start=1):
        try:
            # Numbers stay as text, so that a long id keeps its digits.
            record = json.loads(line.strip() or "{}", parse_int=str, parse_float=str)
            records.append({name: value if isinstance(value, str) else None for name, value in record.items()})
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"Line {row} of {path.name} is not a JSON object. Mend it or remove it.") from error
    if records and not records[-1]:
        records.pop()
    names = dict.fromkeys(name for record in records for name in record)
    if not names:
        raise InputError(f"{path.name} has no records. Export or download it again.")
    cells = pl.DataFrame(
        {name: pl.Series([one.get(name) or None for one in records], dtype=pl.String) for name in names}
    )
    return Table(cells, Input(path.name, sha256(content)), 1)


def _one_row_a_vote(table: Table) -> Table:
    """Stack columns such as `label_1` and `label_2`, or `coder A` and `coder B`, if there is no plain label column."""
    labellers = [name for name in table.cells.columns if re.match(_LABELLER, name)]
    if len(labellers) < 2 or table.find(*ROLES["label"].names):
        return table
    others = table.cells.drop(labellers)
    votes = (others.with_columns(label=table.cells[name], labeller=pl.lit(name)) for name in labellers)
    return replace(table, cells=pl.concat(votes))


def read_roles(
    source: TableLike, needed: Mapping[str, str] | None = None, columns: Mapping[str, str] | None = None
) -> tuple[Table, pl.DataFrame]:
    """Return the table, and a text column for every role, which is null if the table has none.

    `needed` maps each role that must be present to its purpose, which the error names. `columns` names the column
    of any role. A table with a label column for each labeller is returned with one row for each vote.
    """
    if isinstance(source, str | PathLike) and (path := Path(source).expanduser()).is_file():
        require_intact(path)
    table = _json_lines(source) or read_table(source, lambda cells: count_known(cells, _KNOWN))
    if "label" in (needed or {}) and not columns:
        table = _one_row_a_vote(table)
    found = dict.fromkeys(ROLES) | match_roles(table.cells.columns, ROLES)
    for role, name in (columns or {}).items():
        require_choice("A column's role", role, ("id", "label", "stance"))
        found["label" if role == "stance" else role] = table.require(name)
    for role, purpose in (needed or {}).items():
        if found[role] is None:
            raise InputError(
                f"{table.origin.name} has no column for {purpose}. Name it {role!r}. "
                f"Its columns are {listing(table.cells.columns, 20)}."
            )
    # rtweet puts an x before ids, for the same reason as our prefix.
    bare = pl.col("id").str.replace(rf"(?i)^{ID_PREFIX}\s*", "").str.replace(r"(?i)^(?:x|'|tag:search\S*:)(\d+)$", "$1")
    # Whole numbers that passed through floating point gain a decimal, and up to 15 digits lose nothing.
    bare = bare.str.replace(r"^(\d{1,15})\.0$", "$1")
    return table, table.by_role(found).with_columns(bare, pl.col("text").str.replace(r"^'([=+\-@])", "$1"))


def rounded_ids(ids: pl.Series) -> pl.Series:
    """Tell whether each id was turned into a floating-point number, which loses its last digits."""
    return ids.str.contains(r"(?i)^(\d[.,]\d*e\+?\d\d|\d{16,}\.0)$").fill_null(False)


def _rounded_to_zeros(roles: pl.DataFrame) -> pl.Series:
    """Tell whether each id has only zeros after a spreadsheet's 15 digits, and is shared by different texts."""
    zeros = pl.col("id").str.contains(r"^\d{15}0+$").fill_null(False)
    suspects = roles.filter(zeros).filter(pl.col("text").n_unique().over("id") > 1)["id"]
    return roles["id"].is_in(suspects.implode()).fill_null(False)


def _degrees(*columns: pl.Series) -> pl.Series:
    """Read a coordinate from the first of these columns that has it. A typeset minus sign is a minus."""
    texts = pl.select(pl.coalesce(*columns)).to_series()
    return to_numbers(texts.str.replace("^[\u2212\u2013]", "-"))


def whole_text(table: Table) -> pl.Expr:
    """Return an expression for a table's texts as their authors wrote them.

    twarc-csv escapes line breaks and leaves Twitter's HTML escapes in. A Reddit submission begins with its title.
    """
    text = pl.col("text")
    if any(name.startswith("__twarc") for name in table.cells.columns):
        return text.str.replace_many(["\\n", "&lt;", "&gt;", "&amp;"], ["\n", "<", ">", "&"])
    if table.find("selftext"):
        parts = [pl.when(~part.str.contains(GONE)).then(part) for part in (pl.col("title"), text)]
        return pl.coalesce(pl.concat_str(parts, separator="\n\n", ignore_nulls=True).replace("", None), text)
    return text


def table_posts(source: TableLike) -> tuple[Table, pl.DataFrame]:
    """Read a table of posts. Returns it, and a frame with the columns of `Post` and `state`."""
    table, roles = read_roles(source, {"text": "the posts' text", "time": "when they were posted"})
    if len(lost := (rounded_ids(roles["id"]) | _rounded_to_zeros(roles)).arg_true()):
        raise table.place(lost[0], table.find(*ROLES["id"].names) or "id").error(
            "a spreadsheet has rounded this id, so "
            "repeats cannot be told apart. Use the file as it was before, or remove the column."
        )
    roles = roles.with_columns(pl.exclude("text").replace("NA", None), text=whole_text(table))
    pair, reversed_pair = (roles[name].str.extract_groups(_PAIR).struct.unnest() for name in ("lat_lon", "lon_lat"))
    flagged = pl.col("is_repost").str.contains(r"(?i)^(true|t|yes|y|1)$").fill_null(False)
    quoted = pl.col("text").str.starts_with("RT @").fill_null(False)
    platform = next((name for name, columns in _PLATFORMS.items() if table.find(*columns)), "table")
    made_up = pl.format(f"{table.origin.sha256[:8]}-{{}}", pl.int_range(pl.len()) + table.first_row)
    return table, roles.with_columns(
        platform=pl.col("platform").str.to_lowercase().fill_null(platform),
        author=pl.col("author").replace("[deleted]", None),
        id=pl.col("id") if roles["id"].count() else made_up,
        text=pl.when(flagged & (pl.col("original") != "NA")).then("original").otherwise("text"),
        is_repost=flagged | pl.col("referenced").is_not_null() | quoted,
        latitude=_degrees(roles["latitude"], pair["1"], reversed_pair["2"]),
        longitude=_degrees(roles["longitude"], pair["2"], reversed_pair["1"]),
        place_longitude=pl.lit(None, pl.Float64),
        place_latitude=pl.lit(None, pl.Float64),
    )
