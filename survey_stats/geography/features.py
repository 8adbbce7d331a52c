"""What the place model knows of each area: its size, its context, and where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from survey_stats.core import frames, parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.geography.bases import context_basis, spatial_basis
from survey_stats.geography.territory import CodeIndex, atlas_of


@dataclass(frozen=True, kw_only=True, eq=False)
class AreaFeatures:
    """A row for each area; then for each region, its people's mean; and last, one of zeros.

    A respondent whose area is unknown, or is not among these, takes their region's row.
    """

    codes: pd.Index
    regions: pd.Index
    """Named for their level, if there is one."""
    log_size: Floats
    """About that of the typical area."""
    context: Floats
    space: Floats

    @classmethod
    def of(
        cls,
        codes: pd.Index,
        *,
        region: pd.Series | None,
        people: Floats,
        context: Sequence[Floats] | None,
        locations: Floats | None,
    ) -> "AreaFeatures":
        count = len(codes)
        sizes = np.where(people > 0, people, np.nan)
        typical = np.nanmedian(sizes) if (people > 0).any() else 1
        sizes = np.where(np.isnan(sizes), typical, sizes)
        answers = frames.as_answers(pd.Series(np.nan, codes) if region is None else region)
        answers = answers.remove_unused_categories()

        def extended(columns: Floats) -> Floats:
            known = np.asarray(np.isfinite(columns).all(axis=1))
            weights = pd.Series(sizes * known)
            weighted = pd.DataFrame(np.nan_to_num(columns)).mul(weights, axis=0)
            sums = weighted.groupby(answers.codes).sum()
            means = sums.div(weights.groupby(answers.codes).sum(), axis=0)
            means = means.drop(-1, errors="ignore").reindex(range(len(answers.categories) + 1))
            rest = means.fillna(0).to_numpy()
            return np.vstack([np.where(known[:, None], columns, rest[answers.codes]), rest])

        nothing = np.empty((count, 0))
        log_size = np.log(sizes / np.median(sizes)).clip(-4, 6)
        with parallel.single_threaded():  # Eigenvectors' last digits depend on BLAS's threads.
            of_context = nothing if context is None else context_basis(context, np.log(sizes))
            of_space = nothing if locations is None else spatial_basis(locations)
        return cls(
            codes=codes,
            regions=pd.Index(answers.categories, name=None if region is None else region.name),
            log_size=extended(log_size[:, None])[:, 0],
            context=extended(of_context),
            space=extended(of_space),
        )

    @property
    def area(self) -> str:
        return str(self.codes.name)

    @cached_property
    def index(self) -> CodeIndex:
        return CodeIndex(self.codes, atlas_of(self.codes))

    def standard_codes(self, column: pd.Series) -> pd.api.extensions.ExtensionArray:
        """Areas' codes as the population writes them. Those that it lacks stay as they are."""
        answers = frames.as_answers(column)
        rows = self.index.positions(answers.categories)
        ours = self.codes[rows].astype(str)
        standard = pd.array(np.where(rows < 0, answers.categories, ours), dtype="str")
        return standard.take(answers.codes, allow_fill=True)

    def rows(self, data: pd.DataFrame) -> Ints:
        """The row of features for each row of the data."""
        rows = np.full(len(data), -1)
        if self.area in data.columns:
            rows = self.index.of_rows(data[self.area])
        if self.regions.name in data.columns and (rows < 0).any():
            regions = CodeIndex(self.regions, atlas_of(self.codes)).of_rows(data[self.regions.name])
            rows = np.where((rows < 0) & (regions >= 0), len(self.codes) + regions, rows)
        return np.where(rows < 0, len(self.log_size) - 1, rows)
