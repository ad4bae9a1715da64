"""A saved fit and a report hold no name that was planted in the rows, and no row's values."""

import base64
import json
import os
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial import distance

import hybridbayes as hb
from hybridbayes.io.netcdf import write_whole
from hybridbayes.shapes.geometry import Geometry
from hybridbayes.table.table import Table

from ..helpers import Poisson, quick_fit

MEASURES = ["a", "b", "c", "d"]
NOISE = {"copies": 0.0, "near copies": 1e-4, "weights": 0.0}


def clinic(kind):
    """80 patients, each with six like rows or with one heavy row."""
    rng, who = np.random.default_rng(0), np.repeat(np.arange(80), 1 if kind == "weights" else 6)
    people = rng.normal(size=(80, 4))
    cells = people[who] + NOISE[kind] * rng.normal(size=(len(who), 4))
    X = pd.DataFrame(5000 + 1000 * cells, columns=MEASURES)
    X["who"] = [f"planted{i}x" for i in who]
    X["doctor"] = [f"planted{i}dr" if i < 30 else f"common{i % 3}" for i in who]
    X["grade"] = pd.Categorical(X["doctor"].str.replace("dr", "g"), ordered=True)
    X["seldom"] = np.where(who < 2, X["a"] + 17, np.nan)
    filler = ["pain", "cough", "fever", "mild", "rash", "tired", "sleep", "well"]
    X["note"] = [" ".join(rng.choice(filler, 8)) + f" planted{i}rn" * int(i < 9) for i in who]
    X.index = [f"planted{i}row" for i in range(len(X))]
    y = np.where(who < 40, people[who, 0] > 0, None)
    weights = np.where(who == 50, 20_000, 6) if kind == "weights" else None
    return X, y, weights


@pytest.fixture(scope="module", params=list(NOISE))
def saved(request, tmp_path_factory):
    X, y, weights = clinic(request.param)
    beliefs = hb.OddsRatio("a", (5000, 6000), (1, 9))
    clf = hb.HybridClassifier(
        inference="fast", draws=50, beliefs=beliefs, random_state=0, progressbar=False
    )
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    with warnings.catch_warnings(action="ignore"):
        clf.fit(X, y, sample_weight=weights).save(path)
    return X, clf, path


def numbers_in(item):
    """Every number in a JSON value, those of packed arrays included."""
    if isinstance(item, dict) and item.get("type") == "packed":
        yield from np.frombuffer(base64.b64decode(item["value"]["data"]), item["value"]["dtype"])
    elif isinstance(item, dict | list):
        for part in item.values() if isinstance(item, dict) else item:
            yield from numbers_in(part)
    elif isinstance(item, int | float):
        yield item


def test_a_file_has_no_planted_name_or_exact_value(saved):
    X, _, path = saved
    tree = xr.load_datatree(path)
    arrays = [array.values for node in tree.subtree for array in node.variables.values()]
    words = str([tree.attrs, *(array.tolist() for array in arrays if array.dtype.kind in "OUS")])
    assert "common1" in words
    assert not re.findall(r"planted\w+", words)

    kept = np.array(list(numbers_in(json.loads(tree.attrs["hybridbayes_state"]))), dtype=float)
    kept = kept[np.isfinite(kept)]
    cells = X[[*MEASURES, "seldom"]].stack().dropna().to_numpy()
    assert np.abs(kept[kept > 100, None] - cells).min() > 1e-6
    assert "seldom" in dict(hb.load(path).posterior_.spec.schema.ignored)


