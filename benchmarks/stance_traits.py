"""How often stance intervals hold the truth in archives with the traits of real ones, alone and together.

python -m benchmarks.stance_traits [RUNS [FIRST_SEED]]

The simulator shares no code with `stance simulate`. It writes no texts: a simulated classifier errs at set rates.
"""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from benchmarks.timing import row, table
from firearmstats.geography.population import state_facts
from firearmstats.stance.prevalence.adjusted_count import Correction
from firearmstats.stance.prevalence.audit import Audited, fit_eras
from firearmstats.stance.prevalence.design_effect import NATION, Clusters, DesignEffects, cluster_keys
from firearmstats.stance.prevalence.half_life import measure_reaction
from firearmstats.stance.prevalence.movement import first_days, ordinary_margin
from firearmstats.stance.prevalence.stratified_sampling import audit_positions
from firearmstats.stance.prevalence.tally import STATE_NAMES, Clock, Tally
from firearmstats.stance.report.sentences import movement_lines
from firearmstats.stance.report.tables import first_days_table, stance_rows, with_ordinary_margin

CLASSES = ["pro-gun", "anti-gun", "neutral"]
START = datetime(2020, 1, 1, tzinfo=UTC)
EVENT = START + timedelta(days=10, hours=15)
FIRST_SEED = 200_000
"""The published figures start here. Tune on lower seeds, so that these stay unseen."""
DAYS, HALF_LIFE = 32, 3.0
SHARES, SURGES = np.array([0.25, 0.35, 0.4]), np.array([6.0, 9.0, 5.0])
TRAITS = {
    "Clean": (),
    "Daily volumes vary by 20%": ("noise",),
    "30% of posts are copies": ("copies",),
    "A few accounts write most posts": ("accounts",),
    "Split votes on the hard posts": ("split",),
    "`?` on the hard posts": ("unsure",),
    "Varying volumes, and a reaction 16 hours late": ("noise", "late"),
    "All together": ("noise", "copies", "accounts", "split", "unsure"),
}


