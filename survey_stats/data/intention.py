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

    Parameters
    ----------
    seed
        The same seed gives the same survey.
    respondents
        How many rows the survey has.

    Returns
    -------
    DataFrame
        A row for each respondent, with the 49 items and ``intention``, all from 1 to 5.

    Examples
    --------
    >>> intention().shape
    (683, 50)
    """
    limits.check_count("respondents", respondents, least=1)
    rng = seeds.stream(seed, "example intention")
    # Each construct is a weighted sum of independent shocks: its own, and those of its causes.
    weights: dict[str, np.ndarray] = {}
    for own, (name, causes) in zip(np.eye(len(PATHS)), PATHS.items(), strict=True):
        caused = np.zeros(len(PATHS))
        for cause, size in causes.items():
            caused += size * weights[cause]
        weights[name] = caused + np.sqrt(1 - caused @ caused) * own
    shocks = rng.standard_normal((respondents, len(PATHS)))
    columns = {}
    for name in list(PATHS)[:-1]:
        construct = shocks @ weights[name]
        noise = rng.standard_normal((respondents, ITEMS)) * np.sqrt(1 - _LOADINGS**2)
        answers = 1 + np.digitize(np.outer(construct, _LOADINGS) + noise, _CUTS)
        for j, item in enumerate(answers.T, 1):
            skipped = rng.random(respondents) < 0.01
            columns[f"{name}{j}"] = pd.Series(item, dtype="Int8").mask(skipped)
    outcome = 1 + np.digitize(shocks @ weights["intention"], _CUTS)
    survey = pd.DataFrame(columns).assign(intention=outcome)
    record = Provenance(steps=(Step("Simulated respondents", respondents),), simulated=True)
    return record.attach(survey)
