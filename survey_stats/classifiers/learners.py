"""The built-in learners, their default grids, and one way to train any estimator under weights."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from survey_stats.core import limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError, SurveyStatsError, check_choice, suggestion

LearnerSettings = dict[str, Any]
Grid = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Models = str | Sequence[Any] | Mapping[str, Any] | None
_MOST_FOR_EXACT_SVM = 2000


def _set(estimator: Any, settings: LearnerSettings) -> Any:
    known = estimator.get_params()
    for name in (name for name in settings if name not in known):
        raise OptionError(f"it has no setting {name!r}. {suggestion(name, known)}")
    return estimator.set_params(**settings)


def _copy(estimator: Any, settings: LearnerSettings, rows: int) -> Any:
    return _set(clone(estimator), settings)


def _logistic(settings: LearnerSettings, rows: int) -> Any:
    """From version 1.10, scikit-learn takes the penalty as ``alpha``, which is 1 / C."""
    estimator, settings = LogisticRegression(max_iter=1000), dict(settings)
    if hasattr(estimator, "alpha") and isinstance(c := settings.get("C"), Real) and float(c) > 0:
        settings["alpha"] = 1 / settings.pop("C")
    return _set(estimator, settings)


def _forest(settings: LearnerSettings, rows: int) -> Any:
    settings = dict(settings)
    check_choice("splitter", splitter := settings.pop("splitter", "best"), ["best", "random"])
    forest = RandomForestClassifier if splitter == "best" else ExtraTreesClassifier
    return _set(forest(bootstrap=True), settings)


def _xgboost(settings: LearnerSettings, rows: int) -> Any:
    try:
        from xgboost import XGBClassifier
    except (ImportError, OSError, ValueError) as problem:  # Its own error is a ValueError.
        cause = next(iter(str(problem).strip().splitlines()), type(problem).__name__)
        raise OptionError(
            f"XGBoost cannot be loaded: {cause.rstrip('.')}. On macOS, run brew install libomp. "
            "Otherwise install it again, or name the other learners in models=."
        ) from None

    return _set(XGBClassifier(learning_rate=0.08, subsample=0.8, reg_lambda=10, n_jobs=1), settings)


def _svm(settings: LearnerSettings, rows: int) -> Any:
    """An exact fit takes time like the square of the rows, so many get an approximate kernel."""
    exact = _set(SVC(gamma="auto"), settings)
    if rows <= _MOST_FOR_EXACT_SVM or settings.keys() - {"C", "gamma"} or exact.gamma == "scale":
        return exact
    kernel = Nystroem(gamma=None if exact.gamma == "auto" else exact.gamma, n_components=150)
    return make_pipeline(kernel, LinearSVC(C=exact.C, dual=False, tol=1e-3))


def _neighbours(settings: LearnerSettings, rows: int) -> Any:
    return _set(KNeighborsClassifier(), settings)


def _network(settings: LearnerSettings, rows: int) -> Any:
    from survey_stats.classifiers.network import Network

    return _set(Network(), settings)


@dataclass(frozen=True)
class Learner:
    label: str
    make: Callable[[LearnerSettings, int], Any]
    """The estimator for some settings, and the number of rows in the whole survey."""
    grid: Grid
    scaling: str = "standard"
    kind: str | None = None
    """Which built-in learner it is, if any."""

    @property
    def candidates(self) -> list[LearnerSettings]:
        grids = [self.grid] if isinstance(self.grid, Mapping) else self.grid
        if not (
            isinstance(grids, Sequence) and grids and all(isinstance(g, Mapping) for g in grids)
        ):
            raise OptionError(
                f"{self.label}: a grid is a dict of settings, each with a list of values."
            )
        options = [
            {
                name: [x] if isinstance(x, Mapping) or hasattr(x, "get_params") else listed(x)
                for name, x in grid.items()
            }
            for grid in grids
        ]
        count = sum(math.prod(map(len, grid.values())) for grid in options)
        limits.CANDIDATES.check(count, f"The grid of {self.label}")
        if not count:
            raise OptionError(f"{self.label}: a setting in its grid has no values.")
        return [
            dict(zip(grid, x, strict=True)) for grid in options for x in product(*grid.values())
        ]

    def failure(self, settings: LearnerSettings, problem: Exception) -> OptionError:
        cause = str(problem).strip().partition("\n")[0]
        hints = {
            "Negative values": ' Try scaling="minmax".',
            "dataframes": " A learner is given the formula's columns as a plain matrix.",
        }
        hint = "".join(text for sign, text in hints.items() if sign in cause)
        return OptionError(f"{self.label} with {settings_text(settings)}: {cause}{hint}")

    def check(self, rows: int) -> list[LearnerSettings]:
        """The candidates, once the estimator has accepted each value in the grid."""
        candidates = self.candidates
        firsts = {
            (name, repr(value)): settings
            for settings in candidates[::-1]
            for name, value in settings.items()
        }
        for settings in {repr(settings): settings for settings in firsts.values()}.values():
            estimator = self.estimator(settings, rows, 0)
            try:
                if check := getattr(estimator, "check_settings", None):
                    check()
                elif hasattr(estimator, "_parameter_constraints"):
                    estimator._validate_params()
            except (ValueError, TypeError, SurveyStatsError) as problem:
                raise self.failure(settings, problem) from None
        return candidates

    def estimator(self, settings: LearnerSettings, rows: int, seed: int) -> Any:
        try:
            estimator = self.make(settings, rows)
        except SurveyStatsError as problem:
            raise self.failure(settings, problem) from None
        seeds = [
            k for k, x in estimator.get_params().items() if k.endswith("random_state") and x is None
        ]
        shapes = {k: "ovr" for k in estimator.get_params() if k.endswith("decision_function_shape")}
        return estimator.set_params(**dict.fromkeys(seeds, seed), **shapes)


LEARNERS = {
    "logistic": Learner("Logistic regression", _logistic, {"C": [0.01, 0.1, 1, 10]}),
    "tree": Learner(
        "Decision tree",
        partial(_copy, DecisionTreeClassifier()),
        {"max_depth": [2, 3, 4, 6], "min_samples_leaf": [10, 40]},
        "none",
    ),
    "forest": Learner("Random forest", _forest, {"min_samples_leaf": [5, 20, 60]}, "none"),
    "xgboost": Learner(
        "XGBoost", _xgboost, {"max_depth": [1, 2, 3], "n_estimators": [50, 150]}, "none"
    ),
    "svm": Learner("Support vector machine", _svm, {"C": [0.03, 0.3, 3]}),
    "knn": Learner("Nearest neighbours", _neighbours, {"n_neighbors": [5, 15, 45, 135]}),
    "network": Learner("Neural network", _network, {"hidden": [8, 32], "epochs": [25, 100]}),
}


def settings_text(settings: LearnerSettings) -> str:
    return (
        ", ".join(
            f"{name} = {float(f'{value:.4g}') if isinstance(value, float) else value}"
            for name, value in settings.items()
        )
        or "its defaults"
    )


def _learner(name: str, model: Any) -> Learner:
    if isinstance(model, str):
        check_choice("models", model, LEARNERS)
        return replace(
            LEARNERS[model], kind=model, label=LEARNERS[model].label if name == model else name
        )
    if isinstance(model, type) or not hasattr(model, "get_params") or not is_classifier(model):
        raise OptionError(
            f"The model {name!r} must be a learner's name, or a scikit-learn classifier such as "
            "GaussianNB()."
        )
    return Learner(name, partial(_copy, model), {})


def read_learners(
    models: Models, grids: Mapping[str, Grid] | None, scaling: str | None, tuned: bool = True
) -> dict[str, Learner]:
    """The learners by name, with the user's grids and scaling in place of their own."""
    if not isinstance(models, Mapping):
        given = (
            list(LEARNERS)
            if models is None
            else models
            if isinstance(models, list | tuple)
            else [models]
        )
        models = {x if isinstance(x, str) else type(x).__name__: x for x in given}
        if len(models) < len(given):
            raise OptionError(
                'Two models have the same name. Name them with a dict, as in {"Deep": …}.'
            )
    if not models:
        raise OptionError("Name at least one model.")
    if not isinstance(grids := grids or {}, Mapping):
        raise OptionError('grids= is a dict by model, such as {"forest": {"max_depth": [4, 8]}}.')
    for name in grids:
        check_choice("grids", name, models)
    if scaling is not None:
        check_choice("scaling", scaling, ["standard", "minmax", "none"])
    found = {str(name): _learner(str(name), model) for name, model in models.items()}
    return {
        name: replace(
            x, grid=grids.get(name, x.grid if tuned else {}), scaling=scaling or x.scaling
        )
        for name, x in found.items()
    }


