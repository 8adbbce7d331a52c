"""Keeping only the items that correlate with the outcome, in the rows that are trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError


class Association(NamedTuple):
    """Each item's correlation with the outcome, and its p-value."""

    r: Floats
    p: Floats


@dataclass(frozen=True)
class ScreeningRule:
    """An item stays if its p is under ``p`` and the size of its correlation is at least ``r``."""

    p: float = 0.05
    r: float = 0.2

    @classmethod
    def of(cls, screen: bool | Mapping[str, float]) -> "ScreeningRule | None":
        if isinstance(screen, bool):
            return cls() if screen else None
        if not (
            isinstance(screen, Mapping)
            and screen.keys() <= {"p", "r"}
            and all(isinstance(x, int | float) and 0 <= x <= 1 for x in screen.values())
        ):
            raise OptionError(
                'screen= is True, or limits from 0 to 1 such as {"p": 0.05, "r": 0.2}; got '
                f"{screen!r}."
            )
        return cls(**screen)

    def passes(self, r: Floats, p: Floats) -> Mask:
        if self.p == 1 and self.r == 0:
            return np.ones(len(r), bool)
        return (p < self.p) & (np.abs(r) >= self.r)


def associations(
    items: Floats, y: Ints, *, points: Floats | None, weights: Floats, design_effect: float
) -> Association:
    """Each item's correlation with the outcome and its p, among the rows that answered it.

    Classes with ``points`` are scored by them. For those without an order, it is the correlation
    ratio and its F test. The rows count as fewer by the weights' design effect.
    """
    known = ~np.isnan(items)
    w = known * weights[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        w = w / w.sum(axis=0)
        x = np.where(known, items - np.nansum(w * items, axis=0), 0)
        variance = np.sum(w * x**2, axis=0)
        variance[variance < 1e-24 * np.nansum(w * items**2, axis=0)] = np.nan
        if points is None:
            members = np.eye(y.max() + 1)[y].T
            between = np.nansum((members @ (w * x)) ** 2 / (members @ w), axis=0)
            r = np.sqrt(between / variance)
            df = max(len(np.unique(y)) - 1, 1)
        else:
            score = points[y][:, None] - points[y] @ w
            covariance = np.sum(w * x * score, axis=0)
            r = covariance / np.sqrt(variance * np.sum(w * score**2, axis=0))
            df = 1
        r = np.nan_to_num(r).clip(-1, 1)
        residual_df = known.sum(axis=0) / design_effect - df - 1
        p = special.betainc(residual_df / 2, df / 2, 1 - r**2)
    return Association(r, np.nan_to_num(p, nan=1))


def _orthonormal_basis(x: Floats, weights: Floats) -> Floats:
    centred = x - np.average(x, axis=0, weights=weights)
    return np.asarray(linalg.orth(centred * np.sqrt(weights)[:, None], rcond=1e-9))


def joint_association(
    columns: Floats, y: Ints, *, points: Floats | None, weights: Floats, design_effect: float
) -> Association:
    """The same for one term of several columns, as a factor is: from Pillai's trace and its F."""
    outcome = np.eye(y.max() + 1)[y] if points is None else points[y][:, None]
    term_basis = _orthonormal_basis(columns, weights)
    outcome_basis = _orthonormal_basis(outcome, weights)
    low_rank, high_rank = sorted([term_basis.shape[1], outcome_basis.shape[1]])
    effective_rows = len(y) / design_effect
    if not low_rank or effective_rows <= high_rank + 1:
        return Association(r=np.zeros(1), p=np.ones(1))
    pillai_trace = float(np.sum((term_basis.T @ outcome_basis) ** 2))
    r_squared = min(pillai_trace / low_rank, 1)
    residual_df = low_rank * (effective_rows - high_rank - 1)
    p = special.betainc(residual_df / 2, low_rank * high_rank / 2, 1 - r_squared)
    return Association(r=np.array([r_squared**0.5]), p=np.array([p]))
