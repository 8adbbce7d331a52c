"""Predictive checks: the survey's own shares beside those of surveys that the model replicates."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.settings import settings
from survey_stats.display.cells import percent
from survey_stats.display.result import FrameResult
from survey_stats.display.table import Row, Table
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.estimation.uncertainty import summarise_draws


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PredictiveCheck(FrameResult):
    """Per ``group`` and ``outcomes``: the ``observed`` share, and the replicates' 95% range."""

    source: str

    def summary(self) -> Table:
        table = self._figures[self._figures["observed"].notna()]
        rows = [
            Row(
                (
                    ", ".join(filter(None, [row.group, row.outcomes])),
                    percent(row.observed),
                    f"{percent(row.conf_low)} to {percent(row.conf_high)}",
                    "" if row.conf_low <= row.observed <= row.conf_high else "outside",
                )
            )
            for row in table.itertuples()
        ]
        header = ("Outcomes", "Observed", "95% of replicates", "")
        small = f"Groups of fewer than {settings.min_cell} respondents are left out."
        notes = [small] if len(table) < len(self._figures) else []
        return self._laid_out(f"{self.source} predictive check", header, rows, notes=notes)


def compare(
    fit: RegressionFit, replicates: Iterable[tuple[slice, np.ndarray]], by: str | None, source: str
) -> PredictiveCheck:
    """``replicates`` gives blocks of rows, with their outcomes as outcomes by draws by rows."""
    sample, family = fit.spec.sample, fit.spec.family
    labels = frames.column(sample.data, by) if by else pd.Series(["all"] * fit.nobs)
    groups = frames.as_answers(labels).remove_unused_categories()
    limits.COLUMNS.check(len(groups.categories), f"A check by {by!r}")
    members = groups.codes[:, None] == np.arange(len(groups.categories))
    weights = members * sample.weights[:, None]
    weights /= weights.sum(axis=0)
    bins = family.bins([sample.provenance.label(outcome.name) for outcome in family.outcomes])

    def shares(y: np.ndarray, rows: slice) -> np.ndarray:
        """Draws by groups by bins."""
        found = family.bin_of(y)
        return np.stack([(found == k) @ weights[rows] for k in range(len(bins))], axis=-1)

    simulated = np.sum([shares(y, rows) for rows, y in replicates], axis=0)
    observed = shares(family.y[:, None], slice(None))[0]
    observed[members.sum(axis=0) < settings.min_cell] = np.nan
    names = [f"{by} = {level}" if by else "" for level in groups.categories]
    table = pd.DataFrame(product(names, bins), columns=["group", "outcomes"])
    table["observed"] = observed.ravel()
    table = table.join(summarise_draws(simulated.reshape(len(simulated), -1)))
    return PredictiveCheck(source=source, caveats=fit.caveats, _figures=table)
