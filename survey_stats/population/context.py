"""What a population says of its areas: their size, and the make-up of their people."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import PopulationError
from survey_stats.multilevel.model import indicators
from survey_stats.population.reading import CountBlock

_RARE = 0.03
"""Added to shares before their logits are taken, so that a zero is not far from a rare level."""
_MOST_LEVELS = 30


def sizes(blocks: Sequence[CountBlock], base: pd.Series | None, count: int) -> Floats:
    """Each area's people. Without a total, the margins' counts are near enough."""
    if base is not None:
        return frames.as_floats(base)
    if not blocks:
        return np.ones(count)
    return frames.as_floats(pd.DataFrame([x.counts.sum(axis=1) for x in blocks]).median())


def margins(blocks: Sequence[CountBlock]) -> Iterator[Floats]:
    """For each variable, the logits of its levels' shares. A recoded copy counts once."""
    for block in blocks:
        seen = set()
        for _, column in block.cells.items():
            codes, levels = pd.factorize(column)
            if len(levels) < 2 or codes.tobytes() in seen:
                continue
            seen.add(codes.tobytes())
            counts = block.counts @ indicators(codes, len(levels))
            with np.errstate(invalid="ignore"):
                shares = counts / counts.sum(axis=1, keepdims=True)
            logits = special.logit((shares + _RARE) / (1 + 2 * _RARE))
            yield logits[:, :1] if len(levels) == 2 else logits


def attribute(attributes: pd.DataFrame, name: str) -> Floats:
    """An area predictor as columns: a number, on a log scale if it is skewed, or its levels."""
    column = frames.column(attributes, name, "the areas' attributes")
    if frames.is_numeric(column) or frames.is_logical(column):
        x = frames.as_floats(column)
        skewed = np.nanmin(x, initial=np.inf) > 0 and pd.Series(x).skew() > 2
        return (np.log(x) if skewed else x)[:, None]
    answers = frames.as_answers(column).remove_unused_categories()
    if len(answers.categories) > _MOST_LEVELS:
        raise PopulationError(
            f"{name!r} is text with {len(answers.categories):,} values, too many for context=. If "
            "it names larger units, make it one of the Geography's levels."
        )
    return np.asarray(indicators(answers.codes, len(answers.categories)).toarray())
