"""The one row mask that serves every equation, the weights, the clusters and the strata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError
from survey_stats.core.provenance import Provenance
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.units import Units, read_weights, units_of
from survey_stats.formula.outcome import selected_rows
from survey_stats.formula.screening import screen_formula
from survey_stats.formula.terms import Formula

ENOUGH_CLUSTERS = 30
"""For the sandwich. With fewer, the default is the jackknife."""


class Condition(NamedTuple):
    """A condition of ``keep``, as the sample flow names it, and whether each row met it."""

    name: str
    meets: BooleanArray
    is_own_step: bool = False
    """Whether the name says all that the sample flow should."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """The rows that a fit uses, and an account of those it does not."""

    data: pd.DataFrame
    rows: Mask
    """Which rows of the frame as given are used."""
    weights: Floats
    sampling: Sampling
    known_units: Units | None
    """None where only the replicate weights show them."""
    missing: Mapping[str, int]
    """How many rows each column was missing in. A row may count under several."""
    provenance: Provenance
    imputed: Mapping[str, Mask] = field(default_factory=dict)
    """Which of these rows had each column filled in by imputation."""

    @cached_property
    def replicate_factors(self) -> Floats | None:
        """What each replicate multiplies each row's weight by, replicates by rows."""
        replication = self.sampling.replication
        return replication.factors(self.data, self.weights) if replication else None

    @cached_property
    def units(self) -> Units:
        if self.known_units is not None:
            return self.known_units
        replication, factors = self.sampling.replication, self.replicate_factors
        assert replication is not None and factors is not None
        return Units.unstratified(replication.implied_units(factors))

    def with_imputed(self, imputed: Mapping[str, Mask]) -> Self:
        """Given which rows of the whole frame had."""
        return replace(self, imputed={name: own[self.rows] for name, own in imputed.items()})

    def is_imputed(self, names: Iterable[str]) -> Mask:
        """Whether any of these columns was filled in."""
        spelt = (frames.spelling(name, self.imputed) for name in names)
        masks = [self.imputed[name] for name in spelt if name]
        return np.asarray(np.any([np.zeros(len(self.data), dtype=bool), *masks], axis=0))

    def for_counting(self, rows: Mask) -> Self:
        """With only these rows' answers. Its weights and units no longer match them."""
        imputed = {name: own[rows] for name, own in self.imputed.items()}
        return replace(self, data=self.data[rows], known_units=self.units, imputed=imputed)

    @property
    def unit_weights(self) -> Floats:
        """The weights scaled to a mean of one."""
        return self.weights / self.weights.mean()

    @property
    def effective_size(self) -> float:
        """Kish's: how many equal weights would be as precise."""
        return float(len(self.weights) / np.mean(self.unit_weights**2))


class _Flow:
    """The rows that are left, and an account of those that have gone."""

    def __init__(self, data: pd.DataFrame) -> None:
        self.record = Provenance.of(data)
        self.kept = np.ones(len(data), dtype=bool)
        self.missing: dict[str, int] = {}
        time = frames.spelling(self.record.time or "wave", data.columns)
        self.waves = data[time] if time else None

    def drop(self, step: str, rows: Mask) -> None:
        if (self.kept & rows).any():
            self.kept[rows] = False
            self.record = self.record.after(step, int(self.kept.sum()))

    def _drop_whole_waves(self, name: str, rows: Mask) -> None:
        """All in a wave may have refused. Only `stack` can tell that one never asked."""
        if self.waves is None:
            return
        unasked = self.record.unasked
        absent_from = unasked.get(frames.spelling(name, unasked) or name, [])
        for wave, is_missing in pd.Series(rows).groupby(
            self.waves.reset_index(drop=True), observed=True, sort=False
        ):
            if is_missing.all():
                reason = "Not asked" if wave in absent_from else "No answers"
                step = f"{reason} in {wave}: {self.record.label(name)}"
                self.drop(step, np.isin(np.arange(len(rows)), is_missing.index))

    def drop_missing(self, name: str, rows: Mask) -> None:
        if rows.any():
            self.missing[name] = int(rows.sum())
            self._drop_whole_waves(name, rows)
            self.drop(f"Missing: {self.record.label(name)}", rows)


