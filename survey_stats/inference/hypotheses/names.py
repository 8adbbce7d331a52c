"""The names by which a hypothesis refers to coefficients, effects and predictions.

A name is some of an estimate's parts, such as its equation and its term, in any order and joined by
colons or commas. It need have only as many as tell that estimate from the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from survey_stats.core.errors import OptionError, closest, listing
from survey_stats.inference.describing.estimates import SurveyEstimates
from survey_stats.inference.grid import Grid, value_text
from survey_stats.models.naming import coefficients
from survey_stats.models.regression import Regression

_MOST_LISTED = 40
_YES_NO = {"0": "No", "1": "Yes", "False": "No", "True": "Yes"}


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


class NamePart(NamedTuple):
    spellings: frozenset[str]
    is_required: bool

    @classmethod
    def of(cls, *spellings: str, is_required: bool = False) -> "NamePart":
        return cls(frozenset(map(_folded, spellings)), is_required)


def _is_made_of(text: str, parts: Sequence[NamePart]) -> bool:
    """A level's own name may hold a comma or a colon, so the text cannot simply be split."""
    for k, part in enumerate(parts):
        others = [*parts[:k], *parts[k + 1 :]]
        if text in part.spellings and not any(other.is_required for other in others):
            return True
        starts = (x + separator for x in part.spellings for separator in ",:")
        if any(text.startswith(x) and _is_made_of(text[len(x) :], others) for x in starts):
            return True
    return False


@dataclass(frozen=True, kw_only=True)
class EstimateName:
    text: str
    """In full, as an error lists it."""
    parts: tuple[NamePart, ...]
    is_positive: bool = False
    """Whether it can only be above zero, as a predicted probability or count can."""
    has_error: bool = True


def matching(text: str, names: Sequence[EstimateName]) -> list[int]:
    """The places of the estimates that a text could mean."""
    if exact := [k for k, name in enumerate(names) if name.text == text]:
        return exact
    folded = _folded(text)
    return [k for k, name in enumerate(names) if _is_made_of(folded, name.parts)]


def place_of(text: str, names: Sequence[EstimateName]) -> int:
    found = matching(text, names)
    if len(found) > 1:
        meant = listing((names[k].text for k in found), _MOST_LISTED)
        raise OptionError(f"{text!r} could be any of {meant}. Write one of those, in `backticks`.")
    if not found:
        texts = [name.text for name in names]
        near = closest(text, texts)
        guess = f"Did you mean {near[0]!r}? " if near else ""
        raise OptionError(
            f"There is no estimate {text!r}. {guess}The names are {listing(texts, _MOST_LISTED)}. "
            "Put a name in `backticks` if it has spaces or signs."
        )
    if not names[found[0]].has_error:
        raise OptionError(f"{names[found[0]].text!r} has no standard error, so cannot be tested.")
    return found[0]


def parameter_names(spec: Regression) -> list[EstimateName]:
    """Of the coefficients, group terms' SDs and ancillary parameters, raw and transformed."""
    columns = {name: column for _, column, name in coefficients(spec)}
    names = []
    for text, equation, term, kind in spec.listed_parameters:
        if kind not in ("coefficient", "sd", "ancillary"):
            continue
        spellings = [term, term.replace("[T.", "[")]
        if (column := columns.get(text)) and len(column.parts) == 2:
            spellings += [":".join(reversed(x.split(":"))) for x in spellings]
        if column:  # A term of several columns is then ambiguous, and the error lists them.
            spellings.append(column.term)
        parts = (NamePart.of(equation), NamePart.of(*spellings, is_required=True))
        names.append(EstimateName(text=text, parts=parts))
    for one in spec.family.ancillary:
        if one.transformed:
            text = one.transformed.name
            names.append(EstimateName(text=text, parts=(NamePart.of(text),)))
    return names


class _Piece(NamedTuple):
    text: str
    part: NamePart


def _effect_piece(variable: str, contrast: str, *, is_alone: bool) -> _Piece:
    level = contrast.rpartition(" vs ")[0] or contrast
    spellings = [f"{variable}[{x}]" for x in (level, f"T.{level}", contrast)]
    part = NamePart.of(variable, *spellings, is_required=True)
    return _Piece(variable if is_alone else spellings[0], part)


def _condition_pieces(grid: Grid, column: str, values: pd.Series) -> Iterator[_Piece]:
    words = grid.band_names.get(column, _YES_NO)
    for text in map(value_text, values):
        answers = [text, words.get(text, text)]
        spellings = [form.format(column, x) for x in answers for form in ("{}={}", "{}[{}]")]
        if column in (*grid.level_columns, "part"):
            spellings.append(text)
        yield _Piece(f"{column}={text}", NamePart.of(*spellings))


def row_names(grid: Grid, keys: pd.DataFrame, *, are_predictions: bool) -> list[EstimateName]:
    """Of effects or predictions. ``are_predictions`` is false for differences between those."""
    columns: list[Sequence[_Piece]] = []
    if "contrast" in keys:
        counts = keys.groupby("variable")["contrast"].nunique()
        changes = zip(keys["variable"], keys["contrast"], strict=True)
        columns.append([_effect_piece(x, y, is_alone=counts[x] == 1) for x, y in changes])
    conditions = [name for name in keys if name not in ("variable", "contrast")]
    columns += [list(_condition_pieces(grid, name, keys[name])) for name in conditions]
    if not columns:
        columns.append([_Piece("everyone", NamePart.of("everyone"))])
    is_positive = are_predictions and grid.estimand.quantity.link.bounds[0] == 0
    return [
        EstimateName(
            text=", ".join(piece.text for piece in pieces),
            parts=tuple(piece.part for piece in pieces),
            is_positive=is_positive,
        )
        for pieces in zip(*columns, strict=True)
    ]


def described_names(described: SurveyEstimates) -> list[EstimateName]:
    """Of means and the like. A group alone will do where there is one variable."""
    tidy = described._figures
    groups = described._groups
    levels = tidy["quantile"].map("{:g}".format) if "quantile" in tidy else tidy["level"]
    names = []
    for k, (variable, level) in enumerate(zip(tidy["variable"], levels, strict=True)):
        text = f"{variable}[{level}]" if level else variable
        pieces = [_Piece(text, NamePart.of(text, variable, level or variable))]
        for column, answer in groups.iloc[k].items():
            answers = [answer, *(code for code, word in _YES_NO.items() if word == answer)]
            spellings = [form.format(column, x) for x in answers for form in ("{}={}", "{}[{}]")]
            pieces.append(_Piece(spellings[0], NamePart.of(answer, *spellings)))
        names.append(
            EstimateName(
                text=", ".join(piece.text for piece in pieces),
                parts=tuple(piece.part for piece in pieces),
                is_positive=bool(tidy["estimate"][k] > 0 and tidy["conf_low"][k] >= 0),
                has_error=bool(tidy["std_error"].notna()[k]),
            )
        )
    return names


def across_models(names: Mapping[str, Sequence[EstimateName]]) -> list[EstimateName]:
    """Each with its model's name in front."""
    return [
        replace(name, text=f"{model}:{name.text}", parts=(NamePart.of(str(model)), *name.parts))
        for model, own in names.items()
        for name in own
    ]
