"""Error, false alarms, bias and coverage of `policy`, on invented laws in the real panel of states.

python -m benchmarks.policy_calibration [--laws N] [--since YEAR] [--choice WAY] [--no-peer]

Each law gets the whole analysis: its own fit without its cells, and its own placebos. The model's settings were chosen
on the years to 2000, so by default the laws start in 2001 or later. Laws after a bad year are also tried from 1987.
The first laws also go to diff-diff.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.policy_laws import ADOPTERS, OUTCOMES, invented, peer_results, planted
from benchmarks.timing import row, table
from firearmstats.core.seeds import stream
from firearmstats.policy.estimators.effect import Effect
from firearmstats.policy.estimators.event_study import EventStudy

PLACEBOS = 150
PEER_LAWS = 20
EARLY = 1987
AFTER_BAD_YEAR = "after a bad year"
SHAPES = ("constant", "growing", "differing")
CHOICES = {
    "at random": (1, ("none", *SHAPES)),
    AFTER_BAD_YEAR: (3 / 8, SHAPES),
    "after a long rise": (1 / 4, SHAPES[:1]),
    "neighbours": (1 / 4, SHAPES[:1]),
}
"""For each way of choosing adopters, its share of `--laws`, and the effects that are planted."""


def scored(design, shapes, seed):
    """Give, for each effect, the errors of the four estimators and whether the default's interval missed the truth.

    The fit without the law, and the placebos, are the same for every effect, since none can reach them.
    """
    plain = Effect.of(design, PLACEBOS, 0, seed, workers=1)
    rows = []
    for shape in shapes:
        changed, truth = planted(design, shape, stream(seed, shape))
        untreated = replace(plain.untreated, design=changed)
        effect = plain if shape == "none" else Effect(untreated, EventStudy.of(untreated), plain.placebos)
        _, lower, upper = effect.ratios()
        values = np.array([effect.estimate.value, *(own.value for own in effect.comparisons())])
        rows.append([*(values - truth), not lower <= np.exp(truth) <= upper])
    return rows


def designs_of(outcome, adopters, choice, laws, since):
    rng = stream(0, outcome, adopters, choice)
    return [invented(outcome, adopters, choice, since, rng) for _ in range(laws)]


def scores_of(outcome, choice, options):
    """Give `scored` by number of adopters, law and effect."""
    share, shapes = CHOICES[choice]
    designs = (
        designs_of(outcome, adopters, choice, round(share * options.laws), options.since) for adopters in ADOPTERS
    )
    return np.array([[scored(design, shapes, seed) for seed, design in enumerate(own)] for own in designs])


def print_errors(outcome, scores):
    table("Outcome", "Adopters", "Default", "Two-way", "CS", "Synthetic", "MSE over CS's", "False alarms")
    for adopters, own in zip(ADOPTERS, scores[:, :, 0], strict=True):
        mse = np.nanmean(own[:, :4] ** 2, axis=0)
        row(outcome, adopters, *(f"{one**0.5:.1%}" for one in mse), f"{mse[0] / mse[2]:.2f}", f"{own[:, 4].mean():.1%}")


def print_effects(outcome, choice, scores, note=""):
    """Pool the bias over the numbers of adopters, each weighted by the inverse of its mean squared error."""
    table(
        "Adopters",
        "Effect",
        "Outcome",
        "Bias (standard error)",
        "Coverage",
        "Bias of CS",
        "Bias of synthetic",
        "By number",
    )
    for shape, own in zip(CHOICES[choice][1], scores.transpose(2, 0, 1, 3), strict=True):
        weights = 1 / np.mean(own[:, :, 0] ** 2, axis=1)
        means = np.nanmean(own, axis=1)
        bias = np.average(means, axis=0, weights=weights)
        pooled = f"{bias[0]:+.1%} ({(weights.sum() * own.shape[1]) ** -0.5:.1%})"
        each = "; ".join(f"{one[0]:+.1%}, {1 - one[4]:.0%}" for one in means)
        row(
            choice + note,
            shape,
            outcome,
            pooled,
            f"{1 - means[:, 4].mean():.1%}",
            f"{bias[2]:+.1%}",
            f"{bias[3]:+.1%}",
            each,
        )


def print_peer(outcome, scores, since):
    table("Outcome", "Adopters", "Laws", "MSE over diff-diff's CS", "Over its synthetic", "Largest gaps from ours")
    for adopters, own in zip(ADOPTERS, scores[:, :PEER_LAWS, 0], strict=True):
        theirs = peer_results(designs_of(outcome, adopters, "at random", len(own), since))["estimates"]
        both = ~np.isnan(theirs).any(axis=1)
        ratios = np.mean(own[both, 0] ** 2) / np.mean(theirs[both] ** 2, axis=0)
        gaps = np.abs(own[both, 2:4] - theirs[both]).max(axis=0)
        row(outcome, adopters, both.sum(), *(f"{one:.2f}" for one in ratios), f"{gaps[0]:.1e}, {gaps[1]:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--laws", type=int, default=80)
    parser.add_argument("--since", type=int, default=2001)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--choice", choices=CHOICES, action="append")
    given = parser.parse_args()
    found = {}
    for how in given.choice or CHOICES:
        for name in OUTCOMES:
            found[name, how] = scores_of(name, how, given)
            if how == "at random":
                print_errors(name, found[name, how])
            print_effects(name, how, found[name, how])
    if not given.choice and given.since > EARLY:
        earlier = argparse.Namespace(laws=given.laws, since=EARLY)
        for name in OUTCOMES:
            print_effects(name, AFTER_BAD_YEAR, scores_of(name, AFTER_BAD_YEAR, earlier), f", from {EARLY}")
    for name in () if given.no_peer or given.choice else OUTCOMES:
        print_peer(name, found[name, "at random"], given.since)