def _subpopulation(
    flow: _Flow, conditions: Sequence[Condition], subpop: Condition | None
) -> tuple[Mask, Mask]:
    """Drop the rows outside it. Returns its members, and the others that stay in the design.

    As in Stata, a row of unknown membership is no part of the design.
    """
    member = np.ones(len(flow.kept), dtype=bool)
    outside = ~member

    def keep(step: str, meets: BooleanArray) -> None:
        met = meets.to_numpy(dtype=bool, na_value=False)
        outside[flow.kept & ~met] = True
        member[~met] = False
        flow.drop(step, ~met)

    for name, meets, is_own_step in conditions:
        flow.drop(f"Unknown whether: {name}", np.asarray(meets.isna()))
        keep(name if is_own_step else f"Keep: {name}", meets)
    if subpop:
        flow.drop_missing(subpop.name, np.asarray(subpop.meets.isna()) & member)
        keep("Outside the subpopulation", subpop.meets)
    return member, outside


def _is_missing(data: pd.DataFrame, names: Sequence[str]) -> Mask:
    return reduce(np.logical_or, (frames.is_missing(frames.column(data, x)) for x in names))


def select_rows(
    formulas: Sequence[Formula],
    data: pd.DataFrame,
    sampling: Sampling,
    *,
    conditions: Sequence[Condition],
    members: BooleanArray | None,
) -> Sample:
    """Keep the rows in which every raw column that the model needs is known.

    A row that knows some of its groups, such as its state but not its county, is kept. ``members``
    says which rows meet ``subpop``.
    """
    needed = [name for f in formulas for name in (*f.outcome_columns, *f.predictor_columns)]
    groups = [group for formula in formulas for group in formula.groups]
    grouping = [name for group in groups for name in group.columns]
    data = frames.respelt(data, [*needed, *grouping, *sampling.all_columns(data)])

    flow = _Flow(data)
    for name in sampling.required_columns:
        flow.drop_missing(name, _is_missing(data, [name]))
    drawn = flow.kept.copy()
    weights = read_weights(data, sampling.weights)
    subpop = None if members is None else Condition(str(sampling.subpop), members)
    member, outside = _subpopulation(flow, conditions, subpop)
    outside |= flow.kept & (weights == 0)
    flow.drop("Weight of zero", weights == 0)
    selected = [selected_rows(formula, data) for formula in formulas]
    needed_in: dict[str, Mask] = {}
    for formula, rows in zip(formulas, selected, strict=True):
        for name in (*formula.outcome_columns, *formula.predictor_columns):
            needed_in[name] = needed_in.get(name, rows) | rows
    for name, rows in needed_in.items():
        flow.drop_missing(name, _is_missing(data, [name]) & member & rows)
    if groups:
        unknown = np.all([_is_missing(data, group.columns) for group in groups], axis=0)
        flow.drop_missing(" and ".join(dict.fromkeys(group.name for group in groups)), unknown)

    kept = flow.kept
    if not kept.any():
        steps = "; ".join(f"{step.name}: {step.left:,} left" for step in flow.record.steps)
        raise DataError(f"No rows are left to fit. {steps}.")
    for formula, rows in zip(formulas, selected, strict=True):
        screen_formula(formula, data, kept & rows)
    in_design = kept
    if sampling.method == "survey":  # Raking ties every row's weight to every other's.
        in_design = drawn if sampling.raking else kept | outside
    units = units_of(data, sampling, in_design, kept)
    used = data.copy(deep=False) if kept.all() else data[kept]
    are_implied = sampling.replication and not sampling.cluster
    has_few = bool(sampling.cluster) and min(units.cluster_counts) < ENOUGH_CLUSTERS
    return Sample(
        data=flow.record.attach(used),
        rows=kept,
        weights=weights[kept],
        sampling=replace(sampling, has_few_clusters=has_few),
        known_units=None if are_implied else units,
        missing=flow.missing,
        provenance=flow.record,
    )
