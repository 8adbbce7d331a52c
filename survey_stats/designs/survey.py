"""A survey's rows together with how they were drawn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames, options
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Mask
from survey_stats.core.errors import DataError, OptionError
from survey_stats.core.provenance import Provenance
from survey_stats.designs import linearisation, replicates
from survey_stats.designs.replicates import ReplicateOptions
from survey_stats.designs.sample import Condition, Sample, select_rows
from survey_stats.designs.sampling import BEFORE_RECODING, Sampling
from survey_stats.designs.several import in_each_imputation
from survey_stats.designs.units import read_weights
from survey_stats.display.cells import fixed
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import parse
from survey_stats.formula.terms import Formula, read_formula


@dataclass(frozen=True, repr=False, eq=False)
class SurveyDesign(Publishable):
    """The result of `design`. It goes wherever data goes."""

    data: pd.DataFrame
    """Every row of the design, whether or not it is in the subpopulation."""
    sampling: Sampling
    conditions: tuple[Condition, ...] = ()
    """Which rows met each condition of ``keep``."""
    is_selected: bool = False
    """Whether its rows are known to meet ``subpop``, which may name answers that none now has."""

    @classmethod
    def of_sample(cls, sample: Sample, rows: Mask | None = None) -> Self:
        """Some of the rows that a result used, to be used again. Their weights are then fixed."""
        data = sample.data if rows is None else sample.data[rows]
        return cls(data, replace(sample.sampling, raking=None), is_selected=True)

    def read_formulas(self, texts: list[str], *, offsets: bool = False) -> list[Formula]:
        """Expand formulas against the rows; ``.`` leaves out the design's own columns."""
        reserved = self.sampling.all_columns(self.data)
        available = [name for name in self.data.columns if isinstance(name, str)]
        formulas = [read_formula(text, available, reserved) for text in texts]
        for formula in formulas:
            if formula.offsets and not offsets:
                raise formula.offsets[0].error("An offset is not supported in this kind of model.")
            nodes = (node for top in (formula.outcome, *formula.factors) for node in top.walk())
            if tests := [node for node in nodes if node.kind == "call" and node.value == "is.na"]:
                raise tests[0].error(
                    "Rows with a missing value leave the fit before this is computed. "
                    "Make the indicator first, with when= in ss.recode."
                )
        return formulas

    def sample(self, formulas: list[Formula]) -> Sample:
        """The rows that these formulas can use."""
        members = None
        if self.sampling.subpop and not self.is_selected:
            members = self.sampling.members(self.data)
        return select_rows(
            formulas, self.data, self.sampling, conditions=self.conditions, members=members
        )

    def keeping(self, name: str, text: str, meets: BooleanArray) -> Self:
        """With a narrower subpopulation. The other rows still count towards the variances."""
        return replace(
            self,
            sampling=replace(self.sampling, kept=(*self.sampling.kept, text)),
            conditions=(*self.conditions, Condition(name, meets)),
        )

    @property
    def kept(self) -> Mask:
        """Which rows meet every condition of ``keep``."""
        met = [x.meets.to_numpy(dtype=bool, na_value=False) for x in self.conditions]
        return np.asarray(np.all([np.ones(len(self.data), dtype=bool), *met], axis=0))

    def without(self, rows: Mask, step: str) -> Self:
        """As if these rows had never been drawn. The sample flow calls that ``step``."""
        if self.sampling.raking:  # They were raked with the others, so they still count.
            meets = Condition(step, pd.array(~rows, "boolean"), is_own_step=True)
            return replace(self, conditions=(*self.conditions, meets))
        record = Provenance.of(self.data).after(step, int(np.sum(~rows)))
        conditions = tuple(x._replace(meets=x.meets[~rows]) for x in self.conditions)
        return replace(self, data=record.attach(self.data[~rows]), conditions=conditions)

    def with_columns(self, data: pd.DataFrame) -> Self:
        """The same design, for the same rows with new or changed columns."""
        if subpop := self.sampling.subpop:
            before = pd.Series(self.sampling.members(self.data))
            if not before.equals(pd.Series(self.sampling.members(data))):
                raise DataError(
                    f"This would change who meets the design's subpop={subpop!r}. Give the changed "
                    "variable a new name, or make the subpopulation with keep= in ss.recode."
                )
        if self.sampling.replication or self.sampling.raking:
            before, after = (read_weights(x, self.sampling.weights) for x in (self.data, data))
            if not np.array_equal(before, after, equal_nan=True):
                raise DataError(
                    f"This would change {self.sampling.weights!r}, which the design's replicates "
                    "or raking rest on. Change the weights before declaring those."
                )
        kept = tuple(self._as_it_stands(text, data) for text in self.sampling.kept)
        return replace(self, data=data, sampling=replace(self.sampling, kept=kept))

    def _as_it_stands(self, condition: str, data: pd.DataFrame) -> str:
        if condition.endswith(BEFORE_RECODING):
            return condition
        for name in columns_in([parse(condition)]):
            before, after = (frames.column(x, name).astype(object) for x in (self.data, data))
            if not before.equals(after):
                return condition + BEFORE_RECODING
        return condition

    def summary(self) -> Table:
        sample = self.sample([])
        sampling = self.sampling
        rows = [("Rows", fixed(len(self.data))), ("Rows used", fixed(len(sample.data)))]
        if sampling.weights:
            rows.append((f"Sum of the weights ({sampling.weights})", fixed(sample.weights.sum())))
            rows.append(("Effective sample size (Kish)", fixed(sample.effective_size)))
        notes = [linearisation.describe_errors(sample)]
        if sampling.subpopulation:
            condition = sample.provenance.with_labels(sampling.subpopulation)
            notes.append(f"Only respondents with {condition}.")
        return Table(
            title="Survey design",
            header=("", "Number"),
            rows=tuple(map(Row, rows)),
            facts=sample.provenance.caveats,
            notes=tuple(notes),
        )


