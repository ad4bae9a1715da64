"""Whatever the graph, a density is PyTensor's at every point."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.conditional.op import ifelse
from pytensor.graph import Apply, Op
from scipy import sparse

from hybridbayes.backend import density as densities
from hybridbayes.backend.chains import Chains
from hybridbayes.backend.density import Density
from hybridbayes.backend.graphs import INTERPRETED, Evaluator, fingerprint, inlined
from hybridbayes.backend.tape import rules
from hybridbayes.backend.tape.functions import Function

WHOLE = ["the whole graph"]
BAND = sparse.csr_matrix(np.eye(3) + 2 * np.eye(3, k=1))
POINTS = np.r_[np.random.default_rng(1).normal(0, 2, (6, 3)), [[-3, -2, -1], [3, 4, 5]]]


@pytest.fixture(autouse=True, scope="module")
def interpreted():
    """PyTensor's functions are not compiled, which would take seconds each."""
    with pytest.MonkeyPatch.context() as patch, pytensor.config.change_flags(mode="FAST_COMPILE"):
        patch.setattr(densities, "_GRAPHS", {})
        yield


def checked(expression, shape=(3,), points=POINTS):
    """Its density, once that has given PyTensor's value, gradient and extras at each point."""
    with pm.Model() as model:
        w = pm.Flat("w", shape=shape)
        total = pm.Potential("total", expression(w).sum())
    density = Density(model, [np.zeros(shape)], [2 * total])
    logp, (value,) = model.logp(), model.value_vars
    slope = pt.grad(logp, value, disconnected_inputs="ignore")
    outputs = inlined([logp, slope])
    peer = pytensor.function([value], outputs, mode=INTERPRETED, on_unused_input="ignore")
    other = density.copy()
    for point in points:
        height, gradient = peer(point.reshape(shape))
        found = np.hstack([*other(point), *other.extras()])
        expected = np.hstack([height, gradient.ravel(), 2 * height])
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-9)
        np.testing.assert_array_equal(density.extras_at([point])[0], other.extras())
    return density


