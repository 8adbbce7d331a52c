"""Permutation importance of each raw variable on unseen rows, and XGBoost's gain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.classifiers import metrics
from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.learners import Learner
from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.classifiers.trained import Trained
from survey_stats.classifiers.tuning import Choice
from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import Provenance, noted
from survey_stats.display.cells import fixed, level_text
from survey_stats.display.table import Publishable, Row, Span, Table
from survey_stats.estimation.uncertainty import Asymptotic

if TYPE_CHECKING:
    from survey_stats.classifiers.race import Race
    from survey_stats.display.plots import Plot

_SHUFFLES = 5
_MOST_DRAWN = 25
PATHS = "paths"


def _increases(
    problem: ClassificationProblem, model: Trained, cases: Cases, donors: Cases, purpose: object
) -> Floats:
    """Rows by variables. A row takes the variable, and its items, from a weighted random donor.

    The donors are all the scored rows, so that a variable that a cluster shares can still change.
    """
    used = {name for column in model.features.columns for name in column.variables}
    before = metrics.log_losses(cases.y, model.probabilities(cases.data))
    repeated = cases[np.tile(np.arange(len(cases)), _SHUFFLES)]
    chances = donors.weights / donors.weights.sum()
    given = donors.data.iloc[
        problem.stream("shuffle", purpose).choice(len(donors), len(repeated), p=chances)
    ]
    found = np.zeros((len(cases), len(problem.model_matrix.variables)))
    for j, name in enumerate(problem.model_matrix.variables):
        if name in used:
            names = [name, *(problem.scales[name].items if name in problem.scales else ())]
            shuffled = repeated.data.assign(**{x: given[x].array for x in names})
            after = metrics.log_losses(repeated.y, model.probabilities(shuffled))
            found[:, j] = after.reshape(_SHUFFLES, -1).mean(axis=0) - before
    return found


def _in_fold(
    problem: ClassificationProblem, learner: Learner, fold: Ints, task: tuple[int, Choice]
) -> Floats:
    i, choice = task
    model = Trained.of(
        problem, learner, learner.candidates[choice.best], problem.cases[fold != i], (i,)
    )
    return _increases(
        problem,
        replace(model, calibration=choice.calibration),
        problem.cases[fold == i],
        problem.cases,
        i,
    )


def shuffled_losses(fit: ClassifierFit, fold: Ints, test: Cases | None) -> Floats:
    """The rise in each scored row's log loss: rows by variables."""
    if test is not None:
        return _increases(fit.spec.problem, fit._trained, test, test, "test")
    found = np.empty((len(fold), len(fit.spec.variables)))
    work, tasks = (
        partial(_in_fold, fit.spec.problem, fit._learner, fold),
        list(enumerate(fit._tuning.by_fold)),
    )
    for i, part in enumerate(parallel.map_fits(work, tasks, "Shuffling", fit._options.progress)):
        found[fold == i] = part
    return found


def _gains(fit: ClassifierFit) -> list[float] | float:
    """Each variable's share of the total gain. An interaction's is split evenly."""
    if not hasattr(fit.estimator, "get_booster"):
        return np.nan
    by_input, found = (
        fit.estimator.get_booster().get_score(importance_type="total_gain"),
        dict.fromkeys(fit.spec.variables, 0.0),
    )
    for j, column in enumerate(fit._trained.features.columns):
        for name in column.variables:
            found[name] += by_input.get(f"f{j}", 0) / len(column.variables)
    return [gain / (sum(found.values()) or 1) for gain in found.values()]


