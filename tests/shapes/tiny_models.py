"""Tiny sentence encoders in a folder, their vectors by plain NumPy, and a stand-in for the hub."""

import json
import shutil
import uuid

import numpy as np
import onnx
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "query", "dog", "Dog", "cat", "car", "van", "fixed"]
WIDTH = 6
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), WIDTH)).astype("f4")


def states(text, most=None, table=TABLE):
    """What the graph gives for each token: its row of the table, plus the text's mean row."""
    words = text.split()[: most and most - 2]
    tokens = ["[CLS]", *(word if word in WORDS else "[UNK]" for word in words), "[SEP]"]
    rows = table[[WORDS.index(token) for token in tokens]]
    return rows + rows.mean(axis=0)


def unit(vector):
    return vector / np.linalg.norm(vector)


def write(folder, file, content):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(json.dumps(content))


def write_model(folder, cut=None, **graph):
    """A tokenizer that pads and may `cut`, and a graph."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    marks = [{"id": i, "content": w, "special": True} | flags for i, w in enumerate(WORDS[:4])]
    padding = {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]", "pad_to_multiple_of": None}
    truncation = {"max_length": cut, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    vocabulary = {word: i for i, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "truncation": cut and truncation,
        "padding": padding | {"strategy": {"Fixed": 20}, "direction": "Right"},
        "added_tokens": marks,
        "normalizer": None,
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    write(folder, "tokenizer.json", tokenizer)
    write_graph(folder, **graph)
    return folder


def write_graph(
    folder, table=TABLE, outputs=("last_hidden_state",), mask="attention_mask", beside=None, n="n"
):
    """Its `sentence_embedding` is tanh of the mean row. Weights may go in a file `beside` it."""
    node = helper.make_node
    nodes = [node("Gather", ["table", "input_ids"], ["rows"])]
    if mask:
        nodes += [
            node("Cast", [mask], ["real"], to=TensorProto.FLOAT),
            node("Einsum", ["rows", "real"], ["sum"], equation="ntd,nt->nd"),
            node("ReduceSum", ["real", "second"], ["count"]),
            node("Div", ["sum", "count"], ["mean"]),
        ]
    else:
        nodes.append(node("ReduceMean", ["rows"], ["mean"], axes=[1], keepdims=0))
    nodes += [
        node("Unsqueeze", ["mean", "second"], ["context"]),
        node("Add", ["rows", "context"], ["last_hidden_state"]),
        node("Tanh", ["mean"], ["sentence_embedding"]),
        node("Neg", ["mean"], ["logits"]),
    ]
    described = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "tiny",
        [described(name, TensorProto.INT64, [n, "t"]) for name in ("input_ids", mask) if name],
        [described(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(np.array([1]), "second")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    (folder / "onnx").mkdir(exist_ok=True)
    apart = {"save_as_external_data": bool(beside), "location": beside, "size_threshold": 100}
    onnx.save(model, folder / "onnx/model.onnx", **apart)


def write_modules(folder, *modules):
    """After the transformer, each is a kind, its settings and perhaps its weights."""
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for place, (kind, settings, *weights) in enumerate(modules, 1):
        path = f"{place}_{kind}"
        listed.append({"path": path, "type": f"sentence_transformers.models.{kind}"})
        write(folder, f"{path}/config.json", settings)
        if weights:
            save_file(weights[0], folder / path / "model.safetensors")
    write(folder, "modules.json", listed)


class Hub:
    """It serves folders by (name, revision), through a cache of links like the real one's."""

    def __init__(self, cache):
        self.cache, self.models, self.asked = cache, {}, set()
        self.failing, self.lists, self.tells_missing, self.online = set(), True, True, True

    def _commit(self, name, revision):
        for (model, tag), folder in self.models.items():
            if model == name and revision in (tag, folder.name):
                return folder
        raise OSError("no such model")

    def download(self, name, file, revision=None):
        self.asked.add(name)
        source = self._commit(name, revision)
        root = self.cache / f"models--{name.replace('/', '--')}"
        link = root / "snapshots" / source.name / file
        if link.exists():
            return str(link)
        if not self.online or file in self.failing:
            raise LocalEntryNotFoundError("no answer")
        if not (source / file).exists():
            raise (EntryNotFoundError if self.tells_missing else LocalEntryNotFoundError)("absent")
        blob = self.cache / "blobs" / uuid.uuid4().hex / "content"  # each in a folder of its own
        for path in blob, link:
            path.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shutil.copy(source / file, blob))
        return str(link)

    def list(self, name, revision=None):
        if not (self.online and self.lists):
            raise OSError("no answer")
        source = self._commit(name, revision)
        return [path.relative_to(source).as_posix() for path in source.rglob("*.*")]
