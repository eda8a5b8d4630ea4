"""Random streams that depend on the seed and on their purpose, never on the order of the work."""

import zlib

import numpy as np

from firearmstats.core.errors import InputError


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
