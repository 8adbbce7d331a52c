"""Which lines a publication table has, in which panels and in what order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from survey_stats.core.errors import OptionError, suggestion
from survey_stats.display.table import Span
from survey_stats.models.term_labels import TermLabel
from survey_stats.report.columns import CONSTANT, JOINT, Entry, Panel, TableColumn

Lines = dict[TermLabel, list[Entry | None]]
"""Each line's entry in each column."""


def _squeezed(name: str) -> str:
    return "".join(str(name).replace("`", "").replace("**", "^").split())


def _is_scale(term: TermLabel) -> bool:
    return "sd" in term.names[1:2] and term.subject.startswith("sd(")


def _names(line: TermLabel, panel: str) -> set[str]:
    return {_squeezed(x) for name in line.names for x in (name, f"{panel}:{name}")}


@dataclass(frozen=True)
class TermSelection:
    """The terms to keep, drop and put first. A name may be a coefficient, term or variable."""

    keep: Sequence[str] | None
    drop: Sequence[str]
    order: Sequence[str]
    labels: Mapping[str, str]

    def _check(self, found: Sequence[tuple[str, Lines]]) -> None:
        lines = [(line, panel) for panel, own in found for line in own]
        known = {name for line, panel in lines for name in _names(line, panel)}
        plain = dict.fromkeys(name for line, _ in lines for name in line.names)
        for name in (*(self.keep or ()), *self.drop, *self.order):
            if _squeezed(name) not in known:
                raise OptionError(f"No column has the term {name!r}. {suggestion(name, plain)}")

    def _place(self, line: TermLabel, panel: str, names: Sequence[str]) -> int:
        """The first of the names that covers a line."""
        own = _names(line, panel)
        return next((i for i, name in enumerate(names) if _squeezed(name) in own), len(names))

    def _relabelled(self, line: TermLabel) -> TermLabel:
        own = (
            self.labels.get(line.names[0]) if line.names and line.names[0] != line.subject else None
        )
        if line.level:
            level, reference = (self.labels.get(x, x) for x in (line.level, line.reference))
            return replace(line, level=own or level, reference=reference)
        return replace(
            line,
            label=own or self.labels.get(line.label) or self.labels.get(line.subject, line.label),
        )

    def _arranged(self, panel: str, lines: Lines) -> list[tuple[TermLabel, list[Entry | None]]]:
        first = [*self.order, *(self.keep or ())]
        blocks = list(dict.fromkeys((line.subject, line.reference) for line in lines))
        kept = [
            line
            for line in lines
            if self._place(line, panel, self.drop) == len(self.drop)
            and (self.keep is None or self._place(line, panel, self.keep) < len(self.keep))
        ]
        kept.sort(
            key=lambda line: (
                self._place(line, panel, first),
                line.is_ancillary,
                _is_scale(line),
                line == CONSTANT,
                blocks.index((line.subject, line.reference)),
            )
        )
        return [(self._relabelled(line), lines[line]) for line in kept]

    def panels(
        self, columns: Sequence[TableColumn]
    ) -> dict[Panel, list[tuple[TermLabel, list[Entry | None]]]]:
        """A panel for each outcome if some model has several; otherwise one for them all."""
        several = any(len(column.entries) > 1 for column in columns)
        found: dict[str, Lines] = {}
        titles: dict[str, Panel] = {}
        for i, column in enumerate(columns):
            for panel, entries in column.entries.items():
                name = panel.event if several else next(iter(titles), panel.event)
                titles.setdefault(name, panel)
                own = found.setdefault(name, {})
                for line, entry in entries.items():
                    own.setdefault(line, [None] * len(columns))[i] = entry
                # Effects know a variable by its name alone, and a fit by its coefficients too.
                aliases = {line: line.names for line in entries}
                rare = {line for line in entries if line.rare}
                found[name] = {
                    replace(
                        line,
                        rare=line.rare or line in rare,
                        names=tuple(dict.fromkeys((*aliases.get(line, ())[:-1], *line.names))),
                    ): cells
                    for line, cells in own.items()
                }
        self._check([(titles[name].name, lines) for name, lines in found.items()])
        names = sorted(found, key=lambda name: name == JOINT.event and several)
        arranged = {titles[name]: self._arranged(titles[name].name, found[name]) for name in names}
        return {panel: lines for panel, lines in arranged.items() if lines}


def grouped(paths: Sequence[tuple[str, ...]], width: int) -> list[tuple[Span, ...]]:
    """Rows of headings, outermost first. Each path covers ``width`` columns."""
    depth = max(map(len, paths))
    padded = [("",) * (depth - len(path)) + path for path in paths]
    return [
        (
            Span(""),
            *(
                Span(start[-1], width * len([*same]))
                for start, same in groupby(path[: i + 1] for path in padded)
            ),
        )
        for i in range(depth)
    ]


def shared_notes(
    columns: Sequence[TableColumn], of: Callable[[TableColumn], Sequence[str]]
) -> list[str]:
    """Each note once, after the names of its columns, or of their group, unless all have it."""
    holders: dict[str, list[TableColumn]] = {}
    for column in columns:
        for note in of(column):
            holders.setdefault(note, []).append(column)

    def names(own: list[TableColumn]) -> str:
        def widest(path: tuple[str, ...]) -> tuple[str, ...]:
            starts = (path[:n] for n in range(1, len(path) + 1))
            return next(
                (
                    s
                    for s in starts
                    if all(c.path in paths for c in columns if c.path[: len(s)] == s)
                ),
                path,
            )

        paths = [column.path for column in own]
        return ", ".join(dict.fromkeys(" ".join(filter(None, widest(path))) for path in paths))

    by_columns: dict[str, list[str]] = {}
    for note, own in holders.items():
        by_columns.setdefault("" if len(own) == len(columns) else names(own), []).append(note)
    return [
        f"{who}: " * bool(who) + " ".join(notes)
        for who, notes in sorted(by_columns.items(), key=lambda item: not item[0])
    ]
