"""Adding the place model to a fit.

A regression by maximum likelihood, without group terms, is fitted again together with it. Any other
fit keeps its own draws, and the place effects are drawn given each of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survey_stats.core import limits, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.estimation.bayes.priors import LOGIT_SCALE, typical_changes
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.predictor import Predictor, blocks
from survey_stats.models.links import LOGIT, Link
from survey_stats.models.quantities import IndexQuantity, Quantity
from survey_stats.models.response import Response
from survey_stats.population.place_effects import (
    Covariates,
    PlaceEffects,
    PlaceModel,
    folds_of_places,
)
from survey_stats.population.places import Places

_FOLDS = 5
_PILOT_DRAWS = 50
"""The draws that stand for a fit's mean."""
_LARGEST_INDEX = 15
"""The largest index of a probability that a respondent is given."""


@dataclass(frozen=True, kw_only=True)
class _InLogOdds(Predictor):
    """A probability of another link, for a shift that is stated in log-odds."""

    inner: Predictor

    @property
    def link(self) -> Link:
        return LOGIT

    def values(self, data: pd.DataFrame) -> Floats:
        return self.inner.values(data)


@dataclass(frozen=True, kw_only=True)
class AreaModel:
    """A person's index is slope × the predictor's + intercept + the place's shift.

    It has a predictor for each of its quantities. Those are one outcome under different
    conditions, and share their place effects.
    """

    name: str
    seed: int
    places: Places
    predictors: Sequence[Predictor]
    intercepts: Floats
    """Draws by quantities."""
    slope: Floats
    effects: PlaceEffects | None

    def shift(self, areas: pd.DataFrame) -> Floats | None:
        """Draws by areas by subgroups; the last axis has one entry if the subgroups share it."""
        effects = self.effects
        subgroups = self.places.subgroups
        sd = self.places.area_sd
        if effects is None and not sd:
            return None
        count = len(subgroups.levels) if effects and subgroups else 1
        limits.STORED.check(
            len(self.slope) * len(areas) * count, "This simulation", "Ask for fewer draws or areas."
        )
        if effects is None:
            shift: Floats = np.zeros((len(self.slope), len(areas), 1))
        else:
            shift = effects.shift(areas)[..., None]
            if subgroups:
                gaps = (
                    effects.shift(areas.assign(**{subgroups.column: level}), subgroups.column)
                    for level in subgroups.levels
                )
                shift = shift + np.stack(list(gaps), axis=-1)
            shift *= effects.attenuation[:, None, None]
        if sd:
            assumed = self.places.assumed_shift(areas, len(shift), self.seed, self.name)
            link = self.predictors[0].link
            shift += assumed[..., None] / (link.logit_units if link.is_distribution else 1)
        return shift

    def fitted(self, data: pd.DataFrame, quantity: int) -> Floats:
        """Each respondent's mean prediction of one of its quantities."""
        predictor = self.predictors[quantity]
        found = np.empty(len(data))
        for rows in blocks(len(data), len(self.slope)):
            index = self.slope[:, None] * predictor.linear(data.iloc[rows])
            index += self.intercepts[:, [quantity]]
            if self.effects:
                shift = self.effects.shift(self.places.data.iloc[rows])
                index += self.effects.attenuation[:, None] * shift
            found[rows] = predictor.link.inverse(index).mean(axis=0)
        return found


def _linear(
    predictors: Sequence[Predictor], condition: Ints, data: pd.DataFrame, draws: int
) -> Floats:
    """Draws by rows, each row under the condition that it meets."""
    index = np.zeros((draws, len(data)))
    for k, predictor in enumerate(predictors):
        if (condition == k).any():
            index[:, condition == k] = predictor.linear(data[condition == k])
    if predictors[0].link.is_distribution:
        return index.clip(-_LARGEST_INDEX, _LARGEST_INDEX)
    return index


def _contrast_slope(model: PlaceModel, own: Floats, wanted: float) -> float:
    """What the fit's index is multiplied by, for its average effects to stay as they are.

    Place effects spread people's probabilities out, which by itself would shrink every contrast.
    """
    mode = model.mode
    link = model.link
    white = seeds.stream(0, "slope").standard_normal((len(mode.mean), 8))
    added = model.model.times(mode.mean[:, None] + mode.factor.coloured(white))
    centre = np.average(own, weights=model.weights)
    slope = 1.0
    for _ in range(8):
        index = (centre + slope * (own - centre))[:, None] + added
        slope = wanted / np.average(link.derivative(index).mean(axis=1), weights=model.weights)
        slope = float(np.clip(slope, 1, 2))
    return slope


