"""Leaving out in turn each county with 30 or more respondents in FEMA's 2023 survey.

python benchmarks/fema_validation.py DATA_DIR
"""

import sys
import time
from pathlib import Path

import survey_stats as ss
from survey_stats.study.runner import check_study

FORMULA = "prepared ~ experience + informed + age + income + education + race"
MODELS = {
    "ML logit": lambda survey: ss.logit(FORMULA, survey),
    "XGBoost": lambda survey: ss.classify(FORMULA, survey, models="xgboost", seed=1).best,
    "Bayesian multilevel logit": lambda survey: ss.bayes.logit(
        f"{FORMULA} + (1 | state) + (1 | fips)", survey, seed=1
    ),
}

if __name__ == "__main__":
    inputs = check_study(Path(__file__).parents[1] / "formulas/nhs2023.toml", sys.argv[1])
    for name, model in MODELS.items():
        start = time.perf_counter()
        table = ss.validate(model(inputs.survey), inputs.population, folds="each", seed=1).tidy()
        print(f"{name}, {time.perf_counter() - start:.0f} s\n{table.round(4)}", flush=True)
