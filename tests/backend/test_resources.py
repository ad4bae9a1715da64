import threading

import numpy as np
import psutil
import pytest

import hybridbayes as hb
from hybridbayes.backend import resources

from ..helpers import blobs, quick_fit


@pytest.mark.parametrize(
    ("limit", "expected"), [("3", 3), ("2,1", 2), ("64", 8), ("", 8), ("0", 8), ("all", 8)]
)
def test_threads_keep_to_the_limit_and_the_cores(monkeypatch, limit, expected):
    monkeypatch.setattr(resources, "cpu_count", lambda: 8)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert (resources.n_threads(100), resources.n_threads(1)) == (expected, 1)


def test_a_fit_and_its_predictions_start_one_thread_at_a_time_under_a_limit(monkeypatch):
    X, y, _ = blobs()
    names, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda t: (names.append(t.name), start(t)))

    def results(limit):
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        clf = quick_fit(X, y, inference="fast", smooth=False, draws=10, tune=10)
        return clf.predict_proba(X.iloc[np.arange(20_000) % len(X)])

    alone = results("1")
    assert {name.rsplit("_")[-1] for name in names if "Pool" in name} == {"0"}
    np.testing.assert_array_equal(alone, results("4"))


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    return write


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"own": "0::/", "memory.max": 1000}, 1000),
        ({"own": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": 1000}, 1000),
        ({"own": "5:cpu:/\n4:memory:/docker/a", "memory/memory.limit_in_bytes": 1000}, 1000),
        ({"own": "4:memory:/", "memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        ({}, None),
    ],
)
def test_memory_is_the_lowest_limit(cgroups, files, expected):
    cgroups(files)
    assert resources.memory() == (expected or psutil.virtual_memory().total)


def test_draws_too_large_for_a_container_are_refused(cgroups):
    cgroups({"own": "0::/", "memory.max": 1000})
    with pytest.raises(MemoryError, match="GB of memory"):
        hb.HybridClassifier().fit(*blobs()[:2])
