"""The summary of an excess or of the alerts."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from firearmstats.core.wording import capitalised, listing, plural
from firearmstats.counts.periods import PER_YEAR
from firearmstats.counts.series import Counts
from firearmstats.excess.course import CAME_BACK, NEVER_LEFT, STILL_AWAY, UNCLEAR
from firearmstats.excess.settings import STRUCTURAL, Settings

Row = Mapping[str, Any]
Tables = Mapping[str, pl.DataFrame]
_MANY_TIMES = 2
"""A larger change is given as a multiple."""
_ALONE = "These counts were far above those on both sides, as after a single event"
_NO_CAUSE = "An excess is a gap from what was expected. It does not say what caused the gap."
_LASTING = {
    "risen": ("rise", "above", "a period with no alert can still be high"),
    "fallen": ("fall", "below", "a period within its range can still be low"),
}


def _about(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}"


def _period(counts: Counts, label: str) -> str:
    return f"the week of {label}" if counts.calendar.period == "week" else label


def _in(counts: Counts, label: str) -> str:
    return f"{'on' if counts.calendar.period == 'day' else 'in'} {_period(counts, label)}"


def _span(counts: Counts, first: str, last: str) -> str:
    """A week's label is its first day, so a span of weeks does not end on the last label."""
    if first == last:
        return _in(counts, first)
    if counts.calendar.period == "week":
        return f"from the week of {first} through that of {last}"
    return f"from {first} to {last}"


def _total_span(counts: Counts, total: Row) -> str:
    unknown = total["unknown_periods"]
    gaps = f" (without {plural(unknown, f'unknown {counts.calendar.period}')})" if unknown else ""
    return _span(counts, total["first"], total["last"]) + gaps


def _side(change: float) -> str:
    if change >= _MANY_TIMES:
        return f"{_about(change + 1)} times"
    return "level with" if abs(change) < 0.005 else f"{abs(change):.0%} {'above' if change > 0 else 'below'}"


def _gap(value: float) -> str:
    return f"{abs(value):,.0f} {'fewer' if value < 0 else 'more'}" if round(value) else "0"


def _count(total: Row) -> str:
    least, most = (f"{total[end]:,.0f}" for end in ("observed_least", "observed_most"))
    return least if least == most else f"between {least} and {most}"


def _than_expected(excess: float, lower: float, upper: float) -> str:
    ends = f"{_gap(lower)} to {_gap(upper)}"
    if lower * upper > 0:
        ends = "{:,.0f} to {:,.0f}".format(*sorted([abs(lower), abs(upper)]))
    gap = f"{_gap(excess)} than" if round(excess) else "as many as"
    return f"there {'was' if abs(round(excess)) == 1 else 'were'} {gap} expected (95% interval {ends})"


def _excess(total: Row) -> str:
    """State a total's excess, and whether it is clear."""
    change = total["change"]
    share = f", or {abs(change):.0%} {'more' if change > 0 else 'fewer'}"
    share *= total["expected"] >= 10 and abs(change) >= 0.005 and bool(round(total["excess"]))
    verdict = "are unlikely to give" if total["lower"] * total["upper"] > 0 else "could give"
    return (
        f"So {_than_expected(total['excess'], total['lower'], total['upper'])}{share}. "
        f"Chance and the rate's own wandering {verdict} such a total."
    )


def _episode(counts: Counts, course: Row, periods: pl.DataFrame) -> str:
    """Give the excess up to the return, which a later stretch on the other side may have cancelled."""
    if course["course"] != CAME_BACK:
        return ""
    row = periods.filter(pl.col("period") < course["latest_first"]).row(-1, named=True)
    gap = _than_expected(row["cumulative"], row["cumulative_lower"], row["cumulative_upper"])
    return f" Through {_period(counts, row['period'])}, an end that was chosen from the data, {gap}."


def _alone(counts: Counts, tables: Tables, first: str) -> str:
    """Say how much of a total that starts with the period `first` came in periods that stand alone."""
    found = tables["excess"].join(tables["one_offs"], on="period", how="semi", maintain_order="left")
    found = found.filter(pl.col("period") >= first).drop_nulls("excess")
    if found.is_empty():
        return ""
    names = listing([_period(counts, label) for label in found["period"]])
    return (
        f" The count in {names} was far above those on both sides, as after a single event. That alone gave "
        f"{_gap(float(found['excess'].sum()))} than expected."
    )


