"""One JSON record of any platform, as posts."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

Record = Mapping[str, Any]
_NOTHING: Record = {}
_TWITTER_EPOCH = 1_288_834_974_657


class Post(NamedTuple):
    """Every platform's record is reduced to these fields."""

    platform: str
    id: str | int | None
    time: str | float | None
    text: str | None
    author: str | int | None
    is_repost: bool = False
    language: str | None = None
    profile: str | None = None
    longitude: float | None = None
    latitude: float | None = None
    place: str | None = None
    country: str | None = None
    place_longitude: float | None = None
    place_latitude: float | None = None
    kept: tuple[Any, ...] = ()
    """These are the values of the other fields that the user asked for."""


def _only(name: str, keys: str, **nested: Any) -> Any:
    """Make a type that tells the decoder to keep only these keys."""
    return TypedDict(name, dict.fromkeys(keys.split(), Any) | nested, total=False)  # type: ignore[operator]


_User = _only("User", "id id_str location")
Wanted = _only(
    "Wanted",
    "id id_str verb postedTime body long_object twitter_lang geo location text full_text extended_tweet created_at "
    "lang coordinates place data includes author_id author note_tweet referenced_tweets kind did time_us commit uri "
    "record indexedAt post posts feed statuses results created_utc title selftext content account reblog language "
    "spoiler_text children tweet retweeted_status note_post referenced_posts edit_history_tweet_ids "
    "edit_history_post_ids payload time platform seq operation collection rkey",
    actor=_User,
    user=_User,
    object=_only("Object", "body long_object"),
    gnip=_only("Gnip", "language"),
)
"""The keys that are read below. The decoder skips all others, which is most of an archive."""


def wanted_with(keep: Sequence[str]) -> Any:
    """Return `Wanted` with the whole of each field in `keep` as well."""
    names = (spelling.partition(".")[0] for name in keep for spelling in (name, name.lower()))
    whole = dict.fromkeys([*names, *keep], Any)
    return TypedDict("Wanted", Wanted.__annotations__ | whole, total=False)  # type: ignore[operator]


def _dig(record: Any, *path: str | int) -> Any:
    """Follow a path of keys and positions, and return None if it breaks off."""
    try:
        for step in path:
            record = record[step]
    except (LookupError, TypeError):
        return None
    return record


def _field(record: Record, name: str) -> str | None:
    """Return a field as text, if it is one value. Dots in its name lead into nested objects."""
    for path in ([name], name.split("."), name.lower().split(".")):
        if isinstance(value := _dig(record, *path), str | int | float):
            return (str(value).lower() if isinstance(value, bool) else str(value).strip()) or None
    return None


def _unescaped(text: str | None) -> str | None:
    """Undo the three HTML escapes that Twitter and Reddit apply."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if text and "&" in text else text


def _tweet_text(own: str | None, original: str | None) -> str | None:
    """A repost's own text is cut short, so the original's follows its `RT @name: `."""
    if original and own:
        opening = re.match(r"RT @\w+: ", own)
        own = opening[0] + original if opening else own
    return _unescaped(own or original)


def _point(pair: Any, latitude_first: bool = False) -> tuple[Any, Any]:
    """Return a pair of coordinates as longitude and latitude."""
    if not isinstance(pair, list) or len(pair) != 2:
        return None, None
    return (pair[1], pair[0]) if latitude_first else (pair[0], pair[1])


def _centre(corners: Any) -> tuple[float | None, float | None]:
    """Return the centre of a box, if it is no larger than a city."""
    if not corners or not isinstance(corners[0], list):
        return None, None
    xs, ys = zip(*corners, strict=True)
    return (sum(xs) / len(xs), sum(ys) / len(ys)) if max(xs) - min(xs) + max(ys) - min(ys) < 1 else (None, None)


def _gnip(record: Record) -> Post:
    """Read a GNIP activity."""
    actor = record.get("actor") or _NOTHING
    place = record.get("location") or _NOTHING
    shared = record["verb"] == "share"
    original = (_dig(record, "object", "long_object", "body") or _dig(record, "object", "body")) if shared else None
    home = actor.get("location")
    return Post(
        "twitter",
        str(record.get("id") or "").rpartition(":")[2],
        record.get("postedTime"),
        _tweet_text(record["long_object"].get("body") if record.get("long_object") else record.get("body"), original),
        str(actor.get("id") or "").rpartition(":")[2],
        shared,
        record.get("twitter_lang") or _dig(record, "gnip", "language", "value"),
        home.get("displayName") if isinstance(home, dict) else home,
        *_point((record.get("geo") or _NOTHING).get("coordinates"), latitude_first=True),
        place.get("displayName"),
        place.get("twitter_country_code"),
        *_centre(_dig(place, "geo", "coordinates", 0) if place else None),
    )


def _full_text(tweet: Record) -> Any:
    """Find a tweet's whole text, which each version of the API keeps in a different place."""
    longer = (
        _dig(tweet, "extended_tweet", "full_text")
        or _dig(tweet, "note_tweet", "text")
        or _dig(tweet, "note_post", "text")
    )
    return longer or tweet.get("full_text") or tweet.get("text")


