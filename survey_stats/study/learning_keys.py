"""The keys of a study's classifiers, experiments and path models."""

from typing import Any

from survey_stats.data.schema import Names
from survey_stats.study.design_keys import DesignKeys


class AnalysisKeys(DesignKeys):
    label: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of its function, apart from the data."""
        return self.given(*self.model_fields_set - {"label"})


class PathKeys(AnalysisKeys):
    formulas: Names


class LearningKeys(AnalysisKeys):
    formula: str
    models: list[str] | dict[str, str] | str | None = None
    grids: dict[str, Any] = {}
    scaling: str | None = None
    screen: bool | dict[str, float] = False
    seed: int | None = None


class ClassifierKeys(LearningKeys):
    test: float | str | None = None
    folds: int = 10
    metric: str = "log_loss"
    bootstraps: int = 100


class ExperimentKeys(LearningKeys):
    splits: list[float] | float = 0.8
    predictors: str | list[str] | dict[str, str] | None = None
    runs: int = 10
