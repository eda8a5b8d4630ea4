"""What the app remembers. Each piece of work has its own address, folder, files and answers."""

import secrets
import shutil
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from itertools import count
from pathlib import Path
from typing import Any

from firearmstats.app.forms import COUNTING, Call, Form, filled, offered
from firearmstats.app.jobs import Job, Workers
from firearmstats.app.labelling import Sheet
from firearmstats.core.errors import InputError, require_choice

EXAMPLES = {
    "US public mass shootings by year": ("incidents/data/mass_shootings_yearly.csv", None),
    "Firearm suicides and homicides by state": (
        "incidents/data/state_firearm_deaths.csv",
        "policy/data/stand_your_ground.csv",
    ),
}
"""Each bundled table, with its file of laws."""
_SHEET_SETTINGS = {"training": "labels", "audit": "audit"}
_ARCHIVE_ENDINGS = {".json", ".jsonl", ".ndjson"}
_versions = count(1)


@dataclass(frozen=True)
class Answer:
    """A question that was asked."""

    number: int
    call: Call
    job: Job
    reading: int
    """The `readings` of its workspace when it was asked."""


@dataclass(eq=False)
class Workspace:
    """One set of files, and what was asked of them."""

    name: str
    room: Path
    labels_folder: Path
    workers: Workers
    holds_posts: bool = False
    files: list[str] = field(default_factory=list)
    uploads: dict[str, str] = field(default_factory=dict)
    """The file given for each setting that takes one."""
    corrections: dict[str, Any] = field(default_factory=dict)
    reading: Job | None = None
    laws: Job | None = None
    drawing: Job | None = None
    samples: dict[str, Job] = field(default_factory=dict)
    """The latest finished draw for each purpose."""
    cursor: int | None = None
    """The position of the post that is shown. With None, it is the first without a label."""
    answers: list[Answer] = field(default_factory=list)
    version: int = 0
    """Changes whenever the page would."""
    revision: int = 0
    """Changes with the files and their reading. A request from a page that shows an earlier one is refused."""
    readings: int = 0
    file_sets: int = 0

    @property
    def folder(self) -> Path:
        """Where the uploads are. Tasks run in it, so they name files as the copied command does."""
        return self.room / "files"

    @property
    def running(self) -> list[Job]:
        jobs = [self.reading, self.laws, self.drawing, *(answer.job for answer in self.answers[-1:])]
        return [job for job in jobs if job and job.state == "running"]

    @property
    def sheets(self) -> dict[str, Sheet]:
        """The latest sheet for each purpose."""
        jobs = [*self.samples.values(), *filter(None, [self.drawing])]
        return {job.found["sheet"].purpose: job.found["sheet"] for job in jobs if job.state == "done"}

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
        self.workers.cancel(self.drawing)
        self.drawing = None
        self.samples = {}
        self.file_sets += 1

    def _require_no_question(self) -> None:
        if self.answers and self.answers[-1].job.state == "running":
            raise InputError("A question is still being answered. Wait for it, or cancel it.")

    def add(self, arrived: Path, name: str, setting: str | None = None) -> None:
        """Take in a file, as data or for a setting. It never replaces another of the same name."""
        if setting in self.uploads:
            self.remove(self.uploads[setting])
        stem, dot, endings = name.partition(".")
        numbered = (f"{stem} ({number}){dot}{endings}" for number in count(2))
        while (self.folder / name).exists():
            name = next(numbered)
        arrived.replace(self.folder / name)
        if setting is None:
            self.files.append(name)
            self.holds_posts |= not _ARCHIVE_ENDINGS.isdisjoint(Path(name.lower()).suffixes)
            self._outdate_files()
            return
        self.uploads[setting] = name
        self.revision += 1
        if setting == "reading":
            self._outdate_reading()
        if setting == "laws":
            self.laws = self._start("reading:laws", file=name)

    def remove(self, name: str) -> None:
        """Forget a file, and delete the app's copy of it."""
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
        self.corrections = self.corrections if self.files else {}
        self.revision += 1
        (self.folder / name).unlink()

    def add_example(self, title: str) -> None:
        require_choice("example", title, EXAMPLES)
        if self.files:
            raise InputError("Remove the files before you pick an example.")
        self.holds_posts = False
        for source, setting in zip(EXAMPLES[title], (None, "laws"), strict=True):
            if source:
                (self.room / "example").write_bytes((package_files("firearmstats") / source).read_bytes())
                self.add(self.room / "example", Path(source).name, setting)

    def set_kind(self, holds_posts: bool) -> None:
        self.holds_posts = holds_posts
        self._outdate_reading()

    def correct(self, form: Form) -> None:
        """Take the user's word on what the files mean."""
        self.corrections = filled(offered("inspect"), form, {})
        self._outdate_reading()

    def read(self) -> None:
        """Start to read the files, unless they are read already."""
        if self.files and not self.holds_posts and self.reading is None:
            typed = self.corrections | filled(offered("inspect"), {}, self.uploads)
            self.reading = self._start("reading:read", files=self.files[:], options=Call("inspect", (), typed).options)

    def _call(self, question: str, form: Form, more: dict[str, Any]) -> Call:
        if not self.files:
            raise InputError("Give the app a file first.")
        return Call(question, tuple(self.files), more | filled(offered(question), form, self.uploads))

    def _labelled_here(self) -> dict[str, str]:
        """Copy the sheets that have labels beside the uploads, as they are at this moment."""
        given = {}
        for purpose, sheet in self.sheets.items():
            if _SHEET_SETTINGS[purpose] not in self.uploads and any(row["label"] for row in sheet.rows()):
                if sheet.path.name in [*self.files, *self.uploads.values()]:
                    raise InputError(f"{sheet.path.name} is both an upload and a sheet here. Remove the upload.")
                given[_SHEET_SETTINGS[purpose]] = Path(shutil.copy(sheet.path, self.folder)).name
        return given

    def ask(self, question: str, form: Form) -> None:
        require_choice("question", question, ("stance run",) if self.holds_posts else COUNTING)
        self._require_no_question()
        call = self._call(question, form, self._labelled_here() if self.holds_posts else self.corrections)
        number = len(self.answers) + 1
        job = self._start("answering:answer", question=question, keywords=call.keywords, folder=self.room / str(number))
        self.answers.append(Answer(number, call, job, self.readings))

    def draw(self, purpose: str, form: Form) -> None:
        """Start to draw posts to label. Only an audit is drawn by group."""
        require_choice("purpose", purpose, _SHEET_SETTINGS)
        call = self._call("stance sample", {**form, "by": form.get("by", ()) if purpose == "audit" else ()}, {})
        self.workers.cancel(self.drawing)
        if self.drawing and self.drawing.state == "done":
            self.samples[self.drawing.found["sheet"].purpose] = self.drawing
        self.cursor = None
        keywords = call.keywords | {"purpose": purpose}
        self.drawing = self._start("answering:sample", keywords=keywords, folder=self.labels_folder)

    def label(self, sheet_name: str, post: str, label: str) -> None:
        """Save a label, and move on to the next post."""
        sheets = {sheet.path.name: sheet for sheet in self.sheets.values()}
        require_choice("sheet", sheet_name, sheets)
        self.cursor = sheets[sheet_name].give(post, label) + 1


@dataclass
class Desk:
    """All the work of one run of the app."""

    room: Path
    labels_folder: Path
    workers: Workers
    workspaces: dict[str, Workspace] = field(default_factory=dict)

    def new(self) -> Workspace:
        name = secrets.token_hex(4)
        workspace = self.workspaces[name] = Workspace(name, self.room / name, self.labels_folder, self.workers)
        workspace.folder.mkdir(parents=True)
        return workspace
