"""What a model may assume of its labels, for each way of gathering them."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.estimators.builders import build
from hybridbayes.estimators.options import ModelOptions
from hybridbayes.io.schema import decode, encode

from ..helpers import blobs

X, Y, TRUTH = blobs(classes=(0, 1))
SHARES = {0: 0.6, 1: 0.4}
POSITIVES = np.where(Y == 1, 1, None)
QUESTIONS = [
    "covers_every_class",
    "counts_show_shares",
    "shares_from_clusters",
    "pins_mean_probability",
    "may_be_wrong",
    "silence_is_evidence",
]
# y, the options, whether the labels are sure, and the questions whose answer is yes.
WAYS = {
    "random": (Y, {}, True, {"covers_every_class", "counts_show_shares"}),
    "a set": ([{0, 2}, *Y[1:]], {}, False, {"covers_every_class", "counts_show_shares"}),
    "by class": (
        Y,
        {"label_sampling": "by_class"},
        True,
        {"covers_every_class", "shares_from_clusters"},
    ),
    "known shares": (Y, {"class_prior": SHARES}, True, {"covers_every_class"}),
    "noise": (
        Y,
        {"label_noise": "learn"},
        False,
        {"covers_every_class", "counts_show_shares", "may_be_wrong"},
    ),
    "raters": (
        pd.DataFrame({"a": Y, "b": Y}),
        {},
        False,
        {"covers_every_class", "counts_show_shares", "may_be_wrong"},
    ),
    "positives": (POSITIVES, {"label_sampling": "positives"}, False, {"silence_is_evidence"}),
    "positives of a known share": (
        POSITIVES,
        {"label_sampling": "positives", "class_prior": SHARES},
        False,
        {"silence_is_evidence", "pins_mean_probability"},
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_gives_its_answers_before_and_after_saving(way):
    y, options, sure, expected = WAYS[way]
    joint = hb.hybrid_model(X, y, smooth=False, **options)._joint
    for gathering in joint.spec.gathering, decode(encode(joint.spec)).gathering:
        assert {name for name in QUESTIONS if getattr(gathering, name)} == expected
        assert gathering.labels_are_sure(joint.rows) == sure
        assert gathering.may_speak_for_other_rows


def test_a_campaigns_picks_do_not_speak_for_other_rows():
    spec = build(X, Y, ModelOptions(coupling=0), picked=True).joint.spec
    assert not spec.gathering.may_speak_for_other_rows
    assert encode(spec)["value"]["picked"] is True
