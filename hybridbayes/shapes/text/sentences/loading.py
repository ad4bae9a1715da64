"""Putting a model together from the files that sentence-transformers saves with it."""

import posixpath
from collections.abc import Hashable
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from .files import Files, last_changes, locate
from .graph import WHOLE_TEXT, Graph, import_extra
from .layers import Layer, Pooling, read_dense, read_pooling, unit_length
from .model import Model
from .tokens import read_tokenizer

MOST_OPEN = 3  # models that stay in memory
_LIBRARY = "sentence_transformers."
# The transformer's settings are in sentence_bert_config.json, or under another family's name.
_FAMILIES = "bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"


class _Module(NamedTuple):
    kind: str
    folder: str


def load(name: str, revision: str | None = None) -> Model:
    """The model in that folder or of that name on the hub. It is opened anew if it changed."""
    require_extra()
    return _open(name, revision, last_changes(name))


def require_extra() -> None:
    """Say what to install, before anything is downloaded."""
    for library in "huggingface_hub", "onnxruntime", "tokenizers":
        import_extra(library)


@lru_cache(MOST_OPEN)
def _open(name: str, revision: str | None, changes: Hashable) -> Model:
    files = locate(name, revision)
    try:
        return _assemble(files)
    except (KeyError, TypeError, AttributeError) as error:
        raise files.refusal(f"its settings are not of the usual form ({error!r})") from error


def _assemble(files: Files) -> Model:
    """The graph comes last, so that a model is mostly refused before its long download."""
    general = files.settings("config_sentence_transformers.json")
    if general.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        raise files.refusal(f"it is a {general['model_type']}, and no sentence encoder")
    first, *later = _modules(files)
    tokenizer = read_tokenizer(files, _transformer(files, first), _prompt(files, general))
    pooling, layers = _pooling_and_layers(files, later, tokenizer.prompt_length)
    shorten = itemgetter(slice(general.get("truncate_dim")))
    graph = Graph(files)
    if WHOLE_TEXT in graph.outputs and not (later and graph.token_output):
        if pooling.skipped:
            raise files.refusal("its export pools the prompt too, though include_prompt is false")
        return Model(tokenizer, graph, WHOLE_TEXT, [shorten])
    if graph.token_output is None:
        raise files.refusal("its export gives logits, and no vectors")
    return Model(tokenizer, graph, graph.token_output, [pooling, *layers, shorten])


def _modules(files: Files) -> list[_Module]:
    """The steps from a text to its vector. A step from another library keeps its whole name."""
    modules = []
    for module in files.settings("modules.json"):
        path = module["type"]
        kind = path.rpartition(".")[2] if path.startswith(_LIBRARY) else path
        modules.append(_Module(kind, module["path"]))
    if not modules:
        modules.append(_Module("Transformer", ""))
        if files.find("1_Pooling/config.json"):
            modules.append(_Module("Pooling", "1_Pooling"))
    return modules


def _transformer(files: Files, module: _Module) -> dict[str, Any]:
    """The first step's settings."""
    if module.kind != "Transformer":
        raise files.refusal(f"its module {module.kind} is not supported")
    names = (posixpath.join(module.folder, f"sentence_{name}_config.json") for name in _FAMILIES)
    settings: dict[str, Any] = next(filter(None, map(files.settings, names)), {})
    if settings.get("transformer_task", "feature-extraction") != "feature-extraction":
        raise files.refusal(f"its task is {settings['transformer_task']}")
    if settings.get("processing_kwargs"):
        raise files.refusal("its processing_kwargs are not supported")
    if "message" in (settings.get("modality_config") or ()):
        raise files.refusal("it reads texts through a chat template")
    return settings


def _prompt(files: Files, general: dict[str, Any]) -> str:
    """What the model puts before every text."""
    name = general.get("default_prompt_name")
    prompts = general.get("prompts") or {}
    if name is not None and name not in prompts:
        raise files.refusal(f"its default prompt {name!r} is not among its prompts")
    return prompts.get(name) or ""


def _pooling_and_layers(
    files: Files, modules: list[_Module], prompt_length: int
) -> tuple[Pooling, list[Layer]]:
    pooling = Pooling()
    layers: list[Layer] = []
    for place, (kind, folder) in enumerate(modules):
        if kind == "Pooling" and place == 0:
            pooling = read_pooling(files, folder, prompt_length)
        elif kind == "Dense":
            layers.append(read_dense(files, folder))
        elif kind == "Normalize":
            layers.append(unit_length)
        elif kind != "Dropout":  # which acts in training only
            raise files.refusal(f"its module {kind}, in {folder!r}, is not supported")
    return pooling, layers
