"""Text through a pretrained sentence encoder."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...table.distinct import enough_distinct
from ...table.encoders.base import Clue, Guessed, Reading, Supervision
from ...table.encoders.confidence import learn_steps, rank
from ...table.encoders.words import read_texts
from .column import ShiftedBags, Words
from .names import nearest, wordings
from .sentences.loading import load
from .sentences.model import PROBE, Model
from .topics import N_MEANINGS, Matrix, Views, leading_axes


@dataclass(frozen=True)
class Text:
    """Read a column with a pretrained sentence encoder, as a value in ``columns=``.

    It needs the ``text`` extra. The column's words are used too, as they are without it. The
    class whose name is nearest to a text counts as a guess, as far as the labels bear that out.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, which is downloaded once, or a folder. Either must hold
        ``tokenizer.json`` and an ONNX export. Its own pooling, Dense layers, default prompt and
        length are used. A model that needs anything else is refused.
    revision : str, optional
        A commit, tag or branch on the hub, which is kept with the fit. By default, the newest.
    descriptions : dict of class to str, optional
        Words to compare the texts with in place of a class's name. A name that means nothing,
        such as a number or a letter, is never guessed without one.

    Examples
    --------
    >>> Text("sentence-transformers/all-MiniLM-L6-v2")
    Text(model='sentence-transformers/all-MiniLM-L6-v2', revision=None, descriptions=None)
    """

    model: str
    revision: str | None = field(default=None, kw_only=True)
    descriptions: Mapping[Any, str] | None = field(default=None, kw_only=True, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise ValueError(f"Text takes a model's name or folder, not {self.model!r}.")
        if not isinstance(self.revision, str | None) or self.revision == "":
            raise ValueError(f"revision takes a commit, tag or branch, not {self.revision!r}.")
        object.__setattr__(self, "model", os.fspath(self.model))
        if self.descriptions is not None:
            object.__setattr__(self, "descriptions", _read_descriptions(self.descriptions))


def _read_descriptions(given: Any) -> dict[Any, str]:
    if not isinstance(given, Mapping | pd.Series):
        raise ValueError(
            f"descriptions takes a dict such as {{'refund': 'wants money back'}}, not {given!r}."
        )
    for name, words in given.items():
        if not isinstance(words, str) or not words.strip():
            raise ValueError(f"descriptions needs some words for {name!r}, not {words!r}.")
    return dict(given.items())


class Pretrained(Words):
    """Words, with the principal components of the texts' vectors as a second view.

    Where the classes have `names` that mean something, the nearest is a guess.
    """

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
            "descriptions": reading.option.descriptions,
        }

    def guess(self, cells: pd.Series, classes: Sequence[Any]) -> Guessed | None:
        names = self._names(classes)
        return None if names is None else Guessed(list(classes), *self._nearest(cells, names))

    def _names(self, classes: Sequence[Any]) -> dict[str, Any] | None:
        """The `classes` that have words, as positions, and their `vectors`, if there are two."""
        worded = wordings(classes, self.state["descriptions"])
        if len(worded) < 2:
            return None
        vectors = self._checked_model().embed(list(worded.values()))
        return {"classes": np.array(list(worded)), "vectors": vectors}

    def _nearest(self, cells: pd.Series, names: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        texts = self._texts(cells)
        written = np.array([bool(text) for text in texts], dtype=bool)
        vectors = self._checked_model().embed(texts) * written[:, None]
        return nearest(vectors, names["vectors"], names["classes"])

    def _learn_clues(
        self, cells: pd.Series, supervision: Supervision, reading: Reading
    ) -> dict[str, Any]:
        names = self._names(supervision.names)
        if names is None:
            return super()._learn_clues(cells, supervision, reading)
        codes, leads = self._nearest(cells, names)
        originals = self._corpus(cells, reading).originals
        if not enough_distinct(originals[codes >= 0]):
            return super()._learn_clues(cells, supervision, reading)
        supervision = supervision._replace(guesses=(*supervision.guesses, (self.name, codes)))
        names["steps"] = learn_steps(leads, originals)
        return super()._learn_clues(cells, supervision, reading) | {"names": names}

    @property
    def clues(self) -> list[Clue]:
        if "names" not in self.state:
            return super().clues
        return [*super().clues, Clue("class", self.name, 1), Clue("confidence", self.name, 1)]

    def _clue_outputs(self, bags: Any, cells: pd.Series | None) -> list[np.ndarray]:
        outputs = super()._clue_outputs(bags, cells)
        if "names" not in self.state:
            return outputs
        if cells is None:  # added words leave the nearest name as it is
            return [*outputs, np.full((bags.rows.shape[0], 2), np.nan)]
        codes, leads = self._nearest(cells, self.state["names"])
        return [*outputs, codes, rank(leads, self.state["names"]["steps"])]

    def _checked_model(self) -> Model:
        model = self._fitted_model()
        if model is None:
            raise ValueError(
                f"{self.state['model']!r} is now another model than the one that column "
                f"{self.name!r} was fitted with. Restore that one, or fit again."
            )
        return model

    def _views(self, cells: pd.Series, bags: Matrix) -> Views:
        state = self.state
        model = self._checked_model()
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
        guessing = ", which guesses by the classes' names" if "names" in self.state else ""
        return f"{self.name} ({self.state['model']}{pinned}{guessing})"
