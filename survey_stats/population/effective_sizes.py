"""Respondents of one cluster are alike, so their area's mean is noisier than it looks."""

import numpy as np
import pandas as pd

from survey_stats.models.links import LOGIT
from survey_stats.models.response import Response
from survey_stats.population.direct import Respondents
from survey_stats.population.place_effects import Covariates, PlaceModel


def _correlation_of_events(respondents: Respondents) -> float:
    """Within clusters, from a multilevel logit."""
    y = respondents.y
    model = PlaceModel(
        places=respondents.places,
        sample=respondents.sample,
        y=y,
        response=Response.yes_no(LOGIT),
        covariates=Covariates.independent(np.ones((len(y), 1)), sd=5.0),
        factors=(),
        groups=respondents.places.groups,
    )
    variance = np.exp(2 * model.mode.point[-1]) * np.nanvar(y)
    return float(variance / (1 + variance))


def _correlation_of_amounts(respondents: Respondents) -> float:
    """Within clusters, by the analysis of variance of clusters nested in areas."""
    places = respondents.places
    rows = pd.DataFrame(
        {"y": respondents.y, "area": places.area_of_row, "cluster": places.clusters}
    )
    rows = rows[rows["y"].notna() & (rows["area"] >= 0)]
    by_area = rows.groupby("area")["y"]
    by_cluster = rows.groupby(["area", "cluster"])["y"]
    within_df = len(rows) - by_cluster.ngroups
    between_df = len(rows) - np.sum(by_cluster.transform("size") / by_area.transform("size"))
    if within_df == 0 or between_df < 1e-9:
        return 0.0
    within = np.sum((rows["y"] - by_cluster.transform("mean")) ** 2) / within_df
    squares = np.sum((rows["y"] - by_area.transform("mean")) ** 2)
    between = (squares - within * (len(rows) - by_area.ngroups)) / between_df
    return float(between / (between + within)) if between > 0 else 0.0


def allowing_for_clusters(
    respondents: Respondents, sizes: pd.Series, *, is_share: bool
) -> pd.Series:
    """The chosen areas' effective sizes, from those under the weights alone."""
    places = respondents.places
    if places.clusters is None:
        return sizes
    if is_share:
        correlation = _correlation_of_events(respondents)
    else:
        correlation = _correlation_of_amounts(respondents)
    weights = pd.Series(np.where(np.isnan(respondents.y), 0, respondents.sample.unit_weights))
    by_cluster = weights.groupby([places.area_of_row, places.clusters]).sum()
    concentration = (by_cluster**2).groupby(level=0).sum() / by_cluster.groupby(level=0).sum() ** 2
    own = concentration.reindex(np.flatnonzero(places.population.chosen)).to_numpy()
    return 1 / ((1 - correlation) / sizes + correlation * own)
