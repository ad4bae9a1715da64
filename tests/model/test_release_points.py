"""The release before the core's redesign, at fixed points of every family and kind of coupling.

Never write the fixture again: it holds that release's specs, in saved format 2, and its numbers.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

from hybridbayes.answers import predict
from hybridbayes.backend.graphs import constant, evaluate
from hybridbayes.backend.target import Target
from hybridbayes.io.migrations import upgrade
from hybridbayes.io.schema import decode
from hybridbayes.labels.raters import plain_answers
from hybridbayes.labels.rows import Rows
from hybridbayes.model.joint import Joint
from hybridbayes.posterior.trace import from_draws

from ..helpers import Poisson, slow_but

with gzip.open(Path(__file__).parents[1] / "fixtures/format_2_points.json.gz") as file:
    CASES = json.load(file)


def rho_of_the_release(u):
    """It sampled ρ on another scale. Return ρ and dρ / du."""
    root = np.sqrt(1 + u**2 / 4)
    rho = special.expit(u * root)
    return rho, rho * (1 - rho) * (1 + u**2 / 2) / root


@pytest.mark.parametrize("name", slow_but(CASES, "shared, learned", "shared, by class"))
def test_density_and_predictions_are_the_releases(name):
    case = CASES[name]
    state = case["state"] | {"diagnosis": {"value": {"notes": []}}}
    upgrade(state, xr.DataTree(), 2, (Poisson,))
    spec, positions = decode(state["spec"], [Poisson]), np.arange(len(case["raw"]))
    answers, index = plain_answers(len(spec.classes)), pd.Index(positions)
    rows = Rows(np.array(case["raw"]), np.array(case["labels"]), answers, index, positions)
    joint = Joint(spec, rows)

    target = Target(joint.pymc)
    assert {rv.name for rv in joint.pymc.free_RVs} == set(case["point"])
    point = np.concatenate([np.ravel(case["point"][rv.name]) for rv in joint.pymc.free_RVs])
    expected = case["log_density"]
    if "rho" in case["point"]:
        rho, stretch = rho_of_the_release(case["point"]["rho"])
        point[target.mask(["rho"])] = u = target.flatten({"rho": rho})[target.mask(["rho"])]
        transform = joint.pymc.rvs_to_transforms[joint.pymc["rho"]]
        expected += evaluate([transform.log_jac_det(constant(u))], {})[0].item() - np.log(stretch)
    assert target.density(point)[0] == pytest.approx(expected, rel=1e-11)
    assert not target.density.called_back

    posterior = from_draws(joint, target.unflatten(point[None]), 1)
    p = predict.mean(posterior, pd.DataFrame(case["rows"]), None)
    np.testing.assert_allclose(p, case["probabilities"], rtol=1e-9)
    np.testing.assert_allclose(posterior.dataset["weights"][0, 0], case["weights"], atol=1e-9)
