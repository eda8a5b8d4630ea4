"""A trend analysis in words: what happened, whether it is beyond chance, and whether it is lasting."""

from collections.abc import Sequence

import numpy as np

from firearmstats.core.wording import listing, number, percent, with_interval
from firearmstats.counts.periods import PER_YEAR
from firearmstats.counts.seasons import has_yearly_cycle
from firearmstats.trend.finding import Finding
from firearmstats.trend.inference.model_comparison import LASTING, SURE
from firearmstats.trend.inference.turning_points import Swing, onset, returned, steepest
from firearmstats.trend.report.labels import EXPLANATIONS, level_noun, year_ending
from firearmstats.trend.report.observed import Observed, is_whole, observe
from firearmstats.trend.report.shapes import date_of_step, shape_sentences, signed
from firearmstats.trend.suppression import MOST_CLUSTERING

_MOST_SWINGS_NAMED = 4
_STEEP = 0.35
"""A year that holds this share of a much longer swing is named."""
_SMALL_COUNT = 50
_AVERAGED = 5
_NEARLY_ZERO = 0.01
_NOTABLY_CLUSTERED = 1.1


def _exact(value: float) -> str:
    """A count in full, and anything else to three digits."""
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-9 else number(value)


def _largest_move(seen: Observed, said: dict[str, str], period: str) -> str:
    before, after = (seen.rate[seen.points[f"{side} largest move"]] for side in ("before", "after"))
    size = f" of {abs(after / before - 1):,.0%}" if before and after else ""
    return (
        f"The largest move from one {period if seen.length == 1 else 'year'} to the next was a "
        f"{'rise' if after > before else 'fall'}{size}, from {said['before largest move']} to "
        f"{said['after largest move']}."
    )


def _averages_at_the_ends(finding: Finding, seen: Observed) -> str:
    """Where counts are small, a single first or last period says little."""
    series = finding.series
    whole = np.flatnonzero(is_whole(series))
    if seen.length > 1 or series.count.mean() >= _SMALL_COUNT or len(whole) < 3 * _AVERAGED or np.any(series.hidden):
        return ""
    first, last = (series.shown[at].sum() / series.exposure[at].sum() for at in (whole[:_AVERAGED], whole[-_AVERAGED:]))
    periods = f"{_AVERAGED} whole {finding.counts.calendar.period}s"
    return f"It averaged {number(first, 2)} in the first {periods}, and {number(last, 2)} in the last {_AVERAGED}."


def what_happened(finding: Finding) -> str:
    counts = finding.counts
    period = counts.calendar.period
    seen = observe(finding.series, period)
    if seen is None:
        return f"No two {period}s of {counts.measure} are known in full, so no observed figures are compared."
    written = _exact if seen.length == 1 and not counts.per_head else number
    name_of = str if seen.length == 1 else year_ending
    said = {name: f"{written(seen.rate[at])} in {name_of(finding.labels[at])}" for name, at in seen.points.items()}
    for name in ("peak", "trough"):
        if np.isclose(seen.rate, seen.rate[seen.points[name]], rtol=1e-9).sum() > 1:
            said[name] = said[name].replace(" ", ", first ", 1)
    start = said["start"].replace(" ", f" {counts.unit} ", 1)
    subject = f"{'average ' * (seen.length > 1)}{level_noun(counts)} of {counts.measure}"
    sentences = [f"The observed {subject} went from {start} to {said['end']}."]
    if seen.rate[seen.points["peak"]] > seen.rate[seen.points["trough"]]:
        among = "" if is_whole(finding.series).all() else f"Among the {period}s known in full, "
        # A suppressed count may be lower than any that is shown.
        trough = "" if np.isnan(finding.series.shown).any() else f", and its trough {said['trough']}"
        sentences.append(f"{among}{'its' if among else 'Its'} peak was {said['peak']}{trough}.")
    if "after largest move" in said:
        sentences.append(_largest_move(seen, said, period))
    return " ".join(filter(None, [*sentences, _averages_at_the_ends(finding, seen)]))


def _is_nearly_zero(finding: Finding, position: int) -> bool:
    """Among periods with no events the fitted value is tiny, and its digits mean nothing."""
    rate = finding.weighing.smoothed.curve.mean
    return bool(not finding.series.count[position] and rate[position] < _NEARLY_ZERO * rate.max())


def _fitted(finding: Finding, position: int) -> str:
    """A value of the chart's line, with fewer digits where its band is wide."""
    curve = finding.weighing.smoothed.curve
    if _is_nearly_zero(finding, position):
        return "nearly 0"
    vague = curve.upper[position] > 1.1 * curve.lower[position]
    return f"about {number(curve.mean[position], 2)}" if vague else number(curve.mean[position])


