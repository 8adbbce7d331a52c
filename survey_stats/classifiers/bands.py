"""Trees at values that lie between a survey's bands, such as a census's midpoints of age.

A tree has no view there, and XGBoost would always take the lower band. So a person in between
counts as a mixture of the two bands, which is linear interpolation.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.usage import usage

_MOST_BANDS = 20


def banded_numbers(model_matrix: ModelMatrix, data: pd.DataFrame) -> dict[str, Floats]:
    """The values of each number that has only a few."""
    found = {
        name: np.unique(variable.conform(data[name]))
        for name, variable in model_matrix.variables.items()
        if variable.kind == "number"
    }
    return {
        name: points
        for name, points in found.items()
        if 1 < len(points) <= _MOST_BANDS
        and usage(name, [model_matrix], data, True).kind == "smooth"
    }


def as_mixtures(
    people: pd.DataFrame, model_matrix: ModelMatrix, bands: Mapping[str, Floats]
) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Rows that lie on the bands, and how much of each person each of them is.

    With several such numbers, they move to their upper bands one by one, the nearest first.
    """
    places: dict[str, Floats] = {
        name: np.asarray(
            np.interp(model_matrix.variables[name].conform(people[name]), x, np.arange(len(x)))
        )
        for name, x in bands.items()
    }
    fractions: Floats = np.nan_to_num(
        np.reshape(list(places.values()), (len(places), len(people))) % 1
    )
    edges = np.vstack([np.zeros(len(people)), np.sort(fractions, axis=0), np.ones(len(people))])
    step, person = np.nonzero(shares := np.diff(edges, axis=0))
    rows = people.iloc[person].reset_index(drop=True)
    for k, (name, place) in enumerate(places.items()):
        band = np.floor(place[person]) + (fractions[k, person] >= edges[step + 1, person])
        rows[name] = np.interp(band, np.arange(len(bands[name])), bands[name])
    entries = shares[step, person], (np.arange(len(person)), person)
    return rows, sparse.csr_array(entries, shape=(len(person), len(people)))
