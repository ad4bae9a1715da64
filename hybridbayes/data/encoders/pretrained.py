"""Text through a pretrained sentence encoder. ONNX Runtime runs no code of a model's."""

import hashlib
import json
import os
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from .base import Reading
from .text import Words, leading_axes
from .words import read_texts

_FILES = ["tokenizer.json", "onnx/model.onnx", "model.onnx", "1_Pooling/config.json"]
_PROBE = "A fixed sentence, whose vector tells 1 model from another."
_LONGEST, _BATCH, _MOST_KEPT = 256, 16, 300_000


@dataclass(frozen=True)
class Text:
    """Read a column with a pretrained sentence encoder, as a value in ``columns=``.

    It needs the ``text`` extra. The column's words are used too, as they are without it.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, which is downloaded once, or a folder. Either must hold
        ``tokenizer.json`` and an ONNX export.

    Examples
    --------
    >>> Text("sentence-transformers/all-MiniLM-L6-v2")
    Text(model='sentence-transformers/all-MiniLM-L6-v2')
    """

    model: str

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise ValueError(f"Text takes a model's name or folder, not {self.model!r}.")
        object.__setattr__(self, "model", os.fspath(self.model))


class Pretrained(Words):
    """Words, with the principal components of the texts' vectors as a second view."""

    kind = "pretrained"

    @classmethod
    def _learn_views(cls, name: Hashable, cells: pd.Series, reading: Reading) -> dict[str, Any]:
        if not isinstance(reading.option, Text):
            raise ValueError(f"For column {name!r}, name the model with hb.Text(model).")
        model = _load(reading.option.model)
        vectors = model.embed([text for text in read_texts(name, cells) if text] or [_PROBE])
        centre = vectors.mean(axis=0)
        found = {"centre": centre, "components": leading_axes(vectors - centre)}
        return found | {"model": reading.option.model, "fingerprint": model.fingerprint}

    def _views(self, cells: pd.Series | None, bags: Any) -> dict[str, np.ndarray]:
        state, words = self.state, super()._views(cells, bags)
        if cells is None:  # words added to the average text leave its meaning as it is
            return {
                "meanings": np.tile(
                    np.eye(1, state["components"].shape[1]), (1 + len(bags.rows.data), 1)
                )
            } | words
        model, texts = _load(state["model"]), read_texts(self.name, cells)
        ours, theirs = state["fingerprint"], model.fingerprint
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-3):
            raise ValueError(
                f"{state['model']!r} is now another model than the one that column {self.name!r} "
                "was fitted with. Restore that one, or fit again."
            )
        scores = (model.embed(texts) - state["centre"]) @ state["components"]
        return {"meanings": scores * np.c_[list(map(bool, texts))]} | words

    def describe(self) -> str:
        return f"{self.name} ({self.state['model']})"


class _Model:
    """It keeps each text's vector, so that refits and predictions need not work it out again."""

    def __init__(self, folder: Path, graph: Path) -> None:
        import onnxruntime
        import tokenizers

        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / _FILES[0]))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # 1.0
        pooling = folder / _FILES[-1]
        self._first = pooling.exists() and json.loads(pooling.read_text()).get(
            "pooling_mode_cls_token"
        )
        self._kept: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self.fingerprint = self._run([_PROBE])[0]

    def embed(self, texts: list[str]) -> np.ndarray:
        """(text, dimension), each of length 1."""
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        found = {key: self._kept[key] for key in keys if key in self._kept}
        new = sorted(
            {k: t for k, t in zip(keys, texts, strict=True) if k not in found}.items(),
            key=lambda item: len(item[1]),
        )
        for start in tqdm(range(0, len(new), _BATCH), "Encoding texts", unit="batch", delay=2):
            names, batch = zip(*new[start : start + _BATCH], strict=True)
            found.update(vectors := dict(zip(names, self._run(list(batch)), strict=True)))
            self._kept.update(vectors)
        while len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return np.array([found[key] for key in keys], float).reshape(
            len(keys), len(self.fingerprint)
        )

    def _run(self, texts: list[str]) -> np.ndarray:
        tokens = [self._tokens(text) for text in texts]
        ids, mask = np.zeros((2, len(texts), max(map(len, tokens))), np.int64)
        for i, row in enumerate(tokens):
            ids[i, : len(row)], mask[i, : len(row)] = row, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        states = self._session.run(
            None, {i.name: given[i.name] for i in self._session.get_inputs()}
        )[0]
        pooled = states[:, 0] if self._first else np.einsum("ntd,nt->nd", states, mask.astype("f4"))
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    def _tokens(self, text: str) -> list[int]:
        """Without padding, and cut short before the mark that ends a text."""
        encoded = self._tokenizer.encode(text[: 20 * _LONGEST])
        ids = [int(i) for i, real in zip(encoded.ids, encoded.attention_mask, strict=True) if real]
        return ids[:-1][: _LONGEST - 1] + ids[-1:]


def _load(name: str) -> _Model:
    try:
        import huggingface_hub  # noqa: F401
        import onnxruntime  # noqa: F401
        import tokenizers  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"hb.Text needs {error.name}, from the text extra. In the clone, run "
            'pip install ".[text]".'
        ) from error
    folder = Path(name).expanduser()
    folder = folder if folder.is_dir() else _download(name)
    graphs = [folder / file for file in _FILES[1:3] if (folder / file).exists()]
    if not (graphs and (folder / _FILES[0]).exists()):
        raise ValueError(
            f"{name!r} lacks tokenizer.json or onnx/model.onnx. Name a model that has an ONNX "
            "export, such as 'Xenova/all-MiniLM-L6-v2', or export yours with optimum-cli."
        )
    return _open(folder, graphs[0], graphs[0].stat().st_mtime_ns)


@lru_cache(2)
def _open(folder: Path, graph: Path, changed: int) -> _Model:
    return _Model(folder, graph)


@cache
def _download(name: str) -> Path:
    """Its folder in the hub's cache. Xenova has ONNX copies of sentence-transformers' models."""
    from huggingface_hub import hf_hub_download

    for source in dict.fromkeys([name, name.replace("sentence-transformers/", "Xenova/")]):
        found = {}
        for file in _FILES:
            try:
                if file != "model.onnx" or "onnx/model.onnx" not in found:
                    found[file] = Path(hf_hub_download(source, file))
            except (OSError, ValueError):  # most models lack one of them
                continue
        if _FILES[0] in found and set(_FILES[1:3]) & set(found):
            return found[_FILES[0]].parent
    raise ValueError(
        f"{name!r} is no folder, and no model with tokenizer.json and an ONNX export could be "
        "downloaded by that name from the Hugging Face hub. Check the name and the connection, or "
        "pass a folder that holds those files."
    )
