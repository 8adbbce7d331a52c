"""The respondents' rows that a saved fit holds: only the columns that it needs."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core import frames
from survey_stats.core.answers import Label
from survey_stats.core.archive import Tree
from survey_stats.core.provenance import BY_COLUMN, Provenance, Step
from survey_stats.designs.calibrated import RakingRegression
from survey_stats.designs.sample import Sample
from survey_stats.designs.sampling import Sampling
from survey_stats.designs.units import Units
from survey_stats.geography.territory import PLACE_COLUMNS


def _column(name: str, column: pd.Series) -> Tree:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return {"name": name, "kind": "plain", "values": column.to_numpy()}
    if frames.is_logical(column) or frames.is_numeric(column):
        kind = "logical" if frames.is_logical(column) else "plain"
        return {"name": name, "kind": kind, "values": frames.as_floats(column)}
    answers = frames.as_answers(column).remove_unused_categories()
    if answers.ordered:
        kind = "ordered"
    elif isinstance(column.dtype, pd.CategoricalDtype):
        kind = "levels"
    else:
        kind = "text"
    levels = list(answers.categories)
    codes = {str(level): level.codes for level in levels if isinstance(level, Label)}
    return {"name": name, "kind": kind, "values": answers.codes, "levels": levels, "codes": codes}


def _values(saved: Tree) -> Any:
    kind = saved["kind"]
    values = saved["values"]
    if kind == "plain":
        return values
    if kind == "logical":
        return pd.array(values, "boolean")
    codes = saved.get("codes", {})
    levels = (Label(text, codes[text]) if text in codes else text for text in saved["levels"])
    answers = frames.with_levels(values, levels, ordered=kind == "ordered")
    return pd.Series(answers).astype("str").array if kind == "text" else answers


def _packed_units(units: Units) -> list[Any]:
    regression = None
    if raking := units.raking:
        matrices = (raking.of_rows, raking.of_units)
        regression = [raking.inverse, *([x.data, x.indices, x.indptr] for x in matrices)]
    names = units.stratum_names
    return [units.of_row, units.stratum, names, units.fraction, units.crossed, regression]


def _unpacked_units(saved: list[Any]) -> Units:
    of_row, stratum, names, fraction, crossed, regression = saved
    raking = None
    if regression:
        inverse, *parts = regression
        of_rows, of_units = (
            sparse.csr_array(tuple(x), (len(x[-1]) - 1, len(inverse))) for x in parts
        )
        for matrix in (of_rows, of_units):
            matrix.check_format()
        raking = RakingRegression(of_rows=of_rows, inverse=inverse, of_units=of_units)
    return Units(
        of_row=of_row.astype(np.intp),
        stratum=stratum.astype(np.intp),
        stratum_names=tuple(names),
        fraction=fraction,
        crossed=None if crossed is None else crossed.astype(np.intp),
        raking=raking,
    )


def pack(sample: Sample, record: Provenance, needed: Collection[str]) -> Tree:
    data = sample.data
    names = [name for name in data.columns if isinstance(name, str)]
    # The model may not use its places and waves, but `simulate` does.
    usual = (*PLACE_COLUMNS, (record.time or "wave").casefold())
    kept = [name for name in dict.fromkeys(names) if name in needed or name.casefold() in usual]
    # Any index but whole numbers could be a name or an address.
    is_numbered = data.index.dtype.kind == "i"
    index = data.index.to_numpy(np.int64) if is_numbered else np.flatnonzero(sample.rows)
    return {
        "columns": [_column(name, frames.column(data, name)) for name in kept],
        "withheld": [*record.withheld, *(name for name in names if name not in kept)],
        "index": index,
        "used": sample.rows,
        "weights": sample.weights,
        "units": _packed_units(sample.units),
        "missing": dict(sample.missing),
        "steps": [[step.name, step.left] for step in record.steps],
        "notes": record.notes,
        "simulated": record.simulated,
        "time": record.time,
        "layout": record.layout,
        **{
            part: {name: x for name, x in getattr(record, part).items() if name in kept}
            for part in BY_COLUMN
        },
    }


def unpack(saved: Tree, sampling: Sampling) -> Sample:
    data = unpack_frame(saved["columns"]).set_axis(saved["index"])
    record = Provenance(
        steps=tuple(Step(*step) for step in saved["steps"]),
        notes=tuple(saved["notes"]),
        simulated=saved["simulated"],
        withheld=tuple(saved["withheld"]),
        time=saved["time"],
        layout=tuple(saved["layout"]),
        **{part: saved[part] for part in BY_COLUMN},
    )
    return Sample(
        data=record.attach(data),
        rows=saved["used"],
        weights=saved["weights"],
        sampling=sampling,
        known_units=_unpacked_units(saved["units"]),
        missing=saved["missing"],
        provenance=record,
    )


def pack_frame(table: pd.DataFrame) -> list[Tree]:
    return [_column(name, column) for name, column in table.items()]


def unpack_frame(columns: list[Tree]) -> pd.DataFrame:
    return pd.DataFrame({x["name"]: _values(x) for x in columns})
