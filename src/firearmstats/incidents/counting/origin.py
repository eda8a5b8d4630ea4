"""What every result says about where its counts came from."""

from collections.abc import Sequence

import polars as pl

from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.counts.periods import day_text
from firearmstats.counts.series import Origin
from firearmstats.incidents.audit.findings import row_checks
from firearmstats.incidents.counting.chosen import Chosen
from firearmstats.incidents.counting.denominators.matching import People
from firearmstats.incidents.outcomes import row_outcomes
from firearmstats.incidents.sentence import reading_sentence

LOWER_BOUND = "Some counts are missing or suppressed, so the observed totals are a lower bound."
_SELF_HARM = r"(?i)suicid|self.harm|\bX(6\d|7\d|8[0-4])\b"


def scope(chosen: Chosen, noun: str = "") -> str:
    """The filters and the export's own limits in words, to follow a noun. A filter that `noun` says is left out."""
    least = chosen.selection.min_killed
    nouns = chosen.data.reading.nouns
    unsaid = [one for one in chosen.filters if not (one.keeps and {*map(nouns.get, one.labels)} == {noun})]
    limits = "; ".join(filter(None, [chosen.data.footer.scope, *map(str, unsaid)]))
    return (f" with {least} or more killed" if least else "") + (f" ({limits})" if limits else "")


def named_by_value(chosen: Chosen) -> str | None:
    """The source's noun for the one kind of row that is left, as `firearm suicides` for FA_Suicide."""
    nouns = chosen.data.reading.nouns
    levels = (chosen.rows[key].unique() for key in chosen.data.reading.keys if nouns)
    return next((nouns[one[0]] for one in levels if len(one) == 1 and one[0] in nouns), None)


def _about_suicide(chosen: Chosen, noun: str) -> bool:
    data = chosen.data
    words = [noun, *data.names, *data.parts[0].stack.columns[:12], *map(str, chosen.filters)]
    words += [value for key in data.reading.keys for value in chosen.rows[key].drop_nulls().unique().head(200)]
    # Over half of all firearm deaths are suicides.
    return (noun == "firearm deaths" and not chosen.filters) or bool(pl.Series(words).str.contains(_SELF_HARM).any())


def describe_origin(
    chosen: Chosen,
    frame: pl.DataFrame,
    noun: str,
    checks: Sequence[Check],
    people: People | None,
    incomplete: bool,
    measured: str | None = None,
) -> Origin:
    """`frame` has the rows' final outcomes, and `checks` are those of adding them up.

    `measured` is the file's column that is counted in place of the reading's own, if one is.
    """
    data, calendar, window = chosen.data, chosen.calendar, chosen.window
    reading, sentence = data.reading, reading_sentence(data, measured)
    notes = []
    last = calendar.span(window.last)[1]
    if window.last < last - 3 * (data.calendar.period == "week" and calendar.period != "week"):
        notes.append(
            f"Coverage ends on {day_text(window.last)}, so {calendar.labels([calendar.index(last)])[0]} is partial."
        )
    if incomplete:
        notes.append(LOWER_BOUND)
    caveat = [Check("about this source", None, reading.caveat)] if reading.caveat else []
    return Origin(
        title=data.title,
        credit=f"{reading.credit or f'Data: {listing(data.names)}.'} {people.credit if people else ''}".strip(),
        inputs=(*data.inputs, *(people.inputs if people else ())),
        settings={"measure": chosen.selection.measure, "source": reading.source, "period": calendar.period}
        | chosen.selection.settings(),
        rows=row_outcomes(frame),
        sentence=sentence,
        reading=reading.but(marks={}).as_data(),
        checks=(
            Check("source", True, sentence),
            *data.checks,
            *chosen.checks,
            *row_checks(frame, data.names),
            *checks,
            *(people.checks if people else ()),
            *caveat,
        ),
        notes=tuple(notes),
        about_suicide=_about_suicide(chosen, noun),
    )
