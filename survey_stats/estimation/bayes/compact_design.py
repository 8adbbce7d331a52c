"""A design matrix in the form in which the sampler multiplies by it fastest.

Survey predictors have few distinct values. Columns are gathered into blocks that have few distinct
rows. A block's part of the index is then worked out once for each of those, into a table, in which
each respondent looks it up. A factor, or a group term with all the terms that it is nested in,
costs one look-up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import inner_kernel
from survey_stats.estimation.bayes.products import Bands, Entries, add_band, band_dot

_inner = inner_kernel(fastmath={"contract"})

_ROWS_PER_TABLE_ROW = 16
"""A table this much shorter than the design costs little beside its look-ups."""
_FEWEST_IN_BLOCK = 4
"""Fewer columns are quicker to multiply out than to look up."""


def _crossed(codes: Ints, values: np.ndarray) -> Ints:
    """Numbers from zero for the distinct pairs."""
    other, distinct = pd.factorize(values)
    return np.asarray(pd.factorize(codes * len(distinct) + other)[0])


@dataclass
class _Block:
    """Some columns, and which of their distinct rows each respondent has."""

    columns: Ints
    codes: Ints
    room: float
    """How many distinct rows it may grow to."""

    @classmethod
    def of(cls, x: sparse.csc_array, columns: Ints) -> "_Block":
        part = x[:, columns].tocsr()
        lengths = np.diff(part.indptr)
        codes = np.zeros(len(lengths), np.intp)
        for k in range(lengths.max()):
            has = lengths > k
            entries = np.where(has, part.indptr[:-1] + k, 0)
            codes = _crossed(codes, np.where(has, part.indices[entries], -1))
            codes = _crossed(codes, part.data[entries] * has)
        room = max(len(codes) / _ROWS_PER_TABLE_ROW, min(1.25 * (codes.max() + 1), len(codes) / 2))
        return cls(columns, codes, room)

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    def absorb(self, other: "_Block") -> bool:
        """Take in the other's columns, if there is room."""
        codes = _crossed(self.codes, other.codes)
        if codes.max() >= self.room:
            return False
        self.columns, self.codes = np.append(self.columns, other.columns), codes
        return True


def _gathered(x: sparse.csc_array, parts: Sequence[Ints]) -> tuple[list[int], list[_Block]]:
    """One equation's columns to multiply out, and its blocks. A part's columns stay together."""
    used = np.diff(x.indptr) > 0
    singly = [_Block.of(x, columns) for columns in parts if used[columns].any()]
    continuous = []
    blocks: list[_Block] = []
    for block in sorted(singly, key=lambda block: -block.size):
        if len(block.columns) == 1 and block.size > x.shape[0] / _ROWS_PER_TABLE_ROW:
            continuous.append(int(block.columns[0]))
        elif not any(earlier.absorb(block) for earlier in reversed(blocks)):
            blocks.append(block)
    for block in blocks:
        if len(block.columns) < _FEWEST_IN_BLOCK:
            continuous += block.columns.tolist()
    return continuous, [block for block in blocks if len(block.columns) >= _FEWEST_IN_BLOCK]


class CompactDesign(NamedTuple):
    """Its product is one vector: each equation's index, each ancillary parameter, the tables."""

    offset: Floats
    """What that vector starts as."""
    first_table: int
    tables: Entries
    """What gives the ancillary parameters and the tables."""
    codes: np.ndarray
    """Blocks by rows: the places in that vector to look up."""
    block_starts: np.ndarray
    """Where the index of each block's equation starts."""
    continuous: Bands
    """The columns that are in no block, transposed."""
    continuous_columns: np.ndarray

    @classmethod
    def of(
        cls, x: sparse.csr_array, offset: Floats, parts: Sequence[Ints], rows: int, equations: int
    ) -> "CompactDesign":
        """``x`` has this many rows for each equation, and then for each ancillary parameter."""
        indices = equations * rows
        tables = [sparse.csr_array((indices, x.shape[1])), x[indices::rows]]
        codes, block_starts, continuous, continuous_columns = [], [], [], []
        for start in range(0, indices, rows):
            own = x[start : start + rows]
            by_column = own.tocsc()
            columns, blocks = _gathered(by_column, parts)
            continuous_columns += columns
            continuous += [(start, values) for values in by_column[:, columns].toarray().T]
            for block in blocks:
                codes.append(block.codes + sum(table.shape[0] for table in tables))
                block_starts.append(start)
                first = np.unique(block.codes, return_index=True)[1]
                is_in_block = np.isin(np.arange(x.shape[1]), block.columns)
                tables.append(own[first] @ sparse.diags_array(is_in_block.astype(float)))
        stacked = sparse.vstack(tables, "csr")
        return cls(
            offset=np.pad(offset[:indices], (0, stacked.shape[0] - indices)),
            first_table=indices + tables[1].shape[0],
            tables=Entries.of(stacked),
            codes=np.array(codes, np.uint32).reshape(-1, rows),
            block_starts=np.array(block_starts, np.uint64),
            continuous=Bands.of(np.pad(values, (start, 0)) for start, values in continuous),
            continuous_columns=np.array(continuous_columns, np.uint64),
        )


@_inner
def multiply(x: CompactDesign, theta: Floats, product: Floats) -> None:
    """product = offset + x · theta."""
    places, values = x.tables
    for i in range(len(product)):
        product[i] = x.offset[i]
    for k in range(len(values)):
        product[places[k, 0]] += values[k] * theta[places[k, 1]]
    for b in range(len(x.codes)):
        index = product[x.block_starts[b] :]
        for i in range(x.codes.shape[1]):
            index[i] += product[x.codes[b, i]]
    for j in range(len(x.continuous_columns)):
        add_band(x.continuous, j, theta[x.continuous_columns[j]], product)


@_inner
def add_transposed(x: CompactDesign, slopes: Floats, adjoint: Floats) -> None:
    """adjoint += x′ · slopes. Those are laid out as the product is; its tables are overwritten."""
    places, values = x.tables
    for j in range(len(x.continuous_columns)):
        adjoint[x.continuous_columns[j]] += band_dot(x.continuous, j, slopes)
    tables = slopes[x.first_table :]
    for k in range(len(tables)):
        tables[k] = 0
    for b in range(len(x.codes)):
        own = slopes[x.block_starts[b] :]
        for i in range(x.codes.shape[1]):
            slopes[x.codes[b, i]] += own[i]
    for k in range(len(values)):
        adjoint[places[k, 1]] += values[k] * slopes[places[k, 0]]
