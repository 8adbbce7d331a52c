import numpy as np
import pandas as pd
import pytest
from scipy import special

import survey_stats as ss


@pytest.fixture(scope="session")
def towns():
    """Forty towns with known effects, on y and on a predictor that their margins lack."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "town": [f"T{i:02}" for i in range(40)],
            "state": np.repeat(["East", "West"], 20),
            "old": rng.uniform(0.2, 0.8, 40),
            "on_y": rng.normal(0, 0.5, 40),
            "on_told": rng.normal(0, 0.8, 40),
            "adults": rng.integers(1000, 9000, 40),
        }
    )

    def chances(rows, old, told):
        p_told = special.expit(-0.3 + old + rows.on_told)
        return p_told, special.expit(-1 + 0.8 * old + 1.2 * told + rows.on_y)

    rows = table.iloc[np.repeat(np.arange(36), 300)].reset_index(drop=True)
    old = rng.random(len(rows)) < rows.old
    told = rng.random(len(rows)) < chances(rows, old, 0)[0]
    y = rng.random(len(rows)) < chances(rows, old, told)[1]
    survey = rows[["town", "state"]].assign(age=np.where(old, "old", "young"), told=1 * told, y=y)
    table["truth"] = table["told"] = 0.0
    for old, share in ((1, table.old), (0, 1 - table.old)):
        p_told = chances(table, old, 0)[0]
        table["told"] += share * p_told
        table["truth"] += share * p_told * chances(table, old, 1)[1]
        table["truth"] += share * (1 - p_told) * chances(table, old, 0)[1]
    margins = pd.concat(
        table[["town", "state"]].assign(variable="age", level=level, count=share * table.adults)
        for level, share in (("old", table.old), ("young", 1 - table.old))
    )
    return survey, ss.Population.from_margins(margins, area="town", total="age"), table


@pytest.fixture(scope="session")
def town_fit(towns):
    return ss.logit("y ~ age + told", towns[0])
