"""Text through a pretrained sentence encoder."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...table.encoders.base import Reading
from ...table.encoders.words import read_texts
from .column import ShiftedBags, Words
from .sentences.loading import load
from .sentences.model import PROBE, Model
from .topics import N_MEANINGS, Matrix, Views, leading_axes


@dataclass(frozen=True)
class Text:
    """Read a column with a pretrained sentence encoder, as a value in ``columns=``.

    It needs the ``text`` extra. The column's words are used too, as they are without it.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, which is downloaded once, or a folder. Either must hold
        ``tokenizer.json`` and an ONNX export. Its own pooling, Dense layers, default prompt and
        length are used. A model that needs anything else is refused.
    revision : str, optional
        A commit, tag or branch on the hub, which is kept with the fit. By default, the newest.

    Examples
    --------
    >>> Text("sentence-transformers/all-MiniLM-L6-v2")
    Text(model='sentence-transformers/all-MiniLM-L6-v2', revision=None)
    """

    model: str
    revision: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise ValueError(f"Text takes a model's name or folder, not {self.model!r}.")
        if not isinstance(self.revision, str | None) or self.revision == "":
            raise ValueError(f"revision takes a commit, tag or branch, not {self.revision!r}.")
        object.__setattr__(self, "model", os.fspath(self.model))


class Pretrained(Words):
    """Words, with the principal components of the texts' vectors as a second view."""

    kind = "pretrained"

    @classmethod
    def takes(cls, option: Any) -> bool:
        return isinstance(option, Text)

    @classmethod
    def _learn_views(cls, name: Hashable, cells: pd.Series, reading: Reading) -> dict[str, Any]:
        if not isinstance(reading.option, Text):
            raise ValueError(f"For column {name!r}, name the model with hb.Text(model).")
        model = load(reading.option.model, reading.option.revision)
        texts = read_texts(name, cells)
        written = np.flatnonzero([bool(text) for text in texts])
        if len(written):
            vectors = model.embed([texts[row] for row in written])
            originals = reading.originals_of(cells)[written]
        else:  # any sentence gives the state its shapes
            vectors = model.embed([PROBE])
            originals = np.zeros(1, int)
        centre = vectors.mean(axis=0)
        return {
            "centre": centre,
            "components": leading_axes(vectors - centre, originals, N_MEANINGS),
            "model": reading.option.model,
            "revision": reading.option.revision,
            "fingerprint": model.fingerprint,
            "most_tokens": model.length,
        }

    def _views(self, cells: pd.Series, bags: Matrix) -> Views:
        state = self.state
        model = self._fitted_model()
        if model is None:
            raise ValueError(
                f"{state['model']!r} is now another model than the one that column {self.name!r} "
                "was fitted with. Restore that one, or fit again."
            )
        texts = self._texts(cells)
        scores = (model.embed(texts) - state["centre"]) @ state["components"]
        written = np.array([bool(text) for text in texts], dtype=bool)
        return {"meanings": scores * written[:, None]} | self._topics(bags)

    def _views_of_average(self, bags: ShiftedBags) -> Views:
        """Added words leave the meaning as it is, so any one meaning serves for all."""
        meanings = np.zeros((bags.rows.shape[0], self.state["components"].shape[1]))
        meanings[:, 0] = 1
        return {"meanings": meanings} | self._topics(bags)

    def _fitted_model(self) -> Model | None:
        """The model that was named, unless it has changed since the fit."""
        state = self.state
        model = load(state["model"], state["revision"])
        same = model.has_fingerprint(state["fingerprint"]) and model.length == state["most_tokens"]
        return model if same else None

    def describe(self) -> str:
        pinned = f" at {self.state['revision']}" if self.state["revision"] else ""
        return f"{self.name} ({self.state['model']}{pinned})"
