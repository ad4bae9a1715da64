"""Files of every format."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import Poisson

FIXTURES = Path(__file__).parents[1] / "fixtures"


def effects(clf):
    """Those that the releases which wrote these files gave."""
    means = clf.summary()["mean"]
    return means[[not str(name).endswith("(missing)") for name in means.index]]


def prior_on_epsilon(clf):
    return next(line for line in str(clf.model_).splitlines() if "epsilon" in line)


def test_format_1_opens_for_ever():
    """Never write this fixture again: users have files like it. It has every family."""
    clf = hb.load(FIXTURES / "format_1.nc", block_types=[Poisson])
    expected = json.loads((FIXTURES / "format_1.json").read_text())
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-9)
    np.testing.assert_allclose(effects(clf), expected["effects"], rtol=1e-5)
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
    np.testing.assert_allclose(effects(clf), expected["effects"], rtol=1e-5)
    assert clf.diagnose().max_rhat == expected["max_rhat"]
    assert expected["epsilon"] in prior_on_epsilon(clf)
    assert len(clf.model_.pymc.observed_RVs) == 1


def test_format_3_opens_for_ever():
    """Never write this fixture again. It has a smooth part, a group and raters, and no rows."""
    clf = hb.load(FIXTURES / "format_3.nc")
    expected = json.loads((FIXTURES / "format_3.json").read_text())
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-9)
    np.testing.assert_allclose(clf.summary()["mean"], expected["effects"], rtol=1e-5)
    np.testing.assert_allclose(clf.novelty(X), expected["novelty"])
    assert clf.diagnose().max_rhat == expected["max_rhat"]


def test_columns_saved_without_limits_get_them_from_their_scale():
    clf = hb.load(FIXTURES / "format_2.nc")
    X = pd.DataFrame(json.loads((FIXTURES / "format_2.json").read_text())["rows"])
    column = next(c for c in clf.model_._joint.spec.schema.columns if c.continuous)
    clf.predict_proba(X.assign(**{column.name: column.scaler.mean + 50 * column.scaler.sd}))
    with pytest.warns(UserWarning, match=repr(column.name)):
        wild = clf.predict_proba(X.assign(**{column.name: 999999}))
    np.testing.assert_array_equal(wild, clf.predict_proba(X.assign(**{column.name: np.nan})))


def test_format_2_with_its_rows_is_whole_when_saved_again(tmp_path):
    clf = hb.load(FIXTURES / "format_2.nc")
    clf.save(tmp_path / "fit.nc", include_data=True)
    again = hb.load(tmp_path / "fit.nc")
    assert again.idata_.equals(clf.idata_)
    np.testing.assert_array_equal(again.model_._joint.rows.raw, clf.idata_["constant_data/x"])
    assert again.model_.diagnose(again.idata_).max_rhat >= clf.diagnose().max_rhat


def test_format_4_opens_for_ever():
    """Never write this fixture again. It has every encoder, ordered classes and a belief."""
    clf = hb.load(FIXTURES / "format_4.nc")
    expected = json.loads((FIXTURES / "format_4.json").read_text())
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-6)
    np.testing.assert_allclose(clf.novelty(X), expected["novelty"])
    assert clf.diagnose().max_rhat == expected["max_rhat"]


@pytest.mark.parametrize("version", [5, 6])
def test_later_formats_open_for_ever(version):
    """Never write these fixtures again. They have patches, missing cells and three classes."""
    clf = hb.load(FIXTURES / f"format_{version}.nc")
    expected = json.loads((FIXTURES / f"format_{version}.json").read_text())
    assert ("signal" in clf.idata_["posterior"]) == (version == 6)
    X = pd.DataFrame(expected["rows"])
    np.testing.assert_allclose(clf.predict_proba(X), expected["probabilities"], rtol=1e-6)
    assert clf.diagnose().max_rhat == expected["max_rhat"]


def test_a_smooth_part_without_patches_is_the_same_when_saved_again(tmp_path):
    X = pd.DataFrame(json.loads((FIXTURES / "format_4.json").read_text())["rows"])
    (clf := hb.load(FIXTURES / "format_4.nc")).save(tmp_path / "fit.nc")
    assert "patches" not in clf.idata_["posterior"]["kernel"]
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(X), clf.predict_proba(X)
    )


@pytest.mark.parametrize("version", [3, 5, 6])
def test_kernels_of_old_formats_survive_being_saved_again(version, tmp_path):
    expected = json.loads((FIXTURES / f"format_{version}.json").read_text())
    hb.load(FIXTURES / f"format_{version}.nc").save(tmp_path / "fit.nc")
    again = hb.load(tmp_path / "fit.nc")
    assert "clusters" in again.idata_["posterior"]["kernel"]
    p = again.predict_proba(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(p, expected["probabilities"], rtol=1e-6)


def test_a_tail_ess_that_was_never_measured_is_not_shown(tmp_path):
    hb.load(FIXTURES / "format_3.nc").save(tmp_path / "fit.nc")
    for path in FIXTURES / "format_3.nc", tmp_path / "fit.nc":
        diagnosis = hb.load(path).diagnose()
        assert diagnosis.min_tail_ess is None
        assert "tail" not in str(diagnosis)
        assert replace(diagnosis, max_rhat=1.0, min_ess=900, divergences=0).ok


def test_an_answer_for_which_an_old_file_kept_nothing_says_so():
    clf = hb.load(FIXTURES / "format_1.nc", block_types=[Poisson])
    X = pd.DataFrame(json.loads((FIXTURES / "format_1.json").read_text())["rows"])
    with pytest.raises(ValueError, match=r"earlier release.*for novelty\. Fit again"):
        clf.novelty(X)


def test_campaign_format_1_opens_for_ever():
    """Never write this fixture again. It has a "cannot say" and an audit."""
    expected = json.loads((FIXTURES / "campaign_1.json").read_text())
    campaign = hb.Campaign.load(FIXTURES / "campaign_1.zip", pd.DataFrame(expected["rows"]))
    assert campaign.finish(error=0.1).source.tolist() == expected["source"]
    assert campaign.finish(error=0.1).label.fillna("").tolist() == expected["label"]
    assert campaign.asked_.tolist() == expected["asked"]


def test_format_7_opens_for_ever():
    """Never write this fixture again. It has markup, dates with the day first, and rare levels."""
    clf = hb.load(FIXTURES / "format_7.nc")
    expected = json.loads((FIXTURES / "format_7.json").read_text())
    with pytest.warns(UserWarning, match="500"):
        p = clf.predict_proba(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(p, expected["probabilities"], rtol=1e-6)


def test_format_8_opens_for_ever():
    """Never write this fixture again. It has a text, a guess with its confidence, and a rule."""
    clf = hb.load(FIXTURES / "format_8.nc")
    expected = json.loads((FIXTURES / "format_8.json").read_text())
    p = clf.predict_proba(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(p, expected["probabilities"], rtol=1e-6)
    assert clf.columns["guess"] == hb.Guess(confidence="sure")
