"""Text through a pretrained encoder."""

import sys

import numpy as np
import pytest

import hybridbayes as hb

from ..helpers import quick_fit
from .columns import TRUTH, encoder_of, notes


@pytest.mark.slow
def test_a_pretrained_encoder(tmp_path, monkeypatch):
    from hybridbayes.data.encoders import pretrained

    texts = [
        f"My {a} {verb}."
        for verb in ("is hungry", "ran off", "is asleep", "is old")
        for a in ("dog", "car", "puppy", "truck", "cat", "van")
    ]
    y = np.where(np.arange(24) < 12, np.arange(24) % 2, None)
    columns = {"text": hb.Text("sentence-transformers/all-MiniLM-L6-v2")}
    clf = quick_fit(texts, y, columns=columns)
    new = ["The kitten purrs.", "A lorry needs diesel."]  # of no word that it has seen
    assert list(clf.predict(new)) == [0, 1]
    assert len(clf.summary())
    clf.save(tmp_path / "fit.nc")
    monkeypatch.setattr(pretrained._Model, "_run", lambda *_: pytest.fail("encoded a text again"))
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(new), clf.predict_proba(new)
    )
    model = pretrained._load(columns["text"].model)
    monkeypatch.setattr(model, "fingerprint", -model.fingerprint)
    with pytest.raises(ValueError, match="another model"):
        hb.load(tmp_path / "fit.nc").predict(new)


def test_a_missing_model_or_extra_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="ONNX"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[text\]"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})
