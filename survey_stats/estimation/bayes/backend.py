"""nutpie and ArviZ behind one door. The differences between their versions live here."""

import ctypes
import timeit
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow
import xarray as xr

from survey_stats.core import caches, parallel
from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes.target import Target

caches.give_libraries_a_cache()

_GIL_HANDOVER_SECONDS = 1e-5


@cache
def _arviz() -> ModuleType:
    """It takes a second to import, which a posterior that is reused or loaded need not spend."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ 0.23's notice
        import arviz

    return arviz


@dataclass(frozen=True)
class Chains:
    """Draws, as chains by draws by the sampler's axes, and the sampler's record of each."""

    points: Floats
    statistics: xr.Dataset


def _useful_cores(target: Target) -> int:
    """Chains share the GIL between gradients. Handing it over costs more than a small gradient.

    Each chain has its own seed, so this choice changes the time taken and never the draws.
    """
    seconds = min(timeit.repeat(lambda: target.log_density(target.centre), number=1, repeat=5))
    return min(parallel.cores(), 1 + int(seconds / _GIL_HANDOVER_SECONDS))


def _hold_thread_state() -> int:
    """Keep Python's record of this thread, until `_release_thread_state` is given the result.

    A chain's thread is not Python's own, so that record would be made and destroyed for every
    gradient. Mapping its memory each time takes a third of the sampler's time.
    """
    return int(ctypes.pythonapi.PyGILState_Ensure())


def _release_thread_state(held: int) -> None:
    ctypes.pythonapi.PyGILState_Release(held)


def _start_chain(
    target: Target, start: Floats, points: Floats, on_draw: Callable[[], None], **settings: Any
) -> Any:
    """A chain that runs in the background, and fills ``points`` once it is tuned."""
    _arviz()  # nutpie imports it too.
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    numbers = count(-settings["tune"])
    tries = count()
    held = 0

    def keep(point: Floats) -> dict[str, Floats]:
        """nutpie would copy each draw three times, so it is given a number in its place."""
        nonlocal held
        on_draw()
        number = next(numbers)
        if number == -settings["tune"]:
            held = _hold_thread_state()
        if number >= 0:
            points[number] = point
        if number == len(points) - 1:
            _release_thread_state(held)
        return {"number": np.array([float(number)])}

    compiled = from_pyfunc(
        len(start),
        lambda: target.log_density,
        lambda *_: keep,
        [np.dtype(np.float64)],
        [(1,)],
        ["number"],
        # nutpie asks again if the density is not finite there.
        make_initial_point_fn=lambda _: start + (target.centre - start) * (1 - 0.8 ** next(tries)),
    )
    # nutpie's blocking call answers Ctrl-C with a partial trace, which would pass for a result.
    options = {"return_raw_trace": True, "progress_bar": False, "blocking": False}
    return nutpie.sample(compiled, draws=len(points), chains=1, cores=1, **options, **settings)


def run_chains(
    target: Target,
    *,
    starts: Floats,
    tune: int,
    draws: int,
    target_accept: float,
    rng: np.random.Generator,
    on_draw: Callable[[], None],
) -> Chains:
    """Sample the target with nutpie's NUTS, a chain from each start, on all useful cores."""
    points = np.empty((len(starts), draws, starts.shape[1]))
    settings = {"tune": tune, "target_accept": target_accept}
    cores = _useful_cores(target)
    running: deque[Any] = deque()
    records = []

    def finish_oldest() -> None:
        _, [record] = running[0].wait().get_arrow_trace()
        records.append(pyarrow.table(record).slice(tune))
        running.popleft()

    try:
        for start, own in zip(starts, points, strict=True):
            if len(running) == cores:
                finish_oldest()
            seed = int(rng.integers(1, 2**31))
            running.append(_start_chain(target, start, own, on_draw, seed=seed, **settings))
        while running:
            finish_oldest()
    except KeyboardInterrupt:
        for sampler in running:
            sampler.cancel()
        raise
    names = ("diverging", "energy", "depth", "n_steps", "step_size")
    statistics = {
        name: (("chain", "draw"), np.vstack([x[name].to_numpy() for x in records]))
        for name in names
    }
    return Chains(points, xr.Dataset(statistics))


def smoothed_ratios(log_ratios: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """Normalised, Pareto-smoothed log importance ratios, rows by draws, and each row's k."""
    az = _arviz()
    with warnings.catch_warnings(action="ignore"):
        if az.__version__.startswith("0."):
            ratios, k = az.psislw(np.ascontiguousarray(log_ratios), efficiency)
        else:  # ArviZ 1 takes the log likelihood itself.
            from arviz_stats.base import array_stats

            ratios, k = array_stats.psislw(-log_ratios, efficiency)
    return np.asarray(ratios), np.asarray(k)


def inference_data(groups: Mapping[str, xr.Dataset]) -> Any:
    """ArviZ's container: an InferenceData before ArviZ 1, a DataTree since."""
    az = _arviz()
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(dict(groups))
