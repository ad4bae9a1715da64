from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numba.core import event
from pytensor.graph import Apply, Op

import hybridbayes as hb
from hybridbayes.backend.chains import Chains
from hybridbayes.backend.density import Density, compile_machine
from hybridbayes.backend.target import Target
from hybridbayes.model.priors import declare

from ..helpers import blobs, quick_fit, slow_but
from ..model.families.families import CASES, COLUMNS, table_for
from .compare import assert_density_is_pymcs


@pytest.mark.parametrize("gaps", [pytest.param(0, marks=pytest.mark.slow), 0.15])
@pytest.mark.parametrize("name", slow_but(CASES, "shared", "low_rank", "user"))
def test_a_familys_density_is_pymcs(name, gaps):
    X, y, _ = table_for(CASES[name])
    X = X.mask(np.random.default_rng(0).random(X.shape) < gaps)
    model = hb.hybrid_model(X, y, blocks=[CASES[name].block(COLUMNS)], coupling=1)
    assert assert_density_is_pymcs(model.pymc) == []


def test_a_density_with_every_term_is_pymcs():
    X, y, _ = blobs(700, 5, classes=(1, 2, 3))
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    X = X.assign(kind=list("ab") * 350, site=list("pqrst") * 140)
    options = {"blocks": [hb.Group("site")], "label_noise": "learn", "label_sampling": "by_class"}
    assert assert_density_is_pymcs(hb.hybrid_model(X, y, **options).pymc) == []


PRIORS = {
    "real": [
        hb.Prior("Laplace", mu=0, b=2),
        hb.Prior("StudentT", nu=3, mu=1, sigma=2),
        hb.Prior("Cauchy", alpha=0, beta=1),
        hb.Prior("Logistic", mu=0, s=2),
        hb.Prior("SkewNormal", alpha=2),
        hb.Prior("Gumbel", mu=0, beta=1),
    ],
    "positive": [
        hb.Prior("HalfNormal", sigma=2),
        hb.Prior("HalfCauchy", beta=2),
        hb.Prior("HalfStudentT", nu=3),
        hb.Prior("Exponential", lam=2),
        hb.Prior("Gamma", alpha=2, beta=3),
        hb.Prior("InverseGamma", alpha=2, beta=3),
        hb.Prior("Weibull", alpha=2, beta=3),
    ],
    "bounded": [
        hb.Prior("Uniform", lower=0.2, upper=0.9),
        hb.Prior("Beta", alpha=1, beta=3),
        hb.Prior("Kumaraswamy", a=2, b=3),
        hb.Prior("TruncatedNormal", mu=1, sigma=2, lower=0),
        hb.Prior("Triangular", lower=0, c=0.3, upper=1),
    ],
}


@pytest.mark.parametrize("kind", PRIORS)
def test_common_priors_are_played(kind):
    with pm.Model(coords={"entry": range(3)}) as model:
        for prior in PRIORS[kind]:
            declare(prior, prior.name, ("entry",))
    assert assert_density_is_pymcs(model) == []


# A cell's log density, given two (class, column) parameters.
CELLS = {
    "continuous": lambda x, a, b: (
        pm.logp(pm.Gamma.dist(pt.exp(a), pt.exp(b)), x + 1)
        + pm.logp(pm.Beta.dist(pt.exp(a), pt.exp(b)), (x + 1) / 50)
        + pm.logp(pm.Weibull.dist(pt.exp(a), pt.exp(b)), x + 1)
        + pm.logp(pm.StudentT.dist(nu=pt.exp(b), mu=a), x)
    ),
    "discrete": lambda x, a, b: (
        pm.logp(pm.Poisson.dist(pt.exp(a)), x)
        + pm.logp(pm.NegativeBinomial.dist(pt.exp(a), pt.exp(b)), x)
        + pm.logp(pm.Binomial.dist(50, logit_p=a), x)
        + pm.logp(pm.Bernoulli.dist(logit_p=b), x > 1)
    ),
    "censored": lambda x, a, b: pt.switch(
        x > 0, pm.logp(pm.Normal.dist(a, pt.exp(b)), x), pm.logcdf(pm.Normal.dist(a, pt.exp(b)), x)
    ),
    "zero-inflated": lambda x, a, b: pt.special.logsumexp(
        pt.stack(
            [
                pt.switch(pt.eq(x, 0), -pt.softplus(b), -1e30),
                pm.logp(pm.Poisson.dist(pt.exp(a)), x) - pt.softplus(-b),
            ]
        ),
        axis=0,
    ),
}


