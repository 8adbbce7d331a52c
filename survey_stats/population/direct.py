"""The survey's own weighted shares or means, by area or region."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.designs import linearisation
from survey_stats.designs.sample import Sample
from survey_stats.multilevel.model import indicators
from survey_stats.population.places import Places


class DirectEstimates(NamedTuple):
    means: Floats
    std_errors: Floats


def weighted_means(values: Floats, domain: Ints, count: int, sample: Sample) -> DirectEstimates:
    """Each domain's weighted mean and its design-based standard error. A row of −1 is in none."""
    members = indicators(np.where(np.isnan(values), -1, domain), count)
    members = sparse.diags_array(sample.unit_weights) @ members
    totals = np.where(members.sum(axis=0) > 0, members.sum(axis=0), np.nan)
    means = np.nan_to_num(values) @ members / totals
    scores = members.toarray() * np.nan_to_num((values[:, None] - means) / totals)
    errors = np.sqrt(np.diag(linearisation.score_variance(scores, sample)))
    return DirectEstimates(means, errors * totals / totals)  # NaN for an empty domain.


@dataclass(frozen=True, kw_only=True)
class Respondents:
    """Where the respondents live, and what those of one wave said."""

    places: Places
    sample: Sample
    observed: Floats
    """What the quantity is the mean of; NaN where its condition is not met."""
    wave: str | None

    @property
    def y(self) -> Floats:
        return np.where(self.places.in_wave(self.wave), self.observed, np.nan)

    def by_area(self, chosen: Mask) -> pd.DataFrame | None:
        """Each area's ``respondents`` in any wave; and for this one, its ``answers``, their
        weighted ``mean`` and ``variance``, and their effective ``size``."""
        if not self.places.terms.with_areas:
            return None
        members = indicators(self.places.area_of_row, len(chosen))[:, chosen]
        answered = ~np.isnan(self.y)
        weights = self.sample.unit_weights * answered
        total = weights @ members
        y = np.nan_to_num(self.y)
        with np.errstate(invalid="ignore"):
            means = weights * y @ members / total
            deviations = y - members @ np.nan_to_num(means)
            figures = {
                "respondents": (~np.isnan(self.observed) @ members).astype(int),
                "answers": (answered @ members).astype(int),
                "mean": means,
                "variance": weights * deviations**2 @ members / total,
                "size": total**2 / (weights**2 @ members),
            }
        return pd.DataFrame(figures)

    def region_of_row(self, level: str) -> pd.Series:
        """A respondent of unknown area may still have said their region."""
        population = self.places.population
        data = self.places.data
        settled = population.universe[level].array.take(self.places.area_of_row, allow_fill=True)
        settled = pd.Series(settled).astype(object)
        if level not in data.columns:
            return settled
        return settled.where(data[population.area].notna(), data[level])
