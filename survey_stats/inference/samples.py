"""Whether fits share their rows and outcomes, and the rows that several models can all use."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Ints
from survey_stats.core.errors import OptionError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.sample import Sampling, read_formulas, select_rows

_REMEDY = "Fit them all on ss.common_sample(data, formulas)."


def _same_values(a: pd.Series, b: pd.Series) -> bool:
    return bool(np.array_equal(*(frames.as_answers(x).astype(object).astype(str) for x in (a, b))))


def line_up(fits: Mapping[str, ParametricFit]) -> list[tuple[Ints, list[int]]]:
    """For each fit, the order of its rows and equations that matches the first fit's.

    Fits of other outcomes, rows or weights have likelihoods that cannot be compared.
    """
    (name, first), found = next(iter(fits.items())), []
    index = first.sample.data.index
    for other_name, other in fits.items():
        pair, theirs = f"{name!r} and {other_name!r}", other.sample.data.index
        events = [sorted(e.outcome.event for e in fit.equations) for fit in (first, other)]
        outcomes = OptionError(
            f"{pair} explain different outcomes ({listing(events[0])}; {listing(events[1])}), so "
            "they cannot be ranked against each other."
        )
        if first.nobs != other.nobs:
            if sorted(first.outcomes) != sorted(other.outcomes):
                raise outcomes
            lost = listing(first.missing.keys() ^ other.missing.keys() or first.missing)
            raise OptionError(
                f"{pair} use different rows ({first.nobs:,} and {other.nobs:,}; columns with "
                f"missing values: {lost}), so they cannot be ranked against each other. {_REMEDY}"
            )
        rows = np.arange(first.nobs)
        if index.is_unique and theirs.is_unique and index.isin(theirs).all():
            rows = theirs.get_indexer(index)
        same = [
            [i for i, y in enumerate(other.observed[:, rows]) if np.array_equal(y, wanted)]
            for wanted in first.observed
        ]
        whole = all(same) and len(first.equations) == len(other.equations)
        if not whole and events[0] != events[1]:
            raise outcomes
        ours, data = first.sample.data, other.sample.data.iloc[rows]
        shared = ours.columns.intersection(data.columns).difference(first.outcomes)
        alike = (_same_values(ours[name], data[name]) for name in shared)
        if index.equals(data.index):
            # A predictor may have been recoded in place. Equal outcomes show the rows to be the
            # same, unless they are sorted.
            agree = np.count_nonzero(np.diff(first.observed)) > 20 or shared.empty or any(alike)
        else:
            agree = all(alike)
        if not (whole and agree):
            raise OptionError(f"{pair} use as many rows, but not the same ones. {_REMEDY}")
        if not np.allclose(first.sample.unit_weights, other.sample.unit_weights[rows], rtol=1e-6):
            raise OptionError(
                f"{pair} have different weights, so their likelihoods differ in kind."
            )
        found.append((rows, [places[0] for places in same]))
    return found


def common_sample(
    data: pd.DataFrame,
    formulas: str | Iterable[str | Sequence[str]],
    *,
    subpop: str | None = None,
) -> pd.DataFrame:
    """The rows that every one of these formulas can use, so that their fits can be compared.

    The sample flow records what each column cost. Rows outside a ``subpop`` stay, since they are
    part of the survey's design.

    Examples
    --------
    >>> survey = pd.DataFrame({"y": [0, 1, 1], "a": [1, None, 3], "b": [1, 2, None]})
    >>> len(common_sample(survey, ["y ~ a", "y ~ b"]))
    1
    """
    items = listed(formulas.values() if isinstance(formulas, Mapping) else formulas)
    sampling, texts = Sampling(subpop=subpop), [text for item in items for text in listed(item)]
    data = frames.as_frame(data)
    parsed = read_formulas(texts, data, sampling)
    sample = select_rows(parsed, data, sampling)
    kept = sample.rows.copy()
    for formula in (formula for formula in parsed if formula.groups):
        kept &= select_rows([formula], data, sampling).rows
    if not subpop and (kept == sample.rows).all():
        return sample.data
    if subpop:
        kept |= ~sampling.members(data).to_numpy(dtype=bool, na_value=False)
    record = Provenance.of(data).after("Missing in some model of the set", int(kept.sum()))
    return record.attach(data[kept])
