"""The result of `classify`: each learner's fit, and its scores on rows that it never saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.classifiers import importance, metrics
from survey_stats.classifiers.fit import TUNING_NOTE, ClassifierFit
from survey_stats.classifiers.problem import Cases
from survey_stats.core import parallel
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import check_choice, check_level
from survey_stats.core.provenance import noted
from survey_stats.designs.sample import Sample
from survey_stats.display.cells import fixed, interval, level_text
from survey_stats.display.result import Figures
from survey_stats.display.table import Publishable, Row, Span, Table
from survey_stats.estimation.predictor import BLOCK

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

_RESAMPLES = 1000
_BASELINE = "Majority class"


def _score_rows(label: str, scores: pd.Series, role: Any = "plain") -> list[Row]:
    names = [name for name in metrics.NAMES if name in scores]
    ends = (interval(fixed(scores[f"{n}_low"], 3), fixed(scores[f"{n}_high"], 3)) for n in names)
    return [
        Row((label, *(fixed(scores[n], 3) for n in names)), role),
        Row(("Interval", *ends), "continued"),
    ]


@dataclass(frozen=True, repr=False, eq=False)
class Race(Publishable):
    """``race["forest"]`` and ``race.best`` are Fits."""

    fits: Mapping[str, ClassifierFit]
    fold: Ints
    """Each training row's fold."""
    test: tuple[Cases, Sample] | None
    _known: dict[object, Any] = field(default_factory=dict)

    def __getitem__(self, model: str) -> ClassifierFit:
        check_choice("model", model, self.fits)
        return self.fits[model]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    @property
    def winner(self) -> str:
        """The model with the best cross-validated score in the training rows."""
        return max(self.fits, key=lambda name: self.fits[name]._tuning.final.merit)

    @property
    def best(self) -> ClassifierFit:
        return self.fits[self.winner]

    @property
    def cases(self) -> Cases:
        """The rows that are scored."""
        return self.test[0] if self.test else self.best.spec.problem.cases

    @property
    def caveats(self) -> tuple[str, ...]:
        samples = [self.best.spec.sample, *(self.test[1:] if self.test else ())]
        return tuple(dict.fromkeys(x for sample in samples for x in sample.provenance.caveats))

    @cached_property
    def unseen(self) -> dict[str, Floats]:
        """Each model's probabilities for the scored rows."""
        return {
            name: fit._trained.probabilities(self.cases.data)
            if self.test
            else np.asarray(fit._tuning.unseen)
            for name, fit in self.fits.items()
        }

    def predictions(self, model: str | None = None) -> pd.DataFrame:
        """The scored rows' ``observed`` class and ``weight``, and each class's probability."""
        fit = self[model or self.winner]
        index = (self.test[1] if self.test else fit.spec.sample).data.index
        table = pd.DataFrame(self.unseen[model or self.winner], index, fit.classes, copy=True)
        return table.assign(observed=np.array(fit.classes)[self.cases.y], weight=self.cases.weights)

    def _resamples(self) -> Iterator[Floats]:
        rng, size = (
            self.best.spec.problem.stream("intervals"),
            max(BLOCK // 4 // len(self.cases), 1),
        )
        for start in range(0, _RESAMPLES, size):
            yield self.cases.resampled(rng, min(size, _RESAMPLES - start))

    def _scores(
        self, model: str | None, level: float, score: metrics.Score = metrics.overall
    ) -> pd.DataFrame:
        """One model's, or else the baseline's."""
        check_level(level)
        cases, missed = self.cases, {}
        p = self.unseen[model] if model else np.tile(self.best._trained.shares, (len(cases), 1))
        if model and (without := self[model]._tuning.without) is not None:
            missed = metrics.between_folds(score, cases.y, cases.weights, self.fold, without)
        return metrics.with_intervals(
            partial(score, cases.y, p), cases.weights, self._resamples(), level, missed
        )

    def _table(self, level: float) -> pd.DataFrame:
        """Each model's scores, and last the baseline's."""
        if level not in self._known:
            with parallel.single_threaded_blas():
                parts = parallel.map_blocks(
                    partial(self._scores, level=level), [*self.unseen, None]
                )
            self._known[level] = pd.concat(parts, ignore_index=True)
        return self._known[level]

    def baseline(self, level: float = 0.95) -> pd.Series:
        """The scores of giving everyone the training rows' shares, and so their commonest class."""
        return self._table(level).iloc[-1].rename(_BASELINE)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per ``model``: each score, its ``_low`` and ``_high``, and ``best``."""
        table = self._table(level)[:-1].copy()
        table.insert(0, "model", list(self.fits))
        table["best"] = table["model"] == self.winner
        return noted(table.assign(baseline_accuracy=self.baseline(level)["accuracy"]), self.caveats)

    @cached_property
    def selection(self) -> pd.Series:
        """The scores of the whole procedure, with the winner too chosen without the scored rows."""
        p = self.unseen[self.winner].copy()
        for i in range(0 if self.test else self.fold.max() + 1):
            name = max(self.fits, key=lambda name: self.fits[name]._tuning.by_fold[i].merit)
            p[self.fold == i] = self.unseen[name][self.fold == i]
        found = metrics.overall(self.cases.y, p, self.cases.weights)
        return pd.Series({name: found[name][0] for name in metrics.NAMES})

    @property
    def source(self) -> str:
        """Where the scores come from."""
        fit, folds = self.best, self.fold.max() + 1
        if self.test:
            lost = len(self.test[1].rows) - len(self.cases)
            text = f"Trained on {fit.nobs:,} rows, and scored on a test set of {len(self.cases):,}"
            text += f" ({lost:,} more have missing values)" * bool(lost)
        else:
            text = f"Nested {folds}-fold cross-validation of {fit.nobs:,} rows"
        design = fit.spec.sample.sampling
        text += f", with whole clusters ({design.cluster})" * bool(design.cluster)
        return text + f", weighted by {design.weights}" * bool(design.weights) + "."

    def summary(self, level: float = 0.95) -> Table:
        table, fit = self._table(level), self.best
        rows = [
            row
            for (name, own), (_, scores) in zip(self.fits.items(), table.iterrows(), strict=False)
            for row in _score_rows(
                own._learner.label + " †" * (name == self.winner and len(self.fits) > 1), scores
            )
        ]
        notes = [
            self.source,
            f"{level_text(level)} intervals resample the scored rows"
            + (
                " and take the models as given."
                if self.test
                else ", and allow for the folds' overlap."
            ),
        ]
        if len(fit.classes) > 2:
            notes.append("AUC, F1, sensitivity and specificity are means over the classes.")
        if len(self.fits) > 1:
            notes.append(
                f"† The winner, by cross-validated {metrics.NAMES[fit._options.metric]} in the "
                "training "
                "rows."
            )
            if not self.test:
                notes[-1] += (
                    " Choosing it within each fold too gives accuracy "
                    f"{self.selection['accuracy']:.3f} and AUC {self.selection['auc']:.3f}."
                )
        rows += _score_rows(_BASELINE, table.iloc[-1], "footer")
        title = f"Classifiers of “{fit.spec.problem.classes.label}”"
        return Table(title, ("", *metrics.NAMES.values()), tuple(rows), self.caveats, tuple(notes))

    def candidates(self) -> Figures:
        """Every model's candidate settings, their scores, and which were chosen."""
        rows = [
            row
            for fit in self.fits.values()
            for row in (
                Row((fit._learner.label,), "heading"),
                *(replace(r, role="indented") for r in fit._candidate_rows()),
            )
        ]
        header = ("Settings", metrics.NAMES[self.best._options.metric], "")
        table = pd.concat({name: fit.tidy() for name, fit in self.fits.items()}, names=["model"])
        shown = Table(
            "Candidate and chosen settings", header, tuple(rows), self.caveats, (TUNING_NOTE,)
        )
        return Figures(shown, table.reset_index("model").reset_index(drop=True))

    def by_class(self, model: str | None = None, level: float = 0.95) -> Figures:
        """Each class's scores against the rest."""
        fit = self[model or self.winner]
        table = self._scores(model or self.winner, level, metrics.by_class)
        rows = [
            row
            for name, (_, x) in zip(fit.classes, table.iterrows(), strict=True)
            for row in _score_rows(name, x)
        ]
        header = (
            fit.spec.problem.classes.label,
            *(metrics.NAMES[name] for name in metrics.BY_CLASS),
        )
        notes = (self.source, f"{level_text(level)} intervals are in brackets.")
        table.insert(0, "class", fit.classes)
        return Figures(
            Table(
                f"{fit._learner.label}: scores by class", header, tuple(rows), self.caveats, notes
            ),
            noted(table, self.caveats),
        )

    def confusion(self, model: str | None = None) -> Figures:
        """Observed against predicted classes. Weighted counts keep the same total."""
        fit, cases = self[model or self.winner], self.cases
        counts = np.zeros((len(fit.classes),) * 2)
        np.add.at(
            counts, (cases.y, self.unseen[model or self.winner].argmax(axis=1)), cases.weights
        )
        table = pd.DataFrame(
            counts, pd.Index(fit.classes, name="observed"), pd.Index(fit.classes, name="predicted")
        )
        digits = int(bool(fit.spec.sample.sampling.weights))
        rows = tuple(
            Row((name, *(fixed(x, digits) for x in own))) for name, own in table.iterrows()
        )
        spans = ((Span(""), Span("Predicted", len(counts))),)
        shown = Table(
            f"{fit._learner.label}: confusion matrix",
            ("Observed", *fit.classes),
            rows,
            self.caveats,
            (self.source,),
            spans=spans,
        )
        return Figures(shown, noted(table.stack().rename("count").reset_index(), self.caveats))

    def importances(
        self, models: str | Sequence[str] | None = None, *, paths: Any = None, level: float = 0.95
    ) -> importance.Importances:
        """How much worse the scored rows' log loss is when one raw variable is shuffled.

        ``paths``, a result of `survey_stats.paths`, puts its total effects beside them.
        """
        names = list(self.fits) if models is None else listed(models)
        for name in names:
            if ("importance", name) not in self._known:
                self._known["importance", name] = importance.shuffled_losses(
                    self[name], self.fold, self.test and self.cases
                )
        losses = {name: self._known["importance", name] for name in names}
        return importance.Importances.of(self, losses, paths, level)

    def plot(self, kind: str = "roc", model: str | None = None) -> "Plot":
        """Draw "roc" or "calibration" curves, or one model's "training" curve.

        With many classes, or a ``model``, the curves are one model's: by default the winner's.
        """
        from survey_stats.classifiers import curves

        check_choice("kind", kind, ["roc", "calibration", "training"])
        fit = self[model or self.winner]
        if kind == "training":
            return curves.training(fit, self.fold)
        y, p = self.cases.y, self.unseen[model or self.winner]
        if len(fit.classes) > 2:
            outcome = fit.spec.problem.classes.label
            title = f"{fit._learner.label}: each class of “{outcome}” against the rest"
            series = {name: (y == k, p[:, k]) for k, name in enumerate(fit.classes)}
        else:
            title, names = f"“{fit.spec.quantity().label}”", [model] if model else list(self.fits)
            series = {
                self[name]._learner.label: (y == 1, self.unseen[name][:, 1]) for name in names
            }
        return getattr(curves, kind)(series, self.cases.weights, title, self.caveats)
