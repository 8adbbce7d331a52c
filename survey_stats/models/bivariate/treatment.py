"""The effect of the treatment in a recursive model, as a function of the parameters."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats
from survey_stats.models.bivariate import cdf
from survey_stats.models.bivariate.system import SystemFit, Treatment
from survey_stats.models.contract import blocks


@dataclass(frozen=True)
class TreatmentEffect:
    """Weighted averages over the fitted rows. Each method maps draws to one column of effects."""

    fit: SystemFit
    treatment: Treatment

    def overall(self, parameters: Floats) -> Floats:
        """The mean of Φ(index with the treatment) − Φ(index without)."""
        return self._mean(parameters, treated_only=False)

    def on_treated(self, parameters: Floats) -> Floats:
        """The same among the treated, whose errors are conditioned on their having been treated."""
        return self._mean(parameters, treated_only=True)

    def _mean(self, parameters: Floats, treated_only: bool) -> Floats:
        cause, sample = self.treatment.equation, self.fit.sample
        predictor = self.fit.predictor(parameters, seeds.DEFAULT_SEED)
        chosen = self.fit.observed[cause] == 1 if treated_only else slice(None)
        people, weights = sample.data[chosen], sample.weights[chosen]
        total = np.zeros(len(parameters))
        for rows in blocks(len(people), len(parameters)):
            without, given = (
                predictor.index(1 - cause, people.iloc[rows], {cause: v}) for v in (False, True)
            )
            if treated_only:
                own = predictor.index(cause, people.iloc[rows], {})
                without, given = (
                    np.exp(cdf.log_cdf(own, index, parameters[:, -1]) - special.log_ndtr(own))
                    for index in (without, given)
                )
            else:
                without, given = special.ndtr(without), special.ndtr(given)
            total += (given - without) @ weights[rows]
        return (total / weights.sum())[:, None]
