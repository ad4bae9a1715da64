import numpy as np

import hybridbayes as hb
from hybridbayes.sampling.nuts import run_nuts
from hybridbayes.sampling.target import Target


def test_a_stride_keeps_every_divergence(table):
    density = Target(hb.hybrid_model(*table[:2]).pymc).density
    options = {"tune": 50, "chains": 2, "target_accept": 0.4, "seed": 0, "progressbar": False}

    def start(seed):
        return np.random.default_rng(seed).normal(0, 0.1, density.size)

    points, stats = run_nuts(density, start, draws=400, **options)
    kept, thinned = run_nuts(density, start, draws=100, stride=4, **options)
    np.testing.assert_array_equal(kept, points[:, 3::4])
    np.testing.assert_array_equal(thinned["lp"], stats["lp"][:, 3::4])
    diverging = stats["diverging"].to_numpy().reshape(2, 100, 4)
    assert (diverging.any(axis=2) & ~diverging[..., 3]).any()
    np.testing.assert_array_equal(thinned["diverging"], diverging.any(axis=2))
    assert thinned["n_steps"].sum() == stats["n_steps"].sum()
