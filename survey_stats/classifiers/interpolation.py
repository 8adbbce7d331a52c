"""Trees at values that lie between a survey's bands, such as a census's midpoints of age.

A tree has no view there, and XGBoost would always take the lower band. So a person in between
counts as a mixture of the two bands, which is linear interpolation.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.usage import usage

_MOST_BANDS = 20


class Mixtures(NamedTuple):
    rows: pd.DataFrame
    """Rows whose numbers all lie on the bands."""
    shares: sparse.csr_array
    """How much of each person each of them is: rows by people."""


def banded_numbers(model_matrix: ModelMatrix, data: pd.DataFrame) -> dict[str, Floats]:
    """The values of each number that has only a few."""
    bands = {}
    for name, variable in model_matrix.variables.items():
        if variable.kind != "number":
            continue
        values = np.unique(variable.conform(data[name]))
        has_few = 1 < len(values) <= _MOST_BANDS
        if has_few and usage(name, [model_matrix], data, wide=True).kind == "smooth":
            bands[name] = values
    return bands


def as_mixtures(
    people: pd.DataFrame, model_matrix: ModelMatrix, bands: Mapping[str, Floats]
) -> Mixtures:
    """Each person as a mixture of rows that lie on the bands.

    With several such numbers, they move to their upper bands one by one, the nearest first.
    """
    positions = np.empty((len(bands), len(people)))  # 2.5 is midway between bands 2 and 3.
    for k, (name, values) in enumerate(bands.items()):
        numbers = model_matrix.variables[name].conform(people[name])
        positions[k] = np.interp(numbers, values, np.arange(len(values)))
    fractions = np.nan_to_num(positions % 1)
    edges = np.vstack([np.zeros(len(people)), np.sort(fractions, axis=0), np.ones(len(people))])
    widths = np.diff(edges, axis=0)
    step, person = np.nonzero(widths)

    rows = people.iloc[person].reset_index(drop=True)
    for k, (name, values) in enumerate(bands.items()):
        moves_up = fractions[k, person] >= edges[step + 1, person]
        band = np.floor(positions[k, person]) + moves_up
        rows[name] = np.interp(band, np.arange(len(values)), values)
    coordinates = (np.arange(len(rows)), person)
    shares = sparse.csr_array((widths[step, person], coordinates), shape=(len(rows), len(people)))
    return Mixtures(rows, shares)
