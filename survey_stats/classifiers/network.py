"""A small neural network as a scikit-learn estimator."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from survey_stats.classifiers import backpropagation
from survey_stats.classifiers.backpropagation import ACTIVATIONS, OPTIMIZERS, OUTPUTS
from survey_stats.core import limits
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import ConvergenceError, OptionError, check_choice

_ROWS_AT_ONCE = 1024
_UNITS: list[Callable[[Floats], Floats]] = [
    lambda z: z * special.expit(z),
    lambda z: np.maximum(z, 0) + np.expm1(np.minimum(z, 0)),
    np.tanh,
    lambda z: np.maximum(z, 0),
]


def _with_ones(x: Floats) -> Floats:
    return np.ascontiguousarray(np.column_stack([x, np.ones(len(x), np.float32)]))


class Network(ClassifierMixin, BaseEstimator):
    """One hidden layer, trained in single precision on shuffled batches.

    Parameters
    ----------
    hidden, activation
        The number of hidden units, and their kind: "swish", "elu", "tanh" or "relu".
    output
        "softmax" or "sigmoid", with cross-entropy; or "relu", with squared error. Probabilities are
        the outputs as shares of their sum.
    optimizer, learning_rate
        "adam" or "rmsprop", at 0.001 by default; or "sgd", at 0.01 with a momentum of 0.9.
    alpha
        The penalty is alpha / 2 times the squared weights, beside the sum of the rows' losses.

    Examples
    --------
    >>> x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 50), [0, 1, 1, 0] * 50
    >>> Network(activation="tanh", alpha=0, random_state=1).fit(2 * x - 1, y).score(2 * x - 1, y)
    1.0
    """

    def __init__(
        self,
        hidden: int = 32,
        activation: str = "swish",
        output: str = "softmax",
        optimizer: str = "adam",
        epochs: int = 150,
        batch_size: int = 32,
        learning_rate: float | None = None,
        alpha: float = 0.01,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.output = output
        self.optimizer = optimizer
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.random_state = random_state

    def check_settings(self) -> tuple[int, int, int]:
        for name in ("hidden", "epochs", "batch_size"):
            limits.check_count(name, getattr(self, name), least=1)
        limits.HIDDEN.check(self.hidden, "This network")
        for name, value in (("alpha", self.alpha), ("learning_rate", self.learning_rate or 0)):
            if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
                raise OptionError(f"{name} must be a number, at least 0; got {value!r}.")
        options = {"activation": ACTIVATIONS, "output": OUTPUTS, "optimizer": OPTIMIZERS}
        for name, choices in options.items():
            check_choice(name, str(getattr(self, name)).lower(), choices)
        a, b, c = (known.index(getattr(self, name).lower()) for name, known in options.items())
        return a, b, c

    def stages(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[Self]:
        """Train, pausing after each epoch so that the network can be scored."""
        self.kinds_ = kinds = self.check_settings()
        x, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(x),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError(
                "sample_weight needs one weight per row, none negative and not all zero."
            )
        rows = _with_ones(x), codes, (weights / weights.mean()).astype(np.float32)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        units, inputs, classes = int(self.hidden), x.shape[1], len(self.classes_)
        start = [
            rng.uniform(-1, 1, (inputs + 1) * units) * np.sqrt(6 / (inputs + units)),
            # ReLU outputs start near their biases: one that starts below zero would never learn.
            rng.uniform(-1, 1, classes * units)
            * np.sqrt(6 / (classes + units))
            / (20 if kinds[1] == 2 else 1),
            np.full(classes, 1 / classes),
        ]
        state = np.zeros((3, sum(map(len, start))), np.float32)
        state[0] = np.concatenate(start)
        self.parameters_, self.loss_curve_ = state[0], []
        rate = float(self.learning_rate or (0.01 if kinds[2] == 2 else 0.001))
        decay = np.float32(self.alpha / len(x))
        work = np.empty((3, min(self.batch_size, len(x)), units), np.float32)
        for done in range(self.epochs):
            order = rng.permutation(len(x))
            self.loss_curve_.append(
                backpropagation.epoch(state, rows, order, kinds, rate, decay, work, done)
            )
            yield self
        if not np.isfinite(state[0]).all():
            raise ConvergenceError(
                "The network's weights grew without bound. Lower learning_rate, or scale the "
                "inputs."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        *_, fitted = self.stages(X, y, sample_weight)
        return fitted

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        # In double precision, a row's probabilities do not depend on the rows beside it.
        x = _with_ones(validate_data(self, X, dtype=np.float64, reset=False))
        first, second, bias = backpropagation.layers(self.parameters_, x.shape[1], self.hidden)
        parts = np.split(x, range(_ROWS_AT_ONCE, len(x), _ROWS_AT_ONCE))
        out = np.vstack([_UNITS[self.kinds_[0]](part @ first) @ second.T + bias for part in parts])
        if self.kinds_[1] == 2:
            out = np.log(np.maximum(out, 1e-9))
        return np.asarray(
            special.softmax(special.log_expit(out) if self.kinds_[1] == 1 else out, axis=1)
        )

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
