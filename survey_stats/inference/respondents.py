"""The rows and the survey design behind descriptive statistics.

A row that lacks an answer stays in the design, and adds nothing to that variable's totals.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data, as_design
from survey_stats.display.result import FrameResult
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.uncertainty import Asymptotic
from survey_stats.formula import screening, values
from survey_stats.formula.values import Value
from survey_stats.models.specification import Specification

MOST_LEVELS = 60


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SampleStatistics(FrameResult):
    """Figures that describe a sample, with its variables' labels and the notes for their table."""

    notes: tuple[str, ...]
    _provenance: Provenance

    @classmethod
    def _of(
        cls, sample: Sample, figures: pd.DataFrame, notes: Iterable[str], **fields: Any
    ) -> Self:
        return cls(
            caveats=sample.provenance.caveats,
            notes=tuple(notes),
            _provenance=sample.provenance,
            _figures=figures,
            **fields,
        )


def _specification(source: object) -> Specification | None:
    source = source.spec if isinstance(source, Fit) else source
    return source if isinstance(source, Specification) else None


def respondents(source: Data | Fit, design: Mapping[str, Any]) -> Sample:
    """A fit's own rows, or those of data under the design that the keywords declare."""
    if spec := _specification(source):
        if given := [name for name, value in design.items() if value]:
            raise OptionError(
                f"A fit brings its own rows and design, so leave out {listing(given)}."
            )
        if spec.imputations:
            raise OptionError("A pooled fit has no one set of rows. Give its imputations instead.")
        return spec.sample
    sample = as_design(source, design).sample([])
    if sample.sampling.method != "classical":
        linearisation.check_units(sample)
    return sample


def chosen_names(
    source: Data | Fit, sample: Sample, variables: str | Sequence[str] | None
) -> list[str]:
    """By default a fit's variables, or those with labels, or else all but the design's."""
    columns = sample.data.columns
    if variables is not None:
        names = listed(variables)
    elif spec := _specification(source):
        names = [*spec.outcome_columns, *spec.variables]
    else:
        own = [name for name in columns if name not in sample.sampling.columns]
        names = [name for name in sample.provenance.labels if name in own] or own
    if not names:
        raise OptionError("Name at least one variable.")
    return list(dict.fromkeys(names))


def column_value(source: Data | Fit, data: pd.DataFrame, name: str) -> Value:
    """Numbers that seem to hold codes for no answer are refused, unless a fit has taken them."""
    value = values.from_column(frames.column(data, name))
    spec = _specification(source)
    if isinstance(value, np.ndarray) and not (spec and name in spec.variables):
        screening.screen_numbers(name, value)
    return value


def linearised(
    estimate: Floats,
    influence: Floats,
    sample: Sample,
    under: Callable[[Floats], Floats] | None = None,
) -> Asymptotic:
    """Estimates whose errors are the sums of these influences, rows by estimates.

    ``under`` gives the estimates under other weights, on the scale of the sample's own. Replicate
    weights then compute them again.
    """
    deviations = linearisation.variance_root(estimate, influence, sample, under)
    root = linearisation.symmetric_root(deviations.T @ deviations)
    return Asymptotic(estimate, root, linearisation.design_df(sample))


def design_notes(sample: Sample, *, errors: bool = True) -> list[str]:
    """What a table must say of the design; with ``errors``, of its standard errors too."""
    sampling = sample.sampling
    notes = []
    if errors and not sampling.is_classical:
        notes.append(linearisation.describe_errors(sample))
    if sampling.weights:
        notes.append(
            f"Sampling weights: {sample.provenance.label(sampling.weights)}. N is unweighted."
        )
    if sampling.subpopulation:
        notes.append(f"Respondents with {sample.provenance.with_labels(sampling.subpopulation)}.")
    return notes


class Moments(NamedTuple):
    mean: float
    sd: float


def moments(x: Floats, weights: Floats) -> Moments:
    """The weighted mean, and the standard deviation with the factor n / (n − 1)."""
    mean = np.average(x, weights=weights)
    variance = np.average((x - mean) ** 2, weights=weights) * len(x) / (len(x) - 1)
    return Moments(float(mean), float(np.sqrt(variance)))


def as_numbers(value: Value) -> Floats | None:
    """A column's numbers, or 0 and 1 for no and yes; None for any other answers."""
    return values.zero_one(value) if values.is_text(value) else values.numbers(value)


def correlation_influence(a: Floats, b: Floats, r: Floats | float) -> Floats:
    """Each row's influence on the correlation r of standardised a and b: ab − r (a² + b²) / 2."""
    influence = a * a  # The steps are in place, since new arrays would take most of the time.
    influence += b * b
    influence *= -r / 2
    influence += a * b
    return influence


def correlation_matrix(above: Floats, size: int) -> Floats:
    """The whole matrix, from its elements above the diagonal, row by row."""
    matrix = np.eye(size)
    upper = np.triu_indices(size, 1)
    matrix[upper] = above
    matrix.T[upper] = above
    return matrix
