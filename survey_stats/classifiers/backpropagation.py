"""A network with one hidden layer: its loss, gradient and training loop, compiled.

The parameters are one flat array: the hidden weights, inputs by units; the output weights, classes
by units; and the output biases. The inputs end in a column of ones, for the hidden biases.
"""

import math

import numba
import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel

ACTIVATIONS = ("swish", "elu", "tanh", "relu")
OUTPUTS = ("softmax", "sigmoid", "relu")
OPTIMIZERS = ("adam", "rmsprop", "sgd")

_compiled = kernel(fastmath={"reassoc", "contract", "nsz"})
# A plain Python constant would turn the whole loop into double precision.
_0, _1, _2 = np.float32(0), np.float32(1), np.float32(2)
_FLOOR, _STEP = np.float32(-20), np.float32(1 / 32)
_T2, _T3, _T4, _T5, _T6 = (np.float32(1 / math.factorial(power)) for power in range(2, 7))
_OLD, _NEW, _SLOW_OLD, _SLOW_NEW = (np.float32(x) for x in (0.9, 0.1, 0.999, 0.001))
_EPSILON, _NOT_DENORMAL = np.float32(1e-8), np.float32(1e-13)


@numba.njit(inline="always")
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, to about 2e-6. Loops over this vectorise; the library's do not."""
    t = (x if x > _FLOOR else _FLOOR) * _STEP
    value = _1 + t * (_1 + t * (_T2 + t * (_T3 + t * (_T4 + t * (_T5 + t * _T6)))))
    for _ in range(5):
        value *= value
    return value  # type: ignore[return-value]


@_compiled
def _activate(kind: int, z: Floats, slope: Floats) -> None:
    """Replace each unit's input by its output, and store the derivative."""
    if kind == 0:
        for i in range(len(z)):
            small = _exp(-abs(z[i]))
            gate = (_1 if z[i] > 0 else small) / (_1 + small)
            slope[i] = gate * (_1 + z[i] * (_1 - gate))
            z[i] *= gate
    elif kind == 1:
        for i in range(len(z)):
            small = _exp(-abs(z[i]))
            slope[i] = _1 if z[i] > 0 else small
            z[i] = z[i] if z[i] > 0 else small - _1
    elif kind == 2:
        for i in range(len(z)):
            small = _exp(-_2 * abs(z[i]))
            size = (_1 - small) / (_1 + small)
            slope[i] = _1 - size * size
            z[i] = size if z[i] > 0 else -size
    else:
        for i in range(len(z)):
            slope[i] = _1 if z[i] > 0 else _0
            z[i] *= slope[i]


@_compiled
def _errors(kind: int, out: Floats, y: Ints, weights: Floats) -> float:
    """Replace the output layer's inputs by the mean loss's slopes in them, and return that loss.

    Softmax has cross-entropy, sigmoids have one for each class, and ReLUs have half the squared
    error.
    """
    total, (rows, classes) = 0.0, out.shape
    for i in range(rows):
        w = weights[i] / rows
        if kind == 0:
            top, mass = out[i, 0], 0.0
            for k in range(classes):
                top = max(top, out[i, k])
            own = out[i, y[i]] - top
            for k in range(classes):
                out[i, k] = _exp(out[i, k] - top)
                mass += out[i, k]
            total += w * (math.log(mass) - own)
            for k in range(classes):
                out[i, k] = w * (out[i, k] / mass - (k == y[i]))
            continue
        for k in range(classes):
            z, wanted = out[i, k], k == y[i]
            if kind == 1:
                small = _exp(-abs(z))
                total += w * (max(z, 0) - z * wanted + math.log(1 + small))
                out[i, k] = w * ((1 if z > 0 else small) / (1 + small) - wanted)
            else:
                total += w * (max(z, 0) - wanted) ** 2 / 2
                out[i, k] = w * (z - wanted) * (z > 0)
    return total


@_compiled
def layers(flat: Floats, inputs: int, units: int) -> tuple[Floats, Floats, Floats]:
    classes, first = (len(flat) - inputs * units) // (units + 1), inputs * units
    last = first + classes * units
    return (
        flat[:first].reshape(inputs, units),
        flat[first:last].reshape(classes, units),
        flat[last:],
    )


