import numpy as np
import pytest

from ..helpers import quick_fit
from ..model.families.families import CASES, COLUMNS, table_for


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_family_is_sampled_by_each_route(name):
    X, y, _ = table_for(CASES[name], 240, 200)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    options = {"blocks": [CASES[name].block(COLUMNS)], "coupling": 1, "draws": 500, "tune": 300}
    nuts, fast = (quick_fit(X, y, inference=route, **options) for route in ("nuts", "fast"))
    assert [clf._diagnosis.inference for clf in (nuts, fast)] == ["nuts", "fast"]
    assert nuts._diagnosis.max_rhat < 1.03
    assert np.abs(nuts.predict_proba(X) - fast.predict_proba(X)).mean() < 0.03