def _twitter_v1(record: Record) -> Post:
    """Read a tweet from version 1.1 of Twitter's API."""
    user = record.get("user") or _NOTHING
    place = record.get("place") or _NOTHING
    original = record.get("retweeted_status")
    point = _dig(record, "coordinates", "coordinates")
    return Post(
        "twitter",
        record.get("id_str") or record.get("id"),
        record.get("created_at"),
        _tweet_text(_full_text(record), original and _full_text(original)),
        user.get("id_str") or user.get("id"),
        bool(original) or str(_full_text(record)).startswith("RT @"),
        record.get("lang"),
        user.get("location"),
        *(_point(point) if point else _point(_dig(record, "geo", "coordinates"), latitude_first=True)),
        place.get("full_name"),
        place.get("country_code"),
        *_centre(_dig(place, "bounding_box", "coordinates", 0)),
    )


def _twitter_v2(record: Record, included: Mapping[tuple[str, str], Record]) -> Post:
    """Read a tweet from version 2 of the API. A page lists under `includes` what twarc2's flat lines hold in place."""
    geo = record.get("geo") or _NOTHING
    place = included.get(("places", geo.get("place_id", "")), geo)
    author = included.get(("users", record.get("author_id", "")), record.get("author") or _NOTHING)
    author = {"id": author} if isinstance(author, str | int) else author
    referenced = record.get("referenced_tweets") or record.get("referenced_posts") or ()
    shared = next((one for one in referenced if one.get("type") == "retweeted"), None)
    source = shared and (included.get(("tweets", shared.get("id"))) or included.get(("posts", shared.get("id"))))
    original = _full_text(source or shared) if shared else None
    # Each edit has an id of its own, and the first in its history names the post.
    history = record.get("edit_history_tweet_ids") or record.get("edit_history_post_ids")
    box = _dig(place, "geo", "bbox")
    number = str(record["id"])
    from_id = (int(number) >> 22) + _TWITTER_EPOCH if number.isdecimal() and len(number) > 15 else None
    # A plain record of `id`, `text` and `time` is read here too.
    plain = "time" in record and "created_at" not in record
    return Post(
        (_field(record, "platform") or "").lower() or ("table" if plain else "twitter"),
        history[0] if isinstance(history, list) and history else record["id"],
        record.get("created_at") or record.get("time") or from_id,
        _tweet_text(_full_text(record), original),
        record.get("author_id") or author.get("id"),
        bool(shared) or str(record["text"]).startswith("RT @"),
        record.get("lang"),
        author.get("location"),
        *_point(_dig(geo, "coordinates", "coordinates")),
        place.get("full_name"),
        place.get("country_code"),
        *_centre(box and [box[:2], box[2:]]),
    )


def _bluesky(uri: str, author: str | None, written: Record, seen: str | float | None) -> Post:
    """Read a Bluesky post. Its author can backdate `createdAt`, so the time when the network saw it is preferred."""
    return Post(
        "bluesky", uri, seen or written.get("createdAt"), written.get("text"), author, False, _dig(written, "langs", 0)
    )


