"""The process and the machine that a fit finds itself in."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import numba
import numpy as np
import pytensor
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import hybridbayes as hb
from hybridbayes.backend import compiling
from hybridbayes.backend.compiling import c_function

from ..helpers import Poisson, blobs, quick_fit

FIT = """
import warnings, numpy as np, hybridbayes as hb
warnings.simplefilter("error")
warnings.simplefilter("ignore", hb.SamplingWarning)
truth = np.arange(100) % 2
X = np.random.default_rng(0).normal(3 * truth[:, None], 1, (100, 3))
X[5, 0] = np.nan
clf = hb.HybridClassifier(draws=50, tune=50, chains=2, random_state=0)
assert clf.fit(X, np.where(np.arange(100) < 20, truth, None)).score(X, truth) > 0.9
assert clf.predict_proba(X).dtype == clf.idata_["posterior"]["weights"].dtype == np.float64
clf.summary(), clf.diagnose()
"""


@pytest.mark.slow
def test_32_bit_floats_as_pytensors_default_change_nothing():
    X, y, _ = blobs()
    X = X.assign(n=np.arange(120) % 5).mask(np.eye(120, 4, dtype=bool))

    def results():
        clf = quick_fit(X, y, blocks=[Poisson(["n"])], draws=10, tune=10)
        clf.model_.sample_prior_predictive(3)
        clf.model_.sample_posterior_predictive(clf.idata_)
        return clf.predict_proba(X)

    with pytensor.config.change_flags(floatX="float32"):
        narrow = results()
        assert pytensor.config.floatX == "float32"
    np.testing.assert_array_equal(narrow, results(), strict=True)


@pytest.mark.slow
def test_32_bit_floats_from_the_start():
    flags = ",".join(filter(None, [os.environ.get("PYTENSOR_FLAGS"), "floatX=float32"]))
    subprocess.run(
        [sys.executable, "-c", FIT], env=os.environ | {"PYTENSOR_FLAGS": flags}, check=True
    )


def test_a_fit_leaves_the_blas_limits_as_it_found_them():
    X, y, _ = blobs()
    with threadpool_limits(2, user_api="blas"):
        before = [library["num_threads"] for library in threadpool_info()]
        quick_fit(X, y, draws=10, tune=10).predict_proba(X)
        assert [library["num_threads"] for library in threadpool_info()] == before


def answer(table):
    return 42


@pytest.fixture
def cache_hits(tmp_path, monkeypatch):
    """Compiles as a new process would, with the cache in `tmp_path`."""

    def compile_again():
        function = c_function.__wrapped__(answer)
        assert function.ctypes(0) == 42
        return function.cache_hits

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [compile_again(), compile_again()] == [0, 1]
    return compile_again


def test_a_change_in_any_file_of_the_backend_compiles_again(cache_hits, tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(compiling.__file__).parent, tmp_path / "backend", ignore=ignore)
    for change, hits in ("", 1), ("# upgraded", 0):
        with (copy / "kernels/inverse.py").open("a") as file:
            file.write(change)
        digest = runpy.run_path(copy / "compiling.py")["SOURCE_DIGEST"]
        monkeypatch.setattr(compiling, "SOURCE_DIGEST", digest)
        assert cache_hits() == hits


@pytest.mark.parametrize("kept", [0, 30])
@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_written_again(cache_hits, tmp_path, files, kept):
    (file,) = tmp_path.rglob(files)
    file.write_bytes(file.read_bytes()[:kept])
    assert [cache_hits(), cache_hits()] == [0, 1]


def test_the_version_is_the_installed_one():
    assert hb.__version__ == metadata.version("hybridbayes")


def test_ctrl_c_while_compiling_is_a_keyboard_interrupt(monkeypatch):
    def compile_as_llvm_does(function):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:  # in a callback from C, where it is lost
            raise RuntimeError("no compiled object yet") from None

    monkeypatch.setattr(numba, "cfunc", lambda *args, **options: compile_as_llvm_does)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            c_function(lambda table: 1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it sets permissions")
def test_a_read_only_install_with_no_home_imports_and_fits():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(hb.__file__).parent, root / "hybridbayes", ignore=ignore)
        for path in [root, *root.rglob("*")]:
            path.chmod(0o555)
        user = "nobody" if os.getuid() == 0 else None  # root can write anywhere
        env = {"HOME": str(root / "home"), "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
        script = FIT + f"assert hb.__file__.startswith({name!r})"
        try:
            subprocess.run(
                [sys.executable, "-c", script],
                cwd=root,
                env=env,
                check=True,
                user=user,
            )
        except PermissionError:
            pytest.skip("only root may run this Python")
        assert not list(root.rglob("__pycache__"))
