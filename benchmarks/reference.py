"""Where the real files are. They belong to their publishers, and are not part of this repository."""

import os
from pathlib import Path

REFERENCE_DATA = Path(os.environ.get("FIREARMSTATS_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
