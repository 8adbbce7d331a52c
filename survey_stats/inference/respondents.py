"""The rows and the survey design behind descriptive statistics.

A row that lacks an answer stays in the design, and adds nothing to that variable's totals.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, listing
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data, as_design
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.models.specification import Specification

MOST_LEVELS = 60


def _model(source: object) -> Specification | None:
    source = source.spec if isinstance(source, Fit) else source
    return source if isinstance(source, Specification) else None


def respondents(source: Data | Fit, design: Mapping[str, Any]) -> Sample:
    """A fit's own rows, or those of data under the design that the keywords declare."""
    if spec := _model(source):
        if given := [name for name, value in design.items() if value]:
            raise OptionError(
                f"A fit brings its own rows and design, so leave out {listing(given)}."
            )
        return spec.sample
    sample = as_design(source, design).sample([])
    if sample.sampling.method != "classical":
        linearisation.check_units(sample)
    return sample


def chosen_columns(
    source: Data | Fit, sample: Sample, variables: str | Sequence[str] | None
) -> dict[str, Value]:
    """By default a fit's variables, or those with labels, or else all but the design's."""
    data, labelled = sample.data, sample.provenance.labels
    spec = _model(source)
    if variables is not None:
        names = listed(variables)
    elif spec:
        names = [*spec.outcome_columns, *spec.variables]
    else:
        names = [name for name in labelled if name in data.columns]
        names = names or [name for name in data.columns if name not in sample.sampling.columns]
    columns = {name: values.from_column(frames.column(data, name)) for name in names}
    for name, x in columns.items():
        if isinstance(x, np.ndarray) and not (spec and name in spec.variables):
            screening.screen_numbers(name, x)
    if not columns:
        raise OptionError("Name at least one variable.")
    return columns


def linearised(estimate: Floats, influence: Floats, sample: Sample) -> Asymptotic:
    """Estimates whose errors are the sums of these influences, rows by estimates."""
    root = linearisation.symmetric_root(linearisation.score_variance(influence, sample))
    return Asymptotic(estimate, root, linearisation.design_df(sample))


def design_notes(sample: Sample, errors: bool = True) -> list[str]:
    sampling = sample.sampling
    notes = []
    if errors and not sampling.is_classical:
        notes.append(linearisation.describe_errors(sample))
    if sampling.weights:
        notes.append(f"Sampling weights: {sampling.weights}. N is unweighted.")
    if sampling.subpopulation:
        notes.append(f"Respondents with {sampling.subpopulation}.")
    return notes


def moments(x: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean, and the standard deviation with the factor n / (n − 1)."""
    mean = np.average(x, weights=weights)
    return float(mean), float(
        np.sqrt(np.average((x - mean) ** 2, weights=weights) * len(x) / (len(x) - 1))
    )