class Above(Op):
    """The elements above 2. It does not say how many there will be."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [pt.vector()])

    def perform(self, node, inputs, storage):
        storage[0][0] = inputs[0][inputs[0] > 2]

    def pullback(self, inputs, outputs, cotangents):
        return [inputs[0].zeros_like()]


UNUSUAL = {
    "mask": lambda w: w[w > 0] ** 2,
    "mask that is empty near the start": lambda w: w[w > 2] ** 2,
    "mask that is full near the start": lambda w: w * w[w < 2].size,
    "masked assignment": lambda w: w[w > 2].set(0) ** 2,
    "slice": lambda w: w[: (w < 2).sum()] ** 2,
    "range": lambda w: w[0] * pt.arange((w > 2).sum() + 1),
    "repeat": lambda w: pt.repeat(w, (w > 2) + 1, axis=0),
    "own operation": lambda w: Above()(w),
    "ifelse": lambda w: ifelse(w[0] > 2, w**2, -w),
    "ifelse of two sizes": lambda w: ifelse(w[0] > 2, w[pt.arange(3) > 0], w[pt.arange(3) < 1]),
    "sparse product": lambda w: ps.dot(ps.as_sparse_variable(BAND), w) ** 2,
    "sparse data": lambda w: ps.structured_dot(pytensor.shared(BAND), w[:, None]) ** 2,
    "sparse result": lambda w: ps.dense_from_sparse(ps.csr_from_dense(pt.outer(w, w)).T),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_graph_is_right_far_from_where_it_was_traced(name):
    checked(UNUSUAL[name])


@pytest.mark.parametrize("name", sorted(set(UNUSUAL) - {"own operation"}))
def test_an_unusual_graph_is_right_for_many_draws_at_once(name):
    w = pt.vector(shape=(3,))
    total = UNUSUAL[name](w).sum()
    (found,) = Evaluator([total], [w])([POINTS])
    np.testing.assert_allclose(found, [total.eval({w: p}, mode=INTERPRETED) for p in POINTS])


@pytest.mark.parametrize(("operation", "peer"), [(pt.add, np.sum), (pt.mul, np.prod)])
def test_a_sum_or_product_may_have_any_number_of_parts(operation, peer):
    offsets = np.linspace(0.5, 1.5, 40)
    expected = peer(2 + np.sin(POINTS[..., None] + offsets), axis=-1)
    with pm.Model() as model:
        w = pm.Flat("w", shape=3)
    whole = operation(*(2 + pt.sin(w + offset) for offset in offsets))
    density = Density(model, [np.zeros(3)], [whole])
    assert density.called_back == []
    np.testing.assert_allclose(density.extras_at(POINTS), [expected])
    np.testing.assert_allclose(Evaluator([whole], [w])([POINTS]), [expected])


def test_a_sparse_product_keeps_the_tape():
    assert "SparseDot" in checked(UNUSUAL["sparse product"]).called_back


def test_sparse_constants_are_told_apart():
    w = pt.matrix()
    matrices = [BAND, BAND.copy(), BAND * (1 + 1e-9), BAND.T.tocsr()]
    keys = [fingerprint([ps.structured_dot(m, w)], [w])[0] for m in matrices]
    assert [key == keys[0] for key in keys] == [True, True, False, False]


@pytest.mark.parametrize("wrong", ["Sin", "Cos"])  # the value, or the gradient alone
def test_a_wrong_tape_is_not_used(monkeypatch, wrong):
    assert checked(pt.sin).called_back == []

    def rule(tape, node, inputs):
        if rules._function(node) == wrong:
            return [tape.map(Function.Tanh, inputs)]
        return rules._elementwise(tape, node, inputs)

    monkeypatch.setitem(rules.RULES, "Elemwise", rule)
    assert checked(pt.sin).called_back == WHOLE


def test_a_false_promise_of_a_shape_is_an_error():
    class Promising(Above):
        def infer_shape(self, node, shapes):
            return shapes

    with pytest.raises(ValueError, match="promised the shapes"):
        checked(lambda w: Promising()(w + 4), points=[np.array([0.0, -3, -3])])


@pytest.mark.parametrize("mode", ["FAST_COMPILE", pytest.param("NUMBA", marks=pytest.mark.slow)])
def test_nutpie_samples_pytensors_function(mode, monkeypatch):
    monkeypatch.setattr(densities, "_GRAPHS", {})
    with pytensor.config.change_flags(mode=mode):
        density = checked(lambda w: -(w**2).sum() / 2 - 1.5 * (w[w > 0] ** 2).sum())
    assert density.called_back == WHOLE
    options = {"draws": 500, "tune": 100, "chains": 2, "target_accept": 0.8, "seed": 0}
    with Chains(
        density, lambda _: np.ones(3), **options, progressbar=False, longest_stride=1
    ) as chains:
        assert (chains.run(1)[0] > 0).mean() == pytest.approx(1 / 3, abs=0.05)


# From two (3, 3) matrices to a third.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * b[0],
    lambda a, b: a / (1 + b**2),
    lambda a, b: pt.tanh(a) @ b.T,
    lambda a, b: pt.softplus(a) - b.mean(0),
    lambda a, b: pt.special.softmax(a, axis=0) * b,
    lambda a, b: pt.switch(a > 0.3, a, b),
    lambda a, b: a[::-1].T.cumsum(1),
    lambda a, b: a.T.reshape((9,))[::-1].reshape((3, 3)),
    lambda a, b: a[[2, 0, 2]],
    lambda a, b: a[[1, 1]].inc(b[1:]),
    lambda a, b: a[:, 1].set(b[2]),
    lambda a, b: pt.broadcast_to(pt.diagonal(a), (3, 3)),
    lambda a, b: pt.concatenate([a[:, :1], b[1:].T], axis=1),
    lambda a, b: a * (b > 0.3).sum(0),
    lambda a, b: pt.linalg.solve(pt.tanh(a) + 4 * np.eye(3), b),
    lambda a, b: ps.structured_dot(BAND, a),
]
UNTRACEABLE = [
    lambda a, b: a + b[b > 1.5].sum(),
    lambda a, b: ifelse(a.sum() > 2, a.T + b, a * b),
]
POSITIONS = st.integers(0, 5)


@settings(max_examples=20, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(STEPS + UNTRACEABLE), POSITIONS), min_size=2, max_size=5))
def test_a_random_graph_is_right(steps):
    rng = np.random.default_rng(0)

    def expression(w):
        values = [w[0], w[1]]
        for step, other in steps:
            values.append(step(values[-1], values[other % len(values)]))
        return values[-1] * rng.normal(size=(3, 3))

    density = checked(expression, (2, 3, 3), rng.normal(size=(3, 18)))
    if all(step in STEPS for step, _ in steps):  # or a wrong rule would go unseen
        assert density.called_back != WHOLE


@pytest.mark.parametrize("left", [(2, 4), (1, 4), (3, 2, 4), (0, 4), (2, 0)])
def test_all_draws_times_a_fixed_matrix_are_numpys(left):
    rng = np.random.default_rng(0)
    draws, fixed = rng.normal(size=(5, *left)), rng.normal(size=(left[-1], 3))
    a, b = pt.tensor(shape=[None] * len(left)), pt.matrix()
    (found,) = Evaluator([a @ b], [a], [b])([draws], [fixed])
    np.testing.assert_allclose(found, draws @ fixed, strict=True)
