"""Coverage of a recursive model's treatment effect, and of a share corrected for selection.

The instrument's strength is set so that the first-stage F is about 4, 15 or 60. The truth is the
model's own average over the respondents. A fit at the boundary has no Wald interval, and is left
out of that column alone.

    python benchmarks/recursive_coverage.py [SURVEYS] [biprobit | heckprobit] [plain | design]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import survey_stats as ss

ROWS, CLUSTERS, RHO, EFFECT = 1000, 100, 0.5, 0.5
STRENGTHS = (4, 15, 60)
DESIGNS = {"plain": {}, "design": {"weights": "w", "cluster": "psu"}}


def simulated(strength: float, design: str, seed: int) -> pd.DataFrame:
    """Under the design, clusters hold a tenth of each variance, and weights are log-normal."""
    rng = np.random.default_rng([seed, strength])
    psu = np.arange(ROWS) % CLUSTERS
    between, spread, design_effect = (0.1, 0.5, 1.35) if design == "design" else (0, 0, 1)
    x, z, first, other = (
        np.sqrt(1 - between) * rng.normal(size=(4, ROWS))
        + np.sqrt(between) * rng.normal(size=(4, CLUSTERS))[:, psu]
    )
    slope = np.sqrt((strength - 1) * design_effect / (0.57 * ROWS))
    a = 0.4 * x + slope * z + first > 0
    index = -0.3 + 0.4 * x
    error = RHO * first + np.sqrt(1 - RHO**2) * other
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "a": 1 * a,
            "b": 1 * (index + EFFECT * a + error > 0),
            "seen": np.where(a, index + error > 0, np.nan),
            "share": special.ndtr(index),
            "gain": special.ndtr(index + EFFECT) - special.ndtr(index),
            "w": rng.lognormal(0, spread, ROWS),
            "psu": psu,
        }
    )


def one_survey(kind: str, design: str, strength: float, seed: int) -> dict[str, float]:
    rows = simulated(strength, design, seed)
    options = DESIGNS[design]
    if kind == "biprobit":
        fit = ss.biprobit("a ~ x + z", "b ~ a + x", rows, **options)
        found = ss.effects(fit, variables="a").tidy().iloc[0]
        truth = np.average(rows["gain"], weights=rows["w"])
    else:
        fit = ss.heckprobit("seen ~ x", "a ~ x + z", rows, **options)
        found = ss.predictions(fit, fixed_predictors=True).tidy().iloc[0]
        truth = np.average(rows["share"], weights=rows["w"])
    wald = abs(found["estimate"] - truth) <= 1.96 * found["std_error"]
    return {
        "F": fit.tvalues["a:z"] ** 2,
        "at the boundary": 100 * fit.at_boundary,
        "Wald covers": np.nan if fit.at_boundary else 100 * wald,
        "covers": 100 * (found["conf_low"] <= truth <= found["conf_high"]),
        "width": found["conf_high"] - found["conf_low"],
    }


def main(surveys: str = "400", kind: str = "biprobit", *designs: str) -> None:
    table = {}
    for design in designs or DESIGNS:
        for strength in STRENGTHS:
            results = [one_survey(kind, design, strength, seed) for seed in range(int(surveys))]
            table[design, strength] = pd.DataFrame(results).mean()
    means = pd.DataFrame(table).T
    print(f"{kind}: {surveys} simulated surveys of {ROWS:,} rows for each line; percentages")
    print(means.round(2).to_string())
    sys.exit(0 if means["covers"].between(92, 98).all() else "Coverage is outside 92 to 98%.")


if __name__ == "__main__":
    main(*sys.argv[1:])
