"""A new part of the logits is one class, and one entry in `KINDS`."""

import numpy as np
import pymc as pm
import pytest

import hybridbayes as hb
from hybridbayes.model.priors import declare
from hybridbayes.model.terms import KINDS
from hybridbayes.model.terms.base import Term

from ..helpers import blobs, quick_fit


class Kink(Term):
    """The logits may bend at the first column's median."""

    name = "kink"

    @property
    def applies(self):
        return self.spec.has_own_weights

    def default_priors(self):
        return {"kink": hb.Prior("Normal", mu=0, sigma=5)}

    def calibrate(self, rows):
        return {"at": np.nanmedian(rows.raw[:, :1], axis=0)}

    def declare(self, earlier):
        bend = declare(self.spec.priors["kink"], "kink", ("contrast",))
        return {"weights": self.basis @ bend[:, None]}

    def report(self, params):
        pm.Deterministic("bend", params["weights"][:, 0], dims="class_")

    def design(self, raw):
        return np.nan_to_num(np.abs(raw[:, :1] - self.constants["at"])).T


@pytest.fixture
def kink():
    KINDS.append(Kink)
    yield
    KINDS.remove(Kink)


@pytest.mark.usefixtures("kink")
@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_a_new_term_is_sampled_diagnosed_and_saved(inference, tmp_path):
    X, new = blobs(200, 2, gap=0)[0], blobs(500, 2, gap=0, seed=1)[0]
    y = np.where(np.arange(200) < 80, X.x0.abs() > 0.7, None)
    clf = quick_fit(X, y, smooth=False, inference=inference)
    assert clf.score(new, new.x0.abs() > 0.7) > 0.85
    assert "kink" in str(clf.model_)
    assert clf.diagnose().logit_shares[0][0] == "kink"

    clf.save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.predict_proba(new), clf.predict_proba(new))
    assert (loaded.idata_["posterior"]["bend"].sel(class_=True) > 0).all()

    clf.idata_["posterior"]["bend"][0] += 100
    assert clf.model_.diagnose(clf.idata_).max_rhat > 1.5
