"""Run every benchmark, or those named, and print the tables of docs/benchmarks.md. All of them take hours.

python -m benchmarks [NAME ...]
"""

import subprocess
import sys
from pathlib import Path

KINDS = ("speed", "calibration", "accuracy", "classifier")
EVERY = sorted(path.stem for path in Path(__file__).parent.glob("*_*.py") if path.stem.endswith(KINDS))

failed = []
for name in sys.argv[1:] or EVERY:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
