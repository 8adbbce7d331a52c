"""Permutation importance of each raw variable on unseen rows, and XGBoost's gain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.classifiers import metrics
from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.learners import Learner
from survey_stats.classifiers.problem import Cases, ClassificationProblem
from survey_stats.classifiers.trained import TrainedLearner
from survey_stats.classifiers.tuning import ChosenCandidate
from survey_stats.core import parallel, reuse
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import Provenance
from survey_stats.display.cells import fixed, level_text
from survey_stats.display.result import FrameResult
from survey_stats.display.table import Row, Span, Table
from survey_stats.estimation.uncertainty import Asymptotic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from survey_stats.display.canvas import Ax

_SHUFFLES = 5
_MOST_DRAWN = 25
PATHS = "paths"


def _loss_increases(
    problem: ClassificationProblem,
    model: TrainedLearner,
    *,
    cases: Cases,
    donors: Cases,
    purpose: object,
) -> Floats:
    """Rows by variables. A row takes the variable, and its items, from a weighted random donor.

    The donors are all the scored rows, so that a variable that a cluster shares can still change.
    """
    features = model.features
    x = features.matrix(cases.data)
    before = metrics.log_losses(cases.y, model.calibrated(x))
    repeated = cases[np.tile(np.arange(len(cases)), _SHUFFLES)]
    chances = donors.weights / donors.weights.sum()
    drawn = problem.stream("shuffle", purpose).choice(len(donors), len(repeated), p=chances)
    donated = donors.data.iloc[drawn]
    repeated_x, donated_x = np.tile(x, (_SHUFFLES, 1)), features.matrix(donated)
    increases = np.zeros((len(cases), len(problem.model_matrix.variables)))
    for j, name in enumerate(problem.model_matrix.variables):
        if name not in features.variables:
            continue
        uses = [name in column.variables for column in features.columns]
        is_mixed = any(len(column.variables) > 1 for column in compress(features.columns, uses))
        if is_mixed or problem.scales:
            items = problem.scales[name].items if name in problem.scales else ()
            changes = {one: donated[one].array for one in (name, *items)}
            shuffled = features.matrix(repeated.data.assign(**changes))
        else:
            shuffled = np.where(uses, donated_x, repeated_x)
        after = metrics.log_losses(repeated.y, model.calibrated(shuffled))
        increases[:, j] = after.reshape(_SHUFFLES, -1).mean(axis=0) - before
    return increases


def _increases_in_fold(
    task: tuple[int, ChosenCandidate],
    *,
    problem: ClassificationProblem,
    learner: Learner,
    fold: Ints,
) -> Floats:
    i, chosen = task
    cases = problem.cases
    settings = learner.candidates[chosen.index]
    model = TrainedLearner.of(problem, learner, settings, cases=cases[fold != i], purpose=(i,))
    model = replace(model, calibration=chosen.calibration)
    return _loss_increases(problem, model, cases=cases[fold == i], donors=cases, purpose=i)


def permutation_losses(fit: ClassifierFit, fold: Ints, test: Cases | None) -> Floats:
    """The rise in each scored row's log loss when a variable is shuffled: rows by variables."""
    problem = fit.spec.problem
    if test is not None:
        return _loss_increases(problem, fit._trained, cases=test, donors=test, purpose="test")
    work = partial(_increases_in_fold, problem=problem, learner=fit._learner, fold=fold)
    tasks = list(enumerate(fit._tuning.by_fold))
    learner = fit._learner

    def inputs() -> object:
        if not learner.kind:
            return None  # The code of a user's own estimator may have changed.
        choices = fit._tuning.packed()["choices"]
        return ["shuffled", problem.cache_key, learner.cache_key, fold, choices]

    def compute() -> dict[str, Floats]:
        increases = np.empty((len(fold), len(fit.spec.variables)))
        for i, part in enumerate(
            parallel.map_fits(work, tasks, "Shuffling", fit._options.progress)
        ):
            increases[fold == i] = part
        return {"increases": increases}

    return np.asarray(reuse.recall(inputs, compute)["increases"])


def _gains(fit: ClassifierFit) -> list[float] | float:
    """Each variable's share of the total gain. An interaction's is split evenly."""
    if not hasattr(fit.estimator, "get_booster"):
        return np.nan
    by_input = fit.estimator.get_booster().get_score(importance_type="total_gain")
    gains = dict.fromkeys(fit.spec.variables, 0.0)
    for j, column in enumerate(fit._trained.features.columns):
        for name in column.variables:
            gains[name] += by_input.get(f"f{j}", 0) / len(column.variables)
    total = sum(gains.values()) or 1
    return [gain / total for gain in gains.values()]


