"""The one row mask that serves every equation, the weights, the clusters and the strata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.answers import NUMBER, answer_text
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, OptionError, check_choice, listing
from survey_stats.core.provenance import Provenance
from survey_stats.formula.expression import columns_in
from survey_stats.formula.screening import screen_formula, screened_filter
from survey_stats.formula.syntax import parse
from survey_stats.formula.terms import Formula, read_formula

_VCE = {"oim": "classical", "linearized": "survey"}
_VCE |= {name: name for name in ("classical", "robust", "cluster", "survey")}
_LONELY = {"remove": "certainty", "adjust": "centered", "average": "scaled"}
_LONELY |= {name: name for name in ("certainty", "centered", "scaled")}


@dataclass(frozen=True)
class Sampling:
    """How the survey was drawn, and so how uncertainty is estimated."""

    weights: str | None = None
    cluster: str | None = None
    strata: str | None = None
    subpop: str | None = None
    vce: str | None = None
    lonely_psu: str | None = None

    def __post_init__(self) -> None:
        for option, value in vars(self).items():
            if not isinstance(value, str | None):
                raise OptionError(f"{option}= takes a name, not a {type(value).__name__}.")
        if self.vce is not None:
            check_choice("vce", self.vce, _VCE)
        if self.lonely_psu is not None:
            check_choice("lonely_psu", self.lonely_psu, _LONELY)
        if self.vce is None or self.method == "survey":
            return
        if self.method == "cluster" and not self.cluster:
            raise OptionError("vce='cluster' needs cluster=, the column that names the clusters.")
        for option in (
            "strata",
            "subpop",
            *(["weights", "cluster"] * (self.method == "classical")),
        ):
            if getattr(self, option):
                raise OptionError(f"vce={self.vce!r} would ignore {option}=. Leave vce out.")

    @property
    def method(self) -> str:
        """One of classical, robust, cluster and survey."""
        asked = _VCE.get(self.vce or "")
        if asked == "survey" or (asked is None and (self.strata or self.subpop)):
            return "survey"
        if self.cluster and asked != "classical":
            return "cluster"
        return asked or ("robust" if self.weights else "classical")

    @property
    def lonely_rule(self) -> str | None:
        return _LONELY.get(self.lonely_psu or "")

    def members(self, data: pd.DataFrame) -> BooleanArray:
        """Whether each row is in the subpopulation."""
        return screened_filter(_subpop_expression(str(self.subpop), data), data)

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.weights, self.cluster, self.strata) if name]

    def all_columns(self, data: pd.DataFrame) -> list[str]:
        """With those that settle the subpopulation."""
        condition = [parse(_subpop_expression(self.subpop, data))] if self.subpop else []
        return [*self.columns, *columns_in(condition)]


@dataclass(frozen=True)
class Units:
    """The primary sampling units, including those that a subpopulation leaves empty."""

    of_row: Ints
    stratum: Ints
    """The stratum of each unit."""
    stratum_names: tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """The rows that a fit uses, and an account of those it does not."""

    data: pd.DataFrame
    rows: Mask
    """Which rows of the frame as given are used."""
    weights: Floats
    sampling: Sampling
    units: Units
    missing: Mapping[str, int]
    """How many rows each column was missing in. A row may count under several."""
    provenance: Provenance

    @property
    def unit_weights(self) -> Floats:
        """The weights scaled to a mean of one."""
        return self.weights / self.weights.mean()


def _subpop_expression(subpop: str, data: pd.DataFrame) -> str:
    return f"`{subpop}`" if subpop in data.columns else subpop


def read_formulas(texts: Sequence[str], data: pd.DataFrame, sampling: Sampling) -> list[Formula]:
    """Expand formulas against a frame; ``.`` leaves out the columns of the sampling design."""
    reserved = sampling.all_columns(data)
    available = [name for name in data.columns if isinstance(name, str)]
    formulas = [read_formula(text, available, reserved) for text in texts]
    for formula in formulas:
        for node in (part for top in (formula.outcome, *formula.factors) for part in top.walk()):
            if node.kind == "call" and node.value == "is.na":
                raise node.error(
                    "Rows with a missing value leave the fit before this is computed. "
                    "Make the indicator first, with when= in ss.recode."
                )
    return formulas


def _weights(data: pd.DataFrame, name: str | None) -> Floats:
    if not name:
        return np.ones(len(data))
    values = frames.column(data, name)
    if not frames.is_numeric(values):
        levels = frames.as_answers(values).categories
        shown = listing([x for x in levels if not NUMBER.fullmatch(x)] or levels, 3)
        raise DataError(
            f"The weights in {name!r} must be numbers, but include {shown}. Give missing=."
        )
    weights = frames.as_floats(values)
    if (bad := (weights < 0) | np.isinf(weights)).any():
        raise DataError(
            f"The weights in {name!r} are negative or infinite in {bad.sum():,} rows, such as "
            f"{weights[bad][0]:g}. If that is a code for no weight, declare it missing."
        )
    return weights


def _identifiers(column: pd.Series) -> pd.Categorical:
    answers = frames.as_answers(column)
    typed = {answer_text(value) for value in column[answers.codes >= 0].unique()}
    if merged := [text for text in typed - set(answers.categories) if text.lower() != text.upper()]:
        raise DataError(
            f"Some values of {column.name!r} differ only in letter case, such as "
            f"{listing(sorted(merged), 3)}. "
            "Spell them alike if they are one unit, or number them if they are not."
        )
    return answers


def _units(data: pd.DataFrame, sampling: Sampling, in_design: Mask, used: Mask) -> Units:
    stratum, names = np.zeros(len(data), dtype=np.intp), ("all",)
    if sampling.strata:
        answers = _identifiers(data[sampling.strata])
        stratum, names = answers.codes.astype(np.intp), tuple(answers.categories)
    # As in Stata, a stratum with no member of the subpopulation is no part of the design.
    in_design = in_design & np.isin(stratum, stratum[used])
    if not sampling.cluster:
        return Units(np.flatnonzero(used[in_design]), stratum[in_design], names)
    # Unit numbers often start again in each stratum, so a unit is the pair.
    cluster = _identifiers(data[sampling.cluster]).codes.astype(np.intp)
    span = int(cluster.max()) + 1
    unit, pairs = pd.factorize((stratum * span + cluster)[in_design])
    return Units(unit[used[in_design]], pairs // span, names)


def select_rows(formulas: Sequence[Formula], data: pd.DataFrame, sampling: Sampling) -> Sample:
    """Keep the rows in which every raw column that the model needs is known.

    A row that knows some of its groups, such as its state but not its county, is kept.
    """
    named = (
        x for f in formulas for x in (*f.outcome_columns, *f.predictor_columns, *f.group_columns)
    )
    data = frames.respelt(data, [*named, *sampling.all_columns(data)])
    record = Provenance.of(data)
    kept = np.ones(len(data), dtype=bool)
    missing: dict[str, int] = {}

    def drop(step: str, rows: Mask) -> None:
        nonlocal record
        if (kept & rows).any():
            kept[rows] = False
            record = record.after(step, int(kept.sum()))

    def drop_missing(name: str, rows: Mask) -> None:
        if rows.any():
            missing[name] = int(rows.sum())
            drop(f"Missing: {record.label(name)}", rows)

    for name in sampling.columns:
        drop_missing(name, frames.is_missing(frames.column(data, name)))
    weights = _weights(data, sampling.weights)
    member = np.ones(len(data), dtype=bool)
    if sampling.subpop:
        answer = sampling.members(data)
        drop_missing(sampling.subpop, np.asarray(answer.isna()))
        member = answer.to_numpy(dtype=bool, na_value=False)
    outside = kept & (~member | (weights == 0))
    drop("Outside the subpopulation", ~member)
    drop("Weight of zero", weights == 0)

    needed = [name for f in formulas for name in (*f.outcome_columns, *f.predictor_columns)]
    for name in dict.fromkeys(needed):
        drop_missing(name, frames.is_missing(frames.column(data, name)) & member)
    if groups := [group for formula in formulas for group in formula.groups]:
        unknown = [
            np.any([frames.is_missing(frames.column(data, name)) for name in group.columns], axis=0)
            for group in groups
        ]
        drop_missing(" and ".join(dict.fromkeys(g.name for g in groups)), np.all(unknown, axis=0))
    if not kept.any():
        flow = "; ".join(f"{step.name}: {step.left:,} left" for step in record.steps)
        raise DataError(f"No rows are left to fit. {flow}.")
    for formula in formulas:
        screen_formula(formula, data, kept)
    units = _units(data, sampling, kept | outside if sampling.method == "survey" else kept, kept)
    return Sample(
        record.attach(data.copy(deep=False) if kept.all() else data[kept]),
        kept,
        weights[kept],
        sampling,
        units,
        missing,
        record,
    )
