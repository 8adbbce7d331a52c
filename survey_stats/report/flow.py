"""The sample-flow table."""

from dataclasses import dataclass

import pandas as pd

from survey_stats.core import frames
from survey_stats.core.provenance import Provenance
from survey_stats.designs.survey import Data, SurveyDesign
from survey_stats.display.cells import fixed
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit

_MOST_REMARKS = 10


@dataclass(frozen=True, repr=False)
class SampleFlow(Publishable):
    record: Provenance
    remarks: list[str]
    title: str = "Sample flow"

    def tidy(self) -> pd.DataFrame:
        """One row per ``step``, with the rows ``removed`` and ``left``."""
        return self.record.flow()

    def summary(self) -> Table:
        rows = [
            Row((step, fixed(removed) if i else "", fixed(left)))
            for i, (step, removed, left) in enumerate(self.tidy().itertuples(index=False))
        ]
        header = ("Step", "Rows removed", "Rows left")
        return Table(
            self.title,
            header,
            tuple(rows),
            self.record.caveats,
            (*self.record.notes, *self.remarks),
        )


def sample_flow(source: Data | Fit) -> SampleFlow:
    """How many rows each step removed, from the file to a prepared frame or to a fit.

    Parameters
    ----------
    source
        A frame, a survey design or a fit.

    Returns
    -------
    SampleFlow

    Examples
    --------
    >>> import survey_stats as ss
    >>> adults = ss.recode(pd.DataFrame({"age": [15, 30, 45]}), keep={"Adults": "age >= 18"})
    >>> sample_flow(adults).tidy().to_dict("list")
    {'step': ['Rows in the data', 'Keep: Adults'], 'removed': [0, 1], 'left': [3, 2]}
    """
    if isinstance(source, Fit):
        record = source.spec.sample.provenance
        return SampleFlow(record, list(record.layout))
    source = source.sample([]).data if isinstance(source, SurveyDesign) else frames.as_frame(source)
    record = Provenance.of(source)
    changed = [name for name in source.columns if name in record.changes]
    if len(changed) <= _MOST_REMARKS:
        return SampleFlow(record, record.remarks(changed))
    more = f"Answers were set aside or retyped in {len(changed):,} columns; the codebook says how."
    return SampleFlow(record, [*record.layout, more])
