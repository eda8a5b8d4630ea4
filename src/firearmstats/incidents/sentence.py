"""A reading in one sentence."""

from firearmstats.core.wording import listing
from firearmstats.incidents.dataset import Dataset
from firearmstats.incidents.reading.format import QUANTITIES, TIME_ROLES

_CASUALTIES = {"killed": "the number killed", "injured": "the number injured", "victims": "the number of victims"}


def _quoted(columns: list[str], joint: str = " plus ") -> str:
    return joint.join(map(repr, columns))


def _of_list(data: Dataset) -> tuple[str, list[str]]:
    reading, roles = data.reading, data.parts[0].roles
    dated_by = roles["date"] if "date" in roles else [roles[role][0] for role in TIME_ROLES if role in roles]
    dated = f"dated by {listing([repr(name) for name in dated_by])}"
    if reading.row == "incident":
        details = [f"{words} from {_quoted(roles[role])}" for role, words in _CASUALTIES.items() if role in roles]
        return f"one row for each incident, {dated}", details
    details = [f"incidents told apart by {listing([repr(name) for name in roles['id']])}"] if "id" in roles else []
    details += (
        [f"death or injury from {_quoted(roles['killed'])}"] if "killed" in roles and not reading.everyone_died else []
    )
    details += [f"victims told from suspects by {_quoted(roles['role'])}"] if "role" in roles else []
    return f"one row for each person{' killed' if reading.everyone_died else ''}, {dated}", details


def _of_table(data: Dataset, measured: str | None) -> tuple[str, list[str]]:
    reading, part = data.reading, data.parts[0]
    keys = [
        repr(name) for name in reading.keys if part.frame.height < 2 or data.frame[name].drop_nulls().n_unique() > 1
    ]
    keys = [data.calendar.period] * data.calendar.dated + keys
    by = f" by {listing(keys, 8)}" if keys else ""
    usual = [name for role in (*QUANTITIES, "rate") for name in part.roles.get(role, ())]
    columns = [measured] if measured else usual or list(reading.measures or ())
    source = (
        f"in a column for each {data.calendar.period}"
        if part.stack.spread
        else f"from {listing([repr(name) for name in columns], 4)}"
    )
    counted = f" of {reading.counted}" if reading.counted else ""
    details = [f"populations from {_quoted(part.roles['population'])}"] if "population" in part.roles else []
    details += ["a missing row taken as zero"] if reading.absent == "zero" and not reading.footer else []
    hides = "suppressed" in str(reading.absent) and not part.footer.absent
    details += [f"a missing row taken as under {reading.suppressed[1] + 1}"] if hides else []
    return f"{reading.row}s{counted}{by}, {source}", details


def reading_sentence(data: Dataset, measured: str | None = None) -> str:
    """What one row is, and which columns say when and how many. `measured` is counted in place of the usual ones."""
    part = data.parts[0]
    what, details = _of_table(data, measured) if data.reading.is_table else _of_list(data)
    sheets = next(iter(part.stack.tables.values())).sheets
    about = [*([f"sheet {sheets[0]!r}"] if sheets else []), *([data.reading.title] if data.reading.title else [])]
    names = listing(list(dict.fromkeys(data.names)), 3) + (f" ({', '.join(about)})" if about else "")
    clauses = [what, part.remark, f"with {listing(details)}" if details else ""]
    return f"Read {names} as {', '.join(filter(None, clauses))}."
