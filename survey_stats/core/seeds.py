"""Random streams named by their purpose, so that no result depends on the order of work."""

import hashlib

import numpy as np

from survey_stats.core.limits import check_count

DEFAULT_SEED = 0


def stream(seed: int, *purpose: str) -> np.random.Generator:
    """The generator for one purpose under one seed; other purposes are independent of it.

    >>> stream(1, "fips", "12086").random() == stream(1, "fips", "12086").random()
    True
    """
    check_count("seed", seed, least=0)
    digest = hashlib.sha256("\0".join(purpose).encode()).digest()
    return np.random.default_rng([int(seed), int.from_bytes(digest[:16])])
