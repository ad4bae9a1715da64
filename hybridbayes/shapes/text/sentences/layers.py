"""What makes one vector of a text's tokens: pooling, and the layers that follow it."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from .files import Files
from .graph import WHOLE_TEXT, import_extra

type Layer = Callable[[np.ndarray], np.ndarray]

# Older models have a flag for each mode. The vectors of several are joined in this order.
_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# Each takes the (token, dimension) vectors, and the tokens' places in the text, counted from 1.
_MODES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cls": lambda x, places: x[0],
    "max": lambda x, places: x.max(axis=0),
    "mean": lambda x, places: x.mean(axis=0),
    "mean_sqrt_len_tokens": lambda x, places: x.sum(axis=0) / np.sqrt(len(x)),
    "weightedmean": lambda x, places: np.average(x, axis=0, weights=places),
    "lasttoken": lambda x, places: x[-1],
}
_ACTIVATIONS: dict[str, Layer] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "GELU": lambda x: x * ndtr(x),
    "Sigmoid": expit,
    "SiLU": lambda x: x * expit(x),
}


@dataclass(frozen=True)
class Pooling:
    """It leaves out the first `skipped` tokens, which are a prompt's."""

    modes: tuple[str, ...] = ("mean",)
    skipped: int = 0

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        first = min(self.skipped, len(tokens) - 1)
        places = np.arange(first, len(tokens)) + 1
        return np.concatenate([_MODES[mode](tokens[first:], places) for mode in self.modes])


def read_pooling(files: Files, folder: str, prompt_length: int) -> Pooling:
    """The pooling whose settings are in that folder of the model's."""
    settings = _settings(files, folder)
    flags = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    flagged = [mode for flag, mode in _FLAGS.items() if flag in flags]
    flagged += [flag for flag in flags if flag not in _FLAGS]
    modes = settings.get("pooling_mode")
    if not modes:
        modes = flagged if flagged else "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise files.refusal(f"its pooling {unknown[0]!r} is not supported")
    return Pooling(modes, 0 if settings.get("include_prompt", True) else prompt_length)


def read_dense(files: Files, folder: str) -> Layer:
    """A linear map and its activation, to which the layer may add its input."""
    settings = _settings(files, folder)
    for key in "module_input_name", "module_output_name":
        if settings.get(key) not in (None, WHOLE_TEXT):
            raise files.refusal(f"its Dense layer {folder} works on {settings[key]!r}")
    function = settings.get("activation_function", "torch.nn.Tanh")
    activation = _ACTIVATIONS.get(function.rpartition(".")[2])
    if activation is None or not function.startswith("torch."):
        raise files.refusal(f"the activation {function} of its Dense layer is not supported")
    weights = _weights(files, folder)
    matrix = weights["linear.weight"]
    bias = weights["linear.bias"] if settings.get("bias", True) else 0

    def dense(vector: np.ndarray) -> np.ndarray:
        result = activation(matrix @ vector + bias)
        if not settings.get("use_residual"):
            return result
        same_width = len(result) == len(vector)
        return result + (vector if same_width else weights["residual.weight"] @ vector)

    return dense


def unit_length(vector: np.ndarray) -> np.ndarray:
    """A vector of zeros stays as it is."""
    length = np.linalg.norm(vector)
    return vector / length if length else vector


def _settings(files: Files, folder: str) -> dict[str, Any]:
    file = posixpath.join(folder, "config.json")
    files.need(file)
    return files.settings(file)


def _weights(files: Files, folder: str) -> dict[str, np.ndarray]:
    """Only safetensors are read, since opening PyTorch's own files can run code."""
    file = posixpath.join(folder, "model.safetensors")
    if (path := files.find(file)) is None:
        raise files.refusal(f"its Dense layer has no weights in {file}")
    library = import_extra("safetensors.numpy")
    try:
        weights = library.load(path.read_bytes())
    except Exception as error:  # damaged, or of a type that NumPy lacks
        raise files.refusal(f"its Dense layer's {file} cannot be read ({error!r})") from error
    return {name: values.astype(np.float32) for name, values in weights.items()}
