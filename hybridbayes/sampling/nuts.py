"""NUTS, by nutpie."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
import nutpie
import xarray as xr
from nutpie.compile_pymc import CompiledPyMCModel
from threadpoolctl import ThreadpoolController

from .native import NativeDensity

# nutpie's names for what ArviZ and PyMC call by the names on the right.
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
    "maxdepth_reached": "reached_max_treedepth",
}
_OVER_A_STRIDE: dict[str, Callable[..., np.ndarray]] = {
    "diverging": np.any,
    "reached_max_treedepth": np.any,
    "n_steps": np.sum,
}

# Correlated columns give correlated weights, which a low-rank mass matrix undoes. With nutpie's
# default gamma it stalls once there are more parameters than draws in a tuning window, and for
# large models it costs more than it saves.
_LOW_RANK = {"adaptation": "low_rank", "mass_matrix_eigval_cutoff": 2.0, "mass_matrix_gamma": 1.0}
_LOW_RANK_UP_TO = 300


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, in whichever thread.

    Chains already fill the cores, and the rounding must not depend on how many there are.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._controller: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def run_nuts(
    density: NativeDensity,
    start: Callable[[int], np.ndarray],
    *,
    draws: int,
    tune: int,
    chains: int,
    target_accept: float,
    seed: int,
    progressbar: bool,
    stride: int = 1,
) -> tuple[np.ndarray, xr.Dataset]:
    """The draws as (chain, draw, coordinate), and the sampler's statistics.

    `start` maps a chain's seed to its first point. Only the last of every `stride` iterations is
    kept, with the divergences and steps of them all. A seed's chains do not depend on `draws` or
    `stride`, so a longer run continues a shorter one.
    """
    compiled = CompiledPyMCModel(
        compiled_logp_func=density.logp,
        compiled_expand_func=density.expand,
        initial_point_func=start,
        user_data=density.table,
        shared_data={},
        shared_var_keys={},
        n_expanded=density.size,
        shape_info=(["point"], [slice(0, density.size)], [(density.size,)]),
        logp_func=density,
        expand_func=None,
        dims={},
        _n_dim=density.size,
        _shapes={"point": (density.size,)},
        _coords={},
    )
    # A blocking call would swallow an interrupt and return the draws made so far.
    sampler = nutpie.sample(
        compiled,
        draws=draws * stride,
        tune=tune,
        chains=chains,
        cores=min(chains, joblib.cpu_count()),
        seed=seed,
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=progressbar,
        blocking=False,
        **(_LOW_RANK if density.size <= _LOW_RANK_UP_TO else {}),
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    stats = _thin(trace["sample_stats"].to_dataset()[list(_STATS)].rename(_STATS), stride)
    stats.attrs = {"inference_library": "nutpie", "tuning_steps": tune, "stride": stride}
    return trace["posterior"]["point"].to_numpy()[:, stride - 1 :: stride], stats


def _thin(stats: xr.Dataset, stride: int) -> xr.Dataset:
    kept = stats.isel(draw=slice(stride - 1, None, stride))
    for name, combine in _OVER_A_STRIDE.items():
        grouped = stats[name].to_numpy().reshape(*kept[name].shape, stride)
        kept[name] = kept[name].copy(data=combine(grouped, axis=-1))
    return kept.assign_coords(draw=np.arange(kept.sizes["draw"]))
