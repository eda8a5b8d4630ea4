"""A stance analysis in words."""

from collections.abc import Mapping
from math import hypot, sqrt
from typing import Any

import polars as pl

from firearmstats.core.arrays import NORMAL_95, Floats
from firearmstats.core.columns import PROBABILITY, Column
from firearmstats.core.wording import listing, number, plural, printable
from firearmstats.stance.classify import metrics
from firearmstats.stance.classify.labels import ANTI, PRO
from firearmstats.stance.prevalence.adjusted_count import AUDIT, UNCORRECTED
from firearmstats.stance.prevalence.audit import Audited
from firearmstats.stance.prevalence.groups import POOLED, Groups
from firearmstats.stance.prevalence.movement import strictness
from firearmstats.stance.prevalence.tally import FEWEST_AUTHORS, Clock
from firearmstats.stance.prevalence.units import ACCOUNT, TEXT
from firearmstats.stance.report.breakdowns import DIRECT

FEW_POSTS = 50
"""A state with fewer is not ranked, and is white on the map."""
WIDEST = 0.5
"""A share whose interval is wider says nothing, and is withheld from sentences and cards."""
VAGUE = (pl.col("upper") - pl.col("lower") > WIDEST).fill_null(False)
_MOST_GROUPS = 4
QUESTION = "How did the public react?"
METHODS = (
    "A classifier's outputs are not opinion: its errors pull every share towards the mix that it was trained on. "
    "Shares here are corrected for those errors. With an audit, the whole archive's shares come from that random "
    "sample, stratified by predicted class and by side of the event. Shares of states and days assume that the "
    "classifier errs at the same rates everywhere on one side of the event. Their intervals share that uncertainty, so "
    "they rise and fall together, and they allow for copies of a text and posts by one account being misread "
    "together. A share by account or by distinct text divides each one's vote among its posts, and reweights the audit "
    "to match. A group's share comes from its own audited posts if it has enough on that side of the event, and "
    "otherwise from everyone's error rates, with an allowance for groups differing. Without an audit, error rates come "
    "from the labels, and count for at most 40 posts a class. Volumes around an event are corrected posts in 24-hour "
    "windows; a half-life runs from the peak until half of the rise is gone, and a rise must exceed the variation of "
    "ordinary days. PGPSS1 is pro-gun over anti-gun posts, uncorrected. PGPSS2 multiplies it by a state's share of "
    "posts, and PGPSS3 by its share of people too, so both grow with a state's size whatever its opinion."
)
WITHHELD = ("No share is given here.", "Nothing shows how often the classifier is right.")
"""These stand in for the findings when the audit only copies the predictions."""
AS_PUBLISHED = (
    "As in the study, this uses unigrams and counts the classifiers' outputs as they are. The default differs as "
    "follows. "
)
CREDIT = (
    "Population and state outlines: US Census Bureau. Gun ownership: RAND's State-Level Estimates of Household "
    "Firearm Ownership for {year}. Place names: GeoNames, CC BY 4.0."
)
CAPTIONS = {
    "shares": "Each stance's share of all posts",
    "score_days": "The study's scores for each state and day",
    "score_hours": "The study's scores for each state and hour",
    "scores": "The study's scores. PGPSS2 and PGPSS3 grow with a state's size.",
    "reaction": "Posts a day before the event and at the peak, and days until half of the rise was gone",
    "totals": "What each classifier said, and its corrected shares",
    "eras": "Each stance's share of posts before the event and after it",
    "first_days": "Each stance's share of posts in the first two days after the event",
    "units": "Each stance's share when every post, every account or every distinct text counts equally",
    "unit_eras": "The shares by post, by account and by distinct text, before the event and after it",
    "groups": "Each stance's share of each group's posts",
    "group_eras": "Each stance's share of each group's posts, before the event and after it",
    "days": "Each stance's share of each day's posts",
    "states": "Each stance's share of the posts placed in each state",
    "outlasting": "The chance that one stance's reaction had a longer half-life than another's",
    "hours": "Each stance's share of each hour's posts",
    "state_days": "Each stance's share of each state's posts on each day",
    "state_hours": "Each stance's share of each state's posts in each hour",
    "reaction_curves": "Each stance's posts in the 24 hours from each time after the event",
    "tags": "The commonest hashtags and mentions, and the posts that hold each",
    "audit_size": "The audited posts needed for each 95% margin of error on the overall shares",
    "audit": "What became of each audited row",
    "rows": "What became of each record",
}
LONG_TABLES = ("hours", "state_days", "state_hours", "score_days", "score_hours", "reaction_curves")
"""These go in the workbook only when they are short."""
COLUMNS = metrics.COLUMNS | {
    "share": Column(format=".1%", joins=("lower", "upper")),
    "classified": Column("classed so, uncorrected"),
    "complete": Column("free of gaps"),
    "unit": Column("counted by"),
    "units": Column("how many"),
    "audited": Column("audited posts"),
    "basis": Column("corrected by"),
    "gun_ownership": Column("gun ownership (%)"),
    "pro_gun": Column("classed pro-gun"),
    "anti_gun": Column("classed anti-gun"),
    **{f"pgpss{n}": Column(f"PGPSS{n}") for n in (1, 2, 3)},
    **{f"pgpss{n}_normalised": Column(f"PGPSS{n}, normalised") for n in (1, 2, 3)},
    "ordinary_margin": Column("margin of ordinary days", format=".1%"),
    "margin": Column(format=".0%"),
    "date": Column(shown=False),
    "half_life_days": Column("half-life in days", joins=("half_life_lower", "half_life_upper")),
    "half_life_upper": Column(unknown="beyond the data"),
    "peak_starts_day": Column("days from event to peak"),
    "reaction_curves.day": Column("days after the event"),
    "baseline": Column(joins=("baseline_lower", "baseline_upper")),
    "peak": Column(joins=("peak_lower", "peak_upper")),
    "probability": Column(format=PROBABILITY),
}


