"""A collection on disk: numbered files of posts, and a hidden state that says how far the stream was read.

Every file is replaced whole, and the state last. So after a kill the posts may be ahead of the cursor but never behind
it, and the events in between are applied again, which changes nothing.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from firearmstats.core.errors import InputError
from firearmstats.core.storage.writing import explained
from firearmstats.stance.collect.jetstream import Cursor, Event
from firearmstats.stance.ingest.gaps import STATE, Gap, Moment

COLLECTION_FORMAT = 1
POSTS_PER_FILE = 5000
_LOCK = ".collection.lock"
_UNFINISHED = ".collection.part"
_MOST_OPEN_FILES = 20

Key = tuple[str, str]
"""A post's account (`did`) and record key (`rkey`)."""


class _Frame(msgspec.Struct, tag="message", tag_field="$type"):
    """A line of a file of posts has the form in which the stream sent it."""

    payload: Event


class _Head(msgspec.Struct):
    format: int


class State(msgspec.Struct):
    """What a collection must remember besides its posts."""

    format: int
    address: str
    rules: dict[str, list[str]]
    started: Moment | None = None
    cursor: Cursor | None = None
    gaps: list[Gap] = []
    unreadable: int = 0
    resyncs: dict[str, Moment] = {}
    """The accounts whose whole history the server is sending again, and when it began."""


def read_state(folder: Path) -> State | None:
    """Return a collection's state, or None if the folder is free for a new one."""
    path = folder / STATE
    if not path.exists():
        if folder.is_file() or any(not other.name.startswith(".") for other in folder.glob("*")):
            raise InputError(f"{folder} is not a collection, and is not an empty folder. Choose another place.")
        return None
    try:
        if msgspec.json.decode(path.read_bytes(), type=_Head).format > COLLECTION_FORMAT:
            raise InputError(f"{folder} was collected by a newer firearmstats. Upgrade to go on with it.")
        return msgspec.json.decode(path.read_bytes(), type=State)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged. The posts can still be read; collect into a new folder.") from error


def _replace(path: Path, records: Iterable[msgspec.Struct]) -> None:
    """Put these records in a file that only its owner can read, whole or not at all, even if the power fails."""
    content = msgspec.json.Encoder().encode_lines(records)
    if not content:
        path.unlink(missing_ok=True)
        return
    unfinished = path.with_name(_UNFINISHED)
    unfinished.touch(0o600)
    with unfinished.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _read(path: Path) -> dict[Key, Event]:
    """Return the posts in one file, which may be absent."""
    try:
        frames = msgspec.json.Decoder(_Frame).decode_lines(path.read_bytes()) if path.exists() else []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} was edited or damaged. Restore it, or move it out of the collection.") from error
    return {(frame.payload.did, frame.payload.rkey): frame.payload for frame in frames}


class Store:
    """A store finds and changes saved posts. Changes reach the disk at `save`.

    Beside each file of posts may be a hidden one with those that are withheld, which `stance ingest` does not read.
    """

    def __init__(self, folder: Path, index: sqlite3.Connection) -> None:
        self._folder = folder
        self._index = index
        self._changed: dict[int, dict[Key, Event]] = {}
        index.execute("create table posts (did, rkey, file, withheld, primary key (did, rkey)) without rowid")
        numbers = sorted({int(path.stem[-6:]) for path in folder.glob("*posts-" + "[0-9]" * 6 + ".jsonl")})
        for number in numbers:
            rows = [(*key, number, post.withheld) for key, post in self._posts(number).items()]
            index.executemany("replace into posts values (?, ?, ?, ?)", rows)
        self._last = max(numbers, default=1)

    def _paths(self, number: int) -> tuple[Path, Path]:
        """Return a file of posts, and its hidden companion."""
        name = f"posts-{number:06}.jsonl"
        return self._folder / name, self._folder / f".withheld-{name}"

    def _posts(self, number: int) -> dict[Key, Event]:
        """Return one file's posts as they now stand."""
        if number in self._changed:
            return self._changed[number]
        shown, hidden = self._paths(number)
        return _read(hidden) | _read(shown)

    def _changing(self, number: int) -> dict[Key, Event]:
        """Return one file's posts, to be changed in place."""
        if number not in self._changed and len(self._changed) >= _MOST_OPEN_FILES:
            self._save_posts()
        return self._changed.setdefault(number, self._posts(number))

    def _file_of(self, key: Key) -> int | None:
        """Return the number of the file that holds a post."""
        row = self._index.execute("select file from posts where did = ? and rkey = ?", key).fetchone()
        return int(row[0]) if row else None

    def get(self, key: Key) -> Event | None:
        """Return a saved post."""
        number = self._file_of(key)
        return None if number is None else self._changing(number).get(key)

    def keys_of(self, did: str, withheld: str | None = None) -> list[Key]:
        """List an account's saved posts, or only those with this reason to be withheld, which is "" for none."""
        rows = self._index.execute("select rkey, withheld from posts where did = ? order by file", (did,))
        return [(did, rkey) for rkey, reason in rows if withheld in (None, reason)]

    def put(self, post: Event) -> None:
        """Add a post, or replace it where it stands."""
        key = post.did, post.rkey
        if (number := self._file_of(key)) is None:
            self._last += len(self._changing(self._last)) >= POSTS_PER_FILE
            number = self._last
        self._changing(number)[key] = post
        self._index.execute("replace into posts values (?, ?, ?, ?)", (*key, number, post.withheld))

    def erase(self, key: Key) -> bool:
        """Remove a post, and tell whether it was there."""
        if (number := self._file_of(key)) is not None:
            self._changing(number).pop(key, None)
            self._index.execute("delete from posts where did = ? and rkey = ?", key)
        return number is not None

    def counts(self) -> tuple[int, int]:
        """Count the posts in the archive, and those withheld from it."""
        total, withheld = self._index.execute("select count(*), total(withheld != '') from posts").fetchone()
        return total - int(withheld), int(withheld)

    def _save_posts(self) -> None:
        """Write the files that changed. A post that moves between two is in at least one of them at every moment."""
        for number, posts in self._changed.items():
            shown, hidden = self._paths(number)
            earlier = _read(hidden)
            withheld = {key: post for key, post in posts.items() if post.withheld}
            if withheld.keys() - earlier.keys():
                _replace(hidden, map(_Frame, (earlier | withheld).values()))
            _replace(shown, (_Frame(post) for post in posts.values() if not post.withheld))
            _replace(hidden, map(_Frame, withheld.values()))
        self._changed.clear()

    def save(self, state: State) -> None:
        """Write the posts, and then the state."""
        self._save_posts()
        _replace(self._folder / STATE, [state])


@contextmanager
def opened_store(folder: Path) -> Iterator[Store]:
    """Open a collection for this process alone. Its index is built anew, in a temporary database."""
    with explained(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK).acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"Another run is collecting into {folder}. Stop it, or choose another place.") from error
        with lock, closing(sqlite3.connect("")) as index:
            (folder / _UNFINISHED).unlink(missing_ok=True)
            yield Store(folder, index)
