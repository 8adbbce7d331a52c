"""Predictive checks: the survey's own shares beside those of surveys that the model replicates."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.settings import settings
from survey_stats.display.cells import percent
from survey_stats.display.table import Displayed, Row, Table
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.uncertainty import summarise_draws


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck(Displayed):
    source: str
    caveats: tuple[str, ...]
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """Per ``group`` and ``outcomes``: the ``observed`` share, and the replicates' 95% range."""
        return self._table.copy()

    def summary(self) -> Table:
        table = self._table[self._table["observed"].notna()]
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
        notes = (small,) * (len(table) < len(self._table))
        return Table(f"{self.source} predictive check", header, tuple(rows), self.caveats, notes)


def compare(
    fit: ParametricFit, replicates: Iterable[tuple[slice, np.ndarray]], by: str | None, source: str
) -> PredictiveCheck:
    """``replicates`` gives blocks of rows, with their outcomes as equations by draws by rows."""
    labels = frames.column(fit.sample.data, by) if by else pd.Series(["all"] * fit.nobs)
    groups = frames.as_answers(labels).remove_unused_categories()
    limits.COLUMNS.check(len(groups.categories), f"A check by {by!r}")
    members = groups.codes[:, None] == np.arange(len(groups.categories))
    weights = members * fit.sample.weights[:, None]
    weights /= weights.sum(axis=0)
    patterns = np.array(list(product([1, 0], repeat=len(fit.equations))))

    def shares(y: np.ndarray, rows: slice) -> np.ndarray:
        """Draws by groups by patterns."""
        return np.stack(
            [(y == p[:, None, None]).all(axis=0) @ weights[rows] for p in patterns], axis=-1
        )

    simulated = np.sum([shares(y, rows) for rows, y in replicates], axis=0)
    observed = shares(fit.observed[:, None], slice(None))[0]
    observed[members.sum(axis=0) < settings.min_cell] = np.nan
    names = [fit.sample.provenance.label(equation.outcome.name) for equation in fit.equations]
    texts = [
        "; ".join(f"{name}: {'yes' if y else 'no'}" for name, y in zip(names, p, strict=True))
        for p in patterns
    ]
    table = pd.DataFrame(
        product([f"{by} = {level}" if by else "" for level in groups.categories], texts),
        columns=["group", "outcomes"],
    )
    table = table.assign(observed=observed.ravel()).join(
        summarise_draws(simulated.reshape(len(simulated), -1))
    )
    return PredictiveCheck(source, fit.caveats, fit.marked(table))
