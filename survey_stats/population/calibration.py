"""Shifting areas' log-odds, draw by draw, until they add up to a share that is known otherwise."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Mask
from survey_stats.models import covariance
from survey_stats.population.direct import Respondents, weighted_means
from survey_stats.population.engine import Sums
from survey_stats.population.places import Places

_FEWEST = 30
"""Respondents, for their weighted share to be worth matching."""
_BEYOND_CHANCE = 2.58


def _odds(sums: Sums, scenario: int) -> tuple[Floats, Floats]:
    """The odds and the people of each subgroup, or of everyone if there are no subgroups."""
    groups = slice(1 if sums.events.shape[1] > 1 else 0, None)
    events, people = sums.events[scenario, groups], sums.people[scenario, groups]
    share = (events / np.maximum(people, 1e-300)).clip(1e-12, 1 - 1e-12)
    return share / (1 - share), people


def shifted(sums: Sums, shift: Floats) -> Sums:
    """With these added to the log-odds, areas by draws, in every scenario and subgroup."""
    events, factor = np.empty_like(sums.events), np.exp(shift)
    for scenario in range(len(events)):
        odds, people = _odds(sums, scenario)
        parts = people - people / (1 + odds * factor)
        events[scenario, -len(parts) :] = parts
        events[scenario, 0] = parts.sum(axis=0)
    return Sums(events, sums.people, sums.reached)


def total(sums: Sums, people: Floats) -> Floats:
    """The baseline's share among these numbers of people in each area, for each draw."""
    return np.asarray(people @ sums.events[0, 0] / (people @ sums.people[0, 0]))


def mobility(sums: Sums) -> Floats:
    """How far each area moves: in proportion to its own uncertainty, in log-odds."""
    shares = (sums.events[0, 0] / np.maximum(sums.people[0, 0], 1e-300)).clip(1e-12, 1 - 1e-12)
    return np.asarray(special.logit(shares).std(axis=1) + 1e-3)


def shift_to(sums: Sums, people: Floats, wanted: Floats) -> Floats:
    """The shift, areas by draws, at which the `total` is the wanted one. By Newton's method."""
    counted, moves = people > 0, mobility(sums)
    moves = moves / np.average(moves, weights=people)
    odds, members = (x[:, counted] for x in _odds(sums, 0))
    weights, amount = people[counted] / people.sum(), np.zeros(len(wanted))
    everyone = weights @ members.sum(axis=0)
    for _ in range(50):
        against = 1 / (1 + odds * np.exp(np.outer(moves[counted], amount)))
        reached = 1 - weights @ np.sum(members * against, axis=0) / everyone
        if np.abs(reached - wanted).max() < 1e-8:
            break
        slope = weights * moves[counted] @ np.sum(members * against * (1 - against), axis=0)
        gap = (special.logit(wanted) - special.logit(reached)) * reached * (1 - reached)
        amount += (gap * everyone / slope).clip(-2, 2)
    return np.outer(moves, amount)


def coupled(totals: Floats, estimate: float, std_error: float, noise: Floats) -> Floats:
    """Draws of a share with this mean and error, which keep as much of the model's own as fits.

    An efficient estimate's error is part of a less efficient one's, and the rest is independent.
    """
    own = special.logit(totals) - special.logit(totals).mean()
    wanted, spread = std_error / (estimate * (1 - estimate)), own.std() + 1e-12
    rest = np.sqrt(max(wanted**2 - spread**2, 0)) * (noise - noise.mean())
    deviations = own * min(wanted / spread, 1) + rest
    centre = special.logit(estimate)
    for _ in range(4):
        centre += special.logit(estimate) - special.logit(special.expit(centre + deviations).mean())
    return np.asarray(special.expit(centre + deviations))


def represented(places: Places) -> Mask:
    """The areas that a weighted survey stands for: those of the regions that it reached."""
    if not (levels := list(places.terms.units.columns[:1].difference(places.terms.alias))):
        return np.full(len(places.population.universe), (places.area_of_row >= 0).any())
    ours, theirs = (
        frames.as_answers(x[levels[0]]) for x in (places.population.universe, places.data)
    )
    return np.asarray(ours.isin(theirs.categories))


@dataclass(frozen=True)
class SurveyTarget:
    draws: Floats
    adjusted: bool
    """Whether the weighted share was first adjusted to the population's make-up."""


def survey_target(
    respondents: Respondents,
    areas: Mask,
    *,
    fitted: Floats,
    totals: Floats,
    stated_shares: bool,
    rng: np.random.Generator,
) -> SurveyTarget | None:
    """Draws of the design-weighted share among those who live in these areas.

    The model's total less its weighted mean over the respondents is the gap between the
    population's make-up and the weighted survey's. Where that is beyond chance, the weights have
    not done the population's job, and it is added: the generalised regression estimate.
    """
    places, sample, y = respondents.places, respondents.sample, respondents.y
    features = places.terms.features
    unplaced = places.data[features.area].isna().to_numpy()
    if features.regions.name is not None:
        unplaced = unplaced & (features.rows(places.data) < len(features.log_size) - 1)
    inside = (np.append(areas, False)[places.area_of_row] | unplaced) & ~np.isnan(y)
    if inside.sum() < _FEWEST or np.ptp(y[inside]) == 0:
        return None
    means = (weighted_means(x, inside - 1, 1, sample) for x in (y, fitted, y - fitted))
    ([share], [error]), ([predicted], [chance]), (_, [residual_error]) = means
    gap = totals.mean() - predicted
    adjusted = stated_shares or abs(gap) > _BEYOND_CHANCE * chance + 0.001
    if adjusted:
        share, error = np.clip(share + gap, 1e-6, 1 - 1e-6), residual_error
    df = covariance.design_df(sample) or len(sample.units.stratum) - 1
    # The model's total is the less certain only where the survey has missed many of the areas.
    error = max(error, totals.std())
    return SurveyTarget(coupled(totals, share, error, rng.standard_t(df, len(totals))), adjusted)
