"""The fixed words of a report: its methods paragraph, and the captions and headings of its tables."""

import re

from firearmstats.core.columns import PROBABILITY, Column
from firearmstats.counts import effective
from firearmstats.counts.series import Counts

QUESTION = "Did it change?"
METHODS = (
    "Six explanations were weighed by their Bayesian evidence: chance alone around a constant level and a level that "
    "wanders with no lasting direction (prior probability 20% each), and four lasting changes: one step, several "
    "steps, a log-linear trend and joined log-linear segments (15% each). Chance means independent incidents, with as "
    "many events in each as the data show. Beyond that, counts are negative binomial and may depend on the period "
    "before; both kinds of noise are averaged over. The fitted line is a random walk with drift on the log scale, "
    "plus each period's own departure from it, as "
    "smooth as the data suggest, and the average annual percent change compares its values at two dates. A partly "
    "observed period counts for its share of the season, and a season is estimated in series finer than a year. Steps "
    "are summed over every date by quadrature and recursion, and trends use Laplace's approximation; nothing is "
    "sampled. Intervals are central 95% credible intervals. The analysis says whether and when there was a change, "
    "not why."
)
GROUP_METHODS = (
    " Groups share a season and a prior for their noise, and each departs from these as far as its own data show. "
    "Where few groups change, the prior probability of a change is lowered to match (empirical Bayes), which allows "
    "for their number."
)
EXPLANATIONS = {
    "constant": "chance alone",
    "step": "one step",
    "steps": "several steps",
    "trend": "a smooth trend",
    "joinpoint": "a trend that bends",
    "wandering": "wandering",
}
_ASSUMING_A_SHAPE = (
    "step_period",
    "step_period_probability",
    "ratio",
    "ratio_lower",
    "ratio_upper",
    "annual_percent_change",
    "annual_lower",
    "annual_upper",
)


def level_noun(counts: Counts) -> str:
    """A rate is per head."""
    return counts.rate_noun or ("rate" if counts.per_head else "number")


def methods(counts: Counts) -> str:
    return METHODS + effective.METHODS * bool(counts.rate_noun)


def year_ending(label: str) -> str:
    """The twelve months that end with a period: `2020`, or `the year ending 2021-07`."""
    whole = re.fullmatch(r"(\d{4})-(12|Q4)", label)
    return whole[1] if whole else f"the year ending {label}"


def captions(counts: Counts) -> dict[str, str]:
    noun = level_noun(counts)
    return {
        "groups": "Each group's answer. The CSV also has the figures that assume one step or one trend.",
        "swings": f"The clear rises and falls of the fitted {noun} {counts.unit}",
        "annual_change": f"The average annual percent change of the fitted {noun}",
        "models": "The probability of each explanation. Constant is chance alone; wandering has no lasting direction.",
        "sensitivity": "Does the answer depend on how the events are counted?",
        "steps": "Assuming several steps: those that can be dated",
        "segments": "Assuming a trend, or joinpoints: the annual percent change in each segment",
        "rates": f"Assuming one step: the {noun} {counts.unit} before and after",
        "rows": "What became of each row",
    }


def columns(counts: Counts) -> dict[str, Column]:
    noun = level_noun(counts)
    return {
        **dict.fromkeys(_ASSUMING_A_SHAPE, Column(shown=False)),
        "probability": Column(format=PROBABILITY),
        "probability_of_change": Column("beyond chance", PROBABILITY),
        "probability_lasting": Column("lasting", PROBABILITY),
        "average_annual_percent_change": Column("average % a year", "+,.1f", ("average_lower", "average_upper")),
        "annual_change.average_annual_percent_change": Column("average % a year", "+,.1f", ("lower", "upper")),
        "segments.annual_percent_change": Column(format="+,.1f", joins=("lower", "upper")),
        "sensitivity.rests_on": Column(shown=False),
        "rate": Column(noun),
        "rate_at_start": Column(f"{noun} at start"),
        "rate_at_end": Column(f"{noun} at end", joins=("end_lower", "end_upper")),
        "rate_before": Column(f"{noun} before"),
        "rate_after": Column(f"{noun} after", joins=("after_lower", "after_upper")),
        "seasonally_adjusted_rate": Column(f"{noun} with the season taken out"),
        "count": Column(unknown="unknown"),
        "posterior.mean": Column(format=".3f"),
        "sd": Column("SD", ".3f"),
        "hdi_lower": Column("HDI lower", ".3f"),
        "hdi_upper": Column("HDI upper", ".3f"),
    }
