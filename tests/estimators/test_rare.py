"""What the data barely show barely matters."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import blobs, quick_fit, slow_but

pytestmark = pytest.mark.filterwarnings("ignore:JoDiG takes")

X, Y, _ = blobs(300, gap=3)
NEW, _, TRUTH = blobs(1000, gap=3, seed=1)  # the best accuracy is .93
ROWS = np.arange(300)
DRAWS = 1000  # 100 leave an ESS near 20, and move an accuracy by as much as is allowed below

# A column that says nothing, and the value that few of its training rows have.
RARE = {
    "level": (np.where(ROWS == 150, "east", np.where(ROWS % 3, "north", "south")), "east"),
    "flag": (np.isin(ROWS, [100, 101]), True),
    "gap": (np.where(ROWS == 150, np.nan, ROWS % 3 > 0), np.nan),
    "nearly empty": (
        pd.Series([4.9, 5.0, 5.2], [4, 41, 43]).reindex(ROWS).to_numpy(),
        [4.9, 5.2, 5.2],
    ),
}


@cache
def clean_score(kind):
    return quick_fit(X, Y, kind, draws=DRAWS).score(NEW, TRUTH)


@pytest.mark.parametrize("kind", [hb.HybridClassifier, hb.JoDiGClassifier])
@pytest.mark.parametrize("name", RARE)
def test_what_is_rare_neither_swamps_nor_gets_a_wide_effect(kind, name):
    column, value = RARE[name]
    clf = quick_fit(X.assign(rare=column), Y, kind, draws=DRAWS)
    new = NEW.assign(rare=np.resize(value, 1000))
    assert clf.score(new, TRUTH) > clean_score(kind) - 0.05
    effects = clf.summary().filter(like="rare", axis=0)
    assert effects.empty == (name == "nearly empty")  # three cells are too few to be kept
    assert (effects["upper"] - effects["lower"] < 20).all()


@pytest.mark.parametrize(
    "covariance_type",
    slow_but(["shared", "per_class", "low_rank"], "shared"),
)
def test_a_nearly_empty_column_in_a_gaussian_block_does_not_swamp(covariance_type):
    clean = quick_fit(X, Y, blocks=[hb.Gaussian(covariance_type=covariance_type)]).score(NEW, TRUTH)
    blocks = [hb.Gaussian([*X, "rare"], covariance_type=covariance_type)]
    # That column's parameters mix slowly: 100 draws leave an R-hat over 1.1.
    clf = quick_fit(X.assign(rare=RARE["nearly empty"][0]), Y, blocks=blocks, draws=1000, tune=300)
    assert clf.score(NEW.assign(rare=np.resize([4.9, 5.2, 5.2], 1000)), TRUTH) > clean - 0.05


def test_whitening_resists_gaps_and_far_off_rows():
    def whitening(X):
        model = hb.hybrid_model(
            X, Y, blocks=[hb.Gaussian(list(X))], scaling="standardize", keep_outliers=True
        )
        return np.linalg.eigvalsh(model.joint.spec.constants["gaussian"]["whitening"])

    far = X.copy()
    far.iloc[200] = 1000  # with it, the columns' plain correlation is 0.9996
    for table in (X.assign(rare=RARE["nearly empty"][0]), far):
        assert whitening(table).max() < 1.5 * whitening(X).max()
