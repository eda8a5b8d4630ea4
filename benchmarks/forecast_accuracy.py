"""The combined forecast beside Ricker and statsforecast, on real series: ten origins, three periods ahead.

The peers get whole periods only, and their normal forecasts are censored at zero and rounded, which helps them.

python -m benchmarks.forecast_accuracy
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats

import firearmstats as fs
from benchmarks.real_series import SERIES, real_counts
from benchmarks.timing import PEER_PYTHON, row, run, table
from firearmstats.forecast.backtest import origins_of
from firearmstats.forecast.history import History
from firearmstats.forecast.scoring import crps, quantiles

NORMAL = stats.norm.ppf((np.arange(4096) + 0.5) / 4096)[:, None]


def peers(history):
    first, stop = history.whole[0], history.whole[-1] + 1
    y, origins = (history.count / history.coverage)[first:stop], [int(seen - first) for seen in origins_of(history, 10)]
    case = {"y": y.tolist(), "origins": origins, "season": {"month": 12, "quarter": 4}.get(history.period, 1)}
    script = Path(__file__).parent / "peers" / "statsforecast_backtest.py"
    for forecasts in json.loads(run(script, json.dumps(case), python=PEER_PYTHON)).values():
        errors, held = [], []
        for seen, (mean, sd) in zip(origins, forecasts, strict=True):
            outcome, share = history.count[first:stop][seen : seen + 3], history.coverage[first:stop][seen : seen + 3]
            paths = (np.maximum(mean + NORMAL * sd, 0)[:, : len(outcome)] * share).round()
            _, lower, upper = quantiles(paths)
            errors.extend(crps(paths, outcome))
            held.extend((lower <= outcome) & (outcome <= upper))
        yield np.mean(errors), np.mean(held)


def main():
    table("Series", "Ours", "Ricker", "AutoETS", "AutoARIMA", "Our 95% coverage")
    ratios, coverages = [], []
    for name in SERIES:
        counts = real_counts(name)
        backtest = fs.forecast_counts(counts).tables["backtest"]
        ours = [backtest.filter(model=model).select("crps", "coverage").row(0) for model in ("combined", "ricker")]
        errors, held = np.array([*ours, *peers(History.of(counts.series(), counts.calendar.period))]).T
        ratios.append(errors / np.sqrt(errors[2] * errors[3]))
        coverages.append(held)
        row(name, *(f"{ratio:.2f}" for ratio in ratios[-1]), f"{held[0]:.0%}")
    row("**Mean**", *(f"{ratio:.3f}" for ratio in np.mean(ratios, axis=0)), "")
    row("**Coverage**", *(f"{share:.1%}" for share in np.mean(coverages, axis=0)), "")


if __name__ == "__main__":
    main()