def captions(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    """Give the caption of each table that belongs in the workbook."""
    known = {name: text for name, text in (CAPTIONS | metrics.CAPTIONS).items() if name in tables}
    return {name: text for name, text in known.items() if name not in LONG_TABLES or tables[name].height <= 200}


def footnote(tables: Mapping[str, pl.DataFrame], names: list[str]) -> str:
    """Say which posts were counted, for a chart that is seen alone."""
    days = tables["days"]["day"]
    return f"Counted: {tables['totals']['posts'][0]:,} posts from {listing(names, 2)}, {days[0]} to {days[-1]}."


def _is_vague(row: Mapping[str, Any]) -> bool:
    """Tell whether a share's interval is too wide to say anything."""
    return row["lower"] is not None and bool(row["upper"] - row["lower"] > WIDEST)


def _share(row: Mapping[str, Any], first: bool = False) -> str:
    """Write a share with its interval, which is named only the `first` time."""
    if row["lower"] is None:
        return f"{row['share']:.0%}"
    if _is_vague(row):
        return "an unknown share"
    digits = int(row["upper"] - row["lower"] < 0.03)
    return (
        f"{row['share']:.{digits}%} ({'95% interval ' * first}{row['lower']:.{digits}%} to {row['upper']:.{digits}%})"
    )


def shares_sentence(totals: pl.DataFrame, clock: Clock, bases: set[str]) -> str:
    """Say how many posts there were, and each stance's share of them."""
    parts = [
        f"{_share(row, not at)} {'were ' * (not at)}{row['stance']}" for at, row in enumerate(totals.rows(named=True))
    ]
    span = f"Of {plural(totals['posts'][0], 'post')} from {clock.spoken(clock.first)} to {clock.spoken(clock.last)}"
    if bases == {UNCORRECTED}:
        return f"{span}, the classifier said that {listing(parts, 12)}. These counts include its errors."
    vague = totals["upper"] - totals["lower"] > WIDEST
    if vague.all():
        return f"{span}, no stance's share can be given, because every interval is over {100 * WIDEST:.0f} points wide."
    return f"{span}, {'an estimated ' * (not vague[0])}{listing(parts, 12)}."


def _moved(before: Mapping[str, Any], after: Mapping[str, Any], stances: int) -> str:
    """Return `rose` or `fell` if a share clearly did. The margins are combined as independent ones."""
    margins = [max(one["upper"] - one["share"], one["share"] - one["lower"]) for one in (before, after)]
    # An interval is for these very posts, whose share differs by chance even if nothing has changed.
    margins += [NORMAL_95 * sqrt(one["share"] * (1 - one["share"]) / one["posts"]) for one in (before, after)]
    change = after["share"] - before["share"]
    if abs(change) <= strictness(stances) * hypot(*margins, after.get("ordinary_margin", 0)):
        return ""
    return "rose" if change > 0 else "fell"


def _changes(eras: pl.DataFrame, later: pl.DataFrame, unchanged: bool) -> tuple[list[str], list[str]]:
    """Describe the shares that clearly moved from before the event, and perhaps the rest. Also list the unknown."""
    parts: list[str] = []
    unknown = []
    for before, after in zip(eras.filter(era="before").rows(named=True), later.rows(named=True), strict=True):
        start = f"the {before['stance']} share"
        if _is_vague(before) or _is_vague(after):
            unknown.append(before["stance"])
        elif moved := _moved(before, after, later.height):
            parts.append(f"{start} {moved} from {_share(before, not parts)} to {_share(after)}")
        elif unchanged:
            shares = f"{_share(before, not parts)} before and {_share(after)} after"
            parts.append(f"{start} showed no clear change, at {shares}")
    return parts, unknown


def movement_lines(eras: pl.DataFrame, first_days: pl.DataFrame | None) -> list[str]:
    """Say how the shares moved in the first days after the event, and on average over all the days after it.

    A short spike vanishes in that average, so it leads if there is one.
    """
    if eras["lower"].null_count():
        return []
    after = eras.filter(era="after")
    parts, unknown = _changes(eras, after, unchanged=True)
    if unknown:
        which = f"the {listing(unknown, 12)} share{'s' * (len(unknown) > 1)}"
        parts.append(f"too few posts were audited to tell how {which} moved")
    average = f"Averaged over all the posts on each side of the event, {'; '.join(parts)}."
    if first_days is None:
        return [average]
    early, unknown_early = _changes(eras, first_days, unchanged=False)
    if not early:
        return [average + " No share clearly changed in the first two days." * (not unknown_early)]
    lead = f"In the first two days after the event, {listing(early, 12)}."
    faded = not unknown and not _changes(eras, after, unchanged=False)[0]
    return [lead + " Averaged over all the posts after it, no share clearly changed." * faded, average]


def units_sentences(units: pl.DataFrame) -> str:
    """Give the shares by account and by distinct text, where there are clearly fewer of those than of posts."""
    total = units["posts"][0]
    sentences = []
    for unit, noun in ((ACCOUNT, "accounts"), (TEXT, "distinct texts")):
        own = units.filter(unit=unit)
        if own.is_empty() or not 1 < own["units"][0] < 0.95 * own["posts"][0]:
            continue
        known = f" named in {own['posts'][0]:,} of the posts" * (own["posts"][0] < total)
        opening = f"If the {own['units'][0]:,} {noun}{known} count equally"
        if own.select(VAGUE.all()).item():
            sentences.append(f"{opening}, the intervals are too wide to give any share.")
        else:
            parts = [f"{_share(row)} {row['stance']}" for row in own.rows(named=True)]
            sentences.append(f"{opening}, the split is {listing(parts, 12)}.")
    return " ".join(sentences)


def group_names(rows: pl.DataFrame, by: list[str]) -> list[str]:
    """Name each row's group by its values of the columns `by`."""
    return [POOLED if values[0] == POOLED else printable(", ".join(values)) for values in rows.select(by).rows()]


def groups_sentences(table: pl.DataFrame, groups: Groups) -> str:
    """Give the first stance's share in the largest groups. The extremes of many groups would be partly luck."""
    by = groups.names.columns
    named = table.filter(pl.col(by[0]) != POOLED, stance=table["stance"][0])
    shown = named.head(_MOST_GROUPS)
    parts = [
        f"{_share(row)} in {name}" for row, name in zip(shown.rows(named=True), group_names(shown, by), strict=True)
    ]
    which = f", in the {shown.height} largest of {named.height:,} groups" * (named.height > shown.height)
    text = f"By {listing(by)}{which}, the {table['stance'][0]} share was {listing(parts)}."
    if borrowed := named.filter(pl.col("basis") != DIRECT).height:
        text += (
            f" The audit has too few posts of {plural(borrowed, 'group')}, for some or all dates, so error rates are "
            "borrowed there and the intervals are wider."
        )
    if groups.pooled:
        text += (
            f" Posts of {plural(groups.pooled, 'group')} with under {FEWEST_AUTHORS} different authors or texts, "
            "or with a very long name, are counted together and not named."
        )
    return text


def trust_sentence(audited: Audited, validated: Floats | None, bases: set[str], simulated: bool) -> str:
    """Say how often the classifier was right, and what the correction rests on."""
    evidence = [f"{audited.accuracy():.0%} of {len(audited.era):,} audited posts"] if len(audited.era) else []
    if validated is not None:
        evidence.append(f"{validated.trace() / validated.sum():.0%} of labelled posts that it had not learnt from")
    text = "Nothing shows how often the classifier is right."
    if evidence:
        text = f"The classifier was right for {listing(evidence)}."
    if bases == {AUDIT}:
        text += " Shares are corrected for its errors, as the audit measured them."
    elif bases != {UNCORRECTED}:
        text += " Shares are corrected for its errors, with wide intervals where no audit measured them."
    if simulated and evidence:
        text += " These posts are simulated, so that says nothing of accuracy on real ones."
    return f"{text} Shares describe these posts, not the public."


def _half_life(row: Mapping[str, Any]) -> str:
    """Describe one stance's rise and fall."""
    if not row["rose"]:
        return f"{row['stance']} posts showed no clear rise"
    peak, lower, upper = (number(row[name], 2) for name in ("peak", "peak_lower", "peak_upper"))
    rise = (
        f"{row['stance']} posts rose from about {number(row['baseline'], 2)} a day to a peak of {peak} "
        f"(95% interval {lower} to {upper})"
    )
    if row["peak_starts_day"] >= 0.5:
        rise += f" that began {number(row['peak_starts_day'], 2)} days later"
    if row["half_life_days"] is None:
        return f"{rise}, and half of that rise had not gone when the data end"
    upper = "beyond the data" if row["half_life_upper"] is None else number(row["half_life_upper"], 2)
    return (
        f"{rise}, with a half-life of {number(row['half_life_days'], 2)} days "
        f"({number(row['half_life_lower'], 2)} to {upper})"
    )


def reaction_sentences(stances: pl.DataFrame, pairs: pl.DataFrame, clock: Clock) -> str:
    """Describe the reaction, and say whether one stance clearly outlasted another."""
    assert clock.event is not None
    if {PRO, ANTI} <= {*stances["stance"]}:
        stances = stances.filter(pl.col("stance").is_in([PRO, ANTI]))
        pairs = pairs.filter(pl.all_horizontal(pl.col("stance", "outlasts").is_in([PRO, ANTI])))
    lives = "; ".join(map(_half_life, stances.rows(named=True)))
    text = f"After the event ({clock.spoken(clock.event, True)}), {lives}."
    ordered = pairs.filter("clear").select("stance", "outlasts").rows()
    if clear := [f"the {one} reaction outlasted the {other} one" for one, other in ordered]:
        return f"{text} So {listing(clear, 3)}."
    return text + " The data do not show that one stance outlasted another." * bool(pairs.height)


def states_sentence(states: pl.DataFrame, total: int) -> str:
    """Say how many posts were placed, and name the extreme states if their intervals differ."""
    own = states.filter(stance=states["stance"][0])
    placed = int(own["posts"].sum())
    if not placed:
        return "No post could be placed in a state."
    text = f"{f'{placed / total:.0%}' if placed >= total / 100 else 'Under 1%'} of posts were placed in a state."
    ranked = own.filter(pl.col("posts") >= FEW_POSTS, ~VAGUE).sort("share")
    if ranked.height < 2 or ranked["lower"].null_count():
        return text
    low, high = ranked.row(0, named=True), ranked.row(-1, named=True)
    if ranked["upper"].min() >= ranked["lower"].max():  # type: ignore[operator]
        return f"{text} The states' intervals for the {low['stance']} share all overlap."
    return (
        f"{text} Among states with {FEW_POSTS} or more posts, the {low['stance']} share ran from {_share(low)} "
        f"in {low['state']} to {_share(high)} in {high['state']}."
    )


def scores_sentence(scores: pl.DataFrame) -> str:
    """Name the states that lead by the study's score, and warn that it measures size."""
    leaders = scores.filter(pl.col("pgpss3") > 0).sort("pgpss3", descending=True)["state"].head(3).to_list()
    if not leaders:
        return "No state has both pro-gun and anti-gun posts, so the study's scores say nothing."
    return (
        f"By the study's score PGPSS3, {listing(leaders)} lead. That score grows with a state's size, even if "
        f"opinion is the same everywhere."
    )
