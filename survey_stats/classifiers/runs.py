"""The runs of an experiment: tables of means, tests of its factors, and plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from survey_stats.core.answers import answer_text, listed
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, check_choice
from survey_stats.core.provenance import Provenance
from survey_stats.display.cells import fixed, p_value
from survey_stats.display.result import Figures
from survey_stats.display.table import Publishable, Row, Span, Table

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

SCORES = ("train_accuracy", "accuracy", "auc", "f1", "correlation", "sd_ratio")
_NAMES = {
    "train_accuracy": "Training accuracy",
    "accuracy": "Test accuracy",
    "auc": "AUC",
    "f1": "F1",
}
_HEADINGS = {"model": "Model", "predictors": "Predictors", "split": "Training share"}
_MOST_ROWS = 40
By = str | Sequence[str] | None


def corrected_test(scores: Floats, test_ratio: float) -> tuple[float, float, float, float]:
    """F, its two degrees of freedom, and p, for equal columns in a table of runs by levels.

    Splits overlap, so Nadeau and Bengio (2003) take a mean's variance as (1 / runs + test rows /
    training rows) times the runs' variance. For two levels this is the square of their t. More
    levels make a repeated-measures F with that factor, on Greenhouse and Geisser's degrees of
    freedom.
    """
    runs, levels = scores.shape
    if runs < 2:
        return np.nan, levels - 1, np.nan, np.nan
    centred = scores - scores.mean(axis=1, keepdims=True)
    spread = np.cov(centred, rowvar=False)
    if np.trace(spread) < 1e-20:
        return np.nan, levels - 1, np.nan, np.nan
    statistic = np.sum(centred.mean(axis=0) ** 2) / (np.trace(spread) * (1 / runs + test_ratio))
    df = np.trace(spread) ** 2 / np.sum(spread**2)
    return statistic, df, df * (runs - 1), stats.f.sf(statistic, df, df * (runs - 1))


@dataclass(frozen=True, repr=False, eq=False)
class Experiment(Publishable):
    """The result of `experiment`."""

    outcome: str
    labels: Mapping[str, str]
    record: Provenance
    _runs: pd.DataFrame

    @property
    def runs(self) -> pd.DataFrame:
        """One row per combination and ``run``."""
        return self.record.marked(self._runs.drop(columns="test_ratio"))

    @property
    def _keys(self) -> list[str]:
        return list(self._runs.columns[: self._runs.columns.get_loc("run")])

    @property
    def factors(self) -> list[str]:
        """What was varied."""
        return [name for name in self._keys if self._runs[name].nunique() > 1]

    def _by(self, by: By, default: list[str]) -> list[str]:
        names = (default or ["model"]) if by is None else listed(by)
        for name in names or [None]:
            check_choice("by", name, self._keys)
        return names

    def _words(self, name: str, value: object) -> str:
        if name == "split":
            return f"{100 * float(value):.0f}:{100 - 100 * float(value):.0f}"  # type: ignore[arg-type]
        return (
            ""
            if pd.isna(value)
            else self.labels.get(str(value), "")
            if name == "model"
            else answer_text(value)
        )

    def _groups(self, by: list[str]) -> dict[str, pd.DataFrame]:
        parts = self._runs.groupby(by, sort=False, dropna=False)
        return {
            ", ".join(filter(None, map(self._words, by, key))) or "Others": part
            for key, part in parts
        }

    def tidy(self, by: By = None) -> pd.DataFrame:
        """The mean and ``_sd`` of each score, for each combination or each value of ``by``."""
        parts = self._runs.groupby(self._by(by, self._keys), sort=False, dropna=False)[list(SCORES)]
        table = pd.concat([parts.mean(), parts.std().add_suffix("_sd")], axis=1)
        table = table[[f"{name}{end}" for name in SCORES for end in ("", "_sd")]].assign(
            runs=parts.size().to_numpy()
        )
        return self.record.marked(table.reset_index())

    def summary(self, by: By = None) -> Table:
        """Means and SDs. Of many combinations, those with the highest test accuracy."""
        names = self._by(by, self.factors)
        table = self.tidy(names)
        notes = [
            f"{len(self._runs):,} runs in all. Scores are on test rows, from the learners' own "
            "probabilities.",
            "The highest of many means flatters its settings; ss.classify scores a choice fairly.",
        ]
        if len(table) > _MOST_ROWS:
            notes.insert(0, f"The {_MOST_ROWS // 2} best of {len(table):,} combinations.")
            table = table.nlargest(_MOST_ROWS // 2, "accuracy")
        rows = (
            Row(
                (
                    *(self._words(name, row[name]) for name in names),
                    *(fixed(row[f"{s}{end}"], 3) for s in _NAMES for end in ("", "_sd")),
                )
            )
            for row in table.to_dict("records")
        )
        header = (*(_HEADINGS.get(name, name) for name in names), *["Mean", "SD"] * len(_NAMES))
        spans = (*[Span("")] * len(names), *(Span(name, 2) for name in _NAMES.values()))
        return Table(
            f"Repeated splits for “{self.outcome}”",
            header,
            tuple(rows),
            self.record.caveats,
            tuple(notes),
            len(names),
            (spans,),
        )

    def _crossed(self, score: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each factor's runs. Models are pooled only if they all have the same values of it."""
        for name in self.factors:
            runs = self._runs.dropna(subset=[name, score])
            parts = dict(list(runs.groupby("model", sort=False)))
            if name == "model" or len({frozenset(part[name]) for part in parts.values()}) == 1:
                found = {name: runs}
            else:
                found = {f"{name} ({self.labels[model]})": part for model, part in parts.items()}
            yield from ((label, own) for label, own in found.items() if own[name].nunique() > 1)

    def tests(self, score: str = "accuracy") -> Figures:
        """Whether each factor matters: a one-way ANOVA of the runs, beside the corrected test."""
        from statsmodels.stats.oneway import anova_oneway

        check_choice("score", score, _NAMES)
        if not self.factors:
            raise OptionError("Nothing was varied, so there is nothing to test.")
        found = []
        for name, runs in self._crossed(score):
            level = pd.factorize(runs[name.partition(" (")[0]])[0]
            with np.errstate(divide="ignore", invalid="ignore"):
                anova = anova_oneway(runs[score].to_numpy(), level, use_var="equal")
            table = runs[score].groupby([runs["run"], level]).mean().unstack().dropna().to_numpy()
            found.append(
                (
                    name,
                    level.max() + 1,
                    anova.statistic,
                    anova.pvalue,
                    *corrected_test(table, runs["test_ratio"].mean()),
                )
            )
        columns = [
            "factor",
            "levels",
            "anova_f",
            "anova_p",
            "statistic",
            "df",
            "df_denominator",
            "p_value",
        ]
        rows = tuple(
            Row(
                (
                    _HEADINGS.get(name, name),
                    fixed(n),
                    fixed(f, 2),
                    p_value(p),
                    fixed(own, 2),
                    fixed(df, 1),
                    fixed(below, 1),
                    p_value(own_p),
                )
            )
            for name, n, f, p, own, df, below, own_p in found
        )
        note = (
            "ANOVA takes the runs for independent, but their splits share rows, so more runs make "
            "any difference significant. The corrected test (Nadeau and Bengio 2003) pairs the "
            "runs and allows for that."
        )
        spans = ((Span(""), Span(""), Span("ANOVA", 2), Span("Corrected", 4)),)
        header = ("", "Levels", "F", "p", "F", "df", "Denominator df", "p")
        shown = Table(
            f"Tests of differences in {_NAMES[score].replace('T', 't')}",
            header,
            rows,
            self.record.caveats,
            (note,),
            spans=spans,
        )
        return Figures(shown, self.record.marked(pd.DataFrame(found, columns=columns)))

    def plot(self, kind: str = "box", by: By = None, score: str = "accuracy") -> "Plot":
        """A "box" plot of a score for each factor, or a "taylor" diagram."""
        from survey_stats.classifiers import run_plots

        check_choice("kind", kind, ["box", "taylor"])
        check_choice("score", score, _NAMES)
        if kind == "taylor":
            default: list[str] = [
                name for name in ("model", "predictors") if name in self.factors
            ] or self.factors[:1]
            points = {
                name: part[["correlation", "sd_ratio"]].mean()
                for name, part in self._groups(self._by(by, default)).items()
            }
            return run_plots.taylor(points, self.record.caveats)
        panels = {
            _HEADINGS.get(name, name): {
                label: part[score].dropna()
                for label, part in self._groups([name]).items()
                if label != "Others"
            }
            for name in self._by(by, self.factors)
        }
        return run_plots.boxes(panels, _NAMES[score], self.record.caveats)
