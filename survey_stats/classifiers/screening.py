"""Keeping only the items that correlate with the outcome, in the rows that are trained on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError


@dataclass(frozen=True)
class Screen:
    """An item stays if its p is under ``p`` and the size of its correlation is at least ``r``."""

    p: float = 0.05
    r: float = 0.2

    @classmethod
    def of(cls, screen: bool | Mapping[str, float]) -> "Screen | None":
        if isinstance(screen, bool):
            return cls() if screen else None
        if not (
            isinstance(screen, Mapping)
            and screen.keys() <= {"p", "r"}
            and all(isinstance(x, int | float) and 0 <= x <= 1 for x in screen.values())
        ):
            raise OptionError(
                f'screen= is True, or limits from 0 to 1 such as {{"p": 0.05, "r": 0.2}}; got '
                f"{screen!r}."
            )
        return cls(**screen)

    def passes(self, r: Floats, p: Floats) -> Mask:
        return (p < self.p) & (np.abs(r) >= self.r) | (self.p == 1 and self.r == 0)


def associations(
    items: Floats, y: Ints, points: Floats | None, weights: Floats, design_effect: float
) -> tuple[Floats, Floats]:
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
            r = np.sqrt(np.nansum((members @ (w * x)) ** 2 / (members @ w), axis=0) / variance)
            df = max(len(np.unique(y)) - 1, 1)
        else:
            score = points[y][:, None] - points[y] @ w
            r, df = (
                np.sum(w * x * score, axis=0) / np.sqrt(variance * np.sum(w * score**2, axis=0)),
                1,
            )
        r, left = np.nan_to_num(r).clip(-1, 1), known.sum(axis=0) / design_effect - df - 1
        return r, np.nan_to_num(special.betainc(left / 2, df / 2, 1 - r**2), nan=1)


def joint_association(
    columns: Floats, y: Ints, points: Floats | None, weights: Floats, design_effect: float
) -> tuple[float, float]:
    """The same for a term of several columns, as a factor is: from Pillai's trace and its F."""

    def basis(x: Floats) -> Floats:
        return np.asarray(
            linalg.orth(
                (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights)[:, None], 1e-9
            )
        )

    a, b = basis(columns), basis(np.eye(y.max() + 1)[y] if points is None else points[y][:, None])
    (fewer, more), n = sorted([a.shape[1], b.shape[1]]), len(y) / design_effect
    if not fewer or n <= more + 1:
        return 0.0, 1.0
    share = min(float(np.sum((a.T @ b) ** 2)) / fewer, 1)
    return share**0.5, float(
        special.betainc(fewer * (n - more - 1) / 2, fewer * more / 2, 1 - share)
    )
