"""The keys of a survey design, wherever a study file has one."""

from typing import Any

from survey_stats.data.schema import keys_of
from survey_stats.designs.sampling import Sampling

DesignKeys: Any = keys_of(Sampling)
DESIGN = tuple(DesignKeys.model_fields)
