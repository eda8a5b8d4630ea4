"""The summary, and the paragraph on the method."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from firearmstats.core.wording import capitalised, listing, number, percent, plural, printable
from firearmstats.counts.periods import day_text
from firearmstats.policy.answer import Answer
from firearmstats.policy.laws.spells import UNNAMED
from firearmstats.policy.study import CONTROL

QUESTION = "Did the law work?"
METHODS = (
    "Each unit's count is Poisson. Its log rate is a level of its own, an effect for each period, slow wandering that "
    "it shares with its region and with near or similar units, and wandering of its own. The variances were "
    "fitted by restricted maximum likelihood, on the cells that the law did not touch. The effect is estimated by "
    "generalised least squares, with a free coefficient for each year since the change, and is the mean of the first "
    "years. "
    "Placebo laws give the real dates, moved by up to three years, to units at random, in a panel whose touched cells "
    "are drawn from that model. If the real adopters had unusual run-ups or form a bloc, the placebos resemble them. "
    "The interval reaches as many standard errors as 95% of them did, and at least 1.96. It also allows for "
    "misjudging how much of an earlier rise or fall in the adopters would have lasted. Two-way fixed "
    "effects (one coefficient for all years of the law), Callaway and Sant'Anna's estimator and synthetic "
    "difference-in-differences use log rates and weigh units equally. Their intervals reach as far as 95% of their "
    "placebo estimates."
)


def size(change: float) -> str:
    """A share as a percentage with no sign, with a decimal if it is small."""
    if 0 < abs(change) < 0.0005:
        return "under 0.1%"
    return f"{abs(change):,.1%}" if abs(change) < 0.0995 else f"{abs(change):,.0%}"


def change(ratio: float) -> str:
    return f"{size(ratio - 1)} {'higher' if ratio >= 1 else 'lower'}"


def interval(lower: float, upper: float) -> str:
    return f"95% interval {change(lower)} to {change(upper)}"


def law_name(answer: Answer) -> str:
    return UNNAMED if answer.laws in ([UNNAMED], ["law"]) else f"the law {' or '.join(map(repr, answer.laws))}"


def adopters_name(answer: Answer) -> str:
    names = answer.study.adopters
    return listing(names) if len(names) <= 3 else f"the {plural(len(names), answer.noun)}"


def _first_years(answer: Answer) -> str:
    years = answer.years[-1]
    if (periods := int(answer.timing.since[answer.window].max()) + 1) < round(years * answer.timing.per_year):
        return f"first {plural(periods, f'whole {answer.counts.calendar.period}')}"
    return f"first {years} whole years" if years > 1 else "first whole year"


def _design(answer: Answer) -> str:
    days = [answer.study.courses[name].change for name in answer.study.adopters]
    first, last = day_text(min(days)), day_text(max(days))
    when = f"between {first[:4]} and {last[:4]}" if first[:4] != last[:4] else f"in {first[:4]}"
    if all(day_text(day).endswith("01-01") for day in days):
        # A law that is dated by its first whole year may have come in the year before.
        when = f"with effect {when.replace('in ', 'from ')}"
    verb = "adopted" if answer.study.change == "adoption" else "repealed"
    return f"after {adopters_name(answer).removeprefix('the ')} {verb} {law_name(answer)} {when}"


def _headline(answer: Answer) -> str:
    effect = answer.effect
    ratio, lower, upper = effect.ratios()
    what = f"the {'rate' if answer.study.grid.per_head else 'count'} of {answer.counts.measure}"
    found = (
        f"In the {_first_years(answer)} {_design(answer)}, {what} there was an estimated {change(ratio)} than "
        f"expected without the {answer.study.change} ({interval(lower, upper)})."
    )
    if effect.sign:
        drifts = answer.undoing_drifts
        fragile = drifts is not None and abs(drifts[0]) < answer.leads.slope.error
        caveat = ", but a prior trend too weak to show in these data could undo the finding" * fragile
        small = f" A change as large as {size(answer.meaningful)} is unlikely." * answer.rules_out
        return f"{found} That is more than chance is likely to give{caveat}.{small}"
    if answer.rules_out:
        return (
            f"An average effect as large as {size(answer.meaningful)} either way is unlikely. "
            f"{found} A smaller or a later effect is possible."
        )
    return (
        f"There is too little data to say whether the {answer.study.change} had an effect. "
        f"{found} That does not show that it had none."
    )


def _events(answer: Answer) -> str:
    added, lower, upper = answer.added
    hidden = (answer.suppressed & answer.window).any()
    seen = f"an estimated {number(answer.observed, 2)}" if hidden else f"{answer.observed:,.0f}"
    words = [
        f"{number(abs(own), 2) if abs(own) >= 10 else round(abs(own))} {'more' if own >= 0 else 'fewer'}"
        for own in (added, lower, upper)
    ]
    held = "If that ratio held in each, that" if len(answer.study.adopters) > 1 else "That"
    where = f" in {answer.partly_seen} of them" * (len(answer.study.adopters) > 1)
    partly = f" The counts cover only part of that time{where}." * bool(answer.partly_seen)
    return (
        f"In that time, {adopters_name(answer)} had {seen} "
        f"{answer.counts.measure}{', some of them suppressed' * bool(hidden)}. {held} "
        f"is about {words[0]} than expected (95% interval {words[1]} to {words[2]}).{partly}"
    )


def _average(answer: Answer) -> str:
    if not answer.averages:
        return ""
    weights = answer.effect.study.adopter_weights
    equal, by_events = (change(float(np.exp(own.value))) for own in answer.averages.values())
    return (
        f"The estimate is an average in which {answer.noun}s with steadier rates count for more; "
        f"{answer.study.adopters[weights.argmax()]} has the largest weight, {size(weights.max())}. "
        f"Their own estimates, which are less precise, average {equal} if weighted equally, and {by_events} if "
        "weighted by expected events."
    )


def _placebos(answer: Answer) -> str:
    effect = answer.effect
    power = (
        f"These data would find a rise of {size(np.expm1(effect.detectable))} or a fall of "
        f"{size(np.expm1(-effect.detectable))} four times in five, and a smaller effect less often."
    )
    if not effect.placebos.enough:
        return power
    laws = plural(len(effect.placebos.values), "invented law")
    overruled = ", but the model is less sure, and the interval follows it" * (
        effect.p_value <= 0.05 and not effect.sign
    )
    share = percent(effect.p_value)
    return f"Of {laws} with the same pattern of dates, {share} gave as clear a result{overruled}. {power}"


def _drift(slope: float) -> str:
    return f"{size(np.expm1(slope))} a year {'upward' if slope > 0 else 'downward'}"


def _robustness(answer: Answer, left_out: pl.DataFrame) -> str:
    sentences = []
    if left_out.height > 1:
        lowest, *_, highest = left_out["ratio"].sort()
        sentences.append(
            f"With any one {'other ' * (len(answer.study.adopters) == 1)}{answer.noun} left out, "
            f"the estimate is from {change(lowest)} to {change(highest)}."
        )
    if drifts := answer.undoing_drifts:
        sentences.append(
            f"A prior trend of {_drift(drifts[0])} that went on after the {answer.study.change} would undo the finding."
        )
        if answer.leads.years:
            sentences.append(f"The trend seen before it was {_drift(answer.leads.slope.value)}.")
    if control := answer.negative_control:
        ratio, lower, upper = control.effect.ratios()
        sentences.append(f"The negative control, {control.measure}, was {change(ratio)} ({interval(lower, upper)}).")
    return " ".join(sentences)


def _dissent(effect: pl.DataFrame) -> str:
    """Name the other estimators whose calibrated intervals leave out the default's estimate."""
    default = effect["ratio"][0]
    apart = effect.drop_nans("lower").filter((pl.col("lower") > default) | (pl.col("upper") < default))
    found = [f"{change(ratio)} by {name}" for name, ratio in apart.select("estimator", "ratio").rows()]
    return f"The answer depends on the method, and is {listing(found)}." if found else ""


def _assumptions(answer: Answer) -> str:
    controls = len(answer.study.named(CONTROL))
    staggered = len(np.unique(answer.timing.start[answer.timing.adopters])) > 1
    later = [f"the {answer.noun}s that had not yet changed"] * (staggered or not controls)
    sources = listing(["earlier years", *[plural(controls, f"other {answer.noun}")] * bool(controls), *later])
    adjusted = f", adjusted for {listing(list(map(repr, answer.adjusted_for)))}" if answer.adjusted_for else ""
    return (
        f"The expectation comes from {sources}{adjusted}. The difference is the effect of the "
        f"{answer.study.change} only if nothing else changed with it in the same places, if it was not a response to "
        "a change that was foreseen, and if it had no effect before its date or in other places."
    )


def summary(answer: Answer, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    lines = [
        f"{_headline(answer)} {_dissent(tables['effect'])}".strip(),
        f"{_events(answer)} {_average(answer)}".strip(),
        f"{_placebos(answer)} {_robustness(answer, tables['leave_one_out'])}".strip(),
        _assumptions(answer),
    ]
    return [printable(capitalised(line)) for line in lines]
