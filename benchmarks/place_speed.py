"""The place model for 7,000 respondents: all counties, ten times as many areas, and 85,000.

Memory is the whole process's peak, in a new one that is handed the fit.

    python benchmarks/place_speed.py DATA_DIR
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
from map_surveys import FORMULA, World

import survey_stats as ss


def repeated(population: ss.Population, times: int) -> ss.Population:
    """The same counties again under other codes, each near its original."""
    territory = population.territory
    areas = territory.attributes.assign(x=territory.locations[:, 0], y=territory.locations[:, 1])
    copies = pd.concat([areas, *(areas.set_axis(areas.index + f"-{k}") for k in range(1, times))])
    copies[["x", "y"]] += np.random.default_rng(1).normal(0, 0.1, (len(copies), 2))
    geography = ss.Geography("state", locations=["x", "y"])
    blocks = (
        dataclasses.replace(x, counts=np.tile(x.counts, (times, 1))) for x in population.blocks
    )
    return dataclasses.replace(
        population,
        territory=dataclasses.replace(territory, attributes=copies, declared=geography),
        chosen=np.tile(population.chosen, times),
        blocks=tuple(blocks),
        base=pd.concat([population.base] * times).set_axis(copies.index),
    )


def _timed(fit: ss.Fit, population: ss.Population, times: int) -> tuple[float, float]:
    ss.simulate(fit, population.where(state="Delaware"), draws=10)
    areas = repeated(population, times) if times > 1 else population
    start = time.perf_counter()
    ss.simulate(fit, areas, seed=1)
    took, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    return took, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e9


def measured(fit: ss.Fit, population: ss.Population, times: int) -> tuple[float, float]:
    """Seconds and gigabytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_timed, fit, population, times).result()


if __name__ == "__main__":
    world = World.of(Path(sys.argv[1]), "poverty")
    counties = ss.Population.from_margins(world.margins, area="fips", total="adults")
    survey, rng = world.survey(1), np.random.default_rng(1)
    for times in (1, 10, 27):
        # The respondents are spread over the copies, so that more areas are sampled too.
        copy = rng.integers(times, size=len(survey))
        spread = survey.assign(fips=survey.fips + [f"-{k}" if k else "" for k in copy])
        seconds, gigabytes = measured(ss.logit(FORMULA, spread), counties, times)
        print(
            f"{times * len(counties):,} areas, {spread.fips.nunique():,} sampled: "
            f"{seconds:.1f} s, {gigabytes:.2f} GB"
        )