def importance_figures(
    fit: ClassifierFit, losses: Floats, *, cases: Cases, level: float
) -> pd.DataFrame:
    """By variable: the mean of its losses, with a linearised error by sampling unit; and gain."""
    shares = cases.weights / cases.weights.sum()
    mean = shares @ losses
    influence = (losses - mean) * shares[:, None]
    by_unit = pd.DataFrame(influence).groupby(cases.units).sum()
    error = np.sqrt(len(by_unit) * by_unit.var().to_numpy())
    table = Asymptotic(mean, np.diag(error), len(by_unit) - 1).wald(mean, error, level)
    table = table.drop(columns=["statistic", "p_value"]).assign(gain=_gains(fit))
    return table.set_axis(list(fit.spec.variables))


def total_effects(paths: Any, fit: ClassifierFit, level: float) -> pd.DataFrame:
    """A path model's total effects of this fit's variables on its outcome."""
    if not hasattr(paths, "total_effects"):
        raise OptionError(f"paths= takes the result of ss.paths; got {type(paths).__name__}.")
    outcome = fit.spec.problem.model_matrix.formula.outcome
    if outcome.kind != "name":
        raise OptionError(
            f"The path model's effects are on a column, not on {outcome.text}. Make that a "
            "column with ss.recode."
        )
    return paths.total_effects(outcome.value, level).reindex(list(fit.spec.variables))


def ranked(by_model: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The models' figures in one frame, with ranks. A path model's go by the effects' sizes."""
    table = pd.concat(by_model, names=["model", "variable"]).reset_index()
    size = table["estimate"].where(table["model"] != PATHS, table["estimate"].abs())
    return table.assign(rank=size.groupby(table["model"]).rank(ascending=False, method="min"))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Importances(FrameResult):
    """Per ``model`` and ``variable``: the ``estimate``, its interval, ``gain`` and ``rank``."""

    _labels: Mapping[str, str]
    """The models' names for readers, the winner first."""
    _provenance: Provenance
    _level: float
    _evaluation_note: str

    @property
    def _variables(self) -> list[str]:
        """In the first model's order of importance."""
        first = self._figures[self._figures["model"] == next(iter(self._labels))]
        return list(first.sort_values("rank", kind="stable")["variable"])

    def _of_model(self, model: str) -> pd.DataFrame:
        figures = self._figures[self._figures["model"] == model]
        return figures.set_index("variable").loc[self._variables]

    def summary(self) -> Table:
        header = [""]
        spans = [Span("")]
        columns = [[self._provenance.label(name) for name in self._variables]]
        for model, label in self._labels.items():
            figures = self._of_model(model)
            measure = "Total effect" if model == PATHS else "Loss"
            shown = {
                measure: [fixed(x, 3) for x in figures["estimate"]],
                "Rank": [fixed(x, 0) for x in figures["rank"]],
            }
            if figures["gain"].notna().any():
                shown["Gain"] = [fixed(x, 2) for x in figures["gain"]]
            header.extend(shown)
            columns.extend(shown.values())
            spans.append(Span(label, len(shown)))
        rows = [Row(cells) for cells in zip(*columns, strict=True)]
        notes = [
            "Loss is the rise in log loss on unseen rows when the variable is shuffled. Correlated "
            "variables share their credit.",
            self._evaluation_note,
        ]
        if "Gain" in header:
            notes.append("Gain is the share of XGBoost's improvement in its training rows.")
        if PATHS in self._labels:
            notes.append(
                "Total effects are standardised, and include indirect paths, which shuffling does "
                "not."
            )
        return self._laid_out(
            "Importance of each variable", header, rows, notes=notes, spans=[spans]
        )

    def plot(self, *, ax: "Ax" = None) -> "Figure":
        """Draw the most important variables, with intervals.

        Parameters
        ----------
        ax
            Matplotlib axes to draw on; by default a new figure.

        Returns
        -------
        Figure
            A Matplotlib figure, with a series for each learner.
        """
        from survey_stats.display import charts

        series = {}
        for model, label in self._labels.items():
            if model != PATHS:
                figures = self._of_model(model)[["estimate", "conf_low", "conf_high"]]
                series[label] = list(figures.head(_MOST_DRAWN).itertuples(index=False, name=None))
        rows = [Row((self._provenance.label(name),)) for name in self._variables[:_MOST_DRAWN]]
        axis = f"Rise in log loss when shuffled, with {level_text(self._level)} interval"
        return charts.intervals(rows, series, axis, self.caveats, ax=ax)
