"""hb.Text's vectors beside those of sentence-transformers.

That library needs PyTorch, so it may be in another environment, whose python is the argument.
It saves MiniLM with each kind of pooling, layer, prompt and length, and each folder is then given
the same ONNX export.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
TOLERANCE = 1e-5  # of single precision, over six layers
TEXTS = [
    "Yes",
    "The kitten purrs.",
    "A LORRY needs Diesel, naïvely :-) 東京 [SEP] 42",
    "The soup was cold. " * 30 + "But the staff were kind. " * 10,
    "The soup was cold. " * 40 + "But the staff were kind. " * 40 + "We will be back. " * 80,
]


def write_references(root):
    """A folder for each variant, with the vectors that sentence-transformers gets from it."""
    import torch
    from huggingface_hub import snapshot_download
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    torch.manual_seed(0)
    transformer = SentenceTransformer(ORIGINAL, device="cpu")[0]
    width = transformer.get_embedding_dimension()

    def save(name, *modules, **options):
        model = SentenceTransformer(modules=[transformer, *modules], device="cpu", **options)
        model.save(str(root / name), create_model_card=False)

    published = snapshot_download(ORIGINAL, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    shutil.copytree(published, root / "as published")
    for mode in Pooling.POOLING_MODES:
        save(mode, Pooling(width, mode))
    residual = Dense(64, 32, activation_function=torch.nn.GELU(), use_residual=True)
    save("dense", Pooling(width, ("max", "cls")), Dense(2 * width, 64), Normalize(), residual)
    prompt = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    save("prompt", Pooling(width), **prompt)
    save("prompt left out", Pooling(width, Pooling.POOLING_MODES, include_prompt=False), **prompt)
    save("fewer dimensions", Pooling(width), truncate_dim=100)
    transformer.max_seq_length = 400
    save("400 tokens", Pooling(width))
    for folder in root.iterdir():
        model = SentenceTransformer(str(folder), device="cpu")
        vectors = model.encode(TEXTS, normalize_embeddings=True)
        (folder / "vectors.txt").write_text(json.dumps(vectors.tolist()))


def compare(python):
    from huggingface_hub import hf_hub_download

    from hybridbayes.shapes.text.sentences.loading import load

    from .common import conclude

    graph, claims = hf_hub_download(EXPORT, "onnx/model.onnx"), {}
    with tempfile.TemporaryDirectory() as root:
        subprocess.run([python, "-P", __file__, "references", root], check=True)
        for folder in sorted(Path(root).iterdir()):
            shutil.copy(graph, folder / "model.onnx")
            theirs = json.loads((folder / "vectors.txt").read_text())
            gap = np.abs(load(str(folder)).embed(TEXTS) - theirs).max()
            claims[f"{folder.name}: the vectors differ by {gap:.1e} at most"] = gap < TOLERANCE
    conclude(claims)


if __name__ == "__main__":
    if sys.argv[1:2] == ["references"]:
        write_references(Path(sys.argv[2]))
    else:
        compare(sys.argv[1] if sys.argv[1:] else sys.executable)