def _course(counts: Counts, course: Row, last: str) -> str:
    if course["course"] == NEVER_LEFT:
        return "Nor did any shorter stretch clearly leave the expected range, allowing for how many were looked at."
    span = _span(counts, course["peak_first"], course["peak_last"])
    peak = f"The count stood out most {span}, at {_side(course['peak_change'])} the expected."
    latest = f"{_span(counts, course['latest_first'], last)} it was {_side(course['latest_change'])} the expected"
    if course["peak_last"] == last:
        return f"{peak} The data end there, so it has not been seen to come back."
    if course["latest_first"] <= course["peak_first"]:
        return f"{peak} Too little has followed to tell whether it has come back."
    endings = {
        CAME_BACK: f"It had come back by {_period(counts, course['back_by'] or '')}: {latest}.",
        STILL_AWAY: f"It has not come back: {latest}.",
        UNCLEAR: f"It is unclear whether it has come back: {latest}, which wandering could explain by then.",
    }
    return f"{peak} {endings[course['course']]}"


def _since(counts: Counts, tables: Tables) -> list[str]:
    total = tables["total"].row(0, named=True)
    course = tables["course"].row(0, named=True)
    baseline = f"the baseline {_span(counts, total['baseline_first'], total['baseline_last'])}"
    in_all = (
        f"There were {_count(total)} {counts.measure} {_total_span(counts, total)}. "
        f"A model of {baseline} expects {_about(total['expected'])}. {_excess(total)}"
    )
    if tables["excess"].height == 1:
        return [in_all, _NO_CAUSE]
    alone = _alone(counts, tables, total["first"])
    story = _course(counts, course, total["last"]) + _episode(counts, course, tables["excess"])
    if course["course"] == NEVER_LEFT or total["lower"] * total["upper"] > 0:
        return [in_all + alone, story, _NO_CAUSE]
    # A long total can hide a stretch that was plainly unusual.
    left = f"For a time, the count of {counts.measure} was clearly {course['direction']}"
    return [f"{left} what was expected.{alone} {story}", f"The whole span is less clear. {in_all}", _NO_CAUSE]


def _named(total: pl.DataFrame) -> str:
    ordered = total.sort(pl.col("excess").abs(), descending=True)
    return listing([f"{name} ({excess:+,.0f})" for name, excess in ordered.select("group", "excess").rows()])


def _groups_totals(counts: Counts, total: pl.DataFrame) -> str:
    """Count the groups whose total is clearly high or low, and name those with the largest gaps."""
    sides = {"above": total.filter(pl.col("lower") > 0), "below": total.filter(pl.col("upper") < 0)}
    found = [
        f"clearly {side} the expected in {own.height:,}: {_named(own)}." for side, own in sides.items() if own.height
    ]
    span = _span(counts, str(total["first"].min()), str(total["last"].max()))
    opening = f"Of {plural(total.height, 'group')}, the total of {counts.measure} {span} was "
    chance = f" If nothing had changed, about {_about(0.025 * total.height)} would be clearly above, and as many below."
    return opening + (" It was ".join(found) + chance if found else "not clearly above or below the expected in any.")


def _groups_since(counts: Counts, tables: Tables) -> list[str]:
    # A group that stood out most in its last block has had no time to come back.
    seen = pl.when(pl.col("latest_first") > pl.col("peak_first")).then("course").otherwise(pl.lit(UNCLEAR))
    risen = tables["course"].filter(tables["total"]["lower"] > 0).select(seen).to_series()
    back, still, unclear = ((risen == kind).sum() for kind in (CAME_BACK, STILL_AWAY, UNCLEAR))
    courses = f"Of those above, {back} came back, {still} did not, and for {unclear} it is unclear."
    alone = tables["one_offs"].join(tables["excess"], on=["group", "period"], how="semi", maintain_order="left")
    if names := [f"{group} {_in(counts, period)} ({count:,})" for group, period, count in alone.rows()]:
        courses = f"{courses * bool(len(risen))} {_ALONE}: {listing(names)}.".strip()
    whole = "For the excess of all groups together, leave out --by: their intervals cannot be added."
    return [_groups_totals(counts, tables["total"]), courses if len(risen) or names else "", f"{_NO_CAUSE} {whole}"]


