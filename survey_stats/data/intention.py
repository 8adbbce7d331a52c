"""A simulated Likert survey of the intention to prepare for an earthquake, with known structure."""

import numpy as np
import pandas as pd

from survey_stats.core import limits, seeds
from survey_stats.core.provenance import Provenance, Step

PATHS: dict[str, dict[str, float]] = {
    "understanding": {},
    "media": {},
    "norm": {"media": 0.4},
    "vulnerability": {"understanding": 0.5},
    "severity": {"understanding": 0.4},
    "attitude": {"media": 0.3},
    "control": {},
    "intention": {"vulnerability": 0.55, "severity": 0.3, "attitude": 0.3, "norm": 0.2},
}
"""The true paths between latent constructs, each of variance one. Control has no effect."""
ITEMS = 7
_LOADINGS = np.array([0.85, 0.8, -0.8, 0.75, 0.75, 0.7, 0.0])
"""Each construct's third item is worded in reverse, and its last measures nothing."""
_CUTS = (-1.5, -0.7, 0.1, 0.9)


def intention(seed: int = 1, respondents: int = 683) -> pd.DataFrame:
    """Simulate seven constructs of seven items, such as ``media1``, and a five-level ``intention``.

    One answer in a hundred is missing.

    Examples
    --------
    >>> intention().shape
    (683, 50)
    """
    limits.check_count("respondents", respondents, least=1)
    rng, sources = seeds.stream(seed, "example intention"), np.eye(len(PATHS))
    mixes: dict[str, np.ndarray] = {}
    for own, (name, causes) in zip(sources, PATHS.items(), strict=True):
        caused = sum((size * mixes[cause] for cause, size in causes.items()), 0 * own)
        mixes[name] = caused + np.sqrt(1 - caused @ caused) * own
    shocks, columns = rng.standard_normal((respondents, len(PATHS))), {}
    for name in list(PATHS)[:-1]:
        noise = rng.standard_normal((respondents, ITEMS)) * np.sqrt(1 - _LOADINGS**2)
        answers = 1 + np.digitize(np.outer(shocks @ mixes[name], _LOADINGS) + noise, _CUTS)
        for j, item in enumerate(answers.T, 1):
            columns[f"{name}{j}"] = pd.Series(item, dtype="Int8").mask(
                rng.random(respondents) < 0.01
            )
    survey = pd.DataFrame(columns).assign(
        intention=1 + np.digitize(shocks @ mixes["intention"], _CUTS)
    )
    return Provenance(steps=(Step("Simulated respondents", respondents),), simulated=True).attach(
        survey
    )
