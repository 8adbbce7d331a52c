import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.utils.estimator_checks import check_estimator

import survey_stats as ss
from survey_stats.classifiers import backpropagation
from survey_stats.classifiers.backpropagation import ACTIVATIONS, OPTIMIZERS, OUTPUTS

HIDDEN = {
    "swish": lambda z: z * special.expit(z),
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
}
LOSS = {
    "softmax": lambda out, t: -np.sum(t * special.log_softmax(out, axis=1), axis=1),
    "sigmoid": lambda out, t: -np.sum(special.log_expit(out * (2 * t - 1)), axis=1),
    "relu": lambda out, t: np.sum((np.maximum(out, 0) - t) ** 2, axis=1) / 2,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_the_gradient_is_that_of_the_loss_written_out_in_numpy(activation, output):
    rng = np.random.default_rng(1)
    x = np.column_stack([2 * rng.normal(size=(9, 4)), np.ones(9)]).astype(np.float32)
    y, weights = rng.integers(3, size=9), rng.uniform(0.5, 2, 9).astype(np.float32)
    point = rng.normal(size=5 * 11 + 3 * 11 + 3).astype(np.float32)

    def loss(p, decay):
        first, second = p[:55].reshape(5, 11), p[55:88].reshape(3, 11)
        each = LOSS[output](HIDDEN[activation](x @ first) @ second.T + p[88:], np.eye(3)[y])
        return np.mean(weights * each) + decay / 2 * (np.sum(first[:-1] ** 2) + np.sum(second**2))

    gradient = np.empty_like(point)
    work = np.empty((3, 32, 11), np.float32)
    value = backpropagation.loss_and_gradient(
        point,
        x=x,
        y=y,
        weights=weights,
        activation=ACTIVATIONS.index(activation),
        output=OUTPUTS.index(output),
        decay=np.float32(0.1),
        work=work,
        gradient=gradient,
    )
    numeric = [
        (loss(point + step, 0.1) - loss(point - step, 0.1)) / 2e-6 for step in 1e-6 * np.eye(91)
    ]
    assert value == pytest.approx(loss(point.astype(float), 0), rel=1e-5)
    assert_allclose(gradient, numeric, rtol=1e-4, atol=5e-5)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_predictions_come_from_the_network_that_was_trained(activation):
    x = np.random.default_rng(1).normal(size=(60, 3))
    network = ss.Network(activation=activation, epochs=1, learning_rate=1e-12, random_state=1).fit(
        x, x[:, 0] > 0
    )
    own = network.predict_proba(x)[np.arange(60), 1 * (x[:, 0] > 0)]
    assert network.loss_curve_[0] == pytest.approx(-np.log(own).mean(), rel=1e-5)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_optimiser_follows_its_published_rule(optimizer):
    state, wanted, mean, square = np.zeros((3, 4), np.float32), 0, 0, 0
    for t, g in enumerate(np.random.default_rng(1).normal(size=(20, 4)).astype(np.float32), 1):
        backpropagation.step(state, g, optimizer=OPTIMIZERS.index(optimizer), rate=0.01, count=t)
        if optimizer == "adam":
            mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2
            wanted -= 0.01 * mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.999**t))
        elif optimizer == "rmsprop":
            square = 0.9 * square + 0.1 * g**2
            wanted -= 0.01 * g / np.sqrt(square)
        else:
            mean = 0.9 * mean + g
            wanted -= 0.01 * mean
    assert_allclose(state[0], wanted, rtol=1e-4)


@pytest.mark.parametrize("output", OUTPUTS)
def test_probabilities_are_the_weighted_shares(output):
    x, y = np.repeat([[-1.0], [1.0]], 300, axis=0), np.tile(["a", "b", "c"], 200)
    weights = np.where((x[:, 0] > 0) & (y == "c"), 4, 1)
    network = ss.Network(output=output, batch_size=200, epochs=600, random_state=1).fit(
        x, y, weights
    )
    assert_allclose(
        network.predict_proba([[-1], [1]]), [[1 / 3] * 3, [1 / 6, 1 / 6, 2 / 3]], atol=0.03
    )


def test_it_is_a_scikit_learn_estimator():
    # As for scikit-learn's own stochastic learners, a weight is not exactly a repeated row.
    expected = {"check_sample_weight_equivalence_on_dense_data": "batches differ"}
    results = check_estimator(
        ss.Network(epochs=60, learning_rate=0.01),
        expected_failed_checks=expected,
        on_fail=None,
        on_skip=None,
    )
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