def weight_argument(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes weights, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := weight_argument(last)) and f"{name}__{inner}"
    # A wrapper may accept weights that the classifier inside it never sees.
    wrapped = [x for x in estimator.get_params().values() if isinstance(x, ClassifierMixin)]
    if not all(has_fit_parameter(x, "sample_weight") for x in wrapped):
        return None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def train(estimator: Any, x: Floats, y: Ints, weights: Floats, rng: np.random.Generator) -> Any:
    """Fit to the classes that are present, numbered from zero; return those classes.

    An estimator that takes no weights gets a systematic resample, in which each row appears in
    proportion to its weight. The rows are shuffled, so that ties do not follow the file's order.
    """
    rows, argument = rng.permutation(len(y)), weight_argument(estimator)
    options = {}
    if np.ptp(weights) and argument:
        options = {argument: weights[rows] / weights.mean()}
    elif np.ptp(weights):
        marks = (np.arange(len(y)) + rng.random()) * weights.mean()
        rows = rows[np.searchsorted(np.cumsum(weights[rows])[:-1], marks)]
    present, codes = np.unique(y[rows], return_inverse=True)
    if isinstance(estimator, KNeighborsClassifier) and isinstance(estimator.n_neighbors, int):
        estimator.n_neighbors = min(estimator.n_neighbors, len(y))
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            estimator.fit(x[rows], codes, **options)
    return present
