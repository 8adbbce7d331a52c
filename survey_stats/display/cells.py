"""Cells that read as text but remember their numbers, for alignment and for spreadsheets."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeGuard

import numpy as np

from survey_stats.core.errors import OptionError

STARS = (0.05, 0.01, 0.001)

_PARTS = re.compile(r"(\D*[\d,]*)(.*)")


class Number(str):
    """A number as printed, such as ``(0.058)`` or ``-1.20**``."""

    value: float
    stars: str
    aligned = True
    """False for one that is centred, not lined up with its column's decimal points."""

    @classmethod
    def of(cls, value: float, text: str, stars: str = "") -> Self:
        cell = cls(text + stars)
        cell.value = float(value)
        cell.stars = stars
        return cell

    @property
    def figure(self) -> str:
        return self.removesuffix(self.stars)

    @property
    def halves(self) -> tuple[str, str]:
        """What stands before the decimal point, and the rest without the stars."""
        whole, rest = _PARTS.findall(self.figure)[0]
        return whole, rest


class Interval(str):
    ends: tuple[Number, Number]


def number(value: float | None, decimals: int = 4, stars: str = "", form: str = "{}") -> str:
    """Fixed decimals, unless that would hide a small number or stretch a huge one.

    >>> number(0.25), number(-0.0000123), number(float("nan")), number(0.002, 3, form="({})")
    ('0.2500', '-1.23e-05', '', '(0.002)')
    """
    if value is None or math.isnan(value):
        return ""
    plain = not value or 0.5 * 10**-decimals < abs(value) < 1e7
    text = f"{value:z.{decimals}f}" if plain else f"{value:.2e}"
    return Number.of(value, form.format(text), stars)


def fixed(value: float | None, decimals: int = 0, stars: str = "", form: str = "{}") -> str:
    """A count or a statistic, with its thousands marked."""
    if value is None or math.isnan(value):
        return ""
    return Number.of(value, form.format(f"{value:z,.{decimals}f}"), stars)


def p_value(value: float | None, form: str = "{}") -> str:
    if value is not None and value < 0.001:
        return Number.of(value, form.format("<0.001"))
    return fixed(value, 3, form=form)


def percent(share: float) -> str:
    return "" if math.isnan(share) else Number.of(share, f"{100 * share:z.1f}%")


def centred(cell: str) -> str:
    if not isinstance(cell, Number):
        return cell
    copy = Number.of(cell.value, cell.figure, cell.stars)
    copy.aligned = False
    return copy


def is_aligned(cell: str) -> TypeGuard[Number]:
    return isinstance(cell, Number) and cell.aligned


def interval(low: str, high: str, form: str = "[{}, {}]") -> str:
    """Two printed numbers as one cell; blank if they are."""
    if not (isinstance(low, Number) and isinstance(high, Number)):
        return ""
    cell = Interval(form.format(low, high))
    cell.ends = low, high
    return cell


@dataclass(frozen=True)
class Stars:
    """One star for each significance level that a p-value is under."""

    levels: tuple[float, ...]

    @classmethod
    def of(cls, levels: Sequence[float] | float | None) -> Self:
        given = list(STARS if levels is True else np.ravel(levels or []))
        if len(given) > 4 or not all(isinstance(x, float) and 0 < x < 1 for x in given):
            raise OptionError(
                f"stars= takes up to four levels, such as [0.1, 0.05, 0.01]; got {levels!r}."
            )
        return cls(tuple(sorted(set(map(float, given)), reverse=True)))

    def __call__(self, p: float) -> str:
        return "*" * sum(p < level for level in self.levels)

    @property
    def notes(self) -> list[str]:
        legend = ", ".join(f"{'*' * i} p < {level:g}" for i, level in enumerate(self.levels, 1))
        return [f"{legend}."] if legend else []


def level_text(level: float) -> str:
    return f"{100 * level:g}%"
