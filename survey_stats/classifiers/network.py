"""A small neural network as a scikit-learn estimator."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple, Self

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
_ACTIVATION_FUNCTIONS: dict[int, Callable[[Floats], Floats]] = {
    backpropagation.SWISH: lambda z: z * special.expit(z),
    backpropagation.ELU: lambda z: np.maximum(z, 0) + np.expm1(np.minimum(z, 0)),
    backpropagation.TANH: np.tanh,
    backpropagation.RELU: lambda z: np.maximum(z, 0),
}


class _Choices(NamedTuple):
    """The settings that are words, as the numbers that the kernels take."""

    activation: int
    output: int
    optimizer: int


def _with_ones(x: Floats) -> Floats:
    return np.ascontiguousarray(np.column_stack([x, np.ones(len(x), np.float32)]))


def _check_not_negative(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise OptionError(f"{name} must be a number, at least 0; got {value!r}.")


def _mean_one_weights(sample_weight: Any, rows: int) -> Floats:
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (rows,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError("sample_weight needs one weight per row, none negative and not all zero.")
    return np.asarray(weights / weights.mean(), np.float32)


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
    epochs, batch_size
        The number of passes over the rows, and the rows in each update.
    alpha
        The penalty is alpha / 2 times the squared weights, beside the sum of the rows' losses.
    random_state
        The seed of the starting weights and of the shuffles.

    Returns
    -------
    Network
        An untrained scikit-learn classifier. Once fitted, ``loss_curve_`` has each epoch's loss.

    Examples
    --------
    >>> x = [[-1, -1], [-1, 1], [1, -1], [1, 1]] * 50
    >>> y = [0, 1, 1, 0] * 50
    >>> Network(activation="tanh", alpha=0, random_state=1).fit(x, y).score(x, y)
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

    def _choice(self, name: str, known: tuple[str, ...]) -> int:
        word = str(getattr(self, name)).lower()
        check_choice(name, word, known)
        return known.index(word)

    def check_settings(self) -> _Choices:
        """Refuse a setting that cannot be used, without training."""
        for name in ("hidden", "epochs", "batch_size"):
            limits.check_count(name, getattr(self, name), least=1)
        limits.HIDDEN.check(self.hidden, "This network")
        _check_not_negative("alpha", self.alpha)
        _check_not_negative("learning_rate", self.learning_rate or 0)
        return _Choices(
            activation=self._choice("activation", ACTIVATIONS),
            output=self._choice("output", OUTPUTS),
            optimizer=self._choice("optimizer", OPTIMIZERS),
        )

    def _starting_parameters(self, inputs: int, rng: np.random.Generator) -> Floats:
        """Glorot and Bengio's (2010) uniform weights."""
        units = int(self.hidden)
        classes = len(self.classes_)
        hidden_weights = rng.uniform(-1, 1, (inputs + 1) * units) * np.sqrt(6 / (inputs + units))
        output_weights = rng.uniform(-1, 1, classes * units) * np.sqrt(6 / (classes + units))
        if self.choices_.output == backpropagation.RELU_OUTPUT:
            # These start near their biases: one that starts below zero would never learn.
            output_weights /= 20
        return np.concatenate([hidden_weights, output_weights, np.full(classes, 1 / classes)])

    def stages(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[Self]:
        """Train as `fit` does, pausing after each epoch so that the network can be scored."""
        self.choices_ = self.check_settings()
        x, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = _mean_one_weights(sample_weight, len(x))
        inputs = _with_ones(x)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        start = self._starting_parameters(x.shape[1], rng)
        state = np.zeros((3, len(start)), np.float32)
        state[0] = start
        self.parameters_ = state[0]
        self.loss_curve_ = []
        default_rate = 0.01 if self.choices_.optimizer == backpropagation.SGD else 0.001
        rate = float(self.learning_rate or default_rate)
        decay = np.float32(self.alpha / len(x))
        work = np.empty((3, min(self.batch_size, len(x)), int(self.hidden)), np.float32)
        for epochs_done in range(self.epochs):
            loss = backpropagation.epoch(
                state,
                x=inputs,
                y=codes,
                weights=weights,
                order=rng.permutation(len(x)),
                activation=self.choices_.activation,
                output=self.choices_.output,
                optimizer=self.choices_.optimizer,
                rate=rate,
                decay=decay,
                work=work,
                epochs_done=epochs_done,
            )
            self.loss_curve_.append(loss)
            yield self
        if not np.isfinite(self.parameters_).all():
            raise ConvergenceError(
                "The network's weights grew without bound. Lower learning_rate, or scale the "
                "inputs."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network afresh.

        Parameters
        ----------
        X, y
            The inputs, rows by columns, and each row's class.
        sample_weight
            Each row's weight. Only their ratios matter.

        Returns
        -------
        Network
            Itself.
        """
        for _ in self.stages(X, y, sample_weight):
            pass
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Give each row's probability of each class.

        Parameters
        ----------
        X
            The inputs, rows by columns.

        Returns
        -------
        ndarray
            Rows by ``classes_``.
        """
        check_is_fitted(self)
        # In double precision, a row's probabilities do not depend on the rows beside it.
        x = _with_ones(validate_data(self, X, dtype=np.float64, reset=False))
        hidden_weights, output_weights, bias = backpropagation.layers(
            self.parameters_, x.shape[1], self.hidden
        )
        activate = _ACTIVATION_FUNCTIONS[self.choices_.activation]
        blocks = np.split(x, range(_ROWS_AT_ONCE, len(x), _ROWS_AT_ONCE))
        out = np.vstack(
            [activate(block @ hidden_weights) @ output_weights.T + bias for block in blocks]
        )
        if self.choices_.output == backpropagation.SIGMOID:
            out = special.log_expit(out)
        elif self.choices_.output == backpropagation.RELU_OUTPUT:
            out = np.log(np.maximum(out, 1e-9))
        return np.asarray(special.softmax(out, axis=1))

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's likeliest class.

        Parameters
        ----------
        X
            The inputs, rows by columns.

        Returns
        -------
        ndarray
            One of ``classes_`` for each row.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
