"""Evaluating an expression on columns. It can reach the data and the listed functions only."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core import frames, limits
from survey_stats.core.answers import code_of
from survey_stats.core.errors import suggestion
from survey_stats.core.provenance import Provenance
from survey_stats.formula import functions, values
from survey_stats.formula.bases import Memory
from survey_stats.formula.syntax import Node, parse
from survey_stats.formula.values import Unsuitable, Value, numbers

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITHMETIC |= {"^": np.power, "%%": np.mod}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONSTANTS: dict[str, Value] = {"Inf": np.inf, "np.inf": np.inf, "NA": np.nan, "np.nan": np.nan}
_CONSTANTS |= functions.CONTRASTS


def _constant(node: Node, parent: Node | None) -> Value:
    """The value of a name that is no column: Inf, NA, or a contrast inside C()."""
    if node.kind != "name" or parent is None:
        return None
    if parent.kind == "keyword" and node.value in ("T", "F"):
        return node.value == "T"
    if node.value in functions.CONTRASTS:
        in_place = parent.kind == "keyword" or (parent.value == "C" and node is not parent.args[0])
        return _CONSTANTS[node.value] if in_place else None
    return _CONSTANTS.get(node.value)


def columns_in(nodes: Iterable[Node], available: Sequence[str] | None = None) -> tuple[str, ...]:
    """The columns that some expressions read. Given ``available``, any other name is an error."""
    found: dict[str, None] = {}

    def visit(node: Node, parent: Node | None) -> None:
        if node.kind == "call" and node.value not in functions.PLAIN | functions.LEARNING:
            known = [*functions.PLAIN, *functions.LEARNING]
            hint = functions.INSTEAD.get(node.value) or suggestion(node.value, known)
            raise node.error(f"{node.value}() is not a function that formulas can use. {hint}")
        if node.kind == "name" and _constant(node, parent) is None:
            if available is not None and frames.spelling(node.value, available) is None:
                hint = suggestion(node.value, (name for name in available if name != "."))
                raise node.error(f"There is no column {node.value!r} in the data. {hint}")
            found[node.value] = None
        for arg in node.args:
            visit(arg, node)

    for node in nodes:
        visit(node, None)
    return tuple(found)


@dataclass
class Evaluator:
    """Evaluates nodes on columns, keeping in ``memory`` whatever their functions learn.

    With a full memory it replays: the same knots, means and levels, on other rows.
    """

    columns: Mapping[str, Value]
    memory: dict[str, Memory] = field(default_factory=dict)
    source: pd.DataFrame | None = None
    """The frame, which may know labels for some values of a number."""

    @classmethod
    def on(cls, data: pd.DataFrame, names: Iterable[str]) -> "Evaluator":
        columns = {name: values.from_column(frames.column(data, name)) for name in names}
        return cls(columns, source=data)

    def __call__(self, node: Node, parent: Node | None = None) -> Value:
        try:
            with np.errstate(all="ignore"):
                return self._evaluate(node, parent)
        except Unsuitable as problem:
            raise node.error(str(problem)) from None

    def _evaluate(self, node: Node, parent: Node | None) -> Value:
        if node.kind == "name":
            constant = _constant(node, parent)
            if constant is None and node.value not in self.columns:
                raise Unsuitable("'.' stands for columns only as a term of its own.")
            return self.columns[node.value] if constant is None else constant
        if node.kind == "number":
            return float(node.value)
        if node.kind == "text":
            return node.value
        if node.kind == "logical":
            return node.value == "True"
        if node.kind == "call":
            return self._call(node)
        operands = [self(arg, node) for arg in node.args]
        return self._operate(node, operands) if node.kind == "operator" else operands[0]

    def _call(self, node: Node) -> Value:
        args = [self(arg, node) for arg in node.args if arg.kind != "keyword"]
        keywords = {
            arg.value.replace(".", "_"): self(arg) for arg in node.args if arg.kind == "keyword"
        }
        function = (functions.PLAIN | functions.LEARNING)[node.value]
        if node.value in functions.LEARNING:
            args.insert(0, self.memory.setdefault(node.text, {}))
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **keywords)
        except TypeError as problem:
            names = [name.replace("_", ".") for name in signature.parameters if name != "memory"]
            raise Unsuitable(f"{node.value}() takes {', '.join(names)}: {problem}.") from None
        try:
            return function(*args, **keywords)
        except (TypeError, ValueError) as problem:
            raise Unsuitable(f"{node.value}() cannot use these arguments: {problem}") from None

    def _operate(self, node: Node, operands: list[Value]) -> Value:
        symbol = node.value
        if symbol == ":":
            if not all(isinstance(x, float) for x in operands) or len(operands) > 2:
                raise Unsuitable("Inside a function, : makes a range such as 1:5. Multiply with *.")
            first, last = (values.whole(x, "Each end", -(10**9), 10**9) for x in operands)
            limits.COLUMNS.check(abs(last - first), "This range")
            return np.linspace(first, last, abs(last - first) + 1).tolist()
        if symbol == "%in%":
            choices = operands[1] if isinstance(operands[1], list) else [operands[1]]
            return self._any(self._compare("==", operands[0], x, node) for x in choices)
        if any(isinstance(x, list) or np.ndim(x) > 1 for x in operands):
            raise Unsuitable(f"{symbol} works on single columns. For a list use x %in% c(...).")
        if symbol in _COMPARISONS:
            return self._compare(symbol, operands[0], operands[1], node)
        if symbol == "!":
            return ~values.logical(operands[0])
        if symbol in ("&", "|"):
            join = operator.and_ if symbol == "&" else operator.or_
            return reduce(join, map(values.logical, operands))
        if symbol not in _ARITHMETIC:
            raise Unsuitable(f"{symbol} is out of place here.")
        if len(operands) == 1:  # A sign: −x is 0 − x.
            operands = [0.0, *operands]
        terms = [numbers(x) for x in operands]
        result = reduce(_ARITHMETIC[symbol], terms)
        # NaN ** 0 is 1, but a missing answer must stay missing.
        result = np.where(reduce(np.logical_or, map(np.isnan, terms)), np.nan, result)
        return result if result.ndim else float(result)

    @staticmethod
    def _any(tests: Iterable[BooleanArray]) -> BooleanArray:
        tests = list(tests)
        if not tests:
            raise Unsuitable("The list is empty.")
        return reduce(operator.or_, tests)

    def _value_labels(self, node: Node) -> Mapping[str, str]:
        """Of the column that stands alone on one side of a comparison."""
        known = {} if self.source is None else Provenance.of(self.source).codes
        names = (frames.spelling(x.value, known) for x in node.args if x.kind == "name")
        return next((known[name] for name in names if name), {})

    def _compare(self, symbol: str, left: Value, right: Value, node: Node) -> BooleanArray:
        if isinstance(left, str | float | bool):
            left, right = right, left
            symbol = _MIRRORED.get(symbol, symbol)
        compare: Callable[..., np.ndarray] = _COMPARISONS[symbol]
        key = f"{node.text} {symbol} {right!r}" if isinstance(right, str | float | bool) else ""
        if isinstance(left, np.ndarray) and isinstance(right, str):
            if key not in self.memory and (labels := self._value_labels(node)):
                self.memory[key] = {"code": values.code_for(right, labels)}
            right = self.memory.get(key, {}).get("code", right)
        if not (values.is_text(left) or values.is_text(right)):
            a = values.vector(left)
            b = numbers(right)
            return BooleanArray(compare(a, b), np.isnan(a) | np.isnan(b))
        found = values.answers(left)
        if not key:
            other = values.answers(right)
            if symbol in _MIRRORED:
                raise Unsuitable("Two text columns can be compared with == and != only.")
            places = np.array(values.positions(found.categories, other.categories), dtype=int)
            same = compare(found.codes, frames.per_answer(other, places, -1))
            return BooleanArray(same, (found.codes < 0) | (other.codes < 0))
        if key not in self.memory:
            self.memory[key] = _verdicts(symbol, found, right)
        learnt = self.memory[key]
        # A level that the fit never saw comes last, and equals nothing.
        verdicts = np.append(learnt["verdicts"], symbol == "!=")
        by_level = verdicts[values.positions(learnt["levels"], found.categories)]
        return BooleanArray(frames.per_answer(found, by_level, False), found.codes < 0)


def _verdicts(symbol: str, found: pd.Categorical, answer: object) -> Memory:
    """For each level, whether it stands so to an answer. Unordered labels go by their codes."""
    levels = found.categories
    compare = _COMPARISONS[symbol]
    ranks = np.arange(len(levels), dtype=float)
    coded = values.has_codes(found)
    if coded and isinstance(answer, float):
        values.positions(levels, [answer])  # It refuses a code that is ambiguous.
        ranks = np.array(list(map(code_of, levels)))
        pivot = answer
    else:
        if symbol in _MIRRORED and not found.ordered:
            if not coded:
                raise Unsuitable(
                    f"{symbol} needs numbers or ordered levels, and this is unordered text. "
                    "Order it with levels= in ss.recode."
                )
            ranks = np.array(list(map(code_of, levels)))
        pivot = ranks[values.existing(levels, answer)]
    return {"levels": list(levels), "verdicts": compare(ranks, pivot)}


def evaluate(text: str, data: pd.DataFrame) -> Value:
    """Compute an expression, such as a row filter, on a frame.

    >>> evaluate("age >= 65 & sex == 'f'", pd.DataFrame({"age": [70, 30], "sex": "f"})).tolist()
    [True, False]
    """
    node = parse(text)
    names = columns_in([node], available=[name for name in data.columns if isinstance(name, str)])
    if not names:
        raise node.error("This expression uses no column.")
    result = Evaluator.on(data, names)(node)
    if isinstance(result, values.Factor):
        result = result.answers
    if np.shape(result) != (len(data),) or isinstance(result, list):
        raise node.error("This expression must give one value for each row.")
    return result


def condition(text: str, data: pd.DataFrame) -> BooleanArray:
    """Compute a yes/no expression; it is missing where the answers cannot settle it."""
    try:
        return values.logical(evaluate(text, data))
    except Unsuitable as problem:
        raise parse(text).error(str(problem)) from None
