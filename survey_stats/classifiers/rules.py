"""A decision tree as rules in the variables' own units, and as a picture."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survey_stats.classifiers.specification import ClassifierSpecification
from survey_stats.classifiers.trained import Trained
from survey_stats.core import limits
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import noted
from survey_stats.core.settings import settings
from survey_stats.display.cells import fixed, percent
from survey_stats.display.table import Publishable, Row, Span, Table
from survey_stats.formula.model_matrix import Variable
from survey_stats.models.term_labels import in_words

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot


def _cut(below: float, above: float) -> str:
    """The shortest number that is at least one value and under the next."""
    for digits in range(-math.floor(math.log10(above - below)) - 2, 17):
        if (cut := round(math.ceil(round(below * 10.0**digits, 6)) / 10.0**digits, digits)) < above:
            return f"{cut:,.{max(digits, 0)}f}"
    return repr(below)


@dataclass(frozen=True)
class _Subject:
    """What a split is about: a raw variable or, for an interaction, the term."""

    label: str
    variable: Variable
    values: np.ndarray
    """Its distinct values, in order."""
    of_row: np.ndarray

    @classmethod
    def of(cls, label: str, variable: Variable, column: pd.Series) -> "_Subject":
        of_row, values = pd.factorize(column, sort=True)
        return cls(label, variable, np.asarray(values), of_row)

    def text(self, allowed: Mask) -> str:
        if self.variable.kind in ("yes/no", "logical"):
            return f"{self.label}: {'yes' if self.values[allowed][0] else 'no'}"
        if self.variable.kind == "answers":
            negated = bool(allowed.sum() > max(len(allowed) / 2, 1))
            named = self.values[allowed != negated]
            opening = ("neither " if len(named) > 1 else "not ") * negated
            return f"{self.label}: {opening}{(' nor ' if negated else ' or ').join(named)}"
        edges, spans = np.flatnonzero(np.diff(np.concatenate([[0], allowed, [0]]))), []
        for start, stop in edges.reshape(-1, 2):
            low = f"over {_cut(*self.values[start - 1 : start + 1])}" if start else ""
            high = f"up to {_cut(*self.values[stop - 1 : stop + 1])}" if stop < len(allowed) else ""
            spans.append(", ".join(filter(None, [low, high])))
        return f"{self.label}: {' or '.join(spans)}"


@dataclass(frozen=True)
class TreeNode:
    branch: str
    """The last step to it."""
    rule: str
    respondents: int
    shares: Floats
    children: tuple["TreeNode", ...] = ()

    def leaves(self) -> Iterator["TreeNode"]:
        yield from (
            (leaf for child in self.children for leaf in child.leaves())
            if self.children
            else [self]
        )


def _representative(estimator: Any, x: Floats, weights: Floats) -> Any:
    """The tree whose probabilities are nearest the whole forest's."""
    if hasattr(estimator, "tree_"):
        return estimator
    trees = getattr(estimator, "estimators_", None)
    if not (
        isinstance(trees, list)
        and hasattr(trees[0], "tree_")
        and hasattr(estimator, "decision_path")
    ):
        raise OptionError(
            "Only a decision tree or a forest with some predictors has a tree to show, as in "
            'race["tree"].tree().'
        )
    whole = estimator.predict_proba(x)
    return min(
        trees, key=lambda tree: weights @ np.sum((tree.predict_proba(x) - whole) ** 2, axis=1)
    )


def _grow(
    spec: ClassifierSpecification, trained: Trained, tree: Any, x: Floats, depth: int
) -> TreeNode:
    cases, features, labels = spec.problem.cases, trained.features, spec.sample.provenance.labels
    data, subjects = features.rescored(cases.data), {}

    def subject(j: int) -> str:
        column = features.columns[j]
        key = column.variables[0] if len(column.variables) == 1 else column.name
        if key not in subjects and key in spec.variables:
            subjects[key] = _Subject.of(labels.get(key, key), spec.variables[key], data[key])
        elif key not in subjects:
            nodes = {node.text: node for node in features.model_matrix.codings}
            words = (
                in_words(nodes[f], labels) + f" [{s.removeprefix('T.')}]" * bool(s)
                for f, s in column.parts
            )
            unscaled = (x * features.spread + features.centre)[:, j].round(9)
            subjects[key] = _Subject.of(
                " × ".join(words), Variable.of(unscaled), pd.Series(unscaled)
            )
        return key

    def visit(
        node: int, rows: Mask, allowed: Mapping[str, Mask], branch: str, left: int
    ) -> TreeNode:
        totals = np.bincount(cases.y[rows], cases.weights[rows], len(spec.problem.classes.levels))
        rule = "; ".join(subjects[key].text(own) for key, own in allowed.items())
        found = TreeNode(branch, rule or "Everyone", int(rows.sum()), totals / totals.sum())
        if not left or tree.children_left[node] < 0:
            return found
        below = x[:, tree.feature[node]].astype(np.float32) <= tree.threshold[node]
        if min(np.sum(rows & below), np.sum(rows & ~below)) < settings.min_cell:
            return found
        about, children = subjects[key := subject(tree.feature[node])], []
        for child, side in ((tree.children_left[node], below), (tree.children_right[node], ~below)):
            own = np.isin(np.arange(len(about.values)), about.of_row[side])
            path = {**allowed, key: own & allowed.get(key, True)}
            children.append(visit(child, rows & side, path, about.text(own), left - 1))
        return replace(found, children=tuple(children))

    return visit(0, np.ones(len(cases), bool), {}, "Everyone", depth)


