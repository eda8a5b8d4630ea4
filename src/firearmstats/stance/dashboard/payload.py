"""What the dashboard is made from: totals only. Stored as `dashboard.json`, so that the page can be written again."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from firearmstats.core.arrays import Integers, runs_of
from firearmstats.core.errors import InputError
from firearmstats.core.result import Check, Result
from firearmstats.geography.states import POSTAL_CODES
from firearmstats.stance.prevalence.adjusted_count import Correction
from firearmstats.stance.prevalence.design_effect import DesignEffects
from firearmstats.stance.prevalence.tally import HOUR, Tally

PAYLOAD_FILE = "dashboard.json"
PAYLOAD_FORMAT = 1
_MAX_BYTES = 2**28
_BREAKDOWNS = ("groups", "group_eras", "units", "unit_eras")
_SHOWN = (*_BREAKDOWNS, "reaction", "classifiers", "confusion", "rows", "labels", "audit", "audit_size")
Rows = list[dict[str, str | int | float | bool | None]]


class Classifier(msgspec.Struct):
    """The page needs each classifier's sentences and its `Correction`."""

    name: str
    lines: list[str]
    """The finding first, and how far to trust it last."""
    matrix: list[list[list[float]]]
    spread: list[list[list[list[float]]]]
    noise: list[list[list[float]]]
    posts: list[float]
    effects: bytes = b""
    """Design effects in hundredths run by scope, day and place. A run of version 0.2.0 has none."""
    ordinary: list[float] = []
    """This is the margin of ordinary days for each stance's change across the event, if it was measured."""

    @classmethod
    def of(
        cls, name: str, lines: list[str], correction: Correction, effects: DesignEffects, ordinary: list[float]
    ) -> Classifier:
        """Put a classifier's arrays into the forms that are stored."""
        hundredths = np.rint(100 * np.array([effects.one_day, effects.all_dates])).astype(np.int64)
        matrix, spread, noise, posts = (array.tolist() for array in correction)
        return cls(name, lines, matrix, spread, noise, posts, _packed(hundredths, steps=False), ordinary)


class State(msgspec.Struct):
    """The page needs these facts about each state."""

    name: str
    code: str
    population: int
    ownership: float | None


class Payload(msgspec.Struct):
    """The payload is all the page's data.

    Its bytes are gzipped little-endian 32-bit integers. All but `counts` hold each value's step from the last.
    """

    format: int
    title: str
    simulated: bool
    as_published: bool
    zone: str
    event: float | None
    """The event's time is in hours from the start of the first hour."""
    classes: list[str]
    classifiers: list[Classifier]
    states: list[State]
    minutes: bytes
    """What the clock showed when each hour began, in minutes from 1970."""
    slots: bytes
    """Each slot's hour times two, plus its era."""
    cells: bytes
    counts: bytes
    """The counts run by classifier, predicted class and cell."""
    tables: dict[str, Rows]
    captions: dict[str, str]
    checks: list[Check]
    methods: str
    credit: str
    provenance: dict[str, Any]
    footnote: str = ""
    gaps: list[list[int]] = []
    """Each gap in collection has its first hour, and the hour after its last."""

    def has_places(self) -> bool:
        """Tell whether any post has a state."""
        cells = np.frombuffer(gzip.decompress(self.cells), "<i4").cumsum()
        return bool((cells % (len(self.states) + 1) < len(self.states)).any())

    def to_bytes(self) -> bytes:
        """Return the content of `dashboard.json`."""
        return msgspec.json.encode(self)


def _packed(values: Integers, steps: bool = True) -> bytes:
    """Compress integers or, with `steps`, the differences between them."""
    return gzip.compress((np.diff(values, prepend=0) if steps else values).astype("<i4").tobytes(), 5, mtime=0)


def payload_of(result: Result, tally: Tally, classifiers: list[Classifier], facts: pl.DataFrame) -> Payload:
    """Gather the page's data from a result and the counts behind it."""
    clock = tally.clock
    tables = {name: table for name, table in result.tables.items() if name in (*_SHOWN, "tags", "reaction_curves")}
    if "confusion" in tables:
        said = tables["confusion"].with_columns(predicted="taken for " + pl.col("predicted"))
        tables["confusion"] = said.pivot("predicted", values="posts")
    starts = clock.hours.dt.epoch("ms").to_numpy()
    edges = np.r_[starts, starts[-1] + HOUR]
    return Payload(
        format=PAYLOAD_FORMAT,
        title=result.title,
        simulated=result.simulated,
        as_published=result.provenance["settings"]["as_published"],
        zone=clock.zone,
        event=None if clock.event is None else float(np.interp(clock.event, edges, np.arange(len(edges)))),
        classes=result.tables["shares"]["stance"].to_list(),
        classifiers=classifiers,
        states=[State(name, POSTAL_CODES[name], people, owners) for name, people, owners in facts.rows()],
        minutes=_packed(clock.wall(starts) // 60_000),
        slots=_packed(clock.hour * 2 + clock.era_of(clock.starts)),
        cells=_packed(tally.cells),
        counts=_packed(tally.counts.transpose(1, 2, 0), steps=False),
        tables={name: table.to_dicts() for name, table in tables.items()},
        captions={name: result.captions[name] for name in _SHOWN if name in tables},
        checks=list(result.checks),
        methods=result.methods,
        credit=result.credit,
        provenance=dict(result.provenance),
        footnote=result.footnote.replace("Counted:", "The archive:", 1),
        gaps=runs_of(~tally.complete(clock.hour)).tolist(),
    )


class _Head(msgspec.Struct):
    format: int


def read_payload(folder: Path) -> Payload:
    """Read `dashboard.json` from a run's folder, and refuse it if it is damaged or too new."""
    path = folder / PAYLOAD_FILE
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over 256 MiB, so stance run did not write it.")
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Head).format > PAYLOAD_FORMAT:
            raise InputError(f"{path} was made by a newer firearmstats. Upgrade to read it.")
        return msgspec.json.decode(content, type=Payload)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the folder that stance run --out wrote."
        ) from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged. Repeat the analysis with stance run to write it again.") from error