Data: TypeAlias = pd.DataFrame | SurveyDesign


def as_design(data: Any, given: Mapping[str, Any]) -> SurveyDesign:
    """A frame with the design that these keywords declare, or a design with their additions."""
    options.check_names(given, options.descriptions(Sampling))
    if not isinstance(data, SurveyDesign):
        return SurveyDesign(frames.as_frame(data), options.read(Sampling, given))
    declared = data.sampling
    added = {name: value for name, value in given.items() if value is not None}
    for name in ("weights", "cluster", "strata", "fpc"):
        own = getattr(declared, name)
        if own and name in added and listed(added[name]) != listed(own):
            raise OptionError(
                f"The design already has {name}={own!r}, so leave {name}= "
                "out, or declare another design."
            )
    sampling = options.read(Sampling, options.values(declared) | added)
    sampling = replace(sampling, replication=declared.replication, raking=declared.raking)
    if declared.subpop and sampling.subpop != declared.subpop:
        both = [one.subpop_expression(data.data) for one in (declared, sampling)]
        sampling = replace(sampling, subpop=f"({both[0]}) & ({both[1]})")
    return replace(data, sampling=replace(sampling, kept=declared.kept))


def rows_of(data: Any) -> pd.DataFrame:
    """A frame as it is, and a design's rows."""
    return data.data if isinstance(data, SurveyDesign) else frames.as_frame(data)


def keeps_design(add_columns: Callable[..., pd.DataFrame]) -> Callable[..., Any]:
    """Let a function that adds columns to a frame take a design too, and return one."""

    @in_each_imputation
    @wraps(add_columns)
    def wrapped(data: Any, *arguments: Any, **keywords: Any) -> Data:
        if isinstance(data, SurveyDesign):
            return data.with_columns(add_columns(data.data, *arguments, **keywords))
        return add_columns(data, *arguments, **keywords)

    return wrapped


def with_replicates(survey: SurveyDesign, given: Mapping[str, Any]) -> SurveyDesign:
    """With those that these `ReplicateOptions` declare, if any."""
    sampling = survey.sampling
    if given.get("replicates") is None:
        if stray := [name for name, value in given.items() if value is not None]:
            raise OptionError(f"{stray[0]}= is for replicate weights. Name them with replicates=.")
        return survey
    if not sampling.weights:
        raise OptionError("Replicate weights need weights=, the column of full-sample weights.")
    if sampling.replication or sampling.raking:
        raise OptionError("Declare replicate weights once, and before any raking.")
    weights = np.nan_to_num(read_weights(survey.data, sampling.weights), nan=-1)
    own = options.read(ReplicateOptions, given)
    replication = replicates.declared(own, survey.data, weights, sampling.columns)
    return replace(survey, sampling=replace(sampling, replication=replication))


@in_each_imputation
@options.taking(Sampling, ReplicateOptions)
def design(data: Data, **sampling: Any) -> SurveyDesign:
    """Declare how a survey was drawn, once. The result goes wherever data goes.

    Parameters
    ----------
    data
        One row per respondent.
    **sampling

    Returns
    -------
    SurveyDesign
        Its rows are ``.data``. In `survey_stats.recode`, ``keep`` makes a subpopulation of it.

    Examples
    --------
    >>> import survey_stats as ss
    >>> rows = pd.DataFrame({"ready": [0, 1, 1, 0] * 5, "w": [1, 3] * 10, "psu": range(20)})
    >>> survey = design(rows, weights="w", cluster="psu")
    >>> round(ss.logit("ready ~ 1", survey).average()["estimate"].item(), 6)
    0.5
    """
    options.check_names(
        sampling, options.descriptions(Sampling) | options.descriptions(ReplicateOptions)
    )
    declared = as_design(data, options.among(Sampling, sampling))
    declared = with_replicates(declared, options.among(ReplicateOptions, sampling))
    # A fault in the design's columns is reported where they are named.
    declared.sample([])
    return replace(declared, data=declared.data.copy(deep=False))
