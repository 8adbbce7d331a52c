"""What a quantity is measured in, and so how it is named and printed."""

import math
from dataclasses import dataclass

from survey_stats.display.cells import fixed, interval, percent


@dataclass(frozen=True, kw_only=True)
class Unit:
    noun: str
    """For one person, as in "the effect on the probability of"."""
    average: str
    """For many people, as in "the county's share"."""
    is_share: bool = False
    """A share is printed in percent, and a change in it in points."""
    decimals: int = 1

    def text(self, value: float) -> str:
        return percent(value) if self.is_share else fixed(value, self.decimals)

    def change_text(self, change: float) -> str:
        """A difference between two values, or a standard error."""
        return fixed(100 * change if self.is_share else change, self.decimals)

    def change_in_words(self, change: float) -> str:
        text = self.change_text(change)
        return f"{text} points" if self.is_share else text

    def interval_text(self, low: float, high: float) -> str:
        return interval(self.text(low), self.text(high), "{} to {}")

    def change_heading(self, what: str) -> str:
        return f"{what} in points" if self.is_share else what


PROBABILITY = Unit(noun="probability", average="share", is_share=True)


def amount(noun: str, sd: float) -> Unit:
    """For numbers with this standard deviation, which are printed to about a hundredth of it.

    >>> amount("mean", sd=17.5).text(46.378), amount("mean", sd=41_000).text(62_345.6)
    ('46.4', '62,346')
    """
    return Unit(noun=noun, average="mean", decimals=max(2 - math.floor(math.log10(sd)), 0))
