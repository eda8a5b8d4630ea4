"""A subscription to Jetstream's `network.bsky.jetstream.subscribeEvents` that outlasts its connections.

The protocol is that of the lexicon and of sections 2 and 5 of docs/README.md in bluesky-social/jetstream.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Subprotocol
from websockets.uri import parse_uri

from firearmstats.core import progress
from firearmstats.core.errors import InputError
from firearmstats.stance.ingest.gaps import Gap, Moment

POSTS = "app.bsky.feed.post"
REWIND = timedelta(seconds=60)
"""A resumption by time starts this much earlier, because two servers see an event at slightly different times."""
_PATH = "/xrpc/network.bsky.jetstream.subscribeEvents"
_FILTERS = {"collections": POSTS, "kinds": ["commit", "account", "sync"]}
_NEXT_EVENT = timedelta(seconds=2)
_MAX_FRAME_BYTES = 2**25
_TICK_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_FIRST_TRIES = 6


class Event(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A `#commit`, `#account` or `#sync` message, with the lexicon's own names."""

    type: str = msgspec.field(name="$type")
    seq: int
    did: str
    time: Moment
    rev: str = ""
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    cid: str = ""
    record: dict[str, Any] | None = None
    account: dict[str, Any] | None = None
    withheld: str = ""
    """Why a saved post is kept out of the archive. Jetstream has no such field."""

    @property
    def kind(self) -> str:
        """The message's name in the lexicon, such as `commit`."""
        return self.type.rpartition("#")[2]


class Cursor(msgspec.Struct, frozen=True):
    """A place in the stream. Each server numbers events in its own way, so the time is kept too."""

    time: Moment
    seq: int | None = None


def endpoint(server: str) -> str:
    """Return the stream's address, given that or only the server's."""
    address = (server if "://" in server else f"wss://{server}").rstrip("/").removesuffix(_PATH)
    address = "ws" + address[4:] if address.startswith("http") else address
    try:
        parse_uri(address)
    except (InvalidURI, ValueError) as error:
        raise InputError(f"{server!r} is not an address. Give --server in the form wss://HOST.") from error
    if urlsplit(address).path.endswith("/subscribe") or urlsplit(address).query:
        raise InputError(
            f"{server!r} has a query, or is the legacy stream, which hides its gaps. Give --server as only wss://HOST."
        )
    return address + _PATH


def _continues(cursor: Cursor, first: Event) -> bool:
    """Tell whether a stream that was asked for `cursor.seq` starts there.

    The cursor is inclusive, but its event is gone if the post was deleted since. A server that was rebuilt has other
    numbers, and answers one that it has not reached by silently starting from the present.
    """
    return first.seq >= (cursor.seq or 0) and timedelta(0) <= first.time - cursor.time <= _NEXT_EVENT


@dataclass
class Subscription:
    """A subscription yields each event once and in order, and reconnects whenever it must."""

    address: str
    cursor: Cursor | None
    stall_seconds: float
    deadline: float
    """When to stop, by `time.monotonic`."""
    proven: bool
    """Whether this address has ever supplied an event. Only then is it tried again without end."""
    received: int = 0
    unreadable: int = 0
    problem: str = ""
    """Why the last connection ended."""
    _outdated: bool = False

    def _frames(self) -> Iterator[str | bytes | None]:
        """Yield one connection's frames, and None for each idle tick, until the deadline."""
        query: dict[str, Any] = dict(_FILTERS)
        if self.cursor:
            query["cursor"] = self.cursor.seq or int((self.cursor.time - REWIND).timestamp() * 1e6)
        with connect(
            f"{self.address}?{urlencode(query, doseq=True)}",
            subprotocols=[Subprotocol("xrpc.v1.json")],
            compression=None,
            open_timeout=min(self.stall_seconds, max(self.deadline - time.monotonic(), _TICK_SECONDS)),
            close_timeout=_TICK_SECONDS,
            ping_interval=None,
            max_size=_MAX_FRAME_BYTES,
        ) as connection:
            silence = 0.0
            while time.monotonic() < self.deadline:
                try:
                    frame = connection.recv(_TICK_SECONDS)
                except TimeoutError:
                    frame = None
                silence = silence + _TICK_SECONDS if frame is None else 0
                if silence >= self.stall_seconds:
                    raise TimeoutError(f"nothing came for {self.stall_seconds:g} seconds")
                yield frame

    def _decoded(self, frame: str | bytes) -> Event | None:
        """Return a frame's event, if it has one, and take note of any other message."""
        try:
            message = msgspec.json.decode(frame)
            if message["$type"] == "error":
                raise ConnectionError(f"the server said {message.get('error')!r}")
            kind = message["payload"]["$type"].rpartition("#")[2]
            self._outdated |= kind == "info" and message["payload"]["name"] == "OutdatedCursor"
            return msgspec.convert(message["payload"], Event) if kind in _FILTERS["kinds"] else None
        except (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.unreadable += 1
            return None

    def _events(self) -> Iterator[Event | Gap | None]:
        """Yield one connection's new events, after the gap before them if there is one."""
        asked = self.cursor
        for frame in self._frames():
            event = None if frame is None else self._decoded(frame)
            if event is None:
                yield None
                continue
            self.proven = True
            if asked and asked.seq and not _continues(asked, event):
                self.cursor = Cursor(asked.time)
                raise ConnectionError("the stream did not resume at the event asked for")
            if asked and not asked.seq:
                # A server may start well before the time that was asked for.
                if event.time < asked.time - REWIND:
                    yield None
                    continue
                if event.time > asked.time + REWIND * (not self._outdated):
                    yield Gap(asked.time, event.time)
            asked = None
            self._outdated = False
            self.received += 1
            if self.cursor is None or event.seq > (self.cursor.seq or 0):
                self.cursor = Cursor(event.time, event.seq)
                yield event

    def _refused(self, error: InvalidStatus) -> None:
        """Turn to the time if the server no longer has the cursor, and give up if asking again cannot help."""
        status = error.response.status_code
        if self.cursor and self.cursor.seq and b"CursorTooOld" in error.response.body:
            self.cursor = Cursor(self.cursor.time)
            self._outdated = True
        elif status < 500 and status not in (408, 429) and not self.received:
            said = bytes(error.response.body[:200]).decode(errors="replace").strip()
            raise InputError(f"{self.address!r} refused with status {status} ({said!r}). Check --server.") from error

    def __iter__(self) -> Iterator[Event | Gap | None]:
        """Yield events and gaps until the deadline, and None at each tick without one, so the caller can do chores."""
        failures = 0
        while time.monotonic() < self.deadline:
            before = self.cursor
            try:
                yield from self._events()
                return
            except (OSError, WebSocketException) as error:
                self.problem = str(error) or type(error).__name__
                if isinstance(error, InvalidStatus):
                    self._refused(error)
            failures = 1 if self.cursor != before else failures + 1
            if failures >= _FIRST_TRIES and not self.proven:
                raise InputError(
                    f"No event came from {self.address!r}: {self.problem!r}. Check the network and --server."
                )
            pause = min(_TICK_SECONDS * 2 ** min(failures - 1, 10), _LONGEST_PAUSE_SECONDS)
            progress.say(f"Connecting again in {pause:g} s: {self.problem!r}.")
            resume = min(time.monotonic() + pause, self.deadline)
            while time.monotonic() < resume:
                yield None
                time.sleep(_TICK_SECONDS)