@_compiled
def _forward(parameters: Floats, x: Floats, activation: int, work: Floats) -> Floats:
    """The output layer's inputs. ``work`` is 3 by rows by units, and keeps the hidden layer."""
    hidden, slope = work[0, : len(x)], work[1, : len(x)]
    first, second, bias = layers(parameters, x.shape[1], work.shape[2])
    np.dot(x, first, hidden)
    _activate(activation, hidden.reshape(-1), slope.reshape(-1))
    out = np.dot(hidden, second.T)
    for i in range(len(x)):
        for k in range(len(bias)):
            out[i, k] += bias[k]
    return out


@_compiled
def loss_and_gradient(
    parameters: Floats,
    x: Floats,
    y: Ints,
    weights: Floats,
    kinds: tuple[int, int, int],
    decay: float,
    work: Floats,
    gradient: Floats,
) -> float:
    """The mean weighted loss. The gradient is of that plus decay / 2 times the squared weights."""
    out = _forward(parameters, x, kinds[0], work)
    loss = _errors(kinds[1], out, y, weights)
    hidden, slope, back = work[0, : len(x)], work[1, : len(x)].reshape(-1), work[2, : len(x)]
    first, second, bias = layers(gradient, x.shape[1], work.shape[2])
    np.dot(out.T, hidden, second)
    np.dot(out, layers(parameters, x.shape[1], work.shape[2])[1], back)
    flat = back.reshape(-1)
    for i in range(len(flat)):
        flat[i] *= slope[i]
    np.dot(x.T, back, first)
    for k in range(len(bias)):
        bias[k] = 0
        for i in range(len(x)):
            bias[k] += out[i, k]
    for start, stop in ((0, first.size - work.shape[2]), (first.size, first.size + second.size)):
        own, sizes = gradient[start:stop], parameters[start:stop]
        for i in range(len(own)):
            own[i] += decay * sizes[i]
    return loss


@_compiled
def step(kind: int, rate: float, count: int, state: Floats, gradient: Floats) -> None:
    """One update of the state's rows: the parameters, and the optimiser's two running means."""
    parameters, mean, square = state[0], state[1], state[2]
    size = np.float32(rate * (math.sqrt(1 - 0.999**count) / (1 - 0.9**count) if kind == 0 else 1))
    if kind == 0:
        for i in range(len(gradient)):
            g = gradient[i] + _NOT_DENORMAL
            mean[i] = _OLD * mean[i] + _NEW * g
            square[i] = _SLOW_OLD * square[i] + _SLOW_NEW * g * g
            parameters[i] -= size * mean[i] / (np.sqrt(square[i]) + _EPSILON)
    elif kind == 1:
        for i in range(len(gradient)):
            g = gradient[i] + _NOT_DENORMAL
            square[i] = _OLD * square[i] + _NEW * g * g
            parameters[i] -= size * g / (np.sqrt(square[i]) + _EPSILON)
    else:
        for i in range(len(gradient)):
            mean[i] = _OLD * mean[i] + gradient[i] + _NOT_DENORMAL
            parameters[i] -= size * mean[i]


@_compiled
def epoch(
    state: Floats,
    rows: tuple[Floats, Ints, Floats],
    order: Ints,
    kinds: tuple[int, int, int],
    rate: float,
    decay: float,
    work: Floats,
    done: int,
) -> float:
    """Pass over the rows in this order, in batches as long as ``work``; return the mean loss."""
    x, y, weights = rows
    batch, total, gradient = work.shape[1], 0.0, np.empty_like(state[0])
    some_x, some_y, some_w = (
        np.empty_like(x[:batch]),
        np.empty_like(y[:batch]),
        np.empty_like(weights[:batch]),
    )
    count = done * -(-len(x) // batch)
    for start in range(0, len(x), batch):
        n = min(batch, len(x) - start)
        for i in range(n):
            row = order[start + i]
            some_y[i], some_w[i] = y[row], weights[row]
            for j in range(x.shape[1]):
                some_x[i, j] = x[row, j]
        total += n * loss_and_gradient(
            state[0], some_x[:n], some_y, some_w, kinds, decay, work, gradient
        )
        count += 1
        step(kinds[2], rate, count, state, gradient)
    return total / len(x)
