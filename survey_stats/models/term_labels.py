"""The rows of a table of estimates as readers know them: labels, levels and references."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from survey_stats.core.answers import NUMBER, yes_no
from survey_stats.designs.sample import Sample
from survey_stats.display.table import Row
from survey_stats.formula.expression import columns_in
from survey_stats.formula.model_matrix import INTERCEPT, ModelMatrix
from survey_stats.formula.syntax import Node
from survey_stats.models.rarity import rare_coefficients
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.slopes import SlopeGroup

_SEEN_THROUGH = ("I", "factor", "as.factor", "relevel", "C", "cut", "as.numeric")
_BASES = {"poly": "polynomial term", "bs": "spline term", "ns": "spline term"}
_POWERS = {"2.0": "squared", "3.0": "cubed"}


@dataclass(frozen=True)
class TermLabel:
    """One estimate's row. Estimates of the same thing from different models have equal labels."""

    subject: str
    """A variable or, failing that, the coefficient's name."""
    level: str = ""
    reference: str = ""
    label: str = field(default="", compare=False)
    names: tuple[str, ...] = field(default=(), compare=False)
    """What else a user may call it, the most exact first: its coefficient, term and variables."""
    rare: bool = field(default=False, compare=False)
    """Whether too few respondents have its level, or its reference, for a report to show it."""
    is_ancillary: bool = field(default=False, compare=False)
    interaction: str = field(default="", compare=False)
    """For part of an interaction, its variables in words, which its own label may leave out."""
    variables: frozenset[str] = field(default=frozenset(), compare=False)

    def as_yes_no(self) -> "TermLabel":
        """Yes against no needs neither its level nor its reference."""
        if yes_no([self.reference, self.level]) == [0, 1]:
            return replace(self, level="", reference="")
        return self


def _core(node: Node) -> Node:
    wrapped = node.kind == "brackets" or (node.kind == "call" and node.value in _SEEN_THROUGH)
    return _core(node.args[0]) if wrapped else node


def in_words(node: Node, labels: Mapping[str, str]) -> str:
    """An expression with its variables' labels in place of their names."""
    node = _core(node)
    if node.is_operator("^") and node.args[0].kind == "name" and node.args[1].value in _POWERS:
        return f"{in_words(node.args[0], labels)}, {_POWERS[node.args[1].value]}"
    words = ""
    position = node.start
    for part in node.walk():
        if part.kind == "name":
            words += node.source[position : part.start] + labels.get(part.value, part.value)
            position = part.end
    return " ".join((words + node.source[position : node.end]).split())


class TermFactor(NamedTuple):
    """One factor of a coefficient: its expression, its level or number, and all its levels."""

    node: Node
    suffix: str
    levels: Sequence[str]

    @property
    def key(self) -> str:
        """The same for ``I(x^2)`` and ``I(x ** 2)``."""
        core = _core(self.node)
        return core.value if core.kind == "name" else repr(core)


def _level_alone(label: str, level: str, ambiguous: Collection[str]) -> str:
    """A level in an interaction, with its variable only if it would say nothing without."""
    is_bare = NUMBER.fullmatch(level) or yes_no([level]) in ([0], [1])
    return f"{label} ({level})" if is_bare or level in ambiguous else level


def term_label(
    factors: Sequence[TermFactor],
    labels: Mapping[str, str],
    names: tuple[str, ...],
    chosen: Mapping[str, str],
    ambiguous: Collection[str] = (),
) -> TermLabel:
    """``labels`` are the variables'. Only words that the user has ``chosen`` rename a level.

    The ``ambiguous`` levels are those that several of the model's variables have.
    """
    is_interaction = len(factors) > 1
    variables = frozenset(columns_in(factor.node for factor in factors))
    keys, subjects, words = [], [], []
    for factor in factors:
        node, suffix, levels = factor
        label = labels.get(node.text) or in_words(node, labels)
        own = TermLabel(factor.key, level=suffix)
        is_level = bool(levels) or suffix.startswith("T.")
        if suffix.startswith("T."):
            reference = levels[0] if levels else ""
            own = TermLabel(factor.key, suffix[2:], reference=reference, label=label, names=names)
            if len(levels) == 2:
                own = own.as_yes_no()
            if not is_interaction:
                return replace(own, variables=variables)
        suffix = chosen.get(own.level, own.level) if levels else own.level
        if node.kind == "call" and node.value in _BASES and suffix:
            label = in_words(node.args[0], labels)
            suffix = f"{_BASES[node.value]} {suffix}"
        keys.append(f"{factor.key}[{own.level}/{own.reference}]" if own.level else factor.key)
        subjects.append(label)
        if not suffix:
            words.append(label)
        elif not is_interaction:
            words.append(f"{label}: {suffix}")
        elif is_level:
            words.append(_level_alone(label, suffix, ambiguous))
        else:
            words.append(f"{label} ({suffix})")
    return TermLabel(
        ":".join(sorted(keys)) or names[0],
        label=labels.get(names[0]) or " × ".join(words) or names[0],
        names=names,
        interaction=" × ".join(subjects) if is_interaction else "",
        variables=variables,
    )


