"""Summing over a skeleton of the census cells, in each area where that is shown to be accurate.

Skeletons of three sizes are learnt from made-up places, and tested on others under each real area's
weights. An area takes the smallest that passes, or else the sum over every cell. No area's figure
depends on which others are chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from survey_stats.core import seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.population.kernel_calls import AreaBatch, CellModel, Summer
from survey_stats.population.skeleton import Skeleton
from survey_stats.population.sums import Sums

FEWEST_AREAS = 500
_FEWEST_CELLS = 200
_FEWEST_DRAWS = 100
"""With fewer of any of these, summing every cell is as quick."""
_MOST_COMBINATIONS = 64
"""Of modelled predictors' levels. The examples must show each in many draws."""
_EXAMPLES = 1600
_WIDEST_LOG_ODDS = 3
"""Of an example's typical cell. Further out, a curve has the shape that it has there."""
_TOLERANCE = 6e-4
"""In log-odds, which is 0.015 points at most. The worst of 1,000 draws may be twice as far off."""


def _example_terms(model: CellModel, census: Ints) -> Floats:
    """What these census cells would add to the sums in made-up places: examples by cells.

    They are scaled so that an error in them is about that in an area's log-odds.
    """
    rng = seeds.stream(0, "skeleton")
    count = max(_EXAMPLES // model.combinations, _FEWEST_DRAWS)
    link = model.link
    some = model.of_draws(np.arange(count) % model.draws).of_cells(census)
    shape = (count, model.combinations, len(census))

    typical = some.modelled_cell.mean(axis=2)
    people = some.modelled_shares(rng.uniform(-1, 1, typical.shape) * _WIDEST_LOG_ODDS - typical)
    if some.condition is not None:
        people = people * some.condition.reshape(shape)
    if model.has_modelled_base:  # An error counts for more among fewer people.
        people = people / np.maximum(people.mean(axis=2, keepdims=True), 1e-30)

    unit = link.scale / link.logit_units
    centre = rng.uniform(-1, 1, (*shape[:2], 1)) * _WIDEST_LOG_ODDS * unit
    index = some.index.reshape(shape)
    slope = unit * link.derivative(centre)
    if not link.is_distribution:  # Its slope is not held under a quarter, as the logistic's is.
        slope = slope / 4
    terms = link.inverse(index + (centre - index.mean(axis=2, keepdims=True)))
    terms -= link.inverse(centre)
    terms /= slope
    terms *= people
    terms[::4] = people[::4]
    return terms.reshape(-1, len(census))


@dataclass(frozen=True, kw_only=True)
class _AbridgedSummer:
    abridged: Sequence[tuple[Skeleton, Summer]]
    """The smallest first."""
    exact: Summer

    def __call__(self, weights: Floats, areas: AreaBatch) -> Sums:
        waiting = np.arange(len(weights))
        parts = []
        for skeleton, abridged in self.abridged:
            is_accurate = skeleton.worst_errors(weights[waiting]) <= _TOLERANCE
            own, waiting = waiting[is_accurate], waiting[~is_accurate]
            if len(own):
                parts.append((own, abridged(skeleton.weights(weights[own]), areas.only(own))))
        if len(waiting):
            parts.append((waiting, self.exact(weights[waiting], areas.only(waiting))))
        return Sums.joined(parts)


def summer(importance: Floats, model: CellModel) -> Summer:
    """The abridged sum, or the exact one where nothing would be gained."""
    exact = model.summer()
    is_small = model.census < _FEWEST_CELLS or model.draws < _FEWEST_DRAWS
    if is_small or model.combinations > _MOST_COMBINATIONS or model.tilts_the_census:
        return exact
    terms_of = partial(_example_terms, model)
    skeletons = Skeleton.ever_finer(terms_of, importance, model.census_subgroups)
    abridged = [(x, model.of_cells(x.kept).summer()) for x in skeletons if x.is_worthwhile]
    return _AbridgedSummer(abridged=abridged, exact=exact) if abridged else exact
