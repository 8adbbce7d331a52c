"""Intervals that stay within the range of what they estimate."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core.arrays import Floats, Mask
from survey_stats.estimation.uncertainty import critical_value
from survey_stats.inference.describing.weighted_totals import Estimated

FOR_SHARES = ("logit", "korn-graubard", "wald")
FOR_TOTALS = ("log", "wald")
_NOTES = {
    "logit": "Intervals of shares are made on the logit scale.",
    "korn-graubard": "Intervals of shares are Korn and Graubard's.",
    "log": "Intervals of totals that cannot be negative are made on the log scale.",
}
_ROUNDING = 1e-12


class Limits(NamedTuple):
    low: Floats
    high: Floats

    def where(self, chosen: Mask, other: "Limits") -> "Limits":
        """The other's, for the chosen figures."""
        return Limits(
            np.where(chosen, other.low, self.low), np.where(chosen, other.high, self.high)
        )


def _korn_graubard(share: Floats, error: Floats, found: Estimated, level: float) -> Limits:
    """Clopper and Pearson's, for the sample size that would be as precise (1998).

    A share of 0 or 1 has no error to tell that size from, so it takes Kish's.
    """
    size = np.where(_is_extreme(share), found.effective_size, share * (1 - share) / error**2)
    simple = critical_value(np.maximum(found.nobs - 1, 1), level)
    size = np.minimum(size, 1e15) * (simple / critical_value(found.df, level)) ** 2
    yes, no = size * share, size * (1 - share)
    low = special.betaincinv(yes, no + 1, (1 - level) / 2)
    high = special.betaincinv(yes + 1, no, (1 + level) / 2)
    return Limits(np.where(share < _ROUNDING, 0, low), np.where(share > 1 - _ROUNDING, 1, high))


def _is_extreme(share: Floats) -> Mask:
    return (share < _ROUNDING) | (share > 1 - _ROUNDING)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def with_intervals(
    found: Estimated, *, are_shares: Mask, are_positive: Mask, method: str, level: float
) -> pd.DataFrame:
    """The figures' table, with ``conf_low`` and ``conf_high``.

    Under the method "log" the figures are totals, and ``are_shares`` marks those that count people.
    """
    columns = found.columns()
    estimate, error = columns["estimate"], columns["std_error"]
    margin = critical_value(found.df, level) * error
    limits = Limits(estimate - margin, estimate + margin)
    if method == "log":
        factor = np.exp(margin / estimate)
        limits = limits.where(are_positive, Limits(estimate / factor, estimate * factor))
        none = _korn_graubard(np.zeros_like(estimate), error, found, level)
        limits = limits.where(
            are_shares & (estimate == 0), Limits(none.low, none.high * found.weight)
        )
    elif method != "wald":
        limits = limits.where(are_positive, Limits(limits.low.clip(0), limits.high))
        share = np.where(are_shares, estimate.clip(0, 1), np.nan)
        if method == "logit":
            centre, reach = special.logit(share), margin / (share * (1 - share))
            logit = Limits(special.expit(centre - reach), special.expit(centre + reach))
            limits = limits.where(are_shares, logit)
        is_exact = _is_extreme(share) if method == "logit" else are_shares
        if is_exact.any():
            limits = limits.where(is_exact, _korn_graubard(share, error, found, level))
    first = {name: columns.pop(name) for name in ("nobs", "estimate", "std_error")}
    low, high = np.where(np.isnan(error), np.nan, limits)
    return pd.DataFrame(first | {"conf_low": low, "conf_high": high} | columns)


def interval_notes(method: str, shares: Floats) -> list[str]:
    """``shares`` are the estimates to which the method was applied."""
    if method == "wald" or not len(shares):
        return []
    notes = [_NOTES[method]]
    if method == "logit" and _is_extreme(shares).any():
        notes.append("At 0% and 100% they are Korn and Graubard's.")
    return notes
