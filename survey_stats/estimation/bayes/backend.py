"""nutpie and ArviZ behind one door. The differences between their versions live here."""

import timeit
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from survey_stats.core import caches, parallel
from survey_stats.core.arrays import Floats
from survey_stats.estimation.bayes.target import Target

caches.give_libraries_a_cache()
with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ 0.23's notice
    import arviz as az
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

_GIL_HANDOVER_SECONDS = 5e-5


@dataclass(frozen=True)
class Chains:
    """Draws, as chains by draws by parameters, and the sampler's record of each."""

    draws: Floats
    statistics: xr.Dataset


def _useful_cores(target: Target) -> int:
    """Chains share the GIL between gradients. Handing it over costs more than a small gradient.

    Each chain has its own seed, so this choice changes the time taken and never the draws.
    """
    seconds = min(timeit.repeat(lambda: target.log_density(target.centre), number=1, repeat=5))
    return min(parallel.cores(), 1 + int(seconds / _GIL_HANDOVER_SECONDS))


def run_chains(
    target: Target,
    *,
    chains: int,
    tune: int,
    draws: int,
    target_accept: float,
    seed: int,
    on_draw: Callable[[], None],
) -> Chains:
    """Sample the target with nutpie's NUTS on as many cores as there are."""
    size, kept = len(target.centre), len(target.parameters(target.centre))

    def keep(point: Floats) -> dict[str, Floats]:
        on_draw()
        return {"parameters": target.parameters(point)}

    compiled = from_pyfunc(
        size,
        lambda: target.log_density,
        lambda *_: keep,
        [np.dtype(np.float64)],
        [(kept,)],
        ["parameters"],
        make_initial_point_fn=lambda s: (
            target.centre + np.random.default_rng(s).uniform(-1, 1, size)
        ),
    )
    # nutpie's blocking call answers Ctrl-C with a partial trace, which would pass for a result.
    sampler = nutpie.sample(
        compiled,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=min(chains, _useful_cores(target)),
        seed=seed,
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    record = trace["sample_stats"]
    names = ("diverging", "energy", "depth", "n_steps", "step_size")
    statistics = xr.Dataset({name: (("chain", "draw"), record[name].values) for name in names})
    return Chains(trace["posterior"]["parameters"].values, statistics)


def diagnose(draws: Floats) -> tuple[Floats, Floats, Floats]:
    """Each parameter's rank-normalised R-hat, bulk ESS and tail ESS."""
    dataset = xr.Dataset({"x": (("chain", "draw", "parameter"), draws)})
    return (
        az.rhat(dataset)["x"].values,
        az.ess(dataset, method="bulk")["x"].values,
        az.ess(dataset, method="tail", prob=(0.05, 0.95))["x"].values,
    )


def smoothed_ratios(log_ratios: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """Normalised, Pareto-smoothed log importance ratios, rows by draws, and each row's k."""
    with warnings.catch_warnings(action="ignore"):
        if az.__version__.startswith("0."):
            ratios, k = az.psislw(np.ascontiguousarray(log_ratios), efficiency)
        else:  # ArviZ 1 takes the log likelihood itself.
            from arviz_stats.base import array_stats

            ratios, k = array_stats.psislw(-log_ratios, efficiency)
    return np.asarray(ratios), np.asarray(k)


def inference_data(groups: Mapping[str, xr.Dataset]) -> Any:
    """ArviZ's container: an InferenceData before ArviZ 1, a DataTree since."""
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(dict(groups))
