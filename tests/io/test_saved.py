import errno
import json
import resource
import subprocess
import sys
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hybridbayes as hb
from hybridbayes.io import netcdf

from ..helpers import Poisson, blobs, quick_fit


@pytest.fixture
def path(fitted, tmp_path):
    fitted.diagnose()  # so that the file holds the whole diagnosis, whatever a save would skip
    fitted.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def rewrite(path, change):
    tree = xr.load_datatree(path)
    change(tree.attrs)
    tree.to_netcdf(path, engine="h5netcdf")


def test_a_saved_fit_holds_no_rows_and_still_explains_itself(fitted, table, path):
    assert set(az.from_netcdf(path).children) == {"posterior", "sample_stats"}
    content = path.read_bytes()
    for value in table[0][["x0", "x1", "x2"]].to_numpy().ravel():
        assert value.tobytes() not in content
        assert repr(float(value)).encode() not in content

    loaded = hb.load(path)
    assert loaded.get_params() == fitted.get_params()
    assert loaded.diagnose() == fitted.diagnose()
    assert str(loaded.model_) == str(fitted.model_)
    pd.testing.assert_frame_equal(loaded.summary(), fitted.summary())
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.model_.sample()
    loaded.save(path)
    assert hb.load(path).diagnose() == fitted.diagnose()


def test_a_fit_saved_with_its_data_is_whole(fitted, path):
    fitted.save(path, include_data=True)
    loaded = hb.load(path)
    assert loaded.idata_.equals(fitted.idata_)
    assert loaded.model_.diagnose(loaded.idata_) == fitted.diagnose()


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_product([["a", "b"], range(20)], names=["site", "visit"]),
        pd.date_range("2020-03-10", periods=40, tz="Europe/Oslo", name="seen", unit="s"),
    ],
)
def test_the_index_comes_back(index, tmp_path):
    X, y, _ = blobs(40, n_labeled=40)
    quick_fit(X.set_axis(index), y, coupling=0).save(tmp_path / "fit.nc", include_data=True)
    with warnings.catch_warnings(action="ignore"):  # of Pareto k, from so few draws
        found = hb.load(tmp_path / "fit.nc").loo_proba().index
    assert (list(map(str, found)), found.names) == (list(map(str, index)), index.names)
    assert found.equals(index)


@pytest.mark.slow
def test_a_new_process_gives_identical_probabilities_without_compiling(fitted, table, path):
    table[0].to_json(path.with_suffix(".json"), double_precision=15)
    script = (
        "import sys, numpy, pandas, hybridbayes as hb\n"
        "clf = hb.load('fit.nc'); clf.diagnose()\n"
        "numpy.save('p.npy', clf.predict_proba(pandas.read_json('fit.json')))\n"
        "assert not hb.backend.compiling.c_function.cache_info().currsize\n"
        "assert not {'nutpie', 'pytensor.link.numba.dispatch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=path.parent, check=True)
    expected = fitted.predict_proba(pd.read_json(path.with_suffix(".json")))
    np.testing.assert_array_equal(np.load(path.parent / "p.npy"), expected)


@pytest.mark.parametrize(
    ("columns", "classes"),
    [
        (["a/b", "é ü", "<c>"], ("x/y", "ñ")),
        ([3, 1, 2], (7, 10)),
        (["chain", 0, "label"], (False, True)),
    ],
)
def test_any_names_survive(tmp_path, columns, classes):
    X, y, _ = blobs(classes=classes)
    X.columns = columns
    clf = quick_fit(X, y, hb.JoDiGClassifier)
    clf.save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.predict_proba(X.iloc[:, ::-1]), clf.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), clf.predict(X), strict=True)
    pd.testing.assert_frame_equal(loaded.partition_, clf.partition_)


def test_a_users_block_must_be_supplied(tmp_path):
    X, y, _ = blobs()
    X["n"] = np.arange(120) % 5
    clf = quick_fit(X, y, coupling=0, blocks=[Poisson(["n"])], class_prior={"no": 0.9, "yes": 0.1})
    clf.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match=r"block_types=\[Poisson\]"):
        hb.load(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc", block_types=[Poisson])
    assert loaded.get_params() == clf.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:50_000]), "truncated"),
        (lambda p: p.write_text("a,b\n1,2\n"), "not a saved hybridbayes fit"),
        (lambda p: p.write_text(""), "not a saved hybridbayes fit"),
        (lambda p: rewrite(p, dict.clear), "not a saved hybridbayes fit"),
        (lambda p: rewrite(p, lambda a: a.update(hybridbayes_format=99)), "newer.*Upgrade"),
        (lambda p: rewrite(p, lambda a: a.update(hybridbayes_state="{}")), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, spoil, message):
    spoil(path)
    with pytest.raises(ValueError, match=message):
        hb.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"Gaussian"', '"this.s"'), ('"Normal"', '"sample"'), ('"Scaler"', '"print"')],
)
def test_names_in_a_file_are_never_run(path, old, new):
    tree, state, _ = netcdf.read(path)
    assert old in json.dumps(state)
    netcdf.write(path, tree, json.loads(json.dumps(state).replace(old, new)))
    with pytest.raises(ValueError, match=new.strip('"')):
        hb.load(path)
    assert "this" not in sys.modules


def test_a_full_disk_is_an_os_error_and_leaves_the_earlier_file(fitted, path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            fitted.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_saving_a_wide_fit_skips_the_search_for_other_modes_and_says_so(tmp_path, monkeypatch):
    """With a learned coupling the draws would hold the other modes, and need no search."""
    clf = quick_fit(*blobs(1000, 150, 40)[:2], coupling=1, draws=10, tune=10, chains=1)
    monkeypatch.setattr(
        "hybridbayes.backend.target.Target.climb", lambda *_, **__: pytest.fail("it searched")
    )
    clf.save(tmp_path / "fit.nc")
    assert "not looked for" in str(hb.load(tmp_path / "fit.nc").diagnose())


def test_a_search_that_was_made_is_not_disowned(path):
    assert "not looked for" not in str(hb.load(path).diagnose())


@pytest.mark.parametrize("kind", [hb.HybridClassifier, hb.JoDiGClassifier])
@pytest.mark.parametrize("keep", [True, pd.Index(["x0"])], ids=["all", "named"])
def test_outliers_that_were_kept_stay_so(kind, keep, tmp_path):
    X, y, _ = blobs()
    X.loc[50, "x0"] = 500
    clf = quick_fit(X, y, kind, keep_outliers=keep)
    clf.save(tmp_path / "fit.nc", include_data=True)
    loaded = hb.load(tmp_path / "fit.nc")
    assert loaded.idata_["constant_data"]["x"].max() == 500
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    if keep is not True:
        with pytest.warns(UserWarning, match="1 in column 'x1'"):
            loaded.predict_proba(X.assign(x1=X.x0))
