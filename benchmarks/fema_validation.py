"""Leaving out in turn each county with 30 or more respondents in FEMA's 2023 survey.

The same is done by the code and the study file of b846583, which needs this repository's history.

    python benchmarks/fema_validation.py DATA_DIR
"""

import os
import subprocess
import sys
from pathlib import Path

import map_peers

import survey_stats as ss
from survey_stats.study.runner import check_study

FORMULA = "prepared ~ experience + informed + age + income + education + race"
POOLED = "prepared ~ experience + informed_2023 + age + poly(log(income), 2) + education + race"
MODELS = {
    "ML logit": lambda survey: ss.logit(FORMULA, survey),
    "XGBoost": lambda survey: ss.classify(FORMULA, survey, models="xgboost", seed=1).best,
    "Bayesian logit": lambda survey: ss.bayes.logit(
        f"{FORMULA} + (1 | state) + (1 | fips)", survey
    ),
}


def show(name: str, fit: ss.Fit, population: ss.Population) -> None:
    table = ss.validate(fit, population, folds="each", seed=1).tidy()
    print(name, table.round(4).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    released = map_peers.checkout(map_peers.RELEASED)
    inputs = check_study(released / "formulas/nhs2023.toml", sys.argv[1])
    if Path(ss.__file__).is_relative_to(released):
        show(
            f"ML logit at {map_peers.RELEASED}",
            MODELS["ML logit"](inputs.survey),
            inputs.population,
        )
        sys.exit()
    subprocess.run(
        [sys.executable, *sys.argv], env=os.environ | {"PYTHONPATH": str(released)}, check=True
    )
    for name, model in MODELS.items():
        show(name, model(inputs.survey), inputs.population)
    inputs = check_study(Path(__file__).parents[1] / "formulas/nhs2023.toml", sys.argv[1])
    show("ML logit, with 2021 too", ss.logit(POOLED, inputs.survey), inputs.population)
