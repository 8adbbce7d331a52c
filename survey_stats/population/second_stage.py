"""Place effects for a fit that has none: a second logit, on log-odds that the fit has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.models import people
from survey_stats.models.contract import Fit, Predictor, blocks
from survey_stats.models.groups import levels_of
from survey_stats.models.place_effects import Covariates, PlaceEffects
from survey_stats.population.places import Places

_FOLDS = 5


def log_odds(p: Floats) -> Floats:
    return np.asarray(special.logit(p.clip(1e-300, 1 - 1e-16)))


def _folds(places: Places, seed: int) -> Ints:
    """Whole places, dealt out by size. A row of unknown place goes by itself."""
    finest = max(places.staged, key=lambda group: len(group.levels))
    place = levels_of(finest.term, places.data)[0]
    place[place < 0] = place.max() + 1 + np.arange(np.sum(place < 0))
    sizes = np.bincount(place)
    order = np.lexsort((seeds.stream(seed, "place folds").random(len(sizes)), -sizes))
    return np.asarray((np.argsort(order) % _FOLDS)[place])


@dataclass(frozen=True)
class SecondStage:
    """A draw's log-odds become offset + slope × the fit's own, plus the places' effects.

    Each of the fit's draws is first centred on the survey, so the intercept's error counts once.
    """

    effects: PlaceEffects
    offset: Floats
    failures: int

    @classmethod
    def of(
        cls,
        fit: Fit,
        predictor: Predictor,
        places: Places,
        outcome: str | None,
        draws: int,
        seed: int,
    ) -> "SecondStage":
        y, fold = fit.happened(outcome), _folds(places, seed)
        weights = fit.sample.unit_weights * ~np.isnan(y)
        unseen, failures = np.empty(fit.nobs), 0
        for k, p in enumerate(fit.left_out([fold == k for k in range(fold.max() + 1)], outcome)):
            failures += p is None
            own = log_odds(fit.predict(outcome=outcome).to_numpy() if p is None else p).clip(
                -15, 15
            )
            unseen[fold == k] = (own - np.average(own, weights=weights))[fold == k]
        x = Covariates(
            np.tile([0, 1], (fit.nobs, 1)),
            np.column_stack([np.ones(fit.nobs), unseen]),
            np.array([0.0, 1.0]),
            np.array([5.0, 0.5]),
        )
        effects = places.effects("second stage", x, y, weights, places.staged, draws, seed)
        data, weights, _ = people.merge_alike(
            fit.sample.data[fit.settable], weights, np.zeros(fit.nobs, np.intp)
        )
        mean = sum(
            log_odds(predictor.probability(data.iloc[rows])).clip(-15, 15) @ weights[rows]
            for rows in blocks(len(data), draws)
        )
        intercept, slope = effects.coefficients.T
        return cls(effects, intercept - slope * mean / weights.sum(), failures)

    @property
    def slope(self) -> Floats:
        return self.effects.coefficients[:, 1]

    @property
    def note(self) -> str:
        spreads = ", ".join(
            f"{group.term.name} {sd:.2f}"
            for group, sd in zip(self.effects.groups, self.effects.sd.mean(axis=0), strict=True)
        )
        failed = f" {self.failures} of its refits failed, and used the whole fit." * bool(
            self.failures
        )
        return (
            "Place effects come from a second stage, whose slope on the model's log-odds is "
            f"{self.slope.mean():.2f} "
            f"(SD {self.slope.std():.2f}). Their SDs in log-odds: {spreads}.{failed}"
        )
