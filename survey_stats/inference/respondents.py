"""The rows and the survey design behind descriptive statistics.

A row that lacks an answer stays in the design, and adds nothing to that variable's totals.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, listing
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.models import covariance
from survey_stats.models.contract import Fit
from survey_stats.models.sample import Sample, Sampling, select_rows
from survey_stats.models.uncertainty import Asymptotic

MOST_LEVELS = 60


def respondents(source: pd.DataFrame | Fit, **design: str | None) -> Sample:
    if isinstance(source, Fit):
        if given := [name for name, value in design.items() if value]:
            raise OptionError(
                f"A fit brings its own rows and design, so leave out {listing(given)}."
            )
        return source.sample
    source = frames.as_frame(source)
    sample = select_rows([], source, Sampling(**design))
    if sample.sampling.method != "classical":
        covariance.check_units(sample)
    return sample


def chosen_columns(
    source: pd.DataFrame | Fit, sample: Sample, variables: str | Sequence[str] | None
) -> dict[str, Value]:
    """By default a fit's variables, or those with labels, or else all but the design's."""
    data, labelled = sample.data, sample.provenance.labels
    if variables is not None:
        names = listed(variables)
    elif isinstance(source, Fit):
        formulas = [matrix.formula for matrix in source.model_matrices]
        names = [name for f in formulas for name in f.outcome_columns] + [*source.variables]
    else:
        names = [name for name in labelled if name in data.columns]
        names = names or [name for name in data.columns if name not in sample.sampling.columns]
    columns = {name: values.from_column(frames.column(data, name)) for name in names}
    for name, x in columns.items():
        if isinstance(x, np.ndarray) and not (isinstance(source, Fit) and name in source.variables):
            screening.screen_numbers(name, x)
    if not columns:
        raise OptionError("Name at least one variable.")
    return columns


def linearised(estimate: Floats, influence: Floats, sample: Sample) -> Asymptotic:
    """Estimates whose errors are the sums of these influences, rows by estimates."""
    root = covariance.symmetric_root(covariance.score_variance(influence, sample))
    return Asymptotic(estimate, root, covariance.design_df(sample))


def design_notes(sample: Sample, errors: bool = True) -> list[str]:
    sampling = sample.sampling
    notes = [covariance.describe_errors(sample)] * (errors and sampling.method != "classical")
    notes += [f"Sampling weights: {sampling.weights}. N is unweighted."] * bool(sampling.weights)
    return notes + [f"Respondents with {sampling.subpop}."] * bool(sampling.subpop)


def moments(x: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean, and the standard deviation with the factor n / (n − 1)."""
    mean = np.average(x, weights=weights)
    return float(mean), float(
        np.sqrt(np.average((x - mean) ** 2, weights=weights) * len(x) / (len(x) - 1))
    )