def test_no_kept_point_is_a_row_once_its_scaling_is_undone(saved):
    X, _, path = saved
    spec, rows = hb.load(path).posterior_.spec, X[MEASURES].to_numpy()
    scalers = [column.scaler for column in spec.schema.columns[:4]]
    smooth, novelty = spec.term_constants["smooth"], spec.digests["novelty"]
    geometry = Geometry.among(smooth)
    _, linear, square = np.split(smooth["densities"][:, 1:], 3, axis=1)
    placed = [smooth["landmarks"][:, :4], -linear[:, :4] / square[:, :4] / 2]
    scaled = [points / geometry.stretch[:4] + geometry.centre[:4] for points in placed]
    scaled += [(novelty["centres"] + novelty["mean"])[:, :4], np.zeros((1, 4))]
    points = np.array([s.backward(z) for s, z in zip(scalers, np.vstack(scaled).T, strict=True)]).T
    points = np.vstack([points, spec.term_constants["beliefs"]["typical"][:, :4]])
    assert distance.cdist(points, rows).min() > 50  # a twentieth of a standard deviation

    for j, scaler in enumerate(scalers):
        people = scaler.forward(np.sort(X.groupby("who")[MEASURES[j]].mean()))
        knots = spec.term_constants["curves"][f"knots {j}"][0]
        np.testing.assert_allclose(knots, people.reshape(-1, 5).mean(axis=1), atol=5e-4)


def test_a_loaded_fit_predicts_the_same_and_quietly(saved):
    X, clf, path = saved
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(hb.load(path).predict_proba(X), clf.predict_proba(X))
        np.testing.assert_array_equal(hb.load(path).novelty(X), clf.novelty(X))


def test_a_report_has_no_planted_name_or_exact_value(saved, tmp_path):
    X, clf, _ = saved
    with warnings.catch_warnings(action="ignore"):
        clf.report(X, tmp_path / "report.html")
    page = re.sub(
        r"<svg.*?</svg>|base64,[^\"']*", "", (tmp_path / "report.html").read_text(), flags=re.S
    )
    assert not re.findall(r"planted\w+", (tmp_path / "report.html").read_text())
    assert not [cell for cell in X[MEASURES].stack() if f"{cell:.2f}" in page.replace(",", "")]


def towns(n_rare, each):
    """Three towns of 40 rows, and some small ones."""
    town = np.r_[np.repeat(["p", "q", "r"], 40), np.repeat([f"t{i}" for i in range(n_rare)], each)]
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(town)), "town": town})


@pytest.mark.parametrize(("n_rare", "each", "n_levels"), [(17, 1, 20), (18, 4, 4), (18, 5, 21)])
def test_only_a_column_of_many_levels_loses_its_rare_ones(n_rare, each, n_levels):
    assert len(Table(towns(n_rare, each)).schema.encoder("town").values) == n_levels


def test_pooled_levels_lose_their_rare_ones_and_a_declared_group_does_not():
    X = towns(150, 1).sample(frac=1, random_state=0)
    y = np.where(np.arange(len(X)) < 60, X["x"] > 0, None)
    pooled = quick_fit(X, y, coupling=0)
    assert pooled.idata_["posterior"]["town_level"].values.tolist() == ["(rare)", "p", "q", "r"]
    rare = pooled.predict_proba(pd.DataFrame({"x": 0.0, "town": ["t1", "t2", "new"]}))
    np.testing.assert_allclose(rare, rare[[0, 0, 0]])
    with pytest.raises(ValueError, match="5 distinct rows"):
        pooled.effect("town", values=["p", "t1"])
    grouped = hb.hybrid_model(X, y, blocks=[hb.Group("town")])
    assert set(grouped.pymc.coords["town_level"]) == set(X["town"][:60])


def test_a_block_of_ones_own_keeps_no_measurement():
    X = towns(1, 1).assign(x=lambda X: X["x"].abs())
    model = hb.hybrid_model(X, X["town"] == "p", blocks=[Poisson(["x"])])
    (stand_in,) = model._joint.spec.constants["poisson"]["stand_in"]
    assert stand_in == pytest.approx(np.sort(X["x"])[58:63].mean())


def test_a_file_is_drafted_beside_its_target_as_any_other_would_be(tmp_path, monkeypatch):
    drafts = []
    monkeypatch.setattr(
        os, "fsync", lambda _: drafts.extend(p.is_file() for p in tmp_path.iterdir())
    )
    write_whole(tmp_path / "fit.nc", memoryview(b"fit"))
    (tmp_path / "plain").write_bytes(b"")
    assert drafts == [True]
    assert (tmp_path / "fit.nc").stat().st_mode == (tmp_path / "plain").stat().st_mode
