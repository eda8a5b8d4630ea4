"""What the app remembers. Each piece of work has its own address, folder, files and answers."""

import secrets
import shutil
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from itertools import chain, count
from pathlib import Path
from typing import Any

from firearmstats.app.forms import COUNTING, Call, Form, filled, offered, takes_upload
from firearmstats.app.jobs import Job, Workers
from firearmstats.app.labelling.samples import SETTINGS, Samples, require_covered
from firearmstats.app.labelling.sheets import Draw, sheets_in
from firearmstats.app.notices import label
from firearmstats.app.uploads import Drop
from firearmstats.core.errors import InputError, require_choice

EXAMPLES = {
    "yearly-totals": "US public mass shootings by year",
    "state-deaths": "Firearm suicides and homicides by state",
}
"""The title of each bundled source."""
_EXAMPLE_LAWS = {"state-deaths": "policy/data/stand_your_ground.csv"}
_MOST_ENTRIES = 500
_MOST_STRAYS = 6
_ARCHIVE_ENDINGS = {".json", ".jsonl", ".ndjson"}
_versions = count(1)


def _visible_files(entry: Path) -> list[Path]:
    """Give a file itself, or those in a folder without the hidden ones that a system leaves there."""
    return sorted(path for path in entry.rglob("[!.]*") if path.is_file()) or [entry]


@dataclass(frozen=True)
class Answer:
    """A question that was asked."""

    number: int
    call: Call
    job: Job
    reading: int
    """The `readings` of its workspace when it was asked."""
    form: Form
    inputs: int
    """The `inputs` of its workspace when it was asked."""


