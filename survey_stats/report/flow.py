"""The sample-flow table."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from survey_stats.core import frames
from survey_stats.core.provenance import Provenance
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.display.cells import fixed
from survey_stats.display.result import Result
from survey_stats.display.table import Row, Table
from survey_stats.estimation.fit import Fit

_MOST_REMARKS = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SampleFlow(Result):
    """The result of `sample_flow`."""

    _provenance: Provenance
    _remarks: Sequence[str]

    def tidy(self) -> pd.DataFrame:
        """Give the steps as a frame.

        Returns
        -------
        DataFrame
            One row per ``step``, with the rows ``removed`` and ``left``.

        Examples
        --------
        >>> sample_flow(pd.DataFrame({"age": [15, 30, 45]})).tidy()["left"].tolist()
        [3]
        """
        return self._provenance.flow()

    def summary(self) -> Table:
        rows = [
            Row((step, fixed(removed) if i else "", fixed(left)))
            for i, (step, removed, left) in enumerate(self.tidy().itertuples(index=False))
        ]
        header = ("Step", "Rows removed", "Rows left")
        notes = (*self._provenance.notes, *self._remarks)
        return self._laid_out("Sample flow", header, rows, notes=notes)


def _remarks_on_columns(provenance: Provenance, data: pd.DataFrame) -> list[str]:
    changed = [name for name in data.columns if name in provenance.changes]
    if len(changed) <= _MOST_REMARKS:
        return provenance.remarks(changed)
    more = f"Answers were set aside or retyped in {len(changed):,} columns; the codebook says how."
    return [*provenance.layout, more]


def sample_flow(source: Data | Fit) -> SampleFlow:
    """Count the rows that each step removed, from the file to a prepared frame or to a fit.

    Parameters
    ----------
    source
        A frame, a survey design or a fit.

    Returns
    -------
    SampleFlow
        Its ``tidy()`` has each ``step``, with the rows ``removed`` and ``left``.

    Examples
    --------
    >>> import survey_stats as ss
    >>> adults = ss.recode(pd.DataFrame({"age": [15, 30, 45]}), keep={"Adults": "age >= 18"})
    >>> sample_flow(adults).tidy().to_dict("list")
    {'step': ['Rows in the data', 'Keep: Adults'], 'removed': [0, 1], 'left': [3, 2]}
    """
    if isinstance(source, Fit):
        provenance = source.spec.sample.provenance
        remarks = list(provenance.layout)
    else:
        data = (
            source.sample([]).data if isinstance(source, SurveyDesign) else frames.as_frame(source)
        )
        provenance = Provenance.of(data)
        remarks = _remarks_on_columns(provenance, data)
    return SampleFlow(caveats=provenance.caveats, _provenance=provenance, _remarks=remarks)