def _swing_clause(finding: Finding, swing: Swing, after_a_turn: bool) -> str:
    """`rose to 229 by 2020-10`, with when it set in after a plateau, or else with its steepest year."""
    curve = finding.weighing.smoothed.curve
    labels = finding.labels
    year = round(PER_YEAR[finding.counts.calendar.period])
    clause = f"{'rose' if swing.log_ratio > 0 else 'fell'} to {_fitted(finding, swing.end)} by {labels[swing.end]}"
    if after_a_turn and (begun := onset(curve, swing)) - swing.start > max(1, year // 2):
        return f"{clause} (mostly after {labels[begun]})"
    if swing.end - swing.start >= 3 * year:
        end, share = steepest(curve, swing, year)
        if share >= max(_STEEP, 2 * year / (swing.end - swing.start)):
            return f"{clause} (fastest in {labels[end] if year == 1 else year_ending(labels[end])})"
    return clause


def surge(swings: Sequence[Swing]) -> Swing | None:
    """The fall that ends a surge: the largest rise, if what follows undoes most of it and nothing follows that."""
    if not 2 <= len(swings) <= _MOST_SWINGS_NAMED:
        return None
    rise, fall = swings[-2:]
    return fall if rise.log_ratio == max(swing.log_ratio for swing in swings) and returned(rise, fall) else None


def _course(finding: Finding) -> str:
    """The path of the chart's line."""
    swings = finding.swings
    labels = finding.labels
    subject = f"the fitted {level_noun(finding.counts)}"
    if not swings:
        return ""
    if len(swings) > _MOST_SWINGS_NAMED:
        return f"On the chart, {subject} rises and falls repeatedly."
    clauses = ", then ".join(_swing_clause(finding, swing, swing != swings[0]) for swing in swings)
    start = swings[0].start
    text = f"From {_fitted(finding, start)} {finding.counts.unit} in {labels[start]}, {subject} on the chart {clauses}."
    if fall := surge(swings):
        undone = "all" if -fall.log_ratio >= swings[-2].log_ratio else "most"
        text += f" That is a surge and a return: {undone} of the rise to {labels[fall.start]} was undone."
    if len(swings) > 1 and swings[-1].start == len(labels) - 2:
        text += f" The last turn rests on {labels[-1]} alone."
    return text


def _meaning_of_chance(finding: Finding) -> str:
    problem = finding.weighing.problem
    times = number(problem.clustering, 2)
    if finding.as_clustered:
        return (
            "The counts vary more than independent events would, but the table does not show how many victims come "
            f"from one incident. Chance here allows for clusters that make its variance {times} times as large."
        )
    if problem.clustering >= _NOTABLY_CLUSTERED:
        return f"Chance allows for several victims in one incident, which makes its variance {times} times as large."
    pearson = problem.pearson(finding.weighing.curves["constant"].mean)
    if finding.beyond_chance and finding.weighing.lasting < SURE and pearson < MOST_CLUSTERING:
        return "Chance here means independent events; deaths that come many to an incident would vary more."
    return ""


def whether_beyond_chance(finding: Finding) -> str:
    weighing = finding.weighing
    moved = f"probability that the underlying {level_noun(finding.counts)} truly moved is {percent(weighing.change)}"
    if finding.beyond_chance:
        sentences = [f"The movement as a whole is beyond chance: the {moved}.", _course(finding)]
    else:
        sentences = [f"Chance alone could explain these differences: the {moved}, so no change is clear."]
        sentences.append("This is not proof that there was none.")
    if finding.rests_on:
        claim = "a lasting change" if weighing.lasting >= SURE else "any change"
        sentences.append(f"The finding rests on {finding.rests_on} alone: without it, {claim} would be in doubt.")
    return " ".join(filter(None, [*sentences, _meaning_of_chance(finding)]))


def _favoured(finding: Finding) -> str:
    probability = finding.weighing.probability
    first, *others = sorted(probability, key=lambda name: -probability[name])
    sure = probability[first] >= 0.5 and (finding.beyond_chance or first == "constant")
    gloss = {"wandering": ": real movement with no lasting direction"}.get(first, "")
    close = [f"{EXPLANATIONS[name]} ({percent(probability[name])})" for name in others if probability[name] >= 0.1]
    return (
        f"The data {'favour' if sure else 'lean towards'} {EXPLANATIONS[first]} (probability "
        f"{percent(probability[first])}){gloss}.{f' Also plausible: {listing(close)}.' if close else ''}"
    )


def whether_lasting(finding: Finding) -> str:
    weighing = finding.weighing
    chance = percent(weighing.lasting)
    if not finding.beyond_chance:
        opening = f"The probability of a lasting change is {chance}."
    elif weighing.lasting < SURE:
        opening = f"Whether it is lasting is not clear: the probability of a lasting change is {chance}."
    elif finding.rests_on:
        opening = f"One period cannot show that a change is lasting, though the models put that at {chance}."
    elif finding.is_recent:
        opening = f"Two periods cannot show that a change is lasting, though the models put that at {chance}."
    elif surge(finding.swings):
        opening = f"The surge has passed, but its course was too sustained for mere wandering (probability {chance})."
    else:
        opening = f"The change is lasting, and not mere wandering (probability {chance})."
    sentences = [opening, _favoured(finding)]
    if weighing.favoured == "constant":
        curve = weighing.curves["constant"]
        level = with_interval(curve.mean[0], curve.lower[0], curve.upper[0], finding.counts.unit)
        sentences.append(f"Over the whole time, the {level_noun(finding.counts)} averaged {level}.")
    if finding.beyond_chance and weighing.favoured in LASTING:
        sentences.append(shape_sentences(finding))
    if finding.step_is_plausible and weighing.favoured != "step":
        sentences.append(f"If it was one step, {date_of_step(weighing.step, finding.labels, finding.counts)}")
    return " ".join(sentences)


def _average_change(finding: Finding, asked: bool) -> str:
    """Unless it was asked for, it is left out where it would be noise, or would repeat the trend's own figure."""
    if finding.span is None:
        return "The span does not hold two whole periods, so no average change is given." * asked
    start, end = finding.span
    if _is_nearly_zero(finding, start) or _is_nearly_zero(finding, end):
        return "The span starts or ends with nearly no events, so a percent change would mean nothing." * asked
    if not asked and (
        not finding.swings or finding.weighing.favoured == "trend" or finding.years_between(start, end) < 2
    ):
        return ""
    change, lower, upper = map(signed, finding.annual_change)
    yearly = ", between the first and last twelve months" if len(finding.ends.first) > 1 else ""
    turns = any(start < swing.start < end for swing in finding.swings[1:])
    return (
        f"From {finding.labels[start]} to {finding.labels[end]}, the fitted {level_noun(finding.counts)} changed by an "
        f"average of {change} a year (95% interval {lower} to {upper}){yearly}"
        f"{', which hides the turns between' * turns}."
    )


def adjustments(finding: Finding) -> list[str]:
    """What was done about the season and about a partial last period."""
    series = finding.series
    period = finding.counts.calendar.period
    notes = ["Fitted values have the season taken out."] if len(finding.weighing.problem.season.frequency) else []
    if series.share is not None and abs(series.share[-1] / series.coverage[-1] - 1) > 0.03:
        notes.append(
            f"The data cover {series.coverage[-1]:.0%} of the days of {finding.labels[-1]}, which is taken for "
            f"{series.share[-1]:.0%} of a whole {period}'s events, going by the season and by how far apart events are."
        )
    return notes


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _in_short(finding: Finding) -> str:
    """The conclusion, so that the first paragraph can be quoted alone."""
    if not finding.beyond_chance:
        return "no clear change beyond chance"
    if finding.rests_on:
        return f"a change that rests on {finding.rests_on} alone"
    if surge(finding.swings):
        return "a surge and a return"
    period = finding.counts.calendar.period
    if period != "year" and not has_yearly_cycle(period, len(finding.labels)):
        return f"a {finding.verdict} that may be mere season"
    if finding.is_recent:
        return f"a {finding.verdict} in the last two {period}s, too recent to call lasting"
    ending = f" that ended {finding.ended} than it began" if finding.verdict == "change" and finding.ended else ""
    if finding.weighing.lasting >= SURE:
        return f"a lasting {finding.verdict}{ending}"
    moved = "real movement" if finding.verdict == "change" else f"a real {finding.verdict}"
    return f"{moved}{ending}, though {with_article(level_noun(finding.counts))} that merely wanders could do the same"


def answer(finding: Finding, span_asked: bool) -> list[str]:
    """The paragraphs of the summary."""
    if not finding.series.count.any():
        subject = f"{finding.counts.measure} from {finding.labels[0]} to {finding.labels[-1]}"
        return [f"There were no {subject}, so there is no change to find."]
    lasting = f"{whether_lasting(finding)} {_average_change(finding, span_asked)}".strip()
    opening = f"{what_happened(finding)} Taken together, the data show {_in_short(finding)}."
    return [opening, whether_beyond_chance(finding), lasting]
