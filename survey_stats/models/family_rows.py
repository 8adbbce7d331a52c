"""Any family's likelihood, as the multilevel solver takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from survey_stats.core.arrays import Floats
from survey_stats.models.family import Family


@dataclass(frozen=True, kw_only=True)
class FamilyRows:
    """The indices are every row's first, then every row's second, and so on.

    Each ancillary parameter is an index too, the same in every row, unless it is ``held``.
    """

    family: Family
    y: Floats
    """Outcomes by rows."""
    weights: Floats
    held: Sequence[float] = ()

    @property
    def concave(self) -> bool:
        return self.family.is_concave

    def derivatives(self, index: Floats) -> tuple[Floats, Any]:
        count = len(index) // len(self.weights)
        columns = index.reshape(count, len(self.weights), -1).swapaxes(1, 2)
        found = self.family.derivatives(self.y, [*columns, *np.array(self.held)])

        def averaged(values: Floats) -> Floats:
            return self.weights * np.broadcast_to(values, columns.shape[1:]).mean(axis=0)

        blocks = [
            [None if x is None else sparse.diags_array(averaged(x)) for x in row[:count]]
            for row in found.curvature[:count]
        ]
        slopes = np.concatenate([averaged(slope) for slope in found.slopes[:count]])
        return slopes, sparse.block_array(blocks, format="csr")
