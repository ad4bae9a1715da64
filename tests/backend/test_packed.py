import numpy as np
import pytest

from hybridbayes.backend.kernels.kernel import run
from hybridbayes.backend.tape import packed


@pytest.mark.parametrize("shape", [(1, 5, 203), (3, 8, 64)])
def test_packed_products_are_numpys_to_sixteen_bits(shape):
    (m, k, n), rng = shape, np.random.default_rng(0)
    lines = rng.uniform(-1, 1, (k, n)) * np.geomspace(1e-6, 1e3, k)[:, None]
    lines[1] = 0
    for routine, matrix in (packed.weigh, lines), (packed.project, lines.T):
        given = rng.normal(size=(m, len(matrix)))
        (found,) = run(routine, [given, *packed.pack(lines)], [(m, matrix.shape[1])])
        sizes = np.abs(lines).max(axis=1, keepdims=True) + 0 * lines
        bound = np.abs(given) @ (sizes if matrix is lines else sizes.T) / 2**15
        assert (np.abs(found - given @ matrix) <= bound).all()


def test_each_entry_is_rounded_to_the_nearest_of_its_own_lines_units():
    """In a sum, small lines hide behind large ones, and errors cancel."""
    lines = np.random.default_rng(0).uniform(-1, 1, (5, 203)) * np.geomspace(1e-6, 1e3, 5)[:, None]
    (weighed,) = run(packed.weigh, [np.eye(5), *packed.pack(lines)], [(5, 203)])
    (projected,) = run(packed.project, [np.eye(203), *packed.pack(lines)], [(203, 5)])
    largest = np.abs(lines).max(axis=1, keepdims=True)
    half_a_unit = largest / 32767 / 2
    single_precision = largest * np.finfo(np.float32).eps
    for found in weighed, projected.T:
        assert (np.abs(found - lines) <= half_a_unit + single_precision).all()
