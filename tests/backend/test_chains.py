import numpy as np
import pytest

import hybridbayes as hb
from hybridbayes.backend.chains import Chains, _Chain
from hybridbayes.backend.target import Target


def chains(table, spread=0.1, **options):
    density = Target(hb.hybrid_model(*table[:2], smooth=False).pymc).density
    usual = {"tune": 50, "chains": 2, "target_accept": 0.4, "seed": 0, "progressbar": False}

    def start(seed):
        return spread * np.random.default_rng(seed).normal(size=density.size)

    return Chains(density, start, **usual | options)


def test_resumed_chains_are_unbroken_ones_thinned_with_every_divergence(table):
    with chains(table, draws=4000, longest_stride=1) as sampler:
        points, stats = sampler.run(1)
    with chains(table, draws=1000, longest_stride=4) as sampler:
        for stride in (1, 2, 4):
            kept, thinned = sampler.run(stride)
            np.testing.assert_array_equal(kept, points[:, stride - 1 : 1000 * stride : stride])
    assert not np.array_equal(*points)
    np.testing.assert_array_equal(thinned["lp"], stats["lp"][:, 3::4])
    diverging = stats["diverging"].to_numpy().reshape(2, 1000, 4)
    assert (diverging.any(axis=2) & ~diverging[..., 3]).any()
    np.testing.assert_array_equal(thinned["diverging"], diverging.any(axis=2))
    assert thinned["n_steps"].sum() == stats["n_steps"].sum()


def test_chains_with_shorter_steps_are_new_ones_at_a_higher_target(table):
    with chains(table, draws=100, longest_stride=1) as sampler:
        sampler.run(1)
        sampler.shorten_steps()
        again, stats = sampler.run(1)
    with chains(table, draws=100, longest_stride=1, target_accept=2.4 / 3) as sampler:
        np.testing.assert_array_equal(again, sampler.run(1)[0])
    assert stats.attrs["target_accept"] == pytest.approx(0.8)


def test_a_chain_that_cannot_start_raises(table):
    with (
        pytest.raises(RuntimeError, match="initialization"),
        chains(table, spread=np.nan, draws=10, longest_stride=4) as sampler,
    ):
        sampler.run(1)


def test_progress_reaches_the_end_of_each_length(table, capsys):
    with chains(table, draws=100, longest_stride=4, progressbar=True) as sampler:
        sampler.run(1)
        assert "300/300" in capsys.readouterr().err
        sampler.run(2)
    assert "500/500" in capsys.readouterr().err


def test_chains_take_turns_under_a_limit_and_give_the_same_draws(table, monkeypatch):
    running, counts = set(), []
    set_going, stop_at = Chains._set_going, _Chain.stop_at

    def started(self, i):
        running.add(chain := set_going(self, i))
        counts.append(len(running))
        return chain

    def stopped(self, goal):
        if reached := stop_at(self, goal):
            running.remove(self)
        return reached

    monkeypatch.setattr(Chains, "_set_going", started)
    monkeypatch.setattr(_Chain, "stop_at", stopped)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    points = {}
    for limit in (1, 2):
        monkeypatch.setenv("OMP_NUM_THREADS", str(limit))
        with chains(table, chains=3, draws=200, longest_stride=2) as sampler:
            points[limit] = [sampler.run(stride)[0] for stride in (1, 2)]
        assert max(counts) == limit
    np.testing.assert_array_equal(points[1], points[2])
