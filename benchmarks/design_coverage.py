"""Bias and coverage under an oversample, unequal response, PSUs and two waves, with known truth.

python benchmarks/design_coverage.py DATA_DIR [SURVEYS] [logit | bayes]
"""

import sys
from pathlib import Path

import joblib
import pandas as pd
from design_surveys import DESIGNS, FORMULA, Country

import survey_stats as ss

KINDS = ["counties", "states", "subgroups", "scenarios", "trends", "state trends"]


def one_survey(folder: Path, design: str, seed: int, kind: str) -> dict[str, object]:
    country = Country(folder, frozenset(DESIGNS[design]), seed)
    if kind == "bayes":
        formula = f"{FORMULA} + (1 | state) + (1 | fips)"
        fit = ss.bayes.logit(formula, country.survey(), **country.design)
    else:
        fit = ss.logit(FORMULA, country.survey(), **country.design)
    with joblib.parallel_config(backend="loky", n_jobs=1):
        return {"design": design, **country.score(fit)}


def main(folder: str, surveys: str = "20", kind: str = "logit") -> None:
    tasks = (
        joblib.delayed(one_survey)(Path(folder), design, seed, kind)
        for seed in range(int(surveys))
        for design in DESIGNS
    )
    results = pd.DataFrame(joblib.Parallel(-1)(tasks))
    by_design = pd.concat([results, results.assign(design="pooled")]).groupby("design", sort=False)
    means = by_design.mean()
    print(f"{surveys} simulated surveys of each design; points, and percentages that cover")
    print(
        means.round(1).to_string(),
        "Standard errors",
        by_design.sem().round(1).to_string(),
        sep="\n",
    )
    covering = means[KINDS].stack().dropna().between(90, 98).all()
    unbiased = (means["nation's bias"].abs() < 1).all()
    sys.exit(0 if covering and unbiased else "Bias is over 1 point, or coverage outside 90 to 98%.")


if __name__ == "__main__":
    main(*sys.argv[1:])
