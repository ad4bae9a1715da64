"""Every function of the machine, and every rule that writes a tape."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special

from hybridbayes.backend.compiling import c_function
from hybridbayes.backend.density import Density
from hybridbayes.backend.tape.functions import Function
from hybridbayes.backend.tape.machine import PLAY_SIGNATURE, play
from hybridbayes.backend.tape.tape import Tape

from .compare import assert_density_is_pymcs

FUNCTIONS = {
    "Identity": lambda a: a,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "TrueDiv": np.divide,
    "Neg": np.negative,
    "Sqr": np.square,
    "Switch": lambda a, b, c: np.where(a, b, c),
    "Abs": np.abs,
    "Pow": np.power,
    "EQ": np.equal,
    "NEQ": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "Sigmoid": special.expit,
    "Softplus": lambda a: np.logaddexp(0, a),
    "GammaLn": special.gammaln,
    "Log1mexp": lambda a: np.where(a < -1, np.log1p(-np.exp(a)), np.log(-np.expm1(a))),
}
VALUES = np.r_[-np.geomspace(1.1e-9, 21.5, 12), 0, 1, np.geomspace(1e-9, 300, 15), 26, np.nan]


@pytest.mark.parametrize("name", Function.__members__)
def test_a_function_is_numpys(name):
    library = np if hasattr(np, name.lower()) else special
    peer = FUNCTIONS[name] if name in FUNCTIONS else getattr(library, name.lower())
    arity = peer.nin if isinstance(peer, np.ufunc) else peer.__code__.co_argcount
    values = np.r_[VALUES, [] if name in ("Psi", "GammaLn") else [np.inf, -np.inf]]
    values = values[values != 0] if name == "Psi" else values  # its pole has no sign
    inputs = [values[:, None], values, values[::-1]][:arity]

    with np.errstate(all="ignore"):
        expected = peer(*inputs) * 1.0

    tape = Tape()
    whole = tape.map(Function[name], inputs)
    # An instruction on one number takes a way of its own.
    cells = np.broadcast(*inputs)
    one_by_one = [tape.map(Function[name], list(map(np.array, cell))) for cell in cells]
    found, *found_alone = played(tape, [whole, *one_by_one])
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-300)
    np.testing.assert_allclose(found_alone, expected.ravel(), rtol=1e-11, atol=1e-300)


def played(tape, results):
    point, gradient, value = (tape.new([1]) for _ in range(3))
    linked = tape.link(point, gradient, value, results)
    code, memory = linked.load()
    pointer = np.ctypeslib.as_ctypes(np.zeros(1))
    c_function(play, PLAY_SIGNATURE).ctypes(1, pointer, pointer, pointer, code.ctypes.data)
    return linked.views(memory)


W = np.random.default_rng(0).normal(size=(4, 3))
ROWS = np.array([2, 0, 2, 1])

# Of a (3, 4) matrix and a vector of 4.
PLAYED = {
    "arithmetic": lambda a, v: [a * v * 2 * a, 1 - a / v, a - 3, a**2, a**3, 2**a, abs(a) ** v],
    "functions": lambda a, v: [pt.tanh(a), pt.sin(a), pt.arctan(a), pt.arcsinh(a), pt.erfcx(a)],
    "logic": lambda a, v: [
        pt.switch((a > 0) & ~(v < 0.1) | (a < -0.4), a, v),
        pt.switch(W.T > 0, a, 2),
        pt.switch(pt.all(a > -9) & pt.any(v > 0), v, 0),
        a * ((a > 0) + (v > 0)),
        a * (a > 0).sum(),
    ],
    "bounds": lambda a, v: [pt.clip(a, -0.2, abs(v)), pt.maximum(a, v), pt.minimum(a, 0.1)],
    "reductions": lambda a, v: [a.sum(0), a.mean(1), a.max(1), a.min(), a.std(), v[:1].sum()],
    "running": lambda a, v: [a.cumsum(0), a.cumsum(1), a.cumsum(), v.cumprod(), pt.diff(v)],
    "softmax": lambda a, v: [
        pt.special.softmax(a, axis=1),
        pt.special.log_softmax(a, axis=0),
        pt.special.logsumexp(30 * a, axis=1),
        pt.logaddexp(a, v),
        pt.special.xlogy(abs(W.T), abs(a)),
    ],
    "products": lambda a, v: [a @ W, W @ a, a @ v, v @ W, v @ v, a.T @ a, pt.outer(v, v)],
    "strided products": lambda a, v: [
        a[:, ::-2] @ a[:2],
        a[1] @ a.T,
        a[:, 1] @ a,
        a.T[None, 0] @ W.T,
        a.reshape((2, 3, 2)) @ a[:2],
        pt.tensordot(a, W, 1),
        a[:, :0] @ W[:0],
    ],
    "views": lambda a, v: [
        a.T.ravel(),
        a[::-1, 1:3],
        a[1, 2],
        a[:, None].reshape((2, -1)),
        pt.broadcast_to(v, (2, 4)).ravel(),
        pt.specify_shape(a, (3, 4)),
        *pt.split(a, [1, 3], n_splits=2, axis=1),
    ],
    "picking": lambda a, v: [
        a[ROWS],
        a[ROWS, [0, 1, 0, 3]],
        a.T[:, ROWS],
        a[W.T > 0],
        pt.diagonal(a),
        pt.repeat(v, [1, 0, 2, 3], axis=0),
        pt.tile(v, 2),
    ],
    "placing": lambda a, v: [
        a[1].set(v),
        a[:, 1:].inc(v[0]),
        a[ROWS].inc(v),
        a[[2, 0], [1, 1]].set(v[:2]),
        pt.zeros((3, 4))[W.T > 0].set(v[1]),
        pt.diag(v),
        pt.tril(a),
    ],
    "joining": lambda a, v: [
        pt.concatenate([a, v[None], W.T]),
        pt.concatenate([a, W.T], axis=-1),
        pt.stack([v[0], 2.0, a[1, 1]]),
        pt.full((2, 4), v),
    ],
}


def square(a):
    return a @ a.T + np.eye(3)


CALLED_BACK = {
    "linear algebra": lambda a, v: [
        pt.linalg.cholesky(square(a)),
        pt.linalg.solve(square(a), v[:3]),
        pt.linalg.inv(a[:, :3]),
        pt.linalg.det(a[:, 1:]),
    ],
    "order": lambda a, v: [pt.sort(v), a[:, v.argmax()], pt.floor(3 * a) * a, a.prod(0)],
    "einsum": lambda a, v: [pt.einsum("ij,j,ji->i", a, v, W)],
}


def model_of(expressions):
    """Each result is weighted at random, so that its elements cannot be mixed up unseen."""
    with pm.Model(coords={"row": range(3), "column": range(4)}) as model:
        results = expressions(pm.Flat("a", dims=("row", "column")), pm.Flat("v", dims="column"))
        weights = np.random.default_rng(0).normal(size=(len(results), 50))
        parts = zip(results, map(pt.as_tensor, weights), strict=True)
        pm.Potential("total", sum((w[: r.size] * r.ravel()).sum() for r, w in parts))
    return model


@pytest.mark.parametrize("name", PLAYED)
def test_common_operations_are_played(name):
    assert assert_density_is_pymcs(model_of(PLAYED[name])) == []


@pytest.mark.parametrize("name", CALLED_BACK)
def test_other_operations_are_called_back(name):
    assert assert_density_is_pymcs(model_of(CALLED_BACK[name])) not in ([], ["the whole graph"])


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_matrix_that_cannot_be_factorised_is_outside_the_support(value):
    model = model_of(lambda a, v: [pt.linalg.cholesky(a[:, :3]), pt.linalg.inv(a[:, 1:])])
    density = Density(model, [np.zeros((3, 4)), np.zeros(4)])
    assert density(np.full(16, value))[0] == -np.inf


def test_a_parameter_outside_its_range_gives_no_density():
    with pm.Model() as model:
        pm.Gamma("x", alpha=pm.Flat("alpha"), beta=1, observed=2.0)
    density = Density(model, [np.zeros(())])
    assert density(np.array([2.0]))[0] == pytest.approx(np.log(2) - 2)
    assert density(np.array([-0.5]))[0] == -np.inf
