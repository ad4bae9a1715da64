"""Labels, weights and groups are paired with rows by one rule."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.labels.given import read_y
from hybridbayes.labels.groups import read_groups, training_weights
from hybridbayes.table.weights import read_weights

from ..helpers import blobs

NAMES = list("abcd")
TABLES = {
    "frame": pd.DataFrame({"x": [0.1, 0.4, 2.2, 2.5]}, NAMES),
    "texts": pd.Series(["one fish", "two fish", "red fish", "blue fish"], NAMES),
}
READERS = {
    "y": lambda X, values: read_y(values).check_goes_with(X),
    "weights": lambda X, values: read_weights(X, values, "weights"),
    "by": read_groups,
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", READERS)
def test_values_for_other_rows_are_refused(table, name):
    X, values = TABLES[table], pd.Series([1, 2, 1, 2], NAMES)
    READERS[name](X, values)
    READERS[name](X, values.to_numpy())
    with pytest.raises(ValueError, match=rf"different indexes.*{name}\.reindex"):
        READERS[name](X, values[::-1])
    with pytest.raises(ValueError, match=r"different lengths.*each of the 4 rows, but has 3"):
        READERS[name](X, values[:3])


def test_values_follow_a_fits_rows_which_are_reordered_and_may_be_dropped():
    X, y, _ = blobs()
    X.iloc[50] = np.nan

    def weights(table, values):
        joint = hb.hybrid_model(table, y[::-1], coupling=0)._joint
        return training_weights(joint.spec.schema, joint.rows, joint.spec.n_empty, values)

    named = pd.Series(np.arange(120.0), [f"p{i}" for i in range(120)])
    expected = np.r_[100:120, :50, 51:100]
    np.testing.assert_array_equal(weights(X.set_axis(named.index), named), expected)
    np.testing.assert_array_equal(weights(X.to_numpy(), named), expected)
    with pytest.raises(ValueError, match="different indexes"):
        weights(X, named.reset_index(drop=True)[::-1])
    with pytest.raises(ValueError, match="each of the 120 rows"):
        weights(X, named[1:])
