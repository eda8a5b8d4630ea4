"""Run small studies twice each, and search their public numbers for formulas that give true counts.

python -m benchmarks.disclosure_audit [FOLDER [STUDIES [OF WHICH WITH A MODEL]]]

FOLDER keeps each study's numbers, so a second call goes on where the first stopped. Without one, nothing is kept. To
audit another version, put its source first on PYTHONPATH.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.disclosure_audit.search import leaks
from benchmarks.disclosure_audit.studies import numbers_of_study


def main(folder, studies=200, modelled=40):
    """Print what can be worked out, and tell whether that includes a small count."""
    folder.mkdir(exist_ok=True)
    for seed in range(studies):
        if not (path := folder / f"{seed}.json").exists():
            path.write_text(json.dumps(numbers_of_study(seed, seed < modelled)))
    found = [json.loads((folder / f"{seed}.json").read_text()) for seed in range(studies)]
    public, secret = ([one[part] for one in found] for part in ("public", "secret"))
    numbers, counts = (len(set().union(*part)) for part in (public, secret))
    print(
        f"{studies} studies, {min(modelled, studies)} with a model: {numbers:,} public numbers, {counts:,} true counts"
    )
    exact, small = leaks(public, secret)
    print(f"{len(exact):,} counts can be worked out exactly, and {len(small):,} when they are from 1 to 10")
    for name, formula in (small or exact).items():
        print(f"{name} = {formula}")
    return bool(small)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else temporary), *map(int, sys.argv[2:])))
