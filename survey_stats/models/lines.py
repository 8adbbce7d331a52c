"""The rows of a table of estimates as readers know them: labels, levels and references."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from survey_stats.core.answers import yes_no
from survey_stats.display.table import Row
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.syntax import Node
from survey_stats.models.rarity import rare_coefficients
from survey_stats.models.sample import Sample

_SEEN_THROUGH = ("I", "factor", "as.factor", "relevel", "C", "cut", "as.numeric")
_BASES = {"poly": "polynomial term", "bs": "spline term", "ns": "spline term"}
_POWERS = {"2.0": "squared", "3.0": "cubed"}


@dataclass(frozen=True)
class Line:
    """One estimate's row. Estimates of the same thing from different models have equal lines."""

    subject: str
    """A variable or, failing that, the coefficient's name."""
    level: str = ""
    reference: str = ""
    label: str = field(default="", compare=False)
    names: tuple[str, ...] = field(default=(), compare=False)
    """What else a user may call it, the most exact first: its coefficient, term and variables."""
    rare: bool = field(default=False, compare=False)
    """Whether too few respondents have its level, or its reference, for a report to show it."""

    @classmethod
    def contrast(
        cls, subject: str, level: str, reference: str, label: str, names: tuple[str, ...] = ()
    ) -> "Line":
        """A level against its reference. Yes against no needs neither."""
        plain = yes_no([reference, level]) == [0, 1]
        return cls(subject, *(("", "") if plain else (level, reference)), label, names)


def _core(node: Node) -> Node:
    wrapped = node.kind == "brackets" or (node.kind == "call" and node.value in _SEEN_THROUGH)
    return _core(node.args[0]) if wrapped else node


def in_words(node: Node, labels: Mapping[str, str]) -> str:
    """An expression with its variables' labels in place of their names."""
    node = _core(node)
    if node.is_operator("^") and node.args[0].kind == "name" and node.args[1].value in _POWERS:
        return f"{in_words(node.args[0], labels)}, {_POWERS[node.args[1].value]}"
    words, position = "", node.start
    for part in node.walk():
        if part.kind == "name":
            words += node.source[position : part.start] + labels.get(part.value, part.value)
            position = part.end
    return " ".join((words + node.source[position : node.end]).split())


class Part(NamedTuple):
    """One factor of a coefficient: its expression, its level or number, and all its levels."""

    node: Node
    suffix: str
    levels: Sequence[str]

    @property
    def key(self) -> str:
        """The same for ``I(x^2)`` and ``I(x ** 2)``."""
        core = _core(self.node)
        return core.value if core.kind == "name" else repr(core)


def line_of(
    parts: Sequence[Part],
    labels: Mapping[str, str],
    names: tuple[str, ...],
    chosen: Mapping[str, str],
) -> Line:
    """``labels`` are the variables'. Only words that the user has ``chosen`` rename a level."""
    keys, words = [], []
    for part in parts:
        node, suffix, levels = part
        label, line = labels.get(node.text) or in_words(node, labels), Line(part.key, suffix)
        if suffix.startswith("T."):
            make = Line.contrast if len(levels) == 2 else Line
            line = make(part.key, suffix[2:], levels[0] if levels else "", label, names)
            if len(parts) == 1:
                return line
        suffix = chosen.get(line.level, line.level) if levels else line.level
        if node.kind == "call" and node.value in _BASES and suffix:
            label, suffix = in_words(node.args[0], labels), f"{_BASES[node.value]} {suffix}"
        keys.append(part.key + f"[{line.level}/{line.reference}]" * bool(line.level))
        words.append(label + f": {suffix}" * bool(suffix))
    label = labels.get(names[0]) or " × ".join(words) or names[0]
    return Line(":".join(sorted(keys)) or names[0], label=label, names=names)


def coefficient_lines(
    model_matrix: ModelMatrix, sample: Sample, chosen: Mapping[str, str]
) -> dict[str, Line]:
    codings = {node.text: (node, coding.levels) for node, coding in model_matrix.codings.items()}
    labels, lines = {**sample.provenance.labels, **chosen}, {}
    rare = rare_coefficients(model_matrix, sample.data)
    for column in model_matrix.columns:
        parts = [Part(codings[x][0], suffix, codings[x][1]) for x, suffix in column.parts]
        line = line_of(parts, labels, (column.name, column.term, *column.variables), chosen)
        lines[column.name] = replace(line, rare=column.name in rare)
    return lines


def stubs(
    lines: Sequence[Line], reference: str | None = "(reference)"
) -> Iterator[tuple[Row, Line | None]]:
    """Each line's row, so far only its label, among the headings and reference rows.

    With no word for the reference, it is named in the heading and has no row.
    """
    block, shown = None, {(line.subject, line.reference) for line in lines if not line.rare}
    for line in lines:
        if line.level and block != (line.subject, line.reference):
            named = bool(line.reference) and reference is None
            heading = f"{line.label} (reference: {line.reference})" if named else line.label
            rare = (line.subject, line.reference) not in shown
            yield Row((heading,), "heading", rare), None
            if line.reference and reference is not None:
                yield Row((line.reference, reference), "indented", rare), None
        block = (line.subject, line.reference) if line.level else None
        yield (
            Row((line.level or line.label,), "indented" if line.level else "plain", line.rare),
            line,
        )
