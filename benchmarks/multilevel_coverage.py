"""How often a multilevel logit's 95% intervals cover the truth, in simulated surveys.

    python benchmarks/multilevel_coverage.py [replications] [case ...]

The truth is logit P(y) = -0.5 + 0.7 x + 0.4 level + u, where "level" is constant within groups.
The prediction and the effect are those of x = 1, against x = 0, in the population of groups.
"""

import argparse
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

import survey_stats as ss


@dataclass(frozen=True, kw_only=True)
class Case:
    groups: int
    size: int
    sd: float
    slope_sd: float = 0
    groups_to_a_cluster: int = 0
    """Half of the variance is then shared within a cluster, which the model does not know."""
    informative: bool = False
    """Groups with high effects are drawn three times as often as the others."""
    weight_noise: float = 0
    """The SD of the log of respondents' weights, which has nothing to do with the outcome."""
    options: dict[str, object] = field(default_factory=dict)


CASES = {
    "ordinary": Case(groups=50, size=15, sd=0.8),
    "triples": Case(groups=300, size=3, sd=1.5),
    "triples-laplace": Case(groups=300, size=3, sd=1.5, options={"quadrature": 1}),
    "ten-groups": Case(groups=10, size=60, sd=0.8),
    "small-variance": Case(groups=40, size=15, sd=0.25),
    "slopes": Case(groups=40, size=25, sd=0.8, slope_sd=0.8),
    "weights": Case(groups=60, size=12, sd=0.8, informative=True, options={"weights": "w"}),
    "weights-few": Case(groups=15, size=40, sd=0.8, informative=True, options={"weights": "w"}),
    "noisy-weights": Case(groups=100, size=8, sd=0.8, weight_noise=0.7, options={"weights": "w"}),
    "clusters": Case(groups=160, size=6, sd=1, groups_to_a_cluster=4, options={"cluster": "c"}),
}


def survey(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    effects, weights = rng.normal(0, case.sd, case.groups), np.ones(case.groups)
    cluster = np.arange(case.groups) // max(case.groups_to_a_cluster, 1)
    if case.groups_to_a_cluster:
        effects = (effects + rng.normal(0, case.sd, case.groups)[cluster]) / np.sqrt(2)
    if case.informative:
        effects = np.abs(effects) * rng.choice([1, -1], case.groups, p=[0.75, 0.25])
        weights = np.where(effects > 0, 1.0, 3.0)
    g = np.repeat(np.arange(case.groups), case.size)
    x, level = rng.integers(2, size=len(g)), rng.normal(size=case.groups)[g]
    slopes = rng.normal(0.7, case.slope_sd, case.groups)
    index = -0.5 + slopes[g] * x + 0.4 * level + effects[g]
    y = (rng.random(len(g)) < special.expit(index)).astype(int)
    w = (
        weights[g] * rng.lognormal(0, case.weight_noise, len(g))
        if case.weight_noise
        else weights[g]
    )
    return pd.DataFrame({"y": y, "x": x, "level": level, "g": g, "w": w, "c": cluster[g]})


def truth(case: Case) -> pd.Series:
    nodes, weights = special.roots_hermitenorm(60)

    def share(x: int) -> float:
        sd = np.sqrt(case.sd**2 + 0.4**2 + (case.slope_sd * x) ** 2)
        return float(np.average(special.expit(-0.5 + 0.7 * x + sd * nodes), weights=weights))

    known = {"Intercept": -0.5, "x": 0.7, "level": 0.4, "sd(g)": case.sd}
    if case.slope_sd:
        known["sd(x | g)"] = case.slope_sd
    known["icc"] = case.sd**2 / (case.sd**2 + np.pi**2 / 3)
    return pd.Series(known | {"prediction": share(1), "effect": share(1) - share(0)})


def figures(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    varying = "1 + x" if case.slope_sd else "1"
    fit = ss.logit(f"y ~ x + level + ({varying} | g)", survey(case, rng), **case.options)
    columns = ["estimate", "conf_low", "conf_high"]
    table = fit.tidy().set_index("term")[columns]
    table.loc["icc"] = fit.icc.loc["g", columns]
    table.loc["prediction"] = ss.predictions(fit, at={"x": 1}).tidy().loc[0, columns]
    table.loc["effect"] = ss.effects(fit, variables="x").tidy().loc[0, columns]
    return table.astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("replications", type=int, nargs="?", default=400)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    for name in arguments.cases:
        case, rng = CASES[name], np.random.default_rng(15)
        known = truth(case)
        found = pd.concat([figures(case, rng) for _ in range(arguments.replications)])
        true = known.reindex(found.index)
        covers = ((found.conf_low <= true) & (true <= found.conf_high)).groupby(level=0).mean()
        means = found["estimate"].groupby(level=0).mean()
        table = pd.DataFrame({"truth": known, "mean": means, "coverage": covers}).loc[known.index]
        print(f"\n{name}\n{table.T.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