def pick(chances, rng):
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def draw_posts(traits, event, rng, daily=300):
    """Posts with their true `stance` and what a classifier `said`. Every stance has the same half-life."""
    hours = np.arange(DAYS * 24)
    since = (hours + 0.5) / 24 - (EVENT - START) / timedelta(days=1) - ("late" in traits) * 16 / 24
    rates = SHARES * (1 + event * (since > 0)[:, None] * SURGES * 0.5 ** (np.maximum(since, 0)[:, None] / HALF_LIFE))
    rates *= daily / 24 * (1 + 0.4 * np.sin(2 * np.pi * hours / 24))[:, None]
    if "noise" in traits:
        rates *= np.exp(rng.normal(0, 0.17, (DAYS, 1)) + rng.normal(0, 0.1, (DAYS, 3)))[hours // 24]
    hour, stance = np.divmod(np.repeat(np.arange(rates.size), rng.poisson(rates).ravel()), 3)
    size = len(hour)
    people = state_facts(2020)["population"].to_numpy()
    author = rng.integers(size // 3, size=size) * 3 + stance
    if "accounts" in traits:
        heavy = rng.choice(100, size, p=(odds := 1 / np.arange(3, 103)) / odds.sum()) * 3 + stance
        author = np.where(rng.random(size) < 0.6, heavy, author)
    hard = rng.random(size) < np.array([0.35, 0.15, 0.1])[stance]
    # An account's style decides how often it is misread, and for what.
    style = rng.dirichlet(np.ones(3) * (0.5 if "accounts" in traits else 1e4), size + 300)[author]
    slips = np.where(hard, 0.7, 0.22)
    said = np.where(rng.random(size) < slips, pick(style, rng), stance)
    text = np.arange(size)
    if "copies" in traits:
        # A copy repeats one of the day's originals, and a few of those get most copies.
        is_copy = rng.random(size) < 0.3
        for day in range(DAYS):
            originals = rng.permutation(np.flatnonzero((hour // 24 == day) & ~is_copy))[:60]
            copies = np.flatnonzero((hour // 24 == day) & is_copy)
            text[copies] = rng.choice(originals, len(copies), p=(odds := 1 / np.arange(1, 61)) / odds.sum())
    time = int(START.timestamp() * 1000) + hour * 3_600_000 + rng.integers(3_600_000, size=size)
    state = rng.choice(len(people), size + 300, p=people / people.sum())[author]
    columns = {"stance": stance[text], "said": said[text], "hard": hard[text], "text": text.astype(str)}
    columns |= {"author": author.astype(str), "state": pl.Series(STATE_NAMES).gather(state)}
    return pl.DataFrame(columns).with_columns(time=pl.Series(time).cast(pl.Datetime("ms", "UTC")))


def draw_votes(posts, traits, rng):
    """Three labellers' votes for each class, and then for `?`. They are always right about an easy post."""
    stance, hard = posts["stance"].to_numpy()[:, None], posts["hard"].to_numpy()[:, None]
    votes = np.repeat(stance, 3, axis=1)
    if "split" in traits:
        votes = np.where(hard & (rng.random(votes.shape) < 0.3), (stance + rng.integers(1, 3, votes.shape)) % 3, votes)
    if "unsure" in traits:
        votes = np.where(hard & (rng.random(stance.shape) < 0.5), 3, votes)
    return np.eye(4, dtype=np.int64)[votes].sum(axis=1)


def fitted(traits, event, rng):
    posts = draw_posts(traits, event, rng)
    clock = Clock.of(posts["time"].min(), posts["time"].max(), EVENT, "UTC")
    tally = Tally.of(clock, [(posts, posts.select("said", "stance").to_numpy())], 3)
    after = (posts["time"] >= EVENT).to_numpy()
    rows, weights = audit_positions(after, 500, rng)
    votes = draw_votes(posts[rows], traits, rng)
    audit = Audited.of(votes, posts["said"].to_numpy()[rows], weights, after[rows].astype(int))
    return posts, tally, fit_eras(audit, tally.by(0)[0, 0], None, int(rng.integers(2**31))), (audit, rows)


def corrected(posts, tally, eras, audit):
    days = tally.clock.periods("day")[0]
    keys, correction = cluster_keys(tally.clock, posts), Correction.of(eras)
    kinds = [Clusters.of(keys, name, days[-1] + 1) for name in ("text", "author")]
    effects = DesignEffects.of(
        kinds, posts["said"].to_numpy(), tally.posts_by_day(), tally.by(0)[0, 0], correction, *audit
    )
    return correction, effects


def false_move(traits, seed):
    """Whether the summary of an archive with no event says that a share moved, in the first days or on average."""
    rng = np.random.default_rng(seed)
    posts, tally, eras, audit = fitted(traits, False, rng)
    reaction = measure_reaction(tally, 0, eras, CLASSES, rng)
    # A busy day before the event may pass for an earlier rise, and the summary then gives no move.
    if isinstance(reaction, str):
        return False
    correction, effects = corrected(posts, tally, eras, audit)
    whole = effects.by_place()[NATION]
    shares = correction.shares(tally.by(0)[0, 0] * np.eye(2)[..., None], whole, whole)
    first = first_days(tally, 0, correction, effects, reaction.ordinary)
    sides = stance_rows(
        pl.DataFrame({"era": tally.clock.eras}), CLASSES, {"posts": tally.by(0)[0, 0].sum(axis=1)}, shares
    )
    sides = with_ordinary_margin(sides, ordinary_margin(tally, 0, correction, reaction.ordinary))
    words = " ".join(movement_lines(sides, first_days_table(first, correction, effects, CLASSES)))
    return "rose" in words or "fell" in words


def share_coverage(posts, tally, eras, audit):
    """The share of intervals that hold the truth: overall, for days, and for states with 50 posts or more."""
    days = tally.clock.periods("day")[0]
    correction, effects = corrected(posts, tally, eras, audit)
    whole = effects.by_place()[NATION]
    for grouping, effect in (
        ({}, whole),
        ({"period": days}, effects.one_day[:, [NATION]]),
        ({"state": True}, effects.by_place()[:NATION]),
    ):
        _, lower, upper = correction.shares(tally.by(0, **grouping), effect, whole)
        truth = tally.by(1, **grouping).sum(axis=2)
        size = truth.sum(axis=2, keepdims=True)
        truth /= np.maximum(size, 1)
        yield ((lower <= truth) & (truth <= upper))[size[..., 0] >= 50].mean()


def peak_coverage(posts, stances):
    """The share of peaks' intervals that hold the true posts of the 24 hours in which each peak was found."""
    days = ((posts["time"] - EVENT).dt.total_milliseconds() / 86_400_000).to_numpy()
    since = days - stances["peak_starts_day"].to_numpy()[posts["stance"]]
    truth = np.bincount(posts["stance"].to_numpy()[(since >= 0) & (since < 1)], minlength=3)
    return ((stances["peak_lower"].to_numpy() <= truth) & (truth <= stances["peak_upper"].to_numpy())).mean()


def trial(traits, seed):
    """Coverage overall, of days, states, peaks and half-lives; a rise found; a false outlasting; a false rise."""
    rng = np.random.default_rng(seed)
    posts, tally, eras, audit = fitted(traits, True, rng)
    found = measure_reaction(tally, 0, eras, CLASSES, rng)
    risen = found.stances.filter("rose")
    held = (risen["half_life_lower"].fill_null(0) <= HALF_LIFE) & (
        risen["half_life_upper"].fill_null(np.inf) >= HALF_LIFE
    )
    _, quiet, quiet_eras, _ = fitted(traits, False, rng)
    ordinary = measure_reaction(quiet, 0, quiet_eras, CLASSES, rng)
    # A claim that posts rose before the event is a false rise too.
    false_rise = isinstance(ordinary, str) or ordinary.stances["rose"].any()
    lives = held.mean() if risen.height else np.nan
    covered = (*share_coverage(posts, tally, eras, audit), peak_coverage(posts, found.stances), lives)
    return *covered, risen.height / 3, found.pairs["clear"].any(), false_rise


def false_moves(runs, first):
    table("Archive", "False move")
    for at, (name, traits) in enumerate(list(TRAITS.items())[:3]):
        seeds = range(first + at * runs, first + (at + 1) * runs)
        row(name, f"{np.mean([false_move(traits, seed) for seed in seeds]):.1%}")


def main(runs=100, first=FIRST_SEED):
    covered = ("Overall", "Days", "States", "Peaks", "Half-lives")
    table("Archive", *covered, "Rise found", "False outlasting", "False rise")
    for name, traits in TRAITS.items():
        trials = [trial(traits, seed) for seed in range(first, first + runs)]
        row(name, *(f"{share:.1%}" for share in np.nanmean(trials, axis=0)))
    false_moves(runs, first + runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
