"""The table of which items pass a screen."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from survey_stats.classifiers.features import Features
from survey_stats.classifiers.problem import ClassificationProblem
from survey_stats.classifiers.screening import Screen
from survey_stats.core import options, seeds
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import Provenance
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.survey import Data, as_design
from survey_stats.display.cells import fixed, p_value
from survey_stats.display.table import Publishable, Row, Table


@dataclass(frozen=True, repr=False, eq=False)
class Screened(Publishable):
    screen: Screen
    outcome: str
    ordered: bool
    record: Provenance
    _table: pd.DataFrame

    @classmethod
    def of(
        cls, problem: ClassificationProblem, features: Features, record: Provenance
    ) -> "Screened":
        if problem.screen is None:
            raise OptionError("Nothing was screened. Pass screen=True to ss.classify.")
        table = pd.DataFrame(
            features.screened, columns=["variable", "item", "estimate", "p_value", "kept"]
        )
        return cls(
            problem.screen, problem.classes.label, problem.classes.points is not None, record, table
        )

    def tidy(self) -> pd.DataFrame:
        """Per ``variable`` and ``item``: the correlation as ``estimate``, and ``kept``."""
        return self.record.marked(self._table)

    def summary(self) -> Table:
        rows, label = [], self.record.label
        for name, part in self._table.groupby("variable", sort=False):
            is_scale = part["item"].iloc[0] != name
            rows += [Row((label(name),), "heading")] * is_scale
            rows += [
                Row(
                    (
                        label(row.item),
                        fixed(row.estimate, 3),
                        p_value(row.p_value),
                        "kept" if row.kept else "dropped",
                    ),
                    "indented" if is_scale else "plain",
                )
                for row in part.itertuples()
            ]
        note = (
            f"An item is kept if p < {self.screen.p:g} and |r| ≥ {self.screen.r:g}. For scoring, "
            "the screen is run again within each training split."
        )
        header = ("", "r" if self.ordered else "Correlation ratio", "p", "")
        return Table(
            f"Items' correlations with “{self.outcome}”",
            header,
            tuple(rows),
            self.record.caveats,
            (note,),
        )


@options.taking(Sampling)
def screen_items(
    formula: str, data: Data, *, p: float = 0.05, r: float = 0.2, **design: Any
) -> Screened:
    """Correlate each predictor, or each item of a scale, with the outcome.

    This is for reporting. Choosing predictors from it and then scoring on the same rows flatters a
    model; ``classify(screen=True)`` does not.

    Parameters
    ----------
    formula
        The outcome and the predictors.
    data
        A frame or a design.
    p, r
        An item passes if its p-value is under ``p``, and its correlation beyond ``r``.
    **design

    Returns
    -------
    Screened

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> screen_items("prepared ~ informed + sex", survey).tidy()["kept"].tolist()
    [True, False]
    """
    problem, sample = ClassificationProblem.of(
        formula, as_design(data, design), screen={"p": p, "r": r}, seed=seeds.DEFAULT_SEED
    )
    return Screened.of(
        problem, Features.learn(problem, problem.cases, "none")[0], sample.provenance
    )
