"""How often the county intervals cover known true shares, pooled over simulated surveys.

Each survey has fresh place effects. The margins lack experience and information, so those are
modelled.

    python benchmarks/county_coverage.py [SURVEYS]
"""

import sys

import joblib
import numpy as np
import pandas as pd

import survey_stats as ss

OTHERS = "age + sex + income + education + race"
FORMULA = f"prepared ~ experience + informed + {OTHERS}"
YEARS = {
    "18-24": 21,
    "25-34": 29.5,
    "35-44": 39.5,
    "45-54": 49.5,
    "55-64": 59.5,
    "65-74": 69.5,
    "75+": 82,
}
MODELS = {
    "Bayesian logit": lambda d: ss.bayes.logit(f"{FORMULA} + (1 | state) + (1 | fips)", d),
    "ML logit": lambda d: ss.logit(FORMULA, d, penalty="firth"),
    "bivariate probit": lambda d: ss.biprobit(
        "prepared ~ experience + age + sex + income", "informed ~ age", d
    ),
    "XGBoost": lambda d: ss.classify(FORMULA, d, models="xgboost", folds=5).best,
}


def one_survey(seed: int) -> pd.DataFrame:
    example, parts = ss.examples.preparedness(seed), []
    survey = ss.fips(example.survey, areas=example.margins)
    margins = example.margins[~example.margins.variable.isin(["experience", "informed"])]
    counties = ss.Population.from_margins(margins, area="fips").recode({"age": {"values": YEARS}})
    for name, model in MODELS.items():
        with joblib.parallel_config(backend="loky", n_jobs=1):
            table = (
                ss.simulate(model(survey), counties, outcome="prepared", seed=seed)
                .tidy()
                .set_index("fips")
            )
        figures = {
            "counties": np.where(table.respondents > 0, "sampled", "unsampled"),
            "covered": example.truth.between(table.conf_low, table.conf_high),
            "error": (table.estimate - example.truth).abs(),
            "width": table.conf_high - table.conf_low,
        }
        parts.append(pd.DataFrame(figures).assign(model=name, seed=seed))
    return pd.concat(parts)


def main(surveys: int) -> None:
    results = pd.concat(joblib.Parallel(-1)(map(joblib.delayed(one_survey), range(1, surveys + 1))))
    print(f"{surveys} simulated surveys; 95% intervals; figures in percentage points")
    passed = True
    for (model, kind), rows in pd.concat([results, results.assign(counties="all")]).groupby(
        ["model", "counties"]
    ):
        # Counties of one survey share their errors, so the survey is the unit of replication.
        coverage = 100 * rows.groupby("seed").covered.mean()
        passed &= 92 <= coverage.mean() <= 98
        print(
            f"{model}, {kind}: {len(rows):,} intervals, {coverage.mean():.1f} covered "
            f"(standard error {coverage.sem():.1f}), mean absolute error "
            f"{100 * rows.error.mean():.1f}, mean width {100 * rows.width.mean():.1f}"
        )
    sys.exit(0 if passed else "Coverage is outside 92 to 98%.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
