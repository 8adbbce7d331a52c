"""A tuned learner as a Fit: calibrated probabilities, with draws from bootstrap refits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.classifiers import learners, metrics
from survey_stats.classifiers.bands import as_mixtures, banded_numbers
from survey_stats.classifiers.learners import Learner, Settings
from survey_stats.classifiers.problem import Problem
from survey_stats.classifiers.refits import bootstrap_refit, refit_without, score_spread
from survey_stats.classifiers.screened import Screened
from survey_stats.classifiers.trained import Trained
from survey_stats.classifiers.tuning import Tuning
from survey_stats.core import frames, parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import (
    OptionError,
    listing,
    suggestion,
)
from survey_stats.display.cells import fixed
from survey_stats.display.table import Row, Table
from survey_stats.formula import values
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.usage import usage
from survey_stats.models import people
from survey_stats.models.contract import BLOCK, Fit, Predictor
from survey_stats.models.groups import Group
from survey_stats.models.question import Question
from survey_stats.models.uncertainty import Bootstrap

if TYPE_CHECKING:
    from survey_stats.classifiers.rules import TreeRules


@dataclass(frozen=True)
class _ClassPredictor(Predictor):
    fit: "ClassifierFit"
    draws: Sequence[int]
    event: int

    def probability(self, data: pd.DataFrame) -> Floats:
        """Surveys repeat themselves, so each kind of person is predicted once."""
        names = [
            name
            for name in self.fit.problem.cases.data
            if name in self.fit.variables or name in data
        ]
        columns = pd.DataFrame({name: frames.column(data, name).array for name in names})
        kind, first = people.kinds(columns)
        if not (bands := self.fit._bands):
            return self._of_each(columns.iloc[first])[:, kind]
        rows, shares = as_mixtures(columns.iloc[first], self.fit.problem.model_matrix, bands)
        part, first = people.kinds(rows)
        return np.asarray(self._of_each(rows.iloc[first])[:, part] @ shares)[:, kind]

    def _of_each(self, distinct: pd.DataFrame) -> Floats:
        draws, places = np.unique(self.draws, return_inverse=True)
        models = [self.fit.trained if draw < 0 else self.fit.refits[0][draw] for draw in draws]
        # Without screening, every refit has the same inputs.
        x = None if self.fit.problem.screen else self.fit.trained.features.matrix(distinct)

        def one(model: Trained) -> Floats:
            return model.calibrated(model.features.matrix(distinct) if x is None else x)[
                :, self.event
            ]

        with parallel.single_threaded_blas():
            p = np.array(parallel.map_blocks(one, models))
        p[:, np.any([frames.is_missing(distinct[name]) for name in self.fit.variables], axis=0)] = (
            np.nan
        )
        return np.asarray(p[places])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClassifierFit(Fit):
    """One learner of `classify`, with its chosen settings, trained on all the training rows."""

    uncertainty: Bootstrap
    problem: Problem
    learner: Learner
    metric: str
    tuning: Tuning
    trained: Trained
    progress: bool | None = None
    drift: float = 0
    """For a loaded fit, how far its probabilities are from those that were saved."""
    smooth = False

    @property
    def settings(self) -> Settings:
        return self.learner.candidates[self.tuning.final.best]

    @property
    def estimator(self) -> Any:
        """The scikit-learn estimator. Its inputs are ``feature_names``, after scaling."""
        return self.trained.estimator

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.trained.features.columns]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.problem.classes.levels

    @property
    def model_matrices(self) -> tuple[ModelMatrix, ...]:
        return (self.problem.model_matrix,)

    @property
    def groups(self) -> tuple[Group, ...]:
        return ()

    @property
    def outcomes(self) -> list[str]:
        return [self.problem.classes.name]

    @property
    def caveats(self) -> tuple[str, ...]:
        flat = (
            f"{self.learner.label} found nothing that holds in unseen rows, so it gives everyone "
            "the same probability. That does not show that there are no effects."
        )
        moved = (
            f"Other versions of the libraries trained this fit again on loading, which moved its "
            f"probabilities by up to {self.drift:.2g}."
        )
        return (
            *super().caveats,
            *[moved] * (self.drift > 1e-4),
            *[flat] * (self.tuning.final.calibration.slope == 0 and bool(self.tuning.final.merits)),
        )

    def _class(self, outcome: str | None) -> int:
        """The class that an event names; by default the last."""
        if outcome is None or outcome == self.problem.classes.name:
            return len(self.classes) - 1
        if (place := values.positions(self.classes, [outcome])[0]) < 0:
            raise OptionError(
                f"outcome={outcome!r} is not one of the classes. "
                f"{suggestion(outcome, self.classes)}"
            )
        return place

    def event(self, outcome: str | None = None) -> str:
        place, label = self._class(outcome), self.problem.classes.label
        return (
            f"{label}: {self.classes[place]}"
            if len(self.classes) > 2
            else "not " * (not place) + label
        )

    @cached_property
    def _bands(self) -> dict[str, Floats]:
        if self.learner.kind not in ("tree", "forest", "xgboost") or self.problem.screen:
            return {}
        return banded_numbers(self.problem.model_matrix, self.problem.cases.data)

    @cached_property
    def refits(self) -> tuple[list[Trained], int]:
        """The bootstrap refits, made when first needed, and how many tries failed."""
        cases = self.problem.cases
        mean = np.average(self.trained.probabilities(cases.data), axis=0, weights=cases.weights)
        spread = score_spread(
            self.trained.scores(self.trained.features.matrix(cases.data)), cases.weights
        )
        original = self.tuning.scores, spread, mean / self.trained.shares
        work = partial(bootstrap_refit, self.problem, self.learner, self.settings, original)
        models, failures = zip(
            *parallel.map_fits(work, range(self.uncertainty.count), "Bootstrap", self.progress),
            strict=True,
        )
        return list(models), sum(failures)

    def predictor(
        self, parameters: Floats, seed: int, outcome: str | None = None, fixed: Collection[str] = ()
    ) -> Predictor:
        draws = parameters[:, 0].astype(int).tolist()
        if max(draws) >= 0:
            self.refits  # noqa: B018  Made here, before any thread asks for them.
        return _ClassPredictor(self, draws, self._class(outcome))

    def rivals(self, outcome: str | None) -> list[str]:
        others = [x for k, x in enumerate(self.classes) if k != self._class(outcome)]
        return others if len(others) > 1 else []

    def happened(self, outcome: str | None = None) -> Floats:
        return 1.0 * (self.problem.cases.y == self._class(outcome))

    def left_out(self, fold: Ints, outcome: str | None) -> Floats:
        """Where a refit fails, its rows keep the whole fit's probabilities."""
        work = partial(
            refit_without, self.problem, self.learner, self.settings, self.tuning.final.calibration
        )
        tasks = [(k, fold == k) for k in range(fold.max() + 1)]
        found = self.trained.probabilities(self.problem.cases.data)
        for k, p in enumerate(parallel.map_fits(work, tasks, "Refitting", False)):
            if p is not None:
                found[fold == k] = p[fold == k]
        return found[:, self._class(outcome)]

    def predict_classes(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each row's probability of each class."""
        return pd.DataFrame({level: self.predict(data, outcome=level) for level in self.classes})

    def _at_means(self, subgroup: np.ndarray) -> pd.DataFrame:
        """A learner has seen no fraction of a level, so only the numbers go to their means."""
        cases = self.problem.cases
        data, weights = cases.data[list(self.variables)], pd.Series(cases.weights)
        names = [name for name in data if usage(name, self.model_matrices, data).kind != "levels"]
        rescored = self.trained.features.rescored(cases.data)
        totals = rescored[names].mul(weights, axis=0).groupby(subgroup).transform("sum")
        return data.assign(**totals.div(weights.groupby(subgroup).transform("sum"), axis=0))

    def averages(self, question: Question) -> Floats:
        subgroup, cases = question.members(self.nobs), self.problem.cases
        data = self._at_means(subgroup) if question.at_means else cases.data
        predictor = self.predictor(self.uncertainty.everything(), 0, question.outcome)
        count, settings = (
            self.uncertainty.realisations,
            [setting for setting, *_ in question.scenarios],
        )
        sums, totals = (
            np.zeros((count, len(settings), subgroup.max() + 1)),
            np.zeros(subgroup.max() + 1),
        )
        size = max(4 * BLOCK // (count * len(settings)), 1)
        for rows in people.row_blocks(*people.merge_alike(data, cases.weights, subgroup), size):
            stacked = pd.concat([setting.apply(rows.data) for setting in settings])
            p = predictor.probability(stacked).reshape(count, len(settings), -1)
            sums[..., rows.subgroups] += p @ rows.weights
            totals[rows.subgroups] += rows.weights.sum(axis=0)
        return sums / totals

    def error_notes(self, derived: bool = False) -> list[str]:
        sampling, failures = self.sample.sampling, vars(self).get("refits", (0, 0))[1]
        notes = [
            f"{self.learner.label}: errors from {self.uncertainty.count} bootstrap refits"
            + f" of whole clusters ({sampling.cluster})" * bool(sampling.cluster)
            + ", with the settings held fixed."
            + f" {failures} more failed." * bool(failures)
        ]
        return [
            *notes,
            *self.screening_notes,
            *[f"Sampling weights: {sampling.weights}."] * bool(sampling.weights),
        ]

    @property
    def screening_notes(self) -> list[str]:
        features, label = self.trained.features, self.sample.provenance.label
        used = {name for column in features.columns for name in column.variables}
        dropped = [
            label(name) for name in self.variables if name not in used and self.problem.screen
        ]
        changed = [
            label(name)
            for name, (_, kept) in features.scales.items()
            if name in used and not kept.all()
        ]
        notes = [
            f"Screened out, and so zero by construction, not by evidence: {listing(dropped)}."
        ] * bool(dropped)
        return notes + [
            f"Means of only the items that passed the screen: {listing(changed)}."
        ] * bool(changed)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per candidate: its settings, its ``score``, and whether it was ``chosen``."""
        choice, sign = self.tuning.final, -1 if self.metric in metrics.LOSSES else 1
        table = pd.DataFrame(self.learner.candidates, range(len(choice.merits)))
        table = table.assign(
            score=[sign * merit[0] for merit in choice.merits], chosen=table.index == choice.best
        )
        return self.marked(table)

    def candidate_rows(self) -> list[Row]:
        return [
            Row((learners.settings_text(settings), fixed(row.score, 4), "chosen" * row.chosen))
            for settings, row in zip(
                self.learner.candidates, self.tidy()[["score", "chosen"]].itertuples(), strict=True
            )
        ]

    def summary(self, level: float = 0.95, odds_ratios: bool = False) -> Table:
        facts = (
            *self.caveats,
            self.problem.model_matrix.formula.text,
            f"Event: {self.event()}. N = {self.nobs:,}.",
        )
        header = ("Settings", metrics.NAMES[self.metric], "")
        return Table(
            self.learner.label,
            header,
            tuple(self.candidate_rows()),
            facts,
            (TUNING_NOTE, *self.data_notes()),
        )

    def checks(self) -> Table:
        weighting = "none"
        if self.sample.sampling.weights and self.estimator is not None:
            weighting = (
                "passed to the learner"
                if learners.weight_argument(self.estimator)
                else "by systematic resampling"
            )
        rows = [
            ("Inputs", f"{len(self.feature_names):,}"),
            ("Scaling", self.learner.scaling),
            ("Weights", weighting),
            ("Calibration slope", f"{self.tuning.final.calibration.slope:.2f}"),
        ]
        return Table(
            "Training checks", ("Check", "Result"), tuple(map(Row, rows)), self.caveats, stub=2
        )

    @property
    def screening(self) -> Screened:
        """Which items passed the screen, in all the training rows."""
        return Screened.of(self.problem, self.trained.features, self.sample.provenance)

    def tree(self, depth: int = 4) -> "TreeRules":
        """A decision tree, or a forest's most representative one, as rules and as a picture."""
        from survey_stats.classifiers.rules import TreeRules

        return TreeRules.of(self, depth)


TUNING_NOTE = "These cross-validated scores chose the settings, so they flatter them."
