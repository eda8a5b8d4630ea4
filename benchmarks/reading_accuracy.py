"""How often a random layout is read rightly with no option.

python -m benchmarks.reading_accuracy [FIRST_SEED]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.layouts import trial
from benchmarks.timing import row, table

LAYOUTS = 2000
FIRST_SEED = 300_000
"""The published figures start here. Develop on lower seeds, so that these stay unseen."""
VERDICTS = ("right", "asked", "wrong")

if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else FIRST_SEED
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + LAYOUTS):
            verdict, kind, detail = trial(seed, Path(folder))
            tally[kind, verdict] += 1
            tally["all", verdict] += 1
            if verdict == "wrong":
                print(f"Seed {seed}: {detail}", file=sys.stderr)
    table("Layout", "Right with no option", "Needs an option", "Wrong")
    for kind in sorted({kind for kind, _ in tally}, key=lambda kind: (kind == "all", kind)):
        row(kind.replace("_", " "), *(tally[kind, verdict] for verdict in VERDICTS))
