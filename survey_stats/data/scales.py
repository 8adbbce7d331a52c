"""Constructs as means of Likert items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_text
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import DataError, listing
from survey_stats.core.nonanswers import likely_missing_codes
from survey_stats.core.provenance import Provenance
from survey_stats.data import deriving
from survey_stats.data.missing import Answer
from survey_stats.data.rules import Rule
from survey_stats.formula import values


@dataclass(frozen=True)
class Scale:
    """How items become scores. A frame remembers this, for reliability and for screening."""

    items: Sequence[str]
    reverse: Sequence[str]
    points: Sequence[Answer] | None
    missing: Sequence[Answer]

    @classmethod
    def from_rule(cls, rule: Rule) -> "Scale":
        def plain(answers: Sequence[Any]) -> list[Any]:
            return [x.item() if isinstance(x, np.generic) else x for x in answers]

        return cls(
            items=rule.mean_of or [],
            reverse=rule.reverse,
            points=None if rule.points is None else plain(rule.points),
            missing=plain(rule.missing),
        )

    @classmethod
    def of(cls, data: pd.DataFrame) -> dict[str, "Scale"]:
        """The scales that `survey_stats.recode` made in a frame."""
        return {
            name: cls(**saved)
            for name, saved in Provenance.of(data).scales.items()
            if name in data.columns
        }

    def _item(self, data: pd.DataFrame, name: str) -> Floats:
        column = deriving.without(self.missing, data, name)
        if self.points is None:
            if not (frames.is_numeric(column) or frames.is_logical(column)):
                raise DataError(
                    f"The item {column.name!r} is text, such as "
                    f"{listing(frames.as_answers(column).categories, 3)}. "
                    "List its answers, or their codes, from lowest to highest as points."
                )
            x = frames.as_floats(column)
            if codes := likely_missing_codes(x) or list(np.unique(x[np.isinf(x)])):
                raise DataError(
                    f"The item {column.name!r} holds {listing(codes)}, far from its other values. "
                    "Declare that missing or, if it is real, list the scale's points."
                )
            return x
        texts = any(isinstance(point, str) for point in self.points)
        scores = np.arange(1.0, len(self.points) + 1) if texts else np.array(self.points, float)
        column = deriving.with_labels(column, data, self.points)
        answers = frames.as_answers(column).remove_unused_categories()
        points = [str(answer_text(x)) for x in values.in_own_words(answers.categories, self.points)]
        places = np.array(values.positions(points, answers.categories), dtype=int)
        if (places < 0).any():
            raise DataError(
                f"The item {column.name!r} has {listing(answers.categories[places < 0])}, "
                "which points does not list. Add each to points or to missing."
            )
        if column.name in self.reverse:
            scores = scores.min() + scores.max() - scores
        return frames.per_answer(answers, scores[places])

    def scores(self, data: pd.DataFrame) -> Floats:
        """Rows by items, reversed where keyed so."""
        return np.column_stack([self._item(data, name) for name in self.items])

    def check(self, name: str, data: pd.DataFrame) -> None:
        """Refuse to go back to items that no longer make up the scale."""
        remedy = "Make the scale again from its items, or copy it to a column of another name."
        if lost := [item for item in self.items if item not in data.columns]:
            raise DataError(
                f"The scale {name!r} needs its items, and {listing(lost)} is not here. {remedy}"
            )
        own = frames.as_floats(data[name]) if frames.is_numeric(data[name]) else np.inf
        if (abs(self.mean(data, 1) - own) > 1e-6).any():
            raise DataError(
                f"{name!r} is no longer the mean of its items: one or the other has been changed. "
                f"{remedy}"
            )

    def mean(self, data: pd.DataFrame, least: int | None) -> Floats:
        """Missing unless enough items are answered: by default half."""
        scores = pd.DataFrame(self.scores(data))
        enough = scores.count(axis=1) >= (least or len(self.items) / 2)
        return np.asarray(scores.mean(axis=1).where(enough))
