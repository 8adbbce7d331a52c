"""What a user may set for the whole program, as ``ss.settings``."""

from collections.abc import Iterator
from contextlib import contextmanager

from survey_stats.core import limits


class Settings:
    """Settings for all output. The one instance is ``ss.settings``.

    Attributes
    ----------
    min_cell
        Reports and a study's files name no level, and give no figure for one, that fewer
        respondents have. It is 10 unless you set it, and 1 withholds nothing.

    Examples
    --------
    >>> import survey_stats as ss
    >>> ss.settings.min_cell = 20
    >>> ss.settings
    Settings(min_cell=20)
    >>> ss.settings.min_cell = 10
    """

    __slots__ = ("_min_cell",)

    def __init__(self) -> None:
        self._min_cell = 10

    @property
    def min_cell(self) -> int:
        return self._min_cell

    @min_cell.setter
    def min_cell(self, respondents: int) -> None:
        limits.check_count("min_cell", respondents, least=1)
        self._min_cell = int(respondents)

    def __repr__(self) -> str:
        return f"Settings(min_cell={self.min_cell})"


settings = Settings()


@contextmanager
def using(min_cell: int | None) -> Iterator[None]:
    """A study's or a command's own setting, if it has one."""
    before = settings.min_cell
    settings.min_cell = before if min_cell is None else min_cell
    try:
        yield
    finally:
        settings.min_cell = before
