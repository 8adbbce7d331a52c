"""Coverage of ss.hypothesis and of the AUC, and the size and power of the test of fit.

python benchmarks/hypothesis_calibration.py [SURVEYS]

The surveys are simulated. Clusters share part of their predictors and of their errors, in a way
that leaves the population's logit exact. Informative weights undo an oversample of the event.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import survey_stats as ss

SMALL, LARGE = "y ~ told + x", "y ~ told + x + z"
RISKS = {"told": [0, 1]}


class Plan(NamedTuple):
    rows: int
    clusters: int | None = None
    strata: int | None = None
    is_weighted: bool = False


PLANS = {
    "simple, 1,000 rows": Plan(1000),
    "simple, 200 rows": Plan(200),
    "informative weights": Plan(2000, is_weighted=True),
    "60 clusters": Plan(1500, clusters=60),
    "12 clusters": Plan(1200, clusters=12),
    "60 PSUs, 30 strata, weights": Plan(3000, clusters=60, strata=30, is_weighted=True),
}


def people(plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    count = plan.clusters or plan.rows
    psu = np.arange(plan.rows) % count

    def normal(shared: float) -> np.ndarray:
        own = rng.normal(size=plan.rows)
        return np.sqrt(shared) * rng.normal(size=count)[psu] + np.sqrt(1 - shared) * own

    x, told = normal(0.2), (normal(0.1) > 0).astype(int)
    z = 0.6 * told + normal(0.2)
    index = -1.8 + 0.5 * told + 0.7 * x + 0.6 * z
    latent = index + special.logit(special.ndtr(normal(0.1)))
    return pd.DataFrame(
        {
            "told": told,
            "x": x,
            "z": z,
            "y": (latent > 0).astype(int),
            "bent": (latent + 0.3 * x * z + 0.2 * (x**2 - 1) > 0).astype(int),
            "stage": np.digitize(latent, [-2, 0]),
            "psu": psu,
            "stratum": psu % (plan.strata or 1),
        }
    )


def survey(plan: Plan, rng: np.random.Generator) -> object:
    rows, design = people(plan, rng), {}
    if plan.is_weighted:
        chance = special.expit(-0.5 + 1.2 * rows["y"] + 0.5 * rows["x"] * (1 - rows["y"]))
        rows = rows.assign(w=1 / chance)[rng.random(len(rows)) < chance]
        design["weights"] = "w"
    if plan.clusters:
        design["cluster"] = "psu"
    if plan.strata:
        design["strata"] = "stratum"
    return ss.design(rows, **design)


def intervals(data: object) -> pd.DataFrame:
    fits = {"small": ss.logit(SMALL, data), "large": ss.logit(LARGE, data)}
    effects = {name: ss.effects(fit, variables="told") for name, fit in fits.items()}
    risks = ss.predictions(fits["large"], at=RISKS)
    results = {
        "coefficient across models": ss.hypothesis(fits, "small:told = large:told"),
        "effect across models": ss.hypothesis(effects, "small:told = large:told"),
        "risk ratio, log scale": ss.hypothesis(risks, "told[1] / told[0]"),
        "risk ratio, plain": ss.hypothesis(risks, "told[1] / told[0]", log=False),
        "AUC": ss.diagnostics(fits["large"]).auc(),
    }
    ends = ["estimate", "conf_low", "conf_high"]
    return pd.DataFrame({name: x.tidy()[ends].iloc[0] for name, x in results.items()})


def p_values(data: object) -> dict[str, float]:
    def p(fit: ss.Fit, **options: bool) -> float:
        return float(ss.diagnostics(fit).goodness_of_fit(**options).tidy()["p_value"].iloc[-1])

    right, wrong = ss.logit(LARGE, data), ss.logit("bent ~ told + x + z", data)
    return {
        "size": p(right),
        "size of Stata's": p(right, as_stata=True),
        "size, ordered logit": p(ss.ologit("stage ~ told + x + z", data)),
        "power": p(wrong),
        "power of Stata's": p(wrong, as_stata=True),
    }


def main(surveys: str = "400") -> None:
    rng = np.random.default_rng(15)
    truth = intervals(people(Plan(500_000), rng)).loc["estimate"]
    covering, rejecting = {}, {}
    for name, plan in PLANS.items():
        covers, rejects = [], []
        for _ in range(int(surveys)):
            data = survey(plan, rng)
            found = intervals(data)
            covers.append((found.loc["conf_low"] < truth) & (truth < found.loc["conf_high"]))
            rejects.append(pd.Series(p_values(data)) < 0.05)
        covering[name] = 100 * pd.DataFrame(covers).mean()
        rejecting[name] = 100 * pd.DataFrame(rejects).mean()
    print(f"{surveys} simulated surveys of each design. Percent of 95% intervals that cover:")
    print(pd.DataFrame(covering).T.round(1).to_string())
    print("Percent of tests of fit that reject at 5%:")
    print(pd.DataFrame(rejecting).T.round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
