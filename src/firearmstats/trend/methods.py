"""The words that a report puts around the tables."""

METHODS = (
    "Five explanations were weighed by their Bayesian evidence: a constant rate (prior probability 40%), "
    "and one step, several steps, a log-linear trend and joined log-linear segments (15% each). Counts are "
    "negative binomial and may depend on the period before; both kinds of noise are averaged over. A partly "
    "observed period counts for its share, and a season is estimated in series finer than a year. Priors for the "
    "rates scale with the data. Steps are summed over every date by quadrature and recursion, and trends use "
    "Laplace's approximation; nothing is sampled, so the same data always give the same answer. Intervals are "
    "central 95% credible intervals. The analysis says whether and when a rate changed, not why."
)
_COMPARISON = "The date and ratio assume one step; the annual change assumes one smooth trend."
CAPTIONS = {
    "sensitivity": f"Does the answer depend on how incidents are counted? {_COMPARISON}",
    "groups": f"Each group's answer. {_COMPARISON}",
    "models": "The probability of each explanation",
    "steps": "Assuming several steps: those that can be dated",
    "segments": "Assuming a trend, or joinpoints: the annual percent change in each segment",
    "rates": "Assuming one step: the rate before and after",
    "rows": "What became of each row",
}
