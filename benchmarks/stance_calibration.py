"""How often stance intervals hold the truth: training at 40/40/20, truth at 10/35/55, and 500 audit labels.

python -m benchmarks.stance_calibration [ARCHIVES [FIRST_SEED]]
"""

import sys

import numpy as np
import polars as pl

import firearmstats as fs
from benchmarks.stance_traits import FIRST_SEED
from benchmarks.timing import row, table
from firearmstats.geography.population import state_facts
from firearmstats.stance.classify.cross_validation import confusion
from firearmstats.stance.prevalence.adjusted_count import Correction
from firearmstats.stance.prevalence.audit import Audited, fit_eras
from firearmstats.stance.prevalence.pgpss import pgpss
from firearmstats.stance.prevalence.stratified_sampling import audit_positions
from firearmstats.stance.prevalence.tally import STATE_NAMES, Clock, Tally
from firearmstats.stance.simulate.archive import EVENT, TRAINING_SHARES, add_texts, draw_population


class World:
    """A simulated archive, classified, whose tally holds the predictions and then the truth."""

    def __init__(self, size, shift, seed, state_spread=0.25):
        self.rng = rng = np.random.default_rng(seed)
        posts = add_texts(draw_population(size, 40, state_spread, rng), shift, rng)
        self.truth = posts["stance"].to_numpy()
        odds = (TRAINING_SHARES / np.bincount(self.truth))[self.truth]
        training = rng.choice(size, min(5000, size // 10), replace=False, p=odds / odds.sum())
        self.predicted = fs.StanceClassifier().fit(posts["text"][training], self.truth[training]).predict(posts["text"])
        self.after = (posts["time"] >= EVENT).to_numpy()
        self.unseen = np.setdiff1d(np.arange(size), training)
        self.clock = Clock.of(posts["time"][0], posts["time"][-1], EVENT, "UTC")
        posts = posts.with_columns(state=pl.Series(STATE_NAMES).gather(posts["state"]))
        self.tally = Tally.of(self.clock, [(posts, np.column_stack([self.predicted, self.truth]))], 3)

    def eras(self, audited=True):
        rows, weights = audit_positions(self.after, 500, self.rng)
        kept = slice(None if audited else 0)
        audit = Audited(
            self.truth[rows][kept], self.predicted[rows][kept], weights[kept], self.after[rows][kept].astype(int)
        )
        before = self.unseen[~self.after[self.unseen]][:5000]
        return fit_eras(
            audit,
            self.tally.by(0)[0, 0],
            confusion(self.truth[before], self.predicted[before], 3),
            int(self.rng.integers(2**31)),
        )

    def covered(self, eras):
        """The share of intervals that hold the truth: overall, for states, and for days."""
        correction = Correction.of(eras)
        for grouping in ({}, {"state": True}, {"period": self.clock.periods("day")[0]}):
            _, lower, upper = correction.shares(self.tally.by(0, **grouping))
            truth = self.tally.by(1, **grouping).sum(axis=2)
            truth /= np.maximum(truth.sum(axis=2, keepdims=True), 1)
            yield ((lower <= truth) & (truth <= upper))[np.isfinite(lower)].mean()

    def size_correlations(self):
        """Of population with the corrected pro-gun share, and with PGPSS3."""
        counts, people = self.tally.by(0, state=True), state_facts(2012)["population"].to_numpy().astype(float)
        said = counts[0].sum(axis=1)
        measures = (
            Correction.of(self.eras()).shares(counts)[0][0, :, 0],
            pgpss(said[:, 0], said[:, 1], said.sum(axis=1), people)["pgpss3"],
        )
        return [np.corrcoef(people, measure)[0, 1] for measure in measures]


def main(archives=4, first=FIRST_SEED):
    seeds = range(first, first + archives)
    table("Archive", "Overall", "States", "Days")
    for size, shift in ((20_000, False), (200_000, False), (200_000, True)):
        worlds = [World(size, shift, seed) for seed in seeds]
        shares = np.mean([list(world.covered(world.eras())) for world in worlds for _ in range(40)], axis=0)
        row(f"{size:,} posts{', errors shift' * shift}", *(f"{share:.1%}" for share in shares))
        if size > 20_000:
            shares = np.mean([list(world.covered(world.eras(audited=False))) for world in worlds], axis=0)
            row("The same with no audit", *(f"{share:.1%}" for share in shares))
    share, score = np.mean([World(200_000, False, seed, 0).size_correlations() for seed in seeds[:4]], axis=0)
    print(
        f"\nWith one opinion everywhere, the correlation with population is {share:.2f} for the share and "
        f"{score:.2f} for PGPSS3."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
