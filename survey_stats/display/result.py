"""What results share: their figures, their caveats, and a table that leads with those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from survey_stats.core.provenance import noted
from survey_stats.display.table import Publishable, Row, Span, Table


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(Publishable):
    """An immutable result. A subclass lays out its `summary` with `_laid_out`."""

    caveats: tuple[str, ...] = ()
    """What every output made from it must say, such as that its data are simulated."""

    def _marked(self, figures: pd.DataFrame) -> pd.DataFrame:
        """A copy for the user, with the caveats in a ``note`` column."""
        return noted(figures, self.caveats)

    def _laid_out(
        self,
        title: str,
        header: Iterable[str],
        rows: Iterable[Row],
        *,
        facts: Iterable[str] = (),
        notes: Iterable[str] = (),
        stub: int = 1,
        spans: Sequence[Sequence[Span]] = (),
    ) -> Table:
        """A table whose facts start with the caveats."""
        return Table(
            title=title,
            header=tuple(header),
            rows=tuple(rows),
            facts=(*self.caveats, *facts),
            notes=tuple(notes),
            stub=stub,
            spans=tuple(map(tuple, spans)),
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FrameResult(Result):
    """A result whose figures are worked out once. Its docstring names their columns."""

    _figures: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """Give the figures, unrounded.

        Returns
        -------
        DataFrame
            A copy. It has a ``note`` column if there are caveats, such as that the data are
            simulated.

        Examples
        --------
        >>> import survey_stats as ss
        >>> ss.descriptives(pd.DataFrame({"age": [20, 40] * 5})).tidy()["mean"].tolist()
        [30.0]
        """
        return self._marked(self._figures)


@dataclass(frozen=True, repr=False, eq=False)
class Figures(Result):
    """A result whose table is already laid out, and the same figures as a frame."""

    _shown: Table
    _figures: pd.DataFrame

    def summary(self) -> Table:
        return self._shown

    def tidy(self) -> pd.DataFrame:
        """The table's figures, unrounded."""
        return self._marked(self._figures)
