"""The rows of a table of estimates as readers know them: labels, levels and references."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from survey_stats.core.answers import yes_no
from survey_stats.display.table import Row
from survey_stats.formula.design import Column, Design
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import Node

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


def _line(column: Column, design: Design, labels: Mapping[str, str]) -> Line:
    nodes, names = (
        {n.text: n for n in design.codings},
        (column.name, column.term, *column.variables),
    )
    words = []
    for factor, suffix in column.parts:
        node, levels = nodes[factor], design.codings[nodes[factor]].levels
        label = labels.get(factor) or in_words(node, labels)
        if levels and suffix.startswith("T."):
            subject = columns_in([node])[0] if _core(node).kind == "name" else factor
            line = Line.contrast(subject, suffix[2:], levels[0], label, names)
            if len(levels) > 2:
                line = Line(subject, suffix[2:], levels[0], label, names)
            if len(column.parts) == 1:
                return line
            suffix = line.level
        elif node.kind == "call" and node.value in _BASES and suffix:
            label, suffix = in_words(node.args[0], labels), f"{_BASES[node.value]} {suffix}"
        words.append(label + f": {suffix}" * bool(suffix))
    label = labels.get(column.name) or " × ".join(words) or column.name
    return Line(
        ":".join(sorted(f"{a}[{b}]" if b else a for a, b in column.parts)) or column.name,
        label=label,
        names=names,
    )


def coefficient_lines(design: Design, labels: Mapping[str, str]) -> dict[str, Line]:
    return {column.name: _line(column, design, labels) for column in design.columns}


def stubs(
    lines: Sequence[Line], reference: str | None = "(reference)"
) -> Iterator[tuple[Row, Line | None]]:
    """Each line's row, so far only its label, among the headings and reference rows.

    With no word for the reference, it is named in the heading and has no row.
    """
    block = None
    for line in lines:
        if line.level and block != (line.subject, line.reference):
            named = bool(line.reference) and reference is None
            yield Row((line.label + f" (reference: {line.reference})" * named,), "heading"), None
            if line.reference and reference is not None:
                yield Row((line.reference, reference), "indented"), None
        block = (line.subject, line.reference) if line.level else None
        yield Row((line.level,), "indented") if line.level else Row((line.label,)), line