def coefficient_labels(
    model_matrix: ModelMatrix, sample: Sample, chosen: Mapping[str, str], rare: Collection[str]
) -> dict[str, TermLabel]:
    """By the coefficients' names. ``rare`` has the `rare_coefficients`."""
    nodes = {node.text: node for node in model_matrix.codings}
    labels = {**sample.provenance.labels, **chosen}
    counts = Counter(level for coding in model_matrix.codings.values() for level in coding.levels)
    ambiguous = {level for level, count in counts.items() if count > 1}
    found = {}
    for column in model_matrix.columns:
        factors = [
            TermFactor(nodes[text], suffix, model_matrix.codings[nodes[text]].levels)
            for text, suffix in column.parts
        ]
        names = (column.name, column.term, *column.variables)
        found[column.name] = replace(
            term_label(factors, labels, names, chosen, ambiguous), rare=column.name in rare
        )
    return found


def variance_labels(
    group: Group, sample: Sample, chosen: Mapping[str, str]
) -> dict[str, TermLabel]:
    """Of a group term's standard deviations and correlations, by their names."""
    groups = {**sample.provenance.labels, **chosen}.get(group.term.name, group.term.name)
    columns = {INTERCEPT: TermLabel(INTERCEPT, label=INTERCEPT)}
    if isinstance(group, SlopeGroup):
        withheld = rare_coefficients(group.model_matrix, sample)
        columns = coefficient_labels(group.model_matrix, sample, chosen, withheld)
    words = [f"{x.label}: {x.level}" if x.level else x.label for x in columns.values()]
    rare = [x.rare for x in columns.values()]
    found = {}
    for j, column in enumerate(group.varying):
        name = group.sd_of(column)
        label = "SD between groups" if column == INTERCEPT else f"SD of the slope on {words[j]}"
        found[name] = TermLabel(name, label=f"{label}: {groups}", names=(name, "sd"), rare=rare[j])
    for name, (a, b) in zip(group.correlation_names, group.pairs, strict=True):
        label = f"Correlation of {words[a]} and {words[b]}: {groups}"
        found[name] = TermLabel(
            f"sd({name})", label=label, names=(name, "sd"), rare=rare[a] or rare[b]
        )
    return found


def _headed_interactions(terms: Sequence[TermLabel]) -> set[str]:
    """Those with several rows, or whose row would look like another's."""
    rows = Counter(term.interaction for term in terms)
    labels = Counter(term.label for term in terms)
    return {
        term.interaction
        for term in terms
        if term.interaction not in ("", term.label)
        and (rows[term.interaction] > 1 or labels[term.label] > 1)
    }


def stubs(
    terms: Sequence[TermLabel], reference: str | None = "(reference)"
) -> Iterator[tuple[Row, TermLabel | None]]:
    """Each term's row, so far only its label, among the headings and reference rows.

    With no word for the reference, it is named in the heading and has no row.
    """
    shown = {(term.subject, term.reference) for term in terms if not term.rare}
    block = None
    interaction = ""
    headed = _headed_interactions(terms)
    for term in terms:
        if term.interaction in headed and term.interaction != interaction:
            is_rare = all(x.rare for x in terms if x.interaction == term.interaction)
            yield Row((term.interaction,), "heading", is_rare), None
        interaction = term.interaction
        if term.level and block != (term.subject, term.reference):
            heading = term.label
            if term.reference and reference is None:
                heading = f"{term.label} (reference: {term.reference})"
            rare = (term.subject, term.reference) not in shown
            yield Row((heading,), "heading", rare), None
            if term.reference and reference is not None:
                yield Row((term.reference, reference), "indented", rare), None
        block = (term.subject, term.reference) if term.level else None
        role: Any = "indented" if term.level or interaction in headed else "plain"
        yield Row((term.level or term.label,), role, term.rare), term
