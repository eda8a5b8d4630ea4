"""The samples that were drawn from one archive, and which of them an analysis may use."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firearmstats.app.jobs import Job
from firearmstats.app.labelling.sheets import Sheet, sheets_in
from firearmstats.app.notices import label
from firearmstats.core.errors import InputError, require_choice

SETTINGS = {"training": "labels", "audit": "audit"}
"""The setting of `stance run` that takes the sheet of each purpose."""
_TOPICS = ("keywords", "hashtags", "mentions")
_LIMITS = ("since", "through", "country", "language")


def require_covered(drawn: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    """Refuse to analyse posts that the audit had no chance to draw. Rules that only narrow the posts are allowed."""
    binding = [name for name in _LIMITS if name in drawn]
    # A post needs only one of the topics, so a further topic widens the choice.
    binding += _TOPICS if drawn.keys() & _TOPICS else ()
    binding += ["time_zone"] if drawn.keys() & {"since", "through"} else ()
    binding += ["reposts"] if "reposts" in asked else ()
    if changed := [f"“{label(name)}”" for name in binding if drawn.get(name) != asked.get(name)]:
        raise InputError(
            f"The audit was drawn with another choice of {' and '.join(changed)}, so it is no sample of these posts. "
            "Choose as the list of sheets shows, or label a new audit."
        )


@dataclass
class Samples:
    """The draws so far, and the post that is shown."""

    folder: Path
    """Where the sheets are kept."""
    jobs: list[Job] = field(default_factory=list)
    cursor: int | None = None
    """The position of the post that is shown. With None, it is the first without a label."""

    @property
    def latest(self) -> Job | None:
        return self.jobs[-1] if self.jobs else None

    @property
    def _finished(self) -> list[dict[str, Any]]:
        return [job.found for job in self.jobs if job.state == "done"]

    @property
    def sheets(self) -> dict[str, Sheet]:
        """The sheets that were drawn, by name."""
        return {found["sheet"].path.name: found["sheet"] for found in self._finished}

    def add(self, job: Job) -> None:
        """Turn to a new draw."""
        self.jobs.append(job)
        self.cursor = None

    def in_use(self, uploaded: Collection[str]) -> dict[str, dict[str, Any]]:
        """Give the latest draw that has labels, for each setting that has no upload."""
        used: dict[str, dict[str, Any]] = {}
        for found in reversed(self._finished):
            setting = SETTINGS[found["sheet"].purpose]
            if setting not in used and setting not in uploaded and found["sheet"].tally()[0]:
                used[setting] = found
        return used

    def labelled(self, files: tuple[str, ...], uploaded: Collection[str]) -> list[tuple[Sheet, tuple[int, int], bool]]:
        """List the sheets of this archive that have labels, each with its tally and whether the dashboard uses it."""
        used = []
        with suppress(InputError):
            used = [found["sheet"] for found in self.in_use(uploaded).values()]
        listed = []
        for sheet in sheets_in(self.folder, files):
            with suppress(InputError):
                if (tally := sheet.tally())[0]:
                    listed.append((sheet, tally, sheet in used))
        return listed

    def give(self, sheet_name: str, post: str, stance: str) -> None:
        """Save a label, and move on to the next post."""
        require_choice("sheet", sheet_name, self.sheets)
        self.cursor = self.sheets[sheet_name].give(post, stance) + 1
