"""The sources that are recognised. Each is a declaration; one reader serves them all."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from firearmstats.tables.names import key

RECOGNISED_AT = 3


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    credit: str = ""
    marks: Mapping[str, int] = field(default_factory=dict)
    """Columns that point to this source, with their weights. `RECOGNISED_AT` points settle it."""
    layout: str | None = "events"
    """`events` (a row is an incident) or `counts` (a row is a total). None: judged from the rows."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Spellings for a role, tried before the usual ones. `a + b` is the sum of two columns."""
    starts: date | None = None
    ends: date | None = None
    """Where the last period of a table of counts stops short."""
    identity: tuple[str, ...] = ("id",)
    """Roles that, with the date, tell one incident from another."""
    row_per_shooter: bool = False
    only: tuple[str, str, str] | None = None
    """A column, the value that it must have, and the reason given for other rows."""
    numbered_states: bool = False
    fixed_threshold: int | None = None
    """For a source whose definition changed: the number killed that has always qualified."""
    definition_note: str = ""
    noun: str = "incidents"
    called: str | None = None
    """What its incidents are, for a sentence that stands alone."""
    caveat: str = ""


_THRESHOLD_NOTE = "Mother Jones lowered its threshold from four killed to three in 2013"
_MAY_COUNT_SHOOTER = "Mother Jones' death counts before 2013 may include the shooter in some incidents."

MOTHER_JONES = Source(
    "mother-jones",
    "Mother Jones",
    "Data: Mother Jones, US Mass Shootings database.",
    {
        "case": 2,
        "fatalities": 1,
        "total victims": 1,
        "age of shooter": 1,
        "weapon details": 1,
        "weapons obtained legally": 3,
        "mental health sources": 3,
        "prior signs mental health issues": 3,
        "prior signs of mental health issues": 3,
        "prior signs of possible mental illness": 3,
    },
    starts=date(1982, 1, 1),
    identity=("name",),
    fixed_threshold=4,
    definition_note=_THRESHOLD_NOTE,
    called="public mass shootings",
    caveat=_MAY_COUNT_SHOOTER,
)
YEARLY_TOTALS = Source(
    "yearly-totals",
    "yearly totals of the Mother Jones list",
    "Data: yearly totals computed from Mother Jones' US Mass Shootings database, to 11 August 2025.",
    {"incidents 4 or more": 2, "killed 4 or more": 1},
    layout="counts",
    ends=date(2025, 8, 11),
    fixed_threshold=4,
    definition_note=_THRESHOLD_NOTE,
    called="public mass shootings",
    caveat=_MAY_COUNT_SHOOTER,
)
WONDER = Source(
    "wonder",
    "CDC WONDER",
    "Data: Centers for Disease Control and Prevention, National Center for Health Statistics, CDC WONDER.",
    {"notes": 1, "deaths": 1, "crude rate": 1, "year code": 2, "month code": 2, "state code": 1},
    layout="counts",
    columns={
        "date": ("month code",),
        "year": ("year code",),
        "state": ("residence state", "occurrence state"),
    },
)
OTHER = Source("other", "your table", layout=None)

SOURCES = (
    MOTHER_JONES,
    YEARLY_TOTALS,
    Source(
        "gva",
        "the Gun Violence Archive",
        "Data: Gun Violence Archive, gunviolencearchive.org.",
        {
            "city or county": 2,
            "incident date": 1,
            "incident id": 1,
            "operations": 1,
            "address": 1,
            "suspects killed": 1,
        },
        starts=date(2013, 1, 1),
    ),
    Source(
        "shooting-tracker",
        "the Mass Shooting Tracker",
        "Data: Mass Shooting Tracker.",
        {
            "shooter": 1,
            "dead": 1,
            "article1": 2,
            "name semicolon delimited": 3,
            "sources semicolon delimited": 3,
        },
        starts=date(2013, 1, 1),
        caveat="The Mass Shooting Tracker does not separate shooters from victims in its counts.",
    ),
    Source(
        "stanford",
        "Stanford Mass Shootings in America",
        "Data: Stanford Mass Shootings in America, Stanford Geospatial Center and Stanford Libraries (CC BY 4.0).",
        {
            "number of civilian fatalities": 3,
            "total number of fatalities": 2,
            "caseid": 1,
            "average shooter age": 1,
        },
        columns={
            "killed": (
                "number of civilian fatalities + number of enforcement fatalities",
                "number of victim fatalities",
                "number of civilian fatalities",
                "total number of fatalities",
            ),
            "injured": (
                "number of civilian injured + number of enforcement injured",
                "number of victims injured",
                "number of civilian injured",
                "total number of injured",
            ),
        },
        starts=date(1966, 1, 1),
        caveat="Stanford's list was compiled from online news, so a rise in it may reflect more reporting.",
    ),
    Source(
        "violence-project",
        "The Violence Project",
        "Data: The Violence Project, Mass Shooter Database.",
        {"shooter last name": 2, "full date": 2, "number killed": 1, "number injured": 1, "case #": 1},
        columns={"age": ("age",)},
        starts=date(1966, 1, 1),
        identity=("city", "state", "killed"),
        row_per_shooter=True,
        numbered_states=True,
        called="public mass shootings",
    ),
    Source(
        "washington-post",
        "The Washington Post's school shootings list",
        "Data: The Washington Post, school shootings database (CC BY-NC-SA 4.0).",
        {"nces school id": 3, "school name": 1, "school year": 1, "casualties": 1, "age shooter1": 2},
        columns={"age": ("age shooter1 + age shooter2", "age shooter1")},
        starts=date(1999, 4, 20),
        called="school shootings",
    ),
    Source(
        "ap",
        "the AP mass killings database",
        "Data: The Associated Press, USA TODAY and Northeastern University, Mass Killings Database.",
        {"firstcod": 3, "num offenders": 2, "num victims killed": 1, "num victims injured": 1},
        starts=date(2006, 1, 1),
        called="mass killings by shooting",
        only=("firstcod", "shooting", "first cause is not a shooting"),
    ),
    WONDER,
    Source(
        "nics",
        "FBI NICS",
        "Data: FBI National Instant Criminal Background Check System, as compiled by BuzzFeed News.",
        {"handgun": 1, "long gun": 2, "permit recheck": 2, "permit": 1, "totals": 1},
        layout="counts",
        columns={"count": ("totals",)},
        starts=date(1998, 11, 30),
        noun="background checks",
        caveat="Background checks are not sales, and states differ in what they check.",
    ),
    OTHER,
)
BY_NAME = {source.name: source for source in SOURCES}


def recognise(columns: Iterable[str]) -> Source:
    present = {key(column) for column in columns}

    def points(source: Source) -> int:
        return sum(weight for mark, weight in source.marks.items() if key(mark) in present)

    best = max(SOURCES, key=points)
    return best if points(best) >= RECOGNISED_AT else OTHER
