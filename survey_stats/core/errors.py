"""The errors a user can cause. Each message names the cause, the place and the remedy."""

import difflib
from collections.abc import Iterable


class SurveyStatsError(Exception):
    """Root of every error that this package raises on purpose."""


class FormulaError(SurveyStatsError):
    """A formula or expression cannot be read, or does not suit the data."""

    @classmethod
    def at(cls, message: str, source: str, start: int, end: int) -> "FormulaError":
        """Build the error with ``source[start:end]`` underlined."""
        line = "".join(" " if character.isspace() else character for character in source)
        underline = " " * start + "^" * max(end - start, 1)
        return cls(f"{message}\n    {line}\n    {underline}")


class DataError(SurveyStatsError):
    """A file or column holds something that cannot be used as it stands."""


class OptionError(SurveyStatsError):
    """An option has a value, or a combination of values, that means nothing."""


class LimitError(SurveyStatsError):
    """The input is past one of the stated limits."""


class SeparationError(SurveyStatsError):
    """Some terms predict the outcome perfectly, so no finite estimate exists."""


class CollinearityError(SurveyStatsError):
    """Some terms are combinations of others, so their coefficients cannot be told apart."""


class ConvergenceError(SurveyStatsError):
    """The optimiser or the sampler did not reach an answer that passes its checks."""


class PopulationError(SurveyStatsError):
    """A population is malformed, or cannot supply what a model needs."""


class StudyError(SurveyStatsError):
    """A study file, or the folder it writes to, has a fault."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items and count the rest.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    quoted = [repr(str(item)) for item in items]
    if not quoted:
        return "none"
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def closest(word: object, options: Iterable[object]) -> list[str]:
    """The options that look most like a misspelt word, best first."""
    by_folded = {str(option).casefold(): str(option) for option in options}
    near = difflib.get_close_matches(str(word).casefold(), by_folded, n=3, cutoff=0.6)
    return [by_folded[match] for match in near]


def suggestion(word: object, options: Iterable[object]) -> str:
    """A sentence that offers the closest options, or lists them when none is close.

    >>> suggestion("incme", ["age", "income"])
    "Did you mean 'income'?"
    """
    options = list(options)
    if near := closest(word, options):
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"The choices are {listing(options)}."


def check_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not among an option's choices."""
    choices = list(choices)
    if value not in choices:
        raise OptionError(f"{option}={value!r} is not known. {suggestion(value, choices)}")


def check_level(level: float) -> None:
    """Refuse an interval level that is not a share."""
    if not 0 < level < 1:
        raise OptionError(f"An interval's level lies between 0 and 1, as 0.95 does; got {level}.")
