"""Is the answer in doubt? Checks on the favoured explanation's residuals, and on what the finding rests on."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import chdtr, chdtrc, ndtri

from firearmstats.core.arrays import Floats
from firearmstats.core.result import Check
from firearmstats.core.wording import listing
from firearmstats.counts.likelihood import at_most
from firearmstats.counts.periods import PER_YEAR
from firearmstats.counts.seasons import has_yearly_cycle
from firearmstats.trend.finding import Finding
from firearmstats.trend.inference.model_comparison import LASTING, Weighing

_ALARM = 0.01
_FEW_EVENTS = 30
_PERSISTENT = 0.8


def _tails(weighing: Weighing) -> tuple[Floats, Floats]:
    """The chance of fewer than each count, and of no more, given the period before."""
    problem = weighing.problem
    noise = weighing.noise[weighing.favoured].bulk(0.9, 6)
    rate = weighing.curves[weighing.favoured if weighing.favoured in LASTING else "constant"].mean
    carried = problem.carried(noise.correlation)
    mean = rate * problem.exposure * (1 - carried + carried * problem.previous_rate / np.roll(rate, 1))
    dispersion = problem.dispersion(noise.correlation, noise.dispersion, carried)
    fewer, no_more = (noise.weight @ at_most(problem.count - shift, mean, dispersion) for shift in (1, 0))
    return fewer, no_more


def _pattern(residual: Floats, period: str) -> float:
    """The p-value of Ljung and Box's test, on the first lags and on a lag of a year."""
    size = len(residual)
    centred = residual - residual.mean()
    lags = set(range(1, min(10, size // 4) + 1))
    if has_yearly_cycle(period, size):
        lags.add(round(PER_YEAR[period]))
    lags = {lag for lag in lags if lag < size - 1}
    terms = [(centred[lag:] @ centred[:-lag] / (centred @ centred + 1e-12)) ** 2 / (size - lag) for lag in lags]
    return float(chdtrc(len(lags), size * (size + 2) * sum(terms)))


def _check(name: str, passed: bool, good: str, bad: str) -> Check:
    return Check(name, passed, good if passed else bad)


def _residual_checks(weighing: Weighing, labels: Sequence[str], period: str, alarm: float) -> list[Check]:
    size = weighing.problem.size
    fewer, no_more = _tails(weighing)
    # Spreading each count over its own probability makes the residuals normal. The spread is fixed.
    spread = np.random.default_rng(0).random(size)
    residual = ndtri(np.clip(fewer + spread * (no_more - fewer), 1e-9, 1 - 1e-9))
    extreme = [labels[int(i)] for i in np.nonzero(2 * size * np.minimum(no_more, 1 - fewer) < alarm)[0]]
    return [
        _check(
            "outlying periods",
            not extreme,
            "No period is further from the favoured curve than its noise allows.",
            f"The favoured curve does not fit {listing(extreme or [''])}. Check those counts before quoting dates.",
        ),
        _check(
            "residual pattern",
            _pattern(residual, period) > alarm,
            "The residuals show no leftover pattern over time.",
            "The residuals still follow a pattern, so intervals may be too narrow. Try longer periods.",
        ),
        _check(
            "residual spread",
            size < 12 or float(chdtr(size - 4, residual @ residual)) >= alarm / 10,
            "The counts vary at least as much as chance events do.",
            "The counts are smoother than chance events, so intervals are too wide. Check that they are raw counts.",
        ),
    ]


def fit_checks(weighing: Weighing, labels: Sequence[str], period: str, groups: int = 1) -> list[Check]:
    """The tests' level is shared among the `groups` (Bonferroni)."""
    size = weighing.problem.size
    noise = weighing.noise[weighing.favoured]
    correlation = float(noise.weight @ noise.correlation)
    events = int(weighing.problem.count.sum())
    checks = [
        *_residual_checks(weighing, labels, period, _ALARM / groups),
        _check(
            "serial dependence",
            correlation < _PERSISTENT or weighing.favoured not in LASTING,
            f"Each period's dependence on the last (correlation {correlation:.2f}) is allowed for.",
            f"Periods depend heavily on one another (correlation {correlation:.2f}), so the level may simply "
            "wander. Read the favoured explanation as a rough description.",
        ),
        _check(
            "enough events",
            events >= _FEW_EVENTS,
            f"There are {_FEW_EVENTS} events or more in {size:,} periods.",
            f"With under {_FEW_EVENTS} events, only a very large change could show. Pool groups or use more years.",
        ),
    ]
    if period == "year":
        return checks
    season = _check(
        "season",
        has_yearly_cycle(period, size),
        "The yearly season is estimated, and taken out of the fitted values.",
        "Under two years of data cannot separate season from change: what looks like a change may be season.",
    )
    return [*checks, season]


def finding_checks(findings: Mapping[str, Finding]) -> list[Check]:
    """Failed checks that name the groups whose finding rests on suppression, on clustering, or on one period."""

    def among(names: list[str]) -> str:
        return f" in {listing(names, 12)}" if names[0] else ""

    checks = []
    if fragile := [name for name, finding in findings.items() if finding.at_a_bound]:
        message = (
            f"The change{among(fragile)} is in doubt if the suppressed counts lie at an end of their range, so the "
            "probabilities assume that end. Export fewer groupings."
        )
        checks.append(Check("rests on suppression", False, message))
    if clustered := [name for name, one in findings.items() if one.as_clustered and not one.beyond_chance]:
        message = (
            f"The movement{among(clustered)} could be victims who come many to an incident, so the probabilities "
            "assume that. Add a column of incidents. If each victim is an incident, use --column count=NAME."
        )
        checks.append(Check("rests on clustering", False, message))
    if resting := [name for name, finding in findings.items() if finding.rests_on]:
        message = f"The finding{among(resting)} rests on one period. Check that its count is complete and correct."
        checks.append(Check("rests on one period", False, message))
    return checks