@dataclass(eq=False)
class Workspace:
    """One set of files, and what was asked of them."""

    name: str
    room: Path
    samples: Samples
    workers: Workers
    holds_posts: bool = False
    files: list[str] = field(default_factory=list)
    """The names of the files and folders of data."""
    example: str | None = None
    """The bundled source that is used in their place."""
    drops: dict[str, Drop] = field(default_factory=dict)
    uploads: dict[str, str] = field(default_factory=dict)
    """The file given for each setting that takes one."""
    corrections: dict[str, Any] = field(default_factory=dict)
    reading: Job | None = None
    laws: Job | None = None
    answers: list[Answer] = field(default_factory=list)
    version: int = 0
    """Changes whenever the page would."""
    revision: int = 0
    """Changes with the files and their reading. A request from a page that shows an earlier one is refused."""
    readings: int = 0
    file_sets: int = 0
    fresh_starts: int = 0
    inputs: int = 0
    """Changes with the labels, and with the files of settings."""

    @property
    def folder(self) -> Path:
        """Where the uploads are. Tasks run in it, so they name files as the copied command does."""
        return self.room / "files"

    @property
    def has_data(self) -> bool:
        return bool(self.files or self.example)

    @property
    def sources(self) -> tuple[str, ...]:
        """The files as a question takes them. Only an archive of posts can be a folder."""
        if self.holds_posts:
            return tuple(self.files)
        paths = [path for name in self.files for path in _visible_files(self.folder / name)]
        return tuple(path.relative_to(self.folder).as_posix() for path in paths)

    @property
    def _as_read(self) -> dict[str, Any]:
        """The settings that say what the data mean."""
        return self.corrections | ({"source": self.example} if self.example else {})

    @property
    def running(self) -> list[Job]:
        jobs = [self.reading, self.laws, self.samples.latest, *(answer.job for answer in self.answers[-1:])]
        return [job for job in jobs if job and job.state == "running"]

    @property
    def strays(self) -> dict[str, tuple[str, ...]]:
        """The files that may have been dropped with the data but belong to a setting, each with those settings."""
        doubtful = self.reading and (self.reading.state == "failed" or self.reading.found.get("unlike"))
        if not 1 < len(self.files) <= _MOST_STRAYS or not (self.holds_posts or doubtful):
            return {}
        settings = tuple(SETTINGS.values()) if self.holds_posts else ("population", "laws")
        paths = [path for name in self.files if (path := self.folder / name).is_file()]
        tables = [path for path in paths if _ARCHIVE_ENDINGS.isdisjoint(map(str.lower, path.suffixes))]
        return {path.name: ("reading",) if path.suffix == ".toml" else settings for path in tables}

    @property
    def downloads(self) -> dict[str, Path]:
        """The files of settings, by name. A copied command needs them, and some were made here."""
        uploaded = {name: self.folder / name for name in self.uploads.values()}
        return uploaded | {name: sheet.path for name, sheet in self.samples.sheets.items()}

    def touch(self) -> None:
        self.version = next(_versions)

    def _start(self, task: str, **arguments: Any) -> Job:
        return self.workers.start(Job(self.touch), self.folder, task, arguments)

    def cancel(self) -> None:
        for job in self.running:
            self.workers.cancel(job)

    def _outdate_reading(self) -> None:
        self.workers.cancel(self.reading)
        self.reading = None
        self.revision += 1
        self.readings += 1

    def _outdate_files(self) -> None:
        self._outdate_reading()
        self.workers.cancel(self.samples.latest)
        self.samples = Samples(self.samples.folder)
        self.file_sets += 1

    def _require_no_question(self) -> None:
        if self.answers and self.answers[-1].job.state == "running":
            raise InputError("A question is still being answered. Wait for it, or cancel it.")

    def drop(self, name: str) -> Drop:
        """Give the drop that the page knows by this name, or start it."""
        return self.drops.setdefault(name, Drop(self.room / f"arriving-{secrets.token_hex(8)}"))

    def discard(self, name: str) -> None:
        if drop := self.drops.pop(name, None):
            drop.discard()

    def keep(self, name: str, setting: str | None) -> None:
        """Take in all the files of a drop, as data or for a setting, or else none of them."""
        entries = self.drop(name).entries()
        if setting is not None and not (takes_upload(setting) and len(entries) == 1 and entries[0].is_file()):
            raise InputError(f"“{label(setting)}” cannot take these files. Give one file to a field that asks for it.")
        if setting is None and len(self.files) + len(entries) > _MOST_ENTRIES:
            raise InputError(f"Put more than {_MOST_ENTRIES} files in a folder, and drop that.")
        if setting is None and self.example:
            self.set_example(None)
        for entry in entries:
            self._add(entry, setting)

    def _add(self, arrived: Path, setting: str | None) -> None:
        """Move a file or folder in. It never replaces another of the same name."""
        if setting in self.uploads:
            self.remove(self.uploads[setting])
        stem, dot, endings = arrived.name.partition(".")
        names = chain([arrived.name], (f"{stem} ({number}){dot}{endings}" for number in count(2)))
        name = next(name for name in names if not (self.folder / name).exists())
        path = arrived.replace(self.folder / name)
        if setting is None:
            endings_met = {ending.lower() for file in _visible_files(path) for ending in file.suffixes}
            self.holds_posts |= not _ARCHIVE_ENDINGS.isdisjoint(endings_met)
            self.files.append(name)
            self._outdate_files()
        else:
            self._assign(name, setting)

    def _assign(self, name: str, setting: str) -> None:
        self.uploads[setting] = name
        self.revision += 1
        self.inputs += 1
        if setting == "reading":
            self._outdate_reading()
        if setting == "laws":
            self.laws = self._start("reading:laws", file=name)

    def reassign(self, name: str, setting: str) -> None:
        """Take a file out of the data, and give it to a setting."""
        require_choice("use of this file", setting, self.strays.get(name, ()))
        self._require_no_question()
        if setting in self.uploads:
            self.remove(self.uploads[setting])
        self.files.remove(name)
        self._outdate_files()
        self._assign(name, setting)

    def remove(self, name: str) -> None:
        """Forget a file or folder, and delete the app's copy of it."""
        require_choice("file", name, [*self.files, *self.uploads.values()])
        self._require_no_question()
        if name in self.files:
            self.files.remove(name)
            self._outdate_files()
        elif name == self.uploads.get("reading"):
            self._outdate_reading()
        elif name == self.uploads.get("laws"):
            self.workers.cancel(self.laws)
            self.laws = None
        self.uploads = {setting: own for setting, own in self.uploads.items() if own != name}
        self.revision += 1
        self.inputs += 1
        path = self.folder / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        if not self.has_data:
            self._start_afresh()

    def _start_afresh(self) -> None:
        """Forget all that was said about data that have gone, so that none of it is applied to the next."""
        self.fresh_starts += 1
        self.corrections = {}
        self.holds_posts = False
        while self.uploads:
            self.remove(next(iter(self.uploads.values())))

    def set_example(self, source: str | None) -> None:
        """Use a bundled table, with its file of laws, or with None put it away."""
        if source is not None:
            require_choice("example", source, EXAMPLES)
        if self.files:
            raise InputError("Remove the files before you pick an example.")
        self._require_no_question()
        self._start_afresh()
        self.example = source
        self._outdate_files()
        if laws := _EXAMPLE_LAWS.get(source or ""):
            copy = self.room / Path(laws).name
            copy.write_bytes((package_files("firearmstats") / laws).read_bytes())
            self._add(copy, "laws")

    def set_kind(self, holds_posts: bool) -> None:
        self.holds_posts = holds_posts and not self.example
        self._outdate_reading()

    def correct(self, form: Form) -> None:
        """Take the user's word on what the files mean."""
        self.corrections = filled(offered("inspect"), form, {})
        self._outdate_reading()

    def read(self) -> None:
        """Start to read the files, unless they are read already."""
        if self.has_data and not self.holds_posts and self.reading is None:
            call = self._call("inspect", {}, self._as_read)
            self.reading = self._start("reading:read", files=call.files, options=call.options)

    def _call(self, question: str, form: Form, more: dict[str, Any]) -> Call:
        if not self.has_data:
            raise InputError("Give the app a file first.")
        return Call(question, self.sources, more | filled(offered(question), form, self.uploads))

    def _labelled_here(self, form: Form) -> dict[str, str]:
        """Copy the sheets that have labels beside the uploads, as they are at this moment."""
        given = {}
        for setting, found in self.samples.in_use(self.uploads).items():
            path = found["sheet"].path
            if path.name in [*self.files, *self.uploads.values()]:
                raise InputError(f"{path.name} is both an upload and a sheet here. Remove the upload.")
            if setting == "audit":
                require_covered(found["drawn_with"], self._call("stance run", form, {}).options)
            given[setting] = Path(shutil.copy(path, self.folder)).name
        if not {"labels", "predictions"} & {*given, *self.uploads}:
            raise InputError("Label posts for training first, go on with a sheet of them, or give a file to “Labels”.")
        return given

    def ask(self, question: str, form: Form) -> None:
        require_choice("question", question, ("stance run",) if self.holds_posts else COUNTING)
        self._require_no_question()
        call = self._call(question, form, self._labelled_here(form) if self.holds_posts else self._as_read)
        number = len(self.answers) + 1
        job = self._start("answering:answer", question=question, keywords=call.keywords, folder=self.room / str(number))
        self.answers.append(Answer(number, call, job, self.readings, form, self.inputs))

    def draw(self, purpose: str, form: Form) -> None:
        """Start to draw posts to label. Only an audit is drawn by group."""
        require_choice("purpose", purpose, SETTINGS)
        names = [name for name in offered("stance sample") if name != "by" or purpose == "audit"]
        draw = Draw(self.sources, {name: list(form[name]) for name in names if any(form.get(name, ()))})
        call = self._call("stance sample", draw.form, {})
        self.workers.cancel(self.samples.latest)
        keywords = call.keywords | {"purpose": purpose}
        self.samples.add(self._start("answering:sample", keywords=keywords, folder=self.samples.folder, draw=draw))

    def resume(self, sheet_name: str) -> None:
        """Repeat an earlier draw. It finds its sheet only if the archive still gives the same posts."""
        sheets = {sheet.path.name: sheet for sheet in sheets_in(self.samples.folder, self.sources)}
        require_choice("sheet", sheet_name, sheets)
        if draw := sheets[sheet_name].draw:
            self.draw(sheets[sheet_name].purpose, draw.form)
            self.inputs += 1

    def give_label(self, sheet_name: str, post: str, stance: str) -> None:
        self.samples.give(sheet_name, post, stance)
        self.inputs += 1


@dataclass
class Desk:
    """All the work of one run of the app."""

    room: Path
    labels_folder: Path
    workers: Workers
    workspaces: dict[str, Workspace] = field(default_factory=dict)

    def new(self) -> Workspace:
        name = secrets.token_hex(4)
        workspace = self.workspaces[name] = Workspace(name, self.room / name, Samples(self.labels_folder), self.workers)
        workspace.folder.mkdir(parents=True)
        return workspace
