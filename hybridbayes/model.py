"""`Model`: the joint q for one table, its sampling, and prediction from its draws."""

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from .checks import check_chains, check_features, worth_lengthening, worth_smaller_steps
from .data.table import as_frame
from .data.training import Training
from .description import describe
from .diagnostics import Diagnosis
from .display import Report, Section
from .joint import add_likelihood, declare_parameters
from .modes import Modes
from .options import check_count, check_fraction, check_seed
from .prediction import Predictor, evenly
from .predictive import simulate
from .priors import Prior
from .reported import add_reported
from .sampling.blas import serial_blas
from .sampling.graphs import INTERPRETED, PYTENSOR_LOCK
from .sampling.nuts import Chains
from .sampling.target import Target
from .screening import Screening, to_frame
from .spec import Spec
from .trace import data_groups, to_dataset

DRAWS, TUNE, CHAINS, TARGET_ACCEPT = 1000, 400, 4, 0.97

_INITS = ("mode", "dispersed")
_STRIDES = (1, 2, 4)
_JITTER = 0.02  # nutpie cannot start where a gradient is exactly zero
_MOST_CELLS = 5 * 10**7  # 400 MB of predictive draws


class Model(Report):
    """A hybrid or JoDiG model of one table. `hybrid_model` and `jodig_model` make it."""

    def __init__(self, spec: Spec, training: Training | None, screening: Screening | None) -> None:
        self._spec = spec
        self._rows = training
        self._screening = screening

    @cached_property
    def pymc(self) -> pm.Model:
        """The model as a plain `pm.Model`, from which all that is sampled is compiled."""
        training = self._training
        with PYTENSOR_LOCK, pm.Model(model=None) as model:
            params = declare_parameters(self._spec)
            add_likelihood(self._spec, params, training.raw, training.labels)
            add_reported(self._spec, params, training.raw)
        return model

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors in force, by the names that ``priors=`` takes."""
        return dict(self._spec.priors)

    @property
    def partition(self) -> pd.DataFrame:
        """Each column's ``block``, with the ``test``, ``p_value`` and ``reason`` behind it."""
        return to_frame(self._spec, self._screening)

    def sample(
        self,
        draws: int = DRAWS,
        *,
        tune: int = TUNE,
        chains: int = CHAINS,
        target_accept: float = TARGET_ACCEPT,
        init: str = "mode",
        random_seed: Any = None,
        progressbar: bool = True,
    ) -> xr.DataTree:
        """Draw from the posterior with NUTS, and warn once if the chains fail a check.

        A run of 4,000 draws or more whose R-hat or ESS is near its limit goes on to two or four
        times its length, unless the table is large, and is thinned to the `draws` asked for. If a
        few of its draws diverged, it is made once more with smaller steps.

        Parameters
        ----------
        draws, tune, chains : int
            Draws kept and tuning steps for each chain, and the number of chains.
        target_accept : float
            Nearer 1 takes smaller steps, which is slower and diverges less.
        init : {"mode", "dispersed"}
            Start every chain at the mode that the labels lead to, or each at a random split of
            the rows, to look for other modes.
        random_seed : int or NumPy generator, optional
            The same seed gives the same draws.
        progressbar : bool
            Whether to show progress, and a message while compiling.

        Returns
        -------
        xarray.DataTree
            ``posterior``, ``sample_stats``, ``log_likelihood``, ``observed_data`` and
            ``constant_data``.
        """
        idata, diagnosis = self._sample(
            draws, tune, chains, target_accept, init, random_seed, progressbar
        )
        if not diagnosis.ok:
            warnings.warn(diagnosis._warning(), stacklevel=2)
        return idata

    @serial_blas()
    def _sample(
        self,
        draws: int,
        tune: int,
        chains: int,
        target_accept: float,
        init: str,
        random_seed: Any,
        progressbar: bool,
    ) -> tuple[xr.DataTree, Diagnosis]:
        draws, tune, chains = map(check_count, ("draws", "tune", "chains"), (draws, tune, chains))
        target_accept = check_fraction("target_accept", target_accept)
        if not isinstance(init, str) or init not in _INITS:
            raise ValueError(f"init must be one of {_INITS}, not {init!r}.")
        seed = int(check_seed(random_seed).integers(2**63))

        target = Target(self.pymc, announce=progressbar)
        modes = Modes(self._spec, self._training, target)
        mode = modes.climb(modes.from_labels())[0] if init == "mode" else None

        def start(chain_seed: int) -> np.ndarray:
            rng = np.random.default_rng(chain_seed)
            return rng.normal(modes.at_random(rng) if mode is None else mode, _JITTER)

        def run(target_accept: float, label: str) -> tuple[xr.DataTree, Diagnosis]:
            with Chains(
                target.density,
                start,
                draws=draws,
                tune=tune,
                chains=chains,
                target_accept=target_accept,
                seed=seed,
                progressbar=bool(progressbar),
                longest_stride=_STRIDES[-1],
            ) as sampler:
                for stride in _STRIDES:
                    points, stats = sampler.run(stride, label)
                    idata = self._tree(target.unflatten(points.reshape(chains * draws, -1)), chains)
                    idata["sample_stats"] = stats
                    diagnosis = check_chains(self._predictor, self._training, idata)
                    if not worth_lengthening(diagnosis, idata, self._spec, self._training):
                        break
                    label = "Mixing is slow, so sampling further"
            return idata, diagnosis

        idata, diagnosis = run(target_accept, "Sampling")
        if worth_smaller_steps(diagnosis, idata, self._spec, self._training):
            label = "A chain diverged, so sampling with smaller steps"
            idata, diagnosis = run((2 + target_accept) / 3, label)
        return idata, diagnosis

    @serial_blas()
    def find_map(self) -> xr.DataTree:
        """Climb to the mode that the labels lead to, on the scale that NUTS works on.

        A block's ``separation`` is held at its start, because its joint mode is degenerate.

        Returns
        -------
        xarray.DataTree
            One chain of one draw, which the ``predict`` methods accept.
        """
        target = Target(self.pymc, announce=True)
        modes = Modes(self._spec, self._training, target)
        point, _ = modes.climb(modes.from_labels(), max_steps=5000)
        return self._tree(target.unflatten(point[None]), 1)

    def _tree(self, free: Mapping[str, np.ndarray], chains: int) -> xr.DataTree:
        posterior, labeled = to_dataset(self.pymc, free, chains), self._training.labeled()
        draws = self._predictor.stack(posterior)
        pointwise = self._predictor.log_likelihood(draws, labeled.raw, labeled.labels)
        groups = data_groups(self._training, pointwise, chains)
        return xr.DataTree.from_dict({"posterior": posterior, **groups})

    def predict_proba(self, idata: xr.DataTree, X: Any) -> np.ndarray:
        """Average the class probabilities over the draws.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model.
        X : table
            Rows to classify, in any number.

        Returns
        -------
        ndarray of shape (row, class)
            Classes are in sorted order.
        """
        draws = self._draws(idata)
        result, start = np.empty((len(as_frame(X)), len(self._spec.classes))), 0
        for raw in self._spec.schema.chunks(X, self._predictor.chunk_rows):
            result[start : start + len(raw)] = self._predictor.mean(draws, raw)
            start += len(raw)
        return result

    def predict_proba_draws(self, idata: xr.DataTree, X: Any) -> xr.DataArray:
        """Give the class probabilities under each draw.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model.
        X : table
            Rows to classify.

        Returns
        -------
        xarray.DataArray of dims (chain, draw, row, class_)
            ``row`` carries the index of X.
        """
        sampled = {dim: idata["posterior"][dim].to_numpy() for dim in ("chain", "draw")}
        values = np.concatenate(list(self._probability_chunks(idata, X)), axis=2)
        values = values.reshape(*map(len, sampled.values()), *values.shape[1:]).swapaxes(2, 3)
        index = as_frame(X).index.to_flat_index().rename("row")
        coords = {**sampled, "row": index, "class_": self._spec.classes}
        return xr.DataArray(values, coords, tuple(coords), name="probability")

    def _probability_chunks(self, idata: xr.DataTree, X: Any) -> Iterator[np.ndarray]:
        """(draw, class, row) probabilities, a few megabytes at a time."""
        draws = self._draws(idata)
        n_rows = max(1, 2**22 // (len(draws[0]) * len(self._spec.classes)))
        for raw in self._spec.schema.chunks(X, n_rows):
            yield self._predictor.probabilities(draws, raw)

    @serial_blas()
    def diagnose(self, idata: xr.DataTree) -> Diagnosis:
        """Check the chains, look for other modes, and compare the clusters with the labels.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model.

        Returns
        -------
        Diagnosis
            Has ``ok``, ``max_rhat``, ``min_ess`` and ``divergences``, and prints in words.
        """
        diagnosis = check_chains(self._predictor, self._training, idata)
        if not self._spec.modelled:
            return diagnosis
        posterior = idata["posterior"].to_dataset()
        return check_features(
            diagnosis, self._spec, self._predictor, self._training, posterior, Target(self.pymc)
        )

    def sample_prior_predictive(self, draws: int = 500, *, random_seed: Any = None) -> xr.DataTree:
        """Simulate labels and features from the priors.

        Parameters
        ----------
        draws : int
            How many tables to simulate.
        random_seed : int or NumPy generator, optional
            The same seed gives the same draws.

        Returns
        -------
        xarray.DataTree
            ``prior``, ``prior_predictive`` and ``observed_data``; see
            `sample_posterior_predictive` for the variables.
        """
        rng, variables = check_seed(random_seed), self.pymc.free_RVs
        with PYTENSOR_LOCK:
            values = pm.draw(variables, check_count("draws", draws), rng, mode=INTERPRETED)
        free = {
            rv.name: v if draws > 1 else v[None] for rv, v in zip(variables, values, strict=True)
        }
        prior = to_dataset(self.pymc, free, 1)
        simulated, observed = simulate(self._spec, self._predictor, self._training, prior, rng)
        return xr.DataTree.from_dict(
            {"prior": prior, "prior_predictive": simulated, "observed_data": observed}
        )

    def sample_posterior_predictive(
        self, idata: xr.DataTree, *, random_seed: Any = None
    ) -> xr.DataTree:
        """Simulate labels and features from the posterior.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model. It is not changed.
        random_seed : int or NumPy generator, optional
            The same seed gives the same draws.

        Returns
        -------
        xarray.DataTree
            A copy of `idata` with ``posterior_predictive`` and a matching ``observed_data``:
            ``label`` for the labelled rows, and each modelled column, in its own units, for all
            rows. Labels and categories are positions in their ``levels`` attribute. Every group
            is thinned alike if the result would pass 400 MB.
        """
        sizes = idata["posterior"].sizes
        most = max(1, _MOST_CELLS // (self._training.raw.size * sizes["chain"]))
        result = idata.isel(draw=evenly(sizes["draw"], most), missing_dims="ignore")
        posterior, rng = result["posterior"].to_dataset(), check_seed(random_seed)
        result["posterior_predictive"], result["observed_data"] = simulate(
            self._spec, self._predictor, self._training, posterior, rng
        )
        return result

    @property
    def _training(self) -> Training:
        if self._rows is None:
            raise ValueError(
                "This needs the training rows, and the fit was saved without them. Save it with "
                "include_data=True, or fit again."
            )
        return self._rows

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._spec)

    def _draws(self, idata: xr.DataTree) -> list[np.ndarray]:
        return self._predictor.stack(idata["posterior"].to_dataset())

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("pymc", "_predictor")
        }

    def _headline(self) -> str:
        kind = "Hybrid" if self._screening is None else "JoDiG"
        return f"{kind} model of {len(self._spec.classes)} classes"

    def _sections(self) -> list[Section]:
        return describe(self._spec, self._screening)
