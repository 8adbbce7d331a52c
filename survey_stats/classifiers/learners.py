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
_BOOSTING = {"n_estimators": 100, "learning_rate": 0.08, "subsample": 0.8, "reg_lambda": 10}


def _set(estimator: Any, settings: LearnerSettings) -> Any:
    known = estimator.get_params()
    if unknown := [name for name in settings if name not in known]:
        raise OptionError(f"it has no setting {unknown[0]!r}. {suggestion(unknown[0], known)}")
    return estimator.set_params(**settings)


def _copy(estimator: Any, settings: LearnerSettings, rows: int) -> Any:
    return _set(clone(estimator), settings)


def _logistic(settings: LearnerSettings, rows: int) -> Any:
    """From version 1.10, scikit-learn takes the penalty as ``alpha``, which is 1 / C."""
    estimator = LogisticRegression(max_iter=1000)
    settings = dict(settings)
    c = settings.get("C")
    if hasattr(estimator, "alpha") and isinstance(c, Real) and float(c) > 0:
        settings["alpha"] = 1 / settings.pop("C")
    return _set(estimator, settings)


def inverse_penalty(logistic: Any) -> float:
    """Its C, under either of those names."""
    if not hasattr(logistic, "alpha"):
        return float(logistic.C)
    return 1 / float(logistic.alpha) if logistic.alpha else math.inf


def _forest(settings: LearnerSettings, rows: int) -> Any:
    settings = dict(settings)
    splitter = settings.pop("splitter", "best")
    check_choice("splitter", splitter, ["best", "random"])
    forest = RandomForestClassifier if splitter == "best" else ExtraTreesClassifier
    return _set(forest(bootstrap=True), settings)


def _xgboost(settings: LearnerSettings, rows: int) -> Any:
    try:
        from xgboost import XGBClassifier
    except (ImportError, OSError, ValueError) as error:  # Its own error is a ValueError.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise OptionError(
            f"XGBoost cannot be loaded: {cause.rstrip('.')}. On macOS, run brew install libomp. "
            "Otherwise install it again, or name the other learners in models=."
        ) from None

    return _set(XGBClassifier(**_BOOSTING, n_jobs=1), settings)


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


def _values_to_try(given: Any) -> list[Any]:
    """A dict or an estimator is one value, though it may be iterable."""
    if isinstance(given, Mapping) or hasattr(given, "get_params"):
        return [given]
    return listed(given)


@dataclass(frozen=True, kw_only=True)
class Learner:
    label: str
    make: Callable[[LearnerSettings, int], Any]
    """The estimator for some settings, and the number of rows in the whole survey."""
    grid: Grid
    scaling: str = "standard"
    kind: str | None = None
    """Which built-in learner it is, if any."""

    @property
    def cache_key(self) -> str:
        """All that a built-in learner's results depend on, besides the problem."""
        return repr((self.kind, self.scaling, self.candidates))

    @property
    def candidates(self) -> list[LearnerSettings]:
        grids = [self.grid] if isinstance(self.grid, Mapping) else self.grid
        if not (
            isinstance(grids, Sequence) and grids and all(isinstance(g, Mapping) for g in grids)
        ):
            raise OptionError(
                f"{self.label}: a grid is a dict of settings, each with a list of values."
            )
        options = [{name: _values_to_try(x) for name, x in grid.items()} for grid in grids]
        count = sum(math.prod(map(len, grid.values())) for grid in options)
        limits.CANDIDATES.check(count, f"The grid of {self.label}")
        if not count:
            raise OptionError(f"{self.label}: a setting in its grid has no values.")
        return [
            dict(zip(grid, x, strict=True)) for grid in options for x in product(*grid.values())
        ]

    def failure(self, settings: LearnerSettings, error: Exception) -> OptionError:
        cause = str(error).strip().partition("\n")[0]
        hints = {
            "Negative values": ' Try scaling="minmax".',
            "dataframes": " A learner is given the formula's columns as a plain matrix.",
        }
        hint = "".join(text for sign, text in hints.items() if sign in cause)
        return OptionError(f"{self.label} with {settings_text(settings)}: {cause}{hint}")

    def check(self, rows: int) -> list[LearnerSettings]:
        """The candidates, once the estimator has accepted each value in the grid."""
        candidates = self.candidates
        first_with_value = {
            (name, repr(value)): settings
            for settings in reversed(candidates)
            for name, value in settings.items()
        }
        distinct = {repr(settings): settings for settings in first_with_value.values()}
        for settings in distinct.values():
            estimator = self.estimator(settings, rows=rows, seed=0)
            try:
                if check := getattr(estimator, "check_settings", None):
                    check()
                elif hasattr(estimator, "_parameter_constraints"):
                    estimator._validate_params()
            except (ValueError, TypeError, SurveyStatsError) as error:
                raise self.failure(settings, error) from None
        return candidates

    def estimator(self, settings: LearnerSettings, rows: int, seed: int) -> Any:
        try:
            estimator = self.make(settings, rows)
        except SurveyStatsError as error:
            raise self.failure(settings, error) from None
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed})
            elif name.endswith("decision_function_shape"):
                estimator.set_params(**{name: "ovr"})  # Calibration needs one score for each class.
        return estimator


