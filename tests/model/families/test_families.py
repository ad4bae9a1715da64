"""One suite for every family, against answers that share no code with the package."""

import numpy as np
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import integrate, linalg, optimize, special

import hybridbayes as hb
from hybridbayes.backend.graphs import Evaluator

from ...helpers import (
    as_draw,
    as_idata,
    at,
    gradient,
    likelihood_graph,
    log_likelihood,
    random_point,
    standardize,
    width_factors,
)
from .families import CASES, COLUMNS, LEVELS, table_for

H = linalg.helmert(3)


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    return request.param


def build(case, X, y, coupling=1):
    blocks = [case.block(list(X.columns))]
    options = {"coupling": coupling, "scaling": "standardize", "smooth": False}
    return hb.hybrid_model(X, y, blocks=blocks, **options)


def joint(case, x, draw):
    """log p(k, x) as (row, class)."""
    densities = np.column_stack([case.logpdf(x, draw, k) for k in range(3)])
    return densities + np.log(draw.class_proportions.values)


def total(log_joint, codes):
    n = len(codes)
    return log_joint[np.arange(n), codes].sum() + special.logsumexp(log_joint[n:], axis=1).sum()


def statistics(case, X):
    """T(x), and which learned scale each entry has."""
    x = case.units(X)
    if case.cells == "level":
        x = np.column_stack([x[:, j] == level for j in range(3) for level in LEVELS])
    t, group = standardize(x), [0] * x.shape[1]
    if case.quadratic:
        pairs = [
            (a, b) for a in range(3) for b in range(a, 3) if a == b or case.quadratic == "full"
        ]
        products = [standardize(x[:, a] * x[:, b]) * (1 if a == b else 2**0.5) for a, b in pairs]
        t, group = np.column_stack([t, *products]), group + [1] * len(pairs)
    return np.column_stack([np.ones(len(t)), t]), np.array(group)


def scales(model, draw, group):
    return np.r_[2, draw.weight_scale.values[group] * width_factors(model)]


def test_generative_likelihood_is_scipys(case):
    X, y, codes = table_for(case)
    model = build(case, X, y)
    point = random_point(model)
    expected = total(joint(case, case.units(X), as_draw(model, point)), codes)
    assert log_likelihood(model, point) == pytest.approx(expected, rel=1e-10)


def test_missing_cells_match_quadrature(case):
    X, y, codes = table_for(case)
    holes = [(0, [1]), (3, [1]), (20, [0]), (21, [0, 2])]
    for row, columns in holes:
        X.iloc[row, columns] = np.nan
    model = build(case, X, y)
    point = random_point(model)
    draw, x = as_draw(model, point), case.units(X)

    expected = joint(case, np.nan_to_num(x), draw)
    for row, columns in holes:

        def density(values, row=row, columns=columns):
            filled = np.tile(x[row], (len(values), 1))
            filled[:, columns] = values
            return np.exp(joint(case, filled, draw))

        if case.cells == "real":
            bounds = np.full(len(columns), np.inf)
            mass = integrate.cubature(density, -bounds, bounds, rtol=1e-8).estimate
        else:
            support = LEVELS if case.cells == "level" else np.arange(300)
            grid = np.reshape(np.meshgrid(*[support] * len(columns)), (len(columns), -1)).T
            mass = density(grid).sum(axis=0)
        expected[row] = np.log(mass)
    assert log_likelihood(model, point) == pytest.approx(total(expected, codes), abs=1e-6)
    predicted = model.predict_proba(as_idata(model, point), X)
    np.testing.assert_allclose(predicted, special.softmax(expected, axis=1), atol=1e-6)


@pytest.mark.slow
def test_gradient_with_missing_cells_matches_differences(case):
    X, y, _ = table_for(case)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    model = build(case, X, y, "learn")
    point, direction = random_point(model), random_point(model, 1)
    graph = likelihood_graph(model)
    slopes = at(model, pt.grad(graph, model.pymc.value_vars, disconnected_inputs="ignore"), point)
    up, down = (
        at(model, [graph], {k: v + h * direction[k] for k, v in point.items()})[0]
        for h in (1e-6, -1e-6)
    )
    along = sum((s * d).sum() for s, d in zip(slopes, direction.values(), strict=True))
    assert along == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_logits_are_a_softmax_on_coupled_weights(case):
    X, y, _ = table_for(case)
    model = build(case, X, y, "learn")
    point = random_point(model)
    draw, (t, group) = as_draw(model, point), statistics(case, X)
    rho = float(draw.rho)
    own = t @ (H.T @ (scales(model, draw, group) * draw.epsilon.values)).T
    expected = special.softmax(
        rho * joint(case, case.units(X), draw) + (1 - rho**2) ** 0.5 * own, 1
    )

    np.testing.assert_allclose(model.predict_proba(as_idata(model, point), X), expected, atol=1e-10)
    reported = special.softmax(t @ np.column_stack([draw.intercept, draw.weights]).T, axis=1)
    assert np.allclose(reported, expected, atol=1e-8) == case.exponential


