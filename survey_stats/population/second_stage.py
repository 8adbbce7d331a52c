"""Place effects for a fit that has none: a second logit, on log-odds that the fit has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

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


def _sums_by_place(
    fit: Fit, predictor: Predictor, weights: Floats, place: Ints, count: int, draws: int
) -> Floats:
    """The respondents' weighted log-odds, draws by places."""
    data, weights, place = people.merge_alike(fit.sample.data[fit.settable], weights, place)
    members = sparse.csr_array((weights, (np.arange(len(data)), place)), (len(data), count))
    parts = (
        log_odds(predictor.probability(data.iloc[rows])).clip(-15, 15) @ members[rows]
        for rows in blocks(len(data), draws)
    )
    return np.asarray(sum(parts))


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
        name: str = "",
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
        effects = places.effects(f"second stage{name}", x, y, weights, places.staged, draws, seed)
        own_places = fit.variables.keys() & set(places.population.areas.columns)
        finest, place = effects.groups[-1], np.full(fit.nobs, -1)
        if own_places:
            codes, levels = levels_of(finest.term, places.data)
            place = np.append(finest.positions(levels), -1)[codes]
        totals = np.bincount(place + 1, weights, len(finest.levels) + 1)
        sums = _sums_by_place(fit, predictor, weights, place + 1, len(totals), draws)
        mean, (intercept, slope) = sums.sum(axis=1) / totals.sum(), effects.coefficients.T
        if own_places:
            # With predictors of whole areas the fit has itself learnt part of a sampled place's
            # effect. Each draw gives that back, as far as the place's respondents settle its level.
            gap = (sums - np.bincount(place + 1, weights * unseen, len(totals)))[:, 1:] / totals[1:]
            size = totals[1:] ** 2 / np.bincount(place + 1, weights**2, len(totals))[1:]
            share = np.average(np.nan_to_num(y), weights=weights)
            signal = size * share * (1 - share) * effects.sd[:, -1:] ** 2
            learnt = slope[:, None] * (gap - mean[:, None]) * signal / (1 + signal)
            effects.effects[-1][:, : len(size)] -= learnt
        return cls(effects, intercept - slope * mean, failures)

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
