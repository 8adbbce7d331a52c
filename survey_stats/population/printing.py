"""Probabilities, totals and estimates as the areas' tables print them."""

import math
from typing import Any

from survey_stats.display.cells import Number, fixed, interval, level_text
from survey_stats.models.units import Unit


def capitalised(words: str) -> str:
    """With the rest left as it is."""
    return words[:1].upper() + words[1:]


def chance(p: float) -> str:
    """A thousand draws cannot show certainty."""
    if math.isnan(p):
        return ""
    if p > 0.99:
        return "over 99%"
    if p < 0.01:
        return "under 1%"
    return Number.of(p, f"{p:.0%}")


def in_full(value: float, figures: int = 12) -> str:
    """To so many significant figures, and never with an exponent.

    >>> in_full(1_250_000), in_full(0.00004), in_full(41_230.7, figures=3)
    ('1,250,000', '0.00004', '41,200')
    """
    rounded = float(f"{value:.{figures}g}")
    if not rounded:
        return "0"
    decimals = max(figures - 1 - math.floor(math.log10(abs(rounded))), 1)
    return f"{rounded:,.{decimals}f}".rstrip("0").rstrip(".")


def head_count(people: float) -> str:
    """To three figures, in whole people."""
    return fixed(float(f"{people:.3g}"))


def total_text(total: float) -> str:
    """To three figures, however small."""
    return Number.of(total, in_full(total, figures=3)) if math.isfinite(total) else ""


def between(low: str, high: str) -> str:
    return interval(low, high, "{} to {}")


def interval_heading(level: float) -> str:
    return f"{level_text(level)} interval"


def estimate_cells(row: Any, unit: Unit) -> tuple[str, str]:
    """The estimate and the interval in a row of `summarise_draws`."""
    return unit.text(row.estimate), unit.interval_text(row.conf_low, row.conf_high)


def change_cells(change: float, low: float, high: float, unit: Unit) -> tuple[str, str]:
    return unit.change_text(change), between(unit.change_text(low), unit.change_text(high))