@pytest.mark.parametrize("kind", slow_but(CELLS, "zero-inflated"))
def test_a_users_block_of_pymcs_distributions_is_played_and_compiles_nothing(kind):
    class Own(hb.Block):
        def parameter_shapes(self, n_classes):
            return dict.fromkeys("ab", (n_classes, len(self.columns)))

        def log_density(self, x, params):
            return CELLS[kind](x[:, None, :], params["a"], params["b"])

    X, y, _ = table_for(CASES["user"])
    X.iloc[3, 1] = np.nan
    compile_machine()
    with event.install_recorder("numba:compile") as compiled:
        clf = quick_fit(X, y, blocks=[Own(COLUMNS)], coupling=1, draws=10, tune=10)
    assert not compiled.buffer
    assert assert_density_is_pymcs(clf.model_.pymc) == []


@pytest.mark.slow
def test_a_later_fit_of_another_kind_of_table_compiles_nothing(fitted, capfd):
    X, y, _ = blobs(75, 6, 12, classes=(1, 2, 3))
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    X = X.assign(flag=[0, 1, 1] * 25, word=list("abcde") * 15)
    prior = {"gaussian_mean": hb.Prior("Laplace", mu=0.1, b=3)}
    with event.install_recorder("numba:compile") as compiled:
        clf = quick_fit(X, y, priors=prior, progressbar=True)
        assert clf.predict_proba(X).shape == (75, 3)
    assert not compiled.buffer
    assert "Compiling" not in capfd.readouterr().err


@pytest.mark.parametrize("on_disk", [False, True])
def test_compiling_is_announced_once_even_after_a_kernel_was_compiled(on_disk, monkeypatch, capsys):
    c_function = cache(lambda *arguments: SimpleNamespace(cache_hits=int(on_disk)))
    monkeypatch.setattr("hybridbayes.backend.density.c_function", c_function)
    c_function("a kernel, for a prediction")
    compile_machine(announce=True)
    assert ("Compiling" in capsys.readouterr().err) == (not on_disk)
    compile_machine(announce=True)
    assert not capsys.readouterr().err


def test_a_point_outside_the_support_is_no_error(fitted):
    density = Target(fitted.model_.pymc).density
    assert density(np.full(density.size, 1e300))[0] == -np.inf


def test_models_that_share_a_structure_keep_their_own_data():
    def density(center):
        with pm.Model() as model:
            given, hidden = pm.Data("given", center), pm.Data("hidden", 3 * center)
            pm.Normal("a", given)
            if center > 2:
                pm.CustomDist("b", logp=lambda value: -((value - hidden) ** 2) / 2)
        return Density(model, [np.zeros(())] * len(model.free_RVs))

    for center in (1.0, 2.0, 3.0):
        found = density(center)
        np.testing.assert_allclose(
            found(np.zeros(found.size))[1], [center, 3 * center][: found.size]
        )


class Fragile(Op):
    """The identity, with a fault beyond 1."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, storage):
        if inputs[0] > 1:
            raise ZeroDivisionError("a fault in the density")
        storage[0][0] = inputs[0].copy()

    def pullback(self, inputs, outputs, cotangents):
        return cotangents


@pytest.mark.parametrize("start", [0.1, 2.0])
def test_an_exception_in_the_density_is_raised_and_is_no_divergence(start):
    with pm.Model() as model:
        pm.Potential("fragile", -(Fragile()(pm.Flat("x")) ** 2) / 2)
    density = Density(model, [np.zeros(())])
    with pytest.raises(ZeroDivisionError, match="a fault"):
        density(np.array([2.0]))
    assert density(np.array([0.5])) == (-0.125, [-0.5])

    options = {"draws": 200, "tune": 200, "chains": 2, "target_accept": 0.8, "seed": 0}
    with (
        pytest.raises(ZeroDivisionError, match="a fault"),
        Chains(
            density, lambda _: np.array([start]), **options, progressbar=False, longest_stride=1
        ) as chains,
    ):
        chains.run(1)


def test_a_narrow_tables_density_does_not_depend_on_where_its_arrays_lie():
    density, rng = Target(hb.hybrid_model(*blobs(60, 2)[:2]).pymc).density, np.random.default_rng(0)
    points, clutter, found = rng.normal(size=(300, density.size)), [], set()
    for _ in range(20):
        clutter = [*clutter[::2], *map(np.empty, rng.integers(1, 200, 200))]
        with ThreadPoolExecutor(1) as pool:  # a thread has a heap of its own
            for apply in map, pool.map:
                found.add(tuple(value for value, _ in apply(density, points)))
    assert len(found) == 1
