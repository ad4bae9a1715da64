import numpy as np
import pytest
from scipy import sparse

from hybridbayes.shapes.text.mixtures import Multinomial
from hybridbayes.shapes.text.rivals import fit_rival


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_class_of_one_label_does_not_stand_out_on_that_row(n_classes):
    """The words are noise, so no row's own class should be above its other classes."""
    bags = sparse.csr_array(np.random.default_rng(0).poisson(0.1, (200, 100)).astype(float))
    _, logits = fit_rival(Multinomial, bags, np.eye(200, n_classes), np.arange(200), None)
    own = logits[:n_classes].diagonal()
    assert (own <= logits[:n_classes].mean(axis=1) + 1e-9).all()
    assert np.ptp(logits[n_classes:], axis=1).mean() > 1  # the other rows are not silenced
