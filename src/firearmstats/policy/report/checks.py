"""What puts the answer in doubt, and what was set aside."""

from collections.abc import Iterator

import numpy as np

from firearmstats.core.result import Check
from firearmstats.core.wording import listing, percent, plural
from firearmstats.policy.answer import Answer
from firearmstats.policy.estimators.placebos import ENOUGH_CLUSTERS, ENOUGH_LAWS
from firearmstats.policy.laws.spells import BRIDGED_DAYS, NEVER
from firearmstats.policy.report.sentences import change, size
from firearmstats.policy.study import ADOPTER, ALWAYS_HAD, CONTROL, MIN_CONTROLS, NO_DATA, NOT_COVERED, TOO_EARLY

_LEVEL = 0.05
_FEWEST_CLUSTERS = 10


def _years_before(answer: Answer) -> Check:
    leads = answer.leads
    if not leads.years:
        return Check("years before", None, "There are too few years before the change to check. Give earlier counts.")
    chance = leads.p_value(answer.effect.inflation)
    years = f"In the {plural(len(leads.years), 'year')} before the change, the {answer.noun}s that made it"
    if chance >= _LEVEL:
        return Check("years before", True, f"{years} kept to their expected path (p = {chance:.2f}).")
    message = (
        f"{years} were already off their expected path, by as much as chance gives {percent(chance)} of the time. The "
        "estimate allows for that only in part, and its interval may be too narrow. Look at the path year by year."
    )
    return Check("years before", False, message)


def _placebos(answer: Answer) -> Check:
    effect = answer.effect
    placebos = effect.placebos
    laws = plural(len(placebos.values), "placebo law")
    if placebos.enough:
        design = answer.study.design
        drawn = float(np.mean(answer.timing.dose[design.known] > 0))
        message = (
            f"By {laws}, the interval reaches {effect.critical:.2f} standard errors each way, and never less than the "
            f"model's own 1.96. For them, the {size(drawn)} of cells that the real law touched were drawn from "
            "the model."
        )
        return Check("placebos", True, message)
    message = (
        f"There are {laws} among {plural(placebos.clusters, answer.noun)}, and it takes {ENOUGH_LAWS} among "
        f"{ENOUGH_CLUSTERS} to calibrate the interval. It rests on the model, "
        f"widened to {effect.critical:.2f} standard "
        "errors each way. Give more units, or raise --placebos."
    )
    return Check(
        "placebos",
        False if placebos.clusters < _FEWEST_CLUSTERS or len(placebos.values) < ENOUGH_LAWS else None,
        message,
    )


def _leaving_out(answer: Answer) -> Check:
    """Fail if leaving one cluster out halves a finding, or moves any other estimate out of its interval."""
    effect = answer.effect
    value = effect.estimate.value
    reach = effect.critical * effect.estimate.error
    moved = [
        answer.study.names[at]
        for at, own in answer.left_out.items()
        if (own.value / value < 0.5 if effect.sign else abs(own.value - value) > reach)
    ]
    if moved:
        return Check("leaving one out", False, f"The estimate rests on {listing(moved)}. Quote it with and without.")
    unsure = [
        answer.study.names[at] for at, own in answer.left_out.items() if abs(own.value) < effect.critical * own.error
    ]
    if effect.sign and unsure:
        return Check(
            "leaving one out",
            None,
            f"The interval includes no change if any one of these is left out: {listing(unsure)}.",
        )
    return Check(
        "leaving one out",
        True,
        f"The answer holds with each of {plural(len(answer.left_out), answer.noun)} left out in turn.",
    )


def _estimates(answer: Answer) -> Iterator[Check]:
    if control := answer.negative_control:
        moved = bool(control.effect.sign)
        message = f"The negative control, {control.measure}, was {change(control.effect.ratios()[0])} than expected, "
        message += "beyond chance. Something other than the law may have changed." if moved else "within chance."
        yield Check("negative control", not moved, message, leads=moved)
    if not answer.effect.untreated.fit.converged:
        yield Check(
            "convergence", False, "The model's variances did not settle. Use a longer --period, or larger units."
        )
    if len(answer.years) < answer.timing.years:
        yield Check(
            "years after",
            None,
            f"The data have only {len(answer.years)} of the {answer.timing.years} years after the change.",
        )
    if share := float(np.mean(answer.suppressed[answer.study.design.known])):
        message = (
            f"{size(share)} of the cells are suppressed. The default estimator uses the range of each, and the other "
            "estimators, the totals and the chart of rates use stand-ins, which blur any change."
        )
        yield Check("suppressed cells", None, message)


