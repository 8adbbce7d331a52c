"""Reading hypotheses: from text to expressions of estimates, each with the value to test."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, OptionError, listing
from survey_stats.formula.expression import Evaluator
from survey_stats.formula.syntax import Node, parse_sides
from survey_stats.inference.hypotheses.names import EstimateName, matching, place_of

Hypotheses = str | Sequence[str] | Mapping[str, str]

_FUNCTIONS = ("exp", "log", "log2", "log10", "log1p", "sqrt", "abs")
_OPERATORS = ("+", "-", "*", "/", "^")
_WORD = r"[\w.]+(?:\[[^\]`]*\])?"
_QUOTED_OR_BARE = re.compile(rf"`[^`]*`|{_WORD}(?::{_WORD})*")


@dataclass(frozen=True, kw_only=True)
class Statement:
    """That an expression of some estimates has a value."""

    label: str
    expression: Node
    """Its names are the estimates' places."""
    null: float
    is_ratio: bool
    """Whether its interval and its test are made on the log scale."""

    @property
    def places(self) -> list[int]:
        return _places(self.expression)

    def value(self, estimates: Floats) -> Floats:
        """Given the estimates at its `places`, with one draw in each row."""
        columns = dict(zip(map(str, self.places), estimates.T, strict=True))
        return np.asarray(Evaluator(columns)(self.expression))


def _places(node: Node) -> list[int]:
    return sorted({int(x.value) for x in node.walk() if x.kind == "name"})


def _sides(text: str) -> list[Node]:
    def quote(found: re.Match[str]) -> str:
        word = found[0]
        is_compound = not word.startswith("`") and ("[" in word or ":" in word)
        return f"`{word}`" if is_compound else word

    try:
        return parse_sides(_QUOTED_OR_BARE.sub(quote, text))
    except FormulaError as problem:
        raise FormulaError(
            "A hypothesis is an expression, or several joined by =. A name that has spaces or "
            f"signs goes in `backticks`.\n{problem}"
        ) from None


def _resolved(node: Node, names: Sequence[EstimateName]) -> Node:
    """With each name replaced by its estimate's place. A term such as ``log(age)`` is a name."""
    if node.kind == "name" or (node.kind == "call" and matching(node.text, names)):
        return replace(node, kind="name", value=str(place_of(node.text, names)), args=())
    is_function = node.kind == "call" and node.value in _FUNCTIONS and len(node.args) == 1
    if not (is_function or node.kind in ("number", "brackets") or node.is_operator(*_OPERATORS)):
        raise node.error(
            f"A hypothesis can use estimates' names, numbers, {' '.join(_OPERATORS)} and the "
            f"functions {listing(_FUNCTIONS)} of one argument."
        )
    return replace(node, args=tuple(_resolved(arg, names) for arg in node.args))


def _is_positive(node: Node, names: Sequence[EstimateName]) -> bool:
    """By its form. One minus a prediction is taken for the other answer's probability."""
    if node.kind == "name":
        return names[int(node.value)].is_positive
    if node.kind == "call":
        return node.value == "exp"
    if node.is_operator("-"):
        first, last = node.args[0], node.args[-1]
        is_complement = first == Node("number", "1.0") and len(node.args) == 2
        return is_complement and last.kind == "name" and _is_positive(last, names)
    return all(_is_positive(arg, names) for arg in node.args)


def _is_ratio(node: Node, names: Sequence[EstimateName]) -> bool:
    """An exponential, or a quotient of positive estimates."""
    if node.kind == "brackets":
        return _is_ratio(node.args[0], names)
    is_quotient = node.is_operator("/") and all(map(_places, node.args))
    return (is_quotient or node.kind == "call") and _is_positive(node, names)


def _shown(node: Node, *, bracket_sums: bool = False) -> str:
    text = " ".join(node.source[node.start : node.end].replace("`", "").split())
    return f"({text})" if bracket_sums and node.is_operator("+", "-") else text


def _constant(node: Node) -> float:
    value = np.asarray(Evaluator({})(node), dtype=float).item()
    if not np.isfinite(value):
        raise node.error("This is not a finite number.")
    return float(value)


def _statements(text: str, names: Sequence[EstimateName], log: bool | None) -> Iterator[Statement]:
    """A chain sets each side against its number or, if it has none, the first against the rest."""
    sides = [_resolved(side, names) for side in _sides(text)]
    varying = [side for side in sides if _places(side)]
    constants = [_constant(side) for side in sides if not _places(side)]
    if not varying or len(constants) > 1:
        raise OptionError(f"{text!r} must name an estimate, and at most one side may be a number.")
    if len(varying) > 1 and not constants:
        if log:
            raise OptionError(f"log=True is for ratios, but {text!r} is about differences.")
        first, *others = varying
        for other in others:
            yield Statement(
                label=f"{_shown(first)} − {_shown(other, bracket_sums=True)}",
                expression=Node("operator", "-", (first, other)),
                null=0.0,
                is_ratio=False,
            )
        return
    for side in varying:
        is_ratio = _is_ratio(side, names)
        [null] = constants or [1.0 if is_ratio or log else 0.0]
        if log and null <= 0:
            raise OptionError(f"log=True needs a positive value to test, which {text!r} lacks.")
        is_logged = is_ratio and null > 0 if log is None else log
        yield Statement(label=_shown(side), expression=side, null=null, is_ratio=is_logged)


def read_statements(
    hypotheses: Hypotheses, names: Sequence[EstimateName], *, log: bool | None = None
) -> list[Statement]:
    if isinstance(hypotheses, str):
        hypotheses = [hypotheses]
    labelled: list[tuple[str | None, str]] = []
    if isinstance(hypotheses, Mapping):
        labelled = [(str(label), text) for label, text in hypotheses.items()]
    elif isinstance(hypotheses, Sequence):
        labelled = [(None, text) for text in hypotheses]
    if not labelled or not all(isinstance(text, str) for _, text in labelled):
        raise OptionError(
            'A hypothesis is text, such as "a = b", or a list or a dict of such texts. The names '
            f"are {listing(name.text for name in names)}."
        )
    found = []
    for label, text in labelled:
        own = list(_statements(text, names, log))
        if label is not None:
            own = [replace(x, label=f"{label}: {x.label}" if len(own) > 1 else label) for x in own]
        found += own
    return found
