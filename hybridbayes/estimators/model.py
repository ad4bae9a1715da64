"""`Model`: the joint q for one table, its sampling, and prediction from its draws."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from ..answers import predict
from ..arguments import check_count, check_seed
from ..backend.blas import serial_blas
from ..backend.density import compile_machine
from ..checks.examination import examine, warn_about_fit
from ..inference import nuts
from ..inference.options import CHAINS, DRAWS, TARGET_ACCEPT, TUNE, Options
from ..inference.policy import infer
from ..model.joint import Joint
from ..model.priors import Prior
from ..model.screening import Screening, to_frame
from ..posterior import simulation
from ..posterior.convergence import check_chains
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..posterior.trace import with_rows
from ..present.description import describe
from ..printing import Printable, Section
from .options import ModelOptions

if TYPE_CHECKING:
    from .classifier import Classifier


class Model(Printable):
    """A hybrid or JoDiG model of one table. Do not call it: `hybrid_model` and `jodig_model` do.

    Print it to see how the table was read. Variables that you add to its `pymc` are sampled,
    kept and diagnosed with the rest.
    """

    def __init__(self, joint: Joint, screening: Screening | None, options: ModelOptions) -> None:
        self._joint = joint
        self._screening = screening
        self._options = options

    @property
    def joint(self) -> Joint:
        """For the package's own use: the spec with its rows."""
        return self._joint

    @property
    def screening(self) -> Screening | None:
        """For the package's own use: JoDiG's tests of the columns, which a hybrid lacks."""
        return self._screening

    @property
    def pymc(self) -> pm.Model:
        """The model as a plain `pm.Model`, from which all that is sampled is derived."""
        return self._joint.pymc

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors in force, by the names that ``priors=`` takes."""
        return dict(self._joint.spec.priors)

    @property
    def partition(self) -> pd.DataFrame:
        """Each column's ``block``, with the ``test``, ``p_value`` and ``reason`` behind it."""
        return to_frame(self._joint.spec, self._screening)

    def sample(
        self,
        draws: int = DRAWS,
        *,
        tune: int = TUNE,
        chains: int = CHAINS,
        target_accept: float = TARGET_ACCEPT,
        init: str = "mode",
        inference: str = "nuts",
        random_seed: Any = None,
        progressbar: bool = True,
    ) -> xr.DataTree:
        """Draw from the posterior, and warn once if the result fails a check.

        A run of 4,000 draws or more whose R-hat or ESS is near its limit goes on for longer,
        unless the table is large, and is thinned to the `draws` asked for. If a few of its draws
        diverged, chains start again with smaller steps.

        Parameters
        ----------
        draws, tune, chains : int
            Draws kept and tuning steps for each chain, and the number of chains.
        target_accept : float
            Nearer 1 takes smaller steps, which is slower and diverges less.
        init : {"mode", "dispersed"}
            Start every chain at the mode that the labels lead to, or each at a random split of
            the rows, to look for other modes.
        inference : {"nuts", "fast", "held", "auto"}
            Sample all of the model; approximate the feature model and sample the rest; hold the
            amplitudes as well, which suits many classes; or choose among those by size.
        random_seed : int or NumPy generator, optional
            The same seed gives the same draws.
        progressbar : bool
            Whether to show progress, and a message while compiling or before a long fit.

        Returns
        -------
        xarray.DataTree
            ``posterior``, ``sample_stats``, ``log_likelihood``, ``observed_data`` and
            ``constant_data``.
        """
        options = Options(
            draws=draws,
            tune=tune,
            chains=chains,
            target_accept=target_accept,
            init=init,
            inference=inference,
            random_state=random_seed,
            progressbar=progressbar,
        )
        posterior, diagnosis = infer(self._joint, options)
        warn_about_fit(posterior, diagnosis)
        return posterior.idata

    def with_draws(self, idata: xr.DataTree) -> "Classifier":
        """Make a fitted estimator of the model and its draws, for effects, plots and saving.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model, from `sample` or from ``pm.sample``.

        Returns
        -------
        HybridClassifier or JoDiGClassifier
        """
        from .estimators import HybridClassifier, JoDiGClassifier  # which import this module

        if "posterior" not in getattr(idata, "children", ()):
            raise ValueError("idata has no posterior group. Prior draws go to model.predict_proba.")
        posterior = with_rows(Posterior(self._joint, idata.copy()))
        diagnosis = check_chains(posterior)
        kind = HybridClassifier if self._screening is None else JoDiGClassifier
        estimator = kind(
            **vars(self._options),
            draws=posterior.dataset.sizes["draw"],
            chains=posterior.dataset.sizes["chain"],
            inference=diagnosis.inference,
        )
        return estimator.adopt(self, posterior.idata, diagnosis)

    @serial_blas()
    def find_map(self) -> xr.DataTree:
        """Climb to the mode that the labels lead to, on the scale that NUTS works on.

        A block's ``separation`` is held at its start, because its joint mode is degenerate.

        Returns
        -------
        xarray.DataTree
            One chain of one draw, which the ``predict`` methods accept.
        """
        compile_machine(announce=True)
        return nuts.find_map(self._joint).idata

    def predict_proba(self, idata: xr.DataTree, X: Any, n_draws: int | None = None) -> np.ndarray:
        """Average the class probabilities over the draws.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model's posterior or, if it has none, of its prior.
        X : table
            Rows to classify, in any number.
        n_draws : int, optional
            Use only so many of the draws, evenly spaced, which is faster. By default, all.

        Returns
        -------
        ndarray of shape (row, class)
            Classes are in sorted order.
        """
        return predict.mean(Posterior(self._joint, idata), X, n_draws)

    def predict_proba_draws(
        self, idata: xr.DataTree, X: Any, n_draws: int | None = None
    ) -> xr.DataArray:
        """Give the class probabilities under each draw.

        Parameters
        ----------
        idata, X, n_draws
            As in `predict_proba`.

        Returns
        -------
        xarray.DataArray of dims (chain, draw, row, class_)
            ``row`` carries the index of X.
        """
        return predict.by_draw(Posterior(self._joint, idata), X, n_draws)

    def diagnose(self, idata: xr.DataTree) -> Diagnosis:
        """Check the chains, look for other modes, and compare the clusters with the labels.

        Parameters
        ----------
        idata : xarray.DataTree
            Draws of this model.

        Returns
        -------
        Diagnosis
            Prints in words. ``ok`` is about the sampler, and ``trusted`` takes the notes in too.
        """
        posterior = Posterior(self._joint, idata)
        return examine(posterior, check_chains(posterior), quick=False)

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
        rng = check_seed(random_seed)
        return simulation.prior_predictive(self._joint, check_count("draws", draws), rng)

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
            ``label`` for the labeled rows, and each modelled column, in its own units, for all
            rows. Labels and categories are positions in their ``levels`` attribute. Every group
            is thinned alike if the result would pass 400 MB.
        """
        posterior = Posterior(self._joint, idata)
        return simulation.posterior_predictive(posterior, check_seed(random_seed))

    def _headline(self) -> str:
        kind = "Hybrid" if self._screening is None else "JoDiG"
        return f"{kind} model of {len(self._joint.spec.classes)} classes"

    def _sections(self) -> list[Section]:
        return describe(self._joint.recorded, self._screening)
