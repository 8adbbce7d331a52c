"""Cronbach's alpha and item-total correlations, from pairwise covariances as in R's psych."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from survey_stats.core import limits, options
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, OptionError, check_level, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data.scales import Scale
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data
from survey_stats.display.cells import fixed, interval, level_text
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.inference.respondents import design_notes, moments, respondents


@dataclass(frozen=True, repr=False, eq=False)
class Reliability(Publishable):
    """The result of `reliability`."""

    level: float
    record: Provenance
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    _scales: pd.DataFrame
    _items: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row per ``scale``: ``alpha``, its interval, and ``standardised`` alpha."""
        return self.record.marked(self._scales)

    def items(self) -> pd.DataFrame:
        """One row per ``item``, with its correlation with the rest and alpha without it."""
        return self.record.marked(self._items)

    def summary(self) -> Table:
        rows, label = [], self.record.label
        for scale in self._scales.itertuples():
            ends = interval(fixed(scale.conf_low, 3), fixed(scale.conf_high, 3))
            rows.append(
                Row(
                    (
                        label(scale.scale),
                        fixed(scale.nobs),
                        "",
                        "",
                        "",
                        fixed(scale.alpha, 3),
                        ends,
                    ),
                    "heading",
                )
            )
            for item in self._items[self._items["scale"] == scale.scale].itertuples():
                figures = (
                    fixed(item.mean, 2),
                    fixed(item.sd, 2),
                    fixed(item.item_total, 3),
                    fixed(item.alpha_without, 3),
                )
                rows.append(
                    Row(
                        (
                            label(item.item) + " (reversed)" * item.reversed,
                            fixed(item.nobs),
                            *figures,
                        ),
                        "indented",
                    )
                )
        header = (
            "",
            "N",
            "Mean",
            "SD",
            "Item-total r",
            "Alpha",
            f"{level_text(self.level)} interval",
        )
        return Table(
            "Reliability of the scales",
            header,
            tuple(rows),
            (*self.record.caveats, *self.warnings),
            self.notes,
        )


def _covariances(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each pair's covariance and correlation, among those who answered both."""
    known = 1.0 * ~np.isnan(x)
    x, weighted = np.nan_to_num(x - np.nanmean(x, axis=0)), known.T * weights
    total, count = weighted @ known, known.T @ known
    means = weighted @ x / total
    both, squares = x.T * weights @ x / total - means * means.T, weighted @ x**2 / total - means**2
    return both * count / (count - 1), both / np.sqrt(squares * squares.T)


def _alpha(covariance: Floats) -> float:
    k = len(covariance)
    return float(k / (k - 1) * (1 - np.trace(covariance) / covariance.sum())) if k > 1 else np.nan


@options.taking(Sampling)
def reliability(
    data: Data,
    scales: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    *,
    level: float = 0.95,
    **design: Any,
) -> Reliability:
    """Cronbach's alpha for each scale, with Feldt's interval, and each item's part in it.

    Parameters
    ----------
    data
        A frame or a design.
    scales
        Scales made by ``mean_of`` in `survey_stats.recode`, by default all; or a dict of lists of
        numeric items.
    level
        Of the intervals.
    **design

    Returns
    -------
    Reliability

    Examples
    --------
    >>> survey = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1] * 2, "b": [0, 0, 1, 0, 1, 1] * 2})
    >>> reliability(survey, {"both": ["a", "b"]}).tidy()["alpha"].round(6).tolist()
    [0.5]
    """
    check_level(level)
    sample = respondents(data, design)
    known = Scale.of(sample.data)
    if isinstance(scales, Mapping):
        known = {name: Scale(listed(items), (), None, ()) for name, items in scales.items()}
    elif scales is not None:
        for name in listed(scales):
            if name not in known:
                raise OptionError(
                    f"{name!r} is not a scale made by mean_of. For plain items pass a dict, such "
                    f'as {{"Trust": ["q1", "q2"]}}.'
                )
        known = {name: known[name] for name in listed(scales)}
    if not known or min(len(scale.items) for scale in known.values()) < 2:
        raise OptionError(
            "A scale needs two or more items. Make one with mean_of in ss.recode, or pass a dict "
            "of items."
        )
    totals, items = [], []
    for name, scale in known.items():
        if not isinstance(scales, Mapping):
            scale.check(name, sample.data)
        x = scale.scores(sample.data)
        answered = ~np.isnan(x)
        if (1 * answered.T @ answered).min() < limits.FEWEST_ROWS:
            raise DataError(
                f"Fewer than {limits.FEWEST_ROWS} respondents answered some pair of {name!r}'s "
                "items."
            )
        if flat := [
            item
            for item, own in zip(scale.items, x.T, strict=True)
            if np.nanmin(own) == np.nanmax(own)
        ]:
            raise DataError(
                f"Everyone gave the same answer to {listing(flat)}. Take it out of {name!r}."
            )
        covariance, correlation = _covariances(x, sample.weights)
        used, k, alpha = sample.weights[answered.any(axis=1)], len(scale.items), _alpha(covariance)
        df = used.sum() ** 2 / np.sum(used**2) - 1
        ends = 1 - (1 - alpha) * stats.f.ppf([(1 + level) / 2, (1 - level) / 2], df, df * (k - 1))
        totals.append((name, k, len(used), alpha, *ends, _alpha(correlation)))
        for j, item in enumerate(scale.items):
            rest, rows = np.delete(np.delete(covariance, j, 0), j, 1), answered[:, j]
            r = (covariance[j].sum() - covariance[j, j]) / np.sqrt(covariance[j, j] * rest.sum())
            items.append(
                (
                    name,
                    item,
                    item in scale.reverse,
                    rows.sum(),
                    *moments(x[rows, j], sample.weights[rows]),
                    r,
                    _alpha(rest),
                )
            )
    table = pd.DataFrame(
        items,
        columns=["scale", "item", "reversed", "nobs", "mean", "sd", "item_total", "alpha_without"],
    )
    backward = table.loc[table["item_total"] < -0.1, "item"]
    warnings = [
        f"{listing(backward)} goes against the rest of its scale. Check its reverse key."
    ] * bool(len(backward))
    notes = (
        "An item's r is with the sum of the others, and its alpha is the scale's without it.",
        *design_notes(sample, errors=False),
    )
    columns = ["scale", "items", "nobs", "alpha", "conf_low", "conf_high", "standardised"]
    return Reliability(
        level,
        sample.provenance,
        tuple(warnings),
        notes,
        pd.DataFrame(totals, columns=columns),
        table,
    )