@dataclass(frozen=True, kw_only=True)
class AreaModelFitter:
    """What all the area models of one simulation share."""

    fit: Fit
    places: Places
    draws: int
    seed: int

    @property
    def _factors(self) -> list[str]:
        """The wave and the subgroups, where the fit does not tell them apart itself."""
        factors = (self.places.waves, self.places.subgroups)
        names = [x.column for x in factors if x and len(x.levels) > 1]
        return [name for name in names if name not in self.fit.spec.settable]

    def _place_model(
        self, y: Floats, response: Response, covariates: Covariates, offset: Floats
    ) -> PlaceModel:
        model = PlaceModel(
            places=self.places,
            sample=self.fit.spec.sample,
            y=y,
            response=response,
            covariates=covariates,
            factors=self._factors,
            groups=self.places.pending,
            offset=offset,
        )
        return model.allowing_for_dispersion()

    def _predictors(self, fit: Fit, quantities: Sequence[Quantity], draws: int) -> list[Predictor]:
        parameters = fit.uncertainty.draws(draws, self.seed)
        return [fit._predictor(quantity, parameters, self.seed) for quantity in quantities]

    def area_model(self, quantities: Sequence[Quantity], name: str) -> AreaModel:
        fit = self.fit._without_groups(self.places.replaced)
        plain = AreaModel(
            name=name,
            seed=self.seed,
            places=self.places,
            predictors=self._predictors(fit, quantities, self.draws),
            intercepts=np.zeros((self.draws, len(quantities))),
            slope=np.ones(self.draws),
            effects=None,
        )
        quantity = quantities[0]
        if self.places.pending or self._factors:
            is_single_index = isinstance(quantity, IndexQuantity) and quantity.is_single_index
            if is_single_index and isinstance(fit, LikelihoodFit) and not self.fit.spec.groups:
                return self._refitted(plain, fit, quantity)
            return self._conditional(plain, fit, quantities)
        if self.places.area_sd and quantity.link.name != quantity.averages_link.name:
            in_log_odds = _InLogOdds(quantity=quantity, inner=plain.predictors[0])
            return replace(plain, predictors=[in_log_odds])
        return plain

    def _refitted(self, plain: AreaModel, fit: LikelihoodFit, quantity: Quantity) -> AreaModel:
        """Weak priors around the fit's own estimates keep a separated level finite."""
        spec = fit.spec
        estimate = fit.uncertainty.centre
        x = spec.equations[0].model_matrix.build(spec.sample.data)
        changes = typical_changes(x, spec.sample.unit_weights)
        changes = np.where(np.ptp(x, axis=0) == 0, 0.01, changes)
        covariates = Covariates(
            x=x,
            prior_mean=spec.of_equation(0, estimate),
            prior_precision=np.diag((changes * quantity.link.logit_units / LOGIT_SCALE) ** 2),
        )
        [offset] = spec.offsets()
        model = self._place_model(
            spec.observed(quantity), fit._response(quantity), covariates, offset
        )
        effects = model.effects(plain.name, self.draws, self.seed)
        ancillary = np.tile(spec.ancillary_of(estimate), (self.draws, 1))
        parameters = np.hstack([effects.coefficients, ancillary])
        return self._with_effects(plain, effects, [fit._predictor(quantity, parameters, self.seed)])

    def _conditional(self, plain: AreaModel, fit: Fit, quantities: Sequence[Quantity]) -> AreaModel:
        """The fit's index is an offset, and the place effects are drawn given each draw of it."""
        data = fit.spec.sample.data
        link = quantities[0].link
        observed = np.array([fit.spec.observed(quantity) for quantity in quantities])
        condition = np.isnan(observed).argmin(axis=0)

        def pilot(source: Fit) -> Floats:
            predictors = self._predictors(source, quantities, _PILOT_DRAWS)
            return _linear(predictors, condition, data, _PILOT_DRAWS)

        index = pilot(fit)
        own = offset = reference = index.mean(axis=0)
        unseen = fit._left_out(folds_of_places(self.places, _FOLDS, self.seed), quantities[0])
        if unseen is not None:
            log_odds = np.log(unseen / (1 - unseen + 1e-12) + 1e-12)
            offset = log_odds.clip(-_LARGEST_INDEX, _LARGEST_INDEX)
            # With predictors of whole areas, a learner has learnt part of their effects itself.
            of_areas = fit.spec.variables.keys() & set(self.places.population.areas.columns)
            reference = offset if of_areas else own - np.mean(own - offset)
        covariates = Covariates.independent(np.eye(len(quantities))[condition], sd=5.0 * link.scale)
        response = fit._response(quantities[0])
        model = self._place_model(np.nansum(observed, axis=0), response, covariates, offset)
        slope = 1.0  # Place effects shrink no ratio of means, and no difference between them.
        if link.is_distribution:
            density = link.derivative(index if fit is self.fit else pilot(self.fit)).mean(axis=0)
            slope = _contrast_slope(model, own, np.average(density, weights=model.weights))

        def changes(rows: slice) -> Floats:
            index = _linear(plain.predictors, condition[rows], data.iloc[rows], self.draws)
            return slope * index - reference[rows]

        linear_terms = model.linear_terms(changes, self.draws)
        effects = model.effects(plain.name, self.draws, self.seed, linear_terms)
        with_effects = self._with_effects(plain, effects, plain.predictors)
        intercepts = with_effects.intercepts + effects.attenuation[:, None] * effects.coefficients
        return replace(with_effects, intercepts=intercepts, slope=slope * with_effects.slope)

    def _with_effects(
        self, plain: AreaModel, effects: PlaceEffects, predictors: Sequence[Predictor]
    ) -> AreaModel:
        """The overall level is left to calibration, which moves the uncertain areas most."""
        level = effects.level if self.places.pending else 0
        return replace(
            plain,
            predictors=predictors,
            intercepts=plain.intercepts + (effects.lift - effects.attenuation * level)[:, None],
            slope=effects.attenuation,
            effects=effects,
        )
