"""A multilevel logit carried to every county, raking included, beside a NumPy loop over counties.

Memory is the whole process's peak, in a new one that is handed the fit.

    python benchmarks/simulation_speed.py DATA_DIR
"""

import dataclasses
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import survey_stats as ss
from survey_stats.study.runner import check_study

FORMULA = "prepared ~ age + income + education + race + (1 | state) + (1 | fips)"
VARIABLES = ["age", "income", "education", "race"]


def repeated(population: ss.Population, times: int) -> ss.Population:
    """The same counties again under other codes, as places without respondents."""
    areas = population.universe
    copies = [areas, *(areas.set_axis(areas.index + f"-{k}") for k in range(1, times))]
    return dataclasses.replace(
        population,
        universe=pd.concat(copies),
        chosen=np.tile(population.chosen, times),
        blocks=tuple(
            dataclasses.replace(b, counts=np.tile(b.counts, (times, 1))) for b in population.blocks
        ),
        base=None,
    )


def timed(fit: ss.Fit, population: ss.Population) -> tuple[float, float]:
    ss.simulate(fit, population.where(state="Delaware"), draws=10)
    start = time.perf_counter()
    ss.simulate(fit, population, seed=1)
    took, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    return took, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e9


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
    model = ss.bayes.logit(FORMULA, inputs.survey, seed=1)
    peer = numpy_loop(model, inputs.population)
    for count in (1, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, gigabytes = fresh.submit(
                timed, model, repeated(inputs.population, count)
            ).result()
        print(
            f"{count} × the areas: {seconds:.2f} s, {gigabytes:.2f} GB; "
            f"{count * peer / seconds:.0f} times the loop's {count * peer:.0f} s"
        )
