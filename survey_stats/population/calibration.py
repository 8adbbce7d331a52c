"""Shifting areas' means, draw by draw, until they add up to a figure that is known otherwise.

The shift is on the scale of a link: the log-odds of a share, the log of a rate.
"""

from dataclasses import dataclass

import numpy as np

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Mask
from survey_stats.designs import linearisation
from survey_stats.models.links import Link
from survey_stats.population.direct import Respondents, weighted_means
from survey_stats.population.engine import Sums
from survey_stats.population.places import Places

_FEWEST = 30
"""Respondents, for their weighted mean to be worth matching."""
_BEYOND_CHANCE = 2.58


def _indices(sums: Sums, scenario: int, link: Link) -> tuple[Floats, Floats]:
    """The index and the people of each subgroup, or of everyone if there are no subgroups."""
    groups = slice(1 if sums.events.shape[1] > 1 else 0, None)
    people = sums.people[scenario, groups]
    return link.index_of(sums.events[scenario, groups] / np.maximum(people, 1e-300)), people


def shifted(sums: Sums, shift: Floats, link: Link) -> Sums:
    """With these added to the index, areas by draws, in every scenario and subgroup."""
    events = np.empty_like(sums.events)
    for scenario in range(len(events)):
        index, people = _indices(sums, scenario, link)
        parts = people * link.inverse(index + shift)
        events[scenario, -len(parts) :] = parts
        events[scenario, 0] = parts.sum(axis=0)
    return Sums(events, sums.people, sums.reached)


def total(sums: Sums, people: Floats) -> Floats:
    """The baseline's mean among these numbers of people in each area, for each draw."""
    return np.asarray(people @ sums.events[0, 0] / (people @ sums.people[0, 0]))


def mobility(sums: Sums, link: Link) -> Floats:
    """How far each area moves: in proportion to its own uncertainty."""
    index = link.index_of(sums.events[0, 0] / np.maximum(sums.people[0, 0], 1e-300))
    return np.asarray(index.std(axis=1) + 1e-3 * link.scale)


def shift_to(sums: Sums, people: Floats, wanted: Floats, link: Link) -> Floats:
    """The shift, areas by draws, at which the `total` is the wanted one. By Newton's method."""
    counted = people > 0
    moves = mobility(sums, link)
    moves = moves / np.average(moves, weights=people)
    start, members = (x[:, counted] for x in _indices(sums, 0, link))
    weights = people[counted] / people.sum()
    everyone = weights @ members.sum(axis=0)
    amount = np.zeros(len(wanted))
    for _ in range(50):
        index = start + np.outer(moves[counted], amount)
        reached = weights @ np.sum(members * link.inverse(index), axis=0) / everyone
        if np.abs(reached - wanted).max() < 1e-8 * link.scale:
            break
        slope = weights * moves[counted] @ np.sum(members * link.derivative(index), axis=0)
        reached_index = link.function(reached)
        gap = (link.function(wanted) - reached_index) * link.derivative(reached_index)
        amount += (gap * everyone / slope).clip(-2 * link.scale, 2 * link.scale)
    return np.outer(moves, amount)


def coupled(
    totals: Floats, *, estimate: float, std_error: float, noise: Floats, link: Link
) -> Floats:
    """Draws with this mean and error, which keep as much of the model's own as fits.

    An efficient estimate's error is part of a less efficient one's, and the rest is independent.
    """
    own = link.function(totals) - link.function(totals).mean()
    goal = link.function(np.asarray(estimate))
    wanted = std_error / link.derivative(goal)
    spread = own.std() + 1e-12 * link.scale
    rest = np.sqrt(max(wanted**2 - spread**2, 0)) * (noise - noise.mean())
    deviations = own * min(wanted / spread, 1) + rest
    centre = goal
    for _ in range(4):
        centre = centre + goal - link.function(link.inverse(centre + deviations).mean())
    return np.asarray(link.inverse(centre + deviations))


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
    link: Link,
    rng: np.random.Generator,
) -> SurveyTarget | None:
    """Draws of the design-weighted mean among those who live in these areas.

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
    ([mean], [error]), ([predicted], [chance]), (_, [residual_error]) = means
    gap = totals.mean() - predicted
    adjusted = stated_shares or abs(gap) > _BEYOND_CHANCE * chance + 0.001 * link.scale
    if adjusted:
        low, high = link.bounds
        mean = np.clip(mean + gap, low + 1e-6, high - 1e-6)
        error = residual_error
    df = linearisation.design_df(sample) or len(sample.units.stratum) - 1
    # The model's total is the less certain only where the survey has missed many of the areas.
    error = max(error, totals.std())
    noise = rng.standard_t(df, len(totals))
    draws = coupled(totals, estimate=mean, std_error=error, noise=noise, link=link)
    return SurveyTarget(draws, adjusted)
