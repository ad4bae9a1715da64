import json
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hybridbayes as hb

from .helpers import Poisson, blobs, quick_fit

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def path(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def rewrite(path, change):
    tree = xr.load_datatree(path)
    change(tree.attrs)
    tree.to_netcdf(path, engine="h5netcdf")


def prior_on_epsilon(clf):
    return next(line for line in str(clf.model_).splitlines() if "epsilon" in line)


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


def test_a_new_process_gives_identical_probabilities_without_compiling(fitted, table, path):
    table[0].to_json(path.with_suffix(".json"), double_precision=15)
    script = (
        "import sys, numpy, pandas, hybridbayes as hb\n"
        "clf = hb.load('fit.nc'); clf.diagnose()\n"
        "numpy.save('p.npy', clf.predict_proba(pandas.read_json('fit.json')))\n"
        "assert not hb.backend.native._COMPILED"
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


def test_a_failed_save_leaves_the_earlier_file(fitted, path, monkeypatch):
    def fail_halfway(self, target, **options):
        Path(target).write_bytes(b"half")
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail_halfway)
    with pytest.raises(OSError, match="disk full"):
        fitted.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:50_000]), "truncated"),
        (lambda p: p.write_text("a,b\n1,2\n"), "not a saved hybridbayes fit"),
        (lambda p: p.write_text(""), "not a saved hybridbayes fit"),
        (lambda p: rewrite(p, dict.clear), "not a saved hybridbayes fit"),
        (lambda p: rewrite(p, lambda a: a.update(hybridbayes_format=3)), "newer.*Upgrade"),
        (lambda p: rewrite(p, lambda a: a.update(hybridbayes_state="{}")), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, spoil, message):
    spoil(path)
    with pytest.raises(ValueError, match=message):
        hb.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"Gaussian"', '"this.s"'), ('"LogNormal"', '"sample"'), ('"Scaler"', '"print"')],
)
def test_names_in_a_file_are_never_run(path, old, new):
    rewrite(path, lambda a: a.update(hybridbayes_state=a["hybridbayes_state"].replace(old, new)))
    with pytest.raises(ValueError, match=new.strip('"')):
        hb.load(path)
    assert "this" not in sys.modules


def test_format_1_opens_for_ever():
    """Never write this fixture again: users have files like it. It has every family."""
    clf = hb.load(FIXTURES / "format_1.nc", block_types=[Poisson])
    expected = json.loads((FIXTURES / "format_1.json").read_text())
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-9)
    np.testing.assert_allclose(clf.summary()["mean"], expected["effects"], rtol=1e-5)
    assert clf.diagnose().max_rhat == expected["max_rhat"]
    assert list(clf.partition_.block) == expected["partition"]


def test_format_1_keeps_its_normal_weights_when_saved_again(tmp_path):
    clf = hb.load(FIXTURES / "format_1.nc", block_types=[Poisson])
    clf.save(tmp_path / "fit.nc")
    again = hb.load(tmp_path / "fit.nc", block_types=[Poisson])
    assert "Normal(0, 1)" in prior_on_epsilon(clf) == prior_on_epsilon(again)
    pd.testing.assert_frame_equal(again.summary(), clf.summary())


def test_format_2_opens_for_ever():
    """Never write this fixture again. It is a default hybrid fit, saved with its rows."""
    clf = hb.load(FIXTURES / "format_2.nc")
    expected = json.loads((FIXTURES / "format_2.json").read_text())
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-9)
    np.testing.assert_allclose(clf.summary()["mean"], expected["effects"], rtol=1e-5)
    assert clf.diagnose().max_rhat == expected["max_rhat"]
    assert expected["epsilon"] in prior_on_epsilon(clf)
    assert len(clf.model_.pymc.observed_RVs) == 1
