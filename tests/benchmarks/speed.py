"""Time on pima with 20 labels, as ratios to Bambi's in the same run.

With the argument "textbook", it is set beside a literal PyMC version of the model instead.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy import special

from .common import conclude, fit
from .reference import PIMA, bambi_seconds, unit_of_time
from .tables import split


def smallest_ess(probabilities):
    return float(az.ess(xr.Dataset({"p": (("chain", "draw", "row"), probabilities)}))["p"].min())


def ours(data):
    cpu = time.process_time()
    clf, seconds = fit(data.X, data.y)
    busy = (time.process_time() - cpu) / seconds
    return {
        "seconds": seconds,
        "cores": busy,
        "ess": smallest_ess(clf.predict_proba_draws(data.X_test).values[..., 1]),
    }


def textbook(data):
    """Minka's note taken literally: two copies of the means, covariance and class logits."""
    x, x_test = ((X - data.X.mean()).div(data.X.std()).to_numpy() for X in (data.X, data.X_test))
    d, labeled = x.shape[1], pd.notna(data.y)
    codes = np.unique(data.truth, return_inverse=True)[1][labeled]
    size = 2 * d + d * (d + 1) // 2 + 2

    def unpack(theta):
        root = pt.zeros((d, d))[np.tril_indices(d)].set(theta[2 * d : -2])
        root = pt.tril(root, -1) + pt.diag(pt.exp(pt.diag(root)))
        return theta[: 2 * d].reshape((2, d)), root, pt.special.log_softmax(theta[-2:], axis=0)

    def joint(theta, rows):
        means, root, shares = unpack(theta)
        return (
            pt.stack([pm.logp(pm.MvNormal.dist(means[k], chol=root), rows) for k in range(2)], 1)
            + shares
        )

    start = time.perf_counter()
    with pm.Model():
        copy = pm.Normal("copy", shape=size)
        theta = pm.Deterministic("theta", copy + 0.5 * pm.Normal("epsilon", shape=size))
        pm.Categorical("label", logit_p=joint(theta, x[labeled]), observed=codes)
        pm.Potential("features", pt.logsumexp(joint(copy, x), axis=1).sum())
        idata = pm.sample(chains=4, cores=os.cpu_count(), random_seed=0, progressbar=False)
    seconds = time.perf_counter() - start

    theta = pt.vector(shape=(size,))
    logits = pm.compile([theta], joint(theta, x_test))
    p = [
        [special.softmax(logits(draw), 1)[:, 1] for draw in chain]
        for chain in idata["posterior"]["theta"].values
    ]
    return {"seconds": seconds, "ess": smallest_ess(np.array(p))}


def in_new_process(name, **environment):
    command = [sys.executable, "-m", __spec__.name, name]
    done = subprocess.run(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])["seconds"]


def against_textbook():
    pima = split(*PIMA)
    later, literal = [ours(pima) for _ in range(2)][1], textbook(pima)
    print(f"ours: {later}\ntextbook: {literal}")
    gain = later["ess"] / later["seconds"] / (literal["ess"] / literal["seconds"])
    conclude({f"at least 500 times the textbook's ESS a second ({gain:.0f})": gain >= 500})


def main():
    unit = unit_of_time()
    later = pd.DataFrame([ours(split(*PIMA)) for _ in range(3)]).median()
    print(f"later fit: {later.seconds:.1f} s, ESS {later.ess:.0f}, {later.cores:.1f} cores")
    first, cold = {name: in_new_process(name) for name in ("ours", "bambi")}, {}
    for name in first:
        with tempfile.TemporaryDirectory() as cache:
            flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
            cold[name] = in_new_process(name, **flags)
    print(f"first fit in a process: {first}\nfirst fit on a machine: {cold}")
    again = later.seconds / unit
    once, ever = (times["ours"] / times["bambi"] for times in (first, cold))
    conclude(
        {
            f"a later fit is no slower than Bambi's ({again:.2f})": again <= 1,
            f"the first in a process takes at most twice Bambi's ({once:.2f})": once <= 2,
            f"so does the first on a machine ({ever:.2f})": ever <= 2,
        }
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["ours"]:
            print(json.dumps(ours(split(*PIMA))))
        case ["bambi"]:
            print(json.dumps({"seconds": bambi_seconds()}))
        case ["textbook"]:
            against_textbook()
        case _:
            main()
