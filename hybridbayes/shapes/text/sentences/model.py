"""A sentence encoder at work: texts in, vectors out."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from .graph import Graph
from .layers import Layer, unit_length
from .tokens import Tokenizer

PROBE = "A fixed sentence, whose vector tells 1 model from another."
_ROUNDING = 1e-3  # how far one model's vectors may differ between machines
_BATCH_TOKENS = 2048  # with padding; memory grows with this times the longest text
_MOST_VECTORS = 300_000  # in memory, which take half a gigabyte for a small model


class Model:
    """It keeps each text's vector, so that refits and predictions need not work it out again.

    The graph's `output` goes through the `layers`, and is then scaled to length 1.
    """

    def __init__(
        self, tokenizer: Tokenizer, graph: Graph, output: str, layers: Sequence[Layer]
    ) -> None:
        self._tokenizer = tokenizer
        self._graph = graph
        self._output = output
        self._layers = [*layers, unit_length]
        self._kept: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self.length = tokenizer.length
        self.fingerprint = self._run([tokenizer(PROBE)])[0]

    def has_fingerprint(self, vector: np.ndarray) -> bool:
        own = self.fingerprint
        return own.shape == vector.shape and np.allclose(vector, own, atol=_ROUNDING)

    def embed(self, texts: list[str]) -> np.ndarray:
        """(text, dimension), each of length 1, or 0 for a text without tokens."""
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        found = {key: self._kept[key] for key in keys if key in self._kept}
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        with tqdm(desc="Encoding texts", total=len(new), unit="text", delay=2) as progress:
            for batch in self._batches(new):
                vectors = dict(zip(batch, self._run(list(batch.values())), strict=True))
                found.update(vectors)
                self._kept.update(vectors)
                progress.update(len(batch))
        while len(self._kept) > _MOST_VECTORS:
            self._kept.popitem(last=False)
        nothing = np.zeros_like(self.fingerprint)
        rows = [found.get(key, nothing) for key in keys]
        return np.array(rows, float).reshape(len(keys), len(nothing))

    def _batches(self, texts: dict[bytes, str]) -> Iterator[dict[bytes, list[int]]]:
        """The tokens of texts that have some. Those of like length go together, to pad little."""
        batch: dict[bytes, list[int]] = {}
        longest = 0
        for key in sorted(texts, key=lambda key: len(texts[key])):
            tokens = self._tokenizer(texts[key])
            if not tokens:
                continue
            if batch and (len(batch) + 1) * max(longest, len(tokens)) > _BATCH_TOKENS:
                yield batch
                batch = {}
                longest = 0
            batch[key] = tokens
            longest = max(longest, len(tokens))
        if batch:
            yield batch

    def _run(self, texts: list[list[int]]) -> list[np.ndarray]:
        vectors = self._graph.run(texts, self._output)
        for layer in self._layers:
            vectors = [layer(vector) for vector in vectors]
        return [vector.astype(np.float32) for vector in vectors]
