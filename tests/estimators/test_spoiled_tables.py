"""Ordinary faults in real tables either get a warning or cost little."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from ..helpers import quick_fit


def some_rows(X, rng, most):
    return X.index.isin(rng.choice(X.index, rng.integers(1, most + 1), replace=False))


def with_codes(X, rng):
    name, code = rng.choice(X.columns), rng.choice([-999, 999, 9999, 999999, 123456])
    return X.assign(**{name: X[name].mask(some_rows(X, rng, 10), code)})


def in_another_unit(X, rng):
    name = rng.choice(X.columns)
    return X.assign(**{name: X[name] * rng.choice([1000, 1 / 1000])})


def with_a_rare_level(X, X_test, rng):
    site = np.where(some_rows(X, rng, 2), "east", rng.choice(["north", "south"], len(X)))
    return X.assign(site=site), X_test.assign(site="east")


FAULTS = {
    "codes in fitting": lambda X, X_test, rng: (with_codes(X, rng), X_test),
    "codes at prediction": lambda X, X_test, rng: (X, with_codes(X_test, rng)),
    "another unit": lambda X, X_test, rng: (X, in_another_unit(X_test, rng)),
    "a rare level": with_a_rare_level,
}


def fit(X, y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return quick_fit(X, y), caught


def loss(clf, X, y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return log_loss(y, clf.predict_proba(X)), caught


@pytest.fixture(scope="module", params=[load_iris, load_wine])
def case(request):
    X, y = request.param(return_X_y=True, as_frame=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    y = y.groupby(y).head(7).reindex(X.index)
    return X, y, X_test, y_test, fit(X, y)[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_no_large_loss_is_silent(case, fault):
    X, y, X_test, y_test, clean = case
    rng, (usual, said) = np.random.default_rng(0), loss(clean, X_test, y_test)
    assert not said
    refits = fault in ("codes in fitting", "a rare level")
    for _ in range(1 if refits else 10):
        old, new = FAULTS[fault](X, X_test, rng)
        clf, in_fitting = fit(old, y) if refits else (clean, [])
        spoiled, at_prediction = loss(clf, new, y_test)
        said = " ".join(str(w.message) for w in [*in_fitting, *at_prediction])
        changed = [n for n in X if not (old[n].equals(X[n]) and new[n].equals(X_test[n]))]
        assert [name for name in new if repr(name) in said] == changed
        # A column in another unit is lost or misread, so there only the warning can be asked for.
        assert fault == "another unit" or spoiled < usual + 0.1
