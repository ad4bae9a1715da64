import numpy as np
import pytest

import hybridbayes as hb

from ..blocks.families import CASES, COLUMNS, table_for
from ..helpers import quick_fit


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_family_is_sampled_by_each_route(name):
    X, y, _ = table_for(CASES[name], 240, 90)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    # A tie that may vanish lets the clusters swap, which short chains cannot average over.
    tight = hb.Prior("Beta", alpha=4, beta=1)
    options = {"blocks": [CASES[name].block(COLUMNS)], "coupling": tight, "draws": 500, "tune": 300}
    nuts, fast = (quick_fit(X, y, inference=route, **options) for route in ("nuts", "fast"))
    assert [clf.diagnose().inference for clf in (nuts, fast)] == ["nuts", "fast"]
    assert nuts.diagnose().max_rhat < 1.2
    # These clusters overlap, so the fast route may be poor, but then its check must own up to it.
    gap = np.abs(nuts.predict_proba(X) - fast.predict_proba(X)).mean()
    assert gap < max(0.04, fast.diagnose().approximation_error)
