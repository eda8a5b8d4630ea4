"""What each event of the stream does to a collection."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl
from msgspec.structs import replace

from firearmstats.core import progress
from firearmstats.stance.collect.jetstream import POSTS, Cursor, Event
from firearmstats.stance.collect.store import Key, State, Store
from firearmstats.stance.ingest.filters import Rules
from firearmstats.stance.ingest.gaps import Gap

SAVED = "saved"
_INACTIVE, _UNCONFIRMED = "account inactive", "not sent again after a resync"
_STILL_PUBLIC = ("throttled", "desynchronized")
"""These statuses describe a fault in relaying, and do not take an account's posts down."""
_RESYNC_LASTS = timedelta(minutes=10)
_BATCH_EVENTS, _BATCH_SECONDS = 1000, 0.25
_SAVE_SECONDS, _SAY_SECONDS = 2, 60


def stamp(moment: datetime) -> str:
    """Write a time of the stream, which is in UTC, to the second."""
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _batches(stream: Iterable[Event | Gap | None]) -> Iterator[list[Event | Gap]]:
    """Gather the stream into lists, since the rules are tested on many posts at once. A list may be empty."""
    batch: list[Event | Gap] = []
    begun = time.monotonic()
    for item in stream:
        batch += [item] if item else []
        if len(batch) >= _BATCH_EVENTS or time.monotonic() - begun >= _BATCH_SECONDS:
            yield batch
            batch = []
            begun = time.monotonic()
    yield batch


def _reasons(rules: Rules, batch: list[Event | Gap]) -> list[str | None]:
    """Return each item's reason not to be saved, by the same rules as `stance ingest`."""
    rows = []
    for item in batch:
        record = (item.record if isinstance(item, Event) else None) or {}
        text, languages = record.get("text"), record.get("langs")
        language = str(languages[0]) if isinstance(languages, list) and languages else None
        rows.append((text if isinstance(text, str) else "", language))
    posts = pl.DataFrame(rows, {"text": pl.String, "language": pl.String}, orient="row")
    return posts.select(rules.reason()).to_series().to_list()


def _written_before(post: Event, moment: datetime) -> bool:
    """Tell whether a post says that it was written before this moment."""
    with suppress(ValueError, TypeError, KeyError):
        return datetime.fromisoformat((post.record or {})["createdAt"]) < moment
    return False


@dataclass
class Collector:
    """A collector applies events to a store, and counts what became of them in this run."""

    store: Store
    state: State
    address: str
    outcomes: Counter[str] = field(default_factory=Counter)

    def _erase(self, keys: list[Key], outcome: str) -> None:
        """Erase those of these posts that were saved."""
        self.outcomes[outcome] += sum(map(self.store.erase, keys))

    def _withhold(self, keys: list[Key], reason: str) -> None:
        """Keep these posts out of the archive or, with no reason, put them back."""
        for key in keys:
            if post := self.store.get(key):
                self.store.put(replace(post, withheld=reason))

    def _written(self, event: Event, reason: str | None) -> str:
        """Apply a new, edited or repeated post, and return what became of it. A saved post keeps its first time."""
        key = event.did, event.rkey
        if saved := self.store.get(key):
            if reason:
                self.store.erase(key)
                return "erased: edited, and no longer matches"
            self.store.put(replace(saved, record=event.record, cid=event.cid, rev=event.rev, withheld=""))
            return "already saved" if saved.record == event.record else "edited"
        if reason:
            return reason
        resync = self.state.resyncs.get(event.did)
        if event.operation != "create" or (resync and _written_before(event, resync - _RESYNC_LASTS)):
            return "an older post, edited or sent again"
        if self.state.started and event.time < self.state.started:
            return "before the collection's start"
        self.store.put(event)
        return SAVED

    def _account(self, did: str, active: bool, status: object) -> None:
        """Erase a deleted account's posts. Those of one that may come back are only withheld."""
        if active:
            self._withhold(self.store.keys_of(did, _INACTIVE), "")
        elif status == "deleted":
            self._erase(self.store.keys_of(did), "erased: account deleted")
        elif status not in _STILL_PUBLIC:
            self._withhold(self.store.keys_of(did, ""), _INACTIVE)

    def _resync(self, event: Event) -> None:
        """The server will now send all the account's posts again, and one that it does not send has been deleted."""
        recent = {did: begun for did, begun in self.state.resyncs.items() if begun > event.time - _RESYNC_LASTS}
        self.state.resyncs = recent | {event.did: event.time}
        self._withhold(self.store.keys_of(event.did), _UNCONFIRMED)

    def apply(self, item: Event | Gap, reason: str | None) -> None:
        """Apply one event, and only then move the cursor."""
        if isinstance(item, Gap):
            self.state.gaps = [*(gap for gap in self.state.gaps if gap.start != item.start), item]
            progress.say(f"Gap: the server could not supply {stamp(item.start)} to {stamp(item.end)}.")
            return
        if self.state.cursor is None:
            # No post may reach the disk before a cursor does, or a kill would leave nothing to resume from.
            self.state.started = item.time
            self.state.cursor = Cursor(item.time)
            self.store.save(self.state)
        if item.kind == "account" and item.account:
            self._account(item.did, item.account.get("active") is not False, item.account.get("status"))
        elif item.kind == "sync":
            self._resync(item)
        elif item.collection == POSTS and item.operation == "delete":
            self._erase([(item.did, item.rkey)], "erased: post deleted")
        elif item.collection == POSTS:
            self.outcomes[self._written(item, reason)] += 1
        self.state.cursor = Cursor(item.time, item.seq)
        self.state.address = self.address

    def follow(self, stream: Iterable[Event | Gap | None], rules: Rules, limit: float) -> None:
        """Apply the stream until it ends or `limit` posts are saved, and write to the disk every few seconds."""
        saved_at = said_at = time.monotonic()
        for batch in _batches(stream):
            for item, reason in zip(batch, _reasons(rules, batch), strict=True):
                self.apply(item, reason)
                if self.outcomes[SAVED] >= limit:
                    return
            progress.stop_if_cancelled()
            if time.monotonic() - saved_at >= _SAVE_SECONDS:
                self.store.save(self.state)
                saved_at = time.monotonic()
            if time.monotonic() - said_at >= _SAY_SECONDS and self.state.cursor:
                progress.say(f"Saved {self.outcomes[SAVED]:,} so far, up to {stamp(self.state.cursor.time)}.")
                said_at = time.monotonic()