@dataclass(frozen=True, repr=False, eq=False)
class Importances(Publishable):
    labels: Mapping[str, str]
    """The models' names for readers, the winner first."""
    record: Provenance
    level: float
    caveats: tuple[str, ...]
    source: str
    _table: pd.DataFrame

    @classmethod
    def of(
        cls, race: "Race", losses: Mapping[str, Floats], paths: Any, level: float
    ) -> "Importances":
        cases, parts = race.cases, {}
        names = sorted(losses, key=lambda name: name != race.winner)
        shares = cases.weights / cases.weights.sum()
        for name in names:
            mean = shares @ losses[name]
            totals = (
                pd.DataFrame((losses[name] - mean) * shares[:, None]).groupby(cases.units).sum()
            )
            error = np.sqrt(len(totals) * totals.var().to_numpy())
            table = Asymptotic(mean, np.diag(error), len(totals) - 1).wald(mean, error, level)
            parts[name] = (
                table.drop(columns=["statistic", "p_value"])
                .assign(gain=_gains(race[name]))
                .set_axis(list(race[name].spec.variables))
            )
        labels = {name: race[name]._learner.label for name in names}
        if paths is not None:
            if not hasattr(paths, "total_effects"):
                raise OptionError(
                    f"paths= takes the result of ss.paths; got {type(paths).__name__}."
                )
            if (outcome := race.best.spec.model_matrices[0].formula.outcome).kind != "name":
                raise OptionError(
                    f"The path model's effects are on a column, not on {outcome.text}. Make that a "
                    "column with ss.recode."
                )
            totals = paths.total_effects(outcome.value, level)
            parts[PATHS], labels[PATHS] = (
                totals.reindex(list(race.best.spec.variables)),
                "Path model",
            )
        table = pd.concat(parts, names=["model", "variable"]).reset_index()
        size = table["estimate"].where(table["model"] != PATHS, table["estimate"].abs())
        table["rank"] = size.groupby(table["model"]).rank(ascending=False, method="min")
        return cls(
            labels,
            race.best.spec.sample.provenance,
            level,
            race.caveats,
            " ".join([race.source, *race.best._screening_notes[:1]]),
            table,
        )

    def tidy(self) -> pd.DataFrame:
        """Per ``model`` and ``variable``: the ``estimate``, its interval, ``gain`` and ``rank``."""
        return noted(self._table, self.caveats)

    @property
    def _ranked(self) -> list[str]:
        first = self._table[self._table["model"] == next(iter(self.labels))]
        return list(first.sort_values("rank", kind="stable")["variable"])

    def summary(self) -> Table:
        header, spans, columns = [""], [Span("")], []
        for name, label in self.labels.items():
            part = self._table[self._table["model"] == name].set_index("variable").loc[self._ranked]
            shown = [
                ("Total effect" if name == PATHS else "Loss", "estimate", 3),
                ("Rank", "rank", 0),
            ]
            shown += [("Gain", "gain", 2)] * bool(part["gain"].notna().any())
            header += [heading for heading, _, _ in shown]
            columns += [[fixed(x, digits) for x in part[key]] for _, key, digits in shown]
            spans.append(Span(label, len(shown)))
        rows = tuple(map(Row, zip(map(self.record.label, self._ranked), *columns, strict=True)))
        notes = [
            "Loss is the rise in log loss on unseen rows when the variable is shuffled. Correlated "
            "variables share their credit.",
            self.source,
        ]
        notes += ["Gain is the share of XGBoost's improvement in its training rows."] * (
            "Gain" in header
        )
        notes += [
            "Total effects are standardised, and include indirect paths, which shuffling does not."
        ] * (PATHS in self.labels)
        return Table(
            "Importance of each variable",
            tuple(header),
            rows,
            self.caveats,
            tuple(notes),
            spans=(tuple(spans),),
        )

    def plot(self) -> "Plot":
        """The most important variables, with intervals."""
        from survey_stats.display import charts

        names, table = self._ranked[:_MOST_DRAWN], self._table.set_index(["model", "variable"])
        series = {
            label: [
                tuple(table.loc[(model, name), ["estimate", "conf_low", "conf_high"]])
                for name in names
            ]
            for model, label in self.labels.items()
            if model != PATHS
        }
        axis = f"Rise in log loss when shuffled, with {level_text(self.level)} interval"
        return charts.intervals(
            [Row((self.record.label(name),)) for name in names], series, axis, self.caveats
        )
