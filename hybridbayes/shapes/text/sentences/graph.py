"""A model's ONNX export, which ONNX Runtime runs."""

import importlib
import os
from types import ModuleType

import numpy as np

from ....backend.resources import n_threads
from .files import Files

WHOLE_TEXT = "sentence_embedding"  # the output of an export that includes the later layers
_EACH_TOKEN = "last_hidden_state", "token_embeddings"
_INPUTS = "input_ids", "attention_mask", "token_type_ids", "position_ids"
_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32, "tensor(bool)": np.bool_}


def import_extra(name: str) -> ModuleType:
    """A library of the text extra."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this as it is imported
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"hb.Text needs {error.name}, from the text extra. In the clone, run "
            'pip install ".[text]".'
        ) from error


class Graph:
    """From tokens to a vector for each of them or, in some exports, for the whole text."""

    def __init__(self, files: Files) -> None:
        runtime = import_extra("onnxruntime")
        runtime.disable_telemetry_events()  # in case it had been imported already
        options = runtime.SessionOptions()
        options.intra_op_num_threads = n_threads(os.cpu_count() or 1)
        path = files.graph()
        try:
            session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise files.refusal(f"ONNX Runtime cannot open its export ({error})") from error
        self._files = files
        self._session = session
        inputs = session.get_inputs()
        self._inputs: dict[str, type] = {i.name: _TYPES.get(i.type, np.int64) for i in inputs}
        # Without a mask it would read the padding, and some exports take one text only.
        self._singly = "attention_mask" not in self._inputs or inputs[0].shape[:1] == [1]
        if unknown := [name for name in self._inputs if name not in _INPUTS]:
            raise files.refusal(f"its export takes an input {unknown[0]!r} besides the tokens")
        self.outputs: list[str] = [output.name for output in session.get_outputs()]

    @property
    def token_output(self) -> str | None:
        """The output that has a vector for each token, if any has."""
        named = [name for name in self.outputs if name in _EACH_TOKEN]
        others = [name for name in self.outputs if name not in (WHOLE_TEXT, "logits")]
        return next(iter(named + others), None)

    def run(self, texts: list[list[int]], output: str) -> list[np.ndarray]:
        """For each text's tokens, the (token, dimension) vectors or the whole text's vector."""
        if len(texts) > 1 and self._singly:
            return [self.run([tokens], output)[0] for tokens in texts]
        ids, mask = np.zeros((2, len(texts), max(map(len, texts))), np.int64)
        for i, tokens in enumerate(texts):
            ids[i, : len(tokens)] = tokens
            mask[i, : len(tokens)] = 1
        positions = np.indices(ids.shape)[1]
        given = dict(zip(_INPUTS, (ids, mask, np.zeros_like(ids), positions), strict=True))
        inputs: dict[str, np.ndarray] = {
            name: given[name].astype(dtype) for name, dtype in self._inputs.items()
        }
        try:
            found = self._session.run([output], inputs)[0].astype(np.float32)
        except Exception as error:
            reason = f"its export fails on a text of {ids.shape[1]} tokens ({error})"
            raise self._files.refusal(reason) from error
        if output == WHOLE_TEXT:
            return list(found)
        if found.shape[:-1] != ids.shape:
            raise self._files.refusal(f"its output {output!r} has no vector for each token")
        return [vectors[: len(tokens)] for vectors, tokens in zip(found, texts, strict=True)]
