"""A logit carried to every county, place model and raking included, beside a NumPy loop.

Memory is the whole process's peak, in a new one that is handed the fit.

    python benchmarks/simulation_speed.py DATA_DIR
"""

import sys
import time
from pathlib import Path

import numpy as np
from place_speed import measured
from scipy.special import expit

import survey_stats as ss
from survey_stats.study.runner import check_study

FORMULA = "prepared ~ age + log(income) + education + race + (1 | state) + (1 | fips)"
VARIABLES = ["age", "income", "education", "race"]


def numpy_loop(fit: ss.Fit, population: ss.Population) -> float:
    """Its weights and its indices are ready before the clock starts."""
    table = population.where(state="Delaware").joint(VARIABLES)
    cells = table[table.fips == table.fips[0]].assign(state="Delaware")
    p = fit.probability_draws(cells, seed=1)
    index, weights = np.log(p / (1 - p)), cells["share"].to_numpy()
    shifts, start = (
        np.random.default_rng(1).normal(0, 0.4, (len(population), 1000, 1)),
        time.perf_counter(),
    )
    for shift in shifts:
        expit(index + shift) @ weights
    print(f"{len(population):,} counties, {len(cells):,} cells, {len(index):,} draws")
    return time.perf_counter() - start


if __name__ == "__main__":
    inputs = check_study(Path(__file__).parents[1] / "formulas/nhs2023.toml", sys.argv[1])
    model = ss.bayes.logit(FORMULA, inputs.survey.query("wave == '2023'"), seed=1)
    peer = numpy_loop(model, inputs.population)
    for count in (1, 10):
        seconds, gigabytes = measured(model, inputs.population, count)
        print(
            f"{count} × the areas: {seconds:.2f} s, {gigabytes:.2f} GB; "
            f"{count * peer / seconds:.0f} times the loop's {count * peer:.0f} s"
        )
