"""Simulation-based calibration: a true value's rank among the draws must be uniform.

Scaling, whitening, T and the smooth part's shapes are fixed on one table beforehand. Parameters
come from the prior, rows from a NumPy simulation of q, and two thirds of the rows keep labels.
"""

import itertools
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import special, stats

import hybridbayes as hb
from hybridbayes.model.families.contrasts import contrasts
from hybridbayes.model.joint import Joint
from hybridbayes.model.terms.curves import Curves
from hybridbayes.model.terms.smooth import KERNELS, Smooth

from ..helpers import blobs
from .common import conclude, gather, quietly

N_RUNS, N_ROWS, N_LABELED, N_KEPT, N_BINS = 150, 18, 12, 49, 10


def bent_logits(spec, true, raw):
    """The smooth part's and the curves'. Their weights are in units of their `posterior_sd`."""
    smooth, curves, total = Smooth(spec), Curves(spec), 0
    of_kernels = true.amplitude.values.repeat([smooth.constants[k].shape[1] for k in KERNELS])
    of_curves = (true.curve_amplitude * true.curve_relevance).values / np.sqrt(3 * raw.shape[1])
    for term, scales, drawn in (
        (smooth, of_kernels, true.bends.values),
        (curves, of_curves.repeat(spec.waves), true.waves.values),
    ):
        scales = scales * special.expit(true.signal.item())
        weights = scales * drawn / np.sqrt(1 + term.constants["information"] * scales**2)
        total += contrasts(2) @ weights @ term.design(raw)
    return np.sqrt(1 - true.rho.item() ** 2) * total.T


def run(coupling, seed):
    X, y, _ = blobs(N_ROWS, 2, N_LABELED)
    base = hb.hybrid_model(
        X,
        y,
        coupling=coupling,
        scaling="standardize",
        priors={"gaussian_precision": hb.Prior("Wishart", nu=6)},
    )
    rng = np.random.default_rng(seed)
    prior = base.sample_prior_predictive(1, random_seed=rng)["prior"].to_dataset()
    true = prior.isel(chain=0, draw=0)

    clusters = rng.choice(2, N_ROWS, p=true.class_proportions.values)
    z = true.gaussian_mean.values[clusters] + rng.multivariate_normal(
        [0, 0], true.gaussian_cov.values, N_ROWS
    )
    raw = z * X.std(ddof=0).to_numpy() + X.mean().to_numpy()
    logits = z @ true.weights.values.T + true.intercept.values
    if "bends" in true:
        logits += bent_logits(base.joint.spec, true, raw)
    codes = (logits + rng.gumbel(size=(N_ROWS, 2))).argmax(axis=1)
    labels = np.where(np.arange(N_ROWS) < N_LABELED, codes, -1)
    joint = Joint(base.joint.spec, replace(base._joint.rows, raw=raw, labels=labels))
    options = {"tune": 200, "chains": 1, "random_seed": rng, "progressbar": False}
    idata = quietly(hb.Model(joint, None, {}).sample, 10 * N_KEPT, **options)

    def watched(draws):
        p = base.predict_proba_draws(xr.DataTree.from_dict({"posterior": draws}), X[:1])
        values = {"intercept": draws.intercept[0, :, 0], "prediction": p[0, :, 0, 0]}
        values |= {f"weight {j}": draws.weights[0, :, 0, j] for j in range(2)}
        if "rho" in draws:
            values |= {"rho": draws.rho[0], "amplitude": draws.amplitude[0, :, 0]}
            values |= {"relevance": draws.curve_relevance[0, :, 0], "signal": draws.signal[0]}
        return values

    truth, drawn = (
        watched(prior),
        watched(idata["posterior"].to_dataset().isel(draw=slice(None, None, 10))),
    )
    return {"coupling": coupling} | {
        name: (drawn[name].values < truth[name].item()).sum() for name in truth
    }


def main():
    ranks = gather(run, itertools.product([1, "learn"], range(N_RUNS)))
    ranks = ranks.melt("coupling").dropna().groupby(["coupling", "variable"], sort=False)["value"]
    p_values = ranks.agg(
        lambda r: stats.chisquare(np.histogram(r, N_BINS, (0, N_KEPT + 1))[0]).pvalue
    )
    # A 5% chance in all that a correct sampler fails.
    conclude(
        {
            f"coupling {c}, {name}: uniform (p = {p:.3f})": p > 0.05 / len(p_values)
            for (c, name), p in p_values.items()
        }
    )


if __name__ == "__main__":
    main()