def test_discriminative_gradient_is_logistic_regressions(case):
    X, y, codes = table_for(case)
    model = build(case, X, y, 0)
    point = random_point(model)
    draw, (t, group) = as_draw(model, point), statistics(case, X)
    t, s = (
        t[: len(codes)],
        scales(model, draw, group),
    )  # unlabeled rows enter through T's scaling alone
    residual = np.eye(3)[codes] - special.softmax(t @ (H.T @ (s * draw.epsilon.values)).T, axis=1)
    step = (1 + model._joint.spec.term_constants["linear"]["information"] * s**2) ** -0.5
    slope = step * np.cosh(step * point["epsilon"] / 20)  # NUTS's u has ε = 20 sinh(step u / 20)
    np.testing.assert_allclose(
        gradient(model, "epsilon", point), slope * s * (H @ residual.T @ t), atol=1e-10
    )
    assert {rv.name for rv in model.pymc.free_RVs} == {"epsilon", "weight_scale"}


def point_with(model, wanted):
    """The point at which the model's reported variables take the wanted values."""
    shapes = {name: value.shape for name, value in random_point(model).items()}
    ends = np.cumsum([int(np.prod(shape)) for shape in shapes.values()])
    outputs = model.pymc.replace_rvs_by_values([model.pymc[name] for name in wanted])
    function = Evaluator(outputs, fixed=model.pymc.value_vars)

    def split(flat):
        return list(map(np.reshape, np.split(flat, ends[:-1]), shapes.values()))

    def gap(flat):
        pairs = zip(function(fixed=split(flat)), wanted.values(), strict=True)
        return np.concatenate([(a[0] - b).ravel() for a, b in pairs])

    start = np.random.default_rng(0).normal(0, 0.1, ends[-1])
    found = optimize.least_squares(gap, start, xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return dict(zip(shapes, split(found.x), strict=True))


@pytest.mark.slow
def test_order_of_rows_columns_classes_and_levels_is_irrelevant(case):
    X, y, _ = table_for(case)
    X.iloc[4, 1] = np.nan
    model = build(case, X, y)
    point = random_point(model)
    draw = as_draw(model, point)

    rows, renamed = np.random.default_rng(0).permutation(len(X)), {"p": "z", "q": "x", "r": "y"}
    shuffled = X.iloc[rows][["c", "a", "b"]]
    if case.cells == "level":
        shuffled = 2 - shuffled
        draw["f_level"] = [f"{column}={2.0 - level}" for column in COLUMNS for level in LEVELS]
    other = build(case, shuffled, [renamed.get(label) for label in y[rows]])
    draw["class_"] = list(renamed.values())

    names = [v.name for v in model.pymc.deterministics if v.name not in ("intercept", "weights")]
    names += [
        n
        for n in ("f_mean", "f_variance", "f_nu", "f_dispersion", "f_noise", "f_log_rate")
        if n in draw
    ]
    order = {dim: list(values) for dim, values in other.pymc.coords.items()}
    wanted = {n: draw[n].sel({d: order[d] for d in draw[n].dims}).values for n in names}
    moved = point_with(other, wanted)
    assert log_likelihood(other, moved) == pytest.approx(log_likelihood(model, point), rel=1e-8)


def test_random_rows_follow_the_density(case):
    """The score, the log density's slope along any parameter, has mean zero under its own draws."""
    X, y, _ = table_for(case, n=3000)
    model = build(case, X, y)
    point = random_point(model)
    simulated = model.sample_posterior_predictive(as_idata(model, point), random_seed=0)
    x = np.column_stack([simulated["posterior_predictive"][name][0, 0] for name in COLUMNS])
    if case.cells == "real":
        x = (x - X.mean().values) / X.std(ddof=0).values

    for seed in (1, 2, 3):
        direction = random_point(model, seed)
        nearby = [{k: v + h * direction[k] for k, v in point.items()} for h in (1e-5, -1e-5)]
        up, down = (special.logsumexp(joint(case, x, as_draw(model, p)), axis=1) for p in nearby)
        score = up - down
        assert abs(score.mean()) < 4 * score.std() / np.sqrt(len(x))


def test_draws_carry_names_and_do_not_grow_with_the_rows(case):
    small, large = (build(case, *table_for(case, n)[:2], "learn") for n in (30, 60))
    draws = [as_draw(model, random_point(model)) for model in (small, large)]
    assert draws[0].sizes == draws[1].sizes
    assert list(draws[0].class_.values) == ["p", "q", "r"]
    named = draws[0].f_level if case.cells == "level" else draws[0].f_column
    assert isinstance(named, xr.DataArray)
    assert {str(name)[0] for name in named.values} == set(COLUMNS)
