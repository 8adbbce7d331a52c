"""The result of `means`, `totals`, `ratios` and `quantiles`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core.errors import OptionError, listing
from survey_stats.core.settings import settings
from survey_stats.designs.sample import Sample
from survey_stats.display.cells import fixed, level_text
from survey_stats.display.precision import Precision
from survey_stats.display.table import Row, Table
from survey_stats.estimation.uncertainty import FIGURES
from survey_stats.inference.describing.variables import DescribedSamples, Groups
from survey_stats.inference.describing.weighted_totals import Estimated
from survey_stats.inference.respondents import SampleStatistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from survey_stats.display.canvas import Ax


class Subject(NamedTuple):
    """What one figure is about, apart from its group."""

    variable: str
    label: str
    level: str = ""
    """An answer or a quantile, in words."""


class ByGroup(NamedTuple):
    """Figures laid out with a row for each subject, in a frame for each group."""

    noun: str
    """What one figure is, such as "Mean"."""
    subjects: Sequence[Subject]
    groups: Mapping[str, pd.DataFrame]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupedEstimates(SampleStatistics):
    """Descriptive estimates that can be drawn, or be columns of a publication table."""

    level: float

    @abstractmethod
    def _by_group(self) -> ByGroup: ...

    def _plotted(self) -> ByGroup:
        return self._by_group()

    def plot(self, *, ax: "Ax" = None) -> "Figure":
        """Draw each figure with its interval. Variables share one axis, so choose alike ones.

        Parameters
        ----------
        ax
            Matplotlib axes to draw on; by default a new figure.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import survey_stats as ss
        >>> figure = ss.means(ss.examples.preparedness().survey, "prepared", by="income").plot()
        >>> figure.axes[0].get_xlabel()
        'Share, with its 95% interval'
        """
        from survey_stats.display import charts

        noun, subjects, groups = self._plotted()
        rows = []
        places: list[int | None] = []
        for k, subject in enumerate(subjects):
            if subject.level and (k == 0 or subjects[k - 1].variable != subject.variable):
                rows.append(Row((subject.label,), "heading"))
                places.append(None)
            rows.append(Row((subject.level or subject.label,)))
            places.append(k)
        series: dict[str, list[Any]] = {}
        for name, part in groups.items():
            ends = part[["estimate", "conf_low", "conf_high"]].to_numpy()
            series[name] = [None if k is None else tuple(ends[k]) for k in places]
        axis = f"{noun}, with its {level_text(self.level)} interval"
        return charts.intervals(rows, series, axis, self.caveats, are_effects=False, ax=ax)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SurveyEstimates(GroupedEstimates):
    """The result of `means`, `totals`, `ratios` and `quantiles`.

    ``tidy()`` has a row for each ``variable``, its ``level`` or ``quantile``, and each group, with
    ``nobs``, ``estimate``, ``std_error``, ``conf_low``, ``conf_high`` and ``df``. All but quantiles
    have the design effects ``deff`` and ``deft``, and imputed data add ``fmi``.
    """

    _noun: str
    _title: str
    _subjects: tuple[Subject, ...]
    """Of each row."""
    _groups: pd.DataFrame
    """Each row's group, with a column for each variable of ``by``."""
    _group_label: str
    _estimated: Estimated
    _sample: Sample
    _design_notes: tuple[str, ...]

    @classmethod
    def _made(
        cls,
        people: DescribedSamples,
        groups: Groups,
        found: Estimated,
        *,
        subjects: Sequence[Sequence[Subject]],
        table: pd.DataFrame,
        noun: str,
        title: str,
        notes: Sequence[str],
        level: float,
    ) -> Self:
        """``subjects`` has each variable's. The rows go by variable, then group, then subject."""
        rows = [x for own in subjects for _ in range(len(groups)) for x in own]
        places = np.concatenate([np.repeat(np.arange(len(groups)), len(own)) for own in subjects])
        keys = groups.keys.iloc[places].reset_index(drop=True)
        named = {"variable": [x.variable for x in rows]}
        if "quantile" not in table:
            named["level"] = [x.level for x in rows]
        if taken := [name for name in keys if name in (*named, *table, "note")]:
            raise OptionError(
                f"by= has {listing(taken)}, which is also a column of the result. Rename it, or "
                f"write factor({taken[0]})."
            )
        notes = [*notes, *groups.notes(people)]
        if (found.nobs < settings.min_cell).any():
            notes.append(f"Figures from fewer than {settings.min_cell} respondents are not shown.")
        design_notes = people.notes()
        return cls._of(
            people.first,
            pd.concat([pd.DataFrame(named), keys, table], axis=1),
            [*notes, *design_notes],
            level=level,
            _noun=noun,
            _title=f"{title}, by {groups.label}" if groups.labels else title,
            _subjects=tuple(rows),
            _groups=keys,
            _group_label=groups.label,
            _estimated=found,
            _sample=people.first,
            _design_notes=tuple(design_notes),
        )

    @property
    def _group_names(self) -> list[str]:
        return [", ".join(row) for row in self._groups.to_numpy()]

    def _rows_by_subject(self) -> dict[Subject, list[int]]:
        places: dict[Subject, list[int]] = {}
        for k, subject in enumerate(self._subjects):
            places.setdefault(subject, []).append(k)
        return places

    def _cells(self, digits: int | None) -> dict[str, list[str]]:
        figures = self._figures
        pairs = zip(figures["estimate"], figures["std_error"], strict=True)
        precision = Precision.of(pairs, digits)
        printed = [
            precision.printed(row.estimate, row.std_error, (row.conf_low, row.conf_high))
            for row in figures[FIGURES].itertuples()
        ]
        cells = {
            "N": [fixed(n) if n >= settings.min_cell else "" for n in figures["nobs"]],
            self._noun: [one.estimate for one in printed],
            "Std. error": [one.error for one in printed],
            f"{level_text(self.level)} interval": [one.interval for one in printed],
        }
        if "deff" in figures and not self._sample.sampling.is_classical:
            cells["Design effect"] = [fixed(x, 2) for x in figures["deff"]]
        if "fmi" in figures:
            cells["FMI"] = [fixed(x, 2) for x in figures["fmi"]]
        return cells

    def summary(self, digits: int | None = None) -> Table:
        """Lay the figures out as a table, with the groups under each variable.

        Parameters
        ----------
        digits
            How many decimals. By default as many as the errors call for.

        Returns
        -------
        Table

        Examples
        --------
        >>> import survey_stats as ss
        >>> ss.means(pd.DataFrame({"age": [20, 40] * 5})).summary(digits=1).rows[0].cells
        ('age', '10', '30.0', '3.3', '[22.5, 37.5]')
        """
        cells = self._cells(digits)
        figures = list(zip(*cells.values(), strict=True))
        groups = self._group_names
        rows = []
        heading = ""
        for subject, places in self._rows_by_subject().items():
            if self._group_label:
                label = f"{subject.label}: {subject.level}" if subject.level else subject.label
                rows.append(Row((label,), "heading"))
                rows += [Row((groups[k], *figures[k]), "indented") for k in places]
            elif subject.level:
                if heading != subject.variable:
                    rows.append(Row((subject.label,), "heading"))
                rows.append(Row((subject.level, *figures[places[0]]), "indented"))
            else:
                rows.append(Row((subject.label, *figures[places[0]])))
            heading = subject.variable
        notes = list(self.notes)
        if "FMI" in cells:
            notes.append("FMI: the fraction of missing information.")
        return self._laid_out(self._title, ("", *cells), rows, notes=notes)

    def _by_group(self) -> ByGroup:
        places = self._rows_by_subject()
        names = self._group_names
        by_group = zip(*places.values(), strict=True)
        groups = {names[rows[0]]: self._figures.iloc[list(rows)] for rows in by_group}
        return ByGroup(self._noun, list(places), groups)

    def _plotted(self) -> ByGroup:
        """With one subject, the groups take the rows."""
        layout = self._by_group()
        if len(layout.subjects) > 1 or not self._group_label:
            return layout
        [only] = layout.subjects
        label = f"{only.label}: {only.level}" if only.level else only.label
        subjects = [Subject("", f"{label}, by {self._group_label}", name) for name in layout.groups]
        return ByGroup(self._noun, subjects, {"": self._figures})
