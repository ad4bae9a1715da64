"""NUTS, by nutpie."""

import time
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pyarrow
import xarray as xr
from tqdm import tqdm

from .density import Density
from .resources import n_threads

# nutpie's names for what ArviZ and PyMC call by the names on the right.
_STAT_NAMES = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
    "maxdepth_reached": "reached_max_treedepth",
}
# How a kept draw speaks for those that were thinned out. Other statistics are its own.
_OVER_A_STRIDE: dict[str, Callable[..., np.ndarray]] = {
    "diverging": np.any,
    "reached_max_treedepth": np.any,
    "n_steps": np.sum,
}

# Correlated columns give correlated weights, which a low-rank mass matrix undoes. With nutpie's
# default gamma it stalls once there are more parameters than draws in a tuning window.
_LOW_RANK_OPTIONS = {
    "adaptation": "low_rank",
    "mass_matrix_eigval_cutoff": 2.0,
    "mass_matrix_gamma": 1.0,
}
_MOST_LOW_RANK_COORDINATES = 300  # for larger models it costs more than it saves

# Chains that share a core end together, where a queue would leave cores idle at its end.
_CHAINS_PER_CORE = 2
_POLL_MILLISECONDS = 20
_SHORTEST_WAIT_SECONDS = 0.001  # a wait of 0 would hide a chain's own error


class Chains:
    """Chains that stop when they have enough draws, and can then go on. Use it in a `with`.

    `start` maps a chain's seed to its first point. nutpie pauses a whole sampler or none of it,
    so each chain has its own. A chain runs a little past what was asked for before it pauses,
    but what is returned depends on the seed alone.
    """

    def __init__(
        self,
        density: Density,
        start: Callable[[int], np.ndarray],
        *,
        draws: int,
        tune: int,
        chains: int,
        target_accept: float,
        seed: int,
        progressbar: bool,
        longest_stride: int,
        low_rank: bool = True,
    ) -> None:
        self._density = density
        self._start = start
        self._draws = draws
        self._tune = tune
        self._progressbar = progressbar
        self._seeds = np.random.default_rng(seed).integers(2**63, size=chains).tolist()
        self._options: dict[str, Any] = {
            "draws": draws * longest_stride,
            "tune": tune,
            "target_accept": target_accept,
        }
        if low_rank and density.size <= _MOST_LOW_RANK_COORDINATES:
            self._options |= _LOW_RANK_OPTIONS
        self._chains: list[_Chain] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._discard()

    def _discard(self) -> None:
        while self._chains:
            self._chains.pop().cancel()

    def shorten_steps(self) -> None:
        """Discard all draws. The chains start again, with `target_accept` two thirds nearer 1."""
        self._discard()
        self._options["target_accept"] = (2 + self._options["target_accept"]) / 3

    def run(self, stride: int, label: str = "Sampling") -> tuple[np.ndarray, xr.Dataset]:
        """The draws as (chain, draw, coordinate), and the sampler's statistics.

        Only the last of every `stride` iterations is kept, with the divergences and steps of
        them all.
        """
        try:
            self._wait(self._tune + self._draws * stride, label)
        finally:
            self._density.raise_error()  # nutpie took it for a divergence

        runs = [chain.read(self._draws * stride) for chain in self._chains]
        points = np.stack([run.pop("point")[stride - 1 :: stride] for run in runs])
        unthinned = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
        stats = _thin(unthinned, stride)
        stats.attrs = {
            "inference_library": "nutpie",
            "tuning_steps": self._tune,
            "target_accept": self._options["target_accept"],
            "stride": stride,
        }
        return points, stats

    def _wait(self, goal: int, label: str) -> None:
        """Run each chain until it has made `goal` iterations."""

        def done() -> int:
            return sum(min(chain.iterations, goal) for chain in self._chains)

        n_chains = len(self._seeds)
        most_at_once = n_threads(n_chains, per_core=_CHAINS_PER_CORE)
        waiting = list(range(n_chains))
        running: list[_Chain] = []
        with tqdm(
            desc=label,
            total=goal * n_chains,
            initial=done(),
            disable=not self._progressbar,
            mininterval=1,
        ) as bar:
            while running or waiting:
                while waiting and len(running) < most_at_once:
                    running.append(self._set_going(waiting.pop(0)))
                time.sleep(_POLL_MILLISECONDS / 1000)
                self._density.raise_error()
                running = [chain for chain in running if not chain.stop_at(goal)]
                bar.update(done() - bar.n)

    def _set_going(self, i: int) -> "_Chain":
        if i < len(self._chains):
            self._chains[i].resume()
        else:
            model = _for_nutpie(self._density.copy(), self._start)
            self._chains.append(_Chain(model, self._seeds[i], self._options))
        return self._chains[i]


class _Chain:
    """One chain, running in a thread of nutpie's."""

    def __init__(self, model: Any, seed: int, options: dict[str, Any]) -> None:
        import nutpie

        self._tune = options["tune"]
        self._total = options["tune"] + options["draws"]
        self._trace: Any = None  # until it has made them all
        # The callback must not hold `self`, or the sampler would own itself.
        progress = SimpleNamespace(iterations=0)
        self._progress = progress

        def count(reports: list[Any]) -> None:
            progress.iterations = reports[0].finished_draws

        self._sampler = nutpie.sample(
            model,
            chains=1,
            cores=1,
            seed=seed,
            return_raw_trace=True,
            progress_bar=False,
            progress_callback=count,
            progress_rate=_POLL_MILLISECONDS,
            blocking=False,
            **options,
        )

    @property
    def iterations(self) -> int:
        """How many have been made at least, tuning included."""
        return self._progress.iterations if self._trace is None else self._total

    def stop_at(self, goal: int) -> bool:
        """Pause if that many iterations have been made, and say whether they have."""
        if self._trace is None:
            with suppress(TimeoutError):  # any other error is the chain's own
                self._trace = self._sampler.wait(timeout=_SHORTEST_WAIT_SECONDS).get_arrow_trace()
        reached = self.iterations >= goal
        if reached and self._trace is None:
            self._sampler.pause()
        return reached

    def resume(self) -> None:
        if self._trace is None:
            self._sampler.resume()

    def cancel(self) -> None:
        if self._trace is None:
            self._sampler.cancel()

    def read(self, draws: int) -> dict[str, np.ndarray]:
        """The first draws after tuning, as ``point``, and their statistics."""
        trace = self._trace
        if trace is None:
            trace = self._sampler.inspect().get_arrow_trace()
        points, stats = (pyarrow.record_batch(part[0]).slice(self._tune, draws) for part in trace)
        found = {
            name: stats[key].to_numpy(zero_copy_only=False) for key, name in _STAT_NAMES.items()
        }
        found["point"] = points["point"].flatten().to_numpy().reshape(draws, -1)
        return found


def _for_nutpie(density: Density, start: Callable[[int], np.ndarray]) -> Any:
    from nutpie.compile_pymc import CompiledPyMCModel

    return CompiledPyMCModel(
        compiled_logp_func=density.play,
        compiled_expand_func=density.expand,
        initial_point_func=start,
        user_data=density.code,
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


def _thin(stats: dict[str, np.ndarray], stride: int) -> xr.Dataset:
    kept = {}
    for name, values in stats.items():
        grouped = values.reshape(len(values), -1, stride)
        if name in _OVER_A_STRIDE:
            thinned = _OVER_A_STRIDE[name](grouped, axis=-1)
        else:
            thinned = grouped[..., -1]
        kept[name] = (("chain", "draw"), thinned)
    dataset = xr.Dataset(kept)
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})