LEARNERS = {
    "logistic": Learner(
        label="Logistic regression", make=_logistic, grid={"C": [0.01, 0.1, 1, 10]}
    ),
    "tree": Learner(
        label="Decision tree",
        make=partial(_copy, DecisionTreeClassifier()),
        grid={"max_depth": [2, 3, 4, 6], "min_samples_leaf": [10, 40]},
        scaling="none",
    ),
    "forest": Learner(
        label="Random forest", make=_forest, grid={"min_samples_leaf": [5, 20, 60]}, scaling="none"
    ),
    "xgboost": Learner(
        label="XGBoost",
        make=_xgboost,
        grid={"max_depth": [1, 2, 3], "n_estimators": [50, 150]},
        scaling="none",
    ),
    "svm": Learner(label="Support vector machine", make=_svm, grid={"C": [0.03, 0.3, 3]}),
    "knn": Learner(
        label="Nearest neighbours", make=_neighbours, grid={"n_neighbors": [5, 15, 45, 135]}
    ),
    "network": Learner(
        label="Neural network", make=_network, grid={"hidden": [8, 32], "epochs": [25, 100]}
    ),
}


def settings_text(settings: LearnerSettings) -> str:
    parts = []
    for name, value in settings.items():
        rounded = float(f"{value:.4g}") if isinstance(value, float) else value
        parts.append(f"{name} = {rounded}")
    return ", ".join(parts) or "its defaults"


def _learner(name: str, model: Any) -> Learner:
    if isinstance(model, str):
        check_choice("models", model, LEARNERS)
        label = LEARNERS[model].label if name == model else name
        return replace(LEARNERS[model], kind=model, label=label)
    if isinstance(model, type) or not hasattr(model, "get_params") or not is_classifier(model):
        raise OptionError(
            f"The model {name!r} must be a learner's name, or a scikit-learn classifier such as "
            "GaussianNB()."
        )
    return Learner(label=name, make=partial(_copy, model), grid={})


def _by_name(models: Models) -> Mapping[str, Any]:
    if isinstance(models, Mapping):
        return models
    if models is None:
        return {name: name for name in LEARNERS}
    given = models if isinstance(models, list | tuple) else [models]
    named = {x if isinstance(x, str) else type(x).__name__: x for x in given}
    if len(named) < len(given):
        raise OptionError(
            'Two models have the same name. Name them with a dict, as in {"Deep": …}.'
        )
    return named


def read_learners(
    models: Models,
    grids: Mapping[str, Grid] | None,
    scaling: str | None,
    *,
    default_grids: bool = True,
) -> dict[str, Learner]:
    """The learners by name, with the user's grids and scaling in place of their own."""
    models = _by_name(models)
    if not models:
        raise OptionError("Name at least one model.")
    grids = grids or {}
    if not isinstance(grids, Mapping):
        raise OptionError('grids= is a dict by model, such as {"forest": {"max_depth": [4, 8]}}.')
    for name in grids:
        check_choice("grids", name, models)
    if scaling is not None:
        check_choice("scaling", scaling, ["standard", "minmax", "none"])
    learners = {}
    for key, model in models.items():
        name = str(key)
        learner = _learner(name, model)
        grid = grids.get(name, learner.grid if default_grids else {})
        learners[name] = replace(learner, grid=grid, scaling=scaling or learner.scaling)
    return learners


def weight_argument(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes weights, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_argument(last)
        return f"{name}__{inner}" if inner else None
    # A wrapper may accept weights that the classifier inside it never sees.
    wrapped = [x for x in estimator.get_params().values() if isinstance(x, ClassifierMixin)]
    if not all(has_fit_parameter(x, "sample_weight") for x in wrapped):
        return None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def training_rows(
    estimator: Any, weights: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats | None]:
    """Which rows to fit to, and their weights if they need any.

    An estimator that takes no weights gets a systematic resample, in which each row appears in
    proportion to its weight. The rows are shuffled, so that ties do not follow the file's order.
    """
    rows = rng.permutation(len(weights))
    if not np.ptp(weights):
        return rows, None
    if weight_argument(estimator):
        return rows, weights[rows] / weights.mean()
    marks = (np.arange(len(weights)) + rng.random()) * weights.mean()
    return rows[np.searchsorted(np.cumsum(weights[rows])[:-1], marks)], None


def train(estimator: Any, x: Floats, y: Ints, *, weights: Floats, rng: np.random.Generator) -> Ints:
    """Fit to the classes that are present, numbered from zero; return those classes."""
    rows, own = training_rows(estimator, weights, rng)
    options = {} if own is None else {str(weight_argument(estimator)): own}
    present, codes = np.unique(y[rows], return_inverse=True)
    if isinstance(estimator, KNeighborsClassifier) and isinstance(estimator.n_neighbors, int):
        estimator.n_neighbors = min(estimator.n_neighbors, len(y))
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            estimator.fit(x[rows], codes, **options)
    return present
