import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from hybridbayes.backend.graphs import INTERPRETED, constant
from hybridbayes.backend.kernels.holes import index_holes, marginalize
from hybridbayes.backend.kernels.kernel import teach_pytensor
from hybridbayes.backend.kernels.softmax import summed_logsumexp, tiled


@pytest.mark.slow
def test_pytensors_numba_backend_compiles_the_kernels_of_the_feature_model():
    teach_pytensor()
    x = np.array([[1.0, np.nan], [np.nan, 2.0], [0.5, 1.0]])
    data = {"x": np.nan_to_num(x), "holes": index_holes(x), "where": np.arange(2)}
    a = pt.matrix()
    results = [
        *marginalize(a, a, {name: constant(value) for name, value in data.items()}),
        summed_logsumexp(a, constant(tiled(np.array([[1.0, 1, 1], [0, 1, 2]])))),
    ]
    found, expected = (
        pytensor.function([a], results, mode=mode)(np.eye(2) + 0.5)
        for mode in ("NUMBA", INTERPRETED)
    )
    for pair in zip(found, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-12)