def _latest(counts: Counts, row: Row, settings: Settings) -> str:
    when = capitalised(_in(counts, row["period"])) + (" so far" if counts.cells["exposure"][-1] < 1 else "")
    seen = f"{when}, the count of {counts.measure} was "
    seen += _count(row)
    if row["expected"] is None:
        return f"{seen}. The method judges no week unless it and the three before it hold five events."
    range_ = f"{settings.range_name} {row['lower']:,.0f} to {row['upper']:,.0f}"
    if row["observed"] is not None and row["observed"] < row["lower"]:
        verdict = "That is unusually low. Check that the latest reports are all in."
    else:
        verdicts = {True: "That is unusually high.", False: "That is not unusually high."}
        verdict = verdicts.get(row["alert"], "It cannot be told whether that is high.")
    return f"{seen}, against {_about(row['expected'])} expected ({range_}). {verdict}"


def _recent_alerts(counts: Counts, periods: pl.DataFrame, settings: Settings) -> str:
    period = counts.calendar.period
    names = periods["period"].unique().sort().tail(round(PER_YEAR[period]) if period != "year" else 5)
    alerts = periods.filter("alert", pl.col("period").is_in(names.implode()))
    if len(names) == 1:
        return ""
    when = alerts.select(pl.concat_str("group", "period", separator=" ").str.strip_chars()).to_series().to_list()
    raised = f"{plural(len(when), 'alert')} ({listing(when[::-1], 4)})" if when else "no alert"
    bound = "up to about" if settings.method == STRUCTURAL else "nominally"
    return (
        f"The last {plural(len(names), period)} raised {raised}. "
        f"By chance alone there would be {bound} {_about(settings.alpha * len(names))}."
    )


def _year_to_date(counts: Counts, tables: Tables) -> str:
    total = tables["total"].row(0, named=True)
    earlier = total["a_year_earlier"]
    against = "" if earlier is None else f", against {earlier:,.0f} in the same span a year earlier"
    return (
        f"The total {_total_span(counts, total)} was {_count(total)}{against}. "
        f"A baseline that ends with {_period(counts, total['baseline_last'])} expects {_about(total['expected'])}. "
        f"{_excess(total)}{_alone(counts, tables, total['first'])}"
    )


def _lasting(counts: Counts, baselines: pl.DataFrame, groups: int, column: str) -> str:
    """Speak of a rise or a fall that the moving baseline has taken in. `column` is a key of `_LASTING`."""
    found = baselines.filter(column).unique("group", keep="last").sort(pl.col("change").abs(), "group", descending=True)
    if found.is_empty():
        return ""
    noun, side, warning = _LASTING[column]
    warning = f"The expected count takes in a {noun} that lasts, so {warning}."
    if counts.by:
        names = listing([f"{name} ({change:+.0%})" for name, change in found.select("group", "change").rows()])
        return (
            f"In {found.height:,} of {plural(groups, 'group')}, the latest twelve months are clearly {side} what an "
            f"earlier year's baseline expects: {names}. {warning}"
        )
    row = found.row(0, named=True)
    return (
        f"There has been a {noun}: "
        f"the count {_total_span(counts, row)} was {_side(row['change'])} what a baseline "
        f"that ends with {_period(counts, row['baseline_last'])} expects. {warning} To add up the {noun}, use --from."
    )


def _groups_latest(counts: Counts, periods: pl.DataFrame) -> str:
    latest = periods.filter(period=periods["period"].max())
    alerts = latest.filter("alert").sort("chance").select("group", "observed", "expected").rows()
    names = [
        f"{name} ({'over its limit' if seen is None else f'{seen:,}'}, against {_about(due)} expected)"
        for name, seen, due in alerts
    ]
    found = (
        f"{len(names):,} of {plural(latest.height, 'group')}: {listing(names)}"
        if names
        else f"none of the {plural(latest.height, 'group')}"
    )
    when = capitalised(_in(counts, latest["period"][0]))
    return (
        f"{when}, the count of {counts.measure} was unusually high in {found}. "
        "The limits allow for the number of groups."
    )


def summary(counts: Counts, tables: Tables, settings: Settings) -> list[str]:
    """Give the summary's paragraphs. `tables` have the column `group`."""
    if "course" in tables:
        return _groups_since(counts, tables) if counts.by else _since(counts, tables)
    periods, total = tables["excess"], tables["total"]
    latest = _groups_latest(counts, periods) if counts.by else _latest(counts, periods.row(-1, named=True), settings)
    year = _groups_totals(counts, total) if counts.by else _year_to_date(counts, tables)
    lasting = [_lasting(counts, tables["baselines"], settings.groups, column) for column in _LASTING]
    return [
        " ".join(filter(None, [latest, *lasting])),
        _recent_alerts(counts, periods, settings),
        year if (total["first"] != total["last"]).any() else "",
    ]