@dataclass(frozen=True, repr=False, eq=False)
class TreeRules(Publishable):
    title: str
    classes: tuple[str, ...]
    root: TreeNode
    caveats: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        spec: ClassifierSpecification,
        trained: Trained,
        *,
        depth: int,
        caveats: tuple[str, ...],
        notes: Sequence[str],
    ) -> "TreeRules":
        limits.check_count("depth", depth, least=1)
        x = trained.features.matrix(spec.problem.cases.data)
        tree = _representative(trained.estimator, x, spec.problem.cases.weights)
        root, kind = (
            _grow(spec, trained, tree.tree_, x, depth),
            "Decision tree"
            if tree is trained.estimator
            else "The forest's most representative tree",
        )
        own = [
            f"{'Weighted s' if spec.sample.sampling.weights else 'S'}hares of the training rows, "
            "before calibration."
        ]
        if len(list(root.leaves())) < tree.get_n_leaves():
            own.append(
                f"Splits deeper than {depth}, or that part fewer than {settings.min_cell} "
                "respondents, are not shown."
            )
        return cls(
            f"{kind} for “{spec.problem.classes.label}”",
            spec.problem.classes.levels,
            root,
            caveats,
            (*own, *notes),
        )

    def tidy(self) -> pd.DataFrame:
        """Per ``rule`` and ``class``: the rule's ``respondents``, and the class's ``share``."""
        rows = [
            (leaf.rule, leaf.respondents, *pair)
            for leaf in self.root.leaves()
            for pair in zip(self.classes, leaf.shares, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["rule", "respondents", "class", "share"])
        return noted(table, self.caveats)

    def summary(self) -> Table:
        first = int(len(self.classes) == 2)
        rows = (
            Row((leaf.rule, fixed(leaf.respondents), *map(percent, leaf.shares[first:])))
            for leaf in self.root.leaves()
        )
        spans = ((Span(""), Span(""), Span("Share", len(self.classes) - first)),)
        return Table(
            self.title,
            ("Rule", "N", *self.classes[first:]),
            tuple(rows),
            self.caveats,
            self.notes,
            spans=spans,
        )

    def plot(self) -> "Plot":
        """From left to right, so that labels have room."""
        from matplotlib.colors import to_rgba

        from survey_stats.display import plots

        leaves = list(self.root.leaves())
        limits.LEAVES_DRAWN.check(len(leaves), "This picture", "Choose a smaller depth.")

        def height(node: TreeNode) -> int:
            return 1 + max(map(height, node.children), default=0)

        levels, places = height(self.root), iter(range(len(leaves)))
        with plots.styled():
            figure = plots.new_figure(0.6 + 0.16 * max(levels, 4) * len(leaves) * 0.9, self.caveats)
            axes = figure.subplots()

            def draw(node: TreeNode, x: int) -> float:
                below = [draw(child, x + 1) for child in node.children]
                y = float(np.mean(below)) if below else next(places)
                for other in below:
                    axes.plot(
                        [x, x + 0.5, x + 0.5, x + 1],
                        [y, y, other, other],
                        color=plots.GREY,
                        linewidth=0.8,
                    )
                k = 1 if len(self.classes) == 2 else int(node.shares.argmax())
                figures = (
                    f"{node.shares[k]:.0%} “{textwrap.shorten(self.classes[k], 14)}”, N = "
                    f"{node.respondents:,}"
                )
                tint = np.array(
                    to_rgba(plots.SERIES[(k - (len(self.classes) == 2)) % len(plots.SERIES)])[:3]
                )
                box = {
                    "boxstyle": "round,pad=0.3",
                    "facecolor": 1 - 0.45 * node.shares[k] * (1 - tint),
                    "edgecolor": plots.GREY,
                }
                words = textwrap.fill(node.branch, max(110 // levels, 12), max_lines=3)
                axes.text(
                    x,
                    y,
                    f"{words}\n{figures}",
                    ha="center",
                    va="center",
                    fontsize=min(7.5, 38 / levels),
                    bbox=box,
                )
                return y

            draw(self.root, 0)
            axes.set(
                xlim=(-0.5, levels - 0.5),
                ylim=(len(leaves) - 0.5, -0.5),
                title=textwrap.fill(self.title, 100),
            )
            axes.axis("off")
        return figure
