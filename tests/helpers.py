"""Small tables, and ways to look inside a model without compiling it."""

import warnings

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend.graphs import evaluate
from hybridbayes.labels.classes import encode_labels
from hybridbayes.labels.given import read_y
from hybridbayes.labels.rows import read_rows
from hybridbayes.labels.training import read_labels
from hybridbayes.model.families.contrasts import contrasts
from hybridbayes.posterior.trace import from_draws, to_dataset, with_rows
from hybridbayes.shapes.text.kinds import TEXT_KINDS
from hybridbayes.table.table import Table

QUICK = {"draws": 100, "tune": 100, "chains": 2, "random_state": 0, "progressbar": False}


class Poisson(hb.Block):
    def parameter_shapes(self, n_classes):
        return {"log_rate": (n_classes, len(self.columns))}

    def log_density(self, x, params):
        x = x[:, None, :]
        return x * params["log_rate"] - pt.exp(params["log_rate"]) - pt.gammaln(x + 1)

    def random(self, classes, params, rng):
        return rng.poisson(np.exp(params["log_rate"][classes]))


def blobs(n=120, d=3, n_labeled=20, gap=3.0, classes=("no", "yes"), seed=0):
    """Gaussian classes whose means are `gap` apart; the first rows keep their labels."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n) % len(classes)
    x = rng.normal(size=(n, d))
    if len(classes) == 2:
        x += gap * codes[:, None] / np.sqrt(d)
    else:
        x += gap / np.sqrt(2) * np.eye(d)[codes]
    truth = np.array(classes, dtype=object)[codes]
    y = np.where(np.arange(n) < n_labeled, truth, None)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(d)]), y, truth


def false_clusters(n=600, n_labeled=100, agreement=0.7, seed=0):
    """Two tight clusters that only partly agree with the class."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(2, size=n)
    x = rng.normal(size=(n, 2)) + 8 * cluster[:, None] * [1, 0]
    truth = np.where(rng.random(n) < agreement, cluster, 1 - cluster).astype(object)
    return (
        pd.DataFrame(x, columns=["u", "v"]),
        np.where(np.arange(n) < n_labeled, truth, None),
        truth,
    )


def quick_fit(X, y, kind=hb.HybridClassifier, **options):
    """Chains too short to pass the checks, for tests that are not about the checks."""
    with warnings.catch_warnings(action="ignore", category=hb.SamplingWarning):
        return kind(**QUICK | options).fit(X, y)


def random_point(model, seed=0):
    """Values of the free variables, on the scale that NUTS works on."""
    rng, pymc = np.random.default_rng(seed), model.pymc
    return {
        rv.name: rng.normal(
            0, 0.5, [len(pymc.coords[d]) for d in pymc.named_vars_to_dims.get(rv.name, ())]
        )
        for rv in pymc.free_RVs
    }


def at(model, outputs, point):
    pymc = model.pymc
    return evaluate(outputs, {pymc.rvs_to_values[pymc[name]]: v for name, v in point.items()})


def likelihood_graph(model):
    return model.pymc.logp(vars=model.pymc.observed_RVs + model.pymc.potentials)


def log_likelihood(model, point):
    return float(at(model, [likelihood_graph(model)], point)[0])


def gradient(model, name, point):
    value = model.pymc.rvs_to_values[model.pymc[name]]
    return at(model, [pt.grad(likelihood_graph(model), value)], point)[0]


def constrained(model, point):
    values = at(model, model.pymc.replace_rvs_by_values(model.pymc.free_RVs), point)
    return {rv.name: v[None] for rv, v in zip(model.pymc.free_RVs, values, strict=True)}


def as_draw(model, point):
    """Every variable at a point, as a user reads it in the posterior."""
    return to_dataset(model.pymc, constrained(model, point), 1).isel(chain=0, draw=0)


def as_idata(model, point):
    return with_rows(from_draws(model._joint, constrained(model, point), 1)).idata


def standardize(x):
    x = np.asarray(x, dtype=float)
    return (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)


def same_model(a, b):
    """Whether two models have the same posterior, judged at a random point."""
    point = random_point(a)
    return np.isclose(log_likelihood(a, point), log_likelihood(b, point), rtol=1e-9, atol=0)


def normal_logpdf(x, mean, cov):
    return stats.multivariate_normal(mean, cov).logpdf(x)


def width_factors(model, term="linear"):
    """How wide each weight's prior is, relative to its scale."""
    return model._joint.spec.term_constants[term]["factors"]


def read(X, y, unlabeled_value="auto"):
    """The schema, labels and rows, as a builder reads them."""
    table, labels = Table(X, text_kinds=TEXT_KINDS), read_labels(X, y, unlabeled_value)
    schema, rows = read_rows(table, labels)
    return schema, labels, rows


def labels_of(y, unlabeled_value="auto"):
    """A training y, as it is read for a table of its length."""
    return read_labels(np.zeros((len(y), 1)), y, unlabeled_value)


def encoded(y, unlabeled_value):
    """The classes and codes of one column, without the checks that only a fit makes."""
    given = read_y(y)
    return encode_labels(given.plain_column(), unlabeled_value, given.declared)


def slow_but(names, *quick):
    """Cases of a test, of which only these are in the quick set."""
    return [n if n in quick else pytest.param(n, marks=pytest.mark.slow) for n in names]


def said(function, *arguments, **options):
    """The text of a call's warnings, but for those about short chains."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*arguments, **options)
    return " ".join(str(w.message) for w in caught if w.category is not hb.SamplingWarning)


def many_classes(n_classes, n=600, d=6, labels_each=8):
    """Gaussian classes with long names; the first rows keep their labels."""
    rng, codes = np.random.default_rng(0), np.arange(n) % n_classes
    x = 1.5 * rng.normal(size=(n_classes, d))[codes] + rng.normal(size=(n, d))
    truth = np.array([f"card_payment_wrong_exchange_rate_{k:03}" for k in codes], dtype=object)
    y = np.where(np.arange(n) < labels_each * n_classes, truth, None)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(d)]), y, truth


def with_made_up_draws(X, y, truth, n_draws=400, **options):
    """A fit that was not sampled: its draws scatter about a plain rule for the true classes."""
    model, rng = hb.hybrid_model(X, y, **options), np.random.default_rng(0)
    joint, codes = model._joint, np.unique(truth, return_inverse=True)[1]
    center = constrained(model, {name: 0.1 * v + 0.3 for name, v in random_point(model).items()})
    free = {}
    for name, value in center.items():
        noise = rng.standard_normal((n_draws, *value.shape[1:]))
        free[name] = 0.1 * noise if value.ndim == 3 else value * (1 + 0.01 * noise)
    design = joint.spec.standardized(joint.spec.schema.read(X))
    means = np.array([design[:, codes == k].mean(axis=1) for k in range(codes.max() + 1)])
    means[:, 0] = -(means[:, 1:] ** 2).sum(axis=1) / 4
    free["epsilon"] += 2 * contrasts(len(means)).T @ means
    return model.with_draws(from_draws(joint, free, 4).idata)
