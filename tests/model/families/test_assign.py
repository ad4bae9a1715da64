import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ...helpers import Poisson, blobs


@pytest.fixture
def mixed():
    X, y, _ = blobs(60)
    return X.assign(flag=[0, 1, 1] * 20, word=list("abc") * 20, n=np.arange(60) % 12), y


def layout(model):
    return {block.name: list(block.columns) for block in model._joint.spec.blocks}


def test_default_blocks(mixed):
    X, y = mixed
    assert layout(hb.hybrid_model(X.assign(short=[0, 0, 1, 2] * 15), y)) == {
        "discriminative": ["flag", "word", "short"],
        "gaussian": ["x0", "x1", "x2", "n"],
    }


def test_a_block_without_columns_takes_the_unnamed_continuous_ones(mixed):
    model = hb.hybrid_model(
        *mixed, blocks=[hb.StudentT(), hb.Counts(["n"]), hb.Discriminative("x0")]
    )
    assert layout(model) == {
        "discriminative": ["x0", "flag", "word"],
        "studentt": ["x1", "x2"],
        "counts": ["n"],
    }


def test_blocks_of_one_kind_get_distinct_names(mixed):
    model = hb.hybrid_model(*mixed, blocks=[hb.Gaussian(["x0"]), hb.Gaussian(["x1"], name="own")])
    assert list(layout(model)) == ["discriminative", "gaussian", "own", "gaussian_2"]


def test_arrays_are_named_by_position(mixed):
    X, y = mixed
    model = hb.hybrid_model(X.to_numpy(), y, blocks=[hb.Categorical([3, 4])])
    assert layout(model) == {"categorical": [3, 4], "gaussian": [0, 1, 2, 5]}


@pytest.mark.parametrize(("width", "kind"), [(64, "shared"), (65, "low_rank")])
def test_wide_tables_get_a_low_rank_covariance(width, kind):
    assert f"covariance_type='{kind}'" in str(hb.hybrid_model(*blobs(40, width)[:2]))


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([hb.Gaussian(["x9"])], "'x9', which X does not have"),
        ([hb.Gaussian(["x0"]), hb.StudentT(["x0"])], "'x0' is named twice"),
        ([hb.Gaussian(["x0", "x0"])], "'x0' is named twice"),
        ([hb.Counts(["x1"])], "'x1' is in a Counts block"),
        ([hb.Gaussian(["word"])], "'word' should hold numbers"),
        ([Poisson(["minus"])], "'minus' holds -1, which is outside the support"),
        ([hb.Counts(["minus"])], "'minus' is in a Counts block but holds -1"),
        ([hb.Gaussian(), hb.StudentT()], "Only one"),
        ([hb.Gaussian(["x0"], name="a"), hb.Counts(["n"], name="a")], "'a' is taken"),
        ([hb.Block(["x0"])], "must define parameter_shapes"),
        (["x0"], "list of blocks"),
    ],
)
@pytest.mark.parametrize("builder", [hb.hybrid_model, hb.jodig_model])
def test_wrong_blocks_are_named(mixed, builder, blocks, message):
    X, y = mixed
    with pytest.raises(ValueError, match=message):
        builder(X.assign(minus=X.n - 1), y, blocks=blocks)


def test_a_users_density_of_the_wrong_shape_is_refused(mixed):
    class Summed(Poisson):
        def log_density(self, x, params):
            return super().log_density(x, params).sum(axis=2)

    with pytest.raises(ValueError, match=r"must return \(row, class, column\)"):
        hb.hybrid_model(*mixed, blocks=[Summed(["n"])])


def test_blocks_are_immutable_values():
    block = hb.Gaussian(pd.Index(["a", "b"]), covariance_type="diagonal")
    assert block == copy.deepcopy(block) == pickle.loads(pickle.dumps(block))
    assert block != hb.Gaussian(["a", "b"])
    assert repr(block) == "Gaussian(['a', 'b'], covariance_type='diagonal')"
    with pytest.raises(AttributeError, match="immutable"):
        block.columns = ["c"]


def test_wrong_options_of_blocks_are_named():
    with pytest.raises(ValueError, match="covariance_type"):
        hb.Gaussian(covariance_type="full")
    with pytest.raises(ValueError, match="n_components"):
        hb.Mixture(n_components=0)
    with pytest.raises(ValueError, match="name"):
        hb.StudentT(name="a/b")