def _jetstream(record: Record) -> Post | str:
    """Read an event of Bluesky's Jetstream, if it creates a post. Version 2 has the commit's fields in the event."""
    commit = record.get("commit") or record
    if commit.get("collection") != "app.bsky.feed.post" or commit.get("operation") != "create":
        return NOT_A_POST
    uri = f"at://{record['did']}/app.bsky.feed.post/{commit['rkey']}"
    return _bluesky(uri, record["did"], commit["record"], record.get("time_us") or record.get("time"))


def _reddit(record: Record) -> Post:
    """Read a Reddit comment or submission."""
    author = None if record.get("author") == "[deleted]" else record.get("author")
    if "body" in record:
        return Post("reddit", record.get("id"), record["created_utc"], _unescaped(record["body"]), author)
    parts = [part for part in (record["title"], record.get("selftext")) if part and not re.match(GONE, part)]
    text = "\n\n".join(parts) or record["title"]
    return Post("reddit submission", record.get("id"), record["created_utc"], _unescaped(text), author)


def _mastodon(record: Record) -> Post:
    """Read a Mastodon status, and turn its HTML into text. Each server gives it another `id`, but the same `uri`."""
    shown = record.get("reblog") or record
    text = html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"<br\s*/?>|</p>", "\n", shown.get("content") or ""))).strip()
    text = f"{shown.get('spoiler_text') or ''}\n{text}".strip()
    author = _dig(record, "account", "url") or _dig(record, "account", "acct") or _dig(record, "account", "id")
    return Post(
        "mastodon",
        record.get("uri") or record.get("id"),
        record.get("created_at"),
        text,
        author,
        shown is not record,
        shown.get("language"),
    )


BROKEN, NOT_A_POST = "broken record", "not a post"
GONE = r"(?i)^\s*\[\s*(deleted|removed)( by [\w ]+)?\s*\]\s*$"
"""Reddit leaves such a placeholder in place of a text."""
_WRAPPERS = ("data", "children", "feed", "posts", "post", "statuses", "results", "tweet", "payload")


def _one(record: Record, included: Mapping[tuple[str, str], Record]) -> Post | str | None:
    """Recognise a record's platform by its keys, and read it. Returns None if it may be a page of records."""
    if "verb" in record:
        return _gnip(record) if record["verb"] in ("post", "share") else NOT_A_POST
    if "created_utc" in record and ("body" in record or "title" in record):
        return _reddit(record)
    if "did" in record and ("kind" in record or "seq" in record or "operation" in record):
        return _jetstream(record)
    if "uri" in record and isinstance(record.get("record"), dict) and "text" in record["record"]:
        return _bluesky(record["uri"], _dig(record, "author", "did"), record["record"], record.get("indexedAt"))
    if "account" in record and "content" in record:
        return _mastodon(record)
    if ("user" in record or "id_str" in record) and ("text" in record or "full_text" in record):
        return _twitter_v1(record)
    return _twitter_v2(record, included) if "id" in record and "text" in record else None


def posts_in(
    record: Any, included: Mapping[tuple[str, str], Record] = {}, keep: Sequence[str] = ()
) -> Iterator[Post | str]:
    """Yield each post in a record, a page or a list, with the fields in `keep`. Anything else yields why it is none."""
    if isinstance(record, list) and record:
        for item in record:
            yield from posts_in(item, included, keep)
        return
    try:
        found = _one(record, included) if isinstance(record, dict) else NOT_A_POST
        if found is None:
            listed = (record.get("includes") or _NOTHING).items()
            included = {(kind, item.get("id")): item for kind, items in listed for item in items}
    except (LookupError, TypeError, AttributeError, ValueError):
        found = BROKEN
    if keep and isinstance(found, Post):
        yield found._replace(kept=tuple(_field(record, name) for name in keep))
    elif found is not None:
        yield found
    else:
        yield from posts_in(next((record[name] for name in _WRAPPERS if record.get(name)), None), included, keep)