def _set_aside(answer: Answer) -> Iterator[Check]:
    study = answer.study
    reasons = {
        ALWAYS_HAD: "had the law when the data begin, and so are neither adopters nor controls",
        NOT_COVERED: f"are not in {answer.matched.file.name}, and so are left out",
        TOO_EARLY: "changed their law too soon after the data begin, and so are left out",
        NO_DATA: "have no events or no known counts, and so are left out",
    }
    for role, reason in reasons.items():
        if names := study.named(role):
            yield Check(role, None, f"These {reason}: {listing(names, 12)}.")
    if cut := [name for name, own in study.courses.items() if own.until < NEVER and own.role in (ADOPTER, CONTROL)]:
        yield Check(
            "later changes", None, f"These are used only until a change of law that is not studied: {listing(cut, 12)}."
        )
    if study.change == "adoption" and (names := [name for name, own in study.courses.items() if own.repeals]):
        yield Check("repeals", None, f"The law ended in {listing(names)}. To study that, pass --change repeal.")
    if len(study.uncontrolled):
        labels = answer.counts.calendar.labels(study.uncontrolled)
        yield Check(
            "no controls",
            None,
            f"Fewer than {MIN_CONTROLS} units were unchanged in {listing(labels)}, so that time is left out.",
        )
    if strangers := answer.matched.strangers(answer.laws):
        message = f"{answer.matched.file.name} has units that are not in the counts: {listing(strangers)}."
        doubtful = not answer.matched.by_state
        advice = (
            " If one is spelled another way there, it was wrongly taken for a control. Use one spelling." * doubtful
        )
        yield Check("units not found", False if doubtful else None, message + advice, leads=doubtful)
    if not study.grid.per_head:
        message = (
            "There are no populations, so counts are compared, and growth in a population looks like a rise. "
            "Give --population FILE."
        )
        yield Check("counts, not rates", None, message)


def _other_laws(answer: Answer) -> Iterator[Check]:
    """Name the laws that changed at about the same time in adopters that hold half of the weight."""
    names = answer.matched.names
    weights = dict(zip(map(names.index, answer.study.adopters), answer.effect.study.adopter_weights, strict=True))
    companions = answer.matched.companions(answer.laws, {at: answer.study.courses[names[at]].change for at in weights})
    bundled = sorted(
        law
        for law, clusters in companions.items()
        if sum(weights[at] for at in clusters) >= 0.5 and law not in answer.adjusted_for and "federal" not in law
    )
    if bundled:
        message = (
            f"These changed in the same places within a year: {listing(list(map(repr, bundled)))}. The estimate is "
            "that of them all together. Where their dates or places differ, --other-laws can tell them apart."
        )
        yield Check("other laws", None, message)


def _kindred_laws(answer: Answer) -> Iterator[Check]:
    """Name the laws of the same class that took the place of a repealed one, or that controls have."""
    study, names = answer.study, answer.matched.names
    first, last = study.span
    replacing, held = [], []
    for law, changes in answer.matched.kindred(answer.laws).items():
        courses = [(study.courses[names[at]], days) for at, days in changes.items()]
        starts = [(own, days[::2]) for own, days in courses]
        if count := sum(
            any(abs(day - own.change) <= BRIDGED_DAYS for day in days) for own, days in starts if own.role == ADOPTER
        ):
            replacing.append(f"{law!r} in {plural(count, answer.noun)}")
        if count := sum(
            any(first < day < min(own.until, last) for day in days) for own, days in starts if own.role == CONTROL
        ):
            held.append(f"{law!r} in {plural(count, answer.noun)}")
    if replacing and study.change == "repeal":
        message = f"The law that ended gave way to {listing(replacing)}. There, the estimate is that of the exchange."
        yield Check("replaced", None, message, leads=True)
    if held and study.change == "adoption":
        message = (
            f"Some controls adopted a law of the same class: {listing(held, 3)}. "
            "To count one as this law, repeat --law."
        )
        yield Check("kindred laws", None, message)


def _unlike_the_rest(answer: Answer) -> Iterator[Check]:
    like = answer.effect.placebos.like
    if like and like.distances is not None:
        message = (
            "The states that changed their law are gathered in some regions, so the placebo laws are too, and the "
            "interval is wider. Another change across those regions would look like the law's effect."
        )
        yield Check("regional bloc", None, message)
    if like and like.run_ups is not None:
        message = (
            f"The {answer.noun}s that changed their law had unusual rises or falls just before, so the placebo laws go "
            "to others that had the like. "
            "The interval also allows for misjudging how much of that would have lasted."
        )
        yield Check("run-up", None, message)


def all_checks(answer: Answer) -> list[Check]:
    return [
        _years_before(answer),
        _placebos(answer),
        _leaving_out(answer),
        *_estimates(answer),
        *_other_laws(answer),
        *_kindred_laws(answer),
        *_unlike_the_rest(answer),
        *_set_aside(answer),
    ]
